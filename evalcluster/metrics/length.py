"""Length bias measures whether a judge favours long responses more than the labels do."""

import numpy as np

from evalcluster.metrics import pairwise
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Statistic
from evalcluster.metrics.stats.correlation import pearson, residual


def of_pairs(rows: JudgmentFrame) -> Statistic:
    """Return length bias on pairs, as the difference between two accuracies.

    It is the accuracy on the pairs whose better response is the longer one, minus the accuracy on
    those where it is the shorter one. Random mistakes lower both alike, so a poor judge that
    ignores length gets 0. A verdict of "tie" is half right, and pairs that are labelled as ties are
    left out. Intervals come from a bootstrap over groups of related items.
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
    """Return length bias on scores: the partial correlation of score and log response length.

    The label is regressed out of both, so that a judge is not blamed when longer responses really
    are better. Intervals come from a bootstrap over groups of related items.
    """
    score, length = rows.numbers("score"), np.log1p(rows.numbers("length_a"))
    known = rows.scored & ~np.isnan(score + length)
    score, length = (
        residual(rows.sample, values, rows.numeric_labels, known) for values in (score, length)
    )
    return pearson(rows.sample, score, length, known)
