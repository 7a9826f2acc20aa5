"""This module presents a run's results, as the last step of `action=run` and `action=report`.

It prints the summary, writes the HTML report, logs to MLflow and lists the output files.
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
from evalcluster.reporting.terminal.summary import print_summary
from evalcluster.results import (
    COMPARISONS_FILE,
    JUDGMENTS_FILE,
    LOG_FILE,
    METRICS_FILE,
    REPORT_FILE,
    RunOutcome,
)
from evalcluster.store.store import Store


def publish(
    console: Console, report: RunReport, store: Store, folder: OutputPath, tracker: MlflowTracker
) -> RunOutcome:
    """Print a run's summary, write its HTML report to `folder`, and log its results to MLflow.

    The run's Parquet tables must be in `folder` already. The returned status says whether a cell, a
    benchmark or the gate failed.
    """
    sweep, result = report.sweep, report.result
    write_config(folder, report.manifest)
    print_summary(console, result)
    for line in describe_served(report):
        console.print(line, style="dim")
    for name, reason in sweep.missing.items():
        console.print(f"\n{name} was not run. {reason}", style="red")
    if sweep.analysis.require:
        console.print(f"\nThe gate {'failed:' if report.unmet else 'passed.'}", style="bold")
    for shortfall in report.unmet:
        console.print(shortfall, style="red")
    with busy(console, "Drawing the report"):
        tracker.log_metrics(result)
        page = ReportPage(report)
        page.write(folder, store.call_store(retry_errors=False))
    with busy(console, "Logging to MLflow"):
        tracker.finish(result, folder, page)
    _print_places(console, report, store, folder, tracker)
    return RunOutcome(
        store.output_dir, folder, bool(result.failures), gate_failed=bool(report.unmet)
    )


def _print_places(
    console: Console, report: RunReport, store: Store, folder: OutputPath, tracker: MlflowTracker
) -> None:
    places = {
        "Report": folder / REPORT_FILE,
        "Metrics by subset": folder / METRICS_FILE,
        "Differences": folder / COMPARISONS_FILE,
        "Every verdict": folder / JUDGMENTS_FILE,
        "Log": store.output_dir / LOG_FILE,
    }
    console.print()
    for what, path in places.items():
        console.print(f"{what:<18} {path}", soft_wrap=True)
    output_dir = shlex.quote(f"output_dir={store.output_dir}")
    if tracker.problem:
        console.print(f"MLflow is not up to date. {tracker.problem}", style="yellow")
        again = f"evalcluster action=report {output_dir} run={report.number}"
        if tracker.named_uri:
            again += " " + shlex.quote(f"mlflow.uri={tracker.named_uri}")
        console.print(f"To catch up: {again}", soft_wrap=True)
    else:
        console.print(f"{'Side by side':<18} {tracker.viewer}", soft_wrap=True)
        if not tracker.takes_texts:
            console.print(
                "MLflow's copy of the report quotes none of your data. To change that, add "
                "mlflow.texts=true.",
                style="dim",
            )
    if len(store.runs()) > 1:
        console.print(
            f"This is run {report.number} in its folder. "
            f"To see the others: evalcluster action=list {output_dir}",
            soft_wrap=True,
        )
