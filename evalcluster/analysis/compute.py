"""Replays each cell against the store, and runs every analysis that the results allow."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain

import pyarrow as pa

from evalcluster.analysis import comparisons, ensembles, fairness, transfer
from evalcluster.analysis.results import CellResult, MetricRow, SweepResult
from evalcluster.calls import Status
from evalcluster.execution.judgments import judgments_of
from evalcluster.judgments import CELL_FIELDS
from evalcluster.metrics.cell import cell_metrics, metrics_table
from evalcluster.metrics.frame import JudgmentFrame, ScoringSpec
from evalcluster.metrics.threshold import thresholds, with_verdicts
from evalcluster.modes.base import Cell
from evalcluster.plan.sweep import Sweep
from evalcluster.store.calls import CallStore


def compute_results(
    sweep: Sweep, call_store: CallStore, model_failures: Mapping[str, str]
) -> SweepResult:
    outcomes: dict[str, CellResult] = {}
    for cell in sweep.cells:
        untouched = outcomes[cell.untouched.name] if cell.untouched else None
        outcomes[cell.name] = _cell_result(cell, untouched, sweep, call_store, model_failures)

    finished, config = [o for o in outcomes.values() if not o.failure], sweep.config
    found = chain(
        comparisons.findings(finished),
        fairness.findings(finished),
        transfer.findings(finished, config),
        ensembles.findings(finished, config.reference_judge),
    )
    owned: dict[tuple[str, ...], list[MetricRow]] = defaultdict(list)
    for row in found:
        owned[tuple(row[name] for name, _ in CELL_FIELDS) if row["model"] else ()].append(row)
    cells = [o.with_findings(owned[tuple(o.cell.columns.values())]) for o in outcomes.values()]
    return SweepResult(cells, joint=owned[()])


def _cell_result(
    cell: Cell,
    untouched: CellResult | None,
    sweep: Sweep,
    call_store: CallStore,
    model_failures: Mapping[str, str],
) -> CellResult:
    config = sweep.config
    judgments, lacking, complete = judgments_of(cell, sweep.items(cell), call_store)
    failure = _failure(judgments, lacking, model_failures)
    failure = failure or (untouched.failure if untouched else None)
    scoring = ScoringSpec(
        unparsed=config.unparsed,
        seed=config.seed,
        ties=cell.benchmark.ties,
        judge_scale=cell.judge_scale,
        official=cell.benchmark.official,
        label_scale=cell.label_scale,
        random_labels=config.random_labels,
        source_language=config.source_language,
    )
    if cell.scheme == "pass_fail" and cell.gives_scores:
        # A threshold that moved with a probe would hide what the probe did.
        fitted_on = untouched.judgments if untouched else judgments
        judgments = with_verdicts(judgments, thresholds(fitted_on, config.seed))
    rows = JudgmentFrame(judgments, scoring)
    # The rows that happened to finish are no fair sample, so a failed cell gets only counts.
    family = None if failure or cell.probe else cell.scheme
    metrics = metrics_table(cell_metrics(rows, family), cell.columns)
    items = len(sweep.inputs.items[cell.benchmark_name])
    return CellResult(cell, items, rows, metrics, failure, complete)


def _failure(judgments: pa.Table, lacking: set[str], reasons: Mapping[str, str]) -> str | None:
    for model in sorted(lacking):
        return f"{model}: {reasons.get(model, 'Some of its calls were never made. Run again.')}"
    if not judgments.num_rows:
        return "No two answers to a question differ, so there was nothing to compare."
    if judgments["status"].unique().to_pylist() == [Status.ERROR]:
        return f"Every row failed. {judgments['error'][0]}"
    return None
