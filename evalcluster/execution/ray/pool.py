"""This module runs one model's actor pool on Ray Data, and reports its calls to Prometheus."""

import dataclasses
import pickle
import queue
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, DataContext, Dataset, Datasource, ReadTask
from ray.data.block import BlockMetadata
from ray.exceptions import ObjectLostError, RayActorError
from ray.util.metrics import Counter
from ray.util.queue import Queue

from evalcluster.engines.base import traits_of
from evalcluster.errors import ModelError, WorkerLostError, describe
from evalcluster.execution.executor import WorkerPool
from evalcluster.execution.pending import ItemToJudge
from evalcluster.execution.placement import PoolPhase, ReplicaPoolSizing
from evalcluster.execution.ray.actor import INPUT, RayActorSpec, WorkerActor
from evalcluster.execution.ray.cluster import WORKERS_LOST, RayCluster, this_node
from evalcluster.execution.ray.internals import RayDatasetStopper, limit_read_ahead


class RayWorkerPool(WorkerPool):
    """A Ray worker pool makes one model's calls on Ray Data actors, and replaces any that dies.

    The items that a dead actor was working on are dropped. Their calls are then still missing from
    the store, so the sweep runner schedules them again. Ray's own retries are not used, since they
    would wait for ever for a node that is gone, and would never get past an item that kills its
    actor.
    """

    def __init__(
        self,
        spec: RayActorSpec,
        batches: Iterable[list[ItemToJudge]],
        shape: ReplicaPoolSizing,
        cluster: RayCluster,
        wakeup: threading.Event,
    ) -> None:
        super().__init__(cluster.settings.timeout)
        self._cluster, self._wakeup = cluster, wakeup
        self._holds_model = traits_of(spec.model).holds_model
        self._counters = RayUsageCounters(spec.model.name)
        self._failure: str | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="evalcluster")
        self._arrivals: queue.SimpleQueue[pa.Table | Exception | None] = queue.SimpleQueue()
        self._started_items = None
        if shape.items_in_flight == 1:
            options = {"num_cpus": 0, "label_selector": this_node()}
            self._started_items = Queue(actor_options=options)
            spec = dataclasses.replace(spec, started_items=self._started_items)
        source = BatchFileDatasource(Path(self._folder.name, "items.arrow"), batches)
        self._shape, self._batches, self._ended_batches = shape, source.batches, 0
        dataset = _dataset(spec, source, shape, self._holds_model)
        self._thread = threading.Thread(target=self._drain, args=(dataset,), daemon=True)
        self._thread.start()
        self._last_result_at = time.monotonic()

    def poll(self) -> Iterator[pa.Table]:
        try:
            yield from self._take_arrivals()
            # Calls to an API that were paid for may still be on their way when a failure arrives.
            if self._failure and (self.ended or self._holds_model):
                raise ModelError(self._failure)
            self._check_timeout()
        except WorkerLostError:
            raise
        except ModelError as error:
            if self._holds_model and self._cluster.has_lost_its_workers():
                self._cluster.give_up_waiting()
                raise ModelError(WORKERS_LOST) from error
            raise

    @property
    def phase(self) -> PoolPhase:
        """Return how far the pool has come. Ray Data ends idle actors once no batch is left."""
        return self._shape.phase(self._batches, self._ended_batches)

    def started_items(self) -> set[tuple[str, str]]:
        """Return the (cell name, item id) of each item that an actor began to work on.

        This is tracked only while items are being run one at a time, to find the one that crashes
        its actor. At other times the set is empty. It is needed because Ray may send another item
        to an actor that has already crashed. That item gets no reply either, and must not be
        blamed.
        """
        if (started := self._started_items) is None:
            return set()
        return set().union(*started.get_nowait_batch(started.qsize()))

    def close(self) -> None:
        if self._started_items is not None:
            self._started_items.shutdown(force=True)
        RayDatasetStopper.stop(self._thread)
        self._folder.cleanup()

    def _take_arrivals(self) -> Iterator[pa.Table]:
        while not self._arrivals.empty():
            arrival, self._last_result_at = self._arrivals.get(), time.monotonic()
            if isinstance(arrival, RayActorError | ObjectLostError):
                raise WorkerLostError("The model's worker died.") from arrival
            if isinstance(arrival, Exception):
                raise ModelError(describe(getattr(arrival, "cause", arrival))) from arrival
            if arrival is None:
                self.ended = True
                continue
            calls = pa.Table.from_struct_array(arrival["calls"].combine_chunks().flatten())
            yield calls
            self._counters.count(calls)
            self._ended_batches += 1
            self.load_seconds = arrival["load_seconds"][0].as_py()
            self.warnings.update(arrival["warnings"][0].as_py())
            self.stopped_cells.update(arrival["stopped_cells"][0].as_py())
            self.finished_items += arrival["finished_items"][0].as_py()
            self._failure = self._failure or arrival["failure"][0].as_py()

    def _drain(self, dataset: Dataset) -> None:
        """Iterate over the dataset, and queue each output batch for `poll` to read.

        The last entry queued is None, or the exception that ended the dataset. This method runs on
        its own thread, because the iteration can block for ever.
        """
        try:
            for batch in dataset.iter_batches(
                batch_size=None, batch_format="pyarrow", prefetch_batches=0
            ):
                self._arrivals.put(batch)
        except Exception as error:
            self._arrivals.put(error)
        else:
            self._arrivals.put(None)
        self._wakeup.set()


class BatchFileDatasource(Datasource):
    """This Ray Data source streams batches of work from a file on the driver's node.

    The file keeps the batches out of the driver's memory. Ray reads it on that same node, so the
    cluster needs no shared disk.
    """

    def __init__(self, path: Path, batches: Iterable[list[ItemToJudge]]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._path, self.batches = str(path), 0
        with pa.ipc.new_stream(self._path, INPUT) as writer:
            for batch in batches:
                writer.write_table(pa.table([[pickle.dumps(batch)]], schema=INPUT))
                self.batches += 1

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


def pipeline(
    source: BatchFileDatasource,
    actor_class: type,
    arguments: tuple[Any, ...],
    shape: ReplicaPoolSizing,
    **options: Any,
) -> Dataset:
    """Return a lazy Ray dataset that sends each batch of `source` to one of a pool of actors.

    Each actor is `actor_class(*arguments)`, and `shape` gives their number and resources. `options`
    are passed on to `map_batches`.
    """
    context = DataContext.get_current().copy()
    context.enable_progress_bars = False
    context.target_max_block_size = 1  # Each row, which is a whole batch, becomes its own block.
    context.execution_no_progress_timeout_s = -1  # Ray's watchdog misses stalls that ours finds.
    limit_read_ahead(context)
    with DataContext.current(context):
        batches = ray.data.read_datasource(
            source, override_num_blocks=1, num_cpus=0, label_selector=this_node()
        )
        dataset: Dataset = batches.map_batches(
            actor_class,
            fn_constructor_args=arguments,
            batch_size=1,
            batch_format="pyarrow",
            compute=ActorPoolStrategy(
                size=shape.replicas,
                max_concurrent_calls_per_actor=shape.batches_in_flight,
                max_tasks_in_flight_per_actor=shape.batches_in_flight,
            ),
            num_cpus=shape.cpus,
            num_gpus=shape.gpus,
            runtime_env={"env_vars": shape.environment},
            max_restarts=0,
            **options,
        )
    return dataset


def _dataset(
    spec: RayActorSpec, source: BatchFileDatasource, shape: ReplicaPoolSizing, holds_model: bool
) -> Dataset:
    model, context = spec.model, DataContext.get_current().copy()
    context.custom_execution_callback_classes = [RayDatasetStopper]
    # Under a cap a dead actor is not replaced, since the next would not know what was spent.
    if spec.cost_cap is None:
        context.max_errored_blocks = 4 * (shape.replicas * shape.batches_in_flight + 1)
        context.max_consecutive_actor_init_deaths = shape.replicas
    named = type(model.name, (WorkerActor,), {})  # The dashboard shows the class's name.
    node = None if holds_model else this_node()  # A server's URL is meant as the driver sees it.
    with DataContext.current(context):
        dataset = pipeline(source, named, (spec,), shape, label_selector=node)
    dataset.set_name(model.name)
    return dataset


class RayUsageCounters:
    """These Ray metrics count a model's calls and tokens, for Prometheus to scrape."""

    def __init__(self, model: str) -> None:
        self._model = model
        tags = ("model", "cell")
        self._calls = Counter("evalcluster_calls", "Calls, by how they ended.", (*tags, "status"))
        self._tokens = Counter("evalcluster_tokens", "Tokens in and out.", (*tags, "kind"))

    def count(self, calls: pa.Table) -> None:
        sums = [("key", "count"), ("prompt_tokens", "sum"), ("reply_tokens", "sum")]
        for row in calls.group_by(["cell", "status"]).aggregate(sums).to_pylist():
            tags = {"model": self._model, "cell": row["cell"]}
            self._calls.inc(row["key_count"], tags | {"status": row["status"]})
            for kind in ("prompt", "reply"):
                if tokens := row[f"{kind}_tokens_sum"]:
                    self._tokens.inc(tokens, tags | {"kind": kind})
