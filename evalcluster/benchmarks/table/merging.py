"""This module joins the rows that are about one item: one for each rater, or for each judge."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.labels import Label, Vote, combine_votes
from evalcluster.calls import Status
from evalcluster.errors import UsageError
from evalcluster.items import Item, RecordedOutput
from evalcluster.judgments import A, B

_SHARED_TEXTS = ("prompt", "context", "references", "rubric")
_OTHER_SIDE: dict[Label | None, Label] = {A: B, B: A}
_NOT_JUDGED = RecordedOutput("No row of this judge has the item's id or texts.", Status.ERROR)


class RowItem(NamedTuple):
    """A row item is what one row says about an item, before the item's other rows are added."""

    record: MappedRow
    item: Item
    votes: list[Vote]


class RowMerger:
    """A row merger makes one item of several rows, and counts what it had to leave out."""

    def __init__(self, output_names: Sequence[str], counts_repeats: bool) -> None:
        """`counts_repeats` says whether a rater's second vote on an item is a vote of its own."""
        self._output_names, self._counts_repeats = output_names, counts_repeats
        self.repeated_votes = self.unused_outputs = 0

    def merge(self, rows: Sequence[RowItem]) -> tuple[Item, dict[str, Label]]:
        """Return the item that the rows share, with every judge's output, and each rater's vote.

        A pair's rows may show its responses in either order. The item has the order of the first
        row with an output, since a judge's words cannot be turned round.
        """
        first = next((r for r in rows if any(map(_is_given, r.item.recorded.values()))), rows[0])
        outputs: dict[str, RecordedOutput] = {}
        votes: list[Vote] = []
        flipped = [_is_flipped(row, first.item) for row in rows]
        for row, is_flipped in sorted(zip(rows, flipped, strict=True), key=lambda pair: pair[1]):
            for name, output in row.item.recorded.items():
                if not is_flipped:
                    _add_output(outputs, name, output, row.record)
                elif _is_given(output):
                    self._add_flipped_output(outputs, name, output, row.record)
            votes += (
                v._replace(label=_OTHER_SIDE.get(v.label, v.label)) if is_flipped else v
                for v in row.votes
            )
        recorded = {name: outputs.get(name, _NOT_JUDGED) for name in self._output_names}
        by_rater = self._by_rater(
            votes, first.record, is_copied="judge" in first.record.mapping.columns
        )
        return dataclasses.replace(first.item, recorded=recorded), by_rater

    def _add_flipped_output(
        self, outputs: dict[str, RecordedOutput], name: str, output: RecordedOutput, row: MappedRow
    ) -> None:
        """Add an output of a row that shows the item's two responses the other way round."""
        for own, other in (("_a", "_b"), ("_b", "_a"), ("_swapped", ""), ("", "_swapped")):
            if name.endswith(own) and name.removesuffix(own) + other in self._output_names:
                _add_output(outputs, name.removesuffix(own) + other, output, row)
                return
        if name in outputs and _is_given(outputs[name]):
            self.unused_outputs += 1
        elif isinstance(output.verdict, str):
            verdict = _OTHER_SIDE.get(output.verdict, output.verdict)
            outputs[name] = output._replace(verdict=verdict)
        else:
            raise UsageError(
                f"{row.location(name)}: the row has its responses in the other order than an "
                "earlier row of this id, so its output cannot be used. Give it an id of its own."
            )

    def _by_rater(self, votes: list[Vote], record: MappedRow, is_copied: bool) -> dict[str, Label]:
        """Return one vote for each rater. `is_copied` says that each judge's row repeats them."""
        cast, uses = defaultdict(list), Counter[str]()
        for rater, is_named, label in votes:
            if is_copied or (is_named and not self._counts_repeats):
                cast[rater].append(label)
            else:
                cast[rater + "'" * uses[rater]].append(label)
                uses[rater] += 1
        if not is_copied:
            self.repeated_votes += sum(len(labels) - 1 for labels in cast.values())
        elif any(len(set(labels)) > 1 for labels in cast.values()):
            raise UsageError(
                f"{record.location(record.mapping.raters[0])}: this item's rows have different "
                "labels. If several people labelled it, name their column: columns.rater=NAME."
            )
        own = {rater: combine_votes(set(labels)) for rater, labels in cast.items()}
        return {rater: label for rater, label in own.items() if label is not None}


def _is_flipped(row: RowItem, first: Item) -> bool:
    """Return whether a row has the item's responses reversed, and refuse any other difference."""
    same_task = all(getattr(row.item, part) == getattr(first, part) for part in _SHARED_TEXTS)
    sides, usual = (item.authors if item.textless else item.responses for item in (row.item, first))
    if not same_task or sides not in (usual, usual[::-1]):
        raise UsageError(
            f"{row.record.location(row.record.mapping.columns.get('id', 'id'))}: an earlier row "
            f"has this id, and other {'authors' if first.textless else 'text'}. Name a column that "
            "tells items apart: columns.id=NAME."
        )
    return sides != usual


def _add_output(
    outputs: dict[str, RecordedOutput], name: str, output: RecordedOutput, row: MappedRow
) -> None:
    earlier = outputs.get(name)
    if earlier is None or not _is_given(earlier):
        outputs[name] = output
    elif _is_given(output) and output.text.strip() != earlier.text.strip():
        raise UsageError(
            f"{row.location(name)}: an earlier row of this item has another output. If the rows "
            "are by different judges, name their column: columns.judge=NAME."
        )


def _is_given(output: RecordedOutput) -> bool:
    return bool(output.text.strip() or output.verdict)
