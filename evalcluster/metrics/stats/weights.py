"""This module weights labelled rows by one over their chance of having been drawn for a label.

A label that had a chance of 1 in 50 then stands for 50 rows, so a weighted figure over the labelled
rows is an estimate for all the rows.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class DrawWeights:
    """Draw weights say how many rows each row stands for, if it was drawn for a label."""

    drawn: Mask
    #: A row that was not drawn has the weight that it would have had, or 0 if it had no chance.
    values: Floats
    #: This is the largest weight among the rows that the figures are about, and that are not here.
    heaviest_absent: float = 0

    @classmethod
    def of(
        cls, chances: Floats, drawn: Mask, least_absent_chance: float | None = None
    ) -> "DrawWeights | None":
        """Return the weights, or None if the chances are equal or unknown (NaN).

        A label that did not come from the draw stands only for its own row.
        """
        possible = chances > 0
        if not (possible & drawn).any():
            return None
        values = np.divide(1, chances, out=drawn.astype(float), where=possible)
        weights = cls(drawn, values, 1 / least_absent_chance if least_absent_chance else 0)
        return None if math.isclose(values[values > 0].min(), weights.heaviest) else weights

    @property
    def heaviest(self) -> float:
        return float(self.values.max(initial=self.heaviest_absent))

    def subset(self, kept: Mask | NDArray[np.intp]) -> "DrawWeights":
        """Return the weights of some of the rows, given by a mask or by their positions.

        If those were all drawn, though not for certain, they stand for rows that are left behind.
        """
        drawn, values = self.drawn[kept], self.values[kept]
        is_sample = drawn.all() and (values > 1).any()
        return DrawWeights(drawn, values, self.heaviest if is_sample else self.heaviest_absent)

    def on(self, rows: Mask) -> Floats | None:
        """Return every row's weight if the mask `rows` has only drawn rows, and otherwise None.

        A figure that also takes in rows with no label does not depend on the draw.
        """
        return None if (rows & ~self.drawn).any() else self.values

    def strata(self, among: Mask | None) -> tuple[Floats, Floats]:
        """Return the distinct weights of the rows in `among`, and how many of those are heavier.

        Rows that are absent may be of any kind and number, so no weight is listed below theirs.
        """
        values = self.values if among is None else self.values[among]
        lightest = self.heaviest_absent or self.values[self.values > 0].min(initial=self.heaviest)
        weights, counts = np.unique(np.append(values, 0).clip(lightest), return_counts=True)
        return weights, (counts.sum() - counts.cumsum()).astype(float)


def mean_and_deviation(values: Floats, rows: Mask, weights: Floats | None) -> tuple[float, float]:
    """Return the mean and the standard deviation of `values` over `rows`, with optional weights."""
    seen, own = values[rows], None if weights is None else weights[rows]
    mean = np.average(seen, weights=own)
    return float(mean), float(np.sqrt(np.average((seen - mean) ** 2, weights=own)))


def weight_below(values: Floats, rows: Mask, weights: Floats | None) -> tuple[Floats, Floats]:
    """Return, for each value, the weight of the `rows` below it, and of those up to and with it."""
    order = np.argsort(values[rows])
    own = np.ones(len(order)) if weights is None else weights[rows][order]
    passed, ordered = np.append(0, own.cumsum()), values[rows][order]
    below, up_to = (passed[np.searchsorted(ordered, values, side)] for side in ("left", "right"))
    return below, up_to
