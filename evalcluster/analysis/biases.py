"""Which of a cell's fairness tests are worth a flag: sure enough, and large enough to matter."""

from evalcluster.analysis.results import CellResult, MetricRow
from evalcluster.metrics.stats.significance import LEVEL

_LEAST_SHARE = 0.03
_LEAST_DEVIATIONS = 0.1
_OF_LENIENCY = ("self_preference", "self_preference_same_label")
_TESTS = ("position_bias", "length_bias", "flip_rate", "shift", "identity_gap", *_OF_LENIENCY)


def tests(outcome: CellResult) -> list[MetricRow]:
    return [row for row in outcome.comparisons.to_pylist() if row["metric"] in _TESTS]


def flags(outcome: CellResult) -> list[MetricRow]:
    return [row for row in tests(outcome) if _is_flagged(outcome, row)]


def in_deviations(outcome: CellResult, metric: str) -> bool:
    """Whether it is in standard deviations of the judge's scores, and not a share."""
    if metric in _OF_LENIENCY:
        return outcome.cell.family == "ratings"
    if metric == "length_bias":  # A correlation is deviations of score for one of length.
        return outcome.cell.family != "pairwise"
    return metric in ("shift", "identity_gap") and not outcome.rows.ordered


def _is_flagged(outcome: CellResult, test: MetricRow) -> bool:
    metric, excess = test["metric"], test["value"]
    least = _LEAST_DEVIATIONS if in_deviations(outcome, metric) else _LEAST_SHARE
    if test["p_adjusted"] >= LEVEL or abs(excess) < least:
        return False
    if metric not in ("flip_rate", "shift"):
        return True
    # To differ from the control by doing less is no fault.
    own = outcome.figures()[metric]["value"]
    return bool(abs(own) > abs(own - excess))
