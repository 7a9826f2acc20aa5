"""This module finds the items on which judges disagree, for which it needs no labels."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import numpy as np
import pyarrow as pa

from evalcluster.calls import LEFT_OUT, Status
from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.metrics.stats.bootstrap import Floats
from evalcluster.metrics.threshold import with_fixed_threshold
from evalcluster.store.records import CellRecord

#: Scores disagree if they put an item this far apart in their judges' orders, as a share of all.
RANK_GAP = 0.25
_VALUES = {A: 1.0, PASS: 1.0, TIE: 0.5, B: 0.0, FAIL: 0.0}


def disputed_items(cells: Iterable[tuple[CellRecord, pa.Table]]) -> set[str]:
    """Return the ids on which any two of one benchmark's judges disagree.

    A reply with no verdict disagrees with every verdict, and a failed call with none. Beside judges
    that give verdicts, a score passes if it is among as many of the highest as those judges pass.
    """
    verdicts, scores = list[dict[str, float]](), list[dict[str, float]]()
    unread = set[str]()
    for cell, judgments in cells:
        values, are_verdicts = _values(cell, judgments, unread)
        if values:
            (verdicts if are_verdicts else scores).append(values)
    ranks = list(map(_ranks, scores))
    if verdicts:
        failing = 1 - fmean(fmean(values.values()) for values in verdicts)
        verdicts += [{id: float(rank > failing) for id, rank in one.items()} for one in ranks]
    by_item = defaultdict(list)
    for values in verdicts or ranks:
        for id, value in values.items():
            by_item[id].append(value)
    gap = 0 if verdicts else RANK_GAP
    return {id for id, seen in by_item.items() if id in unread or max(seen) - min(seen) > gap}


def _values(
    cell: CellRecord, judgments: pa.Table, unread: set[str]
) -> tuple[dict[str, float], bool]:
    """Return a judge's mean value on each item, and whether its values are verdicts.

    The items on which its reply could not be read are added to `unread`.
    """
    higher_is_better = cell.scoring.higher_is_better
    if cell.model.threshold is not None and cell.family != "pairwise":
        judgments = with_fixed_threshold(judgments, cell.model.threshold, higher_is_better)
    found, are_verdicts = defaultdict(list), True
    columns = (judgments[name].to_pylist() for name in ("id", "status", "verdict", "score"))
    for id, status, verdict, score in zip(*columns, strict=True):
        if status == Status.OK and verdict in _VALUES:
            found[id].append(_VALUES[verdict])
        elif status == Status.OK and score is not None:
            found[id].append(score if higher_is_better else -score)
            are_verdicts = False
        elif status not in LEFT_OUT:
            unread.add(id)
    values = {id: fmean(seen) for id, seen in found.items()}
    if not are_verdicts and len(levels := set(values.values())) == 2:  # Such as 0 and 1.
        return {id: float(value == max(levels)) for id, value in values.items()}, True
    return values, are_verdicts


def _ranks(scores: dict[str, float]) -> dict[str, float]:
    """Return each item's place among a judge's scores, from 0 to 1. Equal scores share a place."""
    values: Floats = np.array(list(scores.values()))
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    places = (counts.cumsum() - counts / 2) / len(values)
    return dict(zip(scores, places[level].tolist(), strict=True))
