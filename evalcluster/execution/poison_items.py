"""Finds the rows that crash their worker, among those that were only lost with one."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from evalcluster.calls import Reply, Status
from evalcluster.execution.pending import ModelJob
from evalcluster.execution.replay import ItemReplay
from evalcluster.store.calls import CallStore
from evalcluster.store.schemas import CALLS, call_row

# A worker may die twice for any reason. After that an item goes alone, and twice more.
_LOSSES_TO_GO_ALONE, _LOSSES_TO_BLAME = 2, 4
_CRASHED = Reply(
    status=Status.ERROR, error="It crashed its worker twice, with no other item there."
)


class PoisonItemTracker:
    def __init__(self, call_store: CallStore) -> None:
        self._call_store = call_store
        #: By the model's fingerprint, and the call that a task is waiting on.
        self._losses: Counter[tuple[str, str]] = Counter()

    def among(self, job: ModelJob) -> ModelJob | None:
        """The tasks that must go one at a time."""
        fingerprint = job.model.fingerprint
        tasks = {
            key: task
            for key, task in job.tasks.items()
            if self._losses[fingerprint, key] >= _LOSSES_TO_GO_ALONE
        }
        calls = {key: job.calls[key] for key in tasks}
        return replace(job, tasks=tasks, calls=calls) if tasks else None

    def after(self, job: ModelJob, started: Collection[tuple[str, str]]) -> None:
        """Its pool has tried every task, so those that are still waiting were lost. If it is known
        which had `started`, the others are not to blame."""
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
