"""Error cases are the rows on which a judge went wrong, which reports show as examples."""

import numpy as np

from evalcluster.judgments import TIE
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Mask

# A score is a mistake if it is more than this many standard deviations from its rating.
_LEAST_RATING_ERROR = 1.0


def error_cases(rows: JudgmentFrame, family: str) -> dict[str, list[list[int]]]:
    """Return the mistakes, order flips and missing verdicts, each with the worst case first.

    A case is a list of row indices: one row, or for an order flip the two rows of one pair. Rows
    that are labelled as ties are left out unless the judge was offered a tie.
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
        "Mistake": [[row] for row in _worst_first(sure, wrong)],
        "Order flip": [
            [row, other[row]] for row in _worst_first(np.minimum(sure, sure[other]), flipped)
        ],
        "No verdict": [[row] for row in _worst_first(sure, unread)],
    }


def _confidence(rows: JudgmentFrame) -> Floats:
    """Return each row's confidence: its margin if the judge gives scores, or else its highest
    probability."""
    p_pass = rows.numbers("p_pass")
    chances = [p_pass, 1 - p_pass, *map(rows.numbers, ("p_a", "p_b", "p_tie"))]
    return np.nan_to_num(np.where(np.isnan(rows.margin), np.fmax.reduce(chances), rows.margin))


def _distance_from_label(rows: JudgmentFrame) -> Floats:
    """Return how far each score is from its rating, in standard deviations."""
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


def _worst_first(weight: Floats, kept: Mask) -> list[int]:
    order = np.argsort(-weight, kind="stable")
    return list(map(int, order[kept[order]]))
