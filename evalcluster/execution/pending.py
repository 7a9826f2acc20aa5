"""This module finds the calls that a sweep still lacks, and groups them into stages and batches.

Work goes in stages because one model's replies can be in another model's prompts. Modes do not
declare their stages. Instead, each mode is run on each item with stored or placeholder replies, and
the item's missing calls begin a new stage whenever they switch to a different model.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, Protocol

from evalcluster.calls import Status, budget_of, characters_in
from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError
from evalcluster.execution.replay import ItemCallReplayer, KnownReplies
from evalcluster.items import Item
from evalcluster.keys import digest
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
    #: Whether the job's model is a function that has never returned, and so may have to be stopped.
    is_untried: bool = False


class _ItemPlace(NamedTuple):
    """An item place names a cell, and one of the items that the cell judges."""

    cell: Cell
    items: Sequence[Item]
    position: int


@dataclass
class CellItems(Mapping[str, tuple[Cell, Item]]):
    """This class maps keys to a cell and an item each. It reads an item only on request."""

    places: dict[str, _ItemPlace] = field(default_factory=dict)

    def __getitem__(self, key: str) -> tuple[Cell, Item]:
        cell, items, position = self.places[key]
        return cell, items[position]

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)

    def keys_by_cell(self) -> dict[Cell, list[str]]:
        """Return the keys of each cell's entries, without reading any item."""
        keys: dict[Cell, list[str]] = defaultdict(list)
        for key, place in self.places.items():
            keys[place.cell].append(key)
        return keys

    def only(self, keys: Iterable[str]) -> "CellItems":
        """Return the entries that have these keys."""
        return CellItems({key: self.places[key] for key in keys})


@dataclass
class ModelStageJob:
    """A model stage job holds the calls that one model has to make in one stage, for all cells."""

    model: ModelSettings
    #: Each entry is one item to judge in one cell. Its key is the hash of its first missing request
    #: that no earlier entry has claimed.
    cell_items: CellItems = field(default_factory=CellItems)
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
    #: Whether the model is a function with no stored result on these cells' items.
    is_untried: bool = False
    #: If it is given, this function numbers a cell's groups, and lower numbers are sent first.
    priority: Callable[[Cell, str], int] | None = None

    @property
    def cells(self) -> list[Cell]:
        """Return the distinct cells for which this job has items to run."""
        return list(dict.fromkeys(place.cell for place in self.cell_items.places.values()))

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
        batch: list[ItemToJudge] = []
        for keys in self._keys_by_item():
            batch += (self._work_item(key, call_store) for key in keys)
            if len(batch) >= size:
                yield batch
                batch = []
        if batch:
            yield batch

    def _keys_by_item(self) -> Iterator[list[str]]:
        """Yield the keys of each item's entries, in the order in which the items are sent."""
        entries = [(item.group, item.id, key) for key, (_, item) in self.cell_items.items()]
        longest: dict[str, int] = {}
        for group, _, key in entries:
            longest[group] = max(longest.get(group, 0), self.calls[key])
        # Sorts are stable, so these three order the entries without a tuple for each one's key.
        entries.sort(key=itemgetter(1))
        entries.sort(key=itemgetter(0))
        entries.sort(key=lambda entry: longest[entry[0]], reverse=True)
        if self.is_untried:  # A function must not be stopped for failing on the longest items.
            entries.sort(key=lambda entry: digest(entry[:2]))
        if priority := self.priority:
            places = self.cell_items.places
            entries.sort(key=lambda entry: priority(places[entry[2]].cell, entry[0]))
        for _, same_item in groupby(entries, key=itemgetter(0, 1)):
            yield [key for _, _, key in same_item]

    def _work_item(self, key: str, call_store: CallStore) -> ItemToJudge:
        cell, item = self.cell_items[key]
        if key not in self.begun:
            return ItemToJudge(cell.name, item, {}, self.is_untried)
        replay = ItemCallReplayer(cell, item, call_store, optimistic=True)
        replay.run()
        return ItemToJudge(cell.name, item, replay.known, self.is_untried)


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
        self._have_replied: set[str] = set()
        #: Each cell is listed with the positions of its items that may lack a call.
        self._unfinished: dict[Cell, Sequence[int]] = {
            cell: range(len(self._sweep.items(cell)))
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
        done: dict[Cell, set[int]] = defaultdict(set)
        for job in (job for job in self.jobs if job.done):
            for place in job.cell_items.places.values():
                done[place.cell].add(place.position)
        self.stages = []
        stages: dict[int, dict[str, ModelStageJob]] = {}
        for cell, positions in self._unfinished.items():
            items, left = self._sweep.items(cell), array("q")
            for position in (position for position in positions if position not in done[cell]):
                replay = ItemCallReplayer(cell, items[position], self._call_store, optimistic=True)
                replay.run()
                if cell.judge.model.is_function:
                    replied = (k for k, r in replay.known.items() if r.status is not Status.ERROR)
                    self._have_replied.update(fingerprint for fingerprint, _ in replied)
                if replay.missing_calls:
                    left.append(position)
                    _add_missing_calls(replay, _ItemPlace(cell, items, position), stages, failed)
            self._unfinished[cell] = left
        self.stages = [list(stages[number].values()) for number in sorted(stages)]
        for job in (job for job in self.jobs if job.model.is_function):
            job.is_untried = job.model.fingerprint not in self._have_replied


def _add_missing_calls(
    replay: ItemCallReplayer,
    place: _ItemPlace,
    stages: dict[int, dict[str, ModelStageJob]],
    failed: Collection[str],
) -> None:
    """Add one item's missing calls to the jobs in `stages`, creating jobs as needed.

    `replay` lists those calls, `place` says where the item is, and `stages[number][model_name]` is
    a job. Stop at the first call to a model named in `failed`, since later calls may depend on its
    reply.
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
            job.cell_items.places[call.key] = place
            if replay.known:
                job.begun.add(call.key)


def _check_reply_budget(model: ModelSettings, budget: int) -> None:
    if not model.fits(budget + 1):
        raise UsageError(
            f"Model {model.name}: a reply budget of {budget} tokens leaves no room "
            f"for a prompt in {model.max_length}. Lower model.{model.name}.max_tokens."
        )
