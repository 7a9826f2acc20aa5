"""This module warns the user when a cell's task differs from its task in an earlier run.

The task depends on the benchmark's labels. Correcting one label to a tie, for example, can make
judges be offered a tie. That changes every prompt, so every call must be paid for again.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from evalcluster import format_1
from evalcluster.calls import CHARACTERS_A_TOKEN, budget_of, characters_in
from evalcluster.cell_key import CellKey
from evalcluster.execution.replay import unfinished
from evalcluster.plan.cell import Cell
from evalcluster.plan.sweep import Sweep
from evalcluster.store.calls import CallStore
from evalcluster.store.records import CellRecord, SweepRecord
from evalcluster.store.store import Store
from evalcluster.task import TaskSpec


class _TaskChange(NamedTuple):
    """A task change holds a benchmark's task in an earlier run, and its different task now."""

    benchmark: str
    earlier_run: int
    before: TaskSpec
    now: TaskSpec


def task_changes(
    sweep: Sweep, record: SweepRecord, store: Store, call_store: CallStore
) -> Iterator[str]:
    """Yield a warning for each task that differs from an earlier run's and so needs new calls.

    A changed task changes the prompts, so stored calls cannot be reused. The warning gives the
    number of new calls, their cost if known, and any settings that restore the earlier task.
    """
    changed: dict[_TaskChange, list[Cell]] = defaultdict(list)
    changes = _changes_by_cell(record, store)
    for cell in sweep.cells:
        if cell.key in changes:
            changed[changes[cell.key]].append(cell)
    for change, cells in changed.items():
        if cost := _cost(sweep, cells, call_store):
            yield (
                f"{change.benchmark}: the question has changed since run {change.earlier_run}"
                f"{_cause(change, cells[0], sweep)}. Judges were asked for {change.before}. "
                f"They are now asked for {change.now}. {cost}"
                f"{_how_to_pin(change, record, cells[0].key.criterion)}"
            )


def _changes_by_cell(record: SweepRecord, store: Store) -> dict[CellKey, _TaskChange]:
    """Return the earlier and current task of each cell whose task has changed since an earlier run.

    The result is used to warn of the cost of new calls, so a change that has been paid for already
    is omitted. A change counts as paid for once a run has finished the cell with the new task, on
    enough items. Enough is the cell's size before the change, or its size now if that is smaller.
    A smaller trial or a failed run does not count, since it leaves new calls to be paid for.
    """
    undecided = {cell.key: cell for cell in record.cells if cell.prompt}
    changes: dict[CellKey, _TaskChange] = {}
    most_items_done: Counter[CellKey] = Counter()
    for number, sweep, unfinished_cells in _earlier_sweeps(store):
        for before in (cell for cell in sweep.cells if cell.key in undecided):
            key, now = before.key, undecided[before.key]
            if _asks_otherwise(before, now):
                if before.item_count > most_items_done[key]:
                    changes[key] = _TaskChange(key.benchmark, number, before.task, now.task)
            elif before.name not in unfinished_cells:
                most_items_done[key] = max(most_items_done[key], before.item_count)
            if key in changes or most_items_done[key] >= now.item_count:
                del undecided[key]
        if not undecided:
            break
    return changes


def _earlier_sweeps(store: Store) -> Iterator[tuple[int, SweepRecord, Collection[str]]]:
    """Yield (run number, sweep record, names of unfinished cells) for each run, newest first.

    A cell counts as unfinished if it failed, or if its run never finished.
    """
    for run in reversed(store.runs()):
        if run.sweep_file.exists():
            every_cell = [cell.name for cell in run.sweep.cells]
            yield run.number, run.sweep, run.marker.failures if run.is_finished else every_cell
    if of_format_1 := format_1.last_sweep(store):
        yield *of_format_1, ()


def _asks_otherwise(before: CellRecord, now: CellRecord) -> bool:
    """Return whether a cell's task has changed since an earlier run, and its prompt with it.

    `before` and `now` describe the same cell in the two runs. A new task with the same prompt does
    not count, because the stored calls can still be reused.
    """
    requests = [cell.prompt and cell.prompt.request for cell in (before, now)]
    return str(before.task) != str(now.task) and requests[0] != requests[1]


def _cost(sweep: Sweep, cells: Sequence[Cell], call_store: CallStore) -> str:
    """Return a sentence that says how many new calls the cells' judges need, and what they cost.

    The cost is left out if no judge has a price. Return "" if no new call is needed.
    """
    dollars, names = {}, set()
    for cell in cells:
        for replay in unfinished(cell, sweep.items(cell), call_store):
            for model, key, request, _ in replay.missing_calls:
                if model.name == cell.key.model:
                    tokens = characters_in(request) // CHARACTERS_A_TOKEN
                    dollars[model.fingerprint, key] = model.price.of(tokens, budget_of(request), 0)
                    names.add(model.name)
    if not dollars:
        return ""
    sentence = f"That takes {len(dollars):,} new calls to {', '.join(sorted(names))}"
    if total := sum(filter(None, dollars.values())):
        return f"{sentence}, which cost about ${total:,.2f} if every reply uses its whole budget."
    return f"{sentence}."


def _cause(change: _TaskChange, cell: Cell, sweep: Sweep) -> str:
    ties_follow_labels = sweep.config.ties is None and change.now.ties == cell.benchmark.ties
    if change.now.question == "compare" and ties_follow_labels:
        return f", because the labels have {'a tie' if change.now.ties else 'no tie'}"
    return ""


def _how_to_pin(change: _TaskChange, record: SweepRecord, criterion: str) -> str:
    """Return advice on which settings, such as `ties=false`, restore the task from before `change`.

    Return "" if no setting does.
    """
    before, keys = change.before, []
    if criterion and before.question != "compare":
        return f" To pin the question, set criteria.{criterion}.kind, and its scale if it is rated."
    if before.question == "compare":
        keys.append(f"ties={str(before.ties).lower()}")
    elif before.question != change.now.question:
        keys.append(f"mode.pointwise.ask_for={'score' if before.scale else 'pass_fail'}")
    if before.scale:
        keys.append("scale.judge={:g},{:g}".format(*before.scale))
    if not keys:
        return ""
    how = "add"
    others = {cell.key.columns["benchmark"] for cell in record.cells}
    if (
        len(others if criterion else record.benchmarks) > 1
    ):  # The keys would change the other benchmarks' questions too.
        how = f"run {change.benchmark} without the other benchmarks, and add"
    return f" To keep the earlier question and its stored calls, {how} {' '.join(keys)}"
