"""This module finds the ids that a spreadsheet may have turned into a given value.

A spreadsheet drops the zeros of 007, reads 1e5 as a number, and rounds a long number.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import cached_property

_NUMBER = re.compile(r"[+-]?(\d{1,99}[.,]?\d{0,99}|[.,]\d{1,99})(e[+-]?\d{1,3})?", re.ASCII)
# A spreadsheet never writes a number like this, so a file that has one has kept its ids.
_KEPT_AS_TEXT = re.compile(r"0\d+|\d+e\d+|\d{15}(?!0*$)\d+", re.ASCII)
_DIGITS_KEPT = 15
_FEWEST_DIGITS_SHOWN = 3
# A spreadsheet shows a number of this size with an exponent.
_LARGE = 10**11


class IdIndex:
    """An id index gives the known ids that an id in a file of labels could stand for."""

    def __init__(self, ids: Iterable[str], written: Collection[str]) -> None:
        """`written` holds all the ids in the file, which show whether a spreadsheet changed any."""
        self._ids = set(ids)
        self._is_intact = any(id in self._ids and _KEPT_AS_TEXT.fullmatch(id) for id in written)

    def candidates(self, written: str) -> list[str]:
        number = _number(folded := _folded(written))
        if written in self._ids and (self._is_intact or number is None):
            return [written]
        if number is None:
            alike = self._by_spelling.get(folded, [])
            return [id for id in alike if id == written.removeprefix("'")] or alike
        margin, digits = Decimal(0), len(number.as_tuple().digits)
        if "e" in folded:
            margin = Decimal(5).scaleb(number.adjusted() - max(digits, _FEWEST_DIGITS_SHOWN))
        elif digits > _DIGITS_KEPT and not self._is_intact:
            margin = Decimal(1).scaleb(number.adjusted() + 1 - _DIGITS_KEPT)
        start = bisect_left(self._numbers, number - margin, key=lambda pair: pair[0])
        end = bisect_right(self._numbers, number + margin, key=lambda pair: pair[0])
        return [
            id
            for value, id in self._numbers[start:end]
            if value == number or abs(value) >= _LARGE or "e" in id.lower()
        ]

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for id in sorted(self._ids):
            found[_folded(id)].append(id)
        return found

    @cached_property
    def _numbers(self) -> list[tuple[Decimal, str]]:
        return sorted((n, id) for id in self._ids if (n := _number(_folded(id))) is not None)


def _folded(id: str) -> str:
    return unicodedata.normalize("NFKC", id).casefold().removeprefix("'")


def _number(id: str) -> Decimal | None:
    return Decimal(id.replace(",", ".")) if _NUMBER.fullmatch(id) else None
