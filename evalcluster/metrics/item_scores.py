"""This module splits a judge's headline metric into one score for each item.

The metric is the weighted mean of those scores, so two judges can be compared item by item.
"""

import numpy as np
import pyarrow as pa

from evalcluster.metrics import pairwise, pass_fail
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Mask, positions_in

# The ratings' variance must come from this many rows, by Kish's effective number.
_FEWEST_TELLING_ROWS = 10
_LEAST_SHARE_OF_VARIANCE = 2 / 3


def item_scores(rows: JudgmentFrame, family: str, ids: pa.Array, weights: Floats) -> Floats:
    """Return the score of each item in `ids`, which is NaN if the metric leaves the item out.

    `weights` says how much each of those items counts in the metric.
    """
    item = positions_in(ids, rows.table["id"])
    if family == "ratings":
        scores = _correlation_parts(rows, rows.scored & rows.parsed, weights[item])
    else:
        scores = np.where(rows.scored, _correctness(rows, family), np.nan)
    counts = np.bincount(item, minlength=len(ids))
    return np.asarray(np.bincount(item, scores, len(ids)) / np.where(counts, counts, np.nan))


def shows_spread(ratings: Floats, seen: int) -> bool:
    """Return whether the first ratings vary enough like all of them to compare correlations on.

    A few extreme ratings can decide a correlation. Until several have come, the rows that have been
    seen say nothing about it, however sure they look.
    """
    squares = (ratings - ratings.mean()) ** 2
    own = squares[:seen]
    has_enough = own.sum() ** 2 >= _FEWEST_TELLING_ROWS * (own**2).sum() > 0
    return bool(has_enough and own.mean() >= _LEAST_SHARE_OF_VARIANCE * squares.mean())


def _correctness(rows: JudgmentFrame, family: str) -> Floats:
    if family == "pairwise":
        labels, verdicts = pairwise.outcomes(rows)
        return np.asarray((labels * verdicts).sum(axis=1))
    label, verdict, _ = pass_fail.outcomes(rows)
    return 1 - np.abs(label - verdict)


def _correlation_parts(rows: JudgmentFrame, given: Mask, weights: Floats) -> Floats:
    """Return Pearson's correlation plus each row's influence on it, or 0 if nothing varies."""
    parts = np.where(given, 0.0, np.nan)
    both = np.stack([rows.numbers("score"), rows.numbers("rating")])[:, given]
    if given.any() and np.ptp(both, axis=1).all():
        centred = both - np.average(both, axis=1, weights=weights[given])[:, None]
        x, y = centred / np.sqrt(np.average(centred**2, axis=1, weights=weights[given]))[:, None]
        correlation = np.average(x * y, weights=weights[given])
        parts[given] = correlation + x * y - correlation * (x**2 + y**2) / 2
    return parts
