"""This module gives 95% intervals from a cluster bootstrap, which resamples whole groups of rows.

A resample is stored as a vector of weights, which says how many times each group was drawn. Most
statistics are functions of weighted sums, so one matrix product gives their sums for all resamples.

If rows were drawn for labels with unequal chances, every sum over labelled rows alone is weighted
by one over those chances. A statistic that does not use `total` must apply `row_weights` itself.
"""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, stdtrit

from evalcluster.metrics.stats.weights import DrawWeights, mean_and_deviation

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
StatisticKey = TypeVar("StatisticKey")

RESAMPLES = 1000
_LEVEL = 0.95
MOST_WEIGHTS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Statistic:
    """A statistic is a metric in a form that a bootstrap over groups of rows can evaluate.

    It is a function of one weight for each group: the number of times that a resample drew that
    group. Weights that are all 1 give the metric's value on the original data.
    """

    #: This function takes a matrix of weights, resamples by groups, and returns a value for each
    #: resample. The value is NaN where the statistic is undefined.
    compute: Callable[[Floats], Floats]
    #: The statistic rests on these rows. A statistic that contrasts classes has a mask for each.
    rows: Sequence[Mask]
    #: These are the lowest and the highest values that the statistic can take.
    bounds: tuple[float, float] = (0.0, 1.0)
    #: If it is known that only some rows could move the statistic, whatever their labels, this mask
    #: has those rows, labelled or not. It matters only where rows have draw weights.
    moved_by: Mask | None = None

    def minus(self, other: "Statistic") -> "Statistic":
        span = self.bounds[1] - self.bounds[0]
        rows = [*self.rows, *other.rows]
        return Statistic(lambda w: self.compute(w) - other.compute(w), rows, (-span, span))


def mean_of(parts: Sequence[Statistic], shares: Sequence[float] | None = None) -> Statistic:
    """Return the mean of the statistics in `parts`, weighted by `shares` if they are given.

    The mean is undefined if any of them is undefined on the original data. If one is undefined only
    in a bootstrap resample, as when none of its rows was drawn, that resample averages the others.
    """

    def compute(weights: Floats) -> Floats:
        with_whole = np.vstack([np.ones_like(weights[:1]), weights])
        values = np.array([part.compute(with_whole) for part in parts])
        counted = np.array(shares or [1] * len(parts))[:, None] * ~np.isnan(values)
        means = (np.nan_to_num(values) * counted).sum(axis=0) / counted.sum(axis=0)
        return np.where(np.isnan(values[:, 0]).any(), np.nan, means[1:])

    rows = np.logical_or.reduce([mask for part in parts for mask in part.rows])
    return Statistic(compute, [rows], parts[0].bounds)


class Estimate(NamedTuple):
    """An estimate is a metric's value with its 95% interval, and the number of rows behind it.

    The value and the interval are None where the metric is undefined.
    """

    value: float | None
    low: float | None
    high: float | None
    n: int

    def negated(self) -> "Estimate":
        value, high, low = (None if x is None else 0.0 - x for x in self[:3])
        return Estimate(value, low, high, self.n)


def _counts(groups: int, seed: int) -> Iterator[NDArray[np.uint8]]:
    """Yield, in batches, how many times each bootstrap resample draws each group of rows.

    Each batch is a matrix of the shape (resamples in the batch, `groups`).
    """
    random, step = np.random.default_rng(seed), max(1, MOST_WEIGHTS_AT_ONCE // groups)
    for start in range(0, RESAMPLES, step):
        count = min(step, RESAMPLES - start)
        picks = (random.integers(groups, size=groups) for _ in range(count))
        yield np.stack([np.bincount(row, minlength=groups).astype(np.uint8) for row in picks])


@lru_cache(64)
def _kept_counts(groups: int, seed: int) -> NDArray[np.uint8]:
    """Return how many times each bootstrap resample draws each group of rows, as a matrix.

    The matrix is cached, because making the random draws is most of a bootstrap's work, and every
    judge of a benchmark needs the same draws.
    """
    return np.vstack(list(_counts(groups, seed)))


@lru_cache(1)
def _latest_weights(groups: int, seed: int) -> Floats:
    weights = _kept_counts(groups, seed).astype(float)
    weights.flags.writeable = False
    return weights


class _WeightedSum:
    """A weighted sum adds up one quantity over groups of rows, for each bootstrap resample.

    It holds the quantity's total in each group. Called with a (resamples, groups) matrix of how
    often each group was drawn, it returns the sum of the totals with those weights. The latest
    result is cached, since several statistics may need the same sum.
    """

    def __init__(self, by_group: Floats) -> None:
        self.by_group = by_group
        self.columns = by_group.reshape(len(by_group), -1)
        self._weights: Callable[[], Floats | None] = lambda: None

    def __call__(self, weights: Floats) -> Floats:
        if not self.has(weights):
            self.keep(weights, weights @ self.columns)
        return self._sums

    def has(self, weights: Floats) -> bool:
        return self._weights() is weights

    def keep(self, weights: Floats, sums: Floats) -> None:
        self._weights = weakref.ref(weights)
        self._sums = sums.reshape(len(weights), *self.by_group.shape[1:])
        self._sums.flags.writeable = False


def unseen_share(groups: float, looks: int = 1) -> float:
    """Return the 95% bound on the share of a kind of group that so many groups do not include."""
    return float(1 - ((1 - _LEVEL) / looks) ** (1 / groups))


def widening(looks: int, groups: float, tail: float = (1 - _LEVEL) / 2) -> float:
    """Return how much wider an interval must be to hold at each of several looks at the data.

    It then holds wherever the data was cut short, by Bonferroni's inequality. `tail` is the chance
    that the plain interval misses on one side.
    """
    freedom = max(groups - 1, 1)
    return float(stdtrit(freedom, tail / looks) / stdtrit(freedom, tail)) if looks > 1 else 1


def positions_in(names: pa.Array, wanted: pa.Array | pa.ChunkedArray) -> NDArray[np.intp]:
    """Return the position in `names` of each wanted name."""
    return np.asarray(pc.index_in(wanted, value_set=names), dtype=np.intp)


class GroupBootstrap:
    """A group bootstrap gives 95% intervals for statistics by resampling whole groups of rows.

    Rows in one group, such as those that share a prompt, are not independent, so they are drawn
    together (a cluster bootstrap). The resamples depend only on the seed and on the groups' names.
    """

    def __init__(
        self,
        groups: ArrayLike | pa.ChunkedArray,
        seed: int,
        draw: DrawWeights | None = None,
        looks: int = 1,
    ) -> None:
        self.draw = draw
        #: The rows could have been cut short at this many points, which the intervals allow for.
        self.looks = looks
        # The names stay in Arrow, since NumPy would give every row the room of the longest name.
        named = groups if isinstance(groups, pa.ChunkedArray) else pa.array(groups)
        self.names = named.unique().sort()
        self.group_of = positions_in(self.names, named)
        self._groups = len(self.names)
        self._few = self._groups * RESAMPLES <= MOST_WEIGHTS_AT_ONCE
        self._seed = seed
        #: Weighted sums are shared by their content, since many statistics need the same sums.
        self._totals: weakref.WeakValueDictionary[Any, _WeightedSum] = weakref.WeakValueDictionary()

    def row_weights(self, rows: Mask) -> Floats | None:
        """Return every row's weight in a figure over the mask `rows`, or None if all are equal."""
        return self.draw.on(rows) if self.draw else None

    def weights_of(self, rows: Mask) -> Floats:
        """Return each row's weight in a figure over the mask `rows`, which is 0 outside it."""
        weights = self.row_weights(rows)
        return rows.astype(float) if weights is None else weights * rows

    def in_resamples(self, weights: Floats, rows: Mask) -> Floats:
        """Turn the groups' weights in each resample into those of the rows in the mask `rows`."""
        by_row, own = weights[:, self.group_of[rows]], self.row_weights(rows)
        return by_row if own is None else by_row * own[rows]

    def share(self, marked: Mask, rows: Mask) -> float:
        """Return the share of `rows` that are `marked`, or 0 if there are none."""
        weights = self.weights_of(rows)
        return float(weights[marked].sum() / weights.sum()) if rows.any() else 0.0

    def mean_and_deviation(self, values: Floats, rows: Mask) -> tuple[float, float]:
        return mean_and_deviation(values, rows, self.row_weights(rows))

    def total(self, values: ArrayLike, rows: Mask) -> Callable[[Floats], Floats]:
        """Return a function that sums `values` over the mask `rows`, in each bootstrap resample.

        The function takes a matrix of weights with the shape (resamples, groups), and multiplies
        each row's value by its group's weight. If `values` has several columns, each is summed
        separately. If `rows` are all labelled, each is also multiplied by its draw weight, if any.
        """
        values = np.asarray(values, dtype=float)
        shape, groups = values.shape[1:], self.group_of[rows]
        columns = np.broadcast_to(values, (len(rows), *shape)).reshape(len(rows), prod(shape))
        by_group = np.zeros((self._groups, prod(shape)))
        if (weights := self.row_weights(rows)) is not None:
            columns = columns * np.where(rows, weights, 1)[:, None]
        for n, column in enumerate(columns.T):
            by_group[:, n] = np.bincount(groups, column[rows], self._groups)
        content = by_group.tobytes()
        total = _WeightedSum(np.frombuffer(content).reshape(self._groups, *shape))
        return self._totals.setdefault((shape, content), total)

    def mean(
        self, values: ArrayLike, rows: Mask, bounds: tuple[float, float] = (0, 1)
    ) -> Statistic:
        """Return the statistic that is the mean of `values` over `rows`."""
        return self.ratio(values, 1, rows, bounds)

    def ratio(
        self, above: ArrayLike, below: ArrayLike, rows: Mask, bounds: tuple[float, float] = (0, 1)
    ) -> Statistic:
        """Return the statistic that is the sum of `above` divided by the sum of `below`, over
        `rows`."""
        part, whole = self.total(above, rows), self.total(below, rows)
        return Statistic(lambda weights: part(weights) / whole(weights), [rows], bounds)

    def estimate(
        self, statistics: Mapping[StatisticKey, Statistic]
    ) -> dict[StatisticKey, Estimate]:
        """Return each statistic's value and 95% interval."""
        draws = self.draws(statistics)
        return {name: self.summarise(statistics[name], draws[name]) for name in statistics}

    def draws(self, statistics: Mapping[StatisticKey, Statistic]) -> dict[StatisticKey, Floats]:
        """Return an array for each statistic, of its value on the data and on each resample.

        Element 0 is the value on the original data, and the rest are the bootstrap values.
        """
        if not statistics:
            return {}
        unit_weights = np.ones((1, self._groups))
        with np.errstate(divide="ignore", invalid="ignore"):
            found = {
                name: [statistic.compute(unit_weights)] for name, statistic in statistics.items()
            }
            # That first pass showed which sums the statistics use, so one product can serve them
            # all. With many groups, the copy that this needs would cost more than it saves.
            totals = sorted(self._totals.items()) if self._few else []
            taken = [total for _, total in totals if total.has(unit_weights)]
            columns = np.hstack([np.empty((self._groups, 0)), *(t.columns for t in taken)])
            ends = np.cumsum([total.columns.shape[1] for total in taken], dtype=int)
            for weights in self._resamples():
                for total, sums in zip(taken, np.hsplit(weights @ columns, ends), strict=False):
                    total.keep(weights, sums)
                for name, statistic in statistics.items():
                    found[name].append(statistic.compute(weights))
        return {name: np.concatenate(parts) for name, parts in found.items()}

    def _resamples(self) -> Iterator[Floats]:
        groups, seed = self._groups, self._seed
        step = max(1, MOST_WEIGHTS_AT_ONCE // len(self.group_of))
        drawn = [_latest_weights(groups, seed)] if self._few else _counts(groups, seed)
        for counts in drawn:
            for start in range(0, len(counts), step):
                yield counts[start : start + step].astype(float, copy=False)

    def summarise(self, statistic: Statistic, draws: Floats) -> Estimate:
        """Return a statistic's value and its 95% interval, from its bootstrap values.

        `draws[0]` is the value on the original data, and the rest are the values on the resamples.
        The interval is a percentile interval, widened to allow for a small number of groups.
        """
        value, resampled = float(draws[0]), draws[1:][np.isfinite(draws[1:])]
        n = int(np.logical_or.reduce(statistic.rows).sum())
        if not np.isfinite(value):
            return Estimate(None, None, None, n)
        sizes = [self._effective_size(rows, statistic.moved_by) for rows in statistic.rows]
        groups, unseen = min(size for size, _ in sizes), max(share for _, share in sizes)

        # Resampling cannot show a kind of group that the sample missed. The 95% bound on the share
        # of such groups keeps the interval open when the groups are few, or all right or all wrong.
        low, high = (value + unseen * (bound - value) for bound in statistic.bounds)
        low, high = min(low, value), max(high, value)
        if groups > 1 and len(resampled):
            # Plain percentiles are too narrow for few groups, by the ratio of t to z.
            groups = max(groups, 2)
            tail = ndtr(-np.sqrt(groups / (groups - 1)) * stdtrit(groups - 1, (1 + _LEVEL) / 2))
            # This gives the same result as np.quantile, which takes several times as long.
            last = len(resampled) - 1
            places = [tail * last, (1 - tail) * last]
            lower, upper = np.interp(places, np.arange(last + 1), np.sort(resampled))
            if self.looks > 1:
                reach = widening(self.looks, groups) * (np.array([lower, upper]) - value)
                lower, upper = (value + reach).clip(*statistic.bounds)
            low, high = min(low, lower), max(high, upper)
        return Estimate(value, float(low), float(high), n)

    def _effective_size(self, rows: Mask, moved_by: Mask | None) -> tuple[float, float]:
        """Return how many groups the mask `rows` is worth, and the share that it may have missed.

        With draw weights, the first is Kish's effective sample size. A kind of group is missed most
        easily among the heaviest rows, so the second is that of a sample in which every row is as
        heavy. Where few rows are that heavy, counting them all as missed gives a closer bound.
        """
        sizes = np.bincount(self.group_of[rows])
        if not self.draw or (weights := self.draw.on(rows)) is None or not rows.any():
            groups = int(np.count_nonzero(sizes))
            return groups, unseen_share(groups, self.looks) if groups else 1
        totals = np.bincount(self.group_of[rows], weights[rows])[sizes > 0]
        by_group, (strata, heavier) = totals / sizes[sizes > 0], self.draw.strata(moved_by)
        unseen = (
            heavier / totals.sum() + 1 - ((1 - _LEVEL) / self.looks) ** (strata / by_group.sum())
        )
        return float(by_group.sum() ** 2 / (by_group**2).sum()), float(unseen.min())
