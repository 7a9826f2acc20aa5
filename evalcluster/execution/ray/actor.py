"""This module wraps a worker as the callable that Ray Data runs in each actor of a pool."""

import asyncio
import gc
import os
import pickle
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import ray
from filelock import FileLock
from pydantic import SecretStr
from ray.util.queue import Queue

from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import Engine, engine_class
from evalcluster.errors import EngineCrashError, log_exception
from evalcluster.execution.pending import ItemToJudge
from evalcluster.execution.ray.internals import session_folder
from evalcluster.execution.ray.shipped_files import ModelFileBundle, on_this_node
from evalcluster.execution.worker import CALLS_BY_CELL, EngineWorker
from evalcluster.models.servers import remember_secrets_of, set_secrets
from evalcluster.plan.cell import Cell

# One row holds one whole batch, in both directions, so Ray Data cannot split or merge batches.
INPUT = pa.schema([("items", pa.large_binary())])
OUTPUT = pa.schema(
    [
        ("calls", pa.list_(pa.struct(CALLS_BY_CELL))),
        ("failure", pa.string()),
        ("finished_items", pa.int64()),
        ("load_seconds", pa.float64()),
        ("warnings", pa.list_(pa.string())),
        ("stopped_cells", pa.map_(pa.string(), pa.string())),
    ]
)


@dataclass(frozen=True, kw_only=True)
class RayActorSpec:
    """A Ray actor spec holds the arguments for starting an actor that runs one model replica."""

    model: ModelSettings
    #: A plug-in's class is sent from the driver, because it may be defined nowhere else. So is a
    #: judge's function.
    plugin: Callable[[ModelSettings], Engine] | None
    cells: Sequence[Cell]
    #: One actor may spend at most this many dollars.
    cost_cap: float | None
    secrets: Mapping[str, SecretStr]
    shipped_files: ModelFileBundle | None
    #: While crashes are being traced, this queue is told the cell and id of each item that starts.
    started_items: Queue | None = None


class WorkerActor:
    """This Ray actor runs batches of items on one replica, and exits if its engine crashes."""

    def __init__(self, spec: RayActorSpec) -> None:
        gc.set_threshold(50_000)  # Calls in flight are many objects, and almost none is garbage.
        scratch = self._scratch = tempfile.TemporaryDirectory(prefix="evalcluster")
        set_secrets(spec.secrets)
        remember_secrets_of(spec.model)

        self._gpu_locks = _lock_gpus()

        def create_engine() -> Engine:
            model = on_this_node(spec.model, spec.shipped_files, Path(scratch.name))
            return (spec.plugin or engine_class(model))(model)

        self._started_items = spec.started_items
        self._worker = EngineWorker(spec.model.name, create_engine, spec.cells, spec.cost_cap)

    async def __call__(self, batch: pa.Table) -> AsyncIterator[pa.Table]:
        worker, finished = self._worker, 0
        if not worker.failure:
            items: list[ItemToJudge] = pickle.loads(batch["items"][0].as_py())
            if self._started_items is not None:
                await self._started_items.put_async([(work.cell, work.item.id) for work in items])
            finished = sum(await asyncio.gather(*map(self._run, items)))
        if worker.failure:
            await worker.wait_for_calls()
        row = (worker.collect(), worker.failure, finished, worker.load_seconds, worker.warnings)
        stopped = list(worker.stopped_cells.items())
        yield pa.table([[value] for value in (*row, stopped)], schema=OUTPUT)

    def __del__(self) -> None:
        # Ray Data drops its callable before the actor exits, and has no other hook.
        self._worker.close()
        self._scratch.cleanup()
        self._gpu_locks.close()

    async def _run(self, work: ItemToJudge) -> bool:
        try:
            return await self._worker.run(work)
        except EngineCrashError:
            log_exception("The engine crashed, so this actor exits and Ray starts another.")
            try:
                self.__del__()
            finally:
                os._exit(1)


def _lock_gpus() -> ExitStack:
    """Wait until no earlier actor holds this actor's GPUs, and return the locks that claim them.

    Ray hands a GPU on as soon as it has killed an actor, whose process may still hold its memory.
    """
    node, locks = ray.get_runtime_context().get_node_id(), ExitStack()
    for gpu in ray.get_gpu_ids():
        file = session_folder() / f"evalcluster-{node}-gpu-{gpu}.lock"
        locks.enter_context(FileLock(file, thread_local=False))
    return locks
