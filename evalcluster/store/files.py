"""These functions read and write the store's files.

Writes are atomic, so a crash never leaves a partly written file in place of a whole one.
"""

import json
import os
import re
import shutil
import tempfile
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import pyarrow as pa
import pyarrow.parquet as pq

from evalcluster.config.typed import build
from evalcluster.errors import RemoteStorageError, UsageError, describe
from evalcluster.mapped_files import map_file
from evalcluster.paths import OutputPath, RemotePath
from evalcluster.privacy import ignore_in_git

AnyOutputPath = TypeVar("AnyOutputPath", bound=OutputPath)
Record = TypeVar("Record")

_LONGEST_CAUSE = 200


def atomically(path: OutputPath) -> AbstractContextManager[IO[bytes]]:
    """Return a context that gives a file to write to, which becomes `path` if all goes well."""
    return _renaming(path) if isinstance(path, Path) else path.writing()


@contextmanager
def _renaming(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Parquet readers skip names that start with a dot.
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: OutputPath, text: str) -> None:
    with atomically(path) as file:
        file.write(text.encode())


def write_json(path: OutputPath, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, default=str))


def write_table(path: OutputPath, table: pa.Table) -> None:
    write_tables(path, table.schema, [table])


def write_tables(path: OutputPath, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    """Write several tables as one Parquet file, without holding them all in memory."""
    with atomically(path) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(table, row_group_size=65_536)


def copy_file(source: OutputPath, target: OutputPath) -> None:
    with _reading(source) as original, atomically(target) as copy:
        shutil.copyfileobj(original, copy)


def read_json(path: OutputPath) -> dict[str, Any]:
    """Return the JSON object in a file, or raise a UsageError if the file is missing or damaged."""
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, RecursionError, FileNotFoundError, IsADirectoryError) as error:
        raise damaged(path, describe(error)) from error
    if not isinstance(found, dict):
        raise damaged(path, "it holds no JSON object")
    return found


def read_record(cls: type[Record], path: OutputPath, held: dict[str, Any] | None = None) -> Record:
    """Return the dataclass that a JSON file holds. `held` is its content, if that has been read."""
    held = read_json(path) if held is None else held
    try:
        return build(cls, held)
    except UsageError as error:
        cause = describe(error).strip(":. ")
        raise damaged(path, textwrap.shorten(cause, _LONGEST_CAUSE)) from None


def read_start(path: OutputPath, size: int) -> bytes:
    """Return the first `size` bytes of a file, or all of a smaller one."""
    with _reading(path) as file:
        return file.read(size)


@contextmanager
def open_parquet(path: OutputPath, needed: Iterable[str] = ()) -> Iterator[pq.ParquetFile]:
    """Yield a Parquet file, and turn a failure to read it into an error that names the file.

    The file counts as damaged if it lacks one of the `needed` columns.
    """

    def checked(file: pq.ParquetFile) -> pq.ParquetFile:
        if lacking := set(needed).difference(file.schema_arrow.names):
            raise damaged(path, f"it has no column {min(lacking)}")
        return file

    try:
        if isinstance(path, Path):
            with pq.ParquetFile(path) as file:
                yield checked(file)
        else:  # An outage must not pass for damage, for which the advice is to remove the file.
            with path.reading() as source, path.naming_failures():
                yield checked(pq.ParquetFile(source, pre_buffer=True))
    except RemoteStorageError:
        raise
    except (OSError, pa.ArrowException) as error:
        raise damaged(path, describe(error)) from error


def read_table(path: OutputPath, needed: Iterable[str] = ()) -> pa.Table:
    with open_parquet(path, needed) as file:
        return file.read()


def memory_mapped(schema: pa.Schema, parts: Iterable[pa.Table | pa.RecordBatch]) -> pa.Table:
    """Concatenate `parts` into one table that is memory-mapped from a temporary file.

    Large columns, such as long texts, thus stay on disk until they are read.
    """
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, schema) as writer:
            for part in parts:
                writer.write(part)
        file.flush()
        mapped = map_file(file)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


def share_null_columns(table: pa.Table) -> pa.Table:
    """Return an equal table whose all-null columns of one type share an array, to save memory."""
    nulls = cache(lambda kind: pa.nulls(len(table), kind))
    columns = [nulls(c.type) if c.null_count == len(table) else c for c in table.columns]
    return pa.table(columns, schema=table.schema)


def numbered(folder: AnyOutputPath, suffix: str) -> list[AnyOutputPath]:
    """Return the paths in `folder` whose names are a number plus `suffix`, in numerical order.

    Numbers are given out in sequence, so this is the order of creation. Timestamps would be less
    reliable, since a clock can be set back.
    """
    paths = (cast(AnyOutputPath, p) for p in folder.glob(f"*{suffix}") if p.stem.isdecimal())
    return sorted(paths, key=lambda path: int(path.stem))


def next_number(folder: OutputPath, suffix: str) -> int:
    """Return the number for a new file in `folder`: 8 if the highest is `000007` plus `suffix`.

    The first number is 1.
    """
    return max((int(path.stem) for path in numbered(folder, suffix)), default=0) + 1


def matching(folder: OutputPath, pattern: str) -> list[OutputPath]:
    """Return the paths under `folder` that match a glob pattern, in alphabetical order."""
    found: Iterable[OutputPath] = folder.glob(pattern)
    return sorted(found, key=str)


def file_sizes(folder: OutputPath, pattern: str) -> dict[str, int]:
    """Return the size of each file that matches a glob pattern, by its path from `folder`."""
    if isinstance(folder, RemotePath):
        return folder.sizes(pattern)
    return {f.relative_to(folder).as_posix(): f.stat().st_size for f in folder.glob(pattern)}


def make_ignored_folder(folder: OutputPath, names: Sequence[str] | None = None) -> None:
    """Create a local folder that git ignores. A folder in a bucket needs nothing of the kind.

    If `names` is given and the folder holds files already, only those names are ignored.
    """
    if isinstance(folder, Path):
        ignore_in_git(folder, names if any(folder.glob("*")) else None)


def _reading(path: OutputPath) -> AbstractContextManager[IO[bytes]]:
    return path.open("rb") if isinstance(path, Path) else path.reading()


def damaged(path: OutputPath, cause: str) -> UsageError:
    """Return the error for a file that cannot be read, with the advice that mends the store."""
    # A run's files are of no use without each other, and no call is kept among them.
    run = re.fullmatch(r"(.*\bstore/runs/\d+)/[^/]+", str(path))
    return UsageError(
        f"{path} is damaged or missing ({cause}). "
        f"Move {run[1] if run else path} away, and a rerun will make again what it held."
    )
