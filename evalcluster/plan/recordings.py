"""How to read a recorded judge's columns in one mode."""

import dataclasses
from collections.abc import Sequence

from evalcluster.errors import UsageError
from evalcluster.formats.ballot import Ballot, Case, score_labels
from evalcluster.formats.base import Format
from evalcluster.items import Item, ItemKind, RecordedOutput, kind_of, usual_scale
from evalcluster.judges.recorded import RecordedJudge
from evalcluster.task import Question

Ends = tuple[float, float]

_FEW = 0.1


def columns_of(name: str, items: Sequence[Item], compares: bool) -> tuple[str, ...] | None:
    """None if it left no outputs of this sort."""
    present, kind = {column for item in items for column in item.recorded}, kind_of(items)
    if kind is ItemKind.PAIRS and not compares:
        scores = (f"{name}_a", f"{name}_b")
        if len(present.intersection(scores)) == 1:
            raise UsageError(f"{name} needs both of the columns {' and '.join(scores)}.")
        return scores if scores[0] in present else None
    if name not in present and present.intersection((f"{name}_swapped", f"{name}_verdict")):
        raise UsageError(f"There is no column {name}, which its other columns go with.")
    if name not in present or compares != (kind is ItemKind.PAIRS):
        return None
    own = {ItemKind.PAIRS: (name, f"{name}_swapped"), ItemKind.QUESTIONS: (f"{name}_verdict",)}
    return tuple(column for column in own.get(kind, (name,)) if column in present)


def recording(
    columns: tuple[str, ...],
    items: Sequence[Item],
    format: Format,
    tasks: Sequence[Question],
    case: Case,
    given_scale: Ends | None,
    label_scale: Ends | None,
) -> RecordedJudge:
    """By the task whose ballot makes sense of the most of them."""
    outputs = [item.recorded[c] for item in items for c in columns if c in item.recorded]
    candidates = []
    for task in tasks:
        ballot = getattr(format, task)(case)
        if task == "rate" and given_scale:
            ballot = dataclasses.replace(ballot, labels=score_labels(*map(int, given_scale)))
        scale = ballot.scale and (given_scale or _scale_of(columns, outputs, label_scale, ballot))
        candidates.append(RecordedJudge(columns=columns, ballot=ballot, scale=scale))
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda c: sum(c.verdict(output) is not None for output in outputs))


def _scale_of(
    columns: Sequence[str], outputs: Sequence[RecordedOutput], labels: Ends | None, ballot: Ballot
) -> Ends | None:
    """Bare numbers share the labels' scale where they look as if they do."""
    numbers = [output.verdict for output in outputs if isinstance(output.verdict, float)]
    texts = [output.text for output in outputs if output.verdict is None]
    any_score = dataclasses.replace(ballot, labels=score_labels(0, 100))
    written = [float(reading.verdict) for reading in map(any_score.read, texts) if reading]
    in_text = len(written) >= len(numbers)
    ends, given = (ballot.scale, written) if in_text else (labels, numbers)
    if not ends:
        return None
    outside = [score for score in given if not ends[0] <= score <= ends[1]]
    whole = all(score.is_integer() for score in given)
    # A few in text are the judge's slips. A few bare ones may stand for failures.
    doubtful = (
        len(outside) > _FEW * len(given) if in_text else whole and 0 < 2 * len(outside) < len(given)
    )
    if doubtful:
        raise UsageError(
            f"The column {columns[0]} has {outside[0]:g}, which is not from {ends[0]:g} to "
            f"{ends[1]:g}. Give its scale, scale.judge=LOW,HIGH; a score outside is then unparsed."
        )
    return ends if in_text or (not outside and (whole or usual_scale(given) == ends)) else None
