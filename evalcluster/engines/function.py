"""The function engine calls a Python function of the user's, and stores its result as text."""

import asyncio
import inspect
import json
import math
import queue
import threading
import traceback
from concurrent.futures import Future
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial
from typing import Any

from evalcluster.calls import Invoke, Reply, Request, Status
from evalcluster.completions import read_saved_response
from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import Engine, EngineTraits
from evalcluster.errors import ModelError, describe, log_exception, printable
from evalcluster.functions.loading import Function, function_of
from evalcluster.functions.signature import is_async
from evalcluster.redaction import redact

_FRAMES_SHOWN = 12
_LONGEST_TRACEBACK = 4000


class FunctionEngine(Engine):
    """A function engine runs `concurrency` calls of a function at once.

    An async function runs on the worker's event loop, and a plain one on threads that stay the same
    for the whole job, since a connection that it opens may belong to one thread.
    """

    traits = EngineTraits(holds_model=False, uses_gpu=False)

    def __init__(self, model: ModelSettings, function: Function | None = None) -> None:
        super().__init__(model)
        self._function = function_of(model) if function is None else function
        #: The traceback of the first exception is shown to the user. The log has every one.
        self.warnings: list[str] = []
        concurrency = int(model.engine_args.get("concurrency", 1))
        self._slots = asyncio.Semaphore(concurrency)
        self._threads = None if is_async(self._function) else _DaemonThreads(concurrency)

    async def reply(self, request: Request) -> Reply:
        assert isinstance(request, Invoke)
        call = partial(self._function, **request.arguments)
        async with self._slots:
            try:
                value, error = await self._threads.run(call) if self._threads else (call(), None)
                if error:
                    raise error
                return _reply_of(await value if inspect.isawaitable(value) else value)
            except ModelError:
                raise
            except (Exception, SystemExit, asyncio.CancelledError) as failure:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                return self._failed(failure)

    def close(self) -> None:
        if self._threads:
            self._threads.close()

    def _failed(self, error: BaseException) -> Reply:
        log_exception(f"{self.model.path} failed.")
        if not self.warnings:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_globals.get("__name__") == __name__:
                frames = frames.tb_next
            lines = traceback.format_exception(type(error), error, frames, -_FRAMES_SHOWN)
            text = printable(redact("".join(lines).rstrip()))[-_LONGEST_TRACEBACK:]
            self.warnings.append(f"Its first failure was this.\n{text}")
        return Reply(status=Status.ERROR, error=_storable(describe(error)))


class _DaemonThreads:
    """These threads run calls in turn. A call that hangs does not keep Python from exiting."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._calls: queue.SimpleQueue[tuple[Function, Future[Any]] | None] = queue.SimpleQueue()
        for _ in range(count):
            threading.Thread(target=self._work, daemon=True).start()

    async def run(self, call: Function) -> tuple[Any, BaseException | None]:
        """Return the call's value, or else its exception, which a future may refuse to hold."""
        outcome = Future[tuple[Any, BaseException | None]]()
        self._calls.put((call, outcome))
        return await asyncio.wrap_future(outcome)

    def close(self) -> None:
        for _ in range(self._count):
            self._calls.put(None)

    def _work(self) -> None:
        for call, outcome in iter(self._calls.get, None):
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result((call(), None))
                except BaseException as error:
                    outcome.set_result((None, error))


def _reply_of(returned: Any) -> Reply:
    """Return what a function returned as the text that a file's cell would hold."""
    value = _plain(returned)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return Reply()
    if saved := read_saved_response(value):
        return Reply(status=saved.status, text=saved.text, error=saved.error)
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, default=_plain)
    return Reply(text=_storable(value))


def _plain(value: Any) -> Any:
    """Return a value as one of JSON's types, or raise a TypeError."""
    if isinstance(value, Enum):
        return _plain(value.value)
    if value is None or isinstance(value, str | int | float | list | dict):
        return value
    if isinstance(value, Decimal | Fraction):
        return float(value)
    if hasattr(value, "tolist"):  # This is a number or an array of NumPy's or torch's.
        return value.tolist()
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    raise TypeError(
        f"The function returned a {type(value).__name__}. It must return a verdict, a score, text "
        "or a dict, such as that object's value or score."
    )


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
