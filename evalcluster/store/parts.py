"""This module keeps one model's calls in numbered Parquet files, and merges the small ones.

A commit writes one part, such as `000007.parquet`. A run of parts is later merged into one file,
such as `000001-000064.parquet`, and the parts are then deleted. If a crash comes between those two
steps, the names show which parts are left over, so no call is ever lost or read twice.
"""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.paths import OutputPath
from evalcluster.store.files import open_parquet, read_table, write_table, write_tables
from evalcluster.store.schemas import CALLS

_NAME = re.compile(r"(\d+)(?:-(\d+))?\.parquet")
_CALLS_AT_ONCE = 512
#: A part of this size is never merged, since new calls would pile up in memory during such a merge.
LARGE_PART_BYTES = 32_000_000


class CallParts:
    """This class lists, adds to and merges the files of calls in one model's folder."""

    def __init__(self, folder: OutputPath) -> None:
        self._folder = folder
        self._last_number: int | None = None
        #: These small parts were the last to be added through this object, and are not yet merged.
        self.unmerged: list[OutputPath] = []

    def files(self) -> list[OutputPath]:
        """Return the files that hold each call once, from the oldest to the newest."""
        return self._listing()[0]

    def add(self, calls: pa.Table) -> OutputPath:
        """Write the calls as a new part. If that fails, a second try writes the same file."""
        if self._last_number is None:
            files = self._delete_leftovers()
            self._last_number = _numbers_of(files[-1])[1] if files else 0
        part = self._folder / f"{self._last_number + 1:06}.parquet"
        write_table(part, calls)
        self._last_number += 1
        self.unmerged = [*self.unmerged, part] if calls.nbytes < LARGE_PART_BYTES else []
        return part

    def merge(self) -> None:
        """Replace the unmerged parts with one file."""
        parts = self.unmerged
        merged = self._folder / f"{parts[0].stem}-{parts[-1].stem}.parquet"
        write_tables(merged, CALLS, map(read_table, parts))
        self.unmerged = []
        self._delete_leftovers()

    def _delete_leftovers(self) -> list[OutputPath]:
        """Delete the files whose calls are also in a merged file, and return the others."""
        files, leftovers = self._listing()
        for file in leftovers:
            file.unlink(missing_ok=True)
        return files

    def _listing(self) -> tuple[list[OutputPath], list[OutputPath]]:
        """Return the files that count, and those whose calls are also in a merged file."""
        found = {f: _numbers_of(f) for f in self._folder.glob("*") if _NAME.fullmatch(f.name)}
        files, leftovers, reached = list[OutputPath](), list[OutputPath](), -1
        for file in sorted(found, key=lambda file: (found[file][0], -found[file][1])):
            _, last = found[file]
            (files if last > reached else leftovers).append(file)
            reached = max(reached, last)
        return files, leftovers


def calls_with_keys(file: OutputPath, keys: Sequence[str], column: str) -> Iterator[pa.RecordBatch]:
    """Yield the key and one more column of the file's calls that have these keys.

    The other column is read only from the row groups that have such a call, since it may be large.
    """
    with open_parquet(file, ["key", column]) as parquet:
        wanted = pc.is_in(parquet.read(["key"])["key"], pa.array(keys, pa.string()))
        for group in range(parquet.num_row_groups):
            rows = parquet.metadata.row_group(group).num_rows
            here, wanted = wanted[:rows], wanted[rows:]
            if pc.any(here).as_py():
                for batch in parquet.iter_batches(_CALLS_AT_ONCE, [group], ["key", column]):
                    yield batch.filter(here[: len(batch)].combine_chunks())
                    here = here[len(batch) :]


def _numbers_of(file: OutputPath) -> tuple[int, int]:
    """Return the numbers of the first and the last commit whose calls are in a file."""
    first, _, last = file.stem.partition("-")
    return int(first), int(last or first)
