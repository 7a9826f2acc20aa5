"""This module reads the raters' votes and the recorded judges' outputs from a table's columns."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.label_decoder import RawLabel, RawLabelDecoder, read_raw_label
from evalcluster.benchmarks.table.values import as_text
from evalcluster.errors import UsageError
from evalcluster.items import RecordedOutput
from evalcluster.judgments import A

VotesByRater = dict[str, str | float]

#: In each table shape, a recorded judge's columns are its name followed by one of these suffixes.
SUFFIXES = {"pairs": ("", "_swapped", "_a", "_b"), "ratings": ("",), "qa": ("", "_verdict")}


class VoteAndOutputReader:
    """This class reads the raters' votes and the recorded judges' outputs from a table's rows."""

    def __init__(
        self, records: Sequence[MappedRow], given: Mapping[str, Any], scaled: bool
    ) -> None:
        """Read the labels of all the rows, and work out whether they are verdicts or ratings.

        `given` holds the user's `labels.*` settings, which say what labels stand for each verdict.
        `scaled` is true if the user has set a rating scale, which implies that the labels are
        ratings.
        """
        self._shape = shape = records[0].mapping.shape
        self._records = records
        every = [raw for record in records for raw in _raw_labels(record).values()]
        self._decoder = RawLabelDecoder(every, given, pairs=shape == "pairs")
        coded = any(key.lower() not in ("skip", "higher") for key in given)
        self._rated = shape == "ratings" and (self._decoder.is_ratings() or (scaled and not coded))

    def check_meanings(self, scale: tuple[float, float] | None) -> None:
        """Raise a UsageError if the labels could easily mean something other than they seem to."""
        if self._rated:
            self._decoder.check_ratings(scale)
        elif self._shape == "ratings":
            self._decoder.check_polarity()

    def votes(self, record: MappedRow) -> VotesByRater:
        """Return each rater's vote on a row, leaving out blank votes."""
        if "chosen" in record.mapping.form:
            return {"label": A}
        raw_labels = _raw_labels(record)
        votes = {rater: self._decoder.label(raw, self._rated) for rater, raw in raw_labels.items()}
        return {rater: vote for rater, vote in votes.items() if vote is not None}

    def outputs(self, judges: Sequence[str]) -> Iterator[dict[str, RecordedOutput]]:
        """Return the outputs of the named recorded judges, as one dict for each row of the table.

        A dict is keyed by column name. A judge's column has the judge's name, with an optional
        suffix. For example, "gpt4_swapped" holds the outputs of the judge "gpt4" when the two
        responses were shown in reverse order.
        """
        verdicts = {}
        mappings = dict.fromkeys(record.mapping for record in self._records)
        for judge in judges:
            for suffix in SUFFIXES[self._shape]:
                column = judge + suffix
                if any(mapping.has(column) for mapping in mappings):
                    for mapping in mappings:
                        mapping.require(column)
                    verdicts[column] = self._verdicts(column, suffix)
        return (
            {c: RecordedOutput(as_text(record.value(c)), verdicts[c].get(n)) for c in verdicts}
            for n, record in enumerate(self._records)
        )

    def _verdicts(self, column: str, suffix: str) -> Mapping[int, str | float | None]:
        """Return a judge's bare verdicts and scores in a column, by the positions of their rows."""
        if self._shape == "qa" and not suffix:
            return {}
        every = (read_raw_label(record, column, record.value(column)) for record in self._records)
        bare = {n: raw for n, raw in enumerate(every) if self._decoder.may_be_verdict(raw)}
        if self._rated or suffix in ("_a", "_b"):
            return {
                n: raw.normalized for n, raw in bare.items() if isinstance(raw.normalized, float)
            }
        return dict(zip(bare, self._decoder.verdicts(list(bare.values())), strict=True))


def combine_votes(votes: VotesByRater) -> str | float | None:
    """Return an item's label from its raters' votes: the mean rating, or the majority verdict.

    Return None if there are no votes, or if no verdict has more than half of them.
    """
    ratings = [vote for vote in votes.values() if isinstance(vote, float)]
    if ratings or not votes:
        return fmean(ratings) if ratings else None
    [(verdict, count)] = Counter(votes.values()).most_common(1)
    return verdict if 2 * count > len(votes) else None


def _raw_labels(record: MappedRow) -> dict[str, RawLabel]:
    """Return the labels in a row, not yet interpreted, keyed by the name of the rater of each.

    A rater is named by the row's `rater` field if it has one, and otherwise by the label's column.
    If that column holds a list of labels, each position in the list counts as a separate rater.
    """
    mapping, raw_labels = record.mapping, dict[str, RawLabel]()
    if mapping.shape == "qa":
        return raw_labels
    if "chosen" in mapping.form and mapping.raters:
        raise UsageError(
            f"{mapping.table.name} has both `chosen` and a label. To ignore the label, "
            "set columns.label=null; or name columns.response_a and columns.response_b."
        )
    for column in mapping.raters:
        value, rater = record.value(column), record.stripped_text("rater") or column
        if len(mapping.raters) > 1 and rater != column:
            rater += f".{column}"
        each = dict(enumerate(value, 1)) if isinstance(value, list) else {0: value}
        raw_labels |= {
            f"{rater}.{n}" if n else rater: read_raw_label(record, column, v)
            for n, v in each.items()
        }
    return raw_labels
