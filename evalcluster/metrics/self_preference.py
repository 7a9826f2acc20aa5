"""Self-preference measures whether a judge favours the responses that its own model wrote.

It is measured against how other judges treat the same responses.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.metrics.frame import ITEM_AND_ORDER_KEY, ITEM_KEY, JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic, mean_of

# Ratings with more distinct values than this are divided into fifths.
_MOST_STEPS = 11

#: This holds a judge's excess leniency, a mask of its own responses, and a mask of the others.
_ExcessLeniency = tuple[Floats, Mask, Mask]


class JudgeWithOwnResponses(NamedTuple):
    """This pairs a judge's judgments with the author names that mark a response as its own.

    A response whose author is in `names` was written by the judge's own model.
    """

    rows: JudgmentFrame
    names: Sequence[str]


class SelfPreferenceResult(NamedTuple):
    """A self-preference result says how much a judge favours the responses that its model wrote.

    The judge is measured against other judges of the same responses, its peers. Sometimes the
    judge's bias cannot be separated from a peer's bias toward the peer's own responses, as when the
    two wrote all the responses. `shared_with` is then that peer's index, and is otherwise None.
    """

    #: If there are labels, the last statistic compares only responses with the same label.
    statistics: dict[str, Statistic]
    #: This is the position of a peer whose own bias could not be kept out of the statistics.
    shared_with: int | None = None


def measure(
    judge: JudgeWithOwnResponses, peers: Sequence[JudgeWithOwnResponses], by_scores: bool
) -> SelfPreferenceResult:
    """Return how much a judge favours its own responses, compared with other judges (`peers`).

    A judge's leniency to a response is 1 for a pass or a win, 0.5 for a tie and otherwise 0, or the
    response's z-score if `by_scores` is true. Its excess leniency is that minus a peer's leniency
    to the same response. The metric is the mean excess on the judge's own responses minus the mean
    excess on other authors' responses, averaged over the peers. Intervals come from a bootstrap
    over groups of related items.

    Responses that the peer wrote are left out where possible, or else the peer's self-preference
    would count as the judge's. Also, an accurate judge is more lenient to good responses, which
    looks like self-preference if it wrote the good ones. So a second version of the metric compares
    only responses that have the same label.
    """
    rows = judge.rows
    authors = np.stack([rows.text("author"), rows.text("author_b")], axis=1)
    own, known, leniency = np.isin(authors, judge.names), authors != "", _leniency(rows, by_scores)
    if pairs := known[:, 1].any():
        # Only pairs of the judge's response and another author's count. One response's gain is the
        # other's loss, so the excess is halved below to count it once.
        known &= (known.all(axis=1) & (own.sum(axis=1) == 1))[:, None]
    impartial: dict[int, _ExcessLeniency] = {}
    partial: dict[int, _ExcessLeniency] = {}
    for n, peer in enumerate(peers):
        theirs = _leniency(rows.matched(peer.rows, ITEM_AND_ORDER_KEY, ITEM_KEY), by_scores)
        excess = (leniency - theirs) / (2 if pairs else 1)
        usable = known & ~np.isnan(excess)
        by_others = usable & ~np.isin(authors, peer.names).any(axis=1, keepdims=True)
        for found, kept in ((impartial, by_others), (partial, usable)):
            if (kept & own).any() and (kept & ~own).any():
                found[n] = excess, kept & own, kept & ~own
    strata = _strata(rows)
    versions = {"self_preference": np.zeros_like(strata), "self_preference_same_label": strata}
    statistics = {
        name: mean_of(
            [_contrast(rows, *sides, levels) for sides in (impartial or partial).values()]
        )
        for name, levels in versions.items()
        if partial and (levels >= 0).any()
    }
    return SelfPreferenceResult(statistics, None if impartial else min(partial, default=None))


def _leniency(rows: JudgmentFrame, by_scores: bool) -> Floats:
    """Return how favourably each row's responses were judged, in columns for A and for B.

    A pass or a win is 1, a tie is 0.5, and a fail or a loss is 0. If `by_scores` is true, the value
    is the judge's score as a z-score. The second column has a meaning only for pairs.
    """
    verdict, score = rows.text("verdict"), rows.numbers("score")
    if by_scores:
        given = ~np.isnan(score)
        mean, deviation = rows.sample.mean_and_deviation(score, given) if given.any() else (0, 1)
        first = (score - mean) / (deviation or 1)
    else:
        won, lost = np.isin(verdict, [A, PASS]), np.isin(verdict, [B, FAIL])
        first = np.select([won, lost, verdict == TIE], [1, 0, 0.5], np.nan)
    return np.stack([first, 1 - first], axis=1)


def _strata(rows: JudgmentFrame) -> Floats:
    """Return a code for how good each response is by its label, to compare like with like.

    The result has a row for each judgment, and two columns: one for response A (or the only
    response) and one for response B. The code is 2 for a pass or the better response of a pair, 1
    for a tie, 0 for a fail or the worse response, and -1 for no label. If the labels are ratings,
    the code is the rating's rank among the distinct ratings, or its quintile if there are more than
    11 of them.
    """
    label, rating = rows.text("label"), rows.numbers("rating")
    if (rated := ~np.isnan(rating)).any():
        cuts = np.quantile(rating[rated], [0.2, 0.4, 0.6, 0.8])
        steps = np.unique(rating[rated])
        first = np.searchsorted(steps if len(steps) <= _MOST_STEPS else cuts, rating)
        return np.stack([np.where(rated, first, -1.0)] * 2, axis=1)
    equal = (label == TIE) | (rows.numbers("worth_a") == rows.numbers("worth_b"))
    first = np.select(
        [np.isin(label, [A, PASS]), np.isin(label, [B, FAIL]), equal], [2.0, 0, 1], -1
    )
    return np.stack([first, np.where(first < 0, -1, 2 - first)], axis=1)


def _contrast(
    rows: JudgmentFrame, excess: Floats, own: Mask, rest: Mask, strata: Floats
) -> Statistic:
    """Return the mean of `excess` on the judge's own responses, minus its mean on the `rest`.

    `excess` is how much more favourably the judge treated each response than another judge did. The
    difference is taken within each value of `strata`, a code for the response's label. These
    differences are averaged with the inverse-variance weights n * m / (n + m), where n and m count
    the stratum's own and other responses.
    """
    levels = np.unique(strata[strata >= 0])
    member = strata[:, :, None] == levels
    sides = [member & side[:, :, None] for side in (own, rest)]
    used = [side.any(axis=(1, 2)) for side in sides]
    values = np.nan_to_num(excess)[:, :, None]
    parts = [(side * x).sum(axis=1) for side in sides for x in (1, values)]
    sums = rows.sample.total(np.stack(parts, axis=1).reshape(len(excess), -1), used[0] | used[1])

    def compute(weights: Floats) -> Floats:
        n, total, m, other = sums(weights).reshape(len(weights), 4, -1).transpose(1, 0, 2)
        either = np.where(n + m > 0, n + m, 1)
        return np.asarray(
            ((total * m - other * n) / either).sum(axis=1) / (n * m / either).sum(axis=1)
        )

    return Statistic(compute, used, (-2, 2))
