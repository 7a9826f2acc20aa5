"""This module defines the worker, which runs cells' modes on items with one replica of a model.

The local executor and the Ray executor both use it.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from evalcluster.calls import Reply, Request, key_of
from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import Engine
from evalcluster.errors import EngineCrashError, ModelError, describe, log_exception
from evalcluster.execution.dispatcher import CallDispatcher
from evalcluster.execution.first_items import FirstItems
from evalcluster.execution.pending import ItemToJudge
from evalcluster.execution.unread_replies import WatchedCell, is_paid
from evalcluster.plan.cell import Cell
from evalcluster.store.schemas import CALLS

#: A worker's calls have the stored columns, and three more that only feed the running counts.
CALLS_BY_CELL = pa.schema(
    [*CALLS, ("cell", pa.string()), ("characters", pa.int64()), ("cost", pa.float64())]
)


class EngineWorker:
    """An engine worker judges items on one engine, and buffers finished calls for collection."""

    def __init__(
        self,
        model_name: str,
        create_engine: Callable[[], Engine],
        cells: Sequence[Cell],
        cost_cap: float | None,
    ) -> None:
        #: This says why the model cannot go on. A failure is kept as text and not raised, because
        #: the calls made so far must still be collected, and Ray would bury the message.
        self.failure: str | None = None
        self._cells = {cell.name: cell for cell in cells}
        self._dispatcher: CallDispatcher | None = None
        self._first_items = FirstItems()
        self.load_seconds = 0.0
        self.warnings: Sequence[str] = ()
        started = time.monotonic()
        try:
            engine = create_engine()
            self._dispatcher, self.warnings = CallDispatcher(engine, cost_cap), engine.warnings
        except (Exception, SystemExit) as error:
            log_exception(f"Cannot load {model_name}.")
            self.failure = f"The model could not load. {describe(error)}"
        else:
            for cell in cells:
                judge = cell.judge.model
                if judge.name == model_name and cell.prompt_builder and is_paid(judge):
                    self._cells[cell.name] = WatchedCell.of(cell, self._dispatcher.has_sent)
            # This line goes to the run's log.
            self.load_seconds = time.monotonic() - started
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            print(f"{model_name} loaded in {self.load_seconds:.1f} s, at {now}", flush=True)

    @property
    def stopped_cells(self) -> dict[str, str]:
        """Return why each cell was stopped, by its name. The model's other cells go on."""
        watched = (cell for cell in self._cells.values() if isinstance(cell, WatchedCell))
        return {cell.name: why for cell in watched if (why := cell.first_replies.failure)}

    async def run(self, work: ItemToJudge) -> bool:
        """Run a cell's mode on one item, sending each call with no known reply to the engine.

        Return True if the mode finished the item, and False if it stopped early, after an error or
        at a call to another model. An EngineCrashError propagates to the executor, which decides
        whether to restart the engine.
        """
        cell = self._cells[work.cell]
        if work.is_untried:
            async with self._first_items.turn(work.item.id):
                self.failure = self.failure or self._first_items.failure
                return await self._judge(cell, work)
        if not isinstance(cell, WatchedCell):
            return await self._judge(cell, work)
        async with cell.first_replies.turn():
            return not cell.first_replies.failure and await self._judge(cell, work)

    async def _judge(self, cell: Cell, work: ItemToJudge) -> bool:
        if self.failure or not (dispatcher := self._dispatcher):
            return False

        async def ask(model: ModelSettings, *requests: Request) -> list[Reply]:
            keys = [(model.fingerprint, key_of(request)) for request in requests]
            missing = {k: r for k, r in zip(keys, requests, strict=True) if k not in work.known}
            if missing:
                if model.name != dispatcher.model.name or self.failure:
                    raise _DeferredCallError
                sent = (dispatcher.send(work.cell, key, r) for (_, key), r in missing.items())
                work.known.update(zip(missing, await asyncio.gather(*sent), strict=True))
                self._first_items.count(work.known[key] for key in missing)
            return [work.known[key] for key in keys]

        try:
            with suppress(_DeferredCallError):
                await cell.mode.judge(work.item, cell, ask)
                return True
        except EngineCrashError:
            raise
        except ModelError as error:
            if not self.failure:
                log_exception("The engine failed.")
                self.failure = describe(error)
        except Exception:
            # The item's calls are kept, and the driver meets the same fault when it replays them.
            log_exception(f"Item {work.item.id} of {work.cell} failed.")
        return False

    def has_calls_in_flight(self) -> bool:
        return bool(self._dispatcher and self._dispatcher.calls_in_flight())

    async def wait_for_calls(self) -> None:
        """Wait for the calls in flight to end, so that replies which may be billed are not lost."""
        while self._dispatcher and (calls := self._dispatcher.calls_in_flight()):
            await asyncio.wait(calls)

    def collect(self) -> list[dict[str, Any]]:
        """Remove and return a row for each call that has ended since this method was last called.

        A row has the columns that the store keeps for a call, and also the name of its cell, its
        prompt's length in characters, and its cost.
        """
        return self._dispatcher.collect() if self._dispatcher else []

    def close(self) -> None:
        """Close the engine so that its memory can be freed. `collect` still works afterwards."""
        if self._dispatcher:
            self._dispatcher.close()


class _DeferredCallError(Exception):
    """This error stops a worker's work on an item whose next call it must not make.

    Either the call is to another model, and is made in a later stage, or the worker's own model has
    failed, and the call is left for a rerun.
    """
