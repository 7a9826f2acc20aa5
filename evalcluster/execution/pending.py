"""This module finds the calls that a sweep still lacks, and groups them into stages and batches.

Work goes in stages because one model's replies can be in another model's prompts. Stages are found
by replay, not declared: an item's calls stay in one stage until they move to another model.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple, Protocol

from evalcluster.calls import budget_of, characters_in
from evalcluster.config.model import Model
from evalcluster.errors import UsageError
from evalcluster.execution.replay import ItemReplay, KnownReplies, unfinished
from evalcluster.items import Item
from evalcluster.plan.cell import Cell
from evalcluster.store.calls import CallStore


class CellsWithItems(Protocol):
    """Execution needs only this much of a sweep: its cells, and the items of each cell."""

    @property
    def cells(self) -> Sequence[Cell]: ...

    def items(self, cell: Cell) -> Sequence[Item]: ...


class WorkItem(NamedTuple):
    """A work item is what a worker is sent: one item of one cell, with its stored replies."""

    cell: str
    item: Item
    known: KnownReplies


@dataclass
class ModelJob:
    """A model job holds all that one model has to do in one stage, across all cells."""

    model: Model
    #: A task is one item in one cell. Its key is that of its first call that no other task has.
    tasks: dict[str, tuple[Cell, Item]] = field(default_factory=dict)
    #: This maps each coming call's key to its length in characters. A call that depends on an
    #: earlier reply is counted with a placeholder for that reply.
    calls: dict[str, int] = field(default_factory=dict)
    #: These are the keys of the tasks that have some stored replies already.
    begun: set[str] = field(default_factory=set)
    #: This is the largest number of tokens that any of the calls may write.
    reply_budget: int = 0
    #: The job is done once every task has reached its end, and no task can need another call.
    done: bool = False

    @property
    def cells(self) -> list[Cell]:
        """Return the distinct cells that the job's tasks belong to."""
        return list(dict.fromkeys(cell for cell, _ in self.tasks.values()))

    @property
    def writes(self) -> bool:
        """Return whether any of the job's calls generates text."""
        return self.reply_budget > 0

    def batches(self, size: int, call_store: CallStore) -> Iterator[list[WorkItem]]:
        """Yield the tasks in batches, longest first, with items that share a prefix side by side.

        All the cells of an item go in one batch, so that a call which they share is made once.
        """
        longest: dict[str, int] = {}
        for key, (_, item) in self.tasks.items():
            longest[item.group] = max(longest.get(item.group, 0), self.calls[key])

        def position(key: str) -> tuple[int, str, str]:
            _, item = self.tasks[key]
            return -longest[item.group], item.group, item.id

        batch: list[WorkItem] = []
        for _, keys in groupby(sorted(self.tasks, key=position), key=position):
            batch += (self._work_item(key, call_store) for key in keys)
            if len(batch) >= size:
                yield batch
                batch = []
        if batch:
            yield batch

    def _work_item(self, key: str, call_store: CallStore) -> WorkItem:
        cell, item = self.tasks[key]
        if key not in self.begun:
            return WorkItem(cell.name, item, {})
        replay = ItemReplay(cell, item, call_store, optimistic=True)
        replay.run()
        return WorkItem(cell.name, item, replay.known)


#: A stage holds the jobs that can run without waiting for one another.
Stage = list[ModelJob]


class PendingWork:
    """Pending work holds the jobs that a sweep still needs, stage by stage.

    Calls that would have to wait for a `failed` model are left out, as are `complete` cells.
    """

    def __init__(
        self,
        sweep: CellsWithItems,
        call_store: CallStore,
        failed: Collection[str] = (),
        complete: Collection[Cell] = (),
    ) -> None:
        self._call_store = call_store
        self.stages: list[Stage] = []
        self._unfinished: dict[Cell, Sequence[Item]] = {
            cell: sweep.items(cell)
            for cell in sweep.cells
            if cell not in complete and cell.makes_calls
        }
        self.refresh(failed)

    @property
    def jobs(self) -> list[ModelJob]:
        return [job for stage in self.stages for job in stage]

    def refresh(self, failed: Collection[str]) -> None:
        """Find the stages again, by replaying every item that may still lack a call."""
        done: dict[Cell, set[str]] = defaultdict(set)
        for job in (job for job in self.jobs if job.done):
            for cell, item in job.tasks.values():
                done[cell].add(item.id)
        self.stages = []
        stages: dict[int, dict[str, ModelJob]] = {}
        for cell, items in self._unfinished.items():
            left = self._unfinished[cell] = list[Item]()
            doubtful = (item for item in items if item.id not in done[cell])
            for replay in unfinished(cell, doubtful, self._call_store):
                left.append(replay.item)
                _add_missing_calls(replay, stages, failed)
        self.stages = [list(stages[number].values()) for number in sorted(stages)]


def _add_missing_calls(
    replay: ItemReplay, stages: dict[int, dict[str, ModelJob]], failed: Collection[str]
) -> None:
    """Add an item's missing calls to their models' jobs, up to the first call to a failed model."""
    joined = None
    for call in replay.missing_calls:
        if call.model.name in failed:
            return
        jobs = stages.setdefault(call.stage, {})
        if not (job := jobs.get(call.model.name)):
            job = jobs[call.model.name] = ModelJob(call.model)
        if (budget := budget_of(call.request)) > job.reply_budget:
            _check_reply_budget(call.model, budget)
            job.reply_budget = budget
        if call.key in job.calls:  # Many judges may be waiting for one answer.
            continue
        job.calls[call.key] = characters_in(call.request)
        if job is not joined:
            joined = job
            job.tasks[call.key] = replay.cell, replay.item
            if replay.known:
                job.begun.add(call.key)


def _check_reply_budget(model: Model, budget: int) -> None:
    if not model.fits(budget + 1):
        raise UsageError(
            f"Model {model.name}: a reply budget of {budget} tokens leaves no room "
            f"for a prompt in {model.max_length}. Lower model.{model.name}.max_tokens."
        )
