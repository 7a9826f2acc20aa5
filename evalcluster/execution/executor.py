"""This module defines the interfaces of an executor, and of the worker pools that it starts."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from typing import ClassVar

import pyarrow as pa

from evalcluster.config.model import ModelSettings
from evalcluster.errors import ModelError
from evalcluster.execution.pending import ModelStageJob
from evalcluster.execution.placement import PoolPhase, ReplicaPoolSizing
from evalcluster.models.resolve import GpuFamily
from evalcluster.models.weights import fetch_weights
from evalcluster.plan.capacity import local_gpu_family
from evalcluster.store.calls import CallStore

#: An announcer tells the user what a job is waiting for, such as "fetching weights".
Announcer = Callable[[str], None]


class WorkerPool(ABC):
    """A worker pool runs one model's job in the background, and is polled for the calls made."""

    def __init__(self, timeout: float) -> None:
        #: The pool has ended once it has tried every item and `poll` has yielded every call.
        self.ended = False
        #: This counts the items that reached their end, without a fault or another model's call.
        self.finished_items = 0
        #: A replica took this long to load its model. It is 0 until the first results arrive.
        self.load_seconds = 0.0
        #: These are the distinct warnings that the replicas' engines have given.
        self.warnings: set[str] = set()
        #: The reason why a worker stopped a cell is listed by the cell's name.
        self.stopped_cells: dict[str, str] = {}
        self._timeout = timeout
        self._last_result_at = time.monotonic()

    @abstractmethod
    def poll(self) -> Iterator[pa.Table]:
        """Yield tables of the calls that have ended since the last poll, without waiting for more.

        Raise ModelError if the pool's model has failed.
        """

    @abstractmethod
    def close(self) -> None:
        """Stop the workers, whether or not they have finished, and free what they hold."""

    def started_items(self) -> set[tuple[str, str]]:
        """Return the (cell name, item id) of each item that a worker began to work on.

        The set is empty if the pool does not track this.
        """
        return set()

    @property
    def phase(self) -> PoolPhase:
        """Return how far the pool has come, which decides whether another may ask for its GPUs.

        By default it stays STARTING, so that no other pool queues for what this one holds.
        """
        return PoolPhase.STARTING

    def restart_timeout(self) -> None:
        self._last_result_at = time.monotonic()

    def _check_timeout(self) -> None:
        if time.monotonic() > self._last_result_at + self._timeout:
            raise ModelError(
                f"The model gave no result for {self._timeout:g} s. "
                "If it is only slow, raise cluster.timeout or lower its batch_size."
            )


class Executor(ExitStack, ABC):
    """An executor runs a sweep's models, by starting a pool of workers for each model.

    A worker makes calls on one replica. Closing the executor releases all that it has started.
    """

    #: This is what the user is told while `place` may be slow.
    placing_activity: ClassVar[str | None] = None

    def __init__(self, timeout: float) -> None:
        super().__init__()
        #: A pool fails after this many seconds without a result.
        self.timeout = timeout
        #: A pool sets this event when it should be polled at once, as when it has ended.
        self.wakeup = threading.Event()

    @property
    @abstractmethod
    def on_this_machine(self) -> bool:
        """Return whether every worker is known to run on the driver's machine."""

    @abstractmethod
    def has_gpus(self) -> bool:
        """Return whether GPUs are available to the workers that run models.

        The answer decides which engine and precision a model gets by default.
        """

    def gpu_family(self) -> GpuFamily:
        """Return the family of the workers' GPUs, which limits a model's engine and precision."""
        return local_gpu_family()

    def keep_models_loaded(self) -> bool:
        """Keep each model loaded from one job to the next, and return whether that is possible."""
        return False

    def has_library(self, name: str) -> bool:
        """Return whether workers can import the library."""
        return find_spec(name) is not None

    @abstractmethod
    def place(self, job: ModelStageJob) -> ReplicaPoolSizing:
        """Return how many replicas the job would get now, with their resources and batch size.

        Raise ModelError if the model cannot fit on the available nodes.
        """

    def fetch_weights(self, model: ModelSettings) -> None:
        """Download a model's weights to where its workers will run, or raise a UsageError.

        This is called on a background thread, and only after `place` has been called.
        """
        fetch_weights(model)

    @abstractmethod
    def describe_placement(self, job: ModelStageJob) -> str:
        """Return where the job would run, such as "on 2 GPUs", without starting anything."""

    @abstractmethod
    def start(
        self,
        job: ModelStageJob,
        shape: ReplicaPoolSizing,
        cost_cap: float | None,
        call_store: CallStore,
        announce: Announcer,
    ) -> WorkerPool:
        """Start and return a pool of workers that runs the job.

        `shape` gives the number of replicas and their resources. Together they spend at most
        `cost_cap` dollars, unless it is None.
        """
