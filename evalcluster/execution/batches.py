"""The order in which a workload's tasks go to its replicas."""

from collections.abc import Iterator
from itertools import groupby

from evalcluster.execution.pending import Workload
from evalcluster.execution.replay import Replay
from evalcluster.execution.worker import Task
from evalcluster.store.calls import Ledger


def batches_of(workload: Workload, size: int, ledger: Ledger) -> Iterator[list[Task]]:
    """The longest work first, and items that share a prefix side by side.

    An item's cells are never parted, so that a call which they share is made once.
    """
    longest: dict[str, int] = {}
    for key, (_, item) in workload.tasks.items():
        longest[item.group] = max(longest.get(item.group, 0), workload.calls[key])

    def place(key: str) -> tuple[int, str, str]:
        _, item = workload.tasks[key]
        return -longest[item.group], item.group, item.id

    def task(key: str) -> Task:
        cell, item = workload.tasks[key]
        if key not in workload.begun:
            return Task(cell.name, item, {})
        replay = Replay(cell, item, ledger, optimistic=True)
        replay.run()
        return Task(cell.name, item, replay.known)

    batch: list[Task] = []
    for _, keys in groupby(sorted(workload.tasks, key=place), key=place):
        batch += map(task, keys)
        if len(batch) >= size:
            yield batch
            batch = []
    if batch:
        yield batch
