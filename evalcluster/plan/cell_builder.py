"""This module builds a judge's cells on one benchmark, or says why the judge can have none."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from evalcluster.cell_key import CellKey, VariantKey
from evalcluster.config.model import ModelSettings
from evalcluster.config.schema import Config
from evalcluster.errors import blame_plugins
from evalcluster.functions.loading import signature_of
from evalcluster.functions.signature import ONE_RESPONSE, TWO_RESPONSES
from evalcluster.items import ItemKind
from evalcluster.judges.base import Judge
from evalcluster.judges.function import FunctionJudge
from evalcluster.judges.prompted import PromptedJudge
from evalcluster.modes.answering import AnswerGenerator
from evalcluster.modes.base import EvaluationMode
from evalcluster.modes.oracles import Oracle
from evalcluster.plan.benchmark_data import PreparedBenchmark
from evalcluster.plan.cell import Cell
from evalcluster.plan.criteria import check_is_told, with_criterion_rubric
from evalcluster.plan.judges import JudgeSpec, UnsupportedCellError, build_judge


class _TooFewItemsError(UnsupportedCellError):
    """This error means that the sample chosen by the setting `limit` is too small for a mode.

    The mode could run on the whole benchmark.
    """


@dataclass(frozen=True, kw_only=True)
class CellBuilder:
    """A cell builder makes the cells of one benchmark."""

    config: Config
    data: PreparedBenchmark
    modes: Mapping[str, EvaluationMode]
    oracle: Oracle
    #: A mode may read every item to find its reasons, so they are kept for the next judge. They are
    #: listed by the mode's name and the number of answers to each question.
    _unsupported_reasons: dict[tuple[str, int], tuple[str | None, str | None]] = field(
        default_factory=dict
    )

    def cells(self, spec: JudgeSpec) -> tuple[list[Cell], dict[str, str]]:
        """Return a judge's cells on this benchmark, and a map from each skipped mode to the reason.

        If the user named modes, the judge gets a cell in each of them that it can run in. Otherwise
        the default modes are tried in order, and the judge gets the first that works. A recorded
        judge gets every default mode for which the data has its outputs.
        """
        cells, reasons, named = [], {}, self.config.modes_named
        for name in self.modes if named else self._usual_modes(spec):
            try:
                cells.append(self._cell(spec, name))
            except UnsupportedCellError as reason:
                # Another mode would ask another question, which `limit` must never bring about.
                if isinstance(reason, _TooFewItemsError) and not (named or cells):
                    return [], {name: str(reason)}
                reasons[name] = str(reason)
            # A recorded judge may have left both verdicts and scores, and both are read.
            if cells and not named and cells[0].judge.makes_calls:
                break
        if named:
            return cells, reasons
        return cells, {} if cells else dict([next(iter(reasons.items()))])

    def _usual_modes(self, spec: JudgeSpec) -> list[str]:
        """Return the modes to try for a judge when the user named none, with the best fit first.

        The order depends on the kind of the items, and on how the model was trained to judge. A
        mode that the judge's template or configured task rules out is omitted.
        """
        model, variant, kind = spec.model, spec.variant, self.data.kind
        if kind is ItemKind.QUESTIONS and (
            model.kind == "recorded" or not self.config.answers_from
        ):
            usual = ["self_eval", "pointwise", "pairwise"]
        elif model.native_scheme == "pairwise" or (
            kind is ItemKind.PAIRS and model.native_scheme != "pointwise"
        ):
            usual = ["pairwise", "pointwise"]
        else:
            usual = ["pointwise", "pairwise"]
        compares = {"response_a" in template.fields for template in variant.templates}
        if model.is_function and not (signature := signature_of(model)).takes(TWO_RESPONSES):
            compares = {False}
        elif model.is_function and not signature.takes(ONE_RESPONSE):
            compares = {True}
        if variant.question and not compares:
            compares = {variant.question == "compare"}
        if (variant.question == "rate" or model.is_function) and "self_eval" in usual:
            usual.remove("self_eval")
        return [name for name in usual if not compares or (name == "pairwise") in compares]

    def _cell(self, spec: JudgeSpec, mode_name: str) -> Cell:
        config, data, model, mode = self.config, self.data, spec.model, self.modes[mode_name]
        judges_own = mode.family(data.kind) == "self_eval" or not config.answers_from
        authors = (model,) if judges_own else tuple(config.model[n] for n in config.answers_from)
        self._check_items(mode_name, authors)
        if mode.needs_attention and (model.served or model.kind in ("recorded", "function")):
            raise UnsupportedCellError("it needs the model's weights")
        judge = build_judge(with_criterion_rubric(spec, data.benchmark), mode, data)
        check_is_told(judge, data.benchmark)
        if (
            data.kind is ItemKind.QUESTIONS
            and judges_own
            and judge.makes_calls
            and not model.writes
        ):
            raise UnsupportedCellError(
                "it writes no answers. It can judge others': set answers_from"
            )
        variant = self._with_caveats(spec.variant.key, judge)
        return Cell(
            key=CellKey(
                model=model.name,
                benchmark=data.name,
                mode=mode_name,
                variant=variant,
                criterion=data.criterion,
            ),
            judge=judge,
            answers=AnswerGenerator(
                benchmark=data.benchmark,
                authors=authors,
                seed=config.seed,
                samples=config.samples,
                tokens=config.answer_tokens,
                oracle=self.oracle,
            ),
            tie_is_class=data.tie_is_class,
            attention_model=config.model[model.inspected_name] if mode.needs_attention else None,
            benchmark=data.benchmark,
            kind=data.kind,
            label_scale=data.label_scale,
            mode=mode.adapted_to(judge),
        )

    def _check_items(self, mode_name: str, authors: tuple[ModelSettings, ...]) -> None:
        """Raise UnsupportedCellError if the mode cannot run on the benchmark's items.

        `authors` are the models that answer the benchmark's questions. The error is also raised if
        one of them is a recorded model, and the data has no column of its answers.
        """
        data, mode, answers = self.data, self.modes[mode_name], len(authors) * self.config.samples
        if (mode_name, answers) not in self._unsupported_reasons:
            on_all = on_selected = mode.unsupported_reason(data.all_items, answers)
            if len(data.selected) < len(data.all_items):
                on_selected = mode.unsupported_reason(data.selected, answers)
            self._unsupported_reasons[mode_name, answers] = on_all, on_selected
        on_all, on_selected = self._unsupported_reasons[mode_name, answers]
        # A mode that the user named may run on a part of a benchmark that it does not suit whole.
        if on_all and (on_selected or not self.config.modes_named):
            raise UnsupportedCellError(on_all)
        if on_selected:
            raise _TooFewItemsError(f"{on_selected}. Raise limit")
        if data.kind is ItemKind.QUESTIONS:
            for author in authors:
                if author.kind == "recorded" and author.path not in data.selected[0].recorded:
                    raise UnsupportedCellError(f"it has no column of {author.name}'s answers")

    def _with_caveats(self, variant: VariantKey, judge: Judge) -> VariantKey:
        """Return `variant` with two flags filled in, which are caveats on the cell's results.

        `gold_shown` is true if the judge's template shows it the gold answer to the question.
        `paraphrased` is true if the judge is a published one, and is prompted in evalcluster's own
        words instead of with its authors' original prompt.
        """
        if isinstance(judge, FunctionJudge) and "reference" in judge.signature.names:
            return replace(variant, gold_shown=self.data.kind is ItemKind.QUESTIONS)
        if not isinstance(judge, PromptedJudge):
            return variant
        builder = judge.prompt_builder
        shows_reference = bool(builder.template and "reference" in builder.template.fields)
        # A format's authors may have a prompt only for the items with a reference or a passage.
        with blame_plugins(builder.format):
            ballots = list(map(builder.ballot_without_responses, self.data.one_item_per_layout))
        return replace(
            variant,
            gold_shown=shows_reference and self.data.kind is ItemKind.QUESTIONS,
            paraphrased=any(ballot.paraphrased for ballot in ballots),
        )
