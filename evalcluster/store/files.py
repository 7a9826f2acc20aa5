"""These functions read and write the store's files.

Writes are atomic, so a crash never leaves a partly written file in place of a whole one.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from evalcluster.errors import UsageError, describe
from evalcluster.mapped_files import map_file


@contextmanager
def atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file to write to, and rename it to `path` if the `with` block succeeds."""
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


def write_text(path: Path, text: str) -> None:
    with atomically(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, default=str))


def write_table(path: Path, table: pa.Table) -> None:
    write_tables(path, table.schema, [table])


def write_tables(path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    """Write several tables as one Parquet file, without holding them all in memory."""
    with atomically(path) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(table, row_group_size=65_536)


def copy_file(source: Path, target: Path) -> None:
    with source.open("rb") as original, atomically(target) as copy:
        shutil.copyfileobj(original, copy)


def read_json(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file, or raise a UsageError if the file is missing or damaged."""
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, FileNotFoundError) as error:
        raise _damaged(path, describe(error)) from error
    if not isinstance(found, dict):
        raise _damaged(path, "it holds no JSON object")
    return found


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    """Yield a Parquet file, and turn a failure to read it into an error that names the file."""
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (OSError, pa.ArrowException) as error:
        raise _damaged(path, describe(error)) from error


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    with open_parquet(path) as file:
        return file.read(columns)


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


def numbered(folder: Path, suffix: str) -> list[Path]:
    """Return the paths in `folder` whose names are a number plus `suffix`, in numerical order.

    Numbers are given out in sequence, so this is the order of creation. Timestamps would be less
    reliable, since a clock can be set back.
    """
    paths = (path for path in folder.glob(f"*{suffix}") if path.stem.isdecimal())
    return sorted(paths, key=lambda path: int(path.stem))


def next_number(folder: Path, suffix: str) -> int:
    """Return the number for a new file in `folder`: 8 if the highest is `000007` plus `suffix`.

    The first number is 1.
    """
    return max((int(path.stem) for path in numbered(folder, suffix)), default=0) + 1


def _damaged(path: Path, cause: str) -> UsageError:
    return UsageError(
        f"{path} is damaged or missing ({cause}). "
        "Move it away, and a rerun will make again what it held."
    )
