"""This module says which texts a sheet shows, and recognises them after a spreadsheet's changes."""

import re
import unicodedata

from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.benchmarks.table.values import parse_number
from evalcluster.items import Item

PAIR_COLUMNS = ("response_a", "response_b")
TEXT_COLUMNS = ("prompt", "context", "reference", "response", *PAIR_COLUMNS)
#: Raters are asked for these words, by which a sheet of pairs is known even with no other trace.
SIDE_WORDS = ("left", "right")

# A cell of Excel holds 32,767 UTF-16 units, and a character takes at most two.
_LONGEST_CELL = 16_000
_LOST_IN_SAVING = re.compile(r"_x00[01][0-9a-f]_|[\s\x00-\x1f\x7f\ufeff]")


def shown_texts(item: Item, swapped: bool) -> dict[str, str]:
    """Return the texts that a sheet shows of an item, except its rubric, by their columns."""
    responses = item.responses[::-1] if swapped else item.responses
    names = PAIR_COLUMNS if len(responses) == 2 else ("response",)
    reference = "\n".join(reference_texts(item))
    task = {"prompt": item.prompt, "context": item.context, "reference": reference}
    return task | dict(zip(names, responses, strict=True))


def cell_parts(text: str) -> list[str]:
    """Return a text in pieces that each fit in a spreadsheet's cell."""
    return [text[at : at + _LONGEST_CELL] for at in range(0, len(text), _LONGEST_CELL)]


def shows(cell: str, text: str) -> bool:
    """Return whether a cell holds a text, or its first part, as a spreadsheet may have saved it."""
    if cell == text or (found := _essence(cell)) == _essence(text[:_LONGEST_CELL]):
        return True
    expected = _essence(text)
    number = parse_number(found, decimal_comma=True) if len(found + expected) < 100 else None
    return found == expected or (number is not None and number == parse_number(expected, True))


def _essence(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _LOST_IN_SAVING.sub("", folded).lstrip("'")
