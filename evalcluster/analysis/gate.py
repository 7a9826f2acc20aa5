"""This module implements the gate, which fails a run whose metrics miss the user's bounds.

The settings `require.METRIC.min` and `require.METRIC.max` give the bounds. A metric passes only if
its whole 95% interval lies within them.
"""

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
    """Raise an error if the gate is asked to bound an unknown metric, or one that is only a curve.

    A curve, such as accuracy by confidence, has no single value to hold against the bounds.
    """
    known = {name for name, spec in METRIC_SPECS.items() if not spec.curve_only}
    if mistyped := [metric for metric in required if metric not in known]:
        raise unknown("metric to require", mistyped[0], known)


def unmet(sweep: SweepRecord, result: SweepResult) -> Iterator[str]:
    """Yield a sentence for each way in which a run fails the gate (the user's `require` settings).

    Each required metric must be within its bounds in every cell that has it. The metric's value
    over all items is checked. If it has no such value, its value on each slice is checked instead.
    Cells with the control probe are exempt, since that probe changes only whitespace and exists to
    be compared with other probes.

    The gate also fails if part of the sweep was not measured, as when a cell failed.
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
    """Return the estimates of `metric` for the gate to check, each with its cell's or panel's key.

    An estimate that is one point of a curve, such as the accuracy in one bin of confidence, is
    omitted. So are the estimates of cells with the control probe, which changes only whitespace.
    """
    rows: list[tuple[CellKey | JudgePanelKey, MetricRow]] = []
    for one in result.cells:
        if one.cell.key.variant.probe != CONTROL:
            rows += [(one.cell.key, row) for row in one.metrics if row.metric == metric]
    rows += [(panel, row) for panel, row in result.panel_metrics if row.metric == metric]
    return [(key, row) for key, row in rows if row.x is None]


def _unmeasured(sweep: SweepRecord, result: SweepResult) -> Iterator[str]:
    """Yield a sentence for each part of the sweep that fails the gate because it was not measured.

    Such a part is a benchmark or judge that was not run, a cell that failed, or a cell in which
    over 5% of the judgments have the status `error` or `too_long`. That 5% limit does not apply if
    the user's gate has its own bound on `coverage`, `error_rate` or `too_long_rate`.
    """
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
    """Return words that say how an estimate misses its bounds, or None if it is within them.

    The words follow the metric's name in a message, as in "is 0.810 [0.780, 0.840], which is not
    wholly at or above 0.8". An estimate of None gives "is undefined".
    """
    if estimate is None:
        return "is undefined"
    found = f"is {estimate.value:z.3f} [{estimate.low:z.3f}, {estimate.high:z.3f}]"
    if bounds.min is not None and estimate.low < bounds.min:
        return f"{found}, which is not wholly at or above {bounds.min:g}"
    if bounds.max is not None and estimate.high > bounds.max:
        return f"{found}, which is not wholly at or below {bounds.max:g}"
    return None
