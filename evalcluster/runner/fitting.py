"""A course on Ray Train, as a stream of news with a watchdog."""

import os
import tempfile
import time
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.queue import Empty, Queue

from evalcluster.engines.base import ON_LOOPBACK
from evalcluster.errors import ModelError, describe, log_exception
from evalcluster.runner.placement import Shape
from evalcluster.training.course import Course
from evalcluster.training.folder import Files, Finished, News

_TICK_SECONDS = 1.0
_MOST_WAITING = 4


class WorkerLostError(ModelError):
    """Another try may get further."""


def stream_training(
    course: Course, shape: Shape, start: Files, timeout: float
) -> Generator[News, None, None]:
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    with ExitStack() as stack:
        mailbox = Queue(_MOST_WAITING, actor_options={"num_cpus": 0, "label_selector": here})
        stack.callback(mailbox.shutdown, force=True)
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="evalcluster"))
        # Ray Train has no way to stop a run, but its actors end with the process that owns them.
        owner: Any = ray.remote(num_cpus=0, label_selector=here)(_Owner).remote()
        stack.callback(ray.kill, owner)
        fitting = owner.fit.remote(course, shape, [ray.put(start)], mailbox, scratch)
        yield from _watched(mailbox, fitting, timeout)


def _watched(mailbox: Queue, fitting: Any, timeout: float) -> Generator[News, None, None]:
    deadline, news = time.monotonic() + timeout, None
    while not isinstance(news, Finished):
        ended, _ = ray.wait([fitting], timeout=0)
        try:
            news = mailbox.get(timeout=_TICK_SECONDS)
        except Empty:
            if ended:
                _raise_for(fitting)
            if time.monotonic() > deadline:
                raise ModelError(
                    f"It made no step for {timeout:g} s. If it is only slow, raise cluster.timeout."
                ) from None
            continue
        if isinstance(news, ModelError):
            raise news
        deadline = time.monotonic() + timeout
        yield news


def _raise_for(fitting: Any) -> None:
    try:
        ray.get(fitting)
    except (RayError, RuntimeError) as error:
        raise WorkerLostError("A worker died, and the restarts are used up.") from error
    raise ModelError("Its training ended without a model.")


class _Owner:
    def fit(
        self, course: Course, shape: Shape, start: list[Any], mailbox: Queue, scratch: str
    ) -> None:
        """`start` is a reference in a list, so that only the workers fetch it."""
        from ray.train.backend import Backend, BackendConfig
        from ray.train.v2.api.config import RunConfig, ScalingConfig
        from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

        class SharingGpus(Backend):
            share_cuda_visible_devices = True  # NCCL must see the node's other GPUs.

        class JoinedByWorkers(BackendConfig):
            backend_cls = SharingGpus

        DataParallelTrainer(
            lambda: _work(course, ray.get(start[0]), mailbox),
            backend_config=JoinedByWorkers(),
            scaling_config=ScalingConfig(
                num_workers=shape.replicas,
                use_gpu=bool(shape.gpus),
                resources_per_worker={"CPU": shape.cpus, "GPU": shape.gpus},
            ),
            run_config=RunConfig(  # type: ignore[arg-type]
                name=course.model.name,
                storage_path=scratch,
                worker_runtime_env={"env_vars": shape.environment},
            ),
        ).fit()


def _work(course: Course, start: Files, mailbox: Queue) -> None:
    """Failures travel as data, since Ray would bury their message in its own."""
    from torch.distributed import DistError

    try:
        from evalcluster.training.loop import fit

        with tempfile.TemporaryDirectory(prefix="evalcluster") as scratch:
            fit(course, _join_group(Path(scratch)), start, Path(scratch), mailbox.put)
    except Exception as error:
        log_exception(f"Cannot train {course.model.name}.")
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
