"""This module adds the votes in the files of `labels_from` to a table's items."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.label_coding import coded_values
from evalcluster.benchmarks.table.label_decoder import RawLabel
from evalcluster.benchmarks.table.labels import Label, LabelReader, combine_votes
from evalcluster.benchmarks.table.rater_notes import note_in, with_notes
from evalcluster.benchmarks.table.sheets.chances import label_chances
from evalcluster.benchmarks.table.sheets.files import LabelFile
from evalcluster.benchmarks.table.sheets.layout import SIDE_WORDS
from evalcluster.benchmarks.table.sheets.matching import RowMatcher
from evalcluster.benchmarks.table.sheets.records import Round, RowIdentity, SheetRecord
from evalcluster.disk_list import DiskList
from evalcluster.items import Item
from evalcluster.judgments import A, B

VotedItems = DiskList[tuple[Item, dict[str, Label]]]

_OTHER_SIDE: dict[Label, Label] = {A: B, B: A}
_SWAPPED_NOTE = " (This rater saw Response B first, on the left, under the name A.)"


@dataclass(frozen=True)
class KnownDraws:
    """Known draws say how labelled rows were chosen: for sheets, or at random by the user."""

    sheets: tuple[SheetRecord, ...] = ()
    random_labels: bool = False


@dataclass(frozen=True)
class LabelJoiner:
    """A label joiner gives items the votes from some files, and their chance of being labelled."""

    files: Sequence[LabelFile]
    draws: KnownDraws
    #: These are the user's `labels.*` settings.
    coding: Mapping[str, Any]
    #: Whether the data has a column of ids.
    has_ids: bool
    #: The raters' notes are read from the first of these columns that a file has.
    note_columns: Sequence[str] = ()

    @property
    def are_sides_coded(self) -> bool:
        """Return whether the user has said what the words of a sheet of pairs mean."""
        return not coded_values(self.coding).isdisjoint(SIDE_WORDS)

    def raw_labels(self) -> Iterator[RawLabel]:
        """Yield the files' labels, which decide the coding along with the data's own."""
        return (vote.label for file in self.files for row in file.rows for vote in row.votes)

    def joined(self, found: VotedItems, labels: LabelReader) -> VotedItems:
        """Return each item and its votes, with the files' votes added."""
        if not self.files:
            return found
        items = DiskList(item for item, _ in found)
        rows = list(map(RowIdentity.of, items))
        rounds = [Round(record, rows, self.has_ids) for record in self.draws.sheets]
        votes = _JoinedVotes({at: own for at, (_, own) in enumerate(found) if own})
        positions = {row.id: position for position, row in enumerate(rows)}
        notes = defaultdict(list)
        for file in self.files:
            if not any(row.votes for row in file.rows):
                note(f"{file.name} has no labels. Was it saved after it was filled in?")
                continue
            matcher = RowMatcher(file, items, positions, rounds)
            for match in matcher.matched(self.has_ids, self.are_sides_coded):
                if text := note_in(match.row.record, self.note_columns):
                    notes[match.position].append(text + _SWAPPED_NOTE * match.swapped)
                for vote in match.row.votes:
                    label = labels.decoder.label(vote.label, labels.are_ratings)
                    if label is not None:
                        label = _OTHER_SIDE.get(label, label) if match.swapped else label
                        rater = vote.rater if vote.is_named else file.rater_of(vote)
                        votes.add(match.position, rater, vote.is_named, label, match.round)
        by_item = votes.by_item(rows)
        chances = self._chances(len(rows), rounds, votes, by_item)
        return DiskList(
            (
                dataclasses.replace(
                    item,
                    draw_chance=chances[at],
                    columns=with_notes(item.columns, notes.get(at, [])),
                ),
                by_item.get(at, {}),
            )
            for at, item in enumerate(items)
        )

    def _chances(
        self,
        size: int,
        rounds: Sequence[Round],
        votes: "_JoinedVotes",
        by_item: Mapping[int, Mapping[str, Label]],
    ) -> Sequence[float | None]:
        """Return each item's chance of a label, or None if no label comes from a known sheet."""
        labelled = {at for at, own in by_item.items() if own}  # Split votes were observed too.
        undrawn = votes.undrawn & labelled
        filled = {one: rows & labelled for one, rows in votes.filled.items()}
        if not any(rows - undrawn for rows in filled.values()):
            return [None] * size
        chances = label_chances(size, rounds, filled, undrawn, self.draws.random_labels)
        if unreached := chances.count(0):
            note(
                f"{unreached:,} of the {size:,} rows had no chance of a label from these sheets, "
                "as when rows are added or changed after a draw. The labels say nothing of them."
            )
        return chances


class _JoinedVotes:
    """This class collects each item's votes from the data and the files, by the item's position."""

    def __init__(self, own: Mapping[int, Mapping[str, Label]]) -> None:
        self._own, self._unnamed = own, set[str]()
        self._added: dict[int, dict[str, list[Label]]] = defaultdict(lambda: defaultdict(list))
        #: These items have a vote that came from no sheet, and these one from each round's sheet.
        self.undrawn = set(own)
        self.filled: dict[Round, set[int]] = defaultdict(set)

    def add(self, at: int, rater: str, is_named: bool, label: Label, round: Round | None) -> None:
        self._added[at][rater].append(label)
        (self.filled[round] if round else self.undrawn).add(at)
        if not is_named:
            self._unnamed.add(rater)

    def by_item(self, rows: Sequence[RowIdentity]) -> dict[int, dict[str, Label]]:
        """Return one vote for each rater of each item, and point out those that were combined."""
        found = {at: dict(votes) for at, votes in self._own.items()}
        repeated = []
        for at, added in self._added.items():
            votes = found.setdefault(at, {})
            for rater, labels in added.items():
                cast = [*labels, votes.pop(rater)] if rater in votes else labels
                repeated += [at] if len(cast) > 1 else []
                if (label := combine_votes(set(cast))) is not None:
                    votes[rater] = label
        if repeated:
            note(
                f"One rater has several labels for {len(set(repeated)):,} of the ids in "
                f"labels_from, such as {rows[repeated[0]].id[:40]!r}. Each rater counts once: one "
                "who gave two different verdicts abstains, and one who gave two ratings gives "
                "their mean. If they are by several people, add a column rater."
            )
        if both := self._own.keys() & self._added.keys():
            note(
                f"{len(both):,} rows have a label both in the data and in labels_from. Each label "
                "is one rater's vote. To ignore those in the data, set columns.label=null."
            )
        if any(len(votes) > 1 for votes in found.values()):
            return found
        # Files that share no row are more likely one person's rounds than several raters.
        own = {rater for votes in self._own.values() for rater in votes}
        name = min(own) if len(own) == 1 else "label"
        return {
            at: {name if rater in self._unnamed else rater: label for rater, label in votes.items()}
            for at, votes in found.items()
        }
