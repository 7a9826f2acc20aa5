"""Routing keeps a cheap judge's confident decisions, and sends the rest to a strong judge.

Groups are resampled, with each row's route held fixed. Rows of equal confidence share their chance
of being sent, so a judge that is always equally sure routes at random.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalcluster.metrics.stats.bootstrap import Floats, GroupBootstrap, Mask, Statistic

SHARES = tuple(tenth / 10 for tenth in range(11))


@dataclass(frozen=True)
class ConfidenceRouter:
    """A confidence router measures the result of sending the least confident rows to a strong
    judge."""

    sample: GroupBootstrap
    rows: Mask
    #: A confidence of NaN counts as the lowest.
    confidence: Floats
    #: A row earns `kept` if the cheap judge decides it, and `sent` otherwise, out of `whole`.
    kept: Floats
    sent: Floats
    whole: Floats | float = 1
    bounds: tuple[float, float] = (0, 1)

    def chance_sent(self, share: float) -> Floats:
        """Return each row's chance of being sent, when the least confident `share` of rows is
        sent."""
        below, tied = self._confidence_ranks
        return np.asarray((share * self.rows.sum() - below) / np.maximum(tied, 1)).clip(0, 1)

    def by_confidence(self, share: float) -> Statistic:
        """Return the mean result when the least confident `share` of rows is sent."""
        return self._value(self.chance_sent(share))

    def at_random(self, share: float) -> Statistic:
        """Return the mean result when a random `share` of rows is sent."""
        return self._value(share)

    def gain(self) -> Statistic:
        """Return the result of routing by confidence minus that of routing as many rows at random.

        The gain is averaged over the shares from one tenth to nine tenths.
        """
        chance = np.mean([self.chance_sent(share) for share in SHARES[1:-1]], axis=0)
        benefit = self.sent - self.kept
        terms = np.broadcast_arrays(1, self.whole, chance, benefit, chance * benefit)
        sums = self.sample.total(np.stack(terms, axis=1), self.rows)

        def compute(weights: Floats) -> Floats:
            count, whole, routed, at_stake, won = sums(weights).T
            return np.asarray((won - routed * at_stake / count) / whole)

        # Even a perfect router's gain over a random router is below half the range.
        reach = (self.bounds[1] - self.bounds[0]) / 2
        return Statistic(compute, [self.rows], (-reach, reach))

    def _value(self, chance: Floats | float) -> Statistic:
        value = self.kept + chance * (self.sent - self.kept)
        return self.sample.ratio(value, self.whole, self.rows, self.bounds)

    @cached_property
    def _confidence_ranks(self) -> tuple[Floats, Floats]:
        """Return, for each row, how many rows are less confident, and how many are equally
        confident."""
        confidence = np.where(np.isnan(self.confidence), -np.inf, self.confidence.round(12))
        ordered = np.sort(confidence[self.rows])
        low, high = (np.searchsorted(ordered, confidence, side) for side in ("left", "right"))
        return low.astype(float), (high - low).astype(float)
