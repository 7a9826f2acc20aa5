"""This module carries out a sweep's MLflow steps, in this process or in a process of their own.

Importing MLflow and creating a SQLite store take as long as all the rest of a small run, and both
hold Python's lock. The command line therefore gives that work to a second process. The Python API
keeps it, since a session imports MLflow only once, and may have configured it.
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

# Once its command is gone, MLflow's process has this long to end a step, such as creating a store.
_SECONDS_TO_END_A_STEP = 20


class MlflowWriterCall(NamedTuple):
    """A step is one call to a sweep writer. The call must be picklable."""

    call: Callable[[MlflowSweepWriter], None]
    #: A step is skipped after MLflow has failed, unless the step is a retry.
    is_retry: bool = False


class MlflowStatus(NamedTuple):
    """A status gives the experiment's id, and describes MLflow's failure if there was one."""

    experiment_id: str = ""
    problem: str | None = None


class MlflowWorker(ABC):
    """An MLflow worker carries out one sweep writer's steps in order, and never raises."""

    @abstractmethod
    def attach(self, writer: MlflowSweepWriter) -> None:
        """Take the writer that the steps will be carried out on."""

    @abstractmethod
    def submit(self, step: MlflowWriterCall) -> None:
        """Carry out a step, now or after the earlier steps."""

    @abstractmethod
    def status(self, wait: bool) -> MlflowStatus:
        """Return the status after the steps that have ended, or wait for them all first."""

    def close(self) -> None:  # noqa: B027 (optional)
        """End whatever the worker started."""


class InProcessMlflowWorker(MlflowWorker):
    """This worker carries out each step at once, in the caller's thread."""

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
    """This worker hands its steps to a child process, which starts importing MLflow at once.

    The child touches no store before its first step, and ends when this process closes or dies.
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
        """End the child process, and drop any steps that it has not begun."""
        self._pipe.close()
        self._process.wait()

    def _send(self, message: MlflowSweepWriter | MlflowWriterCall) -> None:
        with suppress(OSError):  # If the child has died, `status` says so.
            self._pipe.send(message)


def serve() -> None:
    """Work as the child of a `SubprocessMlflowWorker`, whose pipe is the standard input."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A scheduler signals every process of a job.
    gc.set_threshold(100_000)  # Imports make many lasting objects, which each collection walks.
    pipe, messages, working = Connection(os.dup(0)), queue.SimpleQueue[bytes](), threading.Lock()
    threading.Thread(target=_receive, args=(pipe, messages, working), daemon=True).start()
    with suppress(Exception):  # The first step meets the same error, and reports it.
        import_module("mlflow.store.tracking.sqlalchemy_store")
    worker = InProcessMlflowWorker()
    worker.attach(pickle.loads(messages.get()))
    while True:
        step, output = pickle.loads(messages.get()), io.StringIO()
        with working, redirect_stdout(output), redirect_stderr(output):
            worker.submit(step)
        pipe.send((worker.status(wait=True), output.getvalue()))


def _receive(pipe: Connection, messages: queue.SimpleQueue[bytes], working: threading.Lock) -> None:
    """Queue messages, so that the sender never waits. End this process once the sender is gone."""
    with suppress(EOFError, OSError):
        while True:
            messages.put(pipe.recv_bytes())
    working.acquire(timeout=_SECONDS_TO_END_A_STEP)
    os._exit(0)
