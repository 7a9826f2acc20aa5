"""This module keeps engines loaded between jobs, for a command that runs many small ones."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future

from evalcluster.calls import Reply, Request
from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import Engine
from evalcluster.errors import log_exception

EngineFactory = Callable[[ModelSettings], Engine]

_SECONDS_TO_STOP = 30.0


class ResidentEngines:
    """Resident engines outlast their jobs. Of those that use a GPU, only the latest is kept."""

    def __init__(self, new_loop: Callable[[], asyncio.AbstractEventLoop]) -> None:
        self._new_loop = new_loop
        self._threads: dict[str, _EngineThread] = {}
        self._on_gpu: str | None = None

    def holds(self, model: ModelSettings) -> bool:
        return model.fingerprint in self._threads

    def lend(
        self,
        model: ModelSettings,
        create: EngineFactory,
        uses_gpu: bool,
        free_memory: Callable[[], None],
    ) -> Engine:
        """Return an engine for one job, and load the model only if it is not loaded yet."""
        key = model.fingerprint
        if uses_gpu and self._on_gpu != key:
            if self._on_gpu in self._threads:
                self._threads.pop(self._on_gpu).stop()
                free_memory()
            self._on_gpu = key
        if key not in self._threads:
            self._threads[key] = _EngineThread(model, create, self._new_loop())
        return _LentEngine(model, self._threads[key])

    def close(self) -> None:
        while self._threads:
            self._threads.popitem()[1].stop()


class _EngineThread:
    """An engine belongs to one event loop, so this class gives it one that outlasts any job's."""

    def __init__(
        self, model: ModelSettings, create: EngineFactory, loop: asyncio.AbstractEventLoop
    ) -> None:
        self.loop, self._stopping = loop, asyncio.Event()
        created = Future[None]()
        self._thread = threading.Thread(
            target=self._run, args=(model, create, created), daemon=True
        )
        self._thread.start()
        created.result()

    def stop(self) -> None:
        self.loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(_SECONDS_TO_STOP)

    def _run(self, model: ModelSettings, create: EngineFactory, created: Future[None]) -> None:
        asyncio.set_event_loop(self.loop)
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            try:
                self.engine = create(model)
            except BaseException as error:  # A plug-in may call sys.exit.
                created.set_exception(error)
                return
            created.set_result(None)
            runner.run(self._stopping.wait())
            try:
                self.engine.close()
            except Exception:
                log_exception(f"The engine of {model.name} failed to close.")
            del self.engine


class _LentEngine(Engine):
    """A lent engine passes a job's requests to a resident one. Closing it unloads nothing."""

    def __init__(self, model: ModelSettings, thread: _EngineThread) -> None:
        super().__init__(model)
        self._thread, self.warnings = thread, thread.engine.warnings

    async def reply(self, request: Request) -> Reply:
        reply = self._thread.engine.reply(request)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(reply, self._thread.loop))
