"""A cell's judgments as NumPy columns."""

from collections import defaultdict
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcluster.calls import Status
from evalcluster.config.settings import UnparsedPolicy
from evalcluster.judgments import PASS, TIE, CallUsage
from evalcluster.metrics.stats.bootstrap import Floats, GroupBootstrap, Mask, Statistic

TextArray = NDArray[Any]

#: The columns that say what a row is about; and with them, how it was shown.
ITEM_KEY = ("id", "candidate", "candidate_b")
ITEM_AND_ORDER_KEY = (*ITEM_KEY, "swapped")

_LEAST_SHARE_WITH_PROBABILITIES = 0.98
_REPLIES = ("reply", "reply_b")


@dataclass(frozen=True, kw_only=True)
class ScoringSpec:
    """All that a cell's metrics depend on beside its judgments."""

    unparsed: UnparsedPolicy
    seed: int
    #: Whether "tie" is a class of label, rather than a judge's way to split its verdict.
    ties: bool = False
    #: The lowest and the highest, where there are such.
    judge_scale: tuple[float, float] | None = None
    label_scale: tuple[float, float] | None = None
    official: str | None = None
    random_labels: bool = False
    #: None is English.
    source_language: str | None = None


class JudgmentFrame:
    def __init__(self, judgments: pa.Table, scoring: ScoringSpec) -> None:
        self.judgments = judgments
        #: Less the replies, which stay on disk only so long as nothing copies them.
        self.table = judgments.select([n for n in judgments.column_names if n not in _REPLIES])
        self.scoring = scoring
        self._texts: dict[str, TextArray] = {}
        self.sample = GroupBootstrap(judgments["group"].fill_null(""), scoring.seed)
        self.status = self.text("status")
        self.parsed: Mask = self.status == Status.OK
        self.answered: Mask = np.isin(self.status, (Status.OK, Status.UNPARSED, Status.CUT_OFF))
        #: The `unparsed` setting keeps these rows: the answered rows, or only the parsed rows.
        self.kept: Mask = self.parsed if scoring.unparsed == "drop" else self.answered
        #: These rows are labelled as ties, though the judge was not offered a tie, so no verdict
        #: could be right. A pair that was judged in both orders has two such rows.
        self.left_out_ties: Mask = (self.text("label") == TIE) & (not scoring.ties)
        #: The judge is held to account for these rows, whether or not they have a label.
        self.counted: Mask = self.kept & ~self.left_out_ties
        labelled = (self.text("label") != "") | ~np.isnan(self.numbers("rating"))
        self.scored: Mask = self.counted & labelled

    def text(self, column: str) -> TextArray:
        """Null is ""."""
        if column not in self._texts:
            self._texts[column] = _as_numpy(self.table[column])
        return self._texts[column]

    def numbers(self, column: str) -> Floats:
        """Null is NaN."""
        values = self.table[column]
        floats = values if values.type == pa.float64() else values.cast(pa.float64())
        return np.asarray(floats.to_numpy(), dtype=float)

    @property
    def ordered(self) -> bool:
        """Whether responses were shown side by side, and not each by itself."""
        return bool(self.table["swapped"].null_count < len(self.table))

    @property
    def orders(self) -> int:
        return 1 + bool((self.numbers("swapped") == 1).any())

    @cached_property
    def other_order(self) -> NDArray[np.intp]:
        """For each row, its item's swapped row, or itself if there is none."""
        keys, swapped = self.key(ITEM_KEY), np.flatnonzero(self.numbers("swapped") == 1)
        found = pc.index_in(keys, value_set=keys.take(swapped)).fill_null(-1).to_numpy()
        return np.where(found < 0, np.arange(len(keys)), np.append(swapped, 0)[found])

    @property
    def numeric_labels(self) -> Floats:
        """A single response's label as a number, where a pass is 1."""
        rating = self.numbers("rating")
        return np.where(np.isnan(rating), self.text("label") == PASS, rating)

    @property
    def margin(self) -> Floats:
        """How far a pair's scores are apart, or a score is from its threshold."""
        return np.fmax(
            np.abs(self.numbers("score_a") - self.numbers("score_b")),
            np.abs(self.numbers("score") - self.numbers("threshold")),
        )

    @cached_property
    def slices(self) -> dict[str, dict[str, Mask]]:
        """By name and then by value, in order."""
        column = self.table["slices"].combine_chunks()
        row_of, coded = (
            column.value_parent_indices().to_numpy(),
            column.flatten().dictionary_encode(),
        )
        found: dict[str, dict[str, Mask]] = defaultdict(dict)
        for entry, code in sorted((e, n) for n, e in enumerate(coded.dictionary.to_pylist())):
            name, _, value = entry.partition("=")
            members = row_of[coded.indices.to_numpy() == code]
            found[name][value] = np.bincount(members, minlength=len(column)) > 0
        return dict(found)

    def slice(self, name: str) -> TextArray:
        """Each row's value of it, or ""."""
        by_value = {"": ~np.ones_like(self.parsed)} | self.slices.get(name, {})
        return np.select(list(by_value.values()), list(by_value), "")

    def only(self, kept: Mask) -> "JudgmentFrame":
        """The others count for nothing, but stay in the sample, so that resamples are shared."""
        rows = copy(self)
        for name in ("parsed", "answered", "kept", "left_out_ties", "counted", "scored"):
            setattr(rows, name, getattr(self, name) & kept)
        return rows

    def subset(self, kept: Mask) -> "JudgmentFrame":
        """Those alone, resampled by themselves."""
        if kept.all():
            return self
        return JudgmentFrame(self.table.filter(kept), self.scoring)

    def with_unparsed_policy(self, unparsed: UnparsedPolicy) -> "JudgmentFrame":
        return JudgmentFrame(self.table, replace(self.scoring, unparsed=unparsed))

    def matched(self, other: "JudgmentFrame", *keys: tuple[str, ...]) -> "JudgmentFrame":
        """Another cell's rows, one for each of these, by the first of the keys that finds one.
        Where none does, the row is blank, and counts for nothing."""
        found = [pc.index_in(self.key(key), value_set=other.key(key)) for key in keys]
        return JudgmentFrame(other.table.take(pc.coalesce(*found)), other.scoring)

    def key(self, columns: tuple[str, ...]) -> pa.Array:
        parts = (self.table[name].cast(pa.string()).fill_null("") for name in columns)
        return pc.binary_join_element_wise(*parts, "\0").combine_chunks()

    def with_probabilities(self, probabilities: Floats) -> Mask:
        """The labelled verdicts that have them; or none, if more than a few lack them. A server
        fails to give them more often when it is unsure, so the rest would be no fair sample."""
        verdicts = self.scored & self.parsed
        given = verdicts & ~np.isnan(probabilities[:, 0])
        return np.asarray(given & (given.sum() >= _LEAST_SHARE_WITH_PROBABILITIES * verdicts.sum()))

    def mean_where_given(self, column: str) -> Statistic:
        values = self.numbers(column)
        return self.sample.mean(values, ~np.isnan(values))

    def mean_amount(self, column: str, bounds: tuple[float, float] | None = None) -> Statistic:
        """With no bounds of its own, it takes the range that was seen."""
        values = self.numbers(column)
        seen = values[given := ~np.isnan(values)]
        seen_range = (seen.min(), seen.max()) if given.any() else (0, 0)
        return self.sample.mean(values, given, bounds or seen_range)

    def usage(self) -> dict[str, Statistic]:
        return {name: self.mean_amount(name) for name in CallUsage._fields}

    def status_shares(self) -> dict[str, Statistic]:
        every = np.ones_like(self.parsed)
        failures = [status for status in Status if status is not Status.OK]
        return {"coverage": self.sample.mean(self.parsed, every)} | {
            f"{status}_rate": self.sample.mean(self.status == status, every) for status in failures
        }


def _as_numpy(texts: pa.ChunkedArray) -> TextArray:
    coded = texts.combine_chunks().dictionary_encode(null_encoding="encode")
    values = np.array([text or "" for text in coded.dictionary.to_pylist()], dtype=str)
    return np.asarray(values[coded.indices.to_numpy()])
