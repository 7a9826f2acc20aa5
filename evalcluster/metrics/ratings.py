"""These metrics measure how closely a judge's scores follow the ratings."""

import numpy as np

from evalcluster.judgments import PASS
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats import agreement, correlation
from evalcluster.metrics.stats.bootstrap import Floats, Statistic

_HALF_A_STEP = 0.5 + 1e-9


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the metrics that compare a judge's scores with the labelled ratings.

    The correlations and the mean error use only the rows that have a score. Intervals come from a
    bootstrap over groups of related items.
    """
    sample, score, rating = rows.sample, rows.numbers("score"), rows.numbers("rating")
    both, length = rows.scored & rows.parsed, np.log1p(rows.numbers("length_a"))
    found = {
        "pearson": correlation.pearson(sample, score, rating, both),
        "spearman": correlation.spearman(sample, score, rating, both),
        "kendall": correlation.kendall(sample, score, rating, both),
        "baseline_length_pearson": correlation.pearson(sample, length, rating, both),
        "baseline_shortness_pearson": correlation.pearson(sample, -length, rating, both),
        "mean_score": rows.mean_amount("score", rows.scoring.judge_scale),
        "label_mass": rows.mean_where_given("label_mass"),
    }
    if (decided := rows.parsed & ~np.isnan(rows.numbers("threshold"))).any():
        found["accept_rate"] = sample.mean(rows.text("verdict") == PASS, decided)
    judge_scale, label_scale = rows.scoring.judge_scale, rows.scoring.label_scale
    if judge_scale and label_scale:
        span = label_scale[1] - label_scale[0]
        error = np.interp(score, judge_scale, label_scale) - rating
        found["mean_error"] = sample.mean(error, both, (-span, span))
    # A scale from 0 to 1 is a share, which has no steps to get right.
    if judge_scale and judge_scale == label_scale and judge_scale[1] - judge_scale[0] > 1:
        found |= _accuracy(rows, rating, np.arange(judge_scale[0], judge_scale[1] + 1))
    return found


def _accuracy(rows: JudgmentFrame, rating: Floats, steps: Floats) -> dict[str, Statistic]:
    """Return how often the judge's stated score is within 0.5 of the labelled rating.

    `steps` lists the scores on the scale, such as 1 to 5. Two baselines are also given: guessing
    a score at random, and always giving the score that is most often right. Under the setting
    `unparsed=tie`, a missing score counts as a random guess.
    """
    sample, scored = rows.sample, rows.scored
    hits = np.abs(steps - rating[:, None]) <= _HALF_A_STEP
    chance = hits.mean(axis=1)
    right = np.abs(rows.numbers("stated_score") - rating) <= _HALF_A_STEP
    unread = chance if rows.scoring.unparsed == "tie" else 0
    return {
        "accuracy": sample.mean(np.where(rows.parsed, right, unread), scored),
        "baseline_random": sample.mean(chance, scored),
        "baseline_majority": agreement.majority(sample, hits.astype(float), scored),
    }
