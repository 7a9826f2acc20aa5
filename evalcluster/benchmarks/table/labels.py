"""This module turns a table's raw votes into verdicts or ratings, and combines them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple

from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.label_decoder import RawLabel, RawLabelDecoder
from evalcluster.benchmarks.table.votes import VoteFinder
from evalcluster.judgments import A
from evalcluster.task import CriterionKind

Label = str | float


class Vote(NamedTuple):
    """A vote is one rater's verdict or rating."""

    rater: str
    #: Whether the file names the person. Otherwise `rater` is only a column, or a place in a list.
    is_named: bool
    label: Label


class LabelReader:
    """A label reader gives the votes in each row, as the whole table's coding implies."""

    def __init__(
        self,
        records: Sequence[MappedRow],
        finder: VoteFinder,
        given: Mapping[str, Any],
        scaled: bool,
        kind: CriterionKind | None = None,
        joined: Iterable[RawLabel] = (),
    ) -> None:
        """Read the labels of all the rows, and work out whether they are verdicts or ratings.

        `given` holds the user's `labels.*` settings, which say what labels stand for each verdict.
        `scaled` is true if the user has set a rating scale, which implies that the labels are
        ratings. They never are if a criterion's `kind` is pass_fail. `joined` has the labels that
        come from other files.
        """
        self._shape, self._finder = records[0].mapping.shape, finder
        every = (vote.label for record in records for vote in finder.votes(record))
        self.decoder = RawLabelDecoder(chain(every, joined), given, pairs=self._shape == "pairs")
        self.are_ratings = (
            self._shape == "ratings" and kind != "pass_fail" and self.decoder.is_ratings(scaled)
        )

    def check_meanings(self, scale: tuple[float, float] | None) -> None:
        """Raise a UsageError if the labels could easily mean something other than they seem to."""
        if self.are_ratings:
            self.decoder.check_ratings(scale)
        elif self._shape == "ratings":
            self.decoder.check_polarity()

    def votes(self, record: MappedRow) -> list[Vote]:
        """Return the votes on a row, leaving out blank ones."""
        if "chosen" in record.mapping.form:
            rater = record.stripped_text("rater")
            return [Vote(rater or "label", bool(rater), A)]
        return [
            Vote(vote.rater, vote.is_named, label)
            for vote in self._finder.votes(record)
            if (label := self.decoder.label(vote.label, self.are_ratings)) is not None
        ]


def combine_votes(votes: Collection[Label]) -> Label | None:
    """Return the label that some votes give together: the mean rating, or the majority verdict.

    Return None if there are no votes, or if no verdict has more than half of them.
    """
    ratings = [vote for vote in votes if isinstance(vote, float)]
    if ratings or not votes:
        return fmean(ratings) if ratings else None
    [(verdict, count)] = Counter(votes).most_common(1)
    return verdict if 2 * count > len(votes) else None
