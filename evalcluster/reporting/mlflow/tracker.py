"""This module listens to a running sweep, and has its progress and results logged to MLflow."""

import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from evalcluster.analysis.results import SweepResult
from evalcluster.config.settings import MlflowSettings
from evalcluster.execution.pending import ModelStageJob
from evalcluster.execution.runner import RunProgressListener
from evalcluster.execution.writer import CallCounts
from evalcluster.paths import OutputPath, local_copy
from evalcluster.redaction import public_urls
from evalcluster.reporting.files import sweep_metrics_table
from evalcluster.reporting.html import ReportPage
from evalcluster.reporting.mlflow.client import DEFAULT_URI, SECONDS_BETWEEN_LOGS, MlflowExperiment
from evalcluster.reporting.mlflow.names import metric_values, panel_metric_values, safe_value
from evalcluster.reporting.mlflow.runs import cell_decision_tags, decision_tags, run_specs
from evalcluster.reporting.mlflow.workers import MlflowWorker, MlflowWriterCall
from evalcluster.reporting.mlflow.writer import MlflowCellMetrics, MlflowSweepWriter
from evalcluster.reporting.run_report import RunReport
from evalcluster.results import (
    CHANGES_FILE,
    CHECKS_FILE,
    COMPARISONS_FILE,
    CONFIG_FILE,
    DECISIONS_FILE,
    FIGURES_FOLDER,
    METRICS_FILE,
    REPORT_FILE,
    SYSTEMS_FILE,
)
from evalcluster.store.files import matching, write_table, write_text
from evalcluster.store.records import RunManifest, SweepRecord
from evalcluster.store.store import Store


class MlflowTracker(RunProgressListener):
    """An MLflow tracker logs one sweep's progress, metrics and files to MLflow.

    It hands each update to an MlflowWorker. If that worker uses a separate process, updates are
    written in the background, and only `finish`, `abandon` and `viewer` wait for them.
    """

    def __init__(
        self,
        worker: MlflowWorker,
        settings: MlflowSettings,
        sweep: SweepRecord,
        manifest: RunManifest,
        store: Store,
    ) -> None:
        experiment = MlflowExperiment(settings)
        worker.attach(MlflowSweepWriter(experiment, *run_specs(sweep, manifest, store)))
        self._worker, self._uri = worker, public_urls(experiment.uri)
        #: Whether MLflow is given the texts that the report quotes from the data.
        self.takes_texts = experiment.takes_texts
        #: This is the key `mlflow.uri` without its secrets, if the command has that key.
        self.named_uri = settings.uri and self._uri
        self._on_problem: Callable[[str], None] | None = None
        self._ended_jobs: CallCounts = defaultdict(Counter)
        self._running_jobs: dict[str, CallCounts] = {}
        self._progress_due = 0.0

    @property
    def problem(self) -> str | None:
        """Return a description of MLflow's failure, or None if no failure is known."""
        return self._worker.status(wait=False).problem

    @property
    def viewer(self) -> str:
        """Return a URL, or a command and a URL, with which the user can see the sweep in MLflow.

        The URL points to the experiment's list of runs, because MLflow's UI would otherwise open on
        the experiment's Traces page.
        """
        experiment_id = self._worker.status(wait=True).experiment_id
        page = f"#/experiments/{experiment_id}/runs?workflowType=machine_learning"
        if self._uri.startswith("http"):
            return f"{self._uri.rstrip('/')}/{page}"
        command = ["mlflow", "ui"]
        if self._uri != DEFAULT_URI:
            command += ["--backend-store-uri", self._uri]
        return f"run `{shlex.join(command)}`, and open\n  http://127.0.0.1:5000/{page}"

    def start(self, on_problem: Callable[[str], None]) -> None:
        """Find or create the MLflow runs of the sweep and its cells.

        If MLflow fails while the sweep's model calls are running, `on_problem` is called once, with
        a description of the failure.
        """
        self._on_problem = on_problem
        self._worker.submit(MlflowWriterCall(MlflowSweepWriter.open_runs))
        self._report_problem()

    def preparing(self, job: ModelStageJob, activity: str) -> None:
        cells = {cell.name for cell in job.cells}
        self._worker.submit(MlflowWriterCall(partial(MlflowSweepWriter.mark_running, cells=cells)))

    def counted(self, job: ModelStageJob, counts: CallCounts) -> None:
        self._running_jobs[job.model.name] = counts
        if counts and time.monotonic() >= self._progress_due:
            self._log_progress()
            self._progress_due = time.monotonic() + SECONDS_BETWEEN_LOGS
        self._report_problem()

    def ended(self, job: ModelStageJob, failure: str | None) -> None:
        self._log_progress()
        for cell, counts in self._running_jobs.pop(job.model.name, {}).items():
            self._ended_jobs[cell].update(counts)

    def log_results(self, report: RunReport) -> None:
        """Log the sweep's decisions and final metrics to MLflow, and end each cell's MLflow run.

        This is tried even if MLflow failed earlier in the sweep, since its server may be back.
        """
        results = report.result
        cells = {
            result.cell.name: MlflowCellMetrics(
                dict(metric_values(result.metrics)),
                cell_decision_tags(result, report.decisions),
                result.failure and safe_value(result.failure),
            )
            for result in results.cells
        }
        call = partial(
            MlflowSweepWriter.log_metrics,
            cells=cells,
            panels=dict(panel_metric_values(results.panel_metrics)),
            decisions=decision_tags(report.decisions),
        )
        self._worker.submit(MlflowWriterCall(call, is_retry=True))

    def finish(self, results: SweepResult, folder: OutputPath, page: ReportPage) -> None:
        """Upload the result files to the sweep's parent MLflow run, and end that run.

        The files are the config, the report and all tables but the judgments. A server that may
        not take texts gets copies of the report and the metrics without them. Call `log_results`
        first, which ends the cells' child runs.
        """
        names: tuple[str, ...] = (
            CONFIG_FILE,
            DECISIONS_FILE,
            CHECKS_FILE,
            METRICS_FILE,
            COMPARISONS_FILE,
            REPORT_FILE,
        )
        names += (CHANGES_FILE,) if results.earlier_run else ()
        names += (SYSTEMS_FILE,) if any(one.systems for one in results.cells) else ()
        charts = matching(folder / FIGURES_FOLDER, "*.svg")
        failure = safe_value(f"Failed: {', '.join(results.failures)}") if results.failures else None
        with TemporaryDirectory() as scratch:
            paths = {name: local_copy(folder / name, Path(scratch)) for name in names}
            figures = {local_copy(chart, Path(scratch)): FIGURES_FOLDER for chart in charts}
            if not self.takes_texts:
                paths |= {name: Path(scratch, name) for name in (METRICS_FILE, REPORT_FILE)}
                # The metadata of the original holds the failed cells' error messages.
                write_table(paths[METRICS_FILE], sweep_metrics_table(results))
                write_text(paths[REPORT_FILE], page.without_quotes())
            files: dict[Path, str | None] = {**dict.fromkeys(paths.values()), **figures}
            self._worker.submit(
                MlflowWriterCall(partial(MlflowSweepWriter.finish, files=files, failure=failure))
            )
            self._worker.status(wait=True)

    def abandon(self) -> None:
        """Set the status KILLED on the MLflow runs that an interrupted sweep left running."""
        self._worker.submit(MlflowWriterCall(MlflowSweepWriter.mark_killed))
        self._worker.status(wait=True)

    def _log_progress(self) -> None:
        """Log to MLflow the counts of model calls so far, for each cell that is being worked on.

        A cell can call several models, such as its judge and an oracle. Its counts are summed over
        all of them, from the time that this process began the sweep.
        """
        totals: CallCounts = {}
        for job in self._running_jobs.values():
            for cell, counts in job.items():
                totals[cell] = totals.get(cell, self._ended_jobs[cell]) + counts
        self._worker.submit(
            MlflowWriterCall(partial(MlflowSweepWriter.log_progress, counts_by_cell=totals))
        )

    def _report_problem(self) -> None:
        if self._on_problem and (problem := self.problem):
            self._on_problem(problem)
            self._on_problem = None
