"""These metrics estimate each system's value: by a judge, by the labels, and by the two together.

The value is a system's pass rate, its mean rating, or its win rate against the opponents that it
met. Intervals allow for groups of related rows.
"""

from dataclasses import replace

import numpy as np

from evalcluster.metrics.stats.bootstrap import Floats, Mask
from evalcluster.metrics.stats.influence import Means, TTest
from evalcluster.metrics.system_rows import SystemRows

#: A system's labels may leave out this share of its rows, and still stand for all of them.
MOST_UNREPRESENTED = 0.05
# A system's own labels count for as much as all systems' in the judge's weight, at this many.
_LABELS_FOR_OWN_WEIGHT = 50
_ROUNDING = 1e-12


def judge_means(rows: SystemRows) -> Means:
    """Return each system's mean by the judge alone, over the rows that have a verdict."""
    return rows.means(rows.judged, rows.judge_weights, rows.judge_bounds)


def label_means(rows: SystemRows) -> Means:
    """Return each system's mean label, with each label weighted by its chance of being drawn."""
    return rows.means(rows.label, rows.label_weights, rows.label_bounds)


def corrected_means(rows: SystemRows) -> Means:
    """Return each system's prediction-powered mean (PPI++), which needs representative labels.

    It is the mean label, plus a weight times how far the judge's mean over all rows lies above its
    mean over the labelled ones. The judge's error is thus estimated for each system by itself. A
    row with no verdict is predicted by its system's mean, so it changes nothing.
    """
    bounds = rows.label_bounds
    overall = rows.means(rows.prediction, rows.judge_weights, bounds)
    centred = np.nan_to_num(rows.prediction - overall.values[rows.system])
    weight = np.where(rows.count(~rows.labelled) > 0, _judge_weights(rows, centred), 0)
    errors = rows.means(rows.label - weight[rows.system] * centred, rows.label_weights, bounds)
    corrected = errors.plus(rows.means(centred, rows.judge_weights, bounds), weight)
    # An error that no label has shown yet is largest where the judge is surest.
    surest = np.zeros(len(rows.names))
    np.maximum.at(surest, rows.system, np.abs(centred))
    reach = np.minimum(corrected.reach + weight * surest, bounds[1] - bounds[0])
    return replace(corrected, values=corrected.values.clip(*bounds), reach=reach)


def judge_biases(rows: SystemRows) -> Means:
    """Return the judge's mean minus the corrected mean, which needs the two to share a scale."""
    span = rows.label_bounds[1] - rows.label_bounds[0]
    shortfall = corrected_means(rows).plus(judge_means(rows), -np.ones(len(rows.names)))
    return replace(
        shortfall, values=0 - shortfall.values, influence=-shortfall.influence, bounds=(-span, span)
    )


def fully_labelled(rows: SystemRows) -> Mask:
    """Return which systems have a label on all their rows, or on nearly all."""
    return _are_few(rows.count(~rows.labelled) + rows.unjudged, rows)


def represented(rows: SystemRows) -> Mask:
    """Return which systems have labels that stand for all their rows, and so can be corrected."""
    drawn = rows.count(rows.labelled & (rows.chance < 1)) > 0
    out_of_reach = rows.count(~rows.labelled & ~(rows.chance > 0)) + rows.unjudged_out_of_reach
    return fully_labelled(rows) | (drawn & _are_few(out_of_reach, rows))


def _are_few(counts: Floats, rows: SystemRows) -> Mask:
    return np.asarray(counts <= MOST_UNREPRESENTED * (rows.count() + rows.unjudged))


def within_system_correlation(rows: SystemRows) -> TTest:
    """Return the correlation of a judge's values with the labels, each minus its system's mean.

    It is near 0 for a judge that tells only who wrote a response, and not whether it is good.
    """
    rows = rows.only(rows.labelled & ~np.isnan(rows.judged))
    judged, label = (_deviations(rows, x) for x in (rows.judged, rows.label))
    pooled = replace(rows, names=[""], system=np.zeros_like(rows.system))

    def mean(values: Floats) -> Means:
        return pooled.means(values, rows.label_weights, (0, 0))

    spread = np.sqrt(mean(judged**2).values[0] * mean(label**2).values[0])
    if not spread > _ROUNDING:
        return TTest(0.0, 0.0, 0.0, (-1, 1))
    return mean(judged * label / spread).contrasts(np.eye(1), (-1, 1))[0]


def _judge_weights(rows: SystemRows, prediction: Floats) -> Floats:
    """Return the weight of the judge's predictions that makes each system's interval narrowest.

    It is the slope of the labels on the predictions, and never negative. A slope that is fitted to
    a few labels would make its interval too narrow, so each is pulled towards the systems' common
    slope.
    """
    prediction, rows = prediction[rows.labelled], rows.only(rows.labelled)
    predicted, label = (_deviations(rows, x) for x in (prediction, rows.label))
    weights = rows.label_weights / rows.label_weights.mean() if len(label) else label
    covariance, variance = (
        (own := np.bincount(rows.system, weights * predicted * x, len(rows.names)))
        + _LABELS_FOR_OWN_WEIGHT * own.sum() / max(len(label), 1)
        for x in (label, predicted)
    )
    slopes = covariance / np.where(variance > _ROUNDING, variance, np.inf)
    # With few labels in all, the common slope is itself mostly noise.
    return np.asarray(slopes.clip(0) * len(label) / (len(label) + len(rows.names) + 10))


def _deviations(rows: SystemRows, values: Floats) -> Floats:
    return values - rows.means(values, rows.label_weights, (0, 0)).values[rows.system]
