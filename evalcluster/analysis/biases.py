"""This module decides which bias tests to flag: those that are significant and also large."""

from evalcluster.analysis.results import CellResult, ComparisonRow
from evalcluster.metrics.registry import MetricUnit

_LEAST_SHARE = 0.03
_LEAST_STANDARDISED_EFFECT = 0.1
#: A probe's flip rate and shift are tested as differences from those of the control probe.
_TESTED_AGAINST_CONTROL = ("flip_rate", "shift")
_BIAS_METRICS = (
    "position_bias",
    "length_bias",
    "identity_gap",
    "self_preference",
    "self_preference_same_label",
    *_TESTED_AGAINST_CONTROL,
)


def bias_tests(result: CellResult) -> list[ComparisonRow]:
    """Return all of the cell's significance tests for bias, including those that found none.

    They test for position bias, length bias, self-preference and the effects of a probe.
    """
    return [row for row in result.comparisons if row.metric in _BIAS_METRICS]


def flagged_biases(result: CellResult) -> list[ComparisonRow]:
    """Return the cell's tests that found a bias that is significant and large enough to matter."""
    return [test for test in bias_tests(result) if test.significant and is_large(result, test)]


def is_standardised(result: CellResult, metric: str) -> bool:
    """Return whether a cell's bias metric is in standard deviations, rather than a proportion.

    A bias is flagged only if it is large enough to matter, and each of these two units has its own
    threshold for that. A correlation between score and response length counts as being in standard
    deviations: it is how many of them the score rises when the length rises by one.
    """
    return result.unit(metric) in (MetricUnit.STANDARD_DEVIATIONS, MetricUnit.CORRELATION)


def is_large(result: CellResult, test: ComparisonRow) -> bool:
    """Return whether a measured bias is large enough to matter, if it is real."""
    excess = test.estimate.value
    least = _LEAST_STANDARDISED_EFFECT if is_standardised(result, test.metric) else _LEAST_SHARE
    if abs(excess) < least:
        return False
    if test.metric not in _TESTED_AGAINST_CONTROL:
        return True
    # A probe that moves the judge less than the control does has found no fault.
    effect = result.defined(test.metric)
    return effect is not None and abs(effect.value) > abs(effect.value - excess)
