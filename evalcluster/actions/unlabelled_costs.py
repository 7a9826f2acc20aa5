"""This module estimates what each judge would cost on the unlabelled items, if it were chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from evalcluster.actions.spending import estimated_cost
from evalcluster.execution.pending import PendingWork
from evalcluster.execution.runner import counts_towards_max_cost
from evalcluster.items import Item
from evalcluster.plan.cell import Cell
from evalcluster.plan.sweep import Sweep
from evalcluster.plan.unlabelled import labelled_subsets, missing_labels
from evalcluster.store.calls import CallStore

# A plan suggests `unlabelled=winner` if at least this many items, and half of all, lack labels.
_MANY_UNLABELLED = 100


class _Work(NamedTuple):
    """Work is a number of calls, with their cost if every reply uses its whole budget."""

    calls: int
    dollars: float

    def __str__(self) -> str:
        return f"{self.calls:,} calls" + (f" (about ${self.dollars:,.2f})" if self.dollars else "")


@dataclass(frozen=True)
class _UnjudgedItems:
    """This sweep of one cell has the items that the cell's subset leaves out."""

    sweep: Sweep
    cells: Sequence[Cell]

    def items(self, cell: Cell) -> Sequence[Item]:
        return self.sweep.unjudged_items(cell)


def most_cost_of_winners(sweep: Sweep, pending: PendingWork, call_store: CallStore) -> float:
    """Return what the second step of `unlabelled=winner` costs if the dearest judges win.

    It is 0 where that cannot refuse the run. If the first step is paid for, the winners are known,
    and the second step checks their own cost.
    """
    if sweep.config.unlabelled != "winner" or sweep.config.max_cost is not None or not pending.jobs:
        return 0
    by_benchmark = _candidates(sweep).values()
    return sum(
        max(_rest(sweep, cell, call_store).dollars if _has_price(cell) else 0 for cell in cells)
        for cells in by_benchmark
    )


def describe_unlabelled(sweep: Sweep, pending: PendingWork, call_store: CallStore) -> Iterator[str]:
    """Yield the plan's lines on the unlabelled items: both steps, or what a winner would save."""
    if sweep.config.unlabelled == "all":
        yield from _possible_savings(sweep, call_store)
    elif sweep.config.unlabelled == "winner" and sweep.subsets:
        yield from _both_steps(sweep, _work(pending), call_store)
    elif sweep.subsets:
        for name, (cell, *_) in _candidates(sweep).items():
            count = len(sweep.subsets[cell.key].rest)
            yield f"No judge is called on the {count:,} unlabelled items of {name}."


def _both_steps(sweep: Sweep, first: _Work, call_store: CallStore) -> Iterator[str]:
    yield f"Step 1 compares the judges on the labelled items, in the {first} above."
    dearest = [first]
    for name, cells in _candidates(sweep).items():
        count = len(sweep.subsets[cells[0].key].rest)
        yield f"Step 2 calls at most one judge on the {count:,} unlabelled items of {name}:"
        rests = [_rest(sweep, cell, call_store) for cell in cells]
        for cell, rest in zip(cells, rests, strict=True):
            yield f"  If {cell.name} wins, that takes {rest}."
        dearest.append(_most(rests))
    yield f"Both steps together take at most {_total(dearest)}."


def _possible_savings(sweep: Sweep, call_store: CallStore) -> Iterator[str]:
    subsets = labelled_subsets(sweep.cells, sweep.inputs.items)
    if missing_labels(sweep.cells, subsets):
        return
    sweep = replace(sweep, subsets=subsets)
    for name, cells in _candidates(sweep).items():
        subset = subsets[cells[0].key]
        if len(cells) < 2 or len(subset.rest) < max(_MANY_UNLABELLED, len(subset.items)):
            continue
        own = [cell for cell in sweep.cells if cell.key in subsets and cell.key.benchmark == name]
        every = _work(PendingWork(_UnjudgedItems(sweep, own), call_store))
        kept = _most([_rest(sweep, cell, call_store) for cell in cells])
        if every.calls > kept.calls:
            saved = _Work(every.calls - kept.calls, max(every.dollars - kept.dollars, 0))
            yield (
                f"Only {len(subset.items):,} items of {name} have labels. unlabelled=winner would "
                f"compare the judges on those, and call only the best on the other "
                f"{len(subset.rest):,}. That would save at least {saved}."
            )


def _candidates(sweep: Sweep) -> dict[str, list[Cell]]:
    """Return each benchmark's cells that would have more calls to make if they won."""
    found: dict[str, list[Cell]] = {}
    for cell in sweep.cells:
        if cell.key in sweep.subsets and not cell.probe:
            found.setdefault(cell.key.benchmark, []).append(cell)
    return found


def _has_price(cell: Cell) -> bool:
    return counts_towards_max_cost(cell.judge.model) and cell.judge.model.price.known


def _rest(sweep: Sweep, cell: Cell, call_store: CallStore) -> _Work:
    return _work(PendingWork(_UnjudgedItems(sweep, [cell]), call_store))


def _work(pending: PendingWork) -> _Work:
    return _Work(sum(len(job.calls) for job in pending.jobs), estimated_cost(pending))


def _most(works: Sequence[_Work]) -> _Work:
    return _Work(max(one.calls for one in works), max(one.dollars for one in works))


def _total(works: Sequence[_Work]) -> _Work:
    return _Work(sum(one.calls for one in works), sum(one.dollars for one in works))
