"""These metrics measure how well the raters who labelled the data agree with each other.

That agreement is roughly the ceiling for a judge's agreement with them.
"""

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
    """Return how well raters agree with each other, and how well the judge agrees with a rater.

    Agreement between raters pools every pair of votes on the same item. Each pair is entered as
    both (x, y) and (y, x), so that the raters' order does not matter. A vote for a tie agrees only
    with another tie. Intervals come from a bootstrap over groups of related items.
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
    """Return how often the judge's verdict agrees with an individual rater's vote.

    If `rated` is true, the votes are ratings, and the result is their correlation with the judge's
    scores instead.

    The figure must be comparable with the agreement between two raters. So the judge is compared
    with each vote, and not with the majority vote, which is easier to match. For the same reason,
    each item is weighted by its number of pairs of raters, and items that are labelled as ties
    count even where accuracy leaves them out. A missing verdict agrees with no rater.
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
    """Yield a key and the agreement metrics for each pair of raters, on the items that both rated.

    Nothing is yielded if there are more than six raters.
    """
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
    """Yield (group name, votes by rater) for each item that has raters' votes.

    A pair that was judged in both orders has two rows, but is yielded only once.
    """
    if judgments["raters"].null_count == len(judgments):
        return
    once = judgments.filter(pc.field("raters").is_valid() & ~pc.field("swapped").isin([True]))
    for group, votes in zip(once["group"].to_pylist(), once["raters"].to_pylist(), strict=True):
        yield group, json.loads(votes)


def _between(pairs: list[VotePair], seed: int) -> dict[str, Estimate]:
    """Return how well two votes on the same item agree, over all the pairs of votes in `pairs`.

    Each entry is (the name of the item's group, one vote, the other vote), and the intervals
    resample whole groups. The metrics are the share of pairs that agree, and either Pearson's r if
    the votes are numeric ratings or else Cohen's kappa. Two ratings agree if they are at most 0.5
    apart.
    """
    if not pairs:
        return {}
    groups, first, second = map(np.array, zip(*pairs, strict=True))
    sample, every = GroupBootstrap(groups, seed), np.ones(len(pairs), dtype=bool)
    if first.dtype.kind == "f":
        same = sample.mean(np.abs(first - second) <= _HALF_A_STEP, every)
        pearson = correlation.pearson(sample, first, second, every)
        return sample.estimate({"rater_agreement": same, "rater_pearson": pearson})
    a, b = ((side[:, None] == np.union1d(first, second)).astype(float) for side in (first, second))
    kappa = agreement.kappa(sample, agreement.LabelVerdictMatrices(a, b, a * b), every)
    return sample.estimate(
        {"rater_agreement": sample.mean(first == second, every), "rater_kappa": kappa}
    )
