"""A cell's table of judgments, by replay."""

import dataclasses
import json
import mmap
import tempfile
from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import pyarrow as pa

from evalcluster.execution.replay import ItemReplay
from evalcluster.items import Item, candidate_set_key
from evalcluster.judgments import JUDGMENTS, CallUsage, Judgment
from evalcluster.keys import digest
from evalcluster.modes.base import Cell
from evalcluster.store.calls import CallStore

_ITEMS_AT_ONCE = 4096
_FIELDS = [field.name for field in dataclasses.fields(Judgment)]
_values_of = attrgetter(*_FIELDS)


class ReplayedCell(NamedTuple):
    #: It has every reply's text, and so is mapped from a scratch file.
    judgments: pa.Table
    #: The models whose calls it still lacks.
    lacking: set[str]
    #: Whether a rerun would have nothing to make or to retry.
    complete: bool


def judgments_of(cell: Cell, items: Sequence[Item], call_store: CallStore) -> ReplayedCell:
    lacking, to_retry = set[str](), False
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, JUDGMENTS) as writer:
            for start in range(0, len(items), _ITEMS_AT_ONCE):
                rows = []
                for item in items[start : start + _ITEMS_AT_ONCE]:
                    replay = ItemReplay(cell, item, call_store, optimistic=False)
                    rows.append((item, replay.run()))
                    lacking.update(call.model.name for call in replay.missing_calls)
                    to_retry |= any(reply.worth_retrying for reply in replay.known.values())
                writer.write_table(_table(cell, rows))
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    judgments = _sharing_nulls(pa.ipc.open_stream(pa.py_buffer(mapped)).read_all())
    return ReplayedCell(judgments, lacking, complete=not (lacking or to_retry))


def _sharing_nulls(table: pa.Table) -> pa.Table:
    """Most columns are empty in any one cell, and each would take as much room as a full one."""
    nulls = cache(lambda kind: pa.nulls(len(table), kind))
    columns = [nulls(c.type) if c.null_count == len(table) else c for c in table.columns]
    return pa.table(columns, schema=table.schema)


def _table(cell: Cell, judged: list[tuple[Item, list[Judgment]]]) -> pa.Table:
    rows = [(item, judgment) for item, judgments in judged for judgment in judgments]
    if not rows:
        return JUDGMENTS.empty_table()
    items, judgments = zip(*rows, strict=True)
    sets = {item.id: digest(candidate_set_key(item))[:16] for item, _ in judged}
    several = len(cell.answering.authors) > 1 and cell.scheme != "pairwise"

    def slices(item: Item, judgment: Judgment) -> list[str]:
        by_author = [f"author={judgment.author}"] if several and judgment.author else []
        return [f"{name}={value}" for name, value in item.slices.items()] + by_author

    columns: dict[str, Sequence[Any]] = {
        **{name: [value] * len(rows) for name, value in cell.columns.items()},
        "id": [item.id for item in items],
        "group": [item.group for item in items],
        "candidate_set": [sets[item.id] for item in items],
        "parallel_id": [item.parallel_id or None for item in items],
        "slices": list(map(slices, items, judgments)),
        "raters": [json.dumps(i.raters, ensure_ascii=False) if i.raters else None for i in items],
        "threshold": [None] * len(rows),
        **dict(zip(_FIELDS, zip(*map(_values_of, judgments), strict=True), strict=True)),
    }
    columns |= zip(CallUsage._fields, zip(*columns.pop("usage"), strict=True), strict=True)
    return pa.Table.from_pydict(columns, JUDGMENTS)
