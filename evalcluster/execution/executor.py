"""This module defines an executor, which decides where a model's worker runs, and its pools."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from typing import ClassVar

import pyarrow as pa

from evalcluster.config.model import Model
from evalcluster.errors import ModelError, UsageError
from evalcluster.execution.pending import ModelJob
from evalcluster.execution.placement import ReplicaPoolShape
from evalcluster.models.resolve import loads_checkpoint
from evalcluster.models.weights import fetch_weights
from evalcluster.store.calls import CallStore

#: An announcer tells the user what a job is waiting for, such as "fetching weights".
Announcer = Callable[[str], None]


class WorkerPool(ABC):
    """A worker pool runs one model's job in the background, and is polled for the calls made."""

    def __init__(self, timeout: float) -> None:
        #: The pool has ended once it has tried every task and `poll` has yielded every call.
        self.ended = False
        #: This counts the tasks that reached their end, without a fault or another model's call.
        self.finished_tasks = 0
        self._timeout = timeout
        self._last_result_at = time.monotonic()

    @abstractmethod
    def poll(self) -> Iterator[pa.Table]:
        """Yield the calls that have arrived, without waiting. Raise ModelError if the job fails."""

    @abstractmethod
    def close(self) -> None:
        """Stop the workers, whether or not they have finished, and free what they hold."""

    def started_items(self) -> set[tuple[str, str]]:
        """Return the cell and id of each item that reached a worker, or nothing if unknown."""
        return set()

    def _check_timeout(self) -> None:
        if time.monotonic() > self._last_result_at + self._timeout:
            raise ModelError(
                f"The model gave no result for {self._timeout:g} s. "
                "If it is only slow, raise cluster.timeout or lower its batch_size."
            )


class Executor(ExitStack, ABC):
    """An executor starts the worker pools of one sweep. Closing it releases what it has started."""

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
        """Return whether workers can have GPUs, which decides a model's engine and precision."""

    def has_library(self, name: str) -> bool:
        """Return whether workers can import the library."""
        return find_spec(name) is not None

    @abstractmethod
    def place(self, job: ModelJob) -> ReplicaPoolShape:
        """Return the replicas that the job gets now. Raise ModelError if the model cannot fit."""

    @abstractmethod
    def describe_placement(self, job: ModelJob) -> str:
        """Return where the job would run, such as "on 2 GPUs", without starting anything."""

    @abstractmethod
    def start(
        self,
        job: ModelJob,
        shape: ReplicaPoolShape,
        cost_cap: float | None,
        call_store: CallStore,
        announce: Announcer,
    ) -> WorkerPool:
        """Start a pool that runs the job, and whose replicas together spend at most `cost_cap`."""


def prefetch_weights(model: Model, announce: Announcer) -> None:
    """Download a model's weights on the driver, so that a slow download is not seen as a stall."""
    if loads_checkpoint(model):
        announce("fetching weights")
        try:
            fetch_weights(model)
        except UsageError as error:
            raise ModelError(error) from error
