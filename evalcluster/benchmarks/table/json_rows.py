"""This module finds the list of rows in a JSON file."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from evalcluster.benchmarks.json_reader import json_values
from evalcluster.benchmarks.table.messages import listed_messages
from evalcluster.benchmarks.table.paths import EachOf, find, paths_in
from evalcluster.benchmarks.table.values import by_normalized_name, normalize_name
from evalcluster.errors import UsageError, unknown


def json_rows(name: str, file: BinaryIO, expected: Collection[str], path: str) -> Iterator[Any]:
    """Yield the rows of a file of JSON objects, which are in one list or one after another.

    Both layouts are accepted whether the file's extension is .json or .jsonl. `path` leads to the
    list within each of the file's objects. It is needed only if an object has several lists.
    """
    values = json_values(name, file)
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(first[0], list):
        first = first[0]
    elif len(first) == 1 and isinstance(first[0], dict) and not path:
        path = _path_of_only_list(name, first[0], expected)
    for value in chain(first, values):
        yield from _rows_at(name, value, path) if path else [value]


def _path_of_only_list(name: str, value: dict[str, Any], expected: Collection[str]) -> str:
    """Return the path to the rows in a file's only object, or "" if that object is a row itself."""
    first_steps = {column.partition(".")[0] for column in expected}
    is_like_a_row = len(first_steps.intersection(map(normalize_name, value))) > 1
    lists = [] if is_like_a_row else _paths_of_lists(value)
    if len(lists) > 1:
        raise UsageError(
            f"{name} has several lists: {', '.join(lists[:12])}. Say which holds the rows, such as "
            f"rows={lists[0]}."
        )
    if not lists and all(map(_is_a_column, value.values())):
        raise UsageError(
            f"{name} is laid out by column. Save it by row, as pandas' orient='records' does."
        )
    return lists[0] if lists else ""


def _paths_of_lists(value: Any) -> list[str]:
    """Return the paths to the lists of objects within a value, the longest list first."""
    lengths = {
        path: len(inner)
        for path, inner in paths_in(value)
        if isinstance(inner, list) and inner and isinstance(inner[0], dict)
        if not listed_messages(inner)
    }
    return sorted(lengths, key=lambda path: -lengths[path])


def _rows_at(name: str, value: Any, path: str) -> list[Any]:
    found = find(by_normalized_name(value.items()), path) if isinstance(value, dict) else None
    if not isinstance(found, list):
        raise UsageError(f"{name}: {unknown('list for rows=', path, _paths_of_lists(value))}")
    if isinstance(found, EachOf) and any(isinstance(inner, list) for inner in found):
        return [row for inner in found for row in inner or ()]
    return found


def _is_a_column(value: Any) -> bool:
    messages = isinstance(value, list) and any(isinstance(inner, dict) for inner in value)
    return isinstance(value, list | dict) and not messages and not listed_messages(value)
