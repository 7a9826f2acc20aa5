"""This module runs a sweep's MLflow operations, either in this process or in a child process.

Importing MLflow and creating its SQLite database take as long as all the rest of a small run, so
the command line does both in a child process. A thread would not help, because both hold the GIL.
evalcluster's Python API runs the operations in the caller's process, since a Python session pays
for the import only once, and the user may have configured MLflow in that session.
"""

import gc
import io
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from typing import NamedTuple

from evalcluster.privacy import NO_TELEMETRY
from evalcluster.reporting.mlflow.writer import MlflowSweepWriter

# Once the parent process is gone, the child has this long to finish its current MLflow operation.
_SECONDS_TO_END_A_STEP = 20


class MlflowWriterCall(NamedTuple):
    """An MLflow writer call is one MLflow operation for an MlflowWorker to run.

    `call` is a function whose only argument is the MlflowSweepWriter. It must be picklable, since
    it may be sent to another process.
    """

    call: Callable[[MlflowSweepWriter], None]
    #: Once MLflow has failed, later operations are skipped unless this flag is set.
    is_retry: bool = False


class MlflowStatus(NamedTuple):
    """This status holds the MLflow experiment's id, and a message if logging to MLflow failed."""

    experiment_id: str = ""
    problem: str | None = None


class MlflowWorker(ABC):
    """An MLflow worker runs one sweep's MLflow operations in the order that they are submitted.

    It never raises MLflow's errors, but reports them through `status`.
    """

    @abstractmethod
    def attach(self, writer: MlflowSweepWriter) -> None:
        """Set the writer that each MLflow operation submitted from now on gets as its argument."""

    @abstractmethod
    def submit(self, step: MlflowWriterCall) -> None:
        """Run an MLflow operation, either at once or queued behind those submitted earlier."""

    @abstractmethod
    def status(self, wait: bool) -> MlflowStatus:
        """Return the MLflow experiment's id, and any failure of the operations run so far.

        If `wait` is true, first wait for all the submitted operations to finish.
        """

    def close(self) -> None:  # noqa: B027 (optional)
        """Release the worker's resources, such as a child process. By default there are none."""


class InProcessMlflowWorker(MlflowWorker):
    """This worker runs each MLflow operation as soon as it is submitted, in the caller's thread."""

    def attach(self, writer: MlflowSweepWriter) -> None:
        self._writer = writer

    def submit(self, step: MlflowWriterCall) -> None:
        experiment = self._writer.experiment
        if step.is_retry or not experiment.problem:
            experiment.problem = None
            with experiment.guarded():
                step.call(self._writer)

    def status(self, wait: bool) -> MlflowStatus:
        return MlflowStatus(self._writer.experiment.id, self._writer.experiment.problem)


class SubprocessMlflowWorker(MlflowWorker):
    """This worker sends MLflow operations to a child process, so that the sweep need not wait.

    The child starts importing MLflow at once, but does not open the tracking store until its first
    operation. It exits when `close` is called, or when the parent process dies.
    """

    def __init__(self) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                env=os.environ | NO_TELEMETRY | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # After Ctrl-C the child must still mark the runs killed.
            )
        self._status = MlflowStatus()
        self._unanswered = 0

    def attach(self, writer: MlflowSweepWriter) -> None:
        self._send(writer)

    def submit(self, step: MlflowWriterCall) -> None:
        self._send(step)
        self._unanswered += 1

    def status(self, wait: bool) -> MlflowStatus:
        try:
            while self._unanswered and (wait or self._pipe.poll()):
                self._status, output = self._pipe.recv()
                self._unanswered -= 1
                print(output, end="", file=sys.stderr)
        except (EOFError, OSError):
            problem = f"The process that logs to MLflow ended with status {self._process.wait()}."
            self._status, self._unanswered = MlflowStatus(problem=problem), 0
        return self._status

    def close(self) -> None:
        """End the child process, and drop any queued MLflow operations that it has not begun."""
        self._pipe.close()
        self._process.wait()

    def _send(self, message: MlflowSweepWriter | MlflowWriterCall) -> None:
        with suppress(OSError):  # If the child has died, `status` says so.
            self._pipe.send(message)


def serve() -> None:
    """Run the main loop of the child process that a `SubprocessMlflowWorker` starts.

    Standard input is a two-way pipe to the parent. The child first receives an MlflowSweepWriter,
    and then operations to run on that writer. After each operation it sends back an MlflowStatus
    and any text that the operation printed.
    """
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A scheduler signals every process of a job.
    gc.set_threshold(100_000)  # Imports make many lasting objects, which each collection walks.
    pipe, messages, working = Connection(os.dup(0)), queue.SimpleQueue[bytes](), threading.Lock()
    threading.Thread(target=_receive, args=(pipe, messages, working), daemon=True).start()
    with suppress(Exception):  # The first operation meets the same error, and reports it.
        import_module("mlflow.store.tracking.sqlalchemy_store")
    worker = InProcessMlflowWorker()
    worker.attach(pickle.loads(messages.get()))
    while True:
        step, output = pickle.loads(messages.get()), io.StringIO()
        with working, redirect_stdout(output), redirect_stderr(output):
            worker.submit(step)
        pipe.send((worker.status(wait=True), output.getvalue()))


def _receive(pipe: Connection, messages: queue.SimpleQueue[bytes], working: threading.Lock) -> None:
    """Move messages from the pipe to a queue, so that the parent process never blocks on sending.

    When the parent closes the pipe or dies, exit this process. First allow a short time for any
    MLflow operation in progress, which holds the lock `working`, to finish.
    """
    with suppress(EOFError, OSError):
        while True:
            messages.put(pipe.recv_bytes())
    working.acquire(timeout=_SECONDS_TO_END_A_STEP)
    os._exit(0)
