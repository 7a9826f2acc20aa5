"""This module runs sign-flip permutation tests, and corrects them for multiple comparisons.

A test asks whether a statistic differs from 0. It simulates the null distribution by negating, at
random, the contribution of each group of related rows. Tests that are corrected together use the
same random signs, so the largest of their simulated values shows how large the largest statistic
could be by chance.
"""

import copy
import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import ndtr

from evalcluster.metrics.stats.bootstrap import (
    MOST_WEIGHTS_AT_ONCE,
    RESAMPLES,
    Estimate,
    Floats,
    GroupBootstrap,
    Mask,
    Statistic,
    positions_in,
    widening,
)

LEVEL = 0.05

# The nudge is small enough for a statistic to be linear in its weights, and large enough to stand
# out from rounding error.
_NUDGE = 1e-4
_NUDGED = np.array([1 - _NUDGE, 1 + _NUDGE])
_ROUNDING = 1e-9
_FLIPS_AT_ONCE = 40


@dataclass(frozen=True)
class SignFlipDraws:
    """These draws hold the simulated values of one statistic, for its interval and its p-value.

    `resampled` comes from a bootstrap, and gives the interval. `flipped` is the null distribution
    of a sign-flip permutation test, and gives the p-value.
    """

    sample: GroupBootstrap
    statistic: Statistic
    #: This array holds the statistic's value, followed by its value on each resample.
    resampled: Floats
    #: The statistic would take these values if the sign of each group's part were flipped at
    #: random.
    flipped: Floats

    @cached_property
    def estimate(self) -> Estimate:
        return self.sample.summarise(self.statistic, self.resampled)

    def minus(self, other: "SignFlipDraws", moved_by: Mask | None = None) -> "SignFlipDraws":
        """Return the draws of this statistic minus `other`, subtracted draw by draw.

        The result takes its sample size from this statistic's rows alone. The two statistics may
        have been computed on different tables, so their row masks cannot be combined. `moved_by`
        marks this statistic's rows on which the two could differ, if that is known.
        """
        difference = self.statistic.minus(other.statistic)
        sample = copy.copy(self.sample)
        sample.looks = max(self.sample.looks, other.sample.looks)
        return SignFlipDraws(
            sample,
            dataclasses.replace(difference, rows=self.statistic.rows, moved_by=moved_by),
            self.resampled - other.resampled,
            self.flipped - other.flipped,
        )


class SignFlipTest:
    """A sign-flip test simulates a statistic's null distribution by negating groups at random.

    Each trial gives a random sign to the contribution of each group of related rows. All statistics
    are tested with the same signs, so that their p-values can be corrected together.
    """

    def __init__(self, samples: Iterable[GroupBootstrap], seed: int) -> None:
        """Draw the random signs of a sign-flip test: one for each group of rows in each trial.

        `samples` are the bootstraps of all the data that will be tested, and supply the groups'
        names. A bootstrap that is later passed to the method `draws` must have no other groups.
        """
        self._groups = pa.chunked_array([sample.names for sample in samples]).unique().sort()
        random, size = np.random.default_rng([seed, 1]), (_FLIPS_AT_ONCE, len(self._groups))
        self._bits = np.empty((RESAMPLES, math.ceil(len(self._groups) / 8)), dtype=np.uint8)
        for some in np.vsplit(self._bits, RESAMPLES // _FLIPS_AT_ONCE):
            some[:] = np.packbits(random.integers(2, size=size, dtype=np.int8), axis=1)

    def draws(
        self, sample: GroupBootstrap, statistics: Mapping[str, Statistic]
    ) -> dict[str, SignFlipDraws]:
        """Return each statistic's bootstrap values, and its null distribution under sign flips.

        A statistic is written as a sum of one contribution from each group of rows, and each trial
        negates a random set of them. For a mean, a group contributes its rows' sum divided by the
        total number of rows. In general, it contributes the statistic's derivative with respect to
        the group's weight, plus the statistic's value times the group's share of the rows.
        """
        resampled = sample.draws(statistics)
        used = {
            name: np.bincount(sample.group_of, sample.weights_of(np.any(statistic.rows, axis=0)))
            for name, statistic in statistics.items()
        }
        flipped: dict[str, list[Floats]] = {name: [] for name in statistics}
        with np.errstate(divide="ignore", invalid="ignore"):
            for nudged in self._nudged(sample):
                for name, statistic in statistics.items():
                    value, weight = resampled[name][0], nudged @ used[name] / used[name].sum()
                    pull = statistic.compute(nudged) - value
                    flipped[name].append((pull + value * (weight - 1)) / _NUDGE)
        return {
            name: SignFlipDraws(sample, statistic, resampled[name], np.concatenate(flipped[name]))
            for name, statistic in statistics.items()
        }

    def _nudged(self, sample: GroupBootstrap) -> Iterator[Floats]:
        """Yield the test's random signs as weights for the groups of rows in `sample`, in batches.

        Each batch has the shape (trials, groups). A plus is a weight slightly above 1, and a minus
        is a weight slightly below 1. A statistic is a function of such weights, so the small change
        in its value is proportional to the sum, over the groups, of the group's sign times the
        derivative with respect to its weight. One evaluation thus serves a whole trial.
        """
        chunks = 1 + RESAMPLES * len(sample.group_of) // MOST_WEIGHTS_AT_ONCE
        if len(sample.names) == len(self._groups) <= MOST_WEIGHTS_AT_ONCE / RESAMPLES:
            yield from np.array_split(self._all_nudged, chunks)
            return
        own = positions_in(self._groups, sample.names)
        for bits in np.array_split(self._bits, min(chunks, RESAMPLES)):
            yield _NUDGED[np.unpackbits(bits, axis=1).take(own, axis=1)]

    @cached_property
    def _all_nudged(self) -> Floats:
        return np.asarray(_NUDGED[np.unpackbits(self._bits, axis=1, count=len(self._groups))])


class AdjustedTest(NamedTuple):
    """An adjusted test holds a p-value and an interval, both corrected for multiple comparisons.

    The interval includes 0 whenever the p-value is not significant, so a report can quote it beside
    its claim. The plain 95% interval, which it always contains, can contradict that claim.
    """

    p: float
    low: float
    high: float

    def negated(self) -> "AdjustedTest":
        return AdjustedTest(self.p, 0.0 - self.high, 0.0 - self.low)


def adjusted(family: Sequence[SignFlipDraws]) -> list[AdjustedTest]:
    """Return each statistic's two-sided test against 0, corrected for multiple comparisons.

    The method is Westfall and Young's step-down max-T, over all the statistics in `family`. Each is
    first divided by the root mean square of its null distribution, to put them on one scale. The
    intervals use the critical value of the step at which that procedure stops.
    """
    if not family:
        return []
    values, nulls = [draws.resampled[0] for draws in family], [draws.flipped for draws in family]
    spread = np.maximum(np.sqrt(np.mean(np.square(nulls), axis=1)), _ROUNDING)
    seen, by_chance = np.abs(np.round(values, 12)) / spread, np.abs(nulls) / spread[:, None]
    order = np.argsort(seen)
    # The nudge leaves a small error, which must not break a tie with the observed value.
    largest = np.maximum.accumulate(by_chance[order]) / (1 - 10 * _NUDGE)
    exceeded = (largest >= seen[order, None]).sum(axis=1)
    p = np.maximum.accumulate(((exceeded + 1) / (RESAMPLES + 1))[::-1])[::-1]
    last_step = max(int((p >= LEVEL).sum()) - 1, 0)
    critical = np.sort(largest[last_step])[-int(LEVEL * (RESAMPLES + 1))]
    tail = float(np.clip(ndtr(-critical), _ROUNDING, LEVEL / 2))
    wider = [widening(one.sample.looks, len(one.sample.names), tail) for one in family]
    return list(map(_adjusted_test, family, p[np.argsort(order)], critical * spread * wider))


def _adjusted_test(draws: SignFlipDraws, p: float, margin: float) -> AdjustedTest:
    value, low, high, _ = draws.estimate
    assert value is not None
    assert low is not None
    assert high is not None
    if draws.sample.looks > 1 and (p := min(p * draws.sample.looks, 1)) >= LEVEL:
        margin = max(margin, abs(value))
    lowest, highest = np.clip([value - margin, value + margin], *draws.statistic.bounds)
    return AdjustedTest(float(p), float(min(low, lowest)), float(max(high, highest)))
