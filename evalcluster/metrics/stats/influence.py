"""This module gives intervals and tests for several means at once, from influence functions.

A group's influence on an estimate is its part of that estimate's error. The sum of the squared
influences is the variance that a bootstrap over groups would give. Hundreds of differences are
tested together here, at levels far beyond what a thousand resamples can resolve.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtr, stdtrit

from evalcluster.metrics.stats.bootstrap import Floats
from evalcluster.metrics.stats.significance import LEVEL

_Z = float(ndtri(1 - LEVEL / 2))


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


def holm_level(tests: Sequence[TTest]) -> float:
    """Return the level at which Holm's step-down procedure stops.

    At that level, an interval excludes 0 exactly if the procedure rejects its test.
    """
    for rejected, p in enumerate(sorted(test.p for test in tests)):
        if p >= (level := LEVEL / (len(tests) - rejected)):
            return level
    return LEVEL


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
    #: No standard error is taken to be less than this, since a sample can miss a kind of group.
    least_error: Floats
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
        concentration = csr_array((shares, (members, groups)), shape).power(2).sum(axis=1)
        effective = np.round(1 / np.where(rows, concentration, 1), 9)
        unbiased = np.sqrt(effective / np.maximum(effective - 1, 1))[members]
        errors = shares * (values - means[members]) * unbiased
        influence = csr_array((errors, (members, groups)), shape)
        return cls(means, influence, rows, effective, np.zeros(shape[0]), bounds).with_floor()

    def with_floor(self) -> "Means":
        """Return these means with the least standard errors that their numbers of groups allow.

        A share of the population that so many groups could all have missed may lie at either bound.
        This keeps an interval open when the groups are few, or all alike.
        """
        unseen = 1 - LEVEL ** (1 / self.groups)
        reach = np.fmax(self.values - self.bounds[0], self.bounds[1] - self.values)
        return replace(self, least_error=np.nan_to_num(unseen * reach / _Z))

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

        Means that share groups are thereby paired. The degrees of freedom are Welch's, but never
        more than those of the largest sample, which is all that a paired difference has.
        """
        covariance = (self.influence @ self.influence.T).toarray()
        squared, used = coefficients**2, coefficients != 0
        variances = np.maximum(
            ((coefficients @ covariance) * coefficients).sum(axis=1), squared @ self.least_error**2
        )
        parts = squared * np.maximum(covariance.diagonal(), self.least_error**2)
        freedom = self.groups - 1
        with np.errstate(invalid="ignore"):
            welch = parts.sum(axis=1) ** 2 / (parts**2 / np.maximum(freedom, 1)).sum(axis=1)
        degrees = np.fmin(welch, (used * freedom).max(axis=1))
        degrees[(used & (freedom < 1)).any(axis=1)] = 0
        values = np.where(used, coefficients * self.values, 0).sum(axis=1)
        columns = (x.tolist() for x in (values, np.sqrt(variances), degrees))
        return [TTest(value, error, df, bounds) for value, error, df in zip(*columns, strict=True)]
