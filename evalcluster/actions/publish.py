"""The end of a run or a report: tables, the summary, the page, MLflow, and where to look next."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rich.console import Console

from evalcluster.analysis import gate
from evalcluster.analysis.compute import compute_results
from evalcluster.execution.completion import note_complete_cells
from evalcluster.plan.sweep import Sweep
from evalcluster.privacy import redact
from evalcluster.reporting.files import write_tables
from evalcluster.reporting.html import write_report
from evalcluster.reporting.terminal.console import busy
from evalcluster.reporting.terminal.summary import print_summary
from evalcluster.results import (
    COMPARISONS_FILE,
    JUDGMENTS_FILE,
    LOG_FILE,
    METRICS_FILE,
    REPORT_FILE,
    RunStatus,
)
from evalcluster.store.calls import CallStore
from evalcluster.store.store import RunManifest, Store

if TYPE_CHECKING:
    from evalcluster.reporting.mlflow.tracker import MlflowTracker


def publish(
    console: Console,
    sweep: Sweep,
    manifest: RunManifest,
    call_store: CallStore,
    model_failures: Mapping[str, str],
    tracker: "MlflowTracker",
    store: Store,
) -> RunStatus:
    required, output_dir = sweep.config.require, store.output_dir
    with busy(console, "Computing metrics"):
        outcome = compute_results(sweep, call_store, model_failures)
        unmet = list(gate.unmet(sweep, outcome))
        write_tables(output_dir, outcome, unmet)
        note_complete_cells(sweep, store, {o.cell for o in outcome.cells if o.complete})
    print_summary(console, outcome, sweep.config.unparsed)
    if sweep.inputs.missing:
        console.print(f"\nMissing, and not run: {', '.join(sweep.inputs.missing)}.", style="yellow")
    if required:
        console.print(f"\nThe gate {'failed:' if unmet else 'passed.'}", style="bold")
    for shortfall in unmet:
        console.print(shortfall, style="red")
    with busy(console, "Drawing the report"):
        write_report(output_dir, sweep, manifest, call_store, outcome, unmet)
    with busy(console, "Logging to MLflow"):
        tracker.finish(outcome)

    places = {
        "Report": output_dir / REPORT_FILE,
        "Metrics by subset": output_dir / METRICS_FILE,
        "Differences": output_dir / COMPARISONS_FILE,
        "Every verdict": output_dir / JUDGMENTS_FILE,
        "Log": output_dir / LOG_FILE,
    }
    console.print()
    for what, path in places.items():
        console.print(f"{what:<18} {path}", soft_wrap=True)
    if tracker.problem:
        console.print(f"MLflow is not up to date. {tracker.problem}", style="yellow")
        again = shlex.quote(f"output_dir={output_dir}")
        console.print(f"To catch up: evalcluster action=report {again}", soft_wrap=True)
    else:
        console.print(f"{'Side by side':<18} {redact(tracker.viewer)}", soft_wrap=True)
    return RunStatus(output_dir, failed=any(o.failure for o in outcome.cells), unmet=bool(unmet))
