"""The main loop: stage by stage, with as many pools at once as fit, until no call is missing."""

import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from evalcluster.engines.base import ENGINES, LOCAL_ENGINES, engine_class
from evalcluster.errors import ModelError, UsageError, WorkerLostError, describe, log_exception
from evalcluster.execution.pending import ModelJob, PendingWork, Stage
from evalcluster.execution.placement import PoolShape, shape_of
from evalcluster.execution.poison_items import PoisonItemTracker
from evalcluster.execution.ray.cluster import WORKERS_LOST, RayCluster
from evalcluster.execution.writer import CallCounts, CallWriter
from evalcluster.models.servers import secrets_for
from evalcluster.models.weights import fetch_weights
from evalcluster.store.calls import CallStore

if TYPE_CHECKING:
    from evalcluster.execution.ray.pool import RayPool

_TICK_SECONDS = 0.25


class RunListener:
    """Is told how the pools are doing."""

    def preparing(self, job: ModelJob, activity: str) -> None:
        pass

    def counted(self, job: ModelJob, counts: CallCounts) -> None:
        """At least once a second while the pool runs, with its totals so far."""

    def ended(self, job: ModelJob, failure: str | None) -> None:
        pass


class _RunningJob(NamedTuple):
    """A workload on its pool."""

    job: ModelJob
    shape: PoolShape
    #: Each takes in what has arrived.
    steps: Generator[None, None, None]


@dataclass
class SweepRunner:
    call_store: CallStore
    cluster: RayCluster
    #: What is left of `max_cost`, for the models that are not run here.
    allowance: float | None
    _listeners: Sequence[RunListener] = ()
    _failures: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._poison_items = PoisonItemTracker(self.call_store)

    def run(
        self,
        pending: PendingWork,
        listeners: Sequence[RunListener],
        failed: Mapping[str, str] | None = None,
    ) -> dict[str, str]:
        """Returns why each failed model failed, those that had `failed` already included.

        What a pool loses with a worker is still missing afterwards, and so comes round again.
        """
        self._listeners, self._failures = listeners, dict(failed or {})
        while pending.stages:
            self._run_stage(pending.stages[0])
            pending.refresh(self._failures)
        return self._failures

    def _run_stage(self, stage: Stage) -> None:
        """Two names for the same weights might make the same calls, so the second comes round."""
        firsts = {work.model.fingerprint: work for work in reversed(stage)}
        waiting = [work for work in stage if work is firsts[work.model.fingerprint]]
        running: list[_RunningJob] = []
        with ExitStack() as stack:
            while waiting or running:
                waiting = [work for work in waiting if not self._take_up(work, running, stack)]
                while running and all(self._step(shift, running) for shift in tuple(running)):
                    time.sleep(_TICK_SECONDS)

    def _take_up(self, job: ModelJob, running: list[_RunningJob], stack: ExitStack) -> bool:
        """False if it must wait for another pool to end."""
        model = job.model
        if self._is_capped(job) and any(self._is_capped(s.job) for s in running):
            return False  # They would spend the same allowance.
        if not running:
            self._announce(job, "waiting for Ray")
        isolated = self._poison_items.among(job)
        job = isolated or job
        try:
            nodes = self.cluster.offered() if model.served else self.cluster.nodes()
            shape = shape_of(model, nodes, len(job.tasks), job.reply_budget)
        except ModelError as error:
            self._end(job, error)
            return True
        if not shape.fits_beside([shift.shape for shift in running]):
            return False
        shape = replace(shape, batch_size=1, overlap=1) if isolated else shape
        steps = stack.enter_context(closing(self._steps(job, shape)))
        running.append(_RunningJob(job, shape, steps))
        return True

    def _is_capped(self, job: ModelJob) -> bool:
        return self._allowance_of(job) is not None

    def _allowance_of(self, job: ModelJob) -> float | None:
        return None if job.model.engine in LOCAL_ENGINES else self.allowance

    def _step(self, shift: _RunningJob, running: list[_RunningJob]) -> bool:
        """False once it has ended."""
        try:
            next(shift.steps)
        except (StopIteration, ModelError) as ending:
            running.remove(shift)
            self._end(shift.job, ending if isinstance(ending, ModelError) else None)
            return False
        return True

    def _end(self, job: ModelJob, error: ModelError | None) -> None:
        name = job.model.name
        if error:
            log_exception(f"Model {name} failed.")
            self._failures[name] = describe(error)
        for listener in self._listeners:
            listener.ended(job, self._failures.get(name))

    def _steps(self, job: ModelJob, shape: PoolShape) -> Generator[None, None, None]:
        from evalcluster.execution.ray.counters import PrometheusCounters

        model, allowance = job.model, self._allowance_of(job)
        meters, patience = PrometheusCounters(model.name), self.cluster.settings.timeout
        writer = CallWriter(self.call_store, model, patience, lambda s: self._announce(job, s))
        with closing(self._pool(job, shape)) as pool, writer:
            try:
                while not pool.ended:
                    try:
                        yield
                    finally:  # On Ctrl-C too.
                        for calls in pool.poll():
                            writer.take(calls)
                            meters.count(calls)
                    writer.commit_if_due()
                    for listener in self._listeners:
                        listener.counted(job, writer.counts)
            except WorkerLostError:
                if allowance is not None or not writer.counts:
                    raise
                log_exception(f"The pool of {model.name} broke, and another will go on.")
                return
            except ModelError as error:
                if not model.served and self.cluster.has_lost_its_workers():
                    self.cluster.give_up_waiting()
                    raise ModelError(WORKERS_LOST) from error
                raise
            finally:
                if allowance is not None:
                    self.allowance = allowance - sum(c["cost"] for c in writer.counts.values())
            started = pool.started()
        # Two replicas may write different texts for one prompt, and only one's sequels count.
        job.done = pool.finished_tasks == len(job.tasks) and not job.writes
        if not job.done:  # This also ends the rounds of a call that never arrives.
            self._poison_items.after(job, started)

    def _pool(self, job: ModelJob, shape: PoolShape) -> "RayPool":
        from evalcluster.execution.batches import batches_of
        from evalcluster.execution.ray.pool import RayPool
        from evalcluster.execution.ray.shipped_files import ShippedFiles
        from evalcluster.execution.worker import WorkerSpec

        model, allowance = job.model, self._allowance_of(job)
        if self.cluster.embedded and model.engine in LOCAL_ENGINES:
            # Here, so that a slow download is not taken for a stalled worker.
            self._announce(job, "fetching weights")
            try:
                fetch_weights(model)
            except UsageError as error:
                raise ModelError(error) from error
        start = "connecting" if model.served else f"loading on {shape}"
        self._announce(job, f"{start}, then its first batch")
        spec = WorkerSpec(
            model=model,
            plugin=None if model.engine in ENGINES else engine_class(model),
            cells=list(dict.fromkeys(cell for cell, _ in job.tasks.values())),
            cap=None if allowance is None else allowance / shape.replicas,
            secrets=secrets_for(model),
            shipped_files=None if self.cluster.embedded else ShippedFiles.of(model),
        )
        batches = batches_of(job, shape.batch_size, self.call_store)
        return RayPool(spec, batches, shape, self.cluster.settings.timeout)

    def _announce(self, job: ModelJob, activity: str) -> None:
        for listener in self._listeners:
            listener.preparing(job, activity)
