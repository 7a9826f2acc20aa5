"""One model's actor pool on Ray Data, which is polled for its calls, and has a watchdog."""

import dataclasses
import pickle
import queue
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, DataContext, Dataset, Datasource, ReadTask
from ray.data._internal.execution.execution_callback import ExecutionCallback
from ray.data.block import BlockMetadata
from ray.exceptions import ObjectLostError, RayActorError
from ray.util.queue import Queue

from evalcluster.errors import ModelError, WorkerLostError, describe
from evalcluster.execution.placement import PoolShape
from evalcluster.execution.ray.cluster import this_node
from evalcluster.execution.worker import INPUT, Worker, WorkerSpec, WorkItem


class RayPool:
    """A worker that dies is replaced, and its batches are dropped. Ray's own retries would wait
    for ever for a node that is gone, and never get past a row that kills its worker."""

    def __init__(
        self, spec: WorkerSpec, batches: Iterable[list[WorkItem]], shape: PoolShape, timeout: float
    ) -> None:
        self.ended, self.finished_tasks = False, 0
        self._timeout, self._paid = timeout, spec.model.served
        self._failure: str | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="evalcluster")
        self._arrivals: queue.SimpleQueue[pa.Table | Exception | None] = queue.SimpleQueue()
        self._witness = None
        if shape.overlap == shape.batch_size == 1:
            self._witness = Queue(actor_options={"num_cpus": 0, "label_selector": this_node()})
            spec = dataclasses.replace(spec, witness=self._witness)
        dataset = _dataset(
            spec, BatchFileDatasource(Path(self._folder.name, "tasks.arrow"), batches), shape
        )
        self._thread = threading.Thread(target=self._drain, args=(dataset,), daemon=True)
        self._thread.start()
        self._heard = time.monotonic()

    def poll(self) -> Iterator[pa.Table]:
        """The calls that have arrived, without waiting for any."""
        while not self._arrivals.empty():
            arrival, self._heard = self._arrivals.get(), time.monotonic()
            if isinstance(arrival, RayActorError | ObjectLostError):
                raise WorkerLostError("Its worker died.") from arrival
            if isinstance(arrival, Exception):
                raise ModelError(describe(getattr(arrival, "cause", arrival))) from arrival
            if arrival is None:
                self.ended = True
            else:
                yield pa.Table.from_struct_array(arrival["calls"].combine_chunks().flatten())
                self.finished_tasks += arrival["finished_tasks"][0].as_py()
                self._failure = self._failure or arrival["failure"][0].as_py()
        # Calls that were paid for may still be on their way when a failure arrives.
        if self._failure and (self.ended or not self._paid):
            raise ModelError(self._failure)
        if time.monotonic() > self._heard + self._timeout:
            raise ModelError(
                f"It gave no result for {self._timeout:g} s. "
                "If it is only slow, raise cluster.timeout or lower its batch_size."
            )

    def started(self) -> set[tuple[str, str]]:
        """Where items go alone, the cell and id of those that reached a worker. The next one may
        be sent to a worker that has died already."""
        if self._witness is None:
            return set()
        return set().union(*self._witness.get_nowait_batch(self._witness.qsize()))

    def close(self) -> None:
        if self._witness is not None:
            self._witness.shutdown(force=True)
        _StopCallback.stop(self._thread)
        self._folder.cleanup()

    def _drain(self, dataset: Dataset) -> None:
        """On a thread of its own, because iterating can block for ever."""
        try:
            for batch in dataset.iter_batches(
                batch_size=None, batch_format="pyarrow", prefetch_batches=0
            ):
                self._arrivals.put(batch)
        except Exception as error:
            self._arrivals.put(error)
        else:
            self._arrivals.put(None)


def pipeline(
    spool: "BatchFileDatasource",
    worker: type,
    arguments: tuple[Any, ...],
    shape: PoolShape,
    **options: Any,
) -> Dataset:
    """Each of the spool's batches, through one of a pool of `worker`s."""
    context = DataContext.get_current().copy()
    context.enable_progress_bars = False
    context.target_max_block_size = 1  # So that each row, which is a batch, is its own block.
    context.execution_no_progress_timeout_s = -1  # It misses some stalls; `poll` does not.
    with DataContext.current(context):
        tasks = ray.data.read_datasource(
            spool, override_num_blocks=1, num_cpus=0, label_selector=this_node()
        )
        dataset: Dataset = tasks.map_batches(
            worker,
            fn_constructor_args=arguments,
            batch_size=1,
            batch_format="pyarrow",
            compute=ActorPoolStrategy(
                size=shape.replicas,
                max_concurrent_calls_per_actor=shape.overlap,
                max_tasks_in_flight_per_actor=shape.overlap,
            ),
            num_cpus=shape.cpus,
            num_gpus=shape.gpus,
            runtime_env={"env_vars": shape.environment},
            max_restarts=0,
            **options,
        )
    return dataset


def _dataset(spec: WorkerSpec, spool: "BatchFileDatasource", shape: PoolShape) -> Dataset:
    model, context = spec.model, DataContext.get_current().copy()
    context.custom_execution_callback_classes = [_StopCallback]
    if spec.cap is None:  # Else a new worker would not know what the last had spent.
        context.max_errored_blocks = 4 * (shape.replicas * shape.overlap + 1)
        context.max_consecutive_actor_init_deaths = shape.replicas
    named = type(model.name, (Worker,), {})  # The dashboard shows the class's name.
    place = this_node() if model.served else None  # A server's URL is meant as the driver sees it.
    with DataContext.current(context):
        dataset = pipeline(spool, named, (spec,), shape, label_selector=place)
    dataset.set_name(model.name)
    return dataset


class BatchFileDatasource(Datasource):
    """Batches on the driver's disk, read on its node: memory stays flat, and no disk is shared."""

    def __init__(self, path: Path, batches: Iterable[list[WorkItem]]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._path = str(path)
        with pa.ipc.new_stream(self._path, INPUT) as writer:
            for batch in batches:
                writer.write_table(pa.table([[pickle.dumps(batch)]], schema=INPUT))

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, *args: Any, **kwargs: Any) -> list[ReadTask]:
        path = self._path

        def read() -> Iterator[pa.Table]:
            with pa.OSFile(path) as file:
                for batch in pa.ipc.open_stream(file):
                    yield pa.Table.from_batches([batch])

        unknown = BlockMetadata(num_rows=None, size_bytes=None, exec_stats=None, input_files=None)
        return [ReadTask(read, unknown)]


class _StopCallback(ExecutionCallback):
    """Ray Data has no public way to stop a pool that is stuck, or to free its GPUs."""

    #: By the thread that iterates.
    _executors: ClassVar[dict[threading.Thread, Any]] = {}

    def before_execution_starts(self, executor: Any) -> None:
        self._executors[threading.current_thread()] = executor

    @classmethod
    def stop(cls, thread: threading.Thread) -> None:
        while thread.is_alive() and thread not in cls._executors:  # It has yet to start.
            thread.join(0.1)
        if executor := cls._executors.pop(thread, None):
            executor.shutdown(force=True)
