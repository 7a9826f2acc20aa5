"""This module computes a run's results: each cell's metrics, then the analyses across cells.

Those analyses cover comparisons, biases, transfer to other benchmarks and languages, and ensembles
of judges. Each is skipped if the run lacks the cells that it needs.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.analysis.comparisons import compare_cells
from evalcluster.analysis.drift import measure_drift
from evalcluster.analysis.ensembles import measure_panels
from evalcluster.analysis.fairness import measure_biases
from evalcluster.analysis.improvement import with_held_out_gain
from evalcluster.analysis.left_out import without_unsure_labels
from evalcluster.analysis.results import CellResult, ComparisonRow, SweepResult
from evalcluster.analysis.system_order import with_systems
from evalcluster.analysis.transfer import domain_gaps, language_regressions
from evalcluster.cell_key import CellKey
from evalcluster.metrics.cell import cell_metrics
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.rows import MetricRow
from evalcluster.metrics.threshold import thresholds, with_fixed_threshold, with_verdicts
from evalcluster.store.earlier_run import EarlierRun
from evalcluster.store.records import CellRecord, SweepRecord


def compute_results(
    sweep: SweepRecord,
    judgments: Mapping[CellKey, pa.Table],
    failures: Mapping[str, str],
    earlier: EarlierRun | None = None,
) -> SweepResult:
    """Compute every cell's metrics from its judgments, and then the analyses across cells.

    `failures` maps the name of each cell that failed to the reason why. `earlier` is the run
    from which drift is measured, if there is one.
    """
    # Arrow keeps the memory that it used for calls and items, and NumPy cannot reuse it.
    pa.default_memory_pool().release_unused()
    results = [_cell_result(cell, judgments, failures.get(cell.name)) for cell in sweep.cells]
    if earlier:
        results = [_with_drift(result, earlier) for result in results]
    results = with_systems(results)
    finished = [result for result in results if not result.failure]
    # These analyses across judges have no intervals that allow for stopping early.
    whole = [result for result in finished if not result.cell.race]
    reference = sweep.analysis.reference_judge
    rows_by_cell: dict[CellKey, list[MetricRow | ComparisonRow]] = defaultdict(list)
    for key, row in chain(
        compare_cells(finished), measure_biases(finished), domain_gaps(whole, reference)
    ):
        rows_by_cell[key].append(row)
    results = [result.with_rows(rows_by_cell[result.cell.key]) for result in results]
    return SweepResult(
        with_held_out_gain(results, sweep.improvement) if sweep.improvement else results,
        [*language_regressions(whole, sweep.analysis), *measure_panels(whole, reference)],
        sweep.missing,
        earlier.record if earlier else None,
    )


def _with_drift(result: CellResult, earlier: EarlierRun) -> CellResult:
    key = result.cell.key
    before = next((match.earlier for match in earlier.record.matches if match.key == key), None)
    if before is None or result.failure:
        return result
    drift = measure_drift(result.cell, result.rows, before, earlier.judgments[key])
    return replace(result, drift=drift).with_rows(list(drift.metric_rows()))


def _cell_result(
    cell: CellRecord, judgments: Mapping[CellKey, pa.Table], failure: str | None
) -> CellResult:
    rows = cell_frame(cell, judgments)
    # The rows that happened to finish are no fair sample, so a failed cell gets only counts.
    family = None if failure or cell.probe else cell.family
    return CellResult(cell, rows, cell_metrics(rows, family), failure)


def cell_frame(cell: CellRecord, judgments: Mapping[CellKey, pa.Table]) -> JudgmentFrame:
    """Return a cell's judgments as they are scored, with any threshold applied."""
    table = judgments[cell.key]
    if cell.has_default_oracle:
        table = without_unsure_labels(table)
    higher_is_better = cell.scoring.higher_is_better
    if cell.fixed_threshold is not None:
        table = with_fixed_threshold(table, cell.fixed_threshold, higher_is_better)
    elif cell.fits_threshold:
        # A threshold that moved with a probe would hide what the probe did.
        without_probe = judgments[cell.key.with_probe("")]
        fitted = thresholds(without_probe, cell.scoring.seed, higher_is_better)
        if cell.unlabelled != "all":  # A winner must keep the folds with which it was chosen.
            drawn = pc.field("label").is_valid() | pc.field("raters").is_valid()
            fitted |= thresholds(without_probe.filter(drawn), cell.scoring.seed, higher_is_better)
        table = with_verdicts(table, fitted, higher_is_better)
    return JudgmentFrame(table, cell.scoring)
