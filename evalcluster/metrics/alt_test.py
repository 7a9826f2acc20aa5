"""The alternative annotator test asks whether a judge could take the place of one of the raters.

Each rater is left out in turn, and competes with the judge at matching the other raters on each
item. The method is that of Calderon, Reichart and Dror (2025), with a t-test that respects groups.
"""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array
from scipy.special import stdtr

from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.metrics.frame import ITEM_KEY, JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Estimate, Floats, Mask, Statistic
from evalcluster.metrics.stats.significance import LEVEL

#: A rater is tested only with this many items that another rater and the judge saw too.
FEWEST_ITEMS = 30
#: A judge passes the test if `alt_test_win_rate` is at least this.
PASSING_WIN_RATE = 0.5

_CLASSES = {"pairwise": (A, B, TIE), "pass_fail": (PASS, FAIL, TIE)}
_ROUNDING = 1e-9


class _Votes(NamedTuple):
    """This tuple lists the votes on the rows that have several, with one element for each vote."""

    row: NDArray[np.intp]
    #: The raters are numbered from 0.
    rater: NDArray[np.intp]
    value: NDArray[Any]


def applies(family: str, *scales: tuple[float, float] | None) -> bool:
    """Return whether a cell's verdicts or scores can be set beside its raters' votes.

    `scales` are the judge's and the labels'. Ratings need both, to map the one to the other.
    """
    return all(scales) if family == "ratings" else family in _CLASSES


def estimates(rows: JudgmentFrame, family: str) -> dict[str, Estimate]:
    """Return `advantage_probability` and `alt_test_win_rate`, or nothing if no rater can be tested.

    The win rate counts only the raters whom the judge is shown to match, so it is its own lower
    bound. Its upper bound leaves out only the raters who are shown to lead by more than the margin.
    """
    scoring = rows.scoring
    if not applies(family, scoring.judge_scale, scoring.label_scale) or not rows.has_votes.any():
        return {}
    if rows.is_weighted or scoring.looks > 1:  # The t-test needs a random sample of a fixed size.
        return {}
    rated = family == "ratings"
    # A score with no pass threshold is no verdict, through no fault of the judge.
    undecided = rows.parsed & (rows.text("verdict") == "") & (not rated)
    votes = _votes(rows, rows.answered & ~undecided, float if rated else str)
    if not len(votes.row):
        return {}
    wins, lead = _on_ratings(rows, votes) if rated else _on_classes(rows, votes, _CLASSES[family])

    # The rows of one item, such as the two orders of a pair, share one item's weight.
    item = rows.key(ITEM_KEY).dictionary_encode().indices.to_numpy()
    weight = 1 / np.bincount(item[np.unique(votes.row)])[item[votes.row]]
    tested = np.bincount(votes.rater, weight).round() >= FEWEST_ITEMS
    if not tested.any():
        return {}
    places = rows.sample.group_of[votes.row], votes.rater
    shape = len(rows.sample.names), len(tested)
    items, won, led = (csc_array((weight * x, places), shape)[:, tested] for x in (1, wins, lead))

    def advantage(weights: Floats) -> Floats:
        shares = (weights @ won) / (weights @ items)
        return np.asarray(np.nansum(shares, axis=1) / np.isfinite(shares).sum(axis=1))

    used, once = votes.row[tested[votes.rater]], np.zeros_like(rows.parsed)
    once[used[np.unique(item[used], return_index=True)[1]]] = True
    margin = scoring.alt_test_margin
    matched, ahead = _share_under(margin, led, items), _share_under(-margin, -led, items)
    return rows.sample.estimate({"advantage_probability": Statistic(advantage, [once])}) | {
        "alt_test_win_rate": Estimate(matched, matched, max(matched, 1 - ahead), int(tested.sum()))
    }


def _votes(rows: JudgmentFrame, kept: Mask, kind: type) -> _Votes:
    """Return the votes on the rows in `kept` that have several votes, all of the type `kind`."""
    kept, numbers = kept & rows.has_votes, dict[str, int]()
    row, rater, value = list[int](), list[int](), list[Any]()
    encoded = rows.table["raters"].filter(kept).to_pylist()
    for place, votes in zip(np.flatnonzero(kept).tolist(), map(json.loads, encoded), strict=True):
        if len(votes) > 1 and all(isinstance(vote, kind) for vote in votes.values()):
            row += [place] * len(votes)
            rater += [numbers.setdefault(name, len(numbers)) for name in votes]
            value += votes.values()
    return _Votes(np.array(row, dtype=np.intp), np.array(rater, dtype=np.intp), np.array(value))


def _on_classes(
    rows: JudgmentFrame, votes: _Votes, classes: tuple[str, ...]
) -> tuple[Floats, Floats]:
    """Return, for each vote, the judge's chance of winning, and the rater's chance minus that.

    Whoever agrees with more of the other raters wins, and both win a draw. Where a tie is neither a
    label nor a vote, the judge's tie is a coin toss between the other two classes.
    """
    own = votes.value[:, None] == classes
    counts = np.stack([np.bincount(votes.row, column) for column in own.T], axis=1)
    others = counts[votes.row] - own
    by_rater = (others * own).sum(axis=1, keepdims=True)
    said = (rows.text("verdict")[:, None] == classes) * rows.parsed[:, None].astype(float)
    if not rows.scoring.ties and TIE not in votes.value:
        said = said @ np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0]])
    wins = (said[votes.row] * (others >= by_rater)).sum(axis=1)
    alone = (said[votes.row] * (others > by_rater)).sum(axis=1)
    return wins, 1 - alone - wins


def _on_ratings(rows: JudgmentFrame, votes: _Votes) -> tuple[Floats, Floats]:
    """Return, for each vote, 1 if the judge wins, and the rater's win minus the judge's.

    The lower RMSE from the other raters wins, which is the same as being nearer to their mean.
    A rater cannot give a fraction of a step, and would win each draw against a judge that did. So
    the score is the stated one, and is rounded if it is mapped to a scale of whole votes.
    """
    stated, scoring = rows.numbers("stated_score"), rows.scoring
    score = np.where(np.isnan(stated), rows.numbers("score"), stated)
    if scoring.judge_scale and scoring.label_scale and scoring.judge_scale != scoring.label_scale:
        score = np.interp(score, scoring.judge_scale, scoring.label_scale)
        score = score if (votes.value % 1).any() else np.floor(score + 0.5)
    total, count = (np.bincount(votes.row, x)[votes.row] for x in (votes.value, None))
    others = (total - votes.value) / (count - 1)
    behind = np.abs(score[votes.row] - others) - np.abs(votes.value - others)
    behind = np.where(rows.parsed[votes.row], behind, np.inf)
    wins = (behind <= _ROUNDING).astype(float)
    return wins, (behind >= -_ROUNDING) - wins


def _share_under(margin: float, sums: csc_array, items: csc_array) -> float:
    """Return the share of raters whose mean is shown to be under `margin`, correcting for them all.

    The matrices have a row for each group and a column for each rater. `sums` adds up values from
    -1 to 1, and `items` counts them. Each t-test takes its standard error from whole groups.
    """
    total, groups = items.sum(axis=0), (items > 0).sum(axis=0)
    mean = sums.sum(axis=0) / total
    squares = (sums - items * mean).power(2).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(squares * groups / (groups - 1)) / total
        p = stdtr(groups - 1, (mean - margin) / error)
        # A t-test is too sure of values that hardly vary. The true mean could be `margin` because
        # of groups with the value 1 that the sample missed, and this is the chance of missing them.
        missed = np.minimum((1 - margin) / (1 - mean), 1) ** groups
    return _share_rejected(np.nan_to_num(np.maximum(p, missed), nan=1))


def _share_rejected(p: Floats) -> float:
    """Return the share of the p-values that the Benjamini-Yekutieli procedure rejects.

    SciPy has this in `scipy.stats`, whose import would slow every command.
    """
    ranks = np.arange(1, len(p) + 1)
    within = np.sort(p) <= LEVEL * ranks / (len(p) * np.sum(1 / ranks))
    return float(ranks[within].max(initial=0) / len(p))
