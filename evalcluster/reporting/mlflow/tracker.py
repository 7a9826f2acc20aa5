"""MLflow: a parent run for each distinct sweep, and a child run for each of its cells."""

import shlex
import time
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow as pa
from mlflow.entities import Run

from evalcluster.analysis.results import SweepResult
from evalcluster.config.settings import MlflowSettings
from evalcluster.execution.pending import ModelJob
from evalcluster.execution.runner import RunListener
from evalcluster.execution.writer import CallCounts
from evalcluster.reporting.mlflow.client import DEFAULT_URI, SECONDS_BETWEEN_LOGS, MlflowExperiment
from evalcluster.reporting.mlflow.names import metric_values
from evalcluster.reporting.mlflow.runs import CELL_TAG, SWEEP_TAG, run_specs
from evalcluster.results import (
    COMPARISONS_FILE,
    CONFIG_FILE,
    FIGURES_FOLDER,
    METRICS_FILE,
    REPORT_FILE,
)
from evalcluster.store.records import RunManifest, SweepRecord
from evalcluster.store.store import Store


class MlflowTracker(MlflowExperiment, RunListener):
    def __init__(
        self, settings: MlflowSettings, sweep: SweepRecord, manifest: RunManifest, store: Store
    ) -> None:
        super().__init__(settings)
        self._specs = run_specs(sweep, manifest, store)
        self._children: dict[str, Run] = {}
        self._earlier_pools: CallCounts = defaultdict(Counter)
        self._pools: dict[str, CallCounts] = {}
        self._counts_due = 0.0

    @property
    def viewer(self) -> str:
        """The way to the runs. By itself, MLflow's UI opens on a page of traces."""
        page = f"#/experiments/{self.id}/runs?workflowType=machine_learning"
        if self.uri.startswith("http"):
            return f"{self.uri.rstrip('/')}/{page}"
        store = "" if self.uri == DEFAULT_URI else f" --backend-store-uri {shlex.quote(self.uri)}"
        return f"run `mlflow ui{store}`, and open\n  http://127.0.0.1:5000/{page}"

    def start(self) -> None:
        with self.guarded():
            self._open_runs()

    def preparing(self, job: ModelJob, activity: str) -> None:
        if not self.problem:
            with self.guarded():
                cells = {cell.name for cell, _ in job.tasks.values()}
                for run in (self._parent, *(self._children[cell] for cell in cells)):
                    self.client.update_run(run.info.run_id, status="RUNNING")

    def counted(self, job: ModelJob, counts: CallCounts) -> None:
        self._pools[job.model.name] = counts
        if counts and time.monotonic() >= self._counts_due:
            self._log_counts()
            self._counts_due = time.monotonic() + SECONDS_BETWEEN_LOGS

    def ended(self, job: ModelJob, failure: str | None) -> None:
        self._log_counts()
        for cell, counts in self._pools.pop(job.model.name, {}).items():
            self._earlier_pools[cell].update(counts)

    def finish(self, results: SweepResult, folder: Path) -> None:
        self.problem = None  # One more try, since a server may have come back.
        with self.guarded():
            self._open_runs()
            for outcome in results.cells:
                run = self._children[outcome.cell.name]
                self._log_changes(run, outcome.metrics)
                self.end(run, outcome.failure)
            self._log_changes(self._parent, results.across)
            for name in (CONFIG_FILE, METRICS_FILE, COMPARISONS_FILE, REPORT_FILE):
                self.client.log_artifact(self._parent.info.run_id, folder / name)
            for figure in sorted((folder / FIGURES_FOLDER).glob("*.svg")):
                self.client.log_artifact(self._parent.info.run_id, figure, FIGURES_FOLDER)
            failed = [outcome.cell.name for outcome in results.cells if outcome.failure]
            self.end(self._parent, f"Failed: {', '.join(failed)}" if failed else None)

    def abandon(self) -> None:
        """Marks what an interrupted sweep left running."""
        if not self.problem:
            with self.guarded():
                self._open_runs()
                for run in (self._parent, *self._children.values()):
                    if run.info.status == "RUNNING":
                        self.client.set_terminated(run.info.run_id, "KILLED")

    def _open_runs(self) -> None:
        self.open()
        parent, children = self._specs
        runs = {
            run.data.tags.get(CELL_TAG): run
            for run in self.runs_with(SWEEP_TAG, parent.tags[SWEEP_TAG])
        }
        self._parent = self.complete(runs.get(None), parent, {})
        nested = {"mlflow.parentRunId": self._parent.info.run_id}
        for child in children:
            self._children[child.name] = self.complete(runs.get(child.name), child, nested)

    def _log_counts(self) -> None:
        """Calls made so far, added to those of the commands that this one resumes."""
        if self.problem:
            return
        with self.guarded():
            for cell in {cell for pool in self._pools.values() for cell in pool}:
                run, pools = self._children[cell], self._pools.values()
                counts = sum((pool[cell] for pool in pools if cell in pool), Counter[str]())
                totals = {
                    f"progress/{name}": run.data.metrics.get(f"progress/{name}", 0) + count
                    for name, count in (self._earlier_pools[cell] + counts).items()
                }
                step = int(totals["progress/calls"])
                self.log(run, [(name, total, step) for name, total in totals.items()])

    def _log_changes(self, run: Run, metrics: pa.Table) -> None:
        """Only those, or each rerun would add a point to every metric's history."""
        changed = dict(metric_values(metrics)).items() - run.data.metrics.items()
        self.log(run, [(name, value, 0) for name, value in changed])
