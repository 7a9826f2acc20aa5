"""Self-preference measures whether a judge favours its own responses more than other judges do."""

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
    """This holds a judge's rows, and the author names that mark the responses that it wrote."""

    rows: JudgmentFrame
    names: Sequence[str]


class SelfPreferenceResult(NamedTuple):
    """This result holds one judge's self-preference, and says if a peer's bias is mixed into it."""

    #: If there are labels, the last statistic compares only responses with the same label.
    statistics: dict[str, Statistic]
    #: This is the position of a peer whose own bias could not be kept out of the statistics.
    shared_with: int | None = None


def measure(
    judge: JudgeWithOwnResponses, peers: Sequence[JudgeWithOwnResponses], by_scores: bool
) -> SelfPreferenceResult:
    """Return the judge's excess leniency on its own responses, minus that on other responses.

    Leniency is the chance of passing or winning, where a tie is a half, or a score in standard
    deviations. The excess is measured against each peer and averaged. Groups are resampled.

    A peer's own responses are left out where possible, or else its bias would count as the judge's.
    A better judge is also kinder to better answers, which looks like self-preference if it writes
    them. So the metric is also given between responses that have the same label.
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
    """Return two columns: the leniency to each row's first response, and to its second if any."""
    verdict, score = rows.text("verdict"), rows.numbers("score")
    if by_scores:
        given = score[~np.isnan(score)]
        first = (score - given.mean()) / (given.std() or 1) if len(given) else score
    else:
        won, lost = np.isin(verdict, [A, PASS]), np.isin(verdict, [B, FAIL])
        first = np.select([won, lost, verdict == TIE], [1, 0, 0.5], np.nan)
    return np.stack([first, 1 - first], axis=1)


def _strata(rows: JudgmentFrame) -> Floats:
    """Return two columns: a stratum for the label of each row's first response, and of its second.

    A response without a label has a negative stratum.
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
    """Return the mean excess leniency on the judge's own responses, minus that on the rest.

    The difference is taken within each stratum, and weighted by the precision that the stratum's
    two counts give.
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
