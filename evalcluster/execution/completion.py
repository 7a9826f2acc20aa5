"""This module remembers which cells have all their calls stored, so that a rerun starts sooner.

A cell's completion key is a hash of everything that determines its calls. The key is stored once
the cell lacks no call, and a later run that finds it skips the search for that cell's missing
calls. A wrong key cannot corrupt a result: judgments are always rebuilt from the stored calls, and
a cell fails if one of its calls is missing.
"""

import dataclasses
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from evalcluster.errors import plugins_among
from evalcluster.execution.replay import ItemCallReplayer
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
    """Record in the store which of this sweep's cells lack no call, so that a rerun starts sooner.

    Each cell in `complete` is recorded as a hash of everything that determines its calls. The
    hashes of this sweep's other cells are removed, and those from other sweeps are kept.
    """
    if keys := _completion_keys(sweep):
        others = store.completion_keys().difference(keys.values())
        store.write_completion_keys(others | {keys[cell] for cell in keys if cell in complete})


def _completion_keys(sweep: Sweep) -> dict[Cell, str]:
    """Return, for each eligible cell, a hash of everything that determines the cell's calls.

    A stored hash lets a rerun skip the search for the cell's missing calls. A cell is not eligible
    if it is small enough to search quickly, if its judge makes no calls, or if its mode, probe or
    format is a plug-in, whose code could change without changing the hash.
    """
    return {
        cell: digest(
            _own_code(),
            sweep.inputs.hashes[cell.key.benchmark],
            (subset := sweep.subset(cell)) and subset.hash,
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
    """Return a hash of evalcluster's source files, to detect any change to its code.

    The version number would not do, since it stays the same while a checkout is edited.
    """
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest([file.read_text(encoding="utf-8") for file in files])


def _described(value: object) -> object:
    """Convert a value to nested lists of strings, as a stable input for a hash.

    Dataclasses and collections are converted recursively, and anything else becomes its `repr`.
    """
    if dataclasses.is_dataclass(value):
        fields = (getattr(value, field.name, None) for field in dataclasses.fields(value))
        return [type(value).__name__, *map(_described, fields)]
    if isinstance(value, Mapping):
        return _described(list(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return list(map(_described, value)) if isinstance(value, list | tuple) else repr(value)


def _first_call_keys(sweep: Sweep, cell: Cell) -> list[str]:
    """Return the hashes of the requests that a cell makes for its first few items.

    They go into the hash by which a rerun recognises the cell as unchanged and already complete.
    Hashing the settings alone would miss a change to prompt text that is written in a benchmark's
    Python class.
    """
    items = sweep.items(cell)[:_ITEMS_TRIED]
    replays = [ItemCallReplayer(cell, item, call_store=None, optimistic=True) for item in items]
    for replay in replays:
        replay.run()
    return [call.key for replay in replays for call in replay.missing_calls]
