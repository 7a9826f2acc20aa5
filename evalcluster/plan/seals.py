"""A seal names all that decides a cell's calls. Once a run has found none of them missing, later
runs need not replay the cell before they start their own work.

No result rests on one: every cell is replayed for its judgments, and fails if it lacks a call.
"""

import dataclasses
from collections.abc import Collection, Mapping
from importlib.metadata import version

from evalcluster.digest import digest
from evalcluster.errors import plugins_among
from evalcluster.modes.base import Cell
from evalcluster.plan.replay import Replay
from evalcluster.plan.sweep import Sweep
from evalcluster.store.store import Store

#: A cell of fewer items is soon replayed.
FEWEST_ITEMS = 256
_ITEMS_TRIED = 16


def finished_cells(sweep: Sweep, store: Store) -> set[Cell]:
    noted = store.finished()
    return {cell for cell, seal in _seals(sweep).items() if seal in noted} if noted else set()


def note_finished(sweep: Sweep, store: Store, finished: Collection[Cell]) -> None:
    """What is noted of other sweeps' cells stays."""
    if seals := _seals(sweep):
        others = store.finished().difference(seals.values())
        store.note_finished(others | {seal for cell, seal in seals.items() if cell in finished})


def _seals(sweep: Sweep) -> dict[Cell, str]:
    """A plug-in's code may change unseen, so a cell whose prompts come from one has no seal."""
    release = version("evalcluster")
    return {
        cell: digest(
            release,
            sweep.inputs.hashes[cell.benchmark_name],
            _described(cell),
            _some_keys(sweep, cell),
        )
        for cell in sweep.cells
        if len(sweep.items(cell)) >= FEWEST_ITEMS
        and not cell.recording
        and not plugins_among(cell.mode, cell.probe, cell.prompter and cell.prompter.format)
    }


def _described(value: object) -> object:
    if dataclasses.is_dataclass(value):
        fields = (getattr(value, field.name, None) for field in dataclasses.fields(value))
        return [type(value).__name__, *map(_described, fields)]
    if isinstance(value, Mapping):
        return _described(list(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return list(map(_described, value)) if isinstance(value, list | tuple) else repr(value)


def _some_keys(sweep: Sweep, cell: Cell) -> list[str]:
    """They show a change of wording in a benchmark's class."""
    replays = [Replay(cell, item, None, True) for item in sweep.items(cell)[:_ITEMS_TRIED]]
    for replay in replays:
        replay.run()
    return [call.key for replay in replays for call in replay.unmade]
