"""This module finds a table's rows in the user's files, on the Hub, or at their publisher's URL."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evalcluster.benchmarks.published import download_file, download_rows
from evalcluster.benchmarks.table.readers import (
    EXTENSIONS,
    RawTable,
    read_table,
    table_from_records,
)
from evalcluster.config.typed import NameList
from evalcluster.errors import UsageError

# A config names a table in memory by this source, whose last part becomes the benchmark's name.
_IN_MEMORY = "<memory>/data"
_rows_in_memory: ContextVar[list[Any] | None] = ContextVar("rows_in_memory", default=None)

_ON_THE_HUB = re.compile(r"(\w[\w.-]*/[\w.-]+)(?::([^:]+))??(?::([^:]+))?")


@dataclass(frozen=True, kw_only=True)
class BenchmarkSourcePart:
    """A benchmark source part is one file or one split of a published benchmark's data."""

    #: `hub` holds the arguments of `datasets.load_dataset`. A part without it is downloaded from
    #: `url`, which is pinned to a commit.
    hub: dict[str, Any] = field(default_factory=dict)
    url: str = ""
    #: The part's file may have any of these names under `data_dir`.
    files: NameList = ()

    def read(self, folder: Path | None, expected: Collection[str]) -> RawTable | None:
        """Return the rows of this file or split, read from `folder` if given, or else downloaded.

        Return None if `folder` lacks the file. `expected` holds the column names that the caller is
        looking for, which help to find the file's header.
        """
        if folder:
            paths = (folder / file for file in self.files)
            return next((read_table(path, expected) for path in paths if path.is_file()), None)
        if self.hub:
            return _from_the_hub(self.hub)
        if not self.url:
            raise UsageError("a part has no `hub` or `url` to be loaded from. Set data_dir.")
        return read_table(download_file(self.url), expected, name=self.url)


@contextmanager
def in_memory_source(rows: list[Any]) -> Iterator[str]:
    """Yield a stand-in file name under which `rows` can be loaded until the `with` block ends.

    The Python API puts this name in the config's `data` setting. That keeps the rows themselves out
    of the config, which is saved with the run and logged to MLflow.
    """
    token = _rows_in_memory.set(rows)
    try:
        yield _IN_MEMORY
    finally:
        _rows_in_memory.reset(token)


def read_user_source(source: str, expected: Collection[str], rows: str) -> RawTable:
    """Read a file, or a Hub data set given as OWNER/NAME, with an optional :SPLIT or :CONFIG:SPLIT.

    `rows` is the path to the list of rows within a JSON file.
    """
    path = Path(source).expanduser()
    if path.is_file():
        return read_table(path, expected, rows=rows)
    if rows:
        raise UsageError(f"rows= is for a JSON file, and there is no file {source}.")
    if source == _IN_MEMORY and (records := _rows_in_memory.get()) is not None:
        table = table_from_records("the table", records)
        if not table.rows:
            raise UsageError("the table has no rows.")
        return table
    if path.is_dir():
        raise UsageError(f"{source} is a folder. Name its files, such as {path / '*.csv'}.")
    on_the_hub = _ON_THE_HUB.fullmatch(source)
    if not on_the_hub or path.suffix.lower() in (*EXTENSIONS, ".gz") or path.parent.is_dir():
        raise UsageError(f"there is no file {source}.")
    return _from_the_hub(dict(zip(("path", "name", "split"), on_the_hub.groups(), strict=True)))


def _from_the_hub(arguments: dict[str, Any]) -> RawTable:
    name, rows = arguments["path"], download_rows(**arguments)
    if isinstance(rows, dict):
        if len(rows) > 1:
            raise UsageError(f"{name} has the splits {', '.join(rows)}. Choose one: {name}:SPLIT.")
        [rows] = rows.values()
    return replace(table_from_records(name, rows), has_padded_fields=True)
