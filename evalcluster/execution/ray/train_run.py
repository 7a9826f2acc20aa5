"""A course on Ray Train, as a stream of news with a watchdog."""

import os
import tempfile
import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import ray
from ray.actor import ActorHandle
from ray.train.backend import Backend, BackendConfig
from ray.train.v2._internal.execution.callback import ControllerCallback
from ray.train.v2.api.config import RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Empty, Queue

from evalcluster.engines.base import ON_LOOPBACK
from evalcluster.errors import ModelError, WorkerLostError, describe, log_exception
from evalcluster.execution.placement import PoolShape
from evalcluster.execution.ray.cluster import this_node
from evalcluster.training.folder import FileContents, TrainEvent, TrainFinished
from evalcluster.training.job import TrainingJob

_TICK_SECONDS = 1.0
_MOST_WAITING = 4
# Ray Train may be waiting for its GPUs, which it does for a minute at a time.
_SECONDS_TO_STOP = 90


def stream_training(
    job: TrainingJob, shape: PoolShape, start: FileContents, timeout: float
) -> Generator[TrainEvent, None, None]:
    with (
        tempfile.TemporaryDirectory(prefix="evalcluster") as scratch,
        closing(_TrainingThread(job, shape, start, scratch)) as run,
    ):
        deadline, event = time.monotonic() + timeout, None
        while not isinstance(event, TrainFinished):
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
                    f"It made no step for {timeout:g} s. If it is only slow, raise cluster.timeout."
                )


class _TrainingThread(threading.Thread):
    """On a thread of its own, since `fit` blocks, and on the main one would take over Ctrl-C."""

    def __init__(
        self, job: TrainingJob, shape: PoolShape, start: FileContents, scratch: str
    ) -> None:
        super().__init__(daemon=True)
        mailbox = Queue(_MOST_WAITING, actor_options={"num_cpus": 0, "label_selector": this_node()})
        self._controller: Any = None
        self._closing = False
        self._mailbox = mailbox
        stored = self._stored = ray.put(start)
        self._trainer = DataParallelTrainer(
            lambda: _work(job, ray.get(stored), mailbox),
            backend_config=_SharedGpuBackendConfig(),
            scaling_config=ScalingConfig(
                num_workers=shape.replicas,
                use_gpu=bool(shape.gpus),
                resources_per_worker={"CPU": shape.cpus, "GPU": shape.gpus},
            ),
            run_config=RunConfig(  # type: ignore[arg-type]
                name=job.model.name,
                storage_path=scratch,
                worker_runtime_env={"env_vars": shape.environment},
                callbacks=[_ControllerHandleCallback(mailbox)],  # type: ignore[list-item]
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
        """None after a second without any."""
        with suppress(Empty):
            if not isinstance(event := self._mailbox.get(timeout=_TICK_SECONDS), ActorHandle):
                return event
            self._controller = event
        return None

    def close(self) -> None:
        """Only its controller can give the GPUs back."""
        self._closing, deadline = True, time.monotonic() + _SECONDS_TO_STOP
        while self.is_alive() and time.monotonic() < deadline:
            if self._controller:
                self._controller.abort.remote()
            self.next_event()
        self._mailbox.shutdown(force=True)


class _ControllerHandleCallback(ControllerCallback):
    """Ray Train has no public way to stop a run."""

    def __init__(self, mailbox: Queue) -> None:
        self._mailbox = mailbox

    def after_controller_start(self, train_run_context: Any) -> None:
        self._mailbox.put(ray.get_runtime_context().current_actor)


class _SharedGpuBackend(Backend):
    share_cuda_visible_devices = True  # NCCL must see the node's other GPUs.


class _SharedGpuBackendConfig(BackendConfig):
    backend_cls = _SharedGpuBackend


def _work(job: TrainingJob, start: FileContents, mailbox: Queue) -> None:
    """Failures travel as data, since Ray would bury their message in its own."""
    from torch.distributed import DistError

    try:
        from evalcluster.training.loop import fit

        with tempfile.TemporaryDirectory(prefix="evalcluster") as scratch:
            fit(job, _join_group(Path(scratch)), start, Path(scratch), mailbox.put)
    except Exception as error:
        log_exception(f"Cannot train {job.model.name}.")
        # Gloo raises a bare RuntimeError when a peer is gone.
        peer_lost = isinstance(error, DistError) or "gloo" in str(error)
        mailbox.put((WorkerLostError if peer_lost else ModelError)(describe(error)))


def _join_group(scratch: Path) -> int:
    """Returns its size. Torch's own meeting point listens on every address, so the workers of
    one node meet in a file."""
    import torch
    from ray._common.network_utils import find_free_port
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
