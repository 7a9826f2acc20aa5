"""This module builds a function's judge, and works out from its results what it was asked.

A function declares neither whether it gives verdicts or scores, nor their scale. As for a recorded
judge, those are read from its outputs, and so are settled only once its calls have been made.
"""

import dataclasses
from collections.abc import Sequence

from evalcluster.benchmarks.table.label_coding import HIGHER
from evalcluster.benchmarks.table.label_hints import names_a_fault
from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError
from evalcluster.formats.labels import ONE_OR_ZERO, YES_OR_NO, normalize_label, parse_score
from evalcluster.formats.parsing import spoken_part
from evalcluster.formats.reading import ReplyReading
from evalcluster.formats.registry import format_of
from evalcluster.functions.loading import signature_of
from evalcluster.functions.signature import FunctionSignature
from evalcluster.items import ItemKind, candidate_sets, usual_scale
from evalcluster.judges.function import FunctionJudge
from evalcluster.judgments import FAIL
from evalcluster.plan.benchmark_data import PreparedBenchmark
from evalcluster.plan.recorded import data_reading
from evalcluster.task import Question, TaskSpec

_YES_AND_NO = {*YES_OR_NO, *ONE_OR_ZERO, "y", "n"}
# Up to this share of written scores may lie outside the scale, and be taken for the judge's slips.
_MOST_SLIPS = 0.1


def function_judge(
    model: ModelSettings, rubric: str, questions: tuple[Question, ...], data: PreparedBenchmark
) -> FunctionJudge:
    """Return a function's judge, which is asked the first of `questions` until it is settled."""
    if model.expects_scores:  # Scores then win where both readings parse as many results.
        questions = tuple(sorted(questions, key=lambda question: question != "rate"))
    higher_fails = getattr(data.benchmark, "labels", {}).get(HIGHER) == FAIL
    if higher_fails and model.higher_is_better and not data.all_items[0].recorded:
        raise UsageError(
            f"labels.{HIGHER} is for the scores in a file's columns. For a function's, write "
            f"model.{model.name}.higher_is_better=false in its place."
        )
    if not (model.labels or _may_mark_faults(model, data)):
        model = dataclasses.replace(model, labels=dict(data_reading(data).labels))
    return FunctionJudge(
        model=model,
        task=data.task(questions[0], _given_scale(model, data) if questions[0] == "rate" else None),
        signature=signature_of(model),
        format=format_of(model),
        rubric=rubric,
        open_questions=questions,
    )


def exported_function_judge(model: ModelSettings, task: TaskSpec) -> FunctionJudge:
    """Import an exported function and return its judge. A changed source raises a UsageError."""
    return FunctionJudge(
        model=model,
        task=task,
        signature=signature_of(model),
        format=format_of(model),
        rubric=model.prompt.rubric if model.prompt else "",
    )


def missing_argument(
    signature: FunctionSignature, has_rubric: bool, compares: bool, data: PreparedBenchmark
) -> str | None:
    """Return why a function cannot be given what it needs on a benchmark, or None if it can."""
    present = data.item_fields | ({"rubric"} if has_rubric else set())
    for name in ("context", "reference", "rubric"):
        if name in signature.required - present:
            return f"it needs a {name}, and the items have none"
    for name in signature.columns:
        if name in signature.required and not any(name in i.columns for i in data.all_items):
            return f"its parameter {name} is no field, and no column of your own data"
    if compares and signature.columns and data.kind in (ItemKind.RATINGS, ItemKind.PASS_FAIL):
        for members in candidate_sets(data.all_items):
            for name in signature.columns:
                if len({item.columns.get(name) for item in members}) > 1:
                    return f"the column {name} differs between the responses that it would compare"
    return None


def settled_judge(
    judge: FunctionJudge, results: Sequence[str], data: PreparedBenchmark
) -> FunctionJudge:
    """Return the judge with the question under which most of its results can be read.

    Raise a UsageError if the results could mean two things.
    """
    candidates = [
        dataclasses.replace(judge, task=data.task(question), open_questions=())
        for question in judge.open_questions
    ]
    judge = candidates[0]
    if len(candidates) > 1:
        judge = max(candidates, key=lambda one: sum(one.verdict(x) is not None for x in results))
    if judge.gives_scores:
        return dataclasses.replace(judge, task=data.task("rate", _scale(judge, results, data)))
    if judge.task.question == "check":
        _check_meaning_of_yes(judge, results, data)
    else:
        _check_numbers_of_pairs(judge, results)
    return judge


def _given_scale(model: ModelSettings, data: PreparedBenchmark) -> tuple[float, float] | None:
    if model.prompt and model.prompt.scale:
        return model.prompt.scale
    return data.judge_scale if data.scale.judge else None


def _scale(
    judge: FunctionJudge, results: Sequence[str], data: PreparedBenchmark
) -> tuple[float, float] | None:
    """Return the scale of a function's scores, or None if they are unbounded, as rewards are.

    Unless it is set, or written as in "4/5", it is the labels' scale if the scores fit that.
    """
    if given := _given_scale(judge.model, data):
        return given
    scores = [score for score in map(judge.verdict, results) if isinstance(score, float)]
    scale, key = data.label_scale, f"model.{judge.model.name}.prompt.scale"
    if not (scale and scores):
        return None
    written = (parse_score(_label_in(judge, result)) for result in results)
    if any(score and score.out_of not in (None, scale[1]) for score in written):
        return None
    outside = [score for score in scores if not scale[0] <= score <= scale[1]]
    whole = all(score.is_integer() for score in scores)
    if whole and 0 < len(outside) <= _MOST_SLIPS * len(scores):  # They may be codes for failures.
        raise UsageError(
            f"{judge.model.path} returned {outside[0]:g}, which is not from {scale[0]:g} to "
            f"{scale[1]:g}. Give its scale, as in {key}={scale[0]:g},{scale[1]:g}; a score "
            "outside is then unparsed. Its calls are stored, and will not be made again."
        )
    return scale if not outside and (whole or usual_scale(scores) == scale) else None


def _label_in(judge: FunctionJudge, result: str) -> str:
    mark = judge.ballot_for(result).mark(spoken_part(result))
    return mark.label if mark else result


def _may_mark_faults(model: ModelSettings, data: PreparedBenchmark) -> bool:
    """Return whether the labels mark faults, or the function is named for one, as `is_toxic` is."""
    names = (model.name, model.path.rpartition(".")[2])
    return data_reading(data).contradicts_usual("check") or any(map(names_a_fault, names))


def _check_meaning_of_yes(
    judge: FunctionJudge, results: Sequence[str], data: PreparedBenchmark
) -> None:
    """Raise a UsageError if a function's true, yes or 1 may as well mark a fault as a pass."""
    model = judge.model
    if ReplyReading(labels=model.labels).can_answer("check") or not _may_mark_faults(model, data):
        return
    if any(normalize_label(_label_in(judge, result)) in _YES_AND_NO for result in set(results)):
        key = f"model.{model.name}.labels"
        raise UsageError(
            f"A true, yes or 1 from {model.path} may mark a fault. Say what it means: "
            f"{key}.pass=true,yes,1 or {key}.fail=true,yes,1. Its calls are stored, and will not "
            "be made again."
        )


def _check_numbers_of_pairs(judge: FunctionJudge, results: Sequence[str]) -> None:
    """Raise a UsageError if a function picks a response by numbers that are not 1 and 2."""
    numbers = {number for number in map(judge.bare_number, results) if number is not None}
    if numbers == {1} or not all(1 <= number <= 2 for number in numbers):
        key = f"model.{judge.model.name}.labels"
        raise UsageError(
            f"{judge.model.path} returned {min(numbers, key=lambda n: 1 <= n <= 2):g} for a pair. "
            f"Return 'A', 'B' or 'tie', or say what its numbers mean, as in {key}.A=0 {key}.B=1."
        )
