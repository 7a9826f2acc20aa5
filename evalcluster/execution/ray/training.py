"""Takes a course to its end, keeping its checkpoints and going on from the latest."""

from collections.abc import Callable
from contextlib import closing

from evalcluster.errors import ModelError, UsageError, WorkerLostError, log_exception
from evalcluster.execution.placement import training_shape
from evalcluster.execution.ray.cluster import RayCluster
from evalcluster.models.weights import fetch_weights
from evalcluster.training.folder import ModelFolder, TrainStep
from evalcluster.training.job import TrainingJob

_RESTARTS = 2


def run_training(
    job: TrainingJob,
    folder: ModelFolder,
    cluster: RayCluster,
    announce: Callable[[str], None],
    on_step: Callable[[TrainStep], None],
) -> None:
    announce("waiting for Ray")
    from evalcluster.execution.ray.train_run import stream_training

    if cluster.embedded:
        try:
            fetch_weights(job.model)
        except UsageError as error:
            raise ModelError(error) from error
    for restarts_left in reversed(range(_RESTARTS + 1)):
        # Afresh each time, since a node may be gone.
        shape = training_shape(job.model, cluster.nodes(), job.batch_size)
        resuming = f", to go on from step {folder.steps_saved}" * bool(folder.steps_saved)
        announce(f"loading on {shape}{resuming}")
        start, timeout = folder.latest_checkpoint(), cluster.settings.timeout
        try:
            with closing(stream_training(job, shape, start, timeout)) as stream:
                for event in stream:
                    on_step(event) if isinstance(event, TrainStep) else folder.keep(event)
        except WorkerLostError:
            if not restarts_left:
                raise
            log_exception(f"The training of {job.model.name} starts again.")
        else:
            return
