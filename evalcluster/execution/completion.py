"""A completion key hashes all that decides a cell's calls, and is kept once none is missing.

A later run then need not search that cell for missing calls before it starts its work. No result
rests on a key: every cell is replayed for its judgments, and fails if it lacks a call.
"""

import dataclasses
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from evalcluster.errors import plugins_among
from evalcluster.execution.replay import ItemReplay
from evalcluster.keys import digest
from evalcluster.plan.cell import Cell
from evalcluster.plan.sweep import Sweep
from evalcluster.store.store import Store

#: A cell with fewer items than this is searched so quickly that it gets no key.
FEWEST_ITEMS = 256
_ITEMS_TRIED = 16


def known_complete_cells(sweep: Sweep, store: Store) -> set[Cell]:
    """Return the cells that an earlier run found to lack no call."""
    if not (noted := store.completion_keys()):
        return set()
    return {cell for cell, key in _completion_keys(sweep).items() if key in noted}


def note_complete_cells(sweep: Sweep, store: Store, complete: Collection[Cell]) -> None:
    """Store the keys of the complete cells, and keep the keys of other sweeps' cells."""
    if keys := _completion_keys(sweep):
        others = store.completion_keys().difference(keys.values())
        store.write_completion_keys(others | {keys[cell] for cell in keys if cell in complete})


def _completion_keys(sweep: Sweep) -> dict[Cell, str]:
    """Return each large cell's key. A plug-in's code may change unseen, so its cells get none."""
    return {
        cell: digest(
            _own_code(),
            sweep.inputs.hashes[cell.key.benchmark],
            _described(cell),
            _first_call_keys(sweep, cell),
        )
        for cell in sweep.cells
        if len(sweep.items(cell)) >= FEWEST_ITEMS
        and cell.judge.makes_calls
        and not plugins_among(
            cell.mode, cell.probe, cell.prompt_builder and cell.prompt_builder.format
        )
    }


@cache
def _own_code() -> str:
    """Return a hash of evalcluster's source, since a checkout keeps one version through changes."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest([file.read_text(encoding="utf-8") for file in files])


def _described(value: object) -> object:
    """Return a dataclass or a collection as nested lists of text, which can be hashed."""
    if dataclasses.is_dataclass(value):
        fields = (getattr(value, field.name, None) for field in dataclasses.fields(value))
        return [type(value).__name__, *map(_described, fields)]
    if isinstance(value, Mapping):
        return _described(list(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return list(map(_described, value)) if isinstance(value, list | tuple) else repr(value)


def _first_call_keys(sweep: Sweep, cell: Cell) -> list[str]:
    """Return the keys of the first items' calls, which show new wording in a benchmark's class."""
    items = sweep.items(cell)[:_ITEMS_TRIED]
    replays = [ItemReplay(cell, item, call_store=None, optimistic=True) for item in items]
    for replay in replays:
        replay.run()
    return [call.key for replay in replays for call in replay.missing_calls]
