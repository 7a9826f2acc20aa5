"""This module defines the calibration of a judge's scores."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise

from pydantic import FiniteFloat


@dataclass(frozen=True, kw_only=True)
class ScoreCalibration:
    """A score calibration gives the rating that each of a judge's scores stands for.

    Between two of its scores the rating follows a straight line, and beyond them it stays level.
    """

    scores: tuple[FiniteFloat, ...]
    ratings: tuple[FiniteFloat, ...]
    #: The ratings are on this scale, on which higher is better.
    scale: tuple[FiniteFloat, FiniteFloat]

    def __post_init__(self) -> None:
        if not self.scores or len(self.scores) != len(self.ratings):
            raise ValueError("give one rating for each score")
        if any(lower >= higher for lower, higher in pairwise(self.scores)):
            raise ValueError("list the scores from the lowest to the highest, each once")
        if not self.scale[0] <= min(self.ratings) <= max(self.ratings) <= self.scale[1]:
            raise ValueError("every rating must lie within the scale")

    def rating(self, score: float) -> float:
        above = bisect_right(self.scores, score)
        if above in (0, len(self.scores)):
            return self.ratings[max(above - 1, 0)]
        low, high = self.scores[above - 1 : above + 1]
        first, second = self.ratings[above - 1 : above + 1]
        return first + (second - first) * (score - low) / (high - low)
