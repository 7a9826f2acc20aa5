"""This module defines what is remembered about a sheet, and finds its rows in the data again."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from evalcluster.items import Item
from evalcluster.keys import digest

SheetPurpose = Literal["estimate", "choose"]


class RowIdentity(NamedTuple):
    """A row identity is a row's id, with a hash of its texts that is empty if it has none."""

    id: str
    texts: str

    @classmethod
    def of(cls, item: Item) -> "RowIdentity":
        """Return an item's identity, which neither its rubric nor its pair's order changes."""
        texts = (item.prompt, item.context, item.references, sorted(item.responses))
        return cls(item.id, digest(*texts)[:16] if any(texts[:3]) or any(texts[3]) else "")


@dataclass(frozen=True, kw_only=True)
class SheetRecord:
    """A sheet record holds one round of drawing rows for people to label."""

    #: This hash names the round, wherever its folder is copied.
    key: str
    file: str
    purpose: SheetPurpose
    #: These are the keys of the earlier rounds, whose rows this one could not draw.
    earlier: tuple[str, ...]
    #: These three fields have a value for every row of the data. A chance is the one that the row
    #: had in this round or, if it was labelled or on an earlier sheet, would otherwise have had.
    ids: tuple[str, ...]
    texts: tuple[str, ...]
    chances: tuple[float, ...]
    #: The next fields hold positions in `ids`. These rows had all their labels already.
    labelled: tuple[int, ...]
    #: These rows are on the sheet, in this order.
    drawn: tuple[int, ...]
    #: These pairs are shown with their responses in reverse alphabetical order.
    flipped: tuple[int, ...]

    def __post_init__(self) -> None:
        rows = range(len(self.ids))
        if not len(rows) == len(self.texts) == len(self.chances) or not all(
            row in rows for row in (*self.labelled, *self.drawn, *self.flipped)
        ):
            raise ValueError("its lists do not fit each other")


class Round:
    """A round is a sheet's record, matched to the rows that the data has now."""

    def __init__(self, record: SheetRecord, rows: Sequence[RowIdentity], has_ids: bool) -> None:
        """`has_ids` is false if the ids are only positions, which an edit of the data moves."""
        self.record, self._rows, self._has_ids = record, rows, has_ids
        #: This maps each id on the sheet to its position in the record.
        self.drawn = {record.ids[row]: row for row in record.drawn}
        self._flipped = set(record.flipped)

    @cached_property
    def positions(self) -> list[int | None]:
        """Return where each of the record's rows is in the data, or None if it is gone or changed.

        A row whose id depends on its place in the file is followed by its texts.
        """
        now = {row: position for position, row in enumerate(self._rows)}
        then = list(map(RowIdentity, self.record.ids, self.record.texts))
        found = [now.pop(row, None) for row in then]
        if not self._has_ids or any("#" in row.id for row in self._rows):
            moved: dict[tuple[str, str], deque[int]] = defaultdict(deque)
            for row, position in now.items():
                moved[self._lasting(row)].append(position)
            for at, row in enumerate(then):
                if found[at] is None and row.texts and (same := moved.get(self._lasting(row))):
                    found[at] = same.popleft()
        return found

    @property
    def on_sheet(self) -> set[int]:
        """Return the positions in the data of the rows that were drawn."""
        return {at for row in self.record.drawn if (at := self.positions[row]) is not None}

    def is_swapped(self, id: str, item: Item) -> bool:
        """Return whether the sheet shows a pair in the other order than the data has it now."""
        return (self.drawn[id] in self._flipped) != is_reversed(item.responses)

    def _lasting(self, row: RowIdentity) -> tuple[str, str]:
        return row.id.partition("#")[0] if self._has_ids else "", row.texts


def is_reversed(responses: Sequence[str]) -> bool:
    """Return whether these are two responses in reverse alphabetical order."""
    return len(responses) == 2 and responses[0] > responses[1]
