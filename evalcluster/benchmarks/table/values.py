"""This module converts a table's values and column names, whatever kind of file they came from."""

import ast
import json
import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from evalcluster.benchmarks.table.size_limits import is_too_deep

_NUMBER = re.compile(
    r"[+-]?(\d{1,30}([.,]\d{0,30})?|[.,]\d{1,30})([eE](-\d{1,3}|\+?\d{1,2}))?", re.ASCII
)
#: R, Excel and people use these texts to say that a label or a name is missing.
BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class DuplicateColumn:
    """This marker replaces a row's value when two columns have the same name."""


def as_text(value: Any) -> str:
    """Return a table's value as text, so that it reads the same from any type of file.

    None and NaN become "", 3.0 becomes "3", and lists and dicts become JSON. A string is never
    reinterpreted, so "007" and "null" stay as they are. Raise ValueError for bytes that are not
    UTF-8.
    """
    match value:
        case str():
            return value.replace("\r\n", "\n")
        case bytes():
            try:
                return as_text(value.decode())
            except UnicodeDecodeError as error:
                raise ValueError(f"the value is not text in UTF-8 ({error.reason})") from None
        case None:
            return ""
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case bool() | list() | dict():
            return json.dumps(value, ensure_ascii=False, default=as_text)
    return str(value)


@lru_cache(4096)
def normalize_name(name: str) -> str:
    """Return a column name or a label in a canonical form, so that "Model A" equals "model_a".

    Case is folded, Unicode is normalized, and spaces or hyphens between words become underscores.
    """
    folded = unicodedata.normalize("NFKC", name).strip("\ufeff").strip().casefold()
    return re.sub(r"(?<=\w)[\s_-]+(?=[\w(])", "_", folded)


def by_normalized_name(fields: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Return a dict of (column name, value) pairs, with the names normalized in case and spacing.

    A name that occurs twice gets a `DuplicateColumn` as its value, so that the clash is an error
    only if that column is used.
    """
    values: dict[str, Any] = {}
    for name, value in fields:
        key = normalize_name(as_text(name))
        values[key] = DuplicateColumn() if key in values else value
    return values


def parse_number(written: str, decimal_comma: bool = False) -> float | None:
    """Return the number that a text such as "3.5" or "3,5" holds, or None if it is not a number.

    Raise ValueError for a text such as "1,000", whose comma could separate either thousands or
    decimals, unless `decimal_comma` says that commas separate decimals.
    """
    written = unicodedata.normalize("NFKC", written[:100]).strip().replace("\u2212", "-")
    if not _NUMBER.fullmatch(written):
        return None
    if _THOUSANDS.fullmatch(written) and not decimal_comma:
        raise ValueError(f"'{written}' could be a thousand or a decimal. Write it with a point")
    return float(written.replace(",", "."))


def decoded(value: Any) -> Any:
    """Return the list or object that a text holds, in JSON or as Python prints it.

    Any other value is returned unchanged, so a CSV file's cell reads like a JSON file's value.
    """
    if not (isinstance(value, str) and (text := value.strip())[:1] + text[-1:] in ("[]", "{}")):
        return value
    with suppress(ValueError, RecursionError):
        return value if is_too_deep(found := json.loads(text)) else found
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # NumPy prints lists without commas, and Python would join their strings into one. So the
        # parsed value must print back as the same text.
        if repr(found := ast.literal_eval(text)) == text and not is_too_deep(found):
            return found if isinstance(found, list | dict) else value
    return value


def parse_list(value: Any, openings: tuple[str, ...]) -> Any:
    """Parse a list that was saved as text, and raise ValueError if it cannot be read.

    `openings` holds the prefixes that mark a text as such a list, such as `[{"role"`. A value that
    does not both start with one of them and end with "]" is returned unchanged.
    """
    if not (isinstance(value, str) and value.startswith(openings) and value.endswith("]")):
        return value
    if isinstance(found := decoded(value), list):
        return found
    raise ValueError(
        "the value looks like a list, but cannot be read as one. Save the file as JSON Lines"
    )


def listed_texts(value: Any) -> list[str] | None:
    """Return the texts in a list of nothing but texts and nulls, or None for any other value."""
    found = decoded(value)
    if isinstance(found, list) and all(isinstance(inner, str | None) for inner in found):
        return list(map(as_text, found))
    return None


def json_string(value: Any) -> str | None:
    """Return the text of a value that is a JSON string, quotation marks and all, or else None."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(value))
    return None
