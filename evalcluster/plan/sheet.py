"""This module works out which rows a new sheet may have, and makes the record of their draw."""

import random
from collections.abc import Collection, Mapping, Sequence

from evalcluster.benchmarks.table import Table
from evalcluster.benchmarks.table.sheets.records import (
    Round,
    RowIdentity,
    SheetPurpose,
    SheetRecord,
)
from evalcluster.items import Item, candidate_set_key
from evalcluster.keys import digest
from evalcluster.plan.draws import draw_disputed, draw_evenly
from evalcluster.plan.unlabelled import was_labelled


class SheetPopulation:
    """A sheet population holds the rows of one table from which a sheet is drawn."""

    def __init__(
        self,
        tables: Mapping[str, Table],
        items: Mapping[str, Sequence[Item]],
        sheets: Sequence[SheetRecord],
    ) -> None:
        """`tables` and `items` have the same rows under the name of each criterion's benchmark."""
        self.tables, self.items_by_name = tables, items
        self.items = items[next(iter(tables))]
        self.rows = list(map(RowIdentity.of, self.items))
        # An id that has moved is followed, since a row too many is harmless to leave out.
        rounds = (Round(record, self.rows, has_ids=False) for record in sheets)
        self.earlier = [one for one in rounds if one.on_sheet]
        lacking = {item.id for name in tables for item in items[name] if not was_labelled(item)}
        on_sheets = {at for one in self.earlier for at in one.on_sheet}
        unlabelled = {at for at, row in enumerate(self.rows) if row.id in lacking}
        self._labelled = set(range(len(self.rows))) - unlabelled - on_sheets
        #: These rows lack a label, but are on an earlier sheet.
        self.waiting = unlabelled & on_sheets
        self.open_rows = sorted(unlabelled - on_sheets)

    def draw(
        self, budget: int, disputed: Collection[str] | None, seed: int, file: str
    ) -> SheetRecord:
        """Draw a sheet evenly or, if `disputed` has ids, mostly from those rows."""
        purpose: SheetPurpose = "choose" if disputed else "estimate"
        earlier = tuple(one.record.key for one in self.earlier)
        rng = random.Random(digest(seed, budget, purpose, earlier, self.rows))
        if disputed:
            split = {at for at, row in enumerate(self.rows) if row.id in disputed}
            drawn, chances = draw_disputed(len(self.rows), split, self.open_rows, budget, rng)
        else:
            groups = list(map(candidate_set_key, self.items))
            drawn, chances = draw_evenly(groups, self.open_rows, budget, rng)
        # A pair has one order on every sheet, so that no two records can contradict each other.
        pairs = drawn if len(self.items[0].responses) == 2 else []
        flipped = [at for at in pairs if int(digest("flip", self.rows[at]), 16) % 2]
        return SheetRecord(
            key=digest(earlier, self.rows, chances, drawn),
            file=file,
            purpose=purpose,
            earlier=earlier,
            ids=tuple(row.id for row in self.rows),
            texts=tuple(row.texts for row in self.rows),
            chances=tuple(chances),
            labelled=tuple(sorted(self._labelled)),
            drawn=tuple(drawn),
            flipped=tuple(flipped),
        )
