"""This module builds the table systems.parquet."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from evalcluster.analysis.results import CellResult, SweepResult
from evalcluster.analysis.systems import SystemComparison, SystemEstimates
from evalcluster.results import SYSTEM_COLUMNS

_TYPES = {"value": pa.float64(), "low": pa.float64(), "high": pa.float64(), "n": pa.int64()}
SYSTEMS = pa.schema((name, _TYPES.get(name, pa.string())) for name in SYSTEM_COLUMNS)


def systems_table(result: SweepResult) -> pa.Table:
    """Return each judge's estimates of the systems, after the labels' own for each benchmark."""
    rows: list[dict[str, Any]] = []
    for section in result.sections():
        compared = {one: one.systems for one in section.cells if one.systems}
        if fullest := max(compared, key=lambda one: one.cell.item_count, default=None):
            columns = fullest.cell.key.columns | dict.fromkeys(("model", "mode", "variant"))
            rows += (columns | row for row in _rows("label_mean", compared[fullest].by_labels))
        for one, systems in compared.items():
            rows += _judge_rows(one, systems)
    return pa.Table.from_pylist(rows, SYSTEMS)


def _judge_rows(result: CellResult, systems: SystemComparison) -> Iterator[dict[str, Any]]:
    columns = result.cell.key.columns
    metrics = {
        "judge_mean": systems.by_judge,
        "corrected_mean": systems.corrected,
        "judge_bias": systems.biases,
    }
    for metric, estimates in metrics.items():
        yield from (columns | row for row in _rows(metric, estimates))
    for system, (value, low, high) in systems.ranks.items():
        estimate = systems.best.values.get(system)
        rank = {"value": value, "low": low, "high": high, "n": estimate.n if estimate else 0}
        yield {**columns, "system": system, "metric": "rank", **rank}


def _rows(metric: str, estimates: SystemEstimates) -> Iterator[dict[str, Any]]:
    for system, estimate in estimates.values.items():
        yield {"system": system, "metric": metric, **estimate._asdict()}
    for (system, other), gap in sorted(estimates.differences.items()):
        yield {"system": system, "other_system": other, "metric": metric, **gap.estimate._asdict()}
