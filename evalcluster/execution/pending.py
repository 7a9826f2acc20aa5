"""This module finds the calls that a sweep still lacks, and groups them into stages and batches.

Work goes in stages because one model's replies can be in another model's prompts. Modes do not
declare their stages. Instead, each mode is run on each item with stored or placeholder replies, and
the item's missing calls begin a new stage whenever they switch to a different model.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple, Protocol

from evalcluster.calls import budget_of, characters_in
from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError
from evalcluster.execution.replay import ItemCallReplayer, KnownReplies, unfinished
from evalcluster.items import Item
from evalcluster.plan.cell import Cell
from evalcluster.store.calls import CallStore


class CellsWithItems(Protocol):
    """This protocol is what execution needs of a sweep: its cells, and each cell's items."""

    @property
    def cells(self) -> Sequence[Cell]: ...

    def items(self, cell: Cell) -> Sequence[Item]: ...


class ItemToJudge(NamedTuple):
    """An item to judge is what a worker is sent: an item, and the name of the cell that judges it.

    It carries the item's replies that are in the store already, so that those calls are not
    repeated.
    """

    cell: str
    item: Item
    known: KnownReplies


@dataclass
class ModelStageJob:
    """A model stage job holds the calls that one model has to make in one stage, for all cells."""

    model: ModelSettings
    #: Each entry is one item to judge in one cell. Its key is the hash of its first missing request
    #: that no earlier entry has claimed.
    cell_items: dict[str, tuple[Cell, Item]] = field(default_factory=dict)
    #: This maps each coming call's key to its length in characters. A call that depends on an
    #: earlier reply is counted with a placeholder for that reply.
    calls: dict[str, int] = field(default_factory=dict)
    #: These are the keys of the items that have some stored replies already.
    begun: set[str] = field(default_factory=set)
    #: This is the largest number of tokens that any of the calls may write.
    reply_budget: int = 0
    #: This is the most tokens that all of the calls together may write.
    reply_tokens: int = 0
    #: The job is done once every item has reached its end, and no item can need another call.
    done: bool = False

    @property
    def cells(self) -> list[Cell]:
        """Return the distinct cells for which this job has items to run."""
        return list(dict.fromkeys(cell for cell, _ in self.cell_items.values()))

    @property
    def writes(self) -> bool:
        """Return whether any of the job's calls generates text."""
        return self.reply_budget > 0

    def batches(self, size: int, call_store: CallStore) -> Iterator[list[ItemToJudge]]:
        """Yield the job's work as lists of about `size` entries. An entry is one item for one cell.

        Items that share a passage or a prompt (a group) are adjacent, so that an engine can cache
        their common prefix, and the groups with the longest prompts come first. If several cells
        judge the same item, those entries go in one list, so that a call which they share is made
        only once.
        """
        longest: dict[str, int] = {}
        for key, (_, item) in self.cell_items.items():
            longest[item.group] = max(longest.get(item.group, 0), self.calls[key])

        def position(key: str) -> tuple[int, str, str]:
            _, item = self.cell_items[key]
            return -longest[item.group], item.group, item.id

        batch: list[ItemToJudge] = []
        for _, keys in groupby(sorted(self.cell_items, key=position), key=position):
            batch += (self._work_item(key, call_store) for key in keys)
            if len(batch) >= size:
                yield batch
                batch = []
        if batch:
            yield batch

    def _work_item(self, key: str, call_store: CallStore) -> ItemToJudge:
        cell, item = self.cell_items[key]
        if key not in self.begun:
            return ItemToJudge(cell.name, item, {})
        replay = ItemCallReplayer(cell, item, call_store, optimistic=True)
        replay.run()
        return ItemToJudge(cell.name, item, replay.known)


#: A stage holds the jobs that can run without waiting for one another.
Stage = list[ModelStageJob]


class PendingWork:
    """This class holds the calls that a sweep still lacks, as one job for each model in each stage.

    It leaves out the calls to models named in `failed`, and the calls that must follow those. It
    does not search the cells in `complete`, which are known to lack no call.
    """

    def __init__(
        self,
        sweep: CellsWithItems,
        call_store: CallStore,
        failed: Collection[str] = (),
        complete: Collection[Cell] = (),
    ) -> None:
        self._sweep, self._call_store = sweep, call_store
        self.search_all(failed, complete)

    def search_all(self, failed: Collection[str], complete: Collection[Cell] = ()) -> None:
        """Build `stages` by searching every item, even those that lacked no call earlier."""
        self.stages: list[Stage] = []
        self._unfinished: dict[Cell, Sequence[Item]] = {
            cell: self._sweep.items(cell)
            for cell in self._sweep.cells
            if cell not in complete and cell.makes_calls
        }
        self.refresh(failed)

    @property
    def jobs(self) -> list[ModelStageJob]:
        return [job for stage in self.stages for job in stage]

    def refresh(self, failed: Collection[str]) -> None:
        """Rebuild `stages` from the calls that are still missing from the store.

        Calls to the models named in `failed` are left out, as are the calls that must follow them.
        """
        done: dict[Cell, set[str]] = defaultdict(set)
        for job in (job for job in self.jobs if job.done):
            for cell, item in job.cell_items.values():
                done[cell].add(item.id)
        self.stages = []
        stages: dict[int, dict[str, ModelStageJob]] = {}
        for cell, items in self._unfinished.items():
            left = self._unfinished[cell] = list[Item]()
            doubtful = (item for item in items if item.id not in done[cell])
            for replay in unfinished(cell, doubtful, self._call_store):
                left.append(replay.item)
                _add_missing_calls(replay, stages, failed)
        self.stages = [list(stages[number].values()) for number in sorted(stages)]


def _add_missing_calls(
    replay: ItemCallReplayer, stages: dict[int, dict[str, ModelStageJob]], failed: Collection[str]
) -> None:
    """Add one item's missing calls to the jobs in `stages`, creating jobs as needed.

    `replay` lists those calls, and `stages[number][model_name]` is a job. Stop at the first call to
    a model named in `failed`, since later calls may depend on its reply.
    """
    joined = None
    for call in replay.missing_calls:
        if call.model.name in failed:
            return
        jobs = stages.setdefault(call.stage, {})
        if not (job := jobs.get(call.model.name)):
            job = jobs[call.model.name] = ModelStageJob(call.model)
        if (budget := budget_of(call.request)) > job.reply_budget:
            _check_reply_budget(call.model, budget)
            job.reply_budget = budget
        if call.key in job.calls:  # Many judges may be waiting for one answer.
            continue
        job.calls[call.key] = characters_in(call.request)
        job.reply_tokens += budget
        if job is not joined:
            joined = job
            job.cell_items[call.key] = replay.cell, replay.item
            if replay.known:
                job.begun.add(call.key)


def _check_reply_budget(model: ModelSettings, budget: int) -> None:
    if not model.fits(budget + 1):
        raise UsageError(
            f"Model {model.name}: a reply budget of {budget} tokens leaves no room "
            f"for a prompt in {model.max_length}. Lower model.{model.name}.max_tokens."
        )
