"""Keep a cheap judge's confident decisions, and send the rest to a strong one.

Resampled by group, with each row's route held fixed. Rows of equal confidence share their chance
of being sent, so a judge that is always equally sure routes at random.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalcluster.metrics.stats.bootstrap import Floats, GroupBootstrap, Mask, Statistic

SHARES = tuple(tenth / 10 for tenth in range(11))


@dataclass(frozen=True)
class ConfidenceRouter:
    sample: GroupBootstrap
    rows: Mask
    #: NaN is the least.
    confidence: Floats
    #: What each row is worth if it is kept, and if it is sent, out of `whole`.
    kept: Floats
    sent: Floats
    whole: Floats | float = 1
    bounds: tuple[float, float] = (0, 1)

    def chance_sent(self, share: float) -> Floats:
        below, tied = self._confidence_ranks
        return np.asarray((share * self.rows.sum() - below) / np.maximum(tied, 1)).clip(0, 1)

    def by_confidence(self, share: float) -> Statistic:
        return self._value(self.chance_sent(share))

    def at_random(self, share: float) -> Statistic:
        return self._value(share)

    def gain(self) -> Statistic:
        """Over sending as many at random: the mean over the shares from a tenth to nine tenths."""
        chance = np.mean([self.chance_sent(share) for share in SHARES[1:-1]], axis=0)
        benefit = self.sent - self.kept
        terms = np.broadcast_arrays(1, self.whole, chance, benefit, chance * benefit)
        sums = self.sample.total(np.stack(terms, axis=1), self.rows)

        def compute(weights: Floats) -> Floats:
            count, whole, routed, at_stake, won = sums(weights).T
            return np.asarray((won - routed * at_stake / count) / whole)

        # Even a perfect router gains less than this over a random one.
        reach = (self.bounds[1] - self.bounds[0]) / 2
        return Statistic(compute, [self.rows], (-reach, reach))

    def _value(self, chance: Floats | float) -> Statistic:
        value = self.kept + chance * (self.sent - self.kept)
        return self.sample.ratio(value, self.whole, self.rows, self.bounds)

    @cached_property
    def _confidence_ranks(self) -> tuple[Floats, Floats]:
        """How many rows are less confident than each, and how many as confident."""
        confidence = np.where(np.isnan(self.confidence), -np.inf, self.confidence.round(12))
        ordered = np.sort(confidence[self.rows])
        low, high = (np.searchsorted(ordered, confidence, side) for side in ("left", "right"))
        return low.astype(float), (high - low).astype(float)
