"""One model's actor pool on Ray Data, as a stream of Arrow batches with a watchdog."""

import pickle
import queue
import tempfile
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, DataContext, Dataset, Datasource, ReadTask
from ray.data._internal.execution.execution_callback import ExecutionCallback
from ray.data.block import BlockMetadata
from ray.exceptions import RayActorError

from evalcluster.errors import ModelError, describe
from evalcluster.runner.placement import Shape
from evalcluster.runner.worker import CALLS_BY_CELL, INPUT, Charter, Task, Worker

# Ray's default is to restart an actor for ever, even if one row kills it each time.
_RESTARTS = 2
_TICK_SECONDS = 1.0


def stream_calls(
    charter: Charter, batches: Iterable[list[Task]], shape: Shape, timeout: float
) -> Generator[pa.Table, None, None]:
    """Calls as they are made, and an empty table for each second without any."""
    with tempfile.TemporaryDirectory(prefix="evalcluster") as folder:
        dataset = _dataset(charter, _Spool(Path(folder, "tasks.arrow"), batches), shape)
        arrivals: queue.Queue[pa.Table | Exception | None] = queue.Queue()
        threading.Thread(target=_drain, args=(dataset, arrivals), daemon=True).start()
        try:
            yield from _watched(arrivals, timeout, paid=charter.model.served)
        finally:
            _Execution.stop()


def _dataset(charter: Charter, spool: "_Spool", shape: Shape) -> Dataset:
    context = DataContext.get_current().copy()
    context.enable_progress_bars = False
    context.target_max_block_size = 1  # So that each row, which is a batch, is its own block.
    context.execution_no_progress_timeout_s = -1  # It misses some stalls; _watched does not.
    context.custom_execution_callback_classes = [_Execution]
    with DataContext.current(context):
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        tasks = ray.data.read_datasource(
            spool, override_num_blocks=1, num_cpus=0, label_selector=here
        )
        # A new actor would not know what the last had spent.
        restarts = _RESTARTS if charter.cap is None else 0
        dataset: Dataset = tasks.map_batches(
            Worker,
            fn_constructor_args=(charter,),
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
            max_restarts=restarts,
            max_task_retries=restarts,
            # A server's URL is meant as the driver sees it.
            label_selector=here if charter.model.served else None,
        )
    dataset.set_name(charter.model.name)
    return dataset


def _drain(dataset: Dataset, arrivals: "queue.Queue[pa.Table | Exception | None]") -> None:
    """On a thread of its own, because iterating can block for ever."""
    try:
        for batch in dataset.iter_batches(
            batch_size=None, batch_format="pyarrow", prefetch_batches=0
        ):
            arrivals.put(batch)
    except Exception as error:
        arrivals.put(error)
    else:
        arrivals.put(None)


def _watched(
    arrivals: "queue.Queue[pa.Table | Exception | None]", timeout: float, paid: bool
) -> Iterator[pa.Table]:
    """Calls that were paid for may still be on their way when a failure arrives."""
    deadline, failures = time.monotonic() + timeout, []
    while True:
        try:
            arrival = arrivals.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            if time.monotonic() > deadline:
                raise ModelError(
                    f"It gave no result for {timeout:g} s. "
                    "If it is only slow, raise cluster.timeout or lower its batch_size."
                ) from None
            yield CALLS_BY_CELL.empty_table()
            continue
        if arrival is None:
            break
        if isinstance(arrival, RayActorError):
            raise ModelError("Its worker died, and its restarts are used up.") from arrival
        if isinstance(arrival, Exception):
            raise ModelError(describe(getattr(arrival, "cause", arrival))) from arrival
        deadline = time.monotonic() + timeout
        yield pa.Table.from_struct_array(arrival["calls"].combine_chunks().flatten())
        failures += arrival["failure"].drop_null().to_pylist()
        if failures and not paid:
            break
    if failures:
        raise ModelError(failures[0])


class _Spool(Datasource):
    """Batches on the driver's disk, read on its node: memory stays flat, and no disk is shared."""

    def __init__(self, path: Path, batches: Iterable[list[Task]]) -> None:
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


class _Execution(ExecutionCallback):
    """Ray Data has no public way to stop a pool that is stuck, or to free its GPUs."""

    _executors: ClassVar[list[Any]] = []

    def before_execution_starts(self, executor: Any) -> None:
        self._executors.append(executor)

    @classmethod
    def stop(cls) -> None:
        while cls._executors:
            cls._executors.pop().shutdown(force=True)
