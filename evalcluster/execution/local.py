"""The local executor runs each model's worker on a thread of this process, without Ray."""

import asyncio
import gc
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from evalcluster.config.model import ModelSettings
from evalcluster.config.settings import ClusterSettings
from evalcluster.engines.base import Engine, EngineTraits, engine_class, traits_of
from evalcluster.errors import EngineCrashError, ModelError, describe, log_exception
from evalcluster.execution.executor import Announcer, Executor, WorkerPool
from evalcluster.execution.pending import CellsWithItems, ItemToJudge, ModelStageJob, PendingWork
from evalcluster.execution.placement import NodeResources, ReplicaPoolSizing, shape_of
from evalcluster.execution.resident import ResidentEngines
from evalcluster.execution.runner import SweepRunner
from evalcluster.execution.worker import CALLS_BY_CELL, EngineWorker
from evalcluster.models.resolve import loads_checkpoint
from evalcluster.plan.capacity import count_cpus, count_gpus
from evalcluster.store.calls import CallStore

# A pool queues at least this many items, so that it stays busy while the driver commits or logs.
_FEWEST_QUEUED_ITEMS = 1024
# A thread that has not stopped after this long is abandoned, since a thread cannot be killed.
_SECONDS_TO_STOP = 5.0
_SECONDS_TO_CREATE_CLIENT = 10.0


def run_locally(
    sweep: CellsWithItems,
    call_store: CallStore,
    *,
    max_cost: float | None = None,
    engine: type[Engine] | None = None,
) -> dict[str, str]:
    """Make a sweep's missing calls in this process, and return why each failed model failed.

    If `engine` is given, it answers for every model, in place of the model's own engine.
    """
    with LocalExecutor(engine=engine) as executor:
        runner = SweepRunner(call_store, executor, max_cost)
        return runner.run(PendingWork(sweep, call_store), listeners=())


class LocalExecutor(Executor):
    """The local executor runs one replica of each model in this process.

    Engines that only call an API run side by side, and engines that hold a model take turns.
    """

    def __init__(
        self, timeout: float = ClusterSettings.timeout, engine: type[Engine] | None = None
    ) -> None:
        """Set up the executor. If `engine` is given, it replaces every model's own engine class.

        A model fails if it gives no result for `timeout` seconds.
        """
        super().__init__(timeout)
        self._engine = engine
        self._has_started = False
        self._latest_client: LocalWorkerPool | None = None
        self._resident: ResidentEngines | None = None

    def keep_models_loaded(self) -> bool:
        self._resident = ResidentEngines(_new_loop)
        self.callback(_free_memory)
        self.callback(self._resident.close)
        return True

    @property
    def on_this_machine(self) -> bool:
        return True

    def has_gpus(self) -> bool:
        return count_gpus() > 0

    def place(self, job: ModelStageJob) -> ReplicaPoolSizing:
        traits = self._traits_of(job.model)
        machine = NodeResources(count_cpus(), count_gpus() if traits.uses_gpu else 0)
        model = replace(job.model, replicas=1)
        shape = shape_of(model, [machine], len(job.cell_items), job.reply_budget, traits)
        return replace(shape, most_replicas=1)  # No other model may be loaded beside this one.

    def fetch_weights(self, model: ModelSettings) -> None:
        if not self._engine:
            super().fetch_weights(model)

    def describe_placement(self, job: ModelStageJob) -> str:
        shape = self.place(job)
        if not self._traits_of(job.model).holds_model:
            return ""
        return "on this machine's GPUs" if shape.gpus else f"on {shape}"

    def start(
        self,
        job: ModelStageJob,
        shape: ReplicaPoolSizing,
        cost_cap: float | None,
        call_store: CallStore,
        announce: Announcer,
    ) -> WorkerPool:
        model, holds_model = job.model, self._traits_of(job.model).holds_model
        if not self._has_started:  # Engines and their libraries may set variables as they load.
            self._has_started = True
            self.callback(_restore_environment, dict(os.environ))
        if self._latest_client:
            # The OpenAI engine hides variables while it is created, and the next may need them.
            self._latest_client.engine_created.wait(_SECONDS_TO_CREATE_CLIENT)
        if self._resident and self._resident.holds(model):
            announce("loaded already")
        else:
            announce(f"loading {self.describe_placement(job)}" if holds_model else "connecting")

        def create_engine() -> Engine:
            if self._resident and holds_model:
                return self._resident.lend(model, self._create_engine, shape.gpus > 0, _free_memory)
            return self._create_engine(model)

        def create_worker() -> EngineWorker:
            return EngineWorker(model.name, create_engine, job.cells, cost_cap)

        items = chain.from_iterable(job.batches(shape.batch_size, call_store))
        pool = LocalWorkerPool(
            create_worker, items, shape.items_in_flight, holds_model, self.timeout, self.wakeup
        )
        self._latest_client = None if holds_model else pool
        return pool

    def _traits_of(self, model: ModelSettings) -> EngineTraits:
        return self._engine.traits if self._engine else traits_of(model)

    def _create_engine(self, model: ModelSettings) -> Engine:
        if self._engine:
            return self._engine(model)
        if loads_checkpoint(model):
            import torch

            # Torch takes a thread for each core of the host, whatever a container's quota allows.
            if torch.get_num_threads() > count_cpus():
                torch.set_num_threads(count_cpus())
        return engine_class(model)(model)


class LocalWorkerPool(WorkerPool):
    """A local worker pool runs one worker in this process, on a thread with its own event loop.

    The caller's thread cannot be used: it may have a running loop already, as in a notebook, and it
    must stay free to store finished calls and to handle Ctrl-C. The caller's thread does fetch the
    work from the iterator `items`, because that reads the store, which the worker's thread must not
    do.
    """

    def __init__(
        self,
        create_worker: Callable[[], EngineWorker],
        items: Iterator[ItemToJudge],
        items_in_flight: int,
        holds_model: bool,
        timeout: float,
        wakeup: threading.Event,
    ) -> None:
        super().__init__(timeout)
        self.engine_created = threading.Event()
        self._items, self._items_in_flight = items, items_in_flight
        self._holds_model, self._wakeup = holds_model, wakeup
        self._queue_length = max(_FEWEST_QUEUED_ITEMS, 4 * items_in_flight)
        self._queue: deque[ItemToJudge] = deque()
        self._all_queued = self._closing = self._stopped = False
        self._worker: EngineWorker | None = None
        self._loop = _new_loop()
        #: This event tells the worker's loop that an item has ended, or that the driver has acted.
        self._changed = asyncio.Event()
        self._fill_queue()
        self._thread = threading.Thread(target=self._run, args=(create_worker,), daemon=True)
        self._thread.start()

    def poll(self) -> Iterator[pa.Table]:
        stopped = self._stopped  # This is read first, so that no call can arrive after the end.
        if worker := self._worker:
            self.warnings, self.stopped_cells = set(worker.warnings), worker.stopped_cells
            if rows := worker.collect():
                self._last_result_at = time.monotonic()
                yield _table_of(rows)
            if stopped and worker.failure:
                raise ModelError(worker.failure)
        self.ended = stopped
        if not stopped:
            self._check_timeout()
            self._fill_queue()

    def close(self) -> None:
        self._closing = True
        self._notify_worker()
        self._thread.join(_SECONDS_TO_STOP)
        if self._holds_model:
            _free_memory()

    def _fill_queue(self) -> None:
        if not self._all_queued and (room := self._queue_length - len(self._queue)):
            items = list(islice(self._items, room))
            self._queue.extend(items)
            self._all_queued = len(items) < room
            self._notify_worker()

    def _notify_worker(self) -> None:
        with suppress(RuntimeError):  # The loop is closed once the worker has ended.
            self._loop.call_soon_threadsafe(self._changed.set)

    def _run(self, create_worker: Callable[[], EngineWorker]) -> None:
        """Create the worker, run the items and close the engine, all on the pool's own thread."""
        asyncio.set_event_loop(self._loop)
        worker = self._worker = create_worker()
        self.load_seconds = worker.load_seconds
        self.engine_created.set()
        self._last_result_at = time.monotonic()
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                try:
                    runner.run(self._run_items(worker))
                finally:
                    worker.close()
        except BaseException as error:  # A plug-in may call sys.exit.
            log_exception("The worker's event loop stopped.")
            worker.failure = worker.failure or f"The engine stopped. {describe(error)}"
        self._stopped = True
        self._wakeup.set()

    async def _run_items(self, worker: EngineWorker) -> None:
        """Run the queued items concurrently, starting another as soon as one ends.

        A slow item therefore never leaves the engine idle. Once the model has failed, no new item
        starts, but the calls in flight are awaited, because they may be billed and should be
        stored.
        """
        running: set[asyncio.Task[None]] = set()

        def on_end(task: asyncio.Task[None]) -> None:
            running.remove(task)
            self._changed.set()

        def start(coroutine: Coroutine[None, None, None]) -> None:
            task = asyncio.create_task(coroutine)
            running.add(task)
            task.add_done_callback(on_end)

        while not self._closing:
            self._changed.clear()
            all_queued = self._all_queued  # This is read first, since the driver sets it last.
            while self._queue and len(running) < self._items_in_flight and not worker.failure:
                start(self._run_item(worker, self._queue.popleft()))
            if not running and (worker.failure or all_queued):
                if not worker.has_calls_in_flight():
                    return
                start(worker.wait_for_calls())  # A failed item can leave its other calls in flight.
            if not all_queued and len(self._queue) < self._queue_length // 2:
                self._wakeup.set()
            await self._changed.wait()

    async def _run_item(self, worker: EngineWorker, item: ItemToJudge) -> None:
        try:
            finished = await worker.run(item)
        except EngineCrashError as error:
            self._closing = True  # A crashed engine may never answer its other calls.
            if not worker.failure:
                log_exception("The engine crashed.")
                worker.failure = (
                    f"The engine crashed ({describe(error)}). With executor=ray, a crashed "
                    "engine is restarted, and only the item that crashes it is lost."
                )
        else:
            self.finished_items += finished


class _DaemonThreadPool(ThreadPoolExecutor):
    """This thread pool runs `asyncio.to_thread` on daemon threads.

    Python waits at exit for an ordinary pool's threads, so one hung call would block Ctrl-C.
    """

    def __init__(self) -> None:
        super().__init__()
        self._slots = threading.Semaphore(self._max_workers)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()

        def run() -> None:
            with self._slots:
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(function(*args, **kwargs))
                    except BaseException as error:
                        future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future


def _new_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_DaemonThreadPool())
    return loop


def _table_of(rows: list[dict[str, Any]]) -> pa.Table:
    try:
        return pa.Table.from_pylist(rows, CALLS_BY_CELL)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        message = f"The engine gave a reply that cannot be stored. {describe(error)}"
        raise ModelError(message) from error


def _free_memory() -> None:
    """Free a closed engine's weights, which reference cycles and torch's GPU cache would keep."""
    gc.collect()
    if (cuda := sys.modules.get("torch.cuda")) and hasattr(cuda, "empty_cache"):
        with suppress(RuntimeError):  # A GPU that has crashed refuses every further call.
            cuda.empty_cache()


def _restore_environment(saved: dict[str, str]) -> None:
    for name in os.environ.keys() - saved.keys():
        del os.environ[name]
    os.environ.update(saved)
