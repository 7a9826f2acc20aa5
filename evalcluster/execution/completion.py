"""A seal names all that decides a cell's calls. Once a run has found none of them missing, later
runs need not replay the cell before they start their own work.

No result rests on one: every cell is replayed for its judgments, and fails if it lacks a call.
"""

import dataclasses
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from evalcluster.errors import plugins_among
from evalcluster.execution.replay import ItemReplay
from evalcluster.keys import digest
from evalcluster.modes.base import Cell
from evalcluster.plan.sweep import Sweep
from evalcluster.store.store import Store

#: A cell of fewer items is soon replayed.
FEWEST_ITEMS = 256
_ITEMS_TRIED = 16


def known_complete_cells(sweep: Sweep, store: Store) -> set[Cell]:
    noted = store.completion_keys()
    return (
        {
            cell
            for cell, note_complete_cells in _completion_keys(sweep).items()
            if note_complete_cells in noted
        }
        if noted
        else set()
    )


def note_complete_cells(sweep: Sweep, store: Store, complete: Collection[Cell]) -> None:
    """What is noted of other sweeps' cells stays."""
    if completion_keys := _completion_keys(sweep):
        others = store.completion_keys().difference(completion_keys.values())
        store.write_completion_keys(
            others | {completion_keys[cell] for cell in completion_keys if cell in complete}
        )


def _completion_keys(sweep: Sweep) -> dict[Cell, str]:
    """A plug-in's code may change unseen, so a cell whose prompts come from one has no seal."""
    return {
        cell: digest(
            _own_code(),
            sweep.inputs.hashes[cell.benchmark_name],
            _described(cell),
            _first_keys(sweep, cell),
        )
        for cell in sweep.cells
        if len(sweep.items(cell)) >= FEWEST_ITEMS
        and not cell.recording
        and not plugins_among(
            cell.mode, cell.probe, cell.prompt_builder and cell.prompt_builder.format
        )
    }


@cache
def _own_code() -> str:
    """Not the version, which a checkout keeps through many changes."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest([file.read_text(encoding="utf-8") for file in files])


def _described(value: object) -> object:
    if dataclasses.is_dataclass(value):
        fields = (getattr(value, field.name, None) for field in dataclasses.fields(value))
        return [type(value).__name__, *map(_described, fields)]
    if isinstance(value, Mapping):
        return _described(list(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return list(map(_described, value)) if isinstance(value, list | tuple) else repr(value)


def _first_keys(sweep: Sweep, cell: Cell) -> list[str]:
    """Of the first items' calls, which change with the wording in a user's benchmark class."""
    items = sweep.items(cell)[:_ITEMS_TRIED]
    replays = [ItemReplay(cell, item, call_store=None, optimistic=True) for item in items]
    for replay in replays:
        replay.run()
    return [call.key for replay in replays for call in replay.missing_calls]
