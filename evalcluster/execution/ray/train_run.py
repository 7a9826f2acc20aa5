"""This module runs one attempt at training on Ray Train, and streams its steps and checkpoints."""

import os
import tempfile
import threading
import time
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import ray
from pydantic import SecretStr
from ray.actor import ActorHandle
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.config import RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Empty, Queue

from evalcluster.engines.base import ON_LOOPBACK
from evalcluster.errors import ModelError, WorkerLostError, describe, log_exception
from evalcluster.execution.placement import ReplicaPoolSizing
from evalcluster.execution.ray.cluster import this_node
from evalcluster.execution.ray.internals import find_free_port, on_train_controller_start
from evalcluster.models.servers import set_secrets
from evalcluster.models.weights import hub_secrets
from evalcluster.training.folder import FileContents, TrainEvent, TrainingFinishedEvent
from evalcluster.training.job import TrainingJob

_TICK_SECONDS = 1.0
_MOST_QUEUED_EVENTS = 4
# Ray Train may be waiting for its GPUs, which it does for a minute at a time.
_SECONDS_TO_STOP = 90


def stream_training(
    job: TrainingJob, shape: ReplicaPoolSizing, start: FileContents, timeout: float
) -> Generator[TrainEvent, None, None]:
    """Train from the checkpoint `start`, and yield each step and checkpoint as it arrives.

    Raise ModelError if no event arrives for `timeout` seconds.
    """
    with (
        tempfile.TemporaryDirectory(prefix="evalcluster") as scratch,
        closing(_TrainingThread(job, shape, start, scratch)) as run,
    ):
        deadline, event = time.monotonic() + timeout, None
        while not isinstance(event, TrainingFinishedEvent):
            ended = not run.is_alive()
            if isinstance(event := run.next_event(), ModelError):
                raise event
            if event:
                yield event
                deadline = time.monotonic() + timeout
            elif ended:
                raise WorkerLostError("A worker died, and its restarts are used up.")
            elif time.monotonic() > deadline:
                raise ModelError(
                    f"The training made no step for {timeout:g} s. "
                    "If it is only slow, raise cluster.timeout."
                )


class _TrainingThread(threading.Thread):
    """This thread runs Ray Train's blocking `fit`, and receives the training workers' events.

    On the main thread, `fit` would intercept Ctrl-C before evalcluster could handle it.
    """

    def __init__(
        self, job: TrainingJob, shape: ReplicaPoolSizing, start: FileContents, scratch: str
    ) -> None:
        super().__init__(daemon=True)
        events = Queue(
            _MOST_QUEUED_EVENTS, actor_options={"num_cpus": 0, "label_selector": this_node()}
        )
        self._controller: Any = None
        self._closing = False
        self._events = events
        stored = self._stored = ray.put(start)
        secrets = hub_secrets(job.model)
        self._trainer = DataParallelTrainer(
            lambda: _train_on_worker(job, secrets, ray.get(stored), events),
            backend_config=_GpuVisibilityBackendConfig(),
            scaling_config=ScalingConfig(
                num_workers=shape.replicas,
                use_gpu=bool(shape.gpus),
                resources_per_worker={"CPU": shape.cpus, "GPU": shape.gpus},
            ),
            run_config=RunConfig(  # type: ignore[arg-type]
                name=job.model.name,
                storage_path=scratch,
                worker_runtime_env={"env_vars": shape.environment},
                callbacks=[on_train_controller_start(lambda: _send_own_handle(events))],
            ),
        )
        self.start()

    def run(self) -> None:
        try:
            self._trainer.fit()
        except Exception:
            if not self._closing:
                log_exception("Ray Train's run has failed.")

    def next_event(self) -> Any:
        """Return the training workers' next event, or None if none arrives within a second.

        The queue also delivers the handle of Ray Train's controller actor. That handle is saved for
        `close`, and None is returned.
        """
        with suppress(Empty):
            if not isinstance(event := self._events.get(timeout=_TICK_SECONDS), ActorHandle):
                return event
            self._controller = event
        return None

    def close(self) -> None:
        """Abort the training, and wait a limited time for this thread to end.

        The abort is sent to Ray Train's controller actor, because only that actor can release the
        training workers' GPUs.
        """
        self._closing, deadline = True, time.monotonic() + _SECONDS_TO_STOP
        while self.is_alive() and time.monotonic() < deadline:
            if self._controller:
                self._controller.abort.remote()
            self.next_event()
        self._events.shutdown(force=True)


def _send_own_handle(events: Queue) -> None:
    """Put the handle of the current Ray actor on `events`, for the driver to receive.

    This runs inside Ray Train's controller actor. The driver needs that handle to abort the
    training, because Ray Train has no public way to stop a run.
    """
    events.put(ray.get_runtime_context().current_actor)


class _GpuVisibilityBackend(Backend):
    """This Ray Train backend lets each worker see its node's other GPUs, as NCCL needs."""

    share_cuda_visible_devices = True


class _GpuVisibilityBackendConfig(BackendConfig):
    """This Ray Train config selects the backend that lets a worker see its node's other GPUs."""

    backend_cls = _GpuVisibilityBackend


def _train_on_worker(
    job: TrainingJob, secrets: Mapping[str, SecretStr], start: FileContents, events: Queue
) -> None:
    """Run the training loop on one Ray Train worker, starting from the checkpoint `start`.

    Progress is put on `events`. So is any error, because Ray would bury the message of a raised one
    in its own traceback.
    """
    from torch.distributed import DistError

    set_secrets(secrets)
    try:
        from evalcluster.training.loop import fit

        with tempfile.TemporaryDirectory(prefix="evalcluster") as scratch:
            fit(job, _join_group(Path(scratch)), start, Path(scratch), events.put)
    except Exception as error:
        log_exception(f"Cannot train {job.model.name}.")
        # Gloo raises a bare RuntimeError when a peer is gone.
        peer_lost = isinstance(error, DistError) or "gloo" in str(error)
        events.put((WorkerLostError if peer_lost else ModelError)(describe(error)))


def _join_group(scratch: Path) -> int:
    """Join this training worker to the torch process group, and return the number of workers.

    Torch's TCP rendezvous would open a port on every network interface. So if all the workers are
    on one node, they find each other through a file in `scratch` instead.
    """
    import torch
    from ray.train import get_context
    from ray.train.collective import broadcast_from_rank_zero
    from ray.train.torch import get_device

    context = get_context()
    size: int = context.get_world_size()
    rank = context.get_world_rank()
    if size == 1:
        return size
    if context.get_local_world_size() == size:
        os.environ.update(ON_LOOPBACK)
        place = (scratch / "group").as_uri()
    else:
        address = ray.util.get_node_ip_address()
        os.environ["MASTER_ADDR"] = broadcast_from_rank_zero(address)
        place = f"tcp://{f'[{address}]' if ':' in address else address}:{find_free_port()}"
    os.environ.update(
        RANK=str(rank),
        WORLD_SIZE=str(size),
        LOCAL_RANK=str(context.get_local_rank()),
        LOCAL_WORLD_SIZE=str(context.get_local_world_size()),
    )
    if on_gpu := torch.cuda.is_available():
        torch.cuda.set_device(get_device())
    torch.distributed.init_process_group(
        "nccl" if on_gpu else "gloo", broadcast_from_rank_zero(place), world_size=size, rank=rank
    )
    return size
