"""This module finds the item that each row of a file of labels is about, and its pair's order.

A label is left out, with a note, wherever it could belong to other texts than its item's.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from operator import eq
from typing import NamedTuple

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.columns import is_conversation
from evalcluster.benchmarks.table.sheets.files import LabelFile, LabelRow
from evalcluster.benchmarks.table.sheets.ids import IdIndex
from evalcluster.benchmarks.table.sheets.layout import PAIR_COLUMNS, shown_texts, shows
from evalcluster.benchmarks.table.sheets.origin import (
    check_label_order,
    check_unrecorded,
    sheet_rows,
)
from evalcluster.benchmarks.table.sheets.records import Round
from evalcluster.benchmarks.table.values import as_text, decoded
from evalcluster.errors import UsageError
from evalcluster.items import Item

# A spreadsheet turns an id such as 3-1 into a date.
_DATE = re.compile(r"\d{1,4}([-/.]\d{1,4}){2}( .*)?|\d{1,2}[- ][^\W\d]{3}|[^\W\d]{3}[- ]\d\d")

_UNKNOWN = "the id is not in the data"
_AMBIGUOUS = (
    "the id could be that of several rows, as the data repeats it or a spreadsheet has changed "
    "it. Keep the texts in the file, or open it with its ids as text"
)
_EDITED = (
    "the text is not the one that the data has under this id. It was edited, or one column was "
    "sorted alone"
)
_CHANGED = "the row's text in the data has changed since the sheet was drawn, or the row is gone"
_NOT_DRAWN = "neither a sheet's record nor the row's texts show in which order the pair was seen"


class MatchedRow(NamedTuple):
    """A matched row is a row of labels, with the position of its item in the data."""

    row: LabelRow
    position: int
    #: Whether the rater saw the item's two responses in the other order.
    swapped: bool
    #: This round drew the row, unless the file is no sheet.
    round: Round | None


class RowMatcher:
    """A row matcher matches the rows of one file of labels to the data's items."""

    def __init__(
        self,
        file: LabelFile,
        items: Sequence[Item],
        positions: Mapping[str, int],
        rounds: Sequence[Round],
    ) -> None:
        """`positions` maps each item's id to its position in `items`."""
        self._file, self._items, self._positions = file, items, positions
        self._are_pairs = len(items[0].responses) == 2
        written = {row.id for row in file.rows}
        index = IdIndex([*positions, *(id for one in rounds for id in one.drawn)], written)
        self._candidates = {id: index.candidates(id) for id in written}
        self._uses_suffixes = any("#" in id for id in written)
        self._rounds = sheet_rows(file, self._candidates, rounds, self._are_pairs)

    def matched(self, has_ids: bool, coded: bool) -> list[MatchedRow]:
        """Return the labelled rows that can be trusted, and tell the user about the others.

        `has_ids` is false if the data's ids are positions. `coded` is true if the user has said
        what the words of a sheet of pairs mean.
        """
        file, found, left_out = self._file, list[MatchedRow](), defaultdict(list)
        labelled = [row for row in file.rows if row.votes]
        for row in labelled:
            if isinstance(match := self._match(row), str):
                left_out[match].append(row)
            else:
                found.append(match)
        for reason, rows in left_out.items():
            first = rows[0]
            problem = (
                f"In {len(rows):,} of the {len(labelled):,} labelled rows of {file.name}, such as "
                f"row {first.record.row.number} (id {first.id[:40]!r}), {reason}."
            )
            if reason == _EDITED and len(rows) > max(len(found), 2):
                raise UsageError(
                    f"{problem} If you are sure that each label is beside its own id, delete the "
                    "columns of texts."
                )
            note(f"{problem} Such a label is left out.")
        if self._rounds:
            check_label_order(file, self._rounds)
            self._check_pair_orders(found)
        else:
            is_shuffled = any(match.swapped for match in found)
            check_unrecorded(file, self._are_pairs, is_shuffled, has_ids, coded)
        return found

    def _match(self, row: LabelRow) -> MatchedRow | str:
        """Return a row's match, or else the reason why it has none."""
        ids = self._candidates[row.id]
        if not ids and row.texts and _DATE.fullmatch(row.id):
            ids = list(self._rounds)
        if drawn := [id for id in ids if id in self._rounds]:
            ids = drawn
        elif not self._uses_suffixes:
            ids = [same for id in ids for same in self._with_repeats(id)]
        if len(ids) > 1 and not row.texts:
            return _AMBIGUOUS
        tried = [self._match_id(row, id) for id in ids]
        matches = [match for match in tried if isinstance(match, MatchedRow)]
        if len(matches) > 1:
            return _AMBIGUOUS
        return matches[0] if matches else tried[0] if self._candidates[row.id] else _UNKNOWN

    def _with_repeats(self, id: str) -> Iterator[str]:
        """Yield an id, and the ids with a suffix that the data's other rows of that id have got."""
        yield id
        uses = 2
        while (repeat := f"{id}#{uses}") in self._positions:
            yield repeat
            uses += 1

    def _match_id(self, row: LabelRow, id: str) -> MatchedRow | str:
        round = self._rounds.get(id)
        position = round.positions[round.drawn[id]] if round else self._positions.get(id)
        if position is None:
            return _CHANGED if round else _UNKNOWN
        item, texts = self._items[position], row.texts
        expected = bool(round and self._are_pairs and round.is_swapped(id, item))
        may_be_shuffled = self._rounds or set(PAIR_COLUMNS).intersection(self._file.columns)
        if self._are_pairs and may_be_shuffled and not (round or texts.keys() & PAIR_COLUMNS):
            return _NOT_DRAWN
        cells = {name: as_text(value) for name, value in texts.items()}
        tests: list[tuple[Callable[[str, str], bool], Iterable[str]]] = [
            (eq, cells),
            (shows, cells),
        ]
        if not round:  # A copy of the data has conversations and lists that a sheet shows as text.
            unused = {
                name for name in ("context", "reference") if not shown_texts(item, False)[name]
            }
            tests.append(
                (shows, [n for n in cells.keys() - unused if not _is_structured(texts[n])])
            )
        for (fits, names), swapped in product(tests, (expected, not expected)):
            shown = shown_texts(item, swapped)
            if all(fits(cells[name], shown[name]) for name in names if name in shown):
                return MatchedRow(row, position, swapped and self._are_pairs, round)
        return _EDITED

    def _check_pair_orders(self, found: Sequence[MatchedRow]) -> None:
        """Point out the pairs that a sheet shows in another order than it was written with."""
        turned = [
            match.row
            for match in found
            if self._are_pairs
            and match.round
            and match.row.id in match.round.drawn
            and match.swapped != match.round.is_swapped(match.row.id, self._items[match.position])
        ]
        if turned:
            note(
                f"{self._file.name} shows {len(turned):,} pairs, such as row "
                f"{turned[0].record.row.number}, in another order than the sheet did. Their labels "
                "are read by the order in this file, which is wrong if they were pasted from the "
                "sheet."
            )


def _is_structured(value: object) -> bool:
    return isinstance(decoded(value), list | dict) or is_conversation(value)
