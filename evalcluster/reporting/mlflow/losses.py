"""This module logs an MLflow run for each trained model, with its loss at every step."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evalcluster.config.settings import MlflowSettings
from evalcluster.errors import ModelError, describe
from evalcluster.models.training_record import TrainingRecord, read_training_record
from evalcluster.reporting.mlflow.client import SECONDS_BETWEEN_LOGS, TRAINING_TAG, MlflowExperiment
from evalcluster.reporting.mlflow.names import safe_value
from evalcluster.reporting.mlflow.runs import training_spec
from evalcluster.store.store import Store
from evalcluster.training.folder import MODELS_FOLDER, TrainingStepEvent


class TrainingLossLogger:
    """A training loss logger logs a model's loss at each step to MLflow, while the model trains."""

    def __init__(self, settings: MlflowSettings, record: TrainingRecord, store: Store) -> None:
        self._mlflow, self._spec = MlflowExperiment(settings), training_spec(record, store)
        self._waiting: list[TrainingStepEvent] = []
        self._due = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        """Mark the MLflow run as running, for a `with` block that trains the model.

        If the block raises a ModelError, the run is marked as failed. After any other exception,
        such as Ctrl-C, it is marked as killed.
        """
        with self._mlflow.guarded():
            self._open()
            self._mlflow.client.update_run(self._run.info.run_id, status="RUNNING")
        try:
            yield
        except ModelError as error:
            self.finish((), describe(error))
            raise
        except BaseException:
            if not self._mlflow.problem:
                with self._mlflow.guarded():
                    self._mlflow.client.set_terminated(self._run.info.run_id, "KILLED")
            raise

    def add(self, step: TrainingStepEvent) -> None:
        """Buffer a training step's loss. The buffer is sent to MLflow every few seconds."""
        self._waiting.append(step)
        if not self._mlflow.problem and time.monotonic() >= self._due:
            with self._mlflow.guarded():
                self._log(self._waiting)
            self._waiting, self._due = [], time.monotonic() + SECONDS_BETWEEN_LOGS

    def finish(self, losses: Iterable[float], failure: str | None = None) -> None:
        """Log the losses that MLflow does not have yet, and mark the run as finished or failed.

        `losses` has the loss of each step from step 1 on, and `failure` is the reason for a
        failure.
        """
        with self._mlflow.guarded():
            self._open()
            self._log([*self._waiting, *map(TrainingStepEvent._make, enumerate(losses, 1))])
            self._mlflow.end(self._run, failure and safe_value(failure))

    def _open(self) -> None:
        mlflow = self._mlflow
        mlflow.open()
        found = next(mlflow.runs_with(TRAINING_TAG, self._spec.tags[TRAINING_TAG]), None)
        self._run = mlflow.ensure_run(found, self._spec, {})
        history = mlflow.client.get_metric_history(self._run.info.run_id, "loss")
        self._logged = {point.step for point in history}

    def _log(self, steps: Iterable[TrainingStepEvent]) -> None:
        """Log the loss of each given training step, unless MLflow already has a loss for that step.

        Training that resumes from a checkpoint repeats the later steps, whose losses would
        otherwise be logged twice.
        """
        new = {number: loss for number, loss in steps if number not in self._logged}
        self._mlflow.log(self._run, [("loss", loss, number) for number, loss in new.items()])
        self._logged.update(new)


def log_trained_models(settings: MlflowSettings, store: Store) -> None:
    """Bring MLflow up to date with every fully trained model in the store's `output_dir`.

    Create an MLflow run for each model that has none, and log any training losses that the model's
    run lacks.
    """
    if not isinstance(store.output_dir, Path):  # Models are trained only into a local folder.
        return
    for folder in sorted((store.output_dir / MODELS_FOLDER).glob("[!.]*")):
        if record := read_training_record(folder):
            TrainingLossLogger(settings, record, store).finish(record.losses)
