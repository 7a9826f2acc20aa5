"""These metrics measure how well the raters who labelled the data agree with each other.

That agreement is roughly the ceiling for a judge's agreement with them. The metrics are defined on
pairs of votes, but are computed from each item's counts of votes, so no pair is ever listed.
"""

import json
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, combinations
from typing import Any, NamedTuple

import numpy as np

from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.rows import SliceKey
from evalcluster.metrics.stats import agreement, correlation
from evalcluster.metrics.stats.bootstrap import Estimate, Floats, GroupBootstrap

_MOST_NAMED_RATERS = 6
_HALF_A_STEP = 0.5

#: Vote counts say how many times each class or rating was given.
VoteCounts = Mapping[Any, int]


class _VotePairs(NamedTuple):
    """This tuple stands for all the pairs of a first and a second vote on one item."""

    #: This is the position of the item's row in its frame.
    row: int
    first: VoteCounts
    second: VoteCounts
    #: These votes are on both sides, and are not paired with themselves.
    shared: VoteCounts


def estimates(rows: JudgmentFrame) -> dict[str, Estimate]:
    """Return how well raters agree with each other, and how well the judge agrees with a rater.

    Agreement between raters pools every pair of votes on the same item. Each pair is entered as
    both (x, y) and (y, x), so that the raters' order does not matter. A vote for a tie agrees only
    with another tie. Intervals come from a bootstrap over groups of related items.
    """
    pairs = [
        _VotePairs(row, counts, counts, counts)
        for row, votes in _items(rows)
        if len(votes) > 1
        for counts in [Counter(votes.values())]
    ]
    found = {name: e._replace(n=e.n // 2) for name, e in _between(pairs, rows).items()}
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
    counted = (rows.parsed if rated else rows.kept) & rows.has_votes
    columns = np.flatnonzero(counted).tolist(), rows.table["raters"].filter(counted).to_pylist()
    pairs = [
        _VotePairs(row, {verdict: len(votes) - 1}, Counter(votes.values()), {})
        for verdict, row, encoded in zip(said[counted].tolist(), *columns, strict=True)
        if len(votes := json.loads(encoded)) > 1
    ]
    metric = "rater_pearson" if rated else "rater_agreement"
    found = _between(pairs, rows)
    return {f"judge_{metric}": found[metric]._replace(n=int(counted.sum()))} if found else {}


def by_pair(rows: JudgmentFrame) -> Iterator[tuple[SliceKey, dict[str, Estimate]]]:
    """Yield a key and the agreement metrics for each pair of raters, on the items that both rated.

    Nothing is yielded if there are more than six raters.
    """
    items = list(_items(rows))
    names = sorted({name for _, votes in items for name in votes})
    if len(names) > _MOST_NAMED_RATERS:
        return
    for a, b in combinations(names, 2):
        shared = [
            _VotePairs(row, {votes[a]: 1}, {votes[b]: 1}, {})
            for row, votes in items
            if a in votes and b in votes
        ]
        yield SliceKey.raters(a, b), _between(shared, rows)


def _items(rows: JudgmentFrame) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield (row, votes by rater) for each item that has raters' votes.

    A pair that was judged in both orders has two rows, but is yielded only once.
    """
    if rows.table["raters"].null_count == len(rows.table):
        return
    once = rows.has_votes & (rows.numbers("swapped") != 1)
    votes = map(json.loads, rows.table["raters"].filter(once).to_pylist())
    yield from zip(np.flatnonzero(once).tolist(), votes, strict=True)


def _between(items: Sequence[_VotePairs], rows: JudgmentFrame) -> dict[str, Estimate]:
    """Return how well two votes on the same item agree, over all these items' pairs of votes.

    The metrics are the share of pairs that agree, and either Pearson's r if the votes are numeric
    ratings or else Cohen's kappa. Two ratings agree if they are at most 0.5 apart. The intervals
    resample whole groups, and `n` counts the pairs.
    """
    if not items:
        return {}
    positions, *sides = zip(*items, strict=True)
    own, every, draw = np.array(positions), np.ones(len(items), dtype=bool), rows.sample.draw
    groups = rows.table["group"].fill_null("").take(own)
    sample = GroupBootstrap(
        groups, rows.scoring.seed, draw and draw.subset(own), rows.scoring.looks
    )
    firsts, seconds, shared = (np.array([sum(c.values()) for c in side]) for side in sides)
    pairs = firsts * seconds - shared
    if all(isinstance(vote, float) for item in items for vote in item.first):
        left, right = min(items[0].first), min(items[0].second)
        (x, xx), (y, yy), (z, zz) = map(_sums_and_squares, sides, (left, right, left))
        sums = [pairs, x * seconds - z, y * firsts - z]
        sums += [xx * seconds - zz, yy * firsts - zz, x * y - zz]
        agreeing = np.array([_close_pairs(item.first, item.second) for item in items]) - shared
        other = {"rater_pearson": correlation.pearson_of_sums(sample, np.stack(sums, 1), every)}
    else:
        classes = sorted({vote for side in sides for counts in side for vote in counts}, key=str)
        a, b, both = (np.array([[c.get(k, 0) for k in classes] for c in side]) for side in sides)
        matrices = agreement.LabelVerdictMatrices(
            a * seconds[:, None] - both, b * firsts[:, None] - both, a * b - both
        )
        agreeing = matrices.hits.sum(axis=1)
        other = {"rater_kappa": agreement.kappa(sample, matrices, every, pairs)}
    found = sample.estimate({"rater_agreement": sample.ratio(agreeing, pairs, every)} | other)
    return {name: estimate._replace(n=int(pairs.sum())) for name, estimate in found.items()}


def _sums_and_squares(items: Sequence[VoteCounts], centre: float) -> Floats:
    """Return each item's sum of ratings, and in a second row the sum of their squares.

    The ratings are measured from `centre`, so that ratings far from 0 lose no precision.
    """
    return np.array(
        [[sum(n * (v - centre) ** power for v, n in c.items()) for c in items] for power in (1, 2)]
    )


def _close_pairs(first: VoteCounts, second: VoteCounts) -> int:
    """Return how many pairs of a first and a second rating are at most half a point apart."""
    ratings = sorted(second)
    below, pairs = [0, *accumulate(map(second.__getitem__, ratings))], 0
    for rating, count in first.items():
        start = bisect_left(ratings, -_HALF_A_STEP, key=rating.__rsub__)
        end = bisect_right(ratings, _HALF_A_STEP, key=rating.__rsub__)
        pairs += count * (below[end] - below[start])
    return pairs
