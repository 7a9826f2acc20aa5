"""This module finds the header among a sheet's lines, and names each row's values by it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.values import as_text, by_normalized_name, normalize_name
from evalcluster.errors import UsageError

ROWS_ABOVE_HEADER = 30
_FEWEST_NAMES_IN_A_SECOND_HEADER = 3

NumberedLines = Iterable[tuple[int, Sequence[Any]]]


class NumberedRow(NamedTuple):
    """A numbered row is one row of a file, with the row number that error messages show."""

    #: Rows are numbered as the file's own editor numbers them.
    number: int
    #: The values are keyed by each column's normalized name.
    values: dict[str, Any]


def find_header(lines: NumberedLines, expected: Collection[str]) -> tuple[tuple[int, int], int]:
    """Find the line that looks most like a table's header, and return (its score, its index).

    The score is a tuple: how many of the line's values are `expected` column names, and how many
    distinct non-blank values it has. Callers use it to compare delimiters or spreadsheet sheets.
    """
    best, at = (0, 0), 0
    for position, (_, fields) in enumerate(islice(lines, ROWS_ABOVE_HEADER)):
        names = {normalize_name(as_text(field)[:200]) for field in fields} - {""}
        known = len(names.intersection(expected))
        if known == len(names) == 1 and best == (0, 0):  # A column of chats may be the only one.
            best, at = (1, 2), position
        # If no line has expected names, take the first line that is wider than a title.
        if (known > 1 and known > best[0]) or (best[1] < 2 and len(names) > best[1]):
            best, at = (known, len(names)), position
    return best, at


def rows_under_header(
    name: str, lines: NumberedLines, expected: Collection[str], ragged: bool
) -> Iterator[NumberedRow]:
    """Yield the rows below the header. Unless `ragged`, a row of another width is refused."""
    filled = (line for line in lines if any(as_text(field).strip() for field in line[1]))
    if not (first := list(islice(filled, ROWS_ABOVE_HEADER))):
        return
    header, body = _header_and_body(name, first, expected)
    width = max(n for n, field in enumerate(header, 1) if as_text(field).strip())
    fewest, most = width, len(header)
    # Some programs, such as MTurk's download, leave the last columns out of every row.
    lacking = header[len(body[0][1]) : width] if body and not ragged else ()
    if lacking and not any(normalize_name(column) in expected for column in lacking):
        fewest = most = width = width - len(lacking)
    for number, fields in chain(body, filled):
        # A repeated header is left over from joining several files.
        if fields == header:
            continue
        if not ragged and (len(fields) < fewest or any(map(str.strip, fields[most:]))):
            raise UsageError(
                f"row {number} of {name} has {len(fields)} fields, and its header has "
                f"{len(header)}{'' if most == len(header) else f', and its first row {most}'}. "
                "A value with a separator or a line break in it must be in quotation marks, "
                "and R needs row.names=FALSE."
            )
        padded = [*fields, *[None] * width][:width]
        yield NumberedRow(number, by_normalized_name(zip(header, padded, strict=False)))


def _header_and_body(
    name: str, first: list[tuple[int, Sequence[Any]]], expected: Collection[str]
) -> tuple[Sequence[Any], list[tuple[int, Sequence[Any]]]]:
    """Return the header among a file's first lines, and the lines of data below it.

    Survey tools put the questions' wording in a second header. Qualtrics adds a third, of ids.
    """
    for position, (_, fields) in enumerate(first[2:], 2):
        if all(as_text(field).startswith('{"ImportId"') for field in fields):
            return first[position - 2][1], first[position + 1 :]
    (_, header), *body = first[find_header(first, expected)[1] :]
    names, values = (
        [normalize_name(as_text(field)[:200]).replace("_", "") for field in fields]
        for fields in (header, body[0][1] if body else ())
    )
    repeated = sum(own == value != "" for own, value in zip(names, values, strict=False))
    if repeated >= _FEWEST_NAMES_IN_A_SECOND_HEADER:
        note(f"Row {body.pop(0)[0]} of {name} is taken to be a second header.")
    return header, body
