"""This module tells the user when judges get another question than in an earlier run.

A corrected label can bring that about, and every call of the cell must then be paid for again.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalcluster import format_1
from evalcluster.calls import budget_of, characters_in
from evalcluster.cell_key import CellKey
from evalcluster.execution.replay import unfinished
from evalcluster.plan.cell import Cell
from evalcluster.plan.sweep import Sweep
from evalcluster.store.calls import CallStore
from evalcluster.store.records import CellRecord, SweepRecord
from evalcluster.store.store import Store
from evalcluster.task import TaskSpec

_CHARACTERS_A_TOKEN = 4


class _TaskChange(NamedTuple):
    """A task change is a benchmark's question in an earlier run, and its question now."""

    benchmark: str
    earlier_run: int
    before: TaskSpec
    now: TaskSpec


def task_changes(
    sweep: Sweep, record: SweepRecord, store: Store, call_store: CallStore
) -> Iterator[str]:
    """Yield a message for each changed question that needs new calls, with what they cost."""
    prompted = {cell.key: cell for cell in record.cells if cell.prompt}
    earlier = _earlier_cells(store, set(prompted))
    changed: dict[_TaskChange, list[Cell]] = defaultdict(list)
    for cell in sweep.cells:
        if cell.key in earlier:
            (number, before), now = earlier[cell.key], prompted[cell.key]
            if _asks_otherwise(before, now):
                changed[_TaskChange(cell.key.benchmark, number, before.task, now.task)].append(cell)
    for change, cells in changed.items():
        if cost := _cost(sweep, cells, call_store):
            yield (
                f"{change.benchmark}: the question has changed since run {change.earlier_run}"
                f"{_cause(change, cells[0], sweep)}. Judges were asked for {change.before}. "
                f"They are now asked for {change.now}. {cost}{_how_to_pin(change)}"
            )


def _earlier_cells(store: Store, keys: set[CellKey]) -> dict[CellKey, tuple[int, CellRecord]]:
    """Return each cell's record in the latest finished run that has it, or else in the first."""
    found: dict[CellKey, tuple[int, CellRecord]] = {}
    for number, sweep in _earlier_sweeps(store):
        for cell in sweep.cells:
            if cell.key in keys:
                found.setdefault(cell.key, (number, cell))
        if len(found) == len(keys):
            break
    return found


def _earlier_sweeps(store: Store) -> Iterator[tuple[int, SweepRecord]]:
    runs = [run for run in store.runs() if run.sweep_file.exists()]
    yield from ((run.number, run.sweep) for run in reversed(runs) if run.is_finished)
    if of_format_1 := format_1.last_sweep(store):
        yield of_format_1
    yield from ((run.number, run.sweep) for run in runs if not run.is_finished)


def _asks_otherwise(before: CellRecord, now: CellRecord) -> bool:
    """Return whether the task has changed, and has changed the request along with it."""
    requests = [cell.prompt and cell.prompt.request for cell in (before, now)]
    return str(before.task) != str(now.task) and requests[0] != requests[1]


def _cost(sweep: Sweep, cells: Sequence[Cell], call_store: CallStore) -> str:
    """Return a sentence on the calls that the cells' judges lack, or nothing if they lack none."""
    dollars, names = {}, set()
    for cell in cells:
        for replay in unfinished(cell, sweep.items(cell), call_store):
            for model, key, request, _ in replay.missing_calls:
                if model.name == cell.key.model:
                    tokens = characters_in(request) // _CHARACTERS_A_TOKEN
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


def _how_to_pin(change: _TaskChange) -> str:
    """Return a sentence with the keys that bring the earlier question back, if there are any."""
    before, keys = change.before, []
    if before.question == "compare":
        keys.append(f"ties={str(before.ties).lower()}")
    elif before.question != change.now.question:
        keys.append(f"mode.pointwise.ask_for={'score' if before.scale else 'pass_fail'}")
    if before.scale:
        keys.append("scale.judge={:g},{:g}".format(*before.scale))
    return (
        f" To keep the earlier question and its stored calls, add {' '.join(keys)}" if keys else ""
    )
