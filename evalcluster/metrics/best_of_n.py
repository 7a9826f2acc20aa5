"""How much is gained by taking the candidate that a judge scores highest?

All are over candidate sets, which may differ in size, and are resampled by group. Tied top
scores share the pick, and a candidate with no score ranks last.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import comb

from evalcluster.judgments import PASS
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.routing import SHARES, ConfidenceRouter
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic
from evalcluster.metrics.stats.correlation import pearson

_CURVE = (*range(1, 9), *(2**power for power in range(4, 11)))
# Of a gain, against the labels' range: what is left of zero by rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class BestOfNOutcomes:
    """The mean label of a set's pick, of its best and of a random one, at one row of each set."""

    rows: JudgmentFrame
    counted: Mask
    pick: Floats
    best: Floats
    random: Floats
    #: The judgments that the pick takes.
    calls: Floats
    #: Every label that was seen.
    labels: Floats

    @property
    def possible_gain(self) -> Floats:
        """What a perfect pick would gain; exactly 0 where a set's candidates are all alike."""
        low, high = self._label_range
        possible_gain = self.best - self.random
        return np.where(possible_gain > _ROUNDING * (high - low), possible_gain, 0)

    @property
    def gain(self) -> Floats:
        return np.where(self.possible_gain > 0, self.pick - self.random, 0)

    def statistics(self) -> dict[str, Statistic]:
        """Recovery is a ratio of means, so a set with no room has no say in it."""
        sample, counted, (low, high) = self.rows.sample, self.counted, self._label_range
        calls = self.calls[counted]
        return {
            "recovery": sample.ratio(
                self.gain, self.possible_gain, counted & (self.possible_gain > 0), (-1, 1)
            ),
            "regret": sample.mean(self.best - self.pick, counted, (0, high - low)),
            "pick_value": sample.mean(self.pick, counted, (low, high)),
            "best_value": sample.mean(self.best, counted, (low, high)),
            "random_value": sample.mean(self.random, counted, (low, high)),
            "pick_calls": sample.mean(self.calls, counted, (calls.min(), calls.max())),
        }

    @property
    def _label_range(self) -> tuple[float, float]:
        seen = self.labels
        return self.rows.scoring.label_scale or (min(seen.min(), 0), max(seen.max(), 1))


def curve_sizes(largest: int) -> list[int]:
    return sorted({n for n in (*_CURVE, largest) if 0 < n <= largest})


class CandidateSets:
    """A value for a set stands at each of its rows, and `counted` marks one row of each.

    A set with a row that is left out or unlabelled does not count: that may have been its best.
    """

    def __init__(self, rows: JudgmentFrame) -> None:
        names = rows.text("candidate_set")
        _, first, self._of = np.unique(names, return_index=True, return_inverse=True)
        self.numeric_labels = rows.numeric_labels
        self.size = self.total(1)
        self.counted: Mask = np.isin(np.arange(len(names)), first) & (self.size > 1)
        self.counted &= self.total(rows.scored) == self.size

    def total(self, values: ArrayLike) -> Floats:
        values = np.broadcast_to(np.asarray(values, dtype=float), self._of.shape)
        return np.asarray(np.bincount(self._of, values), dtype=float)[self._of]

    def ranking(self, scores: Floats) -> tuple[Floats, Floats]:
        """For each row, how many of its set score lower, and how many the same, with itself."""
        ranks = np.unique(np.nan_to_num(scores, nan=-np.inf), return_inverse=True)[1]
        start = self._of * len(scores)
        ordered = np.sort(start + ranks)
        lowest, low, high = (np.searchsorted(ordered, start + x) for x in (0, ranks, ranks + 1))
        return (low - lowest).astype(float), (high - low).astype(float)

    def chance_of_pick(self, scores: Floats, n: int | None = None) -> Floats:
        """Exactly, over every subset of `n`: its top score must be in this row's tie."""
        (below, tied), drawn = self.ranking(scores), n or self.size
        subsets = np.maximum(comb(self.size, drawn), 1)
        return np.asarray((comb(below + tied, drawn) - comb(below, drawn)) / subsets / tied)

    def pick_value(self, scores: Floats, n: int | None = None) -> Floats:
        return self.total(self.chance_of_pick(scores, n) * self.numeric_labels)

    def top1(self, scores: Floats) -> Floats:
        return self.total(
            self.chance_of_pick(scores) * (self.chance_of_pick(self.numeric_labels) > 0)
        )

    def margin(self, scores: Floats) -> Floats:
        """The highest score's lead over the next. NaN with fewer than two."""
        order = np.lexsort((np.nan_to_num(scores, nan=-np.inf), self._of))
        last = np.bincount(self._of).cumsum() - 1
        return np.asarray(scores[order[last]] - scores[order[last - 1]])[self._of]


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    sets, sample, score = CandidateSets(rows), rows.sample, rows.numbers("score")
    if not sets.counted.any():
        return {}
    found = _picks(rows, sets, score).statistics() | {
        "routing_gain": _routing(rows, sets, score).gain(),
        "top1": sample.mean(sets.top1(score), sets.counted),
        "baseline_top1": sample.mean(sets.top1(np.zeros_like(score)), sets.counted),
        "candidates": sample.mean(sets.size, sets.counted, (2, sets.size.max())),
        "score_tie_rate": _tie_rate(rows, sets, score),
        **_within_and_between(rows, sets, score),
    }
    if not np.isnan(rows.numbers("label_mass")).all():
        # What the judge would have picked by the score, or the verdict, that it states.
        stated = rows.numbers("stated_score")
        stated = np.where(np.isnan(stated) & rows.parsed, rows.text("verdict") == PASS, stated)
        found["stated_recovery"] = _picks(rows, sets, stated).statistics()["recovery"]
        found["stated_tie_rate"] = _tie_rate(rows, sets, stated)
    return found


def curves(rows: JudgmentFrame) -> Iterator[tuple[float, dict[str, Statistic]]]:
    """At each N, over the sets that have at least N candidates; then at each share routed."""
    sets, score = CandidateSets(rows), rows.numbers("score")
    if not sets.counted.any():
        return
    for n in curve_sizes(int(sets.size[sets.counted].max())):
        yield n, _picks(rows, sets, score, n).statistics()
    routing = _routing(rows, sets, score)
    for share in SHARES:
        routed = {"routed": routing.by_confidence, "routed_random": routing.at_random}
        yield share, {f"{name}_recovery": at(share) for name, at in routed.items()}


def _picks(
    rows: JudgmentFrame, sets: CandidateSets, score: Floats, n: int | None = None
) -> BestOfNOutcomes:
    return BestOfNOutcomes(
        rows=rows,
        counted=sets.counted & (sets.size >= (n or 0)),
        pick=sets.pick_value(score, n),
        best=sets.pick_value(sets.numeric_labels, n),
        random=sets.total(sets.numeric_labels) / sets.size,
        calls=np.minimum(sets.size, n or np.inf),
        labels=sets.numeric_labels[rows.scored],
    )


def _routing(rows: JudgmentFrame, sets: CandidateSets, score: Floats) -> ConfidenceRouter:
    """The sets whose top two scores are closest have their pick made by the labels."""
    picks = _picks(rows, sets, score)
    margin, possible_gain = sets.margin(score), picks.possible_gain
    return ConfidenceRouter(
        rows.sample, sets.counted, margin, picks.gain, possible_gain, possible_gain, (-1, 1)
    )


def _tie_rate(rows: JudgmentFrame, sets: CandidateSets, score: Floats) -> Statistic:
    """Of the pairs within a set that both have a score."""
    rivals, tied = sets.total(rows.parsed) - 1, sets.ranking(score)[1] - 1
    return rows.sample.ratio(tied, rivals, rows.parsed & (rivals > 0))


def _within_and_between(
    rows: JudgmentFrame, sets: CandidateSets, score: Floats
) -> dict[str, Statistic]:
    """Over the rows that have a score and a label, in sets with two or more such."""
    usable = rows.scored & rows.parsed
    size = sets.total(usable)
    usable &= size > 1

    def within(values: Floats) -> Floats:
        """Exactly 0 in a set where it is constant."""
        values = np.where(usable, values, np.nan)
        varies = sets.ranking(values)[1] < size
        mean = sets.total(np.nan_to_num(values)) / np.maximum(size, 1)
        return np.where(varies & usable, values - mean, 0)

    sample = rows.sample
    shifted = score - (score[usable][0] if usable.any() else 0)
    columns = np.stack([np.ones_like(score), shifted, shifted**2, within(score) ** 2], axis=1)
    sums = sample.total(columns, usable)

    def between(weights: Floats) -> Floats:
        count, total, squares, inside = sums(weights).T
        return np.asarray(1 - inside / (squares - total**2 / count)).clip(0, 1)

    return {
        "pearson": pearson(sample, score, sets.numeric_labels, rows.scored & rows.parsed),
        "within_prompt_r": pearson(sample, within(score), within(sets.numeric_labels), usable),
        "between_prompt_share": Statistic(between, [usable]),
    }
