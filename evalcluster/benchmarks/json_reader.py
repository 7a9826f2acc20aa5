"""This module reads JSON and JSON Lines, for published benchmarks and the user's files alike."""

import json
import re
from pathlib import Path
from typing import Any

from evalcluster.errors import UsageError

_NEXT_VALUE = re.compile(r"\S")


def parse_json_values(name: str, content: bytes) -> list[Any]:
    """Return the list of top-level JSON values in a file's content.

    A JSON file has one value, and a JSON Lines file has one on each line. `name` is the file's
    name, for error messages.
    """
    decoder, values, end = json.JSONDecoder(), [], 0
    try:
        text = content.decode("utf-8-sig")
        while start := _NEXT_VALUE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except UnicodeDecodeError as error:
        raise UsageError(f"{name} is not in UTF-8 ({error.reason}). Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise UsageError(
            f"line {error.lineno} of {name} is not JSON ({error.msg}: column {error.colno})."
        ) from None
    return values


def read_json(path: Path) -> Any:
    """Return the value in a JSON file, or the list of values in a JSON Lines file."""
    values = parse_json_values(str(path), path.read_bytes())
    return values[0] if len(values) == 1 and path.suffix != ".jsonl" else values
