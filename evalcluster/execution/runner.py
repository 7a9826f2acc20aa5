"""This module makes a sweep's missing calls in stages, running as many models at once as fit."""

from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from evalcluster.config.model import ModelSettings
from evalcluster.errors import ModelError, WorkerLostError, describe, log_exception
from evalcluster.execution.executor import Executor, WorkerPool
from evalcluster.execution.pending import ModelStageJob, PendingWork, Stage
from evalcluster.execution.placement import PoolPhase, ReplicaPoolSizing
from evalcluster.execution.poison_items import PoisonItemTracker
from evalcluster.execution.prefetch import WeightsPrefetcher
from evalcluster.execution.turns import Turn
from evalcluster.execution.writer import CallCounts, CallWriter
from evalcluster.models.resolve import loads_checkpoint
from evalcluster.plan.cell import Cell
from evalcluster.store.calls import CallStore, ServedNames

_SECONDS_BETWEEN_POLLS = 0.25
#: A command spends at most this many dollars, unless `max_cost` is set.
DEFAULT_MAX_COST = 10.0


class RunProgressListener:
    """A run progress listener is told how each model's job is going, to show or to log it."""

    def preparing(self, job: ModelStageJob, activity: str) -> None:
        """Handle a report of what a job is doing before it can run, such as "fetching weights"."""

    def warned(self, job: ModelStageJob, warning: str) -> None:
        """Handle a warning that the model's engine gave. Each is reported once."""

    def counted(self, job: ModelStageJob, counts: CallCounts) -> None:
        """Handle a running job's totals so far of calls, tokens and cost, which are given by cell.

        This is called at least once a second while the job runs.
        """

    def ended(self, job: ModelStageJob, failure: str | None) -> None:
        """Handle the end of a model's job. `failure` is None unless it failed, and says why."""


@dataclass(eq=False)
class _RunningJob:
    """A running job is one model's work in a stage, once its pool of workers has been started."""

    job: ModelStageJob
    shape: ReplicaPoolSizing
    pool: WorkerPool
    #: Each step of this generator takes in the calls that have arrived.
    steps: Generator[None, None, None]
    #: These earlier jobs held GPUs that this one needs.
    queued_behind: list["_RunningJob"]


def counts_towards_max_cost(model: ModelSettings) -> bool:
    """Return whether the model's calls may cost money, and so are limited by `max_cost`.

    That is so for a model behind an API server or a plug-in engine, but not for one whose weights
    evalcluster loads itself, or whose outputs are recorded in the data. What a function spends
    cannot be seen.
    """
    return model.kind not in ("recorded", "function") and not loads_checkpoint(model)


class SweepRunner:
    """A sweep runner makes a sweep's missing calls on an executor, and saves them to the store."""

    def __init__(self, call_store: CallStore, executor: Executor, max_cost: float | None) -> None:
        self.call_store, self.executor = call_store, executor
        #: This maps each model whose server began to answer as another model to the new name.
        self.changed_models: dict[str, str] = {}
        #: This maps each model that has loaded to the seconds that one replica took to do so.
        self.load_seconds: dict[str, float] = {}
        #: This maps each model to the warnings that its engine gave.
        self.warnings: dict[str, list[str]] = defaultdict(list)
        self._dollars_left = DEFAULT_MAX_COST if max_cost is None else max_cost
        self._poison_items = PoisonItemTracker(call_store)
        self._listeners: Sequence[RunProgressListener] = ()
        self._failures: dict[str, str] = {}
        self._stopped_cells: set[Cell] = set()
        self._turns: Mapping[str, Turn] = {}
        #: These are the fingerprints of the models whose turns are over.
        self._paused: set[str] = set()

    def run(
        self,
        pending: PendingWork,
        listeners: Sequence[RunProgressListener],
        failed: Mapping[str, str] | None = None,
        turns: Mapping[str, Turn] | None = None,
    ) -> dict[str, str]:
        """Make the pending calls stage by stage, and map each failed model's name to the reason.

        The result also has the name of each cell that was stopped although its model went on.
        `failed` gives the models that failed before this call, and the result includes them. After
        each stage the missing calls are found again, so calls lost when a worker died are retried.
        A model that is named in `turns` makes only the calls that fit in its turn.
        """
        self._listeners, self._failures = listeners, dict(failed or {})
        self._turns, self._paused = turns or {}, set()
        self._weights = WeightsPrefetcher(self.executor.fetch_weights, self.executor.wakeup)
        idle: set[str] = set()
        with closing(self._weights):
            while pending.stages:
                served = [job.model for job in pending.stages[0] if job.model.served]
                before = [self.call_store.served_names(model) for model in served]
                stopped = len(self._stopped_cells)
                self._run_stage(pending.stages[0], later=list(chain(*pending.stages[1:])))
                changed = any(list(map(self._note_change, served, before)))
                paused = (j.model.name for j in pending.jobs if j.model.fingerprint in self._paused)
                idle |= {*paused, *self._failures}
                if changed or len(self._stopped_cells) > stopped:
                    pending.search_all(idle, complete=self._stopped_cells)
                else:
                    pending.refresh(idle)
        return self._failures

    def _note_change(self, model: ModelSettings, before: ServedNames) -> bool:
        """Return whether a model's server has begun to answer as another model since `before`.

        The earlier model's calls must then be made again. If that happens twice in one run, the
        model fails, because its server may never give all the replies as one model.
        """
        now = self.call_store.served_names(model)
        if now.changes == before.changes:
            return False
        if model.name in self.changed_models:
            self._failures[model.name] = (
                f"The server answers for {model.path} as several models, most lately as "
                f"{now.latest}. Their replies are not mixed. Give the id of one fixed model."
            )
        self.changed_models[model.name] = now.latest
        return True

    def _run_stage(self, stage: Stage, later: Sequence[ModelStageJob]) -> None:
        """Run the jobs of one stage, as many at a time as the resources allow.

        Models that differ in no setting that affects their replies share their stored calls. So of
        several such models, only the first one's job runs here. The others run in a later pass, and
        make only the calls that are still missing then. The weights for the `later` jobs are
        fetched meanwhile.
        """
        firsts = {job.model.fingerprint: job for job in reversed(stage)}
        waiting = [job for job in stage if job is firsts[job.model.fingerprint]]
        running: list[_RunningJob] = []
        wakeup, tried_in = self.executor.wakeup, None
        with ExitStack() as stack:
            while waiting or running:
                # Placing a job is slow, so it is tried again only when something has changed.
                state = len(self._weights.ended), [(one, one.pool.phase) for one in running]
                if waiting and state != tried_in:
                    tried_in = state
                    if not (running or self._weights.ended) and self.executor.placing_activity:
                        self._announce(waiting[0], self.executor.placing_activity)
                    waiting = [j for j in waiting if not self._try_to_start(j, running, stack)]
                    for job in later:
                        self._weights.request(job.model)
                if not all(self._step(one, running) for one in tuple(running)):
                    tried_in = None
                elif waiting or running:
                    wakeup.wait(_SECONDS_BETWEEN_POLLS)
                    wakeup.clear()

    def _try_to_start(
        self, job: ModelStageJob, running: list[_RunningJob], stack: ExitStack
    ) -> bool:
        """Try to start one model's job, and return False if it has to wait and be tried again.

        A job that starts is added to `running`. A job waits for its weights, and while other jobs
        hold the cores, GPUs or cost budget that it needs. If its model could not fit even on idle
        nodes, or cannot be downloaded, the job is recorded as failed, and the result is True, since
        there is no point in trying again.
        """
        if self._is_capped(job) and any(self._is_capped(other.job) for other in running):
            return False  # The two jobs would spend the same dollars.
        isolated = self._poison_items.job_of_suspects(job)
        job = isolated or job
        try:
            shape = self.executor.place(job)
            has_weights = self._weights.has_weights(job.model)
        except ModelError as error:
            self._end(job, error)
            return True
        queued_behind = []
        if not shape.fits_beside([other.shape for other in running]):
            if not shape.can_queue_behind([(other.shape, other.pool.phase) for other in running]):
                return False
            queued_behind = [other for other in running if other.shape.gpus]
        if not has_weights:
            if self._weights.under_way == job.model.name:
                self._announce(job, "fetching weights")
            return False
        if isolated:
            shape = replace(shape, batch_size=1, batches_in_flight=1)
        cap = self._dollars_left if self._is_capped(job) else None
        if turn := self._turns.get(job.model.name):
            job.priority = turn.priority
            turn.start()
        try:
            announce = partial(self._announce, job)
            pool = self.executor.start(job, shape, cap, self.call_store, announce)
        except ModelError as error:
            self._end(job, error)
            return True
        steps = stack.enter_context(closing(self._steps(job, pool, cap)))
        next(steps)  # From here on, closing the generator closes the pool.
        running.append(_RunningJob(job, shape, pool, steps, queued_behind))
        return True

    def _is_capped(self, job: ModelStageJob) -> bool:
        return counts_towards_max_cost(job.model) and not job.model.price.is_free

    def _step(self, current: _RunningJob, running: list[_RunningJob]) -> bool:
        """Poll a job's pool once for finished calls, and return whether the job is still running.

        A job that has ended or failed is removed from `running`, and the listeners are told.
        """
        current.queued_behind = [other for other in current.queued_behind if other in running]
        if current.queued_behind and current.pool.phase is PoolPhase.STARTING:
            current.pool.restart_timeout()  # It may have no GPU yet, through no fault of its own.
        try:
            next(current.steps)
        except (StopIteration, ModelError) as ending:
            running.remove(current)
            self._end(current.job, ending if isinstance(ending, ModelError) else None)
            return False
        return True

    def _end(self, job: ModelStageJob, error: ModelError | None) -> None:
        name = job.model.name
        if error:
            log_exception(f"Model {name} failed.")
            self._failures[name] = describe(error)
        for listener in self._listeners:
            listener.ended(job, self._failures.get(name))

    def _steps(
        self, job: ModelStageJob, pool: WorkerPool, cap: float | None
    ) -> Generator[None, None, None]:
        """Store a pool's calls until it ends, and deduct their cost if it has a `cap` in dollars.

        This generator yields before each poll of the pool, so that one thread can drive several
        jobs.
        """
        announce = partial(self._announce, job)
        writer = CallWriter(self.call_store, job.model, self.executor.timeout, announce)
        with closing(pool), writer:
            try:
                while not pool.ended:
                    try:
                        yield
                    finally:  # The calls that have arrived are taken in on Ctrl-C too.
                        for calls in pool.poll():
                            writer.add(calls)
                    writer.commit_if_due()
                    self._report_warnings(job, pool)
                    for listener in self._listeners:
                        listener.counted(job, writer.counts)
                    if self._turn_is_over(job, writer.counts) and not pool.ended:
                        self._paused.add(job.model.fingerprint)
                        return
            except WorkerLostError:
                if cap is not None or not writer.counts:
                    raise
                log_exception(f"The pool of {job.model.name} broke, and another will go on.")
                return
            finally:
                self._report_warnings(job, pool)
                self._failures |= pool.stopped_cells
                if pool.stopped_cells:
                    self._stopped_cells.update(c for c in job.cells if c.name in pool.stopped_cells)
                if cap is not None:
                    self._dollars_left = cap - sum(c["cost"] for c in writer.counts.values())
            started = pool.started_items()
        self.load_seconds[job.model.name] = pool.load_seconds
        # A job that generates text is always searched again for missing calls. Two replicas may
        # give different texts for one prompt, and later calls must build on the one that is stored.
        job.done = pool.finished_items == len(job.cell_items) and not job.writes
        # Counting losses also stops a lost call from being retried for ever.
        if not (job.done or pool.stopped_cells):
            self._poison_items.count_losses(job, started)

    def _turn_is_over(self, job: ModelStageJob, counts: CallCounts) -> bool:
        turn, calls = self._turns.get(job.model.name), sum(c["calls"] for c in counts.values())
        return turn is not None and calls < len(job.calls) and turn.is_over(calls)

    def _report_warnings(self, job: ModelStageJob, pool: WorkerPool) -> None:
        reported = self.warnings[job.model.name]
        for warning in sorted(pool.warnings.difference(reported)):
            reported.append(warning)
            for listener in self._listeners:
                listener.warned(job, warning)

    def _announce(self, job: ModelStageJob, activity: str) -> None:
        for listener in self._listeners:
            listener.preparing(job, activity)
