"""This module reads raters' notes, which only the writer of `action=improve` is shown."""

import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence

from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.values import as_text
from evalcluster.items import Item

# An item's columns hold its notes under this key, which no function's parameter can be named.
_KEY = "raters' notes"


def note_columns(named: str | None, criterion: str) -> tuple[str, ...]:
    """Return the columns that may hold notes, the likeliest first. `named` is the user's choice."""
    own = (f"notes_{criterion}", f"{criterion}_notes") if criterion else ()
    return (named,) if named else (*own, "notes", "note")


def note_in(record: MappedRow, columns: Sequence[str]) -> str:
    """Return a row's text in the first of the columns that its file has, or else ""."""
    column = next(filter(record.mapping.has, columns), None)
    return as_text(record.value(column)).strip() if column else ""


def with_notes(columns: Mapping[str, str], notes: Iterable[str]) -> dict[str, str]:
    """Return an item's columns with these notes added to any that they hold."""
    every = dict.fromkeys(filter(None, [*json.loads(columns.get(_KEY, "[]")), *notes]))
    return {**columns, _KEY: json.dumps(list(every))} if every else dict(columns)


def notes_of(item: Item) -> list[str]:
    notes: list[str] = json.loads(item.columns.get(_KEY, "[]"))
    return notes


def without_notes(item: Item) -> Item:
    columns = {name: value for name, value in item.columns.items() if name != _KEY}
    return dataclasses.replace(item, columns=columns)
