"""The main loop: stage by stage, with as many pools at once as fit, until no call is missing."""

import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from evalcluster.engines.base import ENGINES, LOCAL_ENGINES, engine_class
from evalcluster.errors import ModelError, UsageError, WorkerLostError, describe, log_exception
from evalcluster.execution.pending import Backlog, Stage, Workload
from evalcluster.execution.placement import Shape, shape_of
from evalcluster.execution.poison_items import Suspects
from evalcluster.execution.ray.cluster import WORKERS_LOST, RayCluster
from evalcluster.execution.writer import Aggregator, Counts
from evalcluster.models.servers import secrets_for
from evalcluster.models.weights import fetch_weights
from evalcluster.store.calls import Ledger

if TYPE_CHECKING:
    from evalcluster.execution.ray.pool import Pool

_TICK_SECONDS = 0.25


class Watcher:
    """Is told how the pools are doing."""

    def preparing(self, workload: Workload, activity: str) -> None:
        pass

    def counted(self, workload: Workload, counts: Counts) -> None:
        """At least once a second while the pool runs, with its totals so far."""

    def ended(self, workload: Workload, failure: str | None) -> None:
        pass


class _Shift(NamedTuple):
    """A workload on its pool."""

    workload: Workload
    shape: Shape
    #: Each takes in what has arrived.
    steps: Generator[None, None, None]


@dataclass
class Runner:
    ledger: Ledger
    cluster: RayCluster
    #: What is left of `max_cost`, for the models that are not run here.
    allowance: float | None
    _watchers: Sequence[Watcher] = ()
    _failures: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._suspects = Suspects(self.ledger)

    def run(
        self, backlog: Backlog, watchers: Sequence[Watcher], failed: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """Returns why each failed model failed, those that had `failed` already included.

        What a pool loses with a worker is still missing afterwards, and so comes round again.
        """
        self._watchers, self._failures = watchers, dict(failed or {})
        while backlog.stages:
            self._run_stage(backlog.stages[0])
            backlog.refresh(self._failures)
        return self._failures

    def _run_stage(self, stage: Stage) -> None:
        """Two names for the same weights might make the same calls, so the second comes round."""
        firsts = {work.model.fingerprint: work for work in reversed(stage)}
        waiting = [work for work in stage if work is firsts[work.model.fingerprint]]
        running: list[_Shift] = []
        with ExitStack() as stack:
            while waiting or running:
                waiting = [work for work in waiting if not self._take_up(work, running, stack)]
                while running and all(self._step(shift, running) for shift in tuple(running)):
                    time.sleep(_TICK_SECONDS)

    def _take_up(self, workload: Workload, running: list[_Shift], stack: ExitStack) -> bool:
        """False if it must wait for another pool to end."""
        model = workload.model
        if self._is_capped(workload) and any(self._is_capped(s.workload) for s in running):
            return False  # They would spend the same allowance.
        if not running:
            self._announce(workload, "waiting for Ray")
        suspects = self._suspects.among(workload)
        workload = suspects or workload
        try:
            nodes = self.cluster.offered() if model.served else self.cluster.nodes()
            shape = shape_of(model, nodes, len(workload.tasks), workload.reply_budget)
        except ModelError as error:
            self._end(workload, error)
            return True
        if not shape.fits_beside([shift.shape for shift in running]):
            return False
        shape = replace(shape, batch_size=1, overlap=1) if suspects else shape
        steps = stack.enter_context(closing(self._steps(workload, shape)))
        running.append(_Shift(workload, shape, steps))
        return True

    def _is_capped(self, workload: Workload) -> bool:
        return self._allowance_of(workload) is not None

    def _allowance_of(self, workload: Workload) -> float | None:
        return None if workload.model.engine in LOCAL_ENGINES else self.allowance

    def _step(self, shift: _Shift, running: list[_Shift]) -> bool:
        """False once it has ended."""
        try:
            next(shift.steps)
        except (StopIteration, ModelError) as ending:
            running.remove(shift)
            self._end(shift.workload, ending if isinstance(ending, ModelError) else None)
            return False
        return True

    def _end(self, workload: Workload, error: ModelError | None) -> None:
        name = workload.model.name
        if error:
            log_exception(f"Model {name} failed.")
            self._failures[name] = describe(error)
        for watcher in self._watchers:
            watcher.ended(workload, self._failures.get(name))

    def _steps(self, workload: Workload, shape: Shape) -> Generator[None, None, None]:
        from evalcluster.execution.ray.counters import Meters

        model, allowance = workload.model, self._allowance_of(workload)
        meters, patience = Meters(model.name), self.cluster.settings.timeout
        aggregator = Aggregator(self.ledger, model, patience, lambda s: self._announce(workload, s))
        with closing(self._pool(workload, shape)) as pool, aggregator:
            try:
                while not pool.ended:
                    try:
                        yield
                    finally:  # On Ctrl-C too.
                        for calls in pool.poll():
                            aggregator.take(calls)
                            meters.count(calls)
                    aggregator.commit_if_due()
                    for watcher in self._watchers:
                        watcher.counted(workload, aggregator.counts)
            except WorkerLostError:
                if allowance is not None or not aggregator.counts:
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
                    self.allowance = allowance - sum(c["cost"] for c in aggregator.counts.values())
            started = pool.started()
        # Two replicas may write different texts for one prompt, and only one's sequels count.
        workload.done = pool.finished_tasks == len(workload.tasks) and not workload.writes
        if not workload.done:  # This also ends the rounds of a call that never arrives.
            self._suspects.after(workload, started)

    def _pool(self, workload: Workload, shape: Shape) -> "Pool":
        from evalcluster.execution.batches import batches_of
        from evalcluster.execution.ray.pool import Pool
        from evalcluster.execution.ray.shipped_files import Parcel
        from evalcluster.execution.worker import Charter

        model, allowance = workload.model, self._allowance_of(workload)
        if self.cluster.embedded and model.engine in LOCAL_ENGINES:
            # Here, so that a slow download is not taken for a stalled worker.
            self._announce(workload, "fetching weights")
            try:
                fetch_weights(model)
            except UsageError as error:
                raise ModelError(error) from error
        start = "connecting" if model.served else f"loading on {shape}"
        self._announce(workload, f"{start}, then its first batch")
        charter = Charter(
            model=model,
            plugin=None if model.engine in ENGINES else engine_class(model),
            cells=list(dict.fromkeys(cell for cell, _ in workload.tasks.values())),
            cap=None if allowance is None else allowance / shape.replicas,
            secrets=secrets_for(model),
            parcel=None if self.cluster.embedded else Parcel.of(model),
        )
        batches = batches_of(workload, shape.batch_size, self.ledger)
        return Pool(charter, batches, shape, self.cluster.settings.timeout)

    def _announce(self, workload: Workload, activity: str) -> None:
        for watcher in self._watchers:
            watcher.preparing(workload, activity)
