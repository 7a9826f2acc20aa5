"""This module works out which of the gate's bounds hold on each criterion.

A bound on one criterion is listed under "CRITERION.METRIC", and replaces the general bound on that
metric. Passes and ratings have different metrics, so in a run with both, a general bound on a
metric of one kind is not held against the criteria of the other.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from evalcluster.errors import UsageError, unknown
from evalcluster.store.records import AnalysisSpec, CellRecord

Bounds = TypeVar("Bounds")

#: Ratings have an accuracy too, but it is that of hitting one step of a scale.
_OF_PASSES = frozenset(
    """
    accuracy auroc balanced_accuracy mcc over_acceptance over_rejection accept_rate pass_rate
    """.split()  # noqa: SIM905
)
_OF_RATINGS = frozenset({"pearson", "spearman", "kendall", "mean_error", "mean_score"})


def metric_of(key: str) -> str:
    """Return the metric in a key of `require` or `reject`, which may start with a criterion."""
    return key.rpartition(".")[2]


def analysis_on(
    criterion: str, analysis: AnalysisSpec, cells: Sequence[CellRecord]
) -> AnalysisSpec:
    """Return the analysis with the bounds that hold on one criterion of a run, keyed by metric.

    The criterion is "" for the benchmarks that have none.
    """
    return replace(
        analysis,
        require=_bounds_on(criterion, analysis.require, cells),
        reject=_bounds_on(criterion, analysis.reject, cells),
    )


def check_bounded_criteria(analysis: AnalysisSpec, cells: Sequence[CellRecord]) -> None:
    """Raise a UsageError if a bound names a criterion that no judge is run on."""
    criteria = {cell.key.criterion for cell in cells} - {""}
    for key in analysis.gated_metrics:
        if (name := key.rpartition(".")[0]) not in ("", *criteria):
            cause = unknown("criterion", name, criteria) if criteria else "The run has no criteria."
            raise UsageError(f"The gate has a bound on {key}. {cause}")


def describe_exemptions(analysis: AnalysisSpec, cells: Sequence[CellRecord]) -> Iterator[str]:
    """Yield a sentence for each criterion that the gate leaves out because of its kind."""
    for criterion in dict.fromkeys(cell.key.criterion for cell in cells):
        own = analysis_on(criterion, analysis, cells)
        for key, side in (("require", "min"), ("reject", "below")):
            given, held = getattr(analysis, key), getattr(own, key)
            has_own = any(name.startswith(f"{criterion}.") for name in given)
            for metric in (name for name in given if "." not in name and name not in held):
                base, drift, _ = metric.partition("_drift")
                kind, other = (
                    ("rated", "pearson") if base in _OF_PASSES else ("not rated", "accuracy")
                )
                if not has_own:
                    yield (
                        f"{key}.{metric} is not checked on {criterion}, which is {kind}. To bound "
                        f"that criterion, set {key}.{criterion}.{other}{drift}.{side}."
                    )


def _bounds_on(
    criterion: str, bounds: Mapping[str, Bounds], cells: Sequence[CellRecord]
) -> dict[str, Bounds]:
    exempt = _metrics_of_other_kind(criterion, cells)
    general = {
        metric: ends
        for metric, ends in bounds.items()
        if "." not in metric and metric.partition("_drift")[0] not in exempt
    }
    own = (key for key in bounds if key.startswith(f"{criterion}."))
    return general | {metric_of(key): bounds[key] for key in own}


def _metrics_of_other_kind(criterion: str, cells: Iterable[CellRecord]) -> frozenset[str]:
    """Return the metrics that belong to the kind of a run's other criteria, and not this one's.

    A criterion whose labels are missing has no scale and no known kind, and is exempt from nothing.
    """
    passes, rated = set(), set()
    for cell in (cell for cell in cells if cell.key.criterion):
        if cell.family == "pass_fail":
            passes.add(cell.key.criterion)
        elif cell.family == "ratings" and cell.scoring.label_scale:
            rated.add(cell.key.criterion)
    if criterion in rated and passes:
        return _OF_PASSES
    return _OF_RATINGS if criterion in passes and rated else frozenset()
