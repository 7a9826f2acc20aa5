"""The actor: runs modes on its model's engine, and returns the calls that it made."""

import asyncio
import gc
import os
import pickle
import tempfile
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pydantic import SecretStr
from ray.util.queue import Queue

from evalcluster.calls import Reply, Request, key_of
from evalcluster.config.model import Model
from evalcluster.engines.base import Engine, engine_class
from evalcluster.errors import EngineCrashError, ModelError, describe, log_exception
from evalcluster.execution.dispatcher import Dispatcher
from evalcluster.execution.ray.shipped_files import ShippedFiles, on_this_node
from evalcluster.execution.replay import KnownReplies
from evalcluster.items import Item
from evalcluster.plan.cell import Cell
from evalcluster.store.schemas import CALLS

# One row is one batch, both ways, so Ray Data can neither split batches nor merge them.
INPUT = pa.schema([("tasks", pa.large_binary())])
CALLS_BY_CELL = pa.schema(
    [*CALLS, ("cell", pa.string()), ("characters", pa.int64()), ("cost", pa.float64())]
)
OUTPUT = pa.schema(
    [
        ("calls", pa.list_(pa.struct(CALLS_BY_CELL))),
        ("failure", pa.string()),
        ("finished_tasks", pa.int64()),
    ]
)


class WorkItem(NamedTuple):
    cell: str
    item: Item
    known: KnownReplies


@dataclass(frozen=True, kw_only=True)
class WorkerSpec:
    """What each of a pool's replicas is started with."""

    model: Model
    #: A plug-in's class comes from the driver, where it may be all that defines it.
    plugin: type[Engine] | None
    cells: Sequence[Cell]
    #: The most that it may spend.
    cap: float | None
    secrets: Mapping[str, SecretStr]
    shipped_files: ShippedFiles | None
    #: Where crashes are being traced, it is told the cell and id of each task that starts.
    witness: Queue | None = None


class Worker:
    def __init__(self, spec: WorkerSpec) -> None:
        gc.set_threshold(50_000)  # Calls in flight are many objects, and almost none is garbage.
        model, self._scratch = spec.model, tempfile.TemporaryDirectory(prefix="evalcluster")
        os.environ.update({name: s.get_secret_value() for name, s in spec.secrets.items()})
        self._cells = {cell.name: cell for cell in spec.cells}
        self._witness = spec.witness
        self._dispatcher: Dispatcher | None = None
        # Failures travel as data, since Ray would bury their message in its own.
        self._failure: str | None = None
        started = time.monotonic()
        try:
            model = on_this_node(model, spec.shipped_files, Path(self._scratch.name))
            self._dispatcher = Dispatcher((spec.plugin or engine_class(model))(model), spec.cap)
        except Exception as error:
            log_exception(f"Cannot load {model.name}.")
            self._failure = f"It could not load. {describe(error)}"
        else:  # For the log.
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            print(
                f"{model.name} loaded in {time.monotonic() - started:.1f} s, at {now}", flush=True
            )

    async def __call__(self, batch: pa.Table) -> AsyncIterator[pa.Table]:
        dispatcher, finished = self._dispatcher, 0
        if dispatcher and not self._failure:
            tasks: list[WorkItem] = pickle.loads(batch["tasks"][0].as_py())
            if self._witness is not None:
                await self._witness.put_async([(task.cell, task.item.id) for task in tasks])
            finished = sum(await asyncio.gather(*(self._run(task, dispatcher) for task in tasks)))
        if dispatcher and self._failure:
            await dispatcher.settle()
        rows = dispatcher.collect() if dispatcher else []
        yield pa.table([[rows], [self._failure], [finished]], schema=OUTPUT)

    def __del__(self) -> None:
        # Ray Data drops its callable before the actor exits, and has no other hook.
        if self._dispatcher:
            self._dispatcher.engine.close()
        self._scratch.cleanup()

    async def _run(self, task: WorkItem, dispatcher: Dispatcher) -> bool:
        """Whether it got to its end."""

        async def ask(model: Model, *requests: Request) -> list[Reply]:
            keys = [(model.fingerprint, key_of(request)) for request in requests]
            if missing_calls := {
                k: r for k, r in zip(keys, requests, strict=True) if k not in task.known
            }:
                if model.name != dispatcher.engine.model.name or self._failure:
                    raise _DeferredCallError
                sent = (
                    dispatcher.send(task.cell, key, one) for (_, key), one in missing_calls.items()
                )
                task.known.update(zip(missing_calls, await asyncio.gather(*sent), strict=True))
            return [task.known[key] for key in keys]

        cell = self._cells[task.cell]
        try:
            with suppress(_DeferredCallError):
                await cell.mode.judge(task.item, cell, ask)
                return True
        except EngineCrashError:
            log_exception("The engine crashed, so this worker makes way for another.")
            try:
                self.__del__()
            finally:
                os._exit(1)
        except ModelError as error:
            if not self._failure:
                log_exception("The engine failed.")
                self._failure = describe(error)
        except Exception:
            # The calls are kept, and the driver meets the same fault when it replays them.
            log_exception(f"Item {task.item.id} of {task.cell} failed.")
        return False


class _DeferredCallError(Exception):
    """The task's next call is for another model's stage, or for a rerun."""
