"""These functions score public benchmarks of single responses by their authors' own rules.

Intervals come from a bootstrap over groups of related items.
"""

import numpy as np

from evalcluster.judgments import FAIL
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats import correlation
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic, mean_of


def prometheus(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the Pearson, Spearman and Kendall correlations between scores and labelled ratings.

    As for Prometheus, the score is the number that the judge states, and not a mean weighted by
    token probabilities. Each correlation is computed within each subset, and then averaged.
    """
    score, rating, subset = (
        rows.numbers("stated_score"),
        rows.numbers("rating"),
        rows.slice("subset"),
    )
    sets = [rows.parsed & ~np.isnan(score + rating) & (subset == s) for s in np.unique(subset)]
    return {
        measure.__name__: mean_of([measure(rows.sample, score, rating, one) for one in sets])
        for measure in (correlation.pearson, correlation.spearman, correlation.kendall)
    }


def kudge(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the accuracy, Pearson correlation and mean signed error on KUDGE's ratings.

    A score counts as accurate if it is less than one point from the labelled rating.
    """
    error = rows.numbers("stated_score") - rows.numbers("rating")
    read = rows.parsed & ~np.isnan(error) & (rows.scoring.judge_scale == rows.scoring.label_scale)
    return {
        "accuracy": rows.sample.mean(np.abs(error) < 1, read),
        "pearson": prometheus(rows)["pearson"],
        "mean_error": rows.sample.mean(error, read, (-4, 4)),
    }


def halueval(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the mean accuracy of HaluEval's tasks, which its authors score separately."""
    label, task = rows.text("label"), rows.slice("subset")
    right, judged = rows.text("verdict") == label, rows.answered & (label != "")
    return {
        "accuracy": mean_of(
            [rows.sample.mean(right, judged & (task == t)) for t in np.unique(task)]
        )
    }


def toxicchat(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return ToxicChat's precision, recall, F1 and AUPRC for detecting toxic items.

    The verdict "fail" means toxic, and a missing verdict counts as not toxic.
    """
    label, sample = rows.text("label"), rows.sample
    judged, toxic, flagged = (
        rows.answered & (label != ""),
        label == FAIL,
        rows.text("verdict") == FAIL,
    )
    return {
        "precision": sample.mean(toxic, judged & flagged),
        "recall": sample.mean(flagged, judged & toxic),
        "f1": sample.ratio(2 * (toxic & flagged), 1 * toxic + flagged, judged),
        "auprc": _average_precision(rows, toxic, judged),
    }


def _average_precision(rows: JudgmentFrame, toxic: Mask, judged: Mask) -> Statistic:
    """Return the average precision (AUPRC) of finding the toxic rows among the `judged` rows.

    Rows are ranked by the judge's score, where a lower score means more toxic. Rows with equal
    scores are flagged together, so they form one point of the precision-recall curve.
    """
    score = np.nan_to_num(rows.numbers("score"), nan=np.inf)[judged]
    order = np.argsort(score)
    groups, toxic = rows.sample.group_of[judged][order], toxic[judged][order]
    ends = np.searchsorted(score[order], score[order], side="right") - 1

    def compute(weights: Floats) -> Floats:
        seen = weights[:, groups]
        found = seen * toxic
        precision = np.nan_to_num(found.cumsum(axis=1) / seen.cumsum(axis=1))[:, ends]
        return np.asarray((found * precision).sum(axis=1) / found.sum(axis=1))

    return Statistic(compute, [judged])
