"""Routing keeps a cheap judge's confident decisions, and sends the rest to a strong judge.

If the cut-off falls among rows of equal confidence, each has the same chance of being sent, so a
judge that is always equally sure routes at random. Intervals come from a bootstrap over groups of
related items. The rows to send are chosen once, and not again in each resample.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalcluster.metrics.stats.bootstrap import Floats, GroupBootstrap, Mask, Statistic
from evalcluster.metrics.stats.weights import weight_below

SHARES = tuple(tenth / 10 for tenth in range(11))


@dataclass(frozen=True)
class ConfidenceRoutingMetrics:
    """These metrics measure the gain from passing a cheap judge's unsure rows to a strong judge.

    No model is called. The inputs are the cheap judge's confidence in each row, and what the row
    earns (such as 1 for a right verdict) when each of the two judges decides it.
    """

    sample: GroupBootstrap
    rows: Mask
    #: A confidence of NaN counts as the lowest.
    confidence: Floats
    #: A row earns `kept` if the cheap judge decides it, and `sent` if the strong judge does. An
    #: outcome, such as accuracy, is the sum of these earnings divided by the sum of `whole`.
    kept: Floats
    sent: Floats
    whole: Floats | float = 1
    bounds: tuple[float, float] = (0, 1)

    def chance_sent(self, share: float) -> Floats:
        """Return each row's chance of being passed from the cheap judge to the strong judge.

        `share` is the fraction of rows to pass on, starting with those that the cheap judge is
        least sure of. The chance is 0 or 1, except among rows that tie in confidence at the
        cut-off.
        """
        below, tied = self._confidence_ranks
        count = self.sample.weights_of(self.rows).sum()
        return np.asarray((share * count - below) / np.maximum(tied, 1)).clip(0, 1)

    def by_confidence(self, share: float) -> Statistic:
        """Return the outcome, such as accuracy, if the strong judge takes the least sure rows.

        `share` is the fraction of rows that it takes, and the cheap judge decides the rest.
        """
        return self._value(self.chance_sent(share))

    def at_random(self, share: float) -> Statistic:
        """Return the expected outcome, such as accuracy, if the strong judge takes random rows.

        `share` is the fraction of rows that it takes, and the cheap judge decides the rest.
        """
        return self._value(share)

    def gain(self) -> Statistic:
        """Return the benefit of sending the strong judge the least confident rows, not random ones.

        It is the difference in the outcome, such as accuracy, averaged over sending 10%, 20% and so
        on up to 90% of the rows.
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
        low, high = weight_below(confidence, self.rows, self.sample.row_weights(self.rows))
        return low, high - low
