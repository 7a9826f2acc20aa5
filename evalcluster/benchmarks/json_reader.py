"""This module reads JSON and JSON Lines, for published benchmarks and the user's files alike."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from evalcluster.errors import UsageError

_NEXT_VALUE = re.compile(r"\S")
_CHARACTERS_AT_ONCE = 1 << 18


def json_values(name: str, file: BinaryIO) -> Iterator[Any]:
    """Yield the top-level JSON values in a file, without reading far beyond each.

    A JSON file has one value, and a JSON Lines file has one on each line. `name` is the file's
    name, for error messages.
    """
    try:
        with io.TextIOWrapper(file, "utf-8-sig", newline="\n") as text:
            yield from _values_in(name, text)
    except UnicodeDecodeError as error:
        raise UsageError(f"{name} is not in UTF-8 ({error.reason}). Save it as UTF-8.") from None


def _values_in(name: str, file: TextIO) -> Iterator[Any]:
    # `text` holds whole lines of the file, and its values are parsed up to the index `end`.
    decoder, text, end, lines_before = json.JSONDecoder(), "", 0, 0
    while True:
        unparsed_line = text.rfind("\n", 0, end) + 1
        lines_before += text.count("\n", 0, unparsed_line)
        text, end = text[unparsed_line:], end - unparsed_line
        # A value of many lines is parsed afresh after each read, so the reads double in size.
        more = file.read(max(_CHARACTERS_AT_ONCE, len(text))) + file.readline()
        text += more
        try:
            while start := _NEXT_VALUE.search(text, end):
                value, end = decoder.raw_decode(text, start.start())
                yield value
        except json.JSONDecodeError as error:
            may_go_on = more and not _NEXT_VALUE.search(text, error.pos)
            if not may_go_on:
                raise UsageError(
                    f"line {lines_before + error.lineno} of {name} is not JSON "
                    f"({error.msg}: column {error.colno})."
                ) from None
        if not more:
            return


def read_json(path: Path) -> Any:
    """Return the value in a JSON file, or the list of values in a JSON Lines file."""
    with path.open("rb") as file:
        values = list(json_values(str(path), file))
    return values[0] if len(values) == 1 and path.suffix != ".jsonl" else values
