"""This module reads and writes an MLflow experiment, and stops its errors from ending a sweep.

MLflow takes seconds to import, so it is imported only once an experiment is opened.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from evalcluster.errors import UsageError, describe, log_exception
from evalcluster.privacy import bypassing_proxy, environment
from evalcluster.redaction import remember_secrets

if TYPE_CHECKING:
    from mlflow.entities import Run

    from evalcluster.config.settings import MlflowSettings

DEFAULT_URI = "sqlite:///mlflow.db"
#: Work that is under way logs its progress at most this often.
SECONDS_BETWEEN_LOGS = 5
#: A rerun finds its MLflow runs again by these tags. A parent run has no cell tag.
SWEEP_TAG, CELL_TAG = "evalcluster.sweep", "evalcluster.cell"
TRAINING_TAG = "evalcluster.training"
# An error message from a model's server can quote a prompt.
_REASON_WITHHELD = "The reason is in the report in the run's output_dir."
# MLflow's own limits would stall a sweep for minutes on a server that is down.
_HTTP_LIMITS = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}


@dataclass(frozen=True)
class MlflowRunSpec:
    """An MLflow run spec holds the name, tags and params that an MLflow run is created with."""

    name: str
    tags: dict[str, str]
    params: dict[str, str]


class MlflowExperiment:
    """This class connects to one MLflow experiment, and finds, creates and updates its runs.

    Call its methods inside `with experiment.guarded():`, so that MLflow's errors are recorded and
    not raised.
    """

    def __init__(self, settings: MlflowSettings) -> None:
        self.uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
        #: MLflow's id for the experiment is empty until the experiment has been opened.
        self.id = ""
        #: The problem describes MLflow's latest failure, after which `action=report` catches up.
        self.problem: str | None = None
        #: Texts from the data may go only to a store in this machine's files, unless the user says
        #: otherwise. A server on loopback may be a tunnel to a shared one.
        self.takes_texts = settings.texts or urlsplit(self.uri).scheme in ("", "file", "sqlite")
        # Git may take even a local database, since it lies outside the folders that we ignore.
        self._takes_reasons = settings.texts
        self._name = settings.experiment

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Catch any exception in the `with` block, so that an MLflow failure stops nothing else.

        The exception is logged, and described in `self.problem`. The block also runs with short
        HTTP timeouts and few retries, unless the user has set those.
        """
        limits = {name: value for name, value in _HTTP_LIMITS.items() if name not in os.environ}
        try:
            with environment(limits | bypassing_proxy(self.uri)):
                yield
        except Exception as error:  # Each kind of store raises its own exceptions.
            log_exception("MLflow failed.")
            self.problem = describe(error)

    def open(self) -> None:
        """Connect to MLflow's tracking store, creating it and the experiment if necessary."""
        from mlflow import MlflowClient

        remember_secrets(self.uri)  # MLflow's errors quote it, perhaps in another process.
        if self.uri.partition(":")[0] == "databricks" and not self._name.startswith("/"):
            raise UsageError(
                "Databricks names an experiment by its path in the workspace. "
                f"Add mlflow.experiment=/Users/YOUR_LOGIN/{self._name}."
            )
        with _creation_lock(self.uri):
            self.client = MlflowClient(self.uri)
            found = self.client.get_experiment_by_name(self._name)
            self.id = found.experiment_id if found else self.client.create_experiment(self._name)

    def runs_with(self, tag: str, value: str) -> Iterator[Run]:
        """Yield the experiment's runs whose tag has the value."""
        query, token = f"tags.`{tag}` = '{value}'", None
        while True:
            page = self.client.search_runs([self.id], query, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def ensure_run(self, run: Run | None, spec: MlflowRunSpec, more_tags: dict[str, str]) -> Run:
        """Return `run`, or if it is None, a new MLflow run made from `spec` and `more_tags`.

        In either case, log any of the spec's params that the run lacks, since an earlier attempt
        may have been interrupted after it created the run.
        """
        from mlflow.entities import Param

        run = run or self.client.create_run(self.id, tags=spec.tags | more_tags, run_name=spec.name)
        lacking = [Param(k, v) for k, v in spec.params.items() if k not in run.data.params]
        self.client.log_batch(run.info.run_id, params=lacking, synchronous=True)
        return run

    def log(self, run: Run, points: Iterable[tuple[str, float, int]]) -> None:
        """Log points to a run. Each point is a metric's name, its value and its step."""
        from mlflow.entities import Metric

        now = time.time_ns() // 1_000_000
        metrics = [Metric(name, value, now, step) for name, value, step in points]
        self.client.log_batch(run.info.run_id, metrics, synchronous=True)

    def set_tags(self, run: Run, tags: Iterable[tuple[str, str]]) -> None:
        from mlflow.entities import RunTag

        self.client.log_batch(
            run.info.run_id, tags=[RunTag(*tag) for tag in tags], synchronous=True
        )

    def end(self, run: Run, failure: str | None) -> None:
        """Mark a run as finished, or as failed with the reason in its `failure` tag."""
        run_id, status = run.info.run_id, "FAILED" if failure else "FINISHED"
        if failure:
            reason = failure if self._takes_reasons else _REASON_WITHHELD
            self.client.set_tag(run_id, "failure", reason, synchronous=True)
        elif "failure" in run.data.tags:
            self.client.delete_tag(run_id, "failure")
        if run.info.status != status:
            self.client.set_terminated(run_id, status)


def local_path_of(artifact_uri: str) -> Path | None:
    """Return the folder that an artifact URI names, or None if the artifacts are on a server."""
    from mlflow.utils.file_utils import local_file_uri_to_path

    is_local = urlsplit(artifact_uri).scheme in ("", "file")
    return Path(local_file_uri_to_path(artifact_uri)) if is_local else None


def _creation_lock(uri: str) -> AbstractContextManager[object]:
    """Return a file lock for an MLflow SQLite database, or a no-op for any other tracking URI.

    The lock stops sweeps that start together from all trying to create the database's tables.
    """
    from filelock import FileLock

    if not uri.startswith("sqlite:///"):
        return nullcontext()
    return FileLock(Path(uri.removeprefix("sqlite:///").partition("?")[0] + ".lock"))
