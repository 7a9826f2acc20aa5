"""These metrics measure best-of-N selection, which picks the candidate with the highest score.

The metrics are computed over candidate sets, which may differ in size. If several candidates tie
for the top score, each is equally likely to be picked. A candidate with no score ranks last.
Intervals come from a bootstrap over groups of related items.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import comb

from evalcluster.judgments import PASS
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.routing import SHARES, ConfidenceRoutingMetrics
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic
from evalcluster.metrics.stats.correlation import pearson

_CURVE = (*range(1, 9), *(2**power for power in range(4, 11)))
# A gain below this share of the labels' range is only rounding error.
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class BestOfNOutcomes:
    """These outcomes compare a judge's pick in each candidate set with the best and a random pick.

    `pick`, `best` and `random` hold the expected numeric label (a rating, or 1 for a pass) of the
    candidate that is chosen in each way. The arrays have an entry for each judgment row, but only
    the entries that the mask `counted` marks are used, one for each set.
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
        """Return, for each candidate set, its best label minus the label of a random pick.

        Rounding error is removed, so the result is exactly 0 where a set's labels are all equal.
        """
        low, high = self._label_range
        possible_gain = self.best - self.random
        return np.where(possible_gain > _ROUNDING * (high - low), possible_gain, 0)

    @property
    def gain(self) -> Floats:
        """Return, for each candidate set, the label of the judge's pick minus a random pick's."""
        return np.where(self.possible_gain > 0, self.pick - self.random, 0)

    def statistics(self) -> dict[str, Statistic]:
        """Return the best-of-N metrics by name.

        `pick_value`, `best_value` and `random_value` are the mean labels of the judge's pick, the
        best candidate and a random candidate. `regret` is best minus pick. `recovery` is (pick -
        random) / (best - random), so a set whose labels are all equal does not affect it.
        `pick_calls` is the mean number of judgments that one pick takes.
        """
        sample, counted, (low, high) = self.rows.sample, self.counted, self._label_range
        calls = self.calls[counted]
        return {
            "recovery": self._recovery(),
            "regret": sample.mean(self.best - self.pick, counted, (0, high - low)),
            "pick_value": sample.mean(self.pick, counted, (low, high)),
            "best_value": sample.mean(self.best, counted, (low, high)),
            "random_value": sample.mean(self.random, counted, (low, high)),
            "pick_calls": sample.mean(self.calls, counted, (calls.min(), calls.max())),
        }

    def length_baselines(self, longest: Floats, shortest: Floats) -> dict[str, Statistic]:
        """Return the recovery of picking by length, given the labels that those picks have."""
        return {
            "baseline_longer_recovery": replace(self, pick=longest)._recovery(),
            "baseline_shorter_recovery": replace(self, pick=shortest)._recovery(),
        }

    def _recovery(self) -> Statistic:
        differing = self.counted & (self.possible_gain > 0)
        return self.rows.sample.ratio(self.gain, self.possible_gain, differing, (-1, 1))

    @property
    def _label_range(self) -> tuple[float, float]:
        seen = self.labels
        return self.rows.scoring.label_scale or (min(seen.min(), 0), max(seen.max(), 1))


def curve_sizes(largest: int) -> list[int]:
    """Return the values of N at which a best-of-N curve has points, up to the largest set's
    size."""
    return sorted({n for n in (*_CURVE, largest) if 0 < n <= largest})


class CandidateSets:
    """This class groups a cell's rows into candidate sets, and computes values for each set.

    Every array has an entry for each row, so a set's value is repeated at all of its rows. To count
    each usable set once, the mask `counted` marks only its first row. A set is usable if it has at
    least two rows, and none of them is unlabelled or excluded from the metrics (as after a failed
    call). Such a row might have been the best candidate, so its whole set is left out.
    """

    def __init__(self, rows: JudgmentFrame) -> None:
        names = rows.text("candidate_set")
        if (split := names == "").any():  # The cell lacks the rest of these rows' sets.
            names = np.where(split, np.char.add("\t", np.arange(len(names)).astype(str)), names)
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
        """Return each row's chance of being picked as the best of `n` random candidates of its set.

        To be picked, a row must be among the `n` and have their top score, with ties broken at
        random. The chance is computed exactly, without sampling. If `n` is None, the whole set
        competes.
        """
        (below, tied), drawn = self.ranking(scores), n or self.size
        subsets = np.maximum(comb(self.size, drawn), 1)
        return np.asarray((comb(below + tied, drawn) - comb(below, drawn)) / subsets / tied)

    def pick_value(self, scores: Floats, n: int | None = None) -> Floats:
        """Return each set's expected label for the top scorer among `n` random candidates.

        If `n` is None, the whole set competes. A set's value is repeated at each of its rows.
        """
        return self.total(self.chance_of_pick(scores, n) * self.numeric_labels)

    def top1(self, scores: Floats) -> Floats:
        """Return, for each row, the chance that picking by score finds a best candidate in its set.

        A best candidate is one with the highest label in its set. Ties for the top score are broken
        at random. All the rows of one candidate set get the same value.
        """
        return self.total(
            self.chance_of_pick(scores) * (self.chance_of_pick(self.numeric_labels) > 0)
        )

    def margin(self, scores: Floats) -> Floats:
        """Return, for each row, the gap between the two highest scores in its candidate set.

        The gap is NaN if fewer than two of the set's candidates have a score. It has no meaning for
        a set of one candidate.
        """
        order = np.lexsort((np.nan_to_num(scores, nan=-np.inf), self._of))
        last = np.bincount(self._of).cumsum() - 1
        return np.asarray(scores[order[last]] - scores[order[last - 1]])[self._of]


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the metrics of picking the highest-scoring response from each candidate set.

    The result is empty unless some set has two or more responses, all labelled and none excluded
    from the metrics.
    """
    sets, sample, score = CandidateSets(rows), rows.sample, rows.numbers("score")
    if not sets.counted.any():
        return {}
    picks, length = _picks(rows, sets, score), rows.numbers("length_a")
    found = picks.statistics() | {
        **picks.length_baselines(sets.pick_value(length), sets.pick_value(-length)),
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
    """Yield the points of the best-of-N curve and then of a routing curve, as (x, metrics by name).

    On the best-of-N curve, x is N, and each point uses the candidate sets that have at least N
    candidates.

    On the routing curve, x is the share of sets in which a perfect judge picks in place of this
    judge. `routed_recovery` hands over the sets whose top two scores are closest, and
    `routed_random_recovery` hands over random sets. Both are (pick - random) / (best - random), in
    terms of the mean labels of the picked, a random and the best candidate.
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


def _routing(rows: JudgmentFrame, sets: CandidateSets, score: Floats) -> ConfidenceRoutingMetrics:
    """Return an object that measures the gain from letting a perfect judge pick in some sets.

    The perfect judge always picks the candidate with the best label. It takes over the candidate
    sets that the real judge is least sure of, which are those whose top two scores are closest.
    """
    picks = _picks(rows, sets, score)
    margin, possible_gain = sets.margin(score), picks.possible_gain
    return ConfidenceRoutingMetrics(
        rows.sample, sets.counted, margin, picks.gain, possible_gain, possible_gain, (-1, 1)
    )


def _tie_rate(rows: JudgmentFrame, sets: CandidateSets, score: Floats) -> Statistic:
    """Return how often two candidates of the same set, both with a score, have equal scores."""
    rivals, tied = sets.total(rows.parsed) - 1, sets.ranking(score)[1] - 1
    return rows.sample.ratio(tied, rivals, rows.parsed & (rivals > 0))


def _within_and_between(
    rows: JudgmentFrame, sets: CandidateSets, score: Floats
) -> dict[str, Statistic]:
    """Return how well scores follow the labels, both overall and among one prompt's candidates.

    `pearson` is the correlation between score and label over all rows. `within_prompt_r` is that
    correlation after each candidate set's means are subtracted. `between_prompt_share` is the share
    of the scores' variance that lies between sets. The last two use only the rows with a score and
    a label, in sets that have at least two such rows.
    """
    usable = rows.scored & rows.parsed
    size = sets.total(usable)
    usable &= size > 1

    def within(values: Floats) -> Floats:
        """Return each value minus its candidate set's mean, or exactly 0 in a constant set."""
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
