"""The gate checks that a metric's whole interval is within `require.METRIC.min` and `.max`."""

from collections.abc import Iterator, Mapping

from evalcluster.analysis.results import EstimateWithInterval, JudgePanelKey, SweepResult
from evalcluster.cell_key import CellKey
from evalcluster.config.settings import MetricBounds
from evalcluster.errors import unknown
from evalcluster.metrics.registry import METRIC_SPECS
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow
from evalcluster.probes.registry import CONTROL
from evalcluster.store.records import SweepRecord

_MOST_LEFT_OUT = 0.05


def check_names(required: Mapping[str, MetricBounds]) -> None:
    """Refuse a requirement on a metric that does not exist, or that is only a curve."""
    known = {name for name, spec in METRIC_SPECS.items() if not spec.curve_only}
    if mistyped := [metric for metric in required if metric not in known]:
        raise unknown("metric to require", mistyped[0], known)


def unmet(sweep: SweepRecord, result: SweepResult) -> Iterator[str]:
    """Yield a sentence for each way in which a run falls short of its requirements.

    A metric must pass in every cell that has it, except under the control probe. The metric is
    checked over all items, or on each slice if it is given only for slices.
    """
    required = sweep.analysis.require
    for metric, bounds in required.items():
        rows = _rows_of(metric, result)
        if not rows:
            yield f"{metric} was not measured in any cell."
        overall = [(key, row) for key, row in rows if row.slice == ALL_ITEMS]
        for key, row in overall or rows:
            if shortfall := _shortfall(EstimateWithInterval.of(row.estimate), bounds):
                place = [value for value in key.columns.values() if value]
                if row.slice != ALL_ITEMS:
                    place.append(str(row.slice))
                yield f"{'/'.join(place)}: {metric} {shortfall}."
    if required:
        yield from _unmeasured(sweep, result)


def _rows_of(metric: str, result: SweepResult) -> list[tuple[CellKey | JudgePanelKey, MetricRow]]:
    """Return the rows of a metric that the gate may check, each with its cell's or panel's key."""
    rows: list[tuple[CellKey | JudgePanelKey, MetricRow]] = []
    for one in result.cells:
        if one.cell.key.variant.probe != CONTROL:
            rows += [(one.cell.key, row) for row in one.metrics if row.metric == metric]
    rows += [(panel, row) for panel, row in result.panel_metrics if row.metric == metric]
    return [(key, row) for key, row in rows if row.x is None]


def _unmeasured(sweep: SweepRecord, result: SweepResult) -> Iterator[str]:
    """Yield a sentence for each part of the sweep that was not measured, and so cannot pass."""
    ran = {cell.key.model for cell in sweep.cells}
    for name in (*sweep.missing, *(judge for judge in sweep.judges if judge not in ran)):
        yield f"{name} was not run."
    bounds_coverage = sweep.analysis.require.keys() & {"coverage", "error_rate", "too_long_rate"}
    for one in result.cells:
        if one.failure:
            yield f"{one.cell.name} failed, so it was not measured."
        elif not bounds_coverage and (share := 1 - one.rows.answered.mean()) > _MOST_LEFT_OUT:
            remedy = "To allow that, set require.coverage.min."
            yield f"{one.cell.name}: {share:.0%} of its rows are left out. {remedy}"


def _shortfall(estimate: EstimateWithInterval | None, bounds: MetricBounds) -> str | None:
    """Return the end of a sentence that says how an estimate misses its bounds, if it does."""
    if estimate is None:
        return "is undefined"
    found = f"is {estimate.value:z.3f} [{estimate.low:z.3f}, {estimate.high:z.3f}]"
    if bounds.min is not None and estimate.low < bounds.min:
        return f"{found}, which is not wholly at or above {bounds.min:g}"
    if bounds.max is not None and estimate.high > bounds.max:
        return f"{found}, which is not wholly at or below {bounds.max:g}"
    return None
