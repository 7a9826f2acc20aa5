"""This module writes a sweep to MLflow, as a parent run with a child run for each cell.

The writer takes only plain data and imports little, so that it can work in a process of its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evalcluster.reporting.mlflow.client import CELL_TAG, SWEEP_TAG, MlflowExperiment, MlflowRunSpec

if TYPE_CHECKING:
    from mlflow.entities import Run


class MlflowCellMetrics(NamedTuple):
    """Cell metrics are one cell's values by their MLflow names, and why it failed if it did."""

    values: dict[str, float]
    failure: str | None


class MlflowSweepWriter:
    """A sweep writer makes every call to MLflow for one sweep. Its methods may raise."""

    def __init__(
        self, experiment: MlflowExperiment, parent: MlflowRunSpec, children: Sequence[MlflowRunSpec]
    ) -> None:
        self.experiment = experiment
        self._parent_spec, self._child_specs = parent, children
        self._children: dict[str, Run] = {}

    def open_runs(self) -> None:
        """Find the runs that an earlier command made for this sweep, and create the rest."""
        mlflow = self.experiment
        mlflow.open()
        found = mlflow.runs_with(SWEEP_TAG, self._parent_spec.tags[SWEEP_TAG])
        runs = {run.data.tags.get(CELL_TAG): run for run in found}
        self._parent = mlflow.ensure_run(runs.get(None), self._parent_spec, {})
        nested = {"mlflow.parentRunId": self._parent.info.run_id}
        for child in self._child_specs:
            self._children[child.name] = mlflow.ensure_run(runs.get(child.name), child, nested)

    def mark_running(self, cells: Iterable[str]) -> None:
        """Mark the parent run and the runs of some cells as running."""
        for run in (self._parent, *(self._children[cell] for cell in cells)):
            self.experiment.client.update_run(run.info.run_id, status="RUNNING")

    def mark_killed(self) -> None:
        """Mark every run that is still running as killed."""
        self.open_runs()
        for run in (self._parent, *self._children.values()):
            if run.info.status == "RUNNING":
                self.experiment.client.set_terminated(run.info.run_id, "KILLED")

    def log_progress(self, counts_by_cell: Mapping[str, Mapping[str, float]]) -> None:
        """Log this command's counts of calls, added to those of the commands that it resumes."""
        for cell, counts in counts_by_cell.items():
            run = self._children[cell]
            totals = {
                f"progress/{name}": run.data.metrics.get(f"progress/{name}", 0) + count
                for name, count in counts.items()
            }
            step = int(totals["progress/calls"])
            self.experiment.log(run, [(name, total, step) for name, total in totals.items()])

    def log_metrics(
        self, cells: Mapping[str, MlflowCellMetrics], panels: Mapping[str, float]
    ) -> None:
        """Log each cell's metrics and end its run, and log the metrics of panels of judges."""
        self.open_runs()
        for name, cell in cells.items():
            self._log_changes(self._children[name], cell.values)
            self.experiment.end(self._children[name], cell.failure)
        self._log_changes(self._parent, panels)

    def finish(self, files: Mapping[Path, str | None], failure: str | None) -> None:
        """Give the parent run its files, each in the folder that it maps to, and end that run."""
        for file, folder in files.items():
            self.experiment.client.log_artifact(self._parent.info.run_id, file, folder)
        self.experiment.end(self._parent, failure)

    def _log_changes(self, run: Run, values: Mapping[str, float]) -> None:
        """Log only the values that changed, or each rerun would add a point to every history."""
        changed = values.items() - run.data.metrics.items()
        self.experiment.log(run, [(name, value, 0) for name, value in changed])
