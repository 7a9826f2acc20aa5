"""This module runs sign-flip tests over groups, and corrects them for the number of tests.

Tests that are corrected together share their flips, so the largest flipped statistic shows how
large a statistic can be by chance among so many.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from evalcluster.metrics.stats.bootstrap import (
    MOST_WEIGHTS_AT_ONCE,
    RESAMPLES,
    Estimate,
    Floats,
    GroupBootstrap,
    Statistic,
    positions_in,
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
    """These draws hold one statistic's resamples, for its interval, and its flips, for its test."""

    sample: GroupBootstrap
    statistic: Statistic
    #: This array holds the statistic's value, followed by its value on each resample.
    resampled: Floats
    #: The statistic would take these values if the sign of each group's part were flipped at
    #: random.
    flipped: Floats

    @property
    def estimate(self) -> Estimate:
        return self.sample.summarise(self.statistic, self.resampled)

    def minus(self, other: "SignFlipDraws") -> "SignFlipDraws":
        """Return the draws of this statistic minus another.

        The two statistics may come from different tables, so this statistic's rows stand for both.
        """
        difference = self.statistic.minus(other.statistic)
        return SignFlipDraws(
            self.sample,
            dataclasses.replace(difference, rows=self.statistic.rows),
            self.resampled - other.resampled,
            self.flipped - other.flipped,
        )


class SignFlipTest:
    """A sign-flip test holds random signs for each group, which all of its statistics share."""

    def __init__(self, samples: Iterable[GroupBootstrap], seed: int) -> None:
        """Draw signs for every group in `samples`. A sample that is tested later must have no other
        groups."""
        self._groups = pa.chunked_array([sample.names for sample in samples]).unique().sort()
        random, size = np.random.default_rng([seed, 1]), (_FLIPS_AT_ONCE, len(self._groups))
        self._bits = np.empty((RESAMPLES, math.ceil(len(self._groups) / 8)), dtype=np.uint8)
        for some in np.vsplit(self._bits, RESAMPLES // _FLIPS_AT_ONCE):
            some[:] = np.packbits(random.integers(2, size=size, dtype=np.int8), axis=1)

    def draws(
        self, sample: GroupBootstrap, statistics: Mapping[str, Statistic]
    ) -> dict[str, SignFlipDraws]:
        """Return each statistic's resamples, and its values with the groups' parts flipped.

        A group's part is its influence on the statistic, plus its share of the value. For a mean,
        that is the sum of the group's rows.
        """
        resampled = sample.draws(statistics)
        used = {
            name: np.bincount(sample.group_of, np.logical_or.reduce(statistic.rows))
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
        """Yield weights of 1 that are each moved slightly in the direction of the group's sign, for
        a batch of flips at a time."""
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


def adjusted(family: Sequence[SignFlipDraws]) -> list[float]:
    """Return each statistic's p-value against 0, adjusted for testing all of the statistics.

    The method is Westfall and Young's step-down, with each statistic in units of its own spread.
    """
    if not family:
        return []
    values, nulls = [draws.resampled[0] for draws in family], [draws.flipped for draws in family]
    spread = np.maximum(np.sqrt(np.mean(np.square(nulls), axis=1)), _ROUNDING)
    seen, by_chance = np.abs(np.round(values, 12)) / spread, np.abs(nulls) / spread[:, None]
    order = np.argsort(seen)
    largest = np.maximum.accumulate(by_chance[order])
    # The nudge leaves a small error, which must not break a tie with the observed value.
    exceeded = (largest >= seen[order, None] * (1 - 10 * _NUDGE)).sum(axis=1)
    p = np.maximum.accumulate(((exceeded + 1) / (RESAMPLES + 1))[::-1])[::-1]
    return list(map(float, p[np.argsort(order)]))
