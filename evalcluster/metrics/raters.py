"""These metrics measure how well raters agree, which is about the best that a judge can show."""

import json
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.rows import SliceKey
from evalcluster.metrics.stats import agreement, correlation
from evalcluster.metrics.stats.bootstrap import Estimate, GroupBootstrap

_MOST_NAMED_RATERS = 6
_HALF_A_STEP = 0.5

#: A vote pair holds an item's group and two votes on that item.
VotePair = tuple[str, Any, Any]


def estimates(rows: JudgmentFrame) -> dict[str, Estimate]:
    """Return the raters' agreement with each other, and the judge's agreement with one rater.

    The raters' metrics are over every two votes on one item, each pair taken both ways round. A
    vote for a tie agrees only with another tie. Groups are resampled.
    """
    pairs = [
        (group, *either)
        for group, votes in _items(rows.table)
        for two in combinations(votes.values(), 2)
        for either in (two, two[::-1])
    ]
    found = {name: e._replace(n=e.n // 2) for name, e in _between(pairs, rows.scoring.seed).items()}
    if not found:
        return {}
    return found | _with_the_judge(rows, rated="rater_pearson" in found)


def _with_the_judge(rows: JudgmentFrame, rated: bool) -> dict[str, Estimate]:
    """Measure the judge in one rater's place, since matching a majority is easier than that.

    An item weighs as much as it does among the raters. For the same reason, items that are labelled
    as ties count even if no tie was offered. A missing verdict agrees with no rater.
    """
    said = rows.numbers("score") if rated else rows.text("verdict")
    counted = (rows.parsed if rated else rows.kept) & (rows.text("raters") != "")
    pairs = [
        (rows.text("group")[row], said[row], vote)
        for row in np.flatnonzero(counted)
        for votes in [json.loads(rows.text("raters")[row])]
        for vote in [*votes.values()] * (len(votes) - 1)
    ]
    metric = "rater_pearson" if rated else "rater_agreement"
    found = _between(pairs, rows.scoring.seed)
    return {f"judge_{metric}": found[metric]._replace(n=int(counted.sum()))} if found else {}


def by_pair(judgments: pa.Table, seed: int) -> Iterator[tuple[SliceKey, dict[str, Estimate]]]:
    """Yield the agreement of each two raters as a slice, unless there are more than six raters."""
    items = list(_items(judgments))
    names = sorted({name for _, votes in items for name in votes})
    if len(names) > _MOST_NAMED_RATERS:
        return
    for a, b in combinations(names, 2):
        shared = [
            (group, votes[a], votes[b]) for group, votes in items if a in votes and b in votes
        ]
        yield SliceKey.raters(a, b), _between(shared, seed)


def _items(judgments: pa.Table) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the group and the votes of each item that has raters, once for both of its orders."""
    if judgments["raters"].null_count == len(judgments):
        return
    once = judgments.filter(pc.field("raters").is_valid() & ~pc.field("swapped").isin([True]))
    for group, votes in zip(once["group"].to_pylist(), once["raters"].to_pylist(), strict=True):
        yield group, json.loads(votes)


def _between(pairs: list[VotePair], seed: int) -> dict[str, Estimate]:
    """Estimate the agreement within pairs of votes: with Pearson's r for ratings, or else with
    kappa."""
    if not pairs:
        return {}
    groups, first, second = map(np.array, zip(*pairs, strict=True))
    sample, every = GroupBootstrap(groups, seed), np.ones(len(pairs), dtype=bool)
    if first.dtype.kind == "f":
        same = sample.mean(np.abs(first - second) <= _HALF_A_STEP, every)
        pearson = correlation.pearson(sample, first, second, every)
        return sample.estimate({"rater_agreement": same, "rater_pearson": pearson})
    a, b = ((side[:, None] == np.union1d(first, second)).astype(float) for side in (first, second))
    kappa = agreement.kappa(sample, agreement.AgreementMatrices(a, b, a * b), every)
    return sample.estimate(
        {"rater_agreement": sample.mean(first == second, every), "rater_kappa": kappa}
    )
