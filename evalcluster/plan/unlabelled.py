"""This module applies the key `unlabelled`, which keeps paid judges to the labelled items."""

from collections.abc import Iterable, Iterator, Mapping

from evalcluster.cell_key import CellKey
from evalcluster.errors import UsageError
from evalcluster.items import Item, ItemKind
from evalcluster.plan.cell import Cell
from evalcluster.plan.subsets import ItemSubset
from evalcluster.store.inputs import ItemsByBenchmark


def labelled_subsets(cells: Iterable[Cell], items: ItemsByBenchmark) -> dict[CellKey, ItemSubset]:
    """Return the labelled items of each cell that makes calls, and has unlabelled items too.

    A question is left alone, since its label is the grade of an answer that is not yet written.
    """
    paid = [c for c in cells if c.judge.makes_calls and c.kind is not ItemKind.QUESTIONS]
    benchmarks = {cell.key.benchmark for cell in paid}
    subsets = {name: ItemSubset.of(items[name], was_labelled) for name in benchmarks}
    return {cell.key: one for cell in paid if (one := subsets[cell.key.benchmark]).rest}


def missing_labels(cells: Iterable[Cell], subsets: Mapping[CellKey, ItemSubset]) -> str | None:
    """Return why some cell would have nothing to judge among its labelled items, or else None."""
    for cell in cells:
        if (subset := subsets.get(cell.key)) is None:
            continue
        if not subset.items:
            return f"none of the {len(subset.rest):,} items of {cell.key.benchmark} has a label"
        if reason := cell.mode.unsupported_reason(subset.items, answers=0):
            return f"mode {cell.key.mode} cannot run on those of {cell.key.benchmark}: {reason}"
    return None


def check_labels(
    cells: Iterable[Cell], subsets: Mapping[CellKey, ItemSubset], policy: str, limit: int | None
) -> None:
    """Raise a UsageError if `unlabelled` would leave a cell with nothing to judge."""
    if reason := missing_labels(cells, subsets):
        raise UsageError(
            f"unlabelled={policy} compares the judges on the labelled items, but {reason}. "
            f"{'Raise limit, get' if limit else 'Get'} labels with action=label, or judge every "
            "item with unlabelled=all."
        )


def on_no_effect(
    cells: Iterable[Cell], subsets: Mapping[CellKey, ItemSubset], policy: str
) -> Iterator[str]:
    """Yield a warning for each benchmark on which `unlabelled` saves no call."""
    by_benchmark: dict[str, list[Cell]] = {}
    for cell in cells:
        by_benchmark.setdefault(cell.key.benchmark, []).append(cell)
    for name, own in by_benchmark.items():
        if any(cell.key in subsets for cell in own):
            continue
        reason = "every item has a label"
        if own[0].kind is ItemKind.QUESTIONS:
            reason = "its items are questions, whose answers are all graded"
        elif not any(cell.judge.makes_calls for cell in own):
            reason = "its judges are all recorded, and so cost nothing"
        yield f"unlabelled={policy} has no effect on {name}: {reason}."


def was_labelled(item: Item) -> bool:
    """Return whether an item has a label, or has votes with no majority."""
    return item.label is not None or bool(item.raters)
