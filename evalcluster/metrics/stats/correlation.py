"""These statistics are correlations between two columns of numbers.

A correlation is undefined where either column is constant. Intervals come from a bootstrap over
groups of related items.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from evalcluster.metrics.stats.bootstrap import Floats, GroupBootstrap, Mask, Statistic

DenseRanks = NDArray[np.intp]

# A variance below this share of the mean square is only rounding error.
_ROUNDING = 1e-12


def pearson(sample: GroupBootstrap, x: Floats, y: Floats, rows: Mask) -> Statistic:
    x, y = (side - (side[rows][0] if rows.any() else 0) for side in (x, y))
    terms = np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=1)
    return pearson_of_sums(sample, terms, rows)


def pearson_of_sums(sample: GroupBootstrap, terms: Floats, rows: Mask) -> Statistic:
    """Return Pearson's r, where each row of `terms` holds sums of 1, x, y, x*x, y*y and x*y."""
    sums = sample.total(terms, rows)
    return Statistic(lambda weights: _from_sums(*sums(weights).T), [rows], (-1, 1))


def residual(sample: GroupBootstrap, values: Floats, known: Floats, rows: Mask) -> Floats:
    """Return the residuals of a linear regression of `values` on `known`, fitted on `rows`.

    If the fit is perfect but for rounding error, the residuals are exactly 0.
    """
    terms = np.stack([known, np.ones_like(known)], axis=1)
    roots = np.sqrt(sample.weights_of(rows)[rows])
    left = values - terms @ np.linalg.lstsq(terms[rows] * roots[:, None], values[rows] * roots)[0]
    if (left[rows] ** 2).sum() > _ROUNDING * (values[rows] ** 2).sum():
        return np.asarray(left)
    return np.where(np.isnan(left), np.nan, 0.0)


def spearman(sample: GroupBootstrap, x: Floats, y: Floats, rows: Mask) -> Statistic:
    """Return Spearman's correlation, which is Pearson's correlation of the ranks.

    Ranks are taken afresh in each resample, and tied values share their mean rank.
    """
    sides = _dense_ranks(x[rows]), _dense_ranks(y[rows])

    def compute(weights: Floats) -> Floats:
        a, b = (_ranks(weights, codes) for codes in sides)
        terms = (1, a, b, a * a, b * b, a * b)
        return _from_sums(*((weights * term).sum(axis=1) for term in terms))

    return _over_rows(sample, compute, rows)


def kendall(sample: GroupBootstrap, x: Floats, y: Floats, rows: Mask) -> Statistic:
    """Return Kendall's tau-b, which allows for ties in both columns."""
    a, b = _dense_ranks(x[rows]), _dense_ranks(y[rows])

    def compute(weights: Floats) -> Floats:
        untied = [weights.sum(axis=1) ** 2 - (_totals(weights, c) ** 2).sum(axis=1) for c in (a, b)]
        concordance = sum(
            _concordance(weights, a, b, bit) for bit in range(int(b.max()).bit_length())
        )
        return np.asarray(2 * concordance / np.sqrt(untied[0] * untied[1]))

    return _over_rows(sample, compute, rows)


def _concordance(weights: Floats, a: DenseRanks, b: DenseRanks, bit: int) -> Floats:
    """Return concordant minus discordant pairs of rows, for one share of Kendall's tau.

    `a` and `b` are the ranks of the two columns that are being correlated. This call counts only
    the pairs of rows whose two ranks in `b`, written in binary, have their highest differing bit at
    position `bit`. Summing over all positions thus covers every pair once, with no loop over pairs.
    `weights` has the shape (bootstrap resamples, rows), and each resample gets one result.
    """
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
    """Wrap a correlation that takes row weights as a Statistic, which takes group weights.

    A bootstrap resample weights each group of rows by how often it was drawn. `compute` is called
    with a weight for each row in the mask `rows`, which is the weight of that row's group, times
    the row's draw weight if it has one.
    """
    if not rows.any():
        return Statistic(lambda weights: np.full(len(weights), np.nan), [rows])
    return Statistic(lambda weights: compute(sample.in_resamples(weights, rows)), [rows], (-1, 1))


def _from_sums(n: Floats, x: Floats, y: Floats, xx: Floats, yy: Floats, xy: Floats) -> Floats:
    spread_x, spread_y = xx - x * x / n, yy - y * y / n
    varies = (spread_x > _ROUNDING * xx) & (spread_y > _ROUNDING * yy)
    return np.where(varies, ((xy - x * y / n) / np.sqrt(spread_x * spread_y)).clip(-1, 1), np.nan)


def _dense_ranks(values: Floats) -> DenseRanks:
    return np.unique(values, return_inverse=True)[1]


def _totals(weights: Floats, codes: DenseRanks) -> Floats:
    """Return, for each bootstrap resample, the total weight of the rows that have each rank.

    `weights` has the shape (resamples, rows), and `codes` gives each row's rank, counting from 0.
    """
    order = np.argsort(codes)
    starts = np.searchsorted(codes[order], np.arange(codes.max() + 1))
    return np.add.reduceat(weights[:, order], starts, axis=1)


def _ranks(weights: Floats, codes: DenseRanks) -> Floats:
    totals = _totals(weights, codes)
    return np.asarray(totals.cumsum(axis=1) - totals / 2)[:, codes]
