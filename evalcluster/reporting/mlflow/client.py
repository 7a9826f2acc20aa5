"""The way to an MLflow experiment, on which nothing fails a sweep."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from evalcluster.config.settings import MlflowSettings
from evalcluster.errors import describe, log_exception
from evalcluster.privacy import environment
from evalcluster.reporting.mlflow.names import safe_value
from evalcluster.reporting.mlflow.runs import MlflowRunSpec

DEFAULT_URI = "sqlite:///mlflow.db"
#: Between two reports of work that is under way.
SECONDS_BETWEEN_LOGS = 5
# MLflow's own patience would stall a sweep for minutes on a server that is down.
_PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}


class MlflowExperiment:
    """Use it under `guarded`. `problem` says what went wrong, and `action=report` catches up."""

    def __init__(self, settings: MlflowSettings) -> None:
        self.uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
        self.problem: str | None = None
        self._name = settings.experiment

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            with environment({k: v for k, v in _PATIENCE.items() if k not in os.environ}):
                yield
        except Exception as error:  # Each kind of store raises its own.
            log_exception("MLflow failed.")
            self.problem = describe(error)

    def open(self) -> None:
        with _one_at_a_time(self.uri):
            self.client = MlflowClient(self.uri)
            found = self.client.get_experiment_by_name(self._name)
            self.id = found.experiment_id if found else self.client.create_experiment(self._name)

    def runs_with(self, tag: str, value: str) -> Iterator[Run]:
        query, token = f"tags.`{tag}` = '{value}'", None
        while True:
            page = self.client.search_runs([self.id], query, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def complete(self, run: Run | None, spec: MlflowRunSpec, more_tags: dict[str, str]) -> Run:
        """The run, with whatever an earlier try did not get as far as creating."""
        run = run or self.client.create_run(self.id, tags=spec.tags | more_tags, run_name=spec.name)
        lacking = [Param(k, v) for k, v in spec.params.items() if k not in run.data.params]
        self.client.log_batch(run.info.run_id, params=lacking)
        return run

    def log(self, run: Run, points: Iterable[tuple[str, float, int]]) -> None:
        """Each is a metric's name, its value and its step."""
        now = time.time_ns() // 1_000_000
        metrics = [Metric(name, value, now, step) for name, value, step in points]
        self.client.log_batch(run.info.run_id, metrics)

    def end(self, run: Run, failure: str | None) -> None:
        run_id, status = run.info.run_id, "FAILED" if failure else "FINISHED"
        if failure:
            self.client.set_tag(run_id, "failure", safe_value(failure))
        elif "failure" in run.data.tags:
            self.client.delete_tag(run_id, "failure")
        if run.info.status != status:
            self.client.set_terminated(run_id, status)


def _one_at_a_time(uri: str) -> AbstractContextManager[object]:
    """Runs that open a new SQLite store together would each try to create its tables."""
    if not uri.startswith("sqlite:///"):
        return nullcontext()
    return FileLock(Path(uri.removeprefix("sqlite:///").partition("?")[0] + ".lock"))
