"""This module reads the rows of CSV, JSON, Parquet and Excel files.

It tolerates common untidiness, such as a title above the header, blank rows and semicolons as
delimiters. The rows go to disk as they are read. Only a workbook, and a JSON file that is one
value, are in memory whole.
"""

import csv
import gzip
import io
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.headers import (
    ROWS_ABOVE_HEADER,
    NumberedLines,
    NumberedRow,
    find_header,
    rows_under_header,
)
from evalcluster.benchmarks.table.json_rows import json_rows
from evalcluster.benchmarks.table.size_limits import (
    MOST_CHARACTERS,
    MOST_LEVELS,
    check_expansion,
    is_too_deep,
)
from evalcluster.benchmarks.table.values import as_text, by_normalized_name
from evalcluster.disk_list import DiskList
from evalcluster.errors import UsageError, describe

_DELIMITERS = ",;\t|"
_CHARACTERS_ABOVE_HEADER = 20_000
_PARQUET_ROWS_AT_ONCE = 256
_BYTES_AT_ONCE = 1 << 18
_JSON = (".json", ".jsonl", ".ndjson")
_TOO_DEEP = f"nests its values over {MOST_LEVELS} levels deep, which is the limit."


@dataclass(frozen=True)
class RawTable:
    """A raw table holds the rows of one file or data set, before its columns are interpreted."""

    name: str
    rows: Sequence[NumberedRow]
    decimal_comma: bool = False
    #: A file with a schema gives each nested object a null for every field that another one has.
    has_padded_fields: bool = False


def read_table(
    path: Path, expected: Collection[str], name: str | None = None, rows: str = ""
) -> RawTable:
    """Read the rows of a CSV, JSON, Parquet or Excel file.

    `expected` holds the column names that the caller is looking for. They help to find the header,
    which may have a title above it. The file type is taken from the extension of `name`, which
    defaults to the path. `rows` is the path to the list of rows within a JSON file.
    """
    name = name or str(path)
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if suffix == ".eval":
        raise UsageError(
            f"{name} is a log of Inspect. Convert it first, with `inspect log convert --to json`."
        )
    if suffix not in EXTENSIONS:
        raise UsageError(
            f"{name} has an unknown extension. Save it as one of {', '.join(EXTENSIONS)}."
        )
    if rows and suffix not in _JSON:
        raise UsageError(f"rows= is for a JSON file, and {name} is not one.")
    try:
        with _decompressed(path) if name.lower().endswith(".gz") else path.open("rb") as file:
            if suffix in _JSON:
                table = table_from_records(name, json_rows(name, file, expected, rows))
            else:
                table = _READERS[suffix](name, file, expected)
    except RecursionError:
        raise UsageError(f"{name} {_TOO_DEEP}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{name} is not in UTF-8 ({error.reason}). Save it as UTF-8.") from None
    except UsageError:
        raise
    # Each format's library raises its own kinds of exception.
    except Exception as error:
        raise UsageError(f"{name} cannot be read as {suffix} ({describe(error)}).") from error
    if not table.rows:
        raise UsageError(f"{name} has no rows.")
    return table


@contextmanager
def _decompressed(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary copy of a gzip file's content, in which a reader can seek quickly."""
    with gzip.open(path) as compressed, tempfile.TemporaryFile() as file:
        while content := compressed.read(_BYTES_AT_ONCE):
            file.write(content)
            check_expansion(str(path), path.stat().st_size, file.tell())
        file.seek(0)
        yield file


def table_from_records(name: str, records: Iterable[Any]) -> RawTable:
    """Return a table of the given dicts, leaving out those whose values are all blank."""
    rows = DiskList[NumberedRow]()
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise UsageError(f"row {number} of {name} is not an object with named fields.")
        if is_too_deep(record):
            raise UsageError(f"row {number} of {name} {_TOO_DEEP}")
        if not all(map(_is_blank, record.values())):
            rows.append(NumberedRow(number, by_normalized_name(record.items())))
    return RawTable(name, rows)


def _is_blank(value: Any) -> bool:
    """Return whether a value in a table is empty.

    Bytes are checked without being decoded. They may be an image in a column that is never used,
    and decoding that as text would raise an error.
    """
    return value == b"" if isinstance(value, bytes | list | dict) else not as_text(value)


def _read_delimited(name: str, file: BinaryIO, expected: Collection[str]) -> RawTable:
    before = csv.field_size_limit(MOST_CHARACTERS)
    try:
        with io.TextIOWrapper(file, "utf-8-sig") as text:
            delimiter = _find_delimiter(name, text.read(_CHARACTERS_ABOVE_HEADER), expected)
            text.seek(0)
            lines = _split_lines(name, text, delimiter)
            rows = DiskList(rows_under_header(name, lines, expected, ragged=False))
    finally:
        csv.field_size_limit(before)
    for number, values in rows if delimiter == "\t" else ():
        fields = (field for field in values.values() if isinstance(field, str))
        if any(_holds_rows(field, len(values)) for field in fields):
            note(f"A quotation mark in row {number} of {name} may have swallowed the next rows.")
    return RawTable(name, rows, decimal_comma=delimiter == ";")


def _find_delimiter(name: str, text: str, expected: Collection[str]) -> str:
    """Return the delimiter of a CSV or similar file: a comma, semicolon, tab or vertical bar.

    Each is tried, and the one whose header contains the most of the `expected` column names wins.
    Raise a UsageError if the header has NUL characters, a sign that the file is not in UTF-8.
    `name` is the file's name, for that error's message, and `text` is the start of the file.
    """
    lines = {delimiter: list(_first_lines(text, delimiter)) for delimiter in _DELIMITERS}
    best = max(lines, key=lambda delimiter: find_header(lines[delimiter], expected)[0])
    _, position = find_header(lines[best], expected)
    if lines[best] and any("\0" in column for column in lines[best][position][1]):
        raise UsageError(
            f"{name} has NUL characters in its header, so it is not in UTF-8. Save it as UTF-8."
        )
    return best


def _holds_rows(field: str, width: int) -> bool:
    """Return whether one field of a TSV file with `width` columns seems to contain whole rows.

    Many programs write TSV with no quoting. The CSV parser then takes a literal quotation mark as
    the start of a quoted field, and silently reads the following rows into that field.
    """
    return "\n" in field and field.count("\t") == field.count("\n") * (width - 1)


def _first_lines(text: str, delimiter: str) -> NumberedLines:
    start = text.splitlines()[:ROWS_ABOVE_HEADER]
    return enumerate(next(csv.reader([line], delimiter=delimiter), []) for line in start)


def _split_lines(name: str, text: TextIO, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    number = 0
    try:
        for number, fields in enumerate(csv.reader(text, delimiter=delimiter, strict=True), 1):
            yield number, fields
    except csv.Error as error:
        problem = "a quotation mark is out of place"
        if "limit" in str(error):
            problem = f"a field has over {MOST_CHARACTERS:,} characters, or {problem}"
        raise UsageError(f"row {number + 1} of {name}: {problem} ({error}).") from None


def _read_parquet(name: str, file: BinaryIO, expected: Collection[str]) -> RawTable:
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(file, buffer_size=_BYTES_AT_ONCE, pre_buffer=False)
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    check_expansion(name, file.seek(0, io.SEEK_END), sum(g.total_byte_size for g in groups))
    batches = parquet.iter_batches(_PARQUET_ROWS_AT_ONCE, use_threads=False)
    table = table_from_records(name, (row for batch in batches for row in batch.to_pylist()))
    return replace(table, has_padded_fields=True)


def _read_workbook(name: str, file: BinaryIO, expected: Collection[str]) -> RawTable:
    from python_calamine import CalamineWorkbook

    with zipfile.ZipFile(file) as archive:
        expanded = sum(member.file_size for member in archive.infolist())
    check_expansion(name, file.seek(0, io.SEEK_END), expanded)
    file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    pages = {
        title: list(enumerate(book.get_sheet_by_name(title).to_python(skip_empty_area=False), 1))
        for title in book.sheet_names
    }
    tables = [title for title, lines in pages.items() if find_header(lines, expected)[0][0] > 1]
    if len(tables) > 1:
        raise UsageError(f"{name} has data on the sheets {', '.join(tables)}. Save one to a file.")
    lines = pages[tables[0]] if tables else max(pages.values(), key=len)
    return RawTable(name, DiskList(rows_under_header(name, lines, expected, ragged=True)))


_READERS: dict[str, Callable[[str, BinaryIO, Collection[str]], RawTable]] = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".txt": _read_delimited,
    ".parquet": _read_parquet,
    ".xlsx": _read_workbook,
}
EXTENSIONS = (*_READERS, *_JSON)
