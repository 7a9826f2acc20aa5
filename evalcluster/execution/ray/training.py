"""This module takes a training job to its end, restarting it when a worker is lost."""

from collections.abc import Callable
from contextlib import closing

from evalcluster.errors import ModelError, UsageError, WorkerLostError, log_exception
from evalcluster.execution.executor import Announcer
from evalcluster.execution.placement import training_shape
from evalcluster.execution.ray.cluster import RayCluster
from evalcluster.models.weights import fetch_weights
from evalcluster.training.folder import TrainedModelFolder, TrainingStepEvent
from evalcluster.training.job import TrainingJob

_RESTARTS = 2


def run_training(
    job: TrainingJob,
    folder: TrainedModelFolder,
    cluster: RayCluster,
    announce: Announcer,
    on_step: Callable[[TrainingStepEvent], None],
) -> None:
    """Train a model on Ray Train, and save its checkpoints and final weights in `folder`.

    Training resumes from the folder's latest checkpoint, if there is one. It does so again after a
    worker is lost, a limited number of times.
    """
    announce("waiting for Ray")
    from evalcluster.execution.ray.train_run import stream_training

    if cluster.embedded:
        try:  # A worker's download could exceed the timeout for the first step.
            fetch_weights(job.model)
        except UsageError as error:
            raise ModelError(error) from error
    for restarts_left in reversed(range(_RESTARTS + 1)):
        # The shape is found again for each attempt, since a node may be gone.
        shape = training_shape(job.model, cluster.wait_for_nodes(), job.batch_size)
        resuming = f", to go on from step {folder.steps_saved}" if folder.steps_saved else ""
        announce(f"loading on {shape}{resuming}")
        start, timeout = folder.latest_checkpoint(), cluster.settings.timeout
        try:
            with closing(stream_training(job, shape, start, timeout)) as stream:
                for event in stream:
                    if isinstance(event, TrainingStepEvent):
                        on_step(event)
                    else:
                        folder.keep(event)
        except WorkerLostError:
            if not restarts_left:
                raise
            log_exception(f"The training of {job.model.name} starts again.")
        else:
            return
