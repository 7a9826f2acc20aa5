"""This module runs a loaded judge's engine on a thread with its own event loop.

An engine belongs to one loop. The caller's cannot be it, since the caller may have none, or a new
one for each call, or one that is already running, as in a notebook.
"""

import asyncio
import dataclasses
import os
import threading
import warnings
import weakref
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from evalcluster.calls import Reply, Request, key_of
from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import Engine, engine_class
from evalcluster.errors import ModelError, describe, log_exception
from evalcluster.execution.dispatcher import CallDispatcher
from evalcluster.items import Item
from evalcluster.judges.base import ModelCaller
from evalcluster.privacy import no_telemetry
from evalcluster.redaction import redact

T = TypeVar("T")

_ITEMS_IN_FLIGHT = 256
_SECONDS_TO_STOP = 5.0
# Engines change the environment while they are created, so only one is created at a time.
_creating = threading.Lock()


class EngineThread:
    """An engine thread creates a model's engine at the first call, and keeps it until closed.

    It may be used from any thread. A copy in another process creates an engine of its own.
    """

    def __init__(self, model: ModelSettings) -> None:
        self._model, self._lock = model, threading.Lock()
        self._running: _RunningEngine | None = None

    def __reduce__(self) -> tuple[type, tuple[ModelSettings]]:
        return type(self), (self._model,)

    def submit(
        self, judge: Callable[[Item, ModelCaller], Awaitable[T]], items: Sequence[Item]
    ) -> Future[list[T]]:
        """Start to judge the items, and return the future of their results, in the same order."""
        with self._lock:
            if not (self._running and self._running.process == os.getpid()):
                self._running = _RunningEngine(self._model)
                self._finalizer = weakref.finalize(self, self._running.stop)
            running = self._running
            return asyncio.run_coroutine_threadsafe(running.judge_all(judge, items), running.loop)

    def close(self) -> None:
        """Release the engine and its thread. A later call starts them again."""
        with self._lock:
            if self._running:
                self._running = None
                self._finalizer()


class _RunningEngine:
    """This class holds a thread's loop and engine. Only that thread touches the engine."""

    def __init__(self, model: ModelSettings) -> None:
        self.process, self.loop = os.getpid(), asyncio.new_event_loop()
        self._model = model
        #: Each future asks the thread for its engine, and None asks it to stop.
        self._requests = asyncio.Queue[asyncio.Future[Engine] | None]()
        self._engine: Engine | None = None
        self._warned = set[str]()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self.process == os.getpid():
            self.loop.call_soon_threadsafe(self._requests.put_nowait, None)
            if threading.current_thread() is not self._thread:
                self._thread.join(_SECONDS_TO_STOP)

    async def judge_all(
        self, judge: Callable[[Item, ModelCaller], Awaitable[T]], items: Sequence[Item]
    ) -> list[T]:
        if not items:
            return []
        if not (engine := self._engine):
            self._requests.put_nowait(created := self.loop.create_future())
            engine = await created
        # A dispatcher remembers its calls, so a lasting one would never retry a call that failed.
        dispatcher = CallDispatcher(engine, cost_cap=None)

        async def call(model: ModelSettings, *requests: Request) -> list[Reply]:
            sent = (dispatcher.send(model.name, key_of(request), request) for request in requests)
            replies = await asyncio.gather(*sent)
            dispatcher.collect()
            return [dataclasses.replace(r, error=r.error and redact(r.error)) for r in replies]

        results: dict[int, T] = {}
        waiting = enumerate(items)

        async def work() -> None:
            for position, item in waiting:
                results[position] = await judge(item, call)

        workers = [asyncio.create_task(work()) for _ in items[:_ITEMS_IN_FLIGHT]]
        try:
            await asyncio.gather(*workers)
        except ModelError as error:
            if self._engine is engine:  # An engine that has given up never tries again.
                self._close_engine()
            raise ModelError(f"Model {self._model.name}: {describe(error)}") from None
        finally:
            unfinished: list[asyncio.Task[Any]] = [*workers, *dispatcher.calls_in_flight()]
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
        for warning in sorted({*engine.warnings} - self._warned):
            self._warned.add(warning)
            warnings.warn(f"{self._model.name}: {warning}", stacklevel=1)
        return [results[position] for position in range(len(items))]

    def _provide(self, request: asyncio.Future[Engine]) -> None:
        if request.cancelled():
            return
        try:
            with _creating, no_telemetry():
                self._engine = self._engine or engine_class(self._model)(self._model)
        except (Exception, SystemExit) as error:
            log_exception(f"Cannot load {self._model.name}.")
            message = f"Model {self._model.name} could not load. {describe(error)}"
            request.set_exception(ModelError(message))
        else:
            request.set_result(self._engine)

    def _close_engine(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.close()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            asyncio.set_event_loop(self.loop)
            try:
                # As in a run, the loop pauses while an engine is created, which may run a loop.
                while request := runner.run(self._requests.get()):
                    self._provide(request)
            finally:
                self._close_engine()
