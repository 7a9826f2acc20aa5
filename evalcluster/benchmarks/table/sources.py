"""Where a table's rows are: in the user's files, on the Hub, or with their publisher."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalcluster.benchmarks.published import download_file, download_rows
from evalcluster.benchmarks.table.readers import READERS, RawTable, read_table, table_from_records
from evalcluster.config.typed import NameList
from evalcluster.errors import UsageError

_ON_THE_HUB = re.compile(r"(\w[\w.-]*/[\w.-]+)(?::([^:]+))??(?::([^:]+))?")


@dataclass(frozen=True, kw_only=True)
class BenchmarkPart:
    """One file or split of a published benchmark."""

    #: The arguments of `datasets.load_dataset`; or else a URL that is pinned to a commit.
    hub: dict[str, Any] = field(default_factory=dict)
    url: str = ""
    #: The names that it may have under `data_dir`.
    files: NameList = ()

    def read(self, folder: Path | None, expected: Collection[str]) -> RawTable | None:
        """None if the folder does not have it."""
        if folder:
            paths = (folder / file for file in self.files)
            return next((read_table(path, expected) for path in paths if path.is_file()), None)
        if self.hub:
            return _from_the_hub(self.hub)
        if not self.url:
            raise UsageError("it has no `hub` or `url` to be loaded from. Set data_dir.")
        return read_table(download_file(self.url), expected, name=self.url)


def read_user_source(source: str, expected: Collection[str]) -> RawTable:
    """A file, or a data set on the Hub as OWNER/NAME, with :SPLIT or :CONFIG:SPLIT."""
    path = Path(source).expanduser()
    if path.is_file():
        return read_table(path, expected)
    if path.is_dir():
        raise UsageError(f"{source} is a folder. Name its files, such as {path / '*.csv'}.")
    on_the_hub = _ON_THE_HUB.fullmatch(source)
    if not on_the_hub or path.suffix.lower() in (*READERS, ".gz") or path.parent.is_dir():
        raise UsageError(f"there is no file {source}.")
    return _from_the_hub(dict(zip(("path", "name", "split"), on_the_hub.groups(), strict=True)))


def _from_the_hub(arguments: dict[str, Any]) -> RawTable:
    name, rows = arguments["path"], download_rows(**arguments)
    if isinstance(rows, dict):
        if len(rows) > 1:
            raise UsageError(f"{name} has the splits {', '.join(rows)}. Choose one: {name}:SPLIT.")
        [rows] = rows.values()
    return table_from_records(name, rows)
