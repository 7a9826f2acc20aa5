"""`require.METRIC.min` and `.max`: bounds that a metric's whole interval must lie within."""

from collections.abc import Iterator, Mapping

import pyarrow.compute as pc

from evalcluster.analysis.results import MetricRow, SweepResult
from evalcluster.config.settings import MetricBounds
from evalcluster.errors import unknown
from evalcluster.metrics.cell import ALL
from evalcluster.metrics.registry import METRIC_SPECS
from evalcluster.probes.registry import CONTROL
from evalcluster.store.records import SweepRecord

_MOST_LEFT_OUT = 0.05


def check_names(required: Mapping[str, MetricBounds]) -> None:
    known = {name for name, spec in METRIC_SPECS.items() if not spec.curve_only}
    if mistyped := [metric for metric in required if metric not in known]:
        raise unknown("metric to require", mistyped[0], known)


def unmet(sweep: SweepRecord, outcome: SweepResult) -> Iterator[str]:
    """In every cell that has the metric: over all items, or on each slice if it has only those."""
    metrics, required = outcome.metrics, sweep.analysis.require
    for metric, bounds in required.items():
        rows = metrics.filter((pc.field("metric") == metric) & pc.field("x").is_null()).to_pylist()
        rows = [row for row in rows if not row["variant"].endswith(f"probe={CONTROL}")]
        if not rows:
            yield f"{metric} was not measured in any cell."
        for row in [row for row in rows if row["slice"] == ALL] or rows:
            if shortfall := _shortfall(row, bounds):
                place = [row[key] for key in ("model", "benchmark", "mode", "variant")]
                place += [row["slice"]] * (row["slice"] != ALL)
                yield f"{'/'.join(filter(None, place))}: {metric} {shortfall}."
    if required:
        yield from _unmeasured(sweep, outcome)


def _unmeasured(sweep: SweepRecord, outcome: SweepResult) -> Iterator[str]:
    """What was not measured has not passed."""
    ran = {cell.key.model for cell in sweep.cells}
    for name in (*sweep.missing, *(j for j in sweep.judges if j not in ran)):
        yield f"{name} was not run."
    bounded = sweep.analysis.require.keys() & {"coverage", "error_rate", "too_long_rate"}
    for cell in outcome.cells:
        if cell.failure:
            yield f"{cell.cell.name} failed, so it was not measured."
        elif not bounded and (share := 1 - cell.rows.answered.mean()) > _MOST_LEFT_OUT:
            remedy = "To allow that, set require.coverage.min."
            yield f"{cell.cell.name}: {share:.0%} of its rows are left out. {remedy}"


def _shortfall(row: MetricRow, bounds: MetricBounds) -> str | None:
    if row["value"] is None:
        return "is undefined"
    found = "is {value:z.3f} [{low:z.3f}, {high:z.3f}]".format(**row)
    if bounds.min is not None and row["low"] < bounds.min:
        return f"{found}, which is not wholly at or above {bounds.min:g}"
    if bounds.max is not None and row["high"] > bounds.max:
        return f"{found}, which is not wholly at or below {bounds.max:g}"
    return None
