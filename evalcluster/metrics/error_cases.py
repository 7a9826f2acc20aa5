"""Error cases are the rows on which a judge went wrong, which reports show as examples."""

import numpy as np

from evalcluster.metrics import pairwise, pass_fail
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Mask

_ROUNDING = 1e-9


def error_cases(rows: JudgmentFrame, family: str) -> dict[str, Mask]:
    """Return a mask of the rows on which a judge went wrong, for each of four kinds of error.

    "Mistake" is a verdict or a score that earns no credit, and "Tie" is a tie that earns half.
    "No verdict" is a reply that could not be parsed. "Order flip" marks the unswapped row of a pair
    whose verdict changes when its responses are swapped. Rows that are labelled as ties are left
    out unless the cell is scored with "tie" as a possible label.
    """
    earned, verdict, other = row_credits(rows, family), rows.text("verdict"), rows.other_order
    cases = {
        "Mistake": rows.parsed & (earned == 0),
        "Tie": rows.parsed & (earned == 0.5),
        "No verdict": rows.answered & ~rows.parsed,
        "Order flip": rows.parsed & rows.parsed[other] & (verdict != verdict[other]),
    }
    return {kind: found & ~rows.left_out_ties for kind, found in cases.items()}


def row_credits(rows: JudgmentFrame, family: str) -> Floats:
    """Return what each row adds to the judge's accuracy: 1, 0.5 or 0, or NaN if it is left out.

    On ratings, a score is right if it is within `rating_tolerance` of its label.
    """
    if family == "pairwise":
        labels, verdicts = pairwise.outcomes(rows)
        return np.where(rows.scored, (labels * verdicts).sum(axis=1), np.nan)
    if family == "ratings":
        score = rows.numbers("stated_score") if rates_in_steps(rows) else scores_as_ratings(rows)
        close = np.abs(score - rows.numbers("rating")) <= rating_tolerance(rows) + _ROUNDING
        return np.where(rows.scored, rows.parsed & close, np.nan)
    y, v, judged = pass_fail.outcomes(rows)
    return np.where(judged, y * v + (1 - y) * (1 - v), np.nan)


def rating_tolerance(rows: JudgmentFrame) -> float:
    """Return how far a score may be from its rating before it is a mistake.

    That is half a step if the judge has an accuracy, and otherwise the ratings' standard deviation.
    """
    if rates_in_steps(rows) or not (both := rows.scored & rows.parsed).any():
        return 0.5
    return rows.sample.mean_and_deviation(rows.numbers("rating"), both)[1] or 1.0


def scores_as_ratings(rows: JudgmentFrame) -> Floats:
    """Return the judge's scores on the scale of the ratings, with NaN where it gave none.

    If both scales are known, one is stretched onto the other. Otherwise the scores are given the
    ratings' mean and standard deviation, or become z-scores if there are no ratings.
    """
    score = np.where(rows.parsed, rows.numbers("score"), np.nan)
    judge_scale, label_scale = rows.scoring.judge_scale, rows.scoring.label_scale
    if judge_scale and label_scale:
        return np.asarray(np.interp(score, judge_scale, label_scale))
    if (both := rows.scored & rows.parsed).any():
        mean, deviation = rows.sample.mean_and_deviation(rows.numbers("rating"), both)
        return _standardized(rows, score, both) * (deviation or 1) + mean
    return _standardized(rows, score, rows.parsed) if rows.parsed.any() else score


def rates_in_steps(rows: JudgmentFrame) -> bool:
    """Return whether the judge rates in the labels' own steps, and so has an accuracy."""
    scale = rows.scoring.judge_scale
    return bool(scale and scale == rows.scoring.label_scale and scale[1] - scale[0] > 1)


def _standardized(rows: JudgmentFrame, values: Floats, among: Mask) -> Floats:
    mean, deviation = rows.sample.mean_and_deviation(values, among)
    return (values - mean) / (deviation or 1)
