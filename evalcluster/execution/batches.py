"""The order in which a workload's tasks go to its replicas."""

from collections.abc import Iterator
from itertools import groupby

from evalcluster.execution.pending import ModelJob
from evalcluster.execution.replay import ItemReplay
from evalcluster.execution.worker import WorkItem
from evalcluster.store.calls import CallStore


def batches_of(job: ModelJob, size: int, call_store: CallStore) -> Iterator[list[WorkItem]]:
    """The longest work first, and items that share a prefix side by side.

    An item's cells are never parted, so that a call which they share is made once.
    """
    longest: dict[str, int] = {}
    for key, (_, item) in job.tasks.items():
        longest[item.group] = max(longest.get(item.group, 0), job.calls[key])

    def place(key: str) -> tuple[int, str, str]:
        _, item = job.tasks[key]
        return -longest[item.group], item.group, item.id

    def task(key: str) -> WorkItem:
        cell, item = job.tasks[key]
        if key not in job.begun:
            return WorkItem(cell.name, item, {})
        replay = ItemReplay(cell, item, call_store, optimistic=True)
        replay.run()
        return WorkItem(cell.name, item, replay.known)

    batch: list[WorkItem] = []
    for _, keys in groupby(sorted(job.tasks, key=place), key=place):
        batch += map(task, keys)
        if len(batch) >= size:
            yield batch
            batch = []
    if batch:
        yield batch
