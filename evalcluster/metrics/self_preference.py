"""Is a judge kinder to what it wrote than other judges are? Resampled by group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.metrics.frame import ITEM_AND_ORDER_KEY, ITEM_KEY, JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic, mean_of

# Ratings with more values than this are put in fifths.
_MOST_STEPS = 11

#: The excess leniency, and the responses that are the judge's own and the rest.
_ExcessLeniency = tuple[Floats, Mask, Mask]


class AuthoringJudge(NamedTuple):
    """A judge's rows, and the names under which it wrote some of their responses."""

    rows: JudgmentFrame
    names: Sequence[str]


class SelfPreferenceResult(NamedTuple):
    #: The last is the one that allows for the labels, where there are any.
    statistics: dict[str, Statistic]
    #: The position of a peer whose own bias is in them too, if that could not be helped.
    shared_with: int | None = None


def measure(
    judge: AuthoringJudge, peers: Sequence[AuthoringJudge], by_scores: bool
) -> SelfPreferenceResult:
    """Its excess leniency over a peer on its own responses, less that on the rest; the mean over
    its peers. Leniency is the chance of passing or winning, or a score in standard deviations.

    A peer's own responses are left out where they can be, or its bias would count as the judge's.
    A better judge is also kinder to better answers, which looks like self-preference wherever it
    writes them. So it is given again between responses that have the same label.
    """
    rows = judge.rows
    authors = np.stack([rows.text("author"), rows.text("author_b")], axis=1)
    own, known, leniency = np.isin(authors, judge.names), authors != "", _leniency(rows, by_scores)
    if pairs := known[:, 1].any():
        # Pairs of its own and another's. What one gains the other loses, which must count once.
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
    """To each row's first response, and to its second if it has one."""
    verdict, score = rows.text("verdict"), rows.numbers("score")
    if by_scores:
        given = score[~np.isnan(score)]
        first = (score - given.mean()) / (given.std() or 1) if len(given) else score
    else:
        won, lost = np.isin(verdict, [A, PASS]), np.isin(verdict, [B, FAIL])
        first = np.select([won, lost, verdict == TIE], [1, 0, 0.5], np.nan)
    return np.stack([first, 1 - first], axis=1)


def _strata(rows: JudgmentFrame) -> Floats:
    """For the same two responses. Negative where there is no label."""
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
    """Within each stratum, weighted by the precision that its two counts give."""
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
