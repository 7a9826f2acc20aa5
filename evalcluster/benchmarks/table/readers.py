"""This module reads the rows of CSV, JSON, Parquet and Excel files.

It tolerates common untidiness, such as a title above the header, blank rows and semicolons as
delimiters.
"""

import csv
import gzip
import io
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.json_reader import parse_json_values
from evalcluster.benchmarks.table.values import as_text, normalize_name
from evalcluster.errors import UsageError, describe

MOST_CHARACTERS = 1_000_000
#: This marker replaces a row's value when two columns have the same name.
DUPLICATE_COLUMN = object()

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 30

NumberedLines = Iterable[tuple[int, Sequence[Any]]]


class NumberedRow(NamedTuple):
    """A numbered row is one row of a file, with the row number that error messages show."""

    #: Rows are numbered as the file's own editor numbers them.
    number: int
    #: The values are keyed by each column's normalized name.
    values: dict[str, Any]


@dataclass(frozen=True)
class RawTable:
    """A raw table holds the rows of one file or data set, before its columns are interpreted."""

    name: str
    rows: list[NumberedRow]
    decimal_comma: bool = False


def read_table(path: Path, expected: Collection[str], name: str | None = None) -> RawTable:
    """Read the rows of a CSV, JSON, Parquet or Excel file.

    `expected` holds the column names that the caller is looking for. They help to find the header,
    which may have a title above it. The file type is taken from the extension of `name`, which
    defaults to the path.
    """
    name = name or str(path)
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if suffix not in READERS:
        raise UsageError(
            f"{name} has an unknown extension. Save it as one of {', '.join(READERS)}."
        )
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if name.lower().endswith(".gz") else content
        table = READERS[suffix](name, content, expected)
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


def table_from_records(name: str, records: Iterable[Any]) -> RawTable:
    """Return a table of the given dicts, leaving out those whose values are all blank."""
    rows = []
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise UsageError(f"row {number} of {name} is not an object with named fields.")
        if not all(map(_is_blank, record.values())):
            rows.append(NumberedRow(number, by_normalized_name(record.items())))
    return RawTable(name, rows)


def _is_blank(value: Any) -> bool:
    """Return whether a value in a table is empty.

    Bytes are checked without being decoded. They may be an image in a column that is never used,
    and decoding that as text would raise an error.
    """
    return value == b"" if isinstance(value, bytes | list | dict) else not as_text(value)


def by_normalized_name(fields: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Return a dict of (column name, value) pairs, with the names normalized in case and spacing.

    A name that occurs twice gets the sentinel `DUPLICATE_COLUMN` as its value, so that the clash is
    an error only if that column is used.
    """
    values: dict[str, Any] = {}
    for name, value in fields:
        key = normalize_name(as_text(name))
        values[key] = DUPLICATE_COLUMN if key in values else value
    return values


def _read_delimited(name: str, content: bytes, expected: Collection[str]) -> RawTable:
    text = content.decode("utf-8-sig")
    before = csv.field_size_limit(MOST_CHARACTERS)
    try:
        delimiter = _find_delimiter(name, text, expected)
        rows = _rows_under_header(
            name, list(_split_lines(name, text, delimiter)), expected, ragged=False
        )
    finally:
        csv.field_size_limit(before)
    for number, values in rows:
        if delimiter == "\t" and any(
            _holds_rows(field, len(values))
            for field in values.values()
            if field is not DUPLICATE_COLUMN
        ):
            note(f"A quotation mark in row {number} of {name} may have swallowed the next rows.")
    return RawTable(name, rows, decimal_comma=delimiter == ";")


def _find_delimiter(name: str, text: str, expected: Collection[str]) -> str:
    """Return the delimiter of a CSV or similar file: a comma, semicolon, tab or vertical bar.

    Each is tried, and the one whose header contains the most of the `expected` column names wins.
    Raise a UsageError if the header has NUL characters, a sign that the file is not in UTF-8.
    `name` is the file's name, for that error's message.
    """
    lines = {delimiter: list(_first_lines(text, delimiter)) for delimiter in _DELIMITERS}
    best = max(lines, key=lambda delimiter: _find_header(lines[delimiter], expected)[0])
    _, position = _find_header(lines[best], expected)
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
    start = text[:20_000].splitlines()[:_ROWS_ABOVE_HEADER]
    return enumerate(next(csv.reader([line], delimiter=delimiter), []) for line in start)


def _split_lines(name: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    number, lines = 0, io.StringIO(text, newline=None)
    try:
        for number, fields in enumerate(csv.reader(lines, delimiter=delimiter, strict=True), 1):
            yield number, fields
    except csv.Error as error:
        problem = "a quotation mark is out of place"
        if "limit" in str(error):
            problem = f"a field has over {MOST_CHARACTERS:,} characters, or {problem}"
        raise UsageError(f"row {number + 1} of {name}: {problem} ({error}).") from None


def _find_header(lines: NumberedLines, expected: Collection[str]) -> tuple[tuple[int, int], int]:
    """Find the line that looks most like a table's header, and return (its score, its index).

    The score is a tuple: how many of the line's values are `expected` column names, and how many
    distinct non-blank values it has. Callers use it to compare delimiters or spreadsheet sheets.
    """
    best, at = (0, 0), 0
    for position, (_, fields) in enumerate(islice(lines, _ROWS_ABOVE_HEADER)):
        names = {normalize_name(as_text(field)[:200]) for field in fields} - {""}
        known = len(names.intersection(expected))
        # If no line has expected names, take the first line that is wider than a title.
        if (known > 1 and known > best[0]) or (best[1] < 2 and len(names) > best[1]):
            best, at = (known, len(names)), position
    return best, at


def _rows_under_header(
    name: str, lines: list[tuple[int, Any]], expected: Collection[str], ragged: bool
) -> list[NumberedRow]:
    lines = [line for line in lines if any(as_text(field).strip() for field in line[1])]
    if not lines:
        return []
    (_, header), *body = lines[_find_header(lines, expected)[1] :]
    width = max(n for n, field in enumerate(header, 1) if as_text(field).strip())
    rows = []
    for number, fields in body:
        # A repeated header is left over from joining several files.
        if fields == header:
            continue
        if not ragged and (len(fields) < width or any(map(str.strip, fields[len(header) :]))):
            raise UsageError(
                f"row {number} of {name} has {len(fields)} fields, and its header has "
                f"{len(header)}. "
                "A value with a separator or a line break in it must be in quotation marks, "
                "and R needs row.names=FALSE."
            )
        padded = [*fields, *[None] * width][:width]
        rows.append(NumberedRow(number, by_normalized_name(zip(header, padded, strict=False))))
    return rows


def _read_json(name: str, content: bytes, expected: Collection[str]) -> RawTable:
    """Read a table whose rows are JSON objects, either in one list or one after another.

    Both layouts are accepted whether the file's extension is .json or .jsonl.
    """
    values = parse_json_values(name, content)
    if len(values) == 1:
        [value] = values
        if isinstance(value, dict) and not set(map(normalize_name, value)).intersection(expected):
            lists = [inner for inner in value.values() if isinstance(inner, list)]
            value = lists[0] if len(lists) == 1 else value
        if isinstance(value, dict) and all(map(_is_a_column, value.values())):
            raise UsageError(
                f"{name} is laid out by column. Save it by row, as pandas' orient='records' does."
            )
        values = value if isinstance(value, list) else values
    return table_from_records(name, values)


def _is_a_column(value: Any) -> bool:
    messages = isinstance(value, list) and any(isinstance(inner, dict) for inner in value)
    return isinstance(value, list | dict) and not messages


def _read_parquet(name: str, content: bytes, expected: Collection[str]) -> RawTable:
    import pyarrow.parquet as pq

    return table_from_records(name, pq.ParquetFile(io.BytesIO(content)).read().to_pylist())


def _read_workbook(name: str, content: bytes, expected: Collection[str]) -> RawTable:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    pages = {
        title: list(enumerate(book.get_sheet_by_name(title).to_python(skip_empty_area=False), 1))
        for title in book.sheet_names
    }
    tables = [title for title, lines in pages.items() if _find_header(lines, expected)[0][0] > 1]
    if len(tables) > 1:
        raise UsageError(f"{name} has data on the sheets {', '.join(tables)}. Save one to a file.")
    lines = pages[tables[0]] if tables else max(pages.values(), key=len)
    return RawTable(name, _rows_under_header(name, lines, expected, ragged=True))


READERS: dict[str, Callable[[str, bytes, Collection[str]], RawTable]] = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".txt": _read_delimited,
    ".json": _read_json,
    ".jsonl": _read_json,
    ".ndjson": _read_json,
    ".parquet": _read_parquet,
    ".xlsx": _read_workbook,
}
