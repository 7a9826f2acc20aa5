"""The calibration curve shows how often a judge is right at each level of its confidence."""

from collections.abc import Iterator

import numpy as np

from evalcluster.metrics import pairwise, pass_fail
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.agreement import CALIBRATION_BINS, confidence_bins
from evalcluster.metrics.stats.bootstrap import Statistic


def curve(rows: JudgmentFrame, pairs: bool) -> Iterator[tuple[float, dict[str, Statistic]]]:
    """Yield a point of the calibration curve for each bin of confidence that has any verdicts.

    A point is (the bin's midpoint, its accuracy and mean confidence by metric name). Confidence is
    the highest probability that the judge gave to any verdict. `pairs` is true for verdicts on
    pairs, and false for pass/fail verdicts. A verdict of "tie" is half right, unless the cell is
    scored with "tie" as a third possible label. Intervals come from a bootstrap over groups of
    related items.
    """
    if pairs:
        chances, right = (
            pairwise.probabilities(rows),
            np.multiply(*pairwise.outcomes(rows)).sum(axis=1),
        )
    else:
        (y, v, _), p_pass = pass_fail.outcomes(rows), rows.numbers("p_pass")
        # The confidence is in the likelier verdict, whichever one a fixed threshold gives.
        v = np.where(np.isnan(rows.numbers("threshold") + p_pass), v, p_pass > 0.5)
        chances, right = np.stack([p_pass, 1 - p_pass], axis=1), y * v + (1 - y) * (1 - v)
    given, (confidence, bins) = rows.with_probabilities(chances), confidence_bins(chances)
    for number in np.unique(bins[given]):
        members, ends = given & (bins == number), np.array([number, number + 1]) / CALIBRATION_BINS
        yield (
            round(ends.mean(), 6),
            {
                "calibration_accuracy": rows.sample.mean(right, members),
                "calibration_confidence": rows.sample.mean(confidence, members, tuple(ends)),
            },
        )
