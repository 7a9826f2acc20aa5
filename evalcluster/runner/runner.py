"""The main loop: stage by stage, model by model, until no call is missing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby

from evalcluster.engines.base import ENGINES, LOCAL_ENGINES, engine_class
from evalcluster.engines.servers import secrets_for
from evalcluster.engines.weights import fetch_weights
from evalcluster.errors import ModelError, UsageError, describe, log_exception
from evalcluster.items import Item
from evalcluster.modes.base import Cell
from evalcluster.plan.replay import unfinished
from evalcluster.plan.stages import Workload, stages
from evalcluster.plan.sweep import Sweep
from evalcluster.runner.aggregator import Aggregator, Counts
from evalcluster.runner.cluster import RayCluster
from evalcluster.runner.placement import shape_of
from evalcluster.runner.worker import Charter, Task
from evalcluster.store.ledger import Ledger


class Watcher:
    """Is told how the pools are doing."""

    def preparing(self, workload: Workload, activity: str) -> None:
        pass

    def counted(self, workload: Workload, counts: Counts) -> None:
        """At least once a second while the pool runs, with its totals so far."""

    def ended(self, workload: Workload, failure: str | None) -> None:
        pass


@dataclass
class Runner:
    ledger: Ledger
    cluster: RayCluster
    #: What is left of `max_cost`, for the models that are not run here.
    allowance: float | None
    watchers: Sequence[Watcher] = ()

    def run(
        self, sweep: Sweep, watchers: Sequence[Watcher], failed: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """Returns why each failed model failed, those that had `failed` already included."""
        self.watchers, failures = watchers, dict(failed or {})
        while left := stages(sweep, self.ledger, failures):
            for workload in left[0]:
                try:
                    self._run_pool(workload)
                except ModelError as error:
                    log_exception(f"Model {workload.model.name} failed.")
                    failures[workload.model.name] = describe(error)
                for watcher in self.watchers:
                    watcher.ended(workload, failures.get(workload.model.name))
        return failures

    def _run_pool(self, workload: Workload) -> None:
        model = workload.model
        if self._is_done(workload):  # By another name for the same weights.
            return
        self._announce(workload, "waiting for Ray")
        from evalcluster.runner.pool import stream_calls

        shape = shape_of(model, self.cluster.nodes(), len(workload.tasks))
        if self.cluster.embedded and model.engine in LOCAL_ENGINES:
            # Here, so that a slow download is not taken for a stalled worker.
            self._announce(workload, "fetching weights")
            try:
                fetch_weights(model)
            except UsageError as error:
                raise ModelError(error) from error

        start = "connecting" if model.served else f"loading on {shape}"
        self._announce(workload, f"{start}, then its first batch")
        allowance = None if model.engine in LOCAL_ENGINES else self.allowance
        charter = Charter(
            model=model,
            plugin=None if model.engine in ENGINES else engine_class(model),
            cells=list(dict.fromkeys(cell for cell, _ in workload.tasks)),
            cap=None if allowance is None else allowance / shape.replicas,
            secrets=secrets_for(model),
        )
        batches = self._batches(workload, shape.batch_size)
        stream = stream_calls(charter, batches, shape, self.cluster.settings.timeout)
        with closing(stream), Aggregator(self.ledger, model) as aggregator:
            for calls in stream:
                aggregator.take(calls)
                if allowance is not None:
                    self.allowance = allowance - sum(c["cost"] for c in aggregator.counts.values())
                for watcher in self.watchers:
                    watcher.counted(workload, aggregator.counts)
        if not self._is_done(workload):
            raise ModelError("Its pool ended without making the calls that it was given.")

    def _batches(self, workload: Workload, size: int) -> Iterator[list[Task]]:
        """The longest work first, and items that share a prefix side by side.

        An item's cells are never parted, so that a call which they share is made once.
        """

        def place(task: tuple[Cell, Item]) -> tuple[int, str, str]:
            item = task[1]
            return -len(item.context or item.prompt), item.group, item.id

        batch: list[Task] = []
        for _, tasks in groupby(sorted(workload.tasks, key=place), key=place):
            batch += [
                Task(cell.name, item, replay.known)
                for cell, item in tasks
                for replay in unfinished(cell, (item,), self.ledger)
            ]
            if len(batch) >= size:
                yield batch
                batch = []
        if batch:
            yield batch

    def _is_done(self, workload: Workload) -> bool:
        return all(self.ledger.get(workload.model, key) for key in workload.first_keys)

    def _announce(self, workload: Workload, activity: str) -> None:
        for watcher in self.watchers:
            watcher.preparing(workload, activity)
