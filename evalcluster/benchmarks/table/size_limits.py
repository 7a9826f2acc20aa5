"""This module refuses a file that would take far more memory or time than its size suggests."""

from typing import Any

from evalcluster.errors import UsageError

MOST_CHARACTERS = 1_000_000
MOST_LEVELS = 100
#: A compressed file may grow to this many times its size, or to the number of bytes below.
MOST_EXPANSION = 100
_BYTES_ALWAYS_ALLOWED = 50_000_000


def check_expansion(name: str, compressed_bytes: int, expanded_bytes: int) -> None:
    if expanded_bytes > max(MOST_EXPANSION * compressed_bytes, _BYTES_ALWAYS_ALLOWED):
        raise UsageError(
            f"{name} expands to over {MOST_EXPANSION} times its size, which is the limit. "
            "If it is meant to, save it as a CSV or JSON Lines file with no compression."
        )


def is_too_deep(value: Any) -> bool:
    """Return whether lists and objects are nested in a value to more than `MOST_LEVELS` levels."""
    level = [value]
    for _ in range(MOST_LEVELS + 1):
        nested = [
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, list | dict)
        ]
        if not nested:
            return False
        level = [inner for values in nested for inner in values]
    return True
