"""A judgment frame presents one cell's judgments as NumPy columns, for the metrics to read."""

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
from evalcluster.config.settings import ALT_TEST_MARGIN, UnparsedPolicy
from evalcluster.judgments import FAIL, PASS, TIE, A, B, CallUsage
from evalcluster.mapped_files import release_mapped_pages
from evalcluster.metrics.stats.bootstrap import Floats, GroupBootstrap, Mask, Statistic
from evalcluster.metrics.stats.weights import DrawWeights

TextArray = NDArray[Any]

#: These columns identify what a row judges: an item, and its candidate or pair of candidates.
ITEM_KEY = ("id", "candidate", "candidate_b")
#: These columns also tell apart the two orders in which a pair can be shown.
ITEM_AND_ORDER_KEY = (*ITEM_KEY, "swapped")

_LEAST_SHARE_WITH_PROBABILITIES = 0.98
_ON_JUDGE_SCALE = ("score", "stated_score", "threshold", "score_a", "score_b")
_REPLIES = ("reply", "reply_b")


@dataclass(frozen=True, kw_only=True)
class ScoringSpec:
    """A scoring spec holds everything that a cell's metrics depend on, except its judgments."""

    unparsed: UnparsedPolicy
    seed: int
    #: If this is true, "tie" is a class of label. If it is false, a judge's tie counts as a coin
    #: toss, and rows that are labelled as ties are left out of accuracy.
    ties: bool = False
    #: Each scale is a lowest and a highest value, or None where there are no such limits.
    judge_scale: tuple[float, float] | None = None
    label_scale: tuple[float, float] | None = None
    #: This names the benchmark's own scorer in `metrics.official`, if it has one.
    official: str | None = None
    #: If this is false, only some parts of the benchmark were run, so only slices get its scorer.
    whole: bool = True
    #: If this is true, the user states that the labelled rows are a random sample of all rows.
    random_labels: bool = False
    #: Other languages are compared with this language. None means English.
    source_language: str | None = None
    #: A judge can replace a rater whose share of wins exceeds its own by less than this.
    alt_test_margin: float = ALT_TEST_MARGIN
    #: If this is false, a higher score of the judge's marks a worse response.
    higher_is_better: bool = True
    #: This is the lowest chance of a label among the items that the cell did not judge, if known.
    least_unjudged_chance: float | None = None
    #: If a race cut the cell short, it could have done so after any of this many rounds.
    looks: int = 1


class JudgmentFrame:
    """A judgment frame holds one cell's judgments, and says which rows count in the metrics.

    Boolean masks, such as `parsed` and `scored`, select the rows. `sample` is a bootstrap over the
    rows' groups, so that all of the frame's intervals come from the same resamples.
    """

    def __init__(
        self, judgments: pa.Table, scoring: ScoringSpec, draw: DrawWeights | None = None
    ) -> None:
        """Wrap the judgments. By default, `draw` follows from their column `draw_chance`."""
        self.judgments = judgments
        #: This table omits the replies, which stay on disk only as long as nothing copies them.
        self.table = judgments.select([n for n in judgments.column_names if n not in _REPLIES])
        self.scoring = scoring
        self._texts: dict[str, TextArray] = {}
        self.status = self.text("status")
        #: A parsed row has a verdict or a score.
        self.parsed: Mask = self.status == Status.OK
        #: An answered row got a reply from the judge, whether or not the reply could be parsed.
        self.answered: Mask = np.isin(self.status, (Status.OK, Status.UNPARSED, Status.CUT_OFF))
        #: The `unparsed` setting keeps these rows: the answered rows, or only the parsed rows.
        self.kept: Mask = self.parsed if scoring.unparsed == "drop" else self.answered
        #: These rows are labelled as ties, in a cell that is scored on A and B alone, so no verdict
        #: could be right. A pair that was judged in both orders has two such rows.
        self.left_out_ties: Mask = (self.text("label") == TIE) & (not scoring.ties)
        #: These rows count in the judge's metrics, whether or not they have a label.
        self.counted: Mask = self.kept & ~self.left_out_ties
        #: A labelled row has a label or a rating.
        self.labelled: Mask = (self.text("label") != "") | ~np.isnan(self.numbers("rating"))
        #: A scored row is a counted row that is labelled.
        self.scored: Mask = self.counted & self.labelled
        if not draw and judgments["draw_chance"].null_count < len(judgments):
            chances = self.numbers("draw_chance")
            draw = DrawWeights.of(chances, self.drawn, scoring.least_unjudged_chance)
        groups = judgments["group"].fill_null("")
        self.sample = GroupBootstrap(groups, scoring.seed, draw, scoring.looks)

    @property
    def is_weighted(self) -> bool:
        """Return whether rows had unequal chances of a label, by which figures are weighted."""
        return self.sample.draw is not None

    @property
    def drawn(self) -> Mask:
        """Return a mask of the rows that people labelled, even if that gave the row no label.

        Raters may have no majority, and the two candidates of a match may have equal labels.
        """
        both_labelled = ~np.isnan(self.numbers("worth_a") + self.numbers("worth_b"))
        return np.asarray(self.labelled | self.has_votes | both_labelled)

    def text(self, column: str) -> TextArray:
        """Return a column as text, with "" for a null."""
        if column not in self._texts:
            self._texts[column] = _as_numpy(self.table[column])
            release_mapped_pages()
        return self._texts[column]

    def numbers(self, column: str) -> Floats:
        """Return a column as floats, with NaN for a null, and with scores so that higher is better.

        The table itself keeps scores and thresholds on the judge's own scale.
        """
        found = self.own_numbers(column)
        return self.oriented(found) if column in _ON_JUDGE_SCALE else found

    def oriented(self, scores: Floats) -> Floats:
        """Turn the judge's own scores into ones where higher is better, or turn those back.

        If a higher score marks a fault, they are mirrored on their scale, or else negated.
        """
        if self.scoring.higher_is_better:
            return scores
        return sum(self.scoring.judge_scale or ()) - scores

    def own_numbers(self, column: str) -> Floats:
        """Return a column as floats, with NaN for a null, and with the judge's own scores."""
        values = self.table[column]
        floats = values if values.type == pa.float64() else values.cast(pa.float64())
        found = np.asarray(floats.to_numpy(), dtype=float)
        release_mapped_pages()
        return found

    @property
    def ordered(self) -> bool:
        """Return whether the judge saw two responses side by side, and not each by itself."""
        return bool(self.table["swapped"].null_count < len(self.table))

    @property
    def textless(self) -> bool:
        """Return whether the data lacks the responses that were judged, and so their lengths."""
        return bool(self.table["length_a"].null_count == len(self.table) and self.parsed.any())

    @property
    def has_votes(self) -> Mask:
        """Return a mask of the rows whose item has raters' votes."""
        return np.asarray(self.table["raters"].is_valid().to_numpy())

    @property
    def orders(self) -> int:
        """Return 2 if pairs were judged in both orders, and otherwise 1."""
        return 2 if (self.numbers("swapped") == 1).any() else 1

    @cached_property
    def other_order(self) -> NDArray[np.intp]:
        """Return, for each row, the index of the row that judged the same pair in swapped order.

        Swapped means that response B was shown before response A. A swapped row gets its own index,
        and so does a row whose item has no swapped row.
        """
        keys, swapped = self.key(ITEM_KEY), np.flatnonzero(self.numbers("swapped") == 1)
        found = pc.index_in(keys, value_set=keys.take(swapped)).fill_null(-1).to_numpy()
        return np.where(found < 0, np.arange(len(keys)), np.append(swapped, 0)[found])

    @property
    def numeric_labels(self) -> Floats:
        """Return each single response's label as a number: its rating, or else 1 for a pass and 0
        for any other label."""
        rating = self.numbers("rating")
        return np.where(np.isnan(rating), self.text("label") == PASS, rating)

    @property
    def margin(self) -> Floats:
        """Return how far apart a pair's two scores are, or how far a single score is from its
        threshold."""
        return np.fmax(
            np.abs(self.numbers("score_a") - self.numbers("score_b")),
            np.abs(self.numbers("score") - self.numbers("threshold")),
        )

    @cached_property
    def slices(self) -> dict[str, dict[str, Mask]]:
        """Return a mask of the rows in each slice, such as `slices["subset"]["Natural"]`.

        The keys are sorted at both levels.
        """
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
        """Return each row's value of the attribute `name`, by which items are sliced.

        For example, `slice("language")` gives "ko" for a row in the slice `language=ko`, and "" for
        a row that has no language.
        """
        by_value = {"": ~np.ones_like(self.parsed)} | self.slices.get(name, {})
        return np.select(list(by_value.values()), list(by_value), "")

    def only(self, kept: Mask) -> "JudgmentFrame":
        """Return a copy of this frame whose metrics ignore the rows outside the mask `kept`.

        Those rows are masked and not removed. The copy therefore has the same bootstrap resamples
        as this frame, and a metric of one can be subtracted from a metric of the other.
        """
        rows = copy(self)
        for name in ("parsed", "answered", "kept", "left_out_ties", "counted", "scored"):
            setattr(rows, name, getattr(self, name) & kept)
        return rows

    def subset(self, kept: Mask) -> "JudgmentFrame":
        """Return a frame that holds only the rows in the mask `kept`.

        Its bootstrap intervals resample only the groups of related items that those rows belong to.
        """
        if kept.all():
            return self
        draw = self.sample.draw
        return JudgmentFrame(self.table.filter(kept), self.scoring, draw and draw.subset(kept))

    def with_unparsed_policy(self, unparsed: UnparsedPolicy) -> "JudgmentFrame":
        """Return a frame of the same rows, with another rule for replies that have no verdict.

        The rule, `unparsed`, scores such a reply as wrong, scores it as a tie, or drops it.
        """
        return JudgmentFrame(self.table, replace(self.scoring, unparsed=unparsed), self.sample.draw)

    def matched(self, other: "JudgmentFrame", *keys: tuple[str, ...]) -> "JudgmentFrame":
        """Return the rows of `other`, rearranged so that its row i matches this frame's row i.

        Each key is a tuple of column names, and two rows match if they are equal in those columns.
        The keys are tried in order. Where no key finds a match, the returned row is all nulls, and
        counts in no metric.
        """
        found = [pc.index_in(self.key(key), value_set=other.key(key)) for key in keys]
        return JudgmentFrame(other.table.take(pc.coalesce(*found)), other.scoring)

    def outputs(self) -> Floats:
        """Return a number for each row's verdict, or else its stated score, or -inf for neither."""
        verdict = self.text("verdict")
        codes = np.select([verdict == x for x in (A, B, PASS, FAIL, TIE)], range(5), np.nan)
        said = np.where(np.isnan(codes), self.numbers("stated_score"), codes)
        return np.where(self.parsed & ~np.isnan(said), said, -np.inf)

    def key(self, columns: tuple[str, ...]) -> pa.Array:
        """Return one string for each row, which joins the row's values in these columns."""
        parts = (self.table[name].cast(pa.string()).fill_null("") for name in columns)
        return pc.binary_join_element_wise(*parts, "\0").combine_chunks()

    def with_probabilities(self, probabilities: Floats) -> Mask:
        """Return a mask of the rows on which to measure the judge's calibration.

        These rows have a label, a verdict, and values other than NaN in `probabilities`. If over 2%
        of the rows with a label and a verdict lack probabilities, the mask is all false. A model's
        server omits probabilities more often when the model is unsure, so the rows that do have
        them would be a biased sample.
        """
        verdicts = self.scored & self.parsed
        given = verdicts & ~np.isnan(probabilities[:, 0])
        weights = self.sample.weights_of(verdicts)
        enough = weights[given].sum() >= _LEAST_SHARE_WITH_PROBABILITIES * weights.sum()
        return np.asarray(given & enough)

    def mean_where_given(self, column: str) -> Statistic:
        """Return the mean of a column whose values are from 0 to 1, ignoring its nulls."""
        values = self.numbers(column)
        return self.sample.mean(values, ~np.isnan(values))

    def mean_amount(self, column: str, bounds: tuple[float, float] | None = None) -> Statistic:
        """Return the mean of a numeric column, such as seconds or cost, ignoring its nulls.

        `bounds` are the lowest and the highest possible values, which the 95% interval depends on.
        They default to the column's minimum and maximum.
        """
        values = self.own_numbers(column)
        seen = values[given := ~np.isnan(values)]
        seen_range = (seen.min(), seen.max()) if given.any() else (0, 0)
        return self.sample.mean(values, given, bounds or seen_range)

    def usage(self) -> dict[str, Statistic]:
        """Return the mean tokens, seconds and cost of a judgment."""
        return {name: self.mean_amount(name) for name in CallUsage._fields}

    def status_shares(self) -> dict[str, Statistic]:
        """Return the share of all rows that has each status. The share of `ok` is the coverage."""
        every = np.ones_like(self.parsed)
        failures = [status for status in Status if status is not Status.OK]
        return {"coverage": self.sample.mean(self.parsed, every)} | {
            f"{status}_rate": self.sample.mean(self.status == status, every) for status in failures
        }


def _as_numpy(texts: pa.ChunkedArray) -> TextArray:
    coded = texts.combine_chunks().dictionary_encode(null_encoding="encode")
    values = np.array([text or "" for text in coded.dictionary.to_pylist()], dtype=str)
    return np.asarray(values[coded.indices.to_numpy()])
