"""This module presents a run's results, as the last step of `action=run` and `action=report`.

It writes the HTML report, logs to MLflow, and ends the terminal's output with the decisions.
"""

import shlex

from rich.console import Console

from evalcluster.paths import OutputPath
from evalcluster.reporting.files import write_config
from evalcluster.reporting.html import ReportPage
from evalcluster.reporting.mlflow.tracker import MlflowTracker
from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.served import describe_served
from evalcluster.reporting.terminal.console import busy
from evalcluster.reporting.terminal.decisions import print_decisions, print_drift, print_warnings
from evalcluster.reporting.terminal.improvement import print_improvement
from evalcluster.reporting.terminal.summary import print_summary
from evalcluster.reporting.terminal.systems import print_systems
from evalcluster.results import (
    CHECKS_FILE,
    COMPARISONS_FILE,
    DECISIONS_FILE,
    JUDGMENTS_FILE,
    LOG_FILE,
    METRICS_FILE,
    REPORT_FILE,
    RunOutcome,
)
from evalcluster.store.store import Store


def publish(
    console: Console,
    report: RunReport,
    store: Store,
    folder: OutputPath,
    tracker: MlflowTracker,
    verbose: bool,
) -> RunOutcome:
    """Write a run's HTML report to `folder`, log its results to MLflow, and print its decisions.

    The run's Parquet tables must be in `folder` already. The returned status says whether a cell, a
    benchmark or the gate failed.
    """
    write_config(folder, report.manifest)
    if verbose or not report.decisions:  # A run that only grades answers has no judge to choose.
        print_summary(console, report)
    with busy(console, "Drawing the report"):
        tracker.log_results(report)
        page = ReportPage(report)
        page.write(folder, store.call_store(retry_errors=False))
    with busy(console, "Logging to MLflow"):
        tracker.finish(report.result, folder, page)
    for line in describe_served(report):
        console.print(line, style="dim")
    if verbose:
        _print_places(console, report, store, folder, tracker)
    _print_mlflow_state(console, report, tracker)
    print_warnings(console, report, verbose)
    print_drift(console, report)
    print_improvement(console, report)
    if report.sweep.analysis.gated_metrics:
        console.print(f"\nThe gate {'failed:' if report.unmet else 'passed.'}", style="bold")
        if not report.unmet and report.gate_caveat:
            console.print(report.gate_caveat, style="yellow")
    for exemption in report.gate_exemptions:
        console.print(exemption, style="yellow")
    for shortfall in report.unmet:
        console.print(shortfall, style="red")
    print_decisions(console, report)
    print_systems(console, report)
    console.print(f"\nThe report is {folder / REPORT_FILE}", soft_wrap=True)
    return RunOutcome(
        store.output_dir, folder, bool(report.result.failures), gate_failed=bool(report.unmet)
    )


def _print_places(
    console: Console, report: RunReport, store: Store, folder: OutputPath, tracker: MlflowTracker
) -> None:
    places = {
        "Decisions": folder / DECISIONS_FILE,
        "Checks": folder / CHECKS_FILE,
        "Metrics by subset": folder / METRICS_FILE,
        "Differences": folder / COMPARISONS_FILE,
        "Every verdict": folder / JUDGMENTS_FILE,
        "Log": store.output_dir / LOG_FILE,
    }
    console.print()
    for what, path in places.items():
        console.print(f"{what:<18} {path}", soft_wrap=True)
    if not tracker.problem:
        console.print(f"{'Side by side':<18} {tracker.viewer}", soft_wrap=True)
    if len(store.runs()) > 1:
        console.print(
            f"This is run {report.number} in its folder. To see the others: "
            f"evalcluster action=list {shlex.quote(f'output_dir={report.output_dir}')}",
            soft_wrap=True,
        )


def _print_mlflow_state(console: Console, report: RunReport, tracker: MlflowTracker) -> None:
    """Print whether MLflow lacks the results, or has a copy of the report without the data."""
    if tracker.problem:
        console.print(f"MLflow is not up to date. {tracker.problem}", style="yellow")
        again = ["action=report", f"output_dir={report.output_dir}", f"run={report.number}"]
        if tracker.named_uri:
            again.append(f"mlflow.uri={tracker.named_uri}")
        console.print(f"To catch up: evalcluster {shlex.join(again)}", soft_wrap=True)
    elif not tracker.takes_texts:
        console.print(
            "MLflow's copy of the report quotes none of your data. To change that, add "
            "mlflow.texts=true.",
            style="dim",
        )
