"""This module tells the items that crash a worker from the items that were only lost with it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from evalcluster.calls import Reply, Status
from evalcluster.execution.pending import ModelJob
from evalcluster.execution.replay import ItemReplay
from evalcluster.store.calls import CallStore
from evalcluster.store.schemas import CALLS, call_row

# An item may be lost twice by chance. It then runs alone, and is blamed after two more losses.
_LOSSES_TO_GO_ALONE, _LOSSES_TO_BLAME = 2, 4
_CRASHED = Reply(
    status=Status.ERROR, error="The item crashed its worker twice, with no other item there."
)


class PoisonItemTracker:
    """A poison item tracker counts how often each task is lost, and fails the repeat offenders."""

    def __init__(self, call_store: CallStore) -> None:
        self._call_store = call_store
        #: Losses are counted by the model's fingerprint and the key of the task's first call.
        self._losses: Counter[tuple[str, str]] = Counter()

    def tasks_to_isolate(self, job: ModelJob) -> ModelJob | None:
        """Return a job of the tasks that must run one at a time, or None if there are none."""
        fingerprint = job.model.fingerprint
        tasks = {
            key: task
            for key, task in job.tasks.items()
            if self._losses[fingerprint, key] >= _LOSSES_TO_GO_ALONE
        }
        calls = {key: job.calls[key] for key in tasks}
        return replace(job, tasks=tasks, calls=calls) if tasks else None

    def count_losses(self, job: ModelJob, started: Collection[tuple[str, str]]) -> None:
        """Count a loss for each task of a finished job whose first call is still missing.

        If `started` lists the items that reached a worker, the other items are not counted.
        """
        model = job.model
        for key, (cell, item) in job.tasks.items():
            if self._call_store.get(model, key) or (
                started and (cell.name, item.id) not in started
            ):
                continue
            self._losses[model.fingerprint, key] += 1
            if self._losses[model.fingerprint, key] >= _LOSSES_TO_BLAME:
                replay = ItemReplay(cell, item, self._call_store, optimistic=False)
                replay.run()
                calls = (call for call in replay.missing_calls if call.stage == 0)
                rows = [call_row(call.key, call.request, _CRASHED) for call in calls]
                self._call_store.commit(model, pa.Table.from_pylist(rows, CALLS))
