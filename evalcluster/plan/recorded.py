"""This module builds a recorded judge, by working out from its outputs what it was asked."""

import dataclasses
from collections.abc import Sequence
from itertools import chain

from evalcluster.benchmarks.table.label_hints import names_a_fault
from evalcluster.config.model import ModelSettings, parse_labels
from evalcluster.disk_list import DiskList
from evalcluster.errors import UsageError
from evalcluster.formats.ballot import ANY_SCORE, Ballot, Case, score_labels
from evalcluster.formats.base import Format
from evalcluster.formats.labels import ONE_OR_ZERO, YES_OR_NO, normalize_label, parse_score
from evalcluster.formats.reading import ReplyReading
from evalcluster.items import ItemKind, RecordedOutput
from evalcluster.judges.recorded import RecordedJudge, recorded_scale
from evalcluster.judgments import FAIL, A, B
from evalcluster.plan.benchmark_data import PreparedBenchmark
from evalcluster.task import Question

_Outputs = Sequence[RecordedOutput]
_HIGHER = "higher"


def data_reading(data: PreparedBenchmark) -> ReplyReading:
    """Return the coding of the benchmark's own labels, which the user gave as `labels.*`."""
    labels = parse_labels(getattr(data.benchmark, "labels", {}))
    return ReplyReading(
        labels={key: given for key, given in labels.items() if given and key != _HIGHER}
    )


def recorded_judge(
    model: ModelSettings,
    format: Format,
    questions: Sequence[Question],
    columns: tuple[str, ...],
    data: PreparedBenchmark,
    reading: ReplyReading,
) -> RecordedJudge:
    """Return the judge whose outputs are in these columns of the benchmark's data.

    If there are several `questions`, the outputs could be either scores or pass/fail verdicts. They
    are parsed both ways, and the judge gets the task under which more of them parse.
    """
    outputs = DiskList(i.recorded[c] for i in data.all_items for c in columns if c in i.recorded)
    case = Case(
        prompt="",
        responses=("", "") if questions[0] == "compare" else ("",),
        ties=True,
        scale=data.judge_scale,
        question=data.kind is ItemKind.QUESTIONS,
    )
    candidates = []
    for question in questions:
        ballot: Ballot = reading.applied_to(getattr(format, question)(case))
        judge = RecordedJudge(model=model, task=data.task(question), columns=columns, ballot=ballot)
        judge = _with_data_words(judge, data)
        if not judge.gives_scores:
            judge = _with_safe_answers(_with_safe_numbers(judge, outputs, reading), outputs, data)
        candidates.append(judge)
    if len(candidates) > 1:
        if model.expects_scores:  # Scores then win where both readings parse as many outputs.
            candidates.sort(key=lambda one: not one.gives_scores)
        judge = max(candidates, key=lambda one: _count_parsed(one, outputs))
    if judge.gives_scores:
        return _with_scale(judge, outputs, data)
    _check_direction_of_bits(judge, outputs, data)
    return judge


def _higher(data: PreparedBenchmark) -> str | None:
    """Return the setting `labels.higher`, which says whether a higher score is a pass or a fail."""
    return getattr(data.benchmark, "labels", {}).get(_HIGHER)


def _check_direction_of_bits(
    judge: RecordedJudge, outputs: _Outputs, data: PreparedBenchmark
) -> None:
    """Raise a UsageError if a judge's 1 would be read as a pass, though a higher score fails."""
    if _higher(data) != FAIL or judge.model.labels or "1" in data_reading(data).spellings("check"):
        return
    bare = (output.text for output in outputs if not judge.reads(output))
    if ONE_OR_ZERO.keys() & map(normalize_label, chain(bare, judge.written_labels(outputs))):
        key = f"{judge.model.settings_key}.labels"
        raise UsageError(
            f"The column {judge.columns[0]} has verdicts of 0 and 1, and labels.higher is for "
            f"scores. Say what its 1 means: {key}.fail=1 or {key}.pass=1."
        )


def _count_parsed(judge: RecordedJudge, outputs: _Outputs) -> int:
    """Return how many outputs hold a verdict, or a score on any scale."""
    if judge.gives_scores:
        judge = _with_ballot(judge, dataclasses.replace(judge.ballot, labels=ANY_SCORE))
    return sum(judge.parse(output) is not None for output in outputs)


def _with_ballot(judge: RecordedJudge, ballot: Ballot) -> RecordedJudge:
    return dataclasses.replace(judge, ballot=ballot)


def _without(judge: RecordedJudge, labels: set[str]) -> RecordedJudge:
    kept = {label: meant for label, meant in judge.ballot.spellings.items() if label not in labels}
    return _with_ballot(judge, dataclasses.replace(judge.ballot, spellings=kept))


def _with_data_words(judge: RecordedJudge, data: PreparedBenchmark) -> RecordedJudge:
    """Return the judge with the words of `labels.*` read in its text, as in "Rating: Good"."""
    ballot = judge.ballot
    if judge.model.pattern or judge.model.labels or ballot.question == "compare":
        return judge
    words = {
        word: meant
        for word, meant in data_reading(data).spellings(ballot.question).items()
        if not parse_score(word) and ballot.meaning(word) is None
    }
    return _with_ballot(judge, dataclasses.replace(ballot, spellings={**words, **ballot.spellings}))


def _with_safe_numbers(
    judge: RecordedJudge, outputs: _Outputs, reading: ReplyReading
) -> RecordedJudge:
    """Return the judge with numbers read as verdicts only if the whole column fits a usual code.

    The codes are 1 and 0 for pass and fail, and, in a pattern's group, 1 and 2 for A and B.
    """
    ballot, given = judge.ballot, reading.spellings(judge.ballot.question)
    if not (ballot.pattern or "1" in ballot.spellings) or any(map(parse_score, given)):
        return judge
    numbers = {normalize_label(x) for x in judge.written_labels(outputs) if parse_score(x)}
    if ballot.question == "compare" and numbers in ({"1", "2"}, {"2"}):
        spellings = {"1": A, "2": B, **ballot.spellings}
        return _with_ballot(judge, dataclasses.replace(ballot, spellings=spellings))
    return judge if numbers <= ONE_OR_ZERO.keys() else _without(judge, set(ONE_OR_ZERO))


def _with_safe_answers(
    judge: RecordedJudge, outputs: _Outputs, data: PreparedBenchmark
) -> RecordedJudge:
    """Return the judge with no yes, true or 1 read as a pass where it may mark a fault.

    It may if the labels mark faults, or if the column is named for one. Raise a UsageError if most
    of the judge's verdicts are in doubt.
    """
    if judge.model.labels or judge.ballot.question != "check" or not judge.columns:
        return judge
    coding = data_reading(data)
    if not (coding.contradicts_usual("check") or names_a_fault(judge.columns[0])):
        return judge
    given = coding.spellings("check") if judge.model.pattern else {}
    careful = _without(judge, {*YES_OR_NO, *ONE_OR_ZERO, "y", "n"} - given.keys())
    if _count_parsed(judge, outputs) > 2 * _count_parsed(careful, outputs):
        key = f"{judge.model.settings_key}.labels"
        raise UsageError(
            f"In the column {judge.columns[0]}, a yes, true or 1 may mark a fault. Say what it "
            f"means: {key}.pass=yes,true,1 or {key}.fail=yes,true,1."
        )
    return careful


def _with_scale(judge: RecordedJudge, outputs: _Outputs, data: PreparedBenchmark) -> RecordedJudge:
    """Return a judge that gives scores, with the scale that the user set or its outputs imply."""
    scale: tuple[float, float] | None = data.judge_scale
    labels = score_labels(*data.judge_scale)
    if not data.scale.judge:
        scale, labels = recorded_scale(judge, outputs, data.label_scale), dict(judge.ballot.labels)
    if (judge.model.pattern or judge.model.labels) and not data.scale.judge:
        labels = {f"{end:g}": float(end) for end in scale} if scale else ANY_SCORE
    higher = _higher(data)
    is_told = higher or ReplyReading(labels=judge.model.labels).can_answer("rate")
    is_told = is_told or not judge.model.higher_is_better
    marks_faults = data.kind is ItemKind.PASS_FAIL and data_reading(data).contradicts_usual("check")
    if marks_faults and not is_told:
        raise UsageError(
            f"The labels mark faults, so a higher score in the column {judge.columns[0]} may "
            f"mean a fault too. Say what it means: labels.higher=pass or labels.higher=fail."
        )
    return dataclasses.replace(
        judge,
        task=data.task(judge.task.question, scale),
        ballot=dataclasses.replace(judge.ballot, labels=labels),
        higher_fails=higher == FAIL,
    )
