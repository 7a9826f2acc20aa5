"""These statistics measure the agreement between labels and verdicts.

Labels and verdicts are one-hot matrices, with a row for each judgment and a column for each class.
A tied verdict may instead be split between classes, such as (0.5, 0.5), which makes it half right.
A missing verdict may be all zeros, which matches no label. Intervals come from a bootstrap over
groups of related items.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalcluster.metrics.stats.bootstrap import Floats, GroupBootstrap, Mask, Statistic

CALIBRATION_BINS = 10


class LabelVerdictMatrices(NamedTuple):
    """These matrices hold labels and verdicts in one-hot form, for computing kappa and F1.

    Each has a row for each judgment, and a column for each class, such as A, B and tie. `hits`
    marks the class on which a row's label and verdict agree, if there is one.
    """

    labels: Floats
    verdicts: Floats
    #: A hit is the weight that a row's label and verdict both give to a class.
    hits: Floats


def kappa(
    sample: GroupBootstrap, matrices: LabelVerdictMatrices, rows: Mask, judgments: ArrayLike = 1
) -> Statistic:
    """Return Cohen's kappa: the agreement between labels and verdicts, corrected for chance.

    If a row of the matrices is the sum of several judgments, `judgments` says of how many.
    """
    agreement = sample.ratio(matrices.hits.sum(axis=1), judgments, rows)
    given, chosen = sample.total(matrices.labels, rows), sample.total(matrices.verdicts, rows)

    def compute(weights: Floats) -> Floats:
        truth = given(weights)
        chance = (truth * chosen(weights)).sum(axis=1) / truth.sum(axis=1) ** 2
        return np.asarray((agreement.compute(weights) - chance) / (1 - chance))

    return Statistic(compute, [rows], (-1, 1))


def macro_f1(sample: GroupBootstrap, matrices: LabelVerdictMatrices, rows: Mask) -> Statistic:
    """Return the mean of each class's F1, over the classes that the labels or the verdicts use."""
    hits, uses = (
        sample.total(matrices.hits, rows),
        sample.total(matrices.labels + matrices.verdicts, rows),
    )

    def compute(weights: Floats) -> Floats:
        f1 = 2 * hits(weights) / uses(weights)
        return np.asarray(np.nansum(f1, axis=1) / np.isfinite(f1).sum(axis=1))

    return Statistic(compute, [rows])


def majority(sample: GroupBootstrap, labels: Floats, rows: Mask) -> Statistic:
    """Return the accuracy of always giving the most common label."""
    given, count = sample.total(labels, rows), sample.total(1, rows)
    return Statistic(lambda weights: given(weights).max(axis=1) / count(weights), [rows])


def brier(sample: GroupBootstrap, labels: Floats, probabilities: Floats, rows: Mask) -> Statistic:
    """Return the Brier score: half the mean squared distance from the probabilities to the label.

    For two classes, that is the mean of (p - y) squared.
    """
    return sample.mean(((probabilities - labels) ** 2).sum(axis=1) / 2, rows)


def confidence_bins(probabilities: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Return each row's highest probability, and its bin's index among ten equal bins of [0, 1]."""
    confidence = np.nan_to_num(probabilities).max(axis=1)
    return confidence, np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)


def ece(sample: GroupBootstrap, right: Floats, probabilities: Floats, rows: Mask) -> Statistic:
    """Return the expected calibration error, with ten confidence bins of equal width.

    It is the absolute gap between mean confidence and accuracy in each bin, averaged with the bins
    weighted by their numbers of rows. A row's confidence is its highest probability.
    """
    confidence, bins = confidence_bins(probabilities)
    gaps = [sample.total(right - confidence, rows & (bins == n)) for n in np.unique(bins[rows])]
    count = sample.total(1, rows)
    return Statistic(
        lambda weights: sum(np.abs(gap(weights)) for gap in gaps) / count(weights), [rows]
    )


def mcc(sample: GroupBootstrap, accepted: Floats, right: Mask, wrong: Mask) -> Statistic:
    """Return Matthews' correlation, which is undefined if the labels or the verdicts are
    constant."""
    verdicts = np.stack([accepted, 1 - accepted], axis=1)
    on_right, on_wrong = sample.total(verdicts, right), sample.total(verdicts, wrong)

    def compute(weights: Floats) -> Floats:
        (tp, fn), (fp, tn) = on_right(weights).T, on_wrong(weights).T
        spread = np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        return np.asarray((tp * tn - fp * fn) / spread)

    return Statistic(compute, [right, wrong], (-1, 1))


def auroc(sample: GroupBootstrap, scores: Floats, right: Mask, wrong: Mask) -> Statistic:
    """Return the AUROC: the chance that a right response scores higher than a wrong response.

    The masks `right` and `wrong` mark the responses by their labels. Equal scores count as a half.
    """
    order = np.argsort(scores[wrong])
    wrong_groups, wrong_scores = sample.group_of[wrong][order], scores[wrong][order]
    drawn = sample.row_weights(wrong)
    below = np.searchsorted(wrong_scores, scores[right], side="left")
    up_to = np.searchsorted(wrong_scores, scores[right], side="right")

    def compute(weights: Floats) -> Floats:
        others = weights[:, wrong_groups]
        others = others if drawn is None else others * drawn[wrong][order]
        passed = np.pad(others.cumsum(axis=1), [(0, 0), (1, 0)])
        own = sample.in_resamples(weights, right)
        wins = (own * (passed[:, below] + passed[:, up_to]) / 2).sum(axis=1)
        return np.asarray(wins / (own.sum(axis=1) * passed[:, -1]))

    return Statistic(compute, [right, wrong])
