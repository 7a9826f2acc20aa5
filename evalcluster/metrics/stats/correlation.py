"""Correlations between scores and ratings, over rows, resampled by group.

Each is undefined where either side is constant.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from evalcluster.metrics.stats.bootstrap import Floats, GroupBootstrap, Mask, Statistic

DenseRanks = NDArray[np.intp]

# Of a variance, against the mean square: what is left of zero by rounding.
_ROUNDING = 1e-12


def pearson(sample: GroupBootstrap, x: Floats, y: Floats, rows: Mask) -> Statistic:
    x, y = (side - (side[rows][0] if rows.any() else 0) for side in (x, y))
    sums = sample.total(np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=1), rows)
    return Statistic(lambda weights: _from_sums(*sums(weights).T), [rows], (-1, 1))


def residual(values: Floats, known: Floats, rows: Mask) -> Floats:
    """What a straight line on `known` leaves unexplained; exactly 0 if that is nothing."""
    terms = np.stack([known, np.ones_like(known)], axis=1)
    left = values - terms @ np.linalg.lstsq(terms[rows], values[rows])[0]
    return np.asarray(left * ((left[rows] ** 2).sum() > _ROUNDING * (values[rows] ** 2).sum()))


def spearman(sample: GroupBootstrap, x: Floats, y: Floats, rows: Mask) -> Statistic:
    """Pearson's on ranks, which are taken afresh in each resample. Ties share their mean rank."""
    sides = _dense_ranks(x[rows]), _dense_ranks(y[rows])

    def compute(weights: Floats) -> Floats:
        a, b = (_ranks(weights, codes) for codes in sides)
        terms = (1, a, b, a * a, b * b, a * b)
        return _from_sums(*((weights * term).sum(axis=1) for term in terms))

    return _over_rows(sample, compute, rows)


def kendall(sample: GroupBootstrap, x: Floats, y: Floats, rows: Mask) -> Statistic:
    """Tau-b, which allows for ties on both sides."""
    a, b = _dense_ranks(x[rows]), _dense_ranks(y[rows])

    def compute(weights: Floats) -> Floats:
        untied = [weights.sum(axis=1) ** 2 - (_totals(weights, c) ** 2).sum(axis=1) for c in (a, b)]
        concordance = sum(
            _concordance(weights, a, b, bit) for bit in range(int(b.max()).bit_length())
        )
        return np.asarray(2 * concordance / np.sqrt(untied[0] * untied[1]))

    return _over_rows(sample, compute, rows)


def _concordance(weights: Floats, a: DenseRanks, b: DenseRanks, bit: int) -> Floats:
    """Concordant less discordant pairs, of those whose `b` first differ at this bit."""
    span, higher = a.max() + 1, (b >> bit) & 1 == 1
    block = (b >> (bit + 1)) * span
    lower = np.flatnonzero(~higher)
    lower = lower[np.argsort((block + a)[lower])]
    passed = np.pad(weights[:, lower].cumsum(axis=1), [(0, 0), (1, 0)])
    start, equal, above, end = (
        passed[:, np.searchsorted((block + a)[lower], (block + offset)[higher])]
        for offset in (0, a, a + 1, span)
    )
    return np.asarray((weights[:, higher] * ((equal - start) - (end - above))).sum(axis=1))


def _over_rows(
    sample: GroupBootstrap, compute: Callable[[Floats], Floats], rows: Mask
) -> Statistic:
    """`compute` takes a weight for each row."""
    groups = sample.group_of[rows]
    if not rows.any():
        return Statistic(lambda weights: np.full(len(weights), np.nan), [rows])
    return Statistic(lambda weights: compute(weights[:, groups]), [rows], (-1, 1))


def _from_sums(n: Floats, x: Floats, y: Floats, xx: Floats, yy: Floats, xy: Floats) -> Floats:
    spread_x, spread_y = xx - x * x / n, yy - y * y / n
    varies = (spread_x > _ROUNDING * xx) & (spread_y > _ROUNDING * yy)
    return np.where(varies, ((xy - x * y / n) / np.sqrt(spread_x * spread_y)).clip(-1, 1), np.nan)


def _dense_ranks(values: Floats) -> DenseRanks:
    return np.unique(values, return_inverse=True)[1]


def _totals(weights: Floats, codes: DenseRanks) -> Floats:
    """The weight of each distinct value, from the lowest up."""
    order = np.argsort(codes)
    starts = np.searchsorted(codes[order], np.arange(codes.max() + 1))
    return np.add.reduceat(weights[:, order], starts, axis=1)


def _ranks(weights: Floats, codes: DenseRanks) -> Floats:
    totals = _totals(weights, codes)
    return np.asarray(totals.cumsum(axis=1) - totals / 2)[:, codes]
