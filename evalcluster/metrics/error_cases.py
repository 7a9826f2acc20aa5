"""Error cases are the rows on which a judge went wrong, which reports show as examples."""

import numpy as np

from evalcluster.judgments import TIE
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Mask

# A score is a mistake if it is more than this many standard deviations from its rating.
_LEAST_RATING_ERROR = 1.0


def error_cases(
    rows: JudgmentFrame, family: str, most: int | None = None
) -> dict[str, list[list[int]]]:
    """Return the rows on which a judge went wrong, under three headings, with the worst first.

    "Mistake" is a verdict that contradicts its label, or a score far from its rating. "Order flip"
    is a pair whose verdict changes when its responses are swapped. "No verdict" is a reply that
    could not be parsed. Worse means more confident or, on ratings, further from the rating.

    A case is a list of row indices: one row, or for an order flip the two rows of one pair. Rows
    that are labelled as ties are left out unless the cell is scored with "tie" as a possible label.
    Each heading has up to `most` cases, or all of them if that is None.
    """
    verdict, label, sure = rows.text("verdict"), rows.text("label"), _confidence(rows)
    wrong = rows.parsed & (label != "") & (verdict != "") & (verdict != label)
    if not rows.scoring.ties:
        wrong &= verdict != TIE
    if family == "ratings":
        sure = _distance_from_label(rows)
        wrong = sure > _LEAST_RATING_ERROR
    other = rows.other_order
    flipped = rows.parsed & rows.parsed[other] & (verdict != verdict[other])
    wrong, flipped, unread = (
        found & ~rows.left_out_ties for found in (wrong, flipped, rows.answered & ~rows.parsed)
    )
    return {
        "Mistake": [[row] for row in _worst_first(sure, wrong, most)],
        "Order flip": [
            [row, other[row]] for row in _worst_first(np.minimum(sure, sure[other]), flipped, most)
        ],
        "No verdict": [[row] for row in _worst_first(sure, unread, most)],
    }


def _confidence(rows: JudgmentFrame) -> Floats:
    """Return how sure the judge was of each row's verdict, or 0 where that is unknown.

    For a judge that gives scores, that is the gap between a pair's two scores, or between one score
    and the pass threshold. Otherwise it is the probability of the likeliest verdict.
    """
    p_pass = rows.numbers("p_pass")
    chances = [p_pass, 1 - p_pass, *map(rows.numbers, ("p_a", "p_b", "p_tie"))]
    return np.nan_to_num(np.where(np.isnan(rows.margin), np.fmax.reduce(chances), rows.margin))


def _distance_from_label(rows: JudgmentFrame) -> Floats:
    """Return how far the judge's score is from the labelled rating in each row.

    If both have a known scale, the score is mapped to the ratings' scale, and the distance is in
    standard deviations of the ratings. Otherwise it is the distance between their z-scores.
    """
    both = rows.scored & rows.parsed
    if not both.any():
        return np.zeros(len(both))
    judge_scale, label_scale = rows.scoring.judge_scale, rows.scoring.label_scale
    if judge_scale and label_scale:
        error = np.interp(rows.numbers("score"), judge_scale, label_scale) - rows.numeric_labels
        return np.where(both, np.abs(error) / (rows.numeric_labels[both].std() or 1), 0)
    score, label = (
        (x - x[both].mean()) / (x[both].std() or 1)
        for x in (rows.numbers("score"), rows.numeric_labels)
    )
    return np.where(both, np.abs(score - label), 0)


def _worst_first(weight: Floats, kept: Mask, most: int | None) -> list[int]:
    order = np.argsort(-weight, kind="stable")
    return list(map(int, order[kept[order]][:most]))
