"""Writes that a crash cannot leave half done."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from evalcluster.errors import UsageError, describe


@contextmanager
def atomically(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Parquet readers pass over names that start with a dot.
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


def write_table(path: Path, table: pa.Table) -> None:
    write_tables(path, table.schema, [table])


def write_tables(path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    """As one, without holding them all."""
    with atomically(path) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(table, row_group_size=65_536)


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    try:
        return pq.ParquetFile(path).read(columns)
    except (OSError, pa.ArrowException) as error:
        raise UsageError(
            f"{path} is damaged or missing ({describe(error)}). "
            "Move it away, and a rerun will make again what it held."
        ) from error


def numbered(folder: Path, suffix: str) -> list[Path]:
    """Oldest first. Numbers give the order because clocks can run backwards."""
    paths = (path for path in folder.glob(f"*{suffix}") if path.stem.isdecimal())
    return sorted(paths, key=lambda path: int(path.stem))


def next_numbered(folder: Path, suffix: str) -> Path:
    last = max((int(path.stem) for path in numbered(folder, suffix)), default=0)
    return folder / f"{last + 1:06}{suffix}"
