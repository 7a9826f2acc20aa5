"""This module writes a sweep to MLflow, as a parent run with a child run for each cell.

Its class MlflowSweepWriter takes only plain data, and the module has few imports, so that the
writing can be done in a separate process.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evalcluster.privacy import ignore_in_git
from evalcluster.reporting.mlflow.client import (
    CELL_TAG,
    SWEEP_TAG,
    MlflowExperiment,
    MlflowRunSpec,
    local_path_of,
)

if TYPE_CHECKING:
    from mlflow.entities import Run


class MlflowCellMetrics(NamedTuple):
    """This record holds a cell's metrics and tags by their MLflow names, and any error."""

    values: dict[str, float]
    tags: dict[str, str]
    failure: str | None


class MlflowSweepWriter:
    """An MLflow sweep writer creates and updates the MLflow runs of one sweep and of its cells.

    Its methods do not catch MLflow's exceptions. Call them through an MlflowWorker, which does.
    """

    def __init__(
        self, experiment: MlflowExperiment, parent: MlflowRunSpec, children: Sequence[MlflowRunSpec]
    ) -> None:
        self.experiment = experiment
        self._parent_spec, self._child_specs = parent, children
        self._children: dict[str, Run] = {}

    def open_runs(self) -> None:
        """Find or create the sweep's parent MLflow run, and a child run for each cell.

        Running the same sweep again therefore reuses its MLflow runs.
        """
        mlflow = self.experiment
        mlflow.open()
        found = mlflow.runs_with(SWEEP_TAG, self._parent_spec.tags[SWEEP_TAG])
        runs = {run.data.tags.get(CELL_TAG): run for run in found}
        self._parent = mlflow.ensure_run(runs.get(None), self._parent_spec, {})
        nested = {"mlflow.parentRunId": self._parent.info.run_id}
        for child in self._child_specs:
            self._children[child.name] = mlflow.ensure_run(runs.get(child.name), child, nested)

    def mark_running(self, cells: Iterable[str]) -> None:
        """Mark the sweep's parent MLflow run, and the named cells' child runs, as running."""
        for run in (self._parent, *(self._children[cell] for cell in cells)):
            self.experiment.client.update_run(run.info.run_id, status="RUNNING")

    def mark_killed(self) -> None:
        """Set the status KILLED on each of this sweep's MLflow runs whose status is RUNNING."""
        self.open_runs()
        for run in (self._parent, *self._children.values()):
            if run.info.status == "RUNNING":
                self.experiment.client.set_terminated(run.info.run_id, "KILLED")

    def log_progress(self, counts_by_cell: Mapping[str, Mapping[str, float]]) -> None:
        """Log each cell's counts of model calls to its MLflow run, as `progress/...` metrics.

        `counts_by_cell` covers only the current execution of the sweep. When a sweep is resumed,
        the logged values are these counts plus the totals that earlier executions logged.
        """
        for cell, counts in counts_by_cell.items():
            run = self._children[cell]
            totals = {
                f"progress/{name}": run.data.metrics.get(f"progress/{name}", 0) + count
                for name, count in counts.items()
            }
            step = int(totals["progress/calls"])
            self.experiment.log(run, [(name, total, step) for name, total in totals.items()])

    def log_metrics(
        self,
        cells: Mapping[str, MlflowCellMetrics],
        panels: Mapping[str, float],
        decisions: Mapping[str, str],
    ) -> None:
        """Log each cell's metrics to its MLflow run, and end that run.

        `panels` holds the metrics of several judges together, such as their agreement, which go to
        the sweep's parent run. So do the tags in `decisions`.
        """
        self.open_runs()
        for name, cell in cells.items():
            self._log_changes(self._children[name], cell.values, cell.tags)
            self.experiment.end(self._children[name], cell.failure)
        self._log_changes(self._parent, panels, decisions)

    def finish(self, files: Mapping[Path, str | None], failure: str | None) -> None:
        """Upload files to the sweep's parent MLflow run, and mark that run as finished or failed.

        `files` maps each local path to the artifact folder to upload it to, or to None for the
        artifact root. `failure` is the reason that the sweep failed, or None if it did not.
        """
        if (artifacts := local_path_of(self._parent.info.artifact_uri)) is not None:
            ignore_in_git(artifacts.parent)  # By default it is under mlruns/, in the user's folder.
        try:
            for file, folder in files.items():
                self.experiment.client.log_artifact(self._parent.info.run_id, file, folder)
        finally:  # The sweep has ended, even if the server's artifact store refuses its files.
            self.experiment.end(self._parent, failure)

    def _log_changes(self, run: Run, values: Mapping[str, float], tags: Mapping[str, str]) -> None:
        """Log only the metrics and tags whose values the MLflow run does not have yet.

        Otherwise, each rerun of a sweep would add a duplicate point to every metric's history.
        """
        changed = values.items() - run.data.metrics.items()
        self.experiment.log(run, [(name, value, 0) for name, value in changed])
        self.experiment.set_tags(run, tags.items() - run.data.tags.items())
