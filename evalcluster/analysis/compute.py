"""This module computes each cell's metrics, and runs every analysis that the cells allow."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain

import pyarrow as pa

from evalcluster.analysis import comparisons, ensembles, fairness, transfer
from evalcluster.analysis.results import CellResult, MetricRow, SweepResult
from evalcluster.cell_key import CellKey
from evalcluster.judgments import CELL_FIELDS
from evalcluster.metrics.cell import cell_metrics, metrics_table
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.threshold import thresholds, with_verdicts
from evalcluster.store.records import CellRecord, SweepRecord


def compute_results(
    sweep: SweepRecord, judgments: Mapping[CellKey, pa.Table], failures: Mapping[str, str]
) -> SweepResult:
    """Return a run's results. `failures` gives the reason for each failed cell, by its name."""
    results = [_cell_result(cell, judgments, failures.get(cell.name)) for cell in sweep.cells]
    finished = [result for result in results if not result.failure]
    found = chain(
        comparisons.findings(finished),
        fairness.findings(finished),
        transfer.findings(finished, sweep.analysis),
        ensembles.findings(finished, sweep.analysis.reference_judge),
    )
    owned: dict[tuple[str, ...], list[MetricRow]] = defaultdict(list)
    for row in found:
        owned[tuple(row[name] for name, _ in CELL_FIELDS) if row["model"] else ()].append(row)
    cells = [one.with_findings(owned[tuple(one.cell.key.columns.values())]) for one in results]
    return SweepResult(cells, joint=owned[()])


def _cell_result(
    cell: CellRecord, judgments: Mapping[CellKey, pa.Table], failure: str | None
) -> CellResult:
    table = judgments[cell.key]
    if cell.family == "pass_fail" and cell.gives_scores:
        # A threshold that moved with a probe would hide what the probe did.
        without_probe = judgments[cell.key.with_probe("")]
        table = with_verdicts(table, thresholds(without_probe, cell.scoring.seed))
    rows = JudgmentFrame(table, cell.scoring)
    # The rows that happened to finish are no fair sample, so a failed cell gets only counts.
    family = None if failure or cell.probe else cell.family
    metrics = metrics_table(cell_metrics(rows, family), cell.key.columns)
    return CellResult(cell, rows, metrics, failure)
