"""This module builds a cell's judge: a prompted, reward, classifier, recorded or function one.

No other module chooses among these kinds of judge.
"""

from collections.abc import Callable
from dataclasses import dataclass

from evalcluster.benchmarks.selection import SPARE_EXAMPLES
from evalcluster.benchmarks.table.criterion_columns import output_column
from evalcluster.config.model import ABSTENTION, ModelSettings
from evalcluster.errors import UsageError, blame_plugins
from evalcluster.formats.base import Format
from evalcluster.formats.prompt_builder import PromptBuilder
from evalcluster.formats.reading import ReplyReading
from evalcluster.formats.templates import OPTIONAL_FIELDS, PromptTemplate
from evalcluster.functions.signature import ONE_RESPONSE, TWO_RESPONSES
from evalcluster.items import ItemKind
from evalcluster.judges.base import Judge
from evalcluster.judges.classifier import ClassifierJudge
from evalcluster.judges.prompted import PromptedJudge
from evalcluster.judges.recorded import recorded_columns
from evalcluster.judges.reward import RewardJudge
from evalcluster.modes.base import EvaluationMode
from evalcluster.plan.benchmark_data import PreparedBenchmark
from evalcluster.plan.functions import function_judge, missing_argument
from evalcluster.plan.recorded import data_reading, recorded_judge
from evalcluster.plan.variants import PromptVariant
from evalcluster.task import Question

_WHAT_A_TEMPLATE_DOES = {
    "compare": "compares two responses",
    "rate": "asks for a score",
    "check": "asks for a pass",
}
_KEYS_OF_LABELS = {"compare": "A and B", "rate": "scores such as 1", "check": "pass and fail"}


class UnsupportedCellError(Exception):
    """A judge cannot run in a mode on a benchmark. The message gives the reason."""


@dataclass(frozen=True, kw_only=True)
class JudgeSpec:
    """A judge spec holds the settings of one judge that do not depend on the benchmark."""

    model: ModelSettings
    format: Format
    variant: PromptVariant
    seed: int


def build_judge(spec: JudgeSpec, mode: EvaluationMode, data: PreparedBenchmark) -> Judge:
    """Return the judge for a mode on a benchmark, or raise UnsupportedCellError."""
    builders: dict[str, Callable[[JudgeSpec, EvaluationMode, PreparedBenchmark], Judge]] = {
        "reward": _reward_judge,
        "classifier": _classifier_judge,
        "recorded": _recorded_judge,
        "function": _function_judge,
    }
    with blame_plugins(spec.format):
        return builders.get(spec.model.kind, _prompted_judge)(spec, mode, data)


def _reward_judge(spec: JudgeSpec, mode: EvaluationMode, data: PreparedBenchmark) -> Judge:
    if mode.questions(data.kind) == ("compare",):
        raise UnsupportedCellError("a reward model scores one response at a time")
    return RewardJudge(model=spec.model, task=data.task("rate"))


def _classifier_judge(spec: JudgeSpec, mode: EvaluationMode, data: PreparedBenchmark) -> Judge:
    if mode.questions(data.kind) != ("compare",):
        raise UnsupportedCellError("it is a classifier of pairs")
    pinned_ties = spec.model.prompt.ties if spec.model.prompt else None
    return ClassifierJudge(model=spec.model, task=data.task("compare", pinned_ties=pinned_ties))


def _recorded_judge(spec: JudgeSpec, mode: EvaluationMode, data: PreparedBenchmark) -> Judge:
    """Return a judge that reads its outputs from the benchmark's data, and calls no model."""
    questions, on_answers = mode.questions(data.kind), data.kind is ItemKind.QUESTIONS
    compares = questions == ("compare",)
    column = output_column(spec.model.path, data.criterion)
    columns = recorded_columns(column, data.output_columns, data.kind, compares)
    if data.criterion and not any(name.startswith(column) for name in data.all_items[0].recorded):
        raise UnsupportedCellError(f"the data has no column {column}")
    if columns is None or (on_answers and mode.family(data.kind) != "self_eval"):
        raise UnsupportedCellError("the data has no such outputs of it")
    questions = _questions_for_labels(spec.model, questions)
    return recorded_judge(spec.model, spec.format, questions, columns, data, _reading(spec, data))


def _function_judge(spec: JudgeSpec, mode: EvaluationMode, data: PreparedBenchmark) -> Judge:
    questions = _questions_for_labels(spec.model, mode.questions(data.kind, spec.variant.question))
    judge = function_judge(spec.model, spec.variant.rubric, questions, data)
    compares = questions == ("compare",)
    if not judge.signature.takes(TWO_RESPONSES if compares else ONE_RESPONSE):
        raise UnsupportedCellError(
            "it takes one response at a time" if compares else "it compares two responses"
        )
    if reason := missing_argument(judge.signature, bool(judge.rubric), compares, data):
        raise UnsupportedCellError(reason)
    return judge


def _reading(spec: JudgeSpec, data: PreparedBenchmark) -> ReplyReading:
    """Return the user's way to read a judge's replies. A pattern's labels default to the data's."""
    model = spec.model
    labels = model.labels or (data_reading(data).labels if model.pattern else {})
    return ReplyReading(name=model.name, pattern=model.pattern, labels=labels)


def _questions_for_labels(
    model: ModelSettings, questions: tuple[Question, ...]
) -> tuple[Question, ...]:
    """Return those of the questions that the judge's own labels can answer, if it has any."""
    if model.labels.keys() <= {ABSTENTION}:
        return questions
    if answerable := tuple(filter(ReplyReading(labels=model.labels).can_answer, questions)):
        return answerable
    needed = ", or ".join(_KEYS_OF_LABELS[question] for question in questions)
    raise UnsupportedCellError(f"model.{model.name}.labels needs keys for {needed}")


def _prompted_judge(spec: JudgeSpec, mode: EvaluationMode, data: PreparedBenchmark) -> Judge:
    variant, reading = spec.variant, _reading(spec, data)
    questions = _questions_for_labels(spec.model, mode.questions(data.kind, variant.question))
    is_set = variant.question or getattr(mode, "ask_for", "auto") != "auto"
    is_set = bool(is_set or spec.model.labels.keys() - {ABSTENTION})
    question, template = _choose_question(spec, questions, is_set)
    if template and question == "check":
        _check_meaning_of_yes(template, spec, reading)
    _check_item_fields(variant, template, data)
    if variant.shots:
        _check_examples(question, variant.shots, data)
    task = data.task(question, variant.scale or data.judge_scale, variant.ties)
    builder = PromptBuilder(
        format=spec.format,
        task=task,
        strategy=variant.strategy,
        template=template,
        rubric=variant.rubric,
        guidance=variant.guidance,
        by_rubric_alone=bool(data.criterion or spec.model.criterion),
        label_scale=data.label_scale,
        examples=data.examples if variant.shots else (),
        shots=variant.shots,
        reading=reading.only_for(question),
    )
    if variant.shots and reading.pattern:
        ballot = builder.empty_ballot
        if not all(ballot.read(ballot.reply_for(verdict)) for verdict in ballot.labels.values()):
            raise UnsupportedCellError(
                "few_shot shows replies that the judge's pattern cannot read"
            )
    return PromptedJudge(model=spec.model, task=task, prompt_builder=builder, seed=spec.seed)


def _choose_question(
    spec: JudgeSpec, questions: tuple[Question, ...], is_set: bool
) -> tuple[Question, PromptTemplate | None]:
    """Choose whether a judge is asked to compare, rate or check, and return that with a template.

    `questions` lists the candidates, best first, and `is_set` says whether the user's keys chose
    them. If the variant has templates, the choice is the first candidate that one of them seems to
    be written for. Failing that, the user's choice beats the guess, or UnsupportedCellError is
    raised. With no template, the choice is the first that the format's built-in prompts support.
    """
    format, variant = spec.format, spec.variant
    if not variant.templates:
        askable = (question for question in questions if format.passes or question != "check")
        return next(askable, questions[0]), None
    # A pattern is for labels that are unknown here, so they may well be for a pass and a fail.
    otherwise: Question = "check" if spec.model.pattern and questions[0] == "check" else "rate"
    templates = {template.task(format, otherwise): template for template in variant.templates}
    for question in questions:
        if question in templates:
            return question, templates[question]
    single = templates.get("rate") or templates.get("check")
    if is_set and single and questions[0] != "compare":
        return questions[0], single
    raise UnsupportedCellError(f"its template {_WHAT_A_TEMPLATE_DOES[next(iter(templates))]}")


def _check_meaning_of_yes(template: PromptTemplate, spec: JudgeSpec, reading: ReplyReading) -> None:
    """Raise a UsageError if a template asks for a yes or a no, and either may be the pass."""
    if not (words := template.doubtful_answers(spec.format)):
        return
    given, (yes, no), key = reading.spellings("check"), words, f"model.{reading.name}.labels"
    if not (spec.model.labels or yes.lower() in given):
        raise UsageError(
            f"{template.file} asks for {yes} or {no}, and does not show which is the pass. Add "
            f"{key}.pass={yes} {key}.fail={no}, or else {key}.pass={no} {key}.fail={yes}."
        )


def _check_item_fields(
    variant: PromptVariant, template: PromptTemplate | None, data: PreparedBenchmark
) -> None:
    """Raise UnsupportedCellError if the prompt and the items disagree over an optional field.

    An optional field is one such as the reference answer or the rubric. It is an error if the
    template or the strategy uses a field that the items lack, if the template shows a field that
    the strategy hides, or if the strategy or a rubric adds a field for which the template has no
    placeholder.
    """
    strategy = variant.strategy
    available, requested = set(data.item_fields), set(strategy.parts.intersection(OPTIONAL_FIELDS))
    if variant.rubric:
        available.add("rubric")
        requested |= {"rubric"} - strategy.withheld
    in_template = template.fields.intersection(OPTIONAL_FIELDS) if template else frozenset()
    from_strategy = {"rubric"} if strategy.aspects else set()
    for field in sorted(requested | (in_template - from_strategy)):
        if field not in available:
            raise UnsupportedCellError(f"it needs a {field}, and the items have none")
        if field in strategy.withheld:
            raise UnsupportedCellError(
                f"its template shows the {field}, and this strategy does not"
            )
    if template and (unplaced := (requested | from_strategy) - in_template):
        raise UnsupportedCellError(f"the template has no {{{min(unplaced)}}}")


def _check_examples(question: Question, shots: int, data: PreparedBenchmark) -> None:
    """Check that the benchmark has enough labelled items to show as few-shot examples."""
    kind = data.kind
    if kind is ItemKind.QUESTIONS or (kind is ItemKind.PAIRS) != (question == "compare"):
        raise UnsupportedCellError(
            "few_shot needs items that are labelled with what the judge is asked"
        )
    if len(data.examples) < shots + SPARE_EXAMPLES:
        raise UnsupportedCellError("too few groups are labelled for few_shot. Lower shots")
    if kind is ItemKind.RATINGS and not (question == "rate" and data.label_scale):
        raise UnsupportedCellError("few_shot on ratings needs a judge that scores, and scale.label")
