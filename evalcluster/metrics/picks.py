"""What is gained by a way of picking one of a prompt's candidates. Resampled by group."""

from dataclasses import dataclass

import numpy as np

from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic

_CURVE = (*range(1, 9), *(2**power for power in range(4, 11)))
# Of a gain, against the labels' range: what is left of zero by rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class BestOfNOutcomes:
    """The mean label of a set's pick, of its best and of a random one, at one row of each set."""

    rows: JudgmentFrame
    counted: Mask
    pick: Floats
    best: Floats
    random: Floats
    #: The judgments that the pick takes.
    calls: Floats
    #: Every label that was seen.
    labels: Floats

    @property
    def possible_gain(self) -> Floats:
        """What a perfect pick would gain; exactly 0 where a set's candidates are all alike."""
        low, high = self._label_range
        possible_gain = self.best - self.random
        return np.where(possible_gain > _ROUNDING * (high - low), possible_gain, 0)

    @property
    def gain(self) -> Floats:
        return np.where(self.possible_gain > 0, self.pick - self.random, 0)

    def statistics(self) -> dict[str, Statistic]:
        """Recovery is a ratio of means, so a set with no room has no say in it."""
        sample, counted, (low, high) = self.rows.sample, self.counted, self._label_range
        calls = self.calls[counted]
        return {
            "recovery": sample.ratio(
                self.gain, self.possible_gain, counted & (self.possible_gain > 0), (-1, 1)
            ),
            "regret": sample.mean(self.best - self.pick, counted, (0, high - low)),
            "pick_value": sample.mean(self.pick, counted, (low, high)),
            "best_value": sample.mean(self.best, counted, (low, high)),
            "random_value": sample.mean(self.random, counted, (low, high)),
            "pick_calls": sample.mean(self.calls, counted, (calls.min(), calls.max())),
        }

    @property
    def _label_range(self) -> tuple[float, float]:
        seen = self.labels
        return self.rows.scoring.label_scale or (min(seen.min(), 0), max(seen.max(), 1))


def curve_sizes(largest: int) -> list[int]:
    return sorted({n for n in (*_CURVE, largest) if 0 < n <= largest})
