"""This module gives intervals and tests for several means at once, from influence functions.

A group's influence on an estimate is its part of that estimate's error. The sum of the squared
influences is the variance that a bootstrap over groups would give. Hundreds of differences are
tested together here, at levels beyond what a thousand resamples can resolve.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from evalcluster.metrics.stats.bootstrap import MOST_WEIGHTS_AT_ONCE, Floats
from evalcluster.metrics.stats.significance import LEVEL

_Z = float(ndtri(1 - LEVEL / 2))
_MOST_NULL_DRAWS = 4000
_TINY = 1e-300


class TTest(NamedTuple):
    """A t-test holds an estimate with its standard error, and gives its interval and p-value."""

    value: float
    error: float
    degrees_of_freedom: float
    #: The estimate cannot lie outside these bounds.
    bounds: tuple[float, float]

    @property
    def p(self) -> float:
        """Return the two-sided p-value of the test against 0."""
        if self.degrees_of_freedom < 1 or not self.error:
            return 1.0
        return float(2 * stdtr(self.degrees_of_freedom, -abs(self.value) / self.error))

    def margin(self, level: float = LEVEL) -> float:
        """Return half the width of the interval that misses the truth with the chance `level`."""
        if self.degrees_of_freedom < 1:
            return np.inf
        return float(stdtrit(self.degrees_of_freedom, 1 - level / 2) * self.error)

    def interval(self, level: float = LEVEL, shift: float = 0.0) -> tuple[float, float]:
        centre, margin, (lowest, highest) = self.value + shift, self.margin(level), self.bounds
        return max(centre - margin, lowest), min(centre + margin, highest)


def step_down_level(tests: Sequence[TTest], null_draws: Floats | None = None) -> float:
    """Return the level at which a step-down procedure over these tests stops.

    At that level, an interval excludes 0 exactly if the procedure rejects its test. It is Holm's
    procedure, unless `null_draws` has a row of standard normal draws for each test, correlated as
    the tests are. It then goes by their largest (max-T), which is less strict.
    """
    p = np.array([test.p for test in tests])
    order = np.argsort(-p)
    levels = LEVEL / np.arange(1, len(p) + 1)
    if null_draws is not None and len(p) > 1:
        largest = np.maximum.accumulate(np.abs(null_draws[order]))
        levels[1:] = np.maximum(levels, 2 * ndtr(-np.quantile(largest, 1 - LEVEL, axis=1)))[1:]
    kept = np.flatnonzero(p[order] >= levels)
    return float(levels[kept[-1]]) if len(kept) else LEVEL


@dataclass(frozen=True)
class Means:
    """Means are several estimates from the same groups of rows, with each group's influence."""

    #: A value is NaN where no row bears on it.
    values: Floats
    #: This matrix has a row for each estimate, and a column for each group.
    influence: csr_array
    #: Each estimate rests on this many rows, and is as precise as this many equal groups make it.
    rows: NDArray[np.intp]
    groups: Floats
    #: For each two estimates, this is 1 if they rest on the same groups, and 0 if they share none.
    overlap: Floats
    #: So many groups could all have missed this share of the population, whose values could lie
    #: this far from the mean.
    unseen: Floats
    reach: Floats
    bounds: tuple[float, float]

    @classmethod
    def of(
        cls,
        values: Floats,
        weights: Floats,
        members: NDArray[np.intp],
        groups: NDArray[np.intp],
        shape: tuple[int, int],
        bounds: tuple[float, float],
    ) -> "Means":
        """Return the weighted mean of `values` in each class, leaving out the rows that are NaN.

        `members` and `groups` give each row's class and group, and `shape` counts those.
        """
        given = ~np.isnan(values)
        values, weights, members, groups = (
            values[given],
            weights[given],
            members[given],
            groups[given],
        )
        shares = weights / np.bincount(members, weights, shape[0])[members]
        rows = np.bincount(members, minlength=shape[0])
        means = np.where(rows, np.bincount(members, shares * values, shape[0]), np.nan)
        by_group = csr_array((shares, (members, groups)), shape)
        squares, cubes = (np.where(rows, by_group.power(n).sum(axis=1), 1) for n in (2, 3))
        effective = np.round(1 / squares, 9)
        unbiased = np.sqrt(effective / np.maximum(effective - 1, 1))[members]
        errors = shares * (values - means[members]) * unbiased
        influence = csr_array((errors, (members, groups)), shape)
        # A miss is likeliest among the groups that were seldom drawn, which weigh the most.
        unseen = 1 - LEVEL ** (cubes / squares)
        reach = np.nan_to_num(np.fmax(means - bounds[0], bounds[1] - means))
        overlap = (by_group @ by_group.T).toarray() / np.sqrt(np.outer(squares, squares))
        return cls(means, influence, rows, effective, overlap, unseen, reach, bounds)

    @property
    def least_error(self) -> Floats:
        """Return the least standard errors, which keep an interval open if all groups are alike."""
        return self.unseen * self.reach / _Z

    @cached_property
    def covariance(self) -> Floats:
        return np.asarray((self.influence @ self.influence.T).toarray())

    def null_draws(self, coefficients: Floats) -> Floats:
        """Return standard normal draws for each of `contrasts`, correlated as their errors are."""
        shortfall = np.maximum(self.least_error**2 - self.covariance.diagonal(), 0)
        variances, vectors = np.linalg.eigh(self.covariance + np.diag(shortfall))
        loadings = coefficients @ (vectors * np.sqrt(variances.clip(0)))
        loadings /= np.linalg.norm(loadings, axis=1, keepdims=True).clip(_TINY)
        count = min(_MOST_NULL_DRAWS, MOST_WEIGHTS_AT_ONCE // max(len(coefficients), 1))
        return np.asarray(loadings @ np.random.default_rng(0).normal(size=(len(vectors), count)))

    def plus(self, other: "Means", factors: Floats) -> "Means":
        """Return these means plus `factors` times the others, with these means' sample sizes."""
        added = csr_array(other.influence.multiply(factors[:, None]))
        values = self.values + np.where(factors == 0, 0, factors * other.values)
        return replace(self, values=values, influence=self.influence + added)

    def intervals(self) -> list[tuple[float, float]]:
        """Return each mean's 95% interval, shifted for skewness by Johnson's (1978) correction.

        Without the shift, a rate near 0 or 1 would be missed too often on one side.
        """
        squares, cubes = (self.influence.power(n).sum(axis=1) for n in (2, 3))
        shifts = (2 * _Z**2 + 1) / 6 * cubes / np.where(squares, squares, 1)
        tests = self.contrasts(np.eye(len(self.values)), self.bounds)
        return [
            test.interval(shift=float(np.clip(shift, -test.margin() / 2, test.margin() / 2)))
            for test, shift in zip(tests, shifts, strict=True)
        ]

    def contrasts(self, coefficients: Floats, bounds: tuple[float, float]) -> list[TTest]:
        """Return the test of each sum of the means that a row of `coefficients` gives.

        Means that share groups are thereby paired. The degrees of freedom are Satterthwaite's,
        allowing for the shared groups.
        """
        covariance, squared, used = self.covariance, coefficients**2, coefficients != 0
        variances = np.maximum(
            ((coefficients @ covariance) * coefficients).sum(axis=1), squared @ self.least_error**2
        )
        parts = squared * np.maximum(covariance.diagonal(), self.least_error**2)
        freedom = self.groups - 1
        noise = parts / np.sqrt(np.maximum(freedom, 1))
        spread = ((noise @ self.overlap) * noise).sum(axis=1)
        degrees = np.round(parts.sum(axis=1) ** 2 / spread.clip(_TINY), 9)
        degrees[(used & (freedom < 1)).any(axis=1)] = 0
        values = np.where(used, coefficients * self.values, 0).sum(axis=1)
        columns = (x.tolist() for x in (values, np.sqrt(variances), degrees))
        return [TTest(value, error, df, bounds) for value, error, df in zip(*columns, strict=True)]
