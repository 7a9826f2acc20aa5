"""The main loop runs a sweep stage by stage, with as many pools at once as fit."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from evalcluster.config.model import Model
from evalcluster.errors import ModelError, WorkerLostError, describe, log_exception
from evalcluster.execution.executor import Executor
from evalcluster.execution.pending import ModelJob, PendingWork, Stage
from evalcluster.execution.placement import ReplicaPoolShape
from evalcluster.execution.poison_items import PoisonItemTracker
from evalcluster.execution.writer import CallCounts, CallWriter
from evalcluster.models.resolve import loads_checkpoint
from evalcluster.store.calls import CallStore

_SECONDS_BETWEEN_POLLS = 0.25


class RunListener:
    """A run listener is told how each model's job is going, to show or to log its progress."""

    def preparing(self, job: ModelJob, activity: str) -> None:
        """Take note that the job is waiting for something, such as its weights."""

    def counted(self, job: ModelJob, counts: CallCounts) -> None:
        """Take note of the job's totals so far. They come at least once a second while it runs."""

    def ended(self, job: ModelJob, failure: str | None) -> None:
        """Take note that the job has ended, and of why it failed if it did."""


class _RunningJob(NamedTuple):
    """A running job is a model's job that has been given a pool."""

    job: ModelJob
    shape: ReplicaPoolShape
    #: Each step of this generator takes in the calls that have arrived.
    steps: Generator[None, None, None]


def counts_towards_max_cost(model: Model) -> bool:
    """Return whether the model's calls may be billed, which is true of servers and plug-ins."""
    return model.kind != "recorded" and not loads_checkpoint(model)


class SweepRunner:
    """A sweep runner makes a sweep's missing calls on an executor, and commits them."""

    def __init__(self, call_store: CallStore, executor: Executor, max_cost: float | None) -> None:
        self.call_store, self.executor = call_store, executor
        self._dollars_left = max_cost
        self._poison_items = PoisonItemTracker(call_store)
        self._listeners: Sequence[RunListener] = ()
        self._failures: dict[str, str] = {}

    def run(
        self,
        pending: PendingWork,
        listeners: Sequence[RunListener],
        failed: Mapping[str, str] | None = None,
    ) -> dict[str, str]:
        """Run until no call is missing, and return why each failed model failed.

        The result includes the models that had `failed` already. Calls that are lost with a worker
        are still missing after their stage, so a later round makes them.
        """
        self._listeners, self._failures = listeners, dict(failed or {})
        while pending.stages:
            self._run_stage(pending.stages[0])
            pending.refresh(self._failures)
        return self._failures

    def _run_stage(self, stage: Stage) -> None:
        """Run one stage. Of models that share a fingerprint only the first runs in this round, so
        that the others reuse its calls."""
        firsts = {job.model.fingerprint: job for job in reversed(stage)}
        waiting = [job for job in stage if job is firsts[job.model.fingerprint]]
        running: list[_RunningJob] = []
        wakeup = self.executor.wakeup
        with ExitStack() as stack:
            while waiting or running:
                waiting = [job for job in waiting if not self._try_to_start(job, running, stack)]
                while running and all(self._step(one, running) for one in tuple(running)):
                    wakeup.wait(_SECONDS_BETWEEN_POLLS)
                    wakeup.clear()

    def _try_to_start(self, job: ModelJob, running: list[_RunningJob], stack: ExitStack) -> bool:
        """Start the job or fail it. Return False if the job must wait for another pool to end."""
        if self._is_capped(job) and any(self._is_capped(other.job) for other in running):
            return False  # The two jobs would spend the same dollars.
        if not running and self.executor.placing_activity:
            self._announce(job, self.executor.placing_activity)
        isolated = self._poison_items.tasks_to_isolate(job)
        job = isolated or job
        try:
            shape = self.executor.place(job)
        except ModelError as error:
            self._end(job, error)
            return True
        if not shape.fits_beside([other.shape for other in running]):
            return False
        if isolated:
            shape = replace(shape, batch_size=1, batches_in_flight=1)
        steps = stack.enter_context(closing(self._steps(job, shape)))
        running.append(_RunningJob(job, shape, steps))
        return True

    def _is_capped(self, job: ModelJob) -> bool:
        return self._dollars_left is not None and counts_towards_max_cost(job.model)

    def _step(self, current: _RunningJob, running: list[_RunningJob]) -> bool:
        """Take in a job's new calls, and return whether the job is still running."""
        try:
            next(current.steps)
        except (StopIteration, ModelError) as ending:
            running.remove(current)
            self._end(current.job, ending if isinstance(ending, ModelError) else None)
            return False
        return True

    def _end(self, job: ModelJob, error: ModelError | None) -> None:
        name = job.model.name
        if error:
            log_exception(f"Model {name} failed.")
            self._failures[name] = describe(error)
        for listener in self._listeners:
            listener.ended(job, self._failures.get(name))

    def _steps(self, job: ModelJob, shape: ReplicaPoolShape) -> Generator[None, None, None]:
        """Run a job on a new pool, and yield between polls so that other jobs get their turn."""
        cap = self._dollars_left if self._is_capped(job) else None
        announce = partial(self._announce, job)
        writer = CallWriter(self.call_store, job.model, self.executor.timeout, announce)
        pool = self.executor.start(job, shape, cap, self.call_store, announce)
        with closing(pool), writer:
            try:
                while not pool.ended:
                    try:
                        yield
                    finally:  # The calls that have arrived are taken in on Ctrl-C too.
                        for calls in pool.poll():
                            writer.add(calls)
                    writer.commit_if_due()
                    for listener in self._listeners:
                        listener.counted(job, writer.counts)
            except WorkerLostError:
                if cap is not None or not writer.counts:
                    raise
                log_exception(f"The pool of {job.model.name} broke, and another will go on.")
                return
            finally:
                if cap is not None:
                    self._dollars_left = cap - sum(c["cost"] for c in writer.counts.values())
            started = pool.started_items()
        # A job that writes is replayed again, because two replicas may write different texts for
        # one prompt, and only the calls that follow the stored text count.
        job.done = pool.finished_tasks == len(job.tasks) and not job.writes
        if not job.done:  # Counting losses also ends the rounds of a call that never arrives.
            self._poison_items.count_losses(job, started)

    def _announce(self, job: ModelJob, activity: str) -> None:
        for listener in self._listeners:
            listener.preparing(job, activity)
