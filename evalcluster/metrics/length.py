"""Length bias measures whether a judge favours long responses more than the labels do."""

import numpy as np

from evalcluster.metrics import pairwise
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Statistic
from evalcluster.metrics.stats.correlation import pearson, residual


def of_pairs(rows: JudgmentFrame) -> Statistic:
    """Return accuracy where the longer response is better, minus accuracy where the shorter is.

    Noise lowers both accuracies alike, so a poor judge that ignores length gets 0. A judge's tie is
    half right, and pairs that are labelled as ties are left out. Groups are resampled.
    """
    labels, verdicts = pairwise.outcomes(rows, ties=False)
    length_difference = (rows.numbers("length_a") - rows.numbers("length_b")) * (
        labels[:, 0] - labels[:, 1]
    )
    right, judged = (labels * verdicts).sum(axis=1), rows.scored & rows.parsed
    longer, shorter = (
        rows.sample.mean(right, judged & side)
        for side in (length_difference > 0, length_difference < 0)
    )
    return longer.minus(shorter)


def of_scores(rows: JudgmentFrame) -> Statistic:
    """Return the correlation of score and log length, after regressing each on the label.

    Groups are resampled.
    """
    score, length = rows.numbers("score"), np.log1p(rows.numbers("length_a"))
    known = rows.scored & ~np.isnan(score + length)
    score, length = (residual(values, rows.numeric_labels, known) for values in (score, length))
    return pearson(rows.sample, score, length, known)
