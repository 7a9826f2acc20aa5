"""These metrics measure what is gained by taking the candidate that a judge scores highest.

Every metric is over candidate sets, which may differ in size, and groups are resampled. Tied top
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
# A gain below this share of the labels' range is only rounding error.
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class BestOfNOutcomes:
    """These outcomes hold each candidate set's label for the pick, the best and a random choice.

    Each value is an expected label. It is read at one row of its set, which `counted` marks.
    """

    rows: JudgmentFrame
    counted: Mask
    pick: Floats
    best: Floats
    random: Floats
    #: One pick costs this many judgments.
    calls: Floats
    #: These are all the labels that were seen, which give the range if the labels have no scale.
    labels: Floats

    @property
    def possible_gain(self) -> Floats:
        """Return a perfect pick's gain over a random pick. The gain is exactly 0 in a set whose
        labels are all equal."""
        low, high = self._label_range
        possible_gain = self.best - self.random
        return np.where(possible_gain > _ROUNDING * (high - low), possible_gain, 0)

    @property
    def gain(self) -> Floats:
        """Return the judge's pick's gain over a random pick, in each set."""
        return np.where(self.possible_gain > 0, self.pick - self.random, 0)

    def statistics(self) -> dict[str, Statistic]:
        """Return recovery, regret, the three mean labels and the cost of a pick.

        Recovery is the mean gain over the mean possible gain, so a set with nothing to gain does
        not affect it.
        """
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
    """Return the values of N at which a best-of-N curve has points, up to the largest set's
    size."""
    return sorted({n for n in (*_CURVE, largest) if 0 < n <= largest})


class CandidateSets:
    """Candidate sets group a cell's rows by the prompt whose responses compete to be picked.

    A value for a set is repeated at each of its rows, and `counted` marks one row of each set. A
    set does not count if any of its rows is left out or unlabelled, since that row may have been
    its best.
    """

    def __init__(self, rows: JudgmentFrame) -> None:
        names = rows.text("candidate_set")
        _, first, self._of = np.unique(names, return_index=True, return_inverse=True)
        self.numeric_labels = rows.numeric_labels
        self.size = self.total(1)
        self.counted: Mask = np.isin(np.arange(len(names)), first) & (self.size > 1)
        self.counted &= self.total(rows.scored) == self.size

    def total(self, values: ArrayLike) -> Floats:
        """Return, for each row, the sum of the values in the row's set."""
        values = np.broadcast_to(np.asarray(values, dtype=float), self._of.shape)
        return np.asarray(np.bincount(self._of, values), dtype=float)[self._of]

    def ranking(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return, for each row, how many rows of its set score lower, and how many score the same.

        The second count includes the row itself.
        """
        ranks = np.unique(np.nan_to_num(scores, nan=-np.inf), return_inverse=True)[1]
        start = self._of * len(scores)
        ordered = np.sort(start + ranks)
        lowest, low, high = (np.searchsorted(ordered, start + x) for x in (0, ranks, ranks + 1))
        return (low - lowest).astype(float), (high - low).astype(float)

    def chance_of_pick(self, scores: Floats, n: int | None = None) -> Floats:
        """Return each row's exact chance of being picked from a random subset of `n` candidates.

        A row can be picked only if it has the subset's top score. Without `n`, the whole set is
        used.
        """
        (below, tied), drawn = self.ranking(scores), n or self.size
        subsets = np.maximum(comb(self.size, drawn), 1)
        return np.asarray((comb(below + tied, drawn) - comb(below, drawn)) / subsets / tied)

    def pick_value(self, scores: Floats, n: int | None = None) -> Floats:
        """Return the expected label of the candidate that is picked from `n` of each set's
        candidates."""
        return self.total(self.chance_of_pick(scores, n) * self.numeric_labels)

    def top1(self, scores: Floats) -> Floats:
        """Return the chance that the pick from each set has the set's best label."""
        return self.total(
            self.chance_of_pick(scores) * (self.chance_of_pick(self.numeric_labels) > 0)
        )

    def margin(self, scores: Floats) -> Floats:
        """Return each set's highest score minus its next, or NaN if it has fewer than two
        scores."""
        order = np.lexsort((np.nan_to_num(scores, nan=-np.inf), self._of))
        last = np.bincount(self._of).cumsum() - 1
        return np.asarray(scores[order[last]] - scores[order[last - 1]])[self._of]


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the metrics of best of N by score, or nothing if no candidate set counts."""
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
        # These metrics pick by the score or verdict that the judge states, not by its expectation.
        stated = rows.numbers("stated_score")
        stated = np.where(np.isnan(stated) & rows.parsed, rows.text("verdict") == PASS, stated)
        found["stated_recovery"] = _picks(rows, sets, stated).statistics()["recovery"]
        found["stated_tie_rate"] = _tie_rate(rows, sets, stated)
    return found


def curves(rows: JudgmentFrame) -> Iterator[tuple[float, dict[str, Statistic]]]:
    """Yield the best-of-N metrics at each N, and then the recovery at each share of sets routed.

    The point at N is over the sets that have at least N candidates.
    """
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
    """Return a router that lets the labels make the pick in the sets whose top two scores are
    closest."""
    picks = _picks(rows, sets, score)
    margin, possible_gain = sets.margin(score), picks.possible_gain
    return ConfidenceRouter(
        rows.sample, sets.counted, margin, picks.gain, possible_gain, possible_gain, (-1, 1)
    )


def _tie_rate(rows: JudgmentFrame, sets: CandidateSets, score: Floats) -> Statistic:
    """Return the share of equal scores, among the pairs of scored candidates within a set."""
    rivals, tied = sets.total(rows.parsed) - 1, sets.ranking(score)[1] - 1
    return rows.sample.ratio(tied, rivals, rows.parsed & (rivals > 0))


def _within_and_between(
    rows: JudgmentFrame, sets: CandidateSets, score: Floats
) -> dict[str, Statistic]:
    """Return the overall and within-set correlations, and the share of variance between sets.

    The last two use the rows that have a score and a label, in sets that have at least two such
    rows.
    """
    usable = rows.scored & rows.parsed
    size = sets.total(usable)
    usable &= size > 1

    def within(values: Floats) -> Floats:
        """Subtract each set's mean from its values. The result is exactly 0 in a constant set."""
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
