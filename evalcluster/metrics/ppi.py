"""Prediction-powered inference estimates a rate from a few labels and many verdicts of a judge.

The rate is the share of responses that truly pass, or of pairs in which response A is truly better.
The method is PPI++ (Angelopoulos et al., 2023), which is valid only if the labelled rows are a
random sample of all rows, or were drawn with known chances.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalcluster.judgments import FAIL, PASS, A, B
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, GroupBootstrap, Mask, Statistic

_ROUNDING = 1e-12


def applies(rows: JudgmentFrame) -> bool:
    """Return whether it is known how the labelled rows were chosen from all the rows."""
    if rows.scoring.random_labels:
        return True
    # A match between two candidates has no label if theirs are equal, which is not by chance.
    if (
        rows.table["draw_chance"].null_count == len(rows.table)
        or (rows.text("candidate_b") != "").any()
    ):
        return False
    return bool((rows.numbers("draw_chance")[rows.labelled] > 0).any())


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return three estimates of the share of responses that pass, or of pairs that A wins.

    `ppi_rate` combines labels and verdicts by prediction-powered inference, `judge_rate` uses only
    the verdicts, and `label_rate` uses only the labels. The result is empty unless there are both
    labelled and unlabelled rows. Intervals come from a bootstrap over groups of related items.

    A tie counts as 0.5. Rows that are labelled as ties are always kept, since the unlabelled rows
    include ties too. A missing verdict is also 0.5, whatever the setting `unparsed` says, because
    scoring it as wrong would make the judge's prediction depend on the label.
    """
    label, sample = rows.text("label"), rows.sample
    # A row on which the raters split is unlabelled, but not at random.
    labelled = rows.answered & (label != "")
    unlabelled = rows.answered & (label == "") & ~rows.has_votes
    all_rows = labelled | unlabelled
    if (rows.numbers("draw_chance")[labelled] > 0).any():
        unlabelled &= rows.numbers("draw_chance") > 0  # No label stands for the other rows.
    if not (labelled.any() and unlabelled.any()):
        return {}
    y, said = (_as_rate(rows.text(column)) for column in ("label", "verdict"))
    probability = np.fmax(
        rows.numbers("p_pass"), rows.numbers("p_a") + np.nan_to_num(rows.numbers("p_tie")) / 2
    )
    f = np.where(np.isnan(probability), said, probability)
    estimator = _weighted if rows.is_weighted else _of_random_sample
    return {
        "ppi_rate": estimator(sample, y, f, labelled, unlabelled),
        "judge_rate": sample.mean(said, all_rows),
        "label_rate": sample.mean(y, labelled),
    }


def _of_random_sample(
    sample: GroupBootstrap, y: Floats, f: Floats, labelled: Mask, unlabelled: Mask
) -> Statistic:
    """Return the PPI++ estimate of the mean label `y`, given the judge's predictions `f`."""
    columns = np.stack([np.ones_like(f), f, f * f, y, y * f], axis=1)
    with_labels, without = sample.total(columns, labelled), sample.total(columns, unlabelled)

    def compute(weights: Floats) -> Floats:
        (n, sum_f, sum_ff, sum_y, sum_yf), (m, rest_f, rest_ff, *_) = (
            with_labels(weights).T,
            without(weights).T,
        )
        covariance = sum_yf / n - sum_y * sum_f / n**2
        variance = (sum_ff + rest_ff - (sum_f + rest_f) ** 2 / (n + m)) / (n + m - 1)
        # This is the judge's weight, which is 0 if the judge is constant or worse than chance.
        trust = np.where(variance > _ROUNDING, covariance / ((1 + n / m) * variance), 0).clip(0, 1)
        return np.asarray(sum_y / n + trust * (rest_f / m - sum_f / n))

    return Statistic(compute, [labelled, unlabelled])


def _weighted(
    sample: GroupBootstrap, y: Floats, f: Floats, labelled: Mask, unlabelled: Mask
) -> Statistic:
    """Return the same estimate, for labels that were drawn with unequal chances.

    It is the labels' weighted mean, plus a share of what the same weighted mean gets wrong about
    the judge's predictions. The share that gives the least variance is a regression slope, in which
    a row of weight w counts w * (w - 1) times.
    """
    columns = np.stack([np.ones_like(f), f, f * f, y, y * f], axis=1)
    means = sample.total(columns, labelled)
    for_slope = sample.total(columns * (sample.weights_of(labelled) - 1)[:, None], labelled)
    on_all_rows = sample.mean(f, labelled | unlabelled)

    def compute(weights: Floats) -> Floats:
        count, sum_f, _, sum_y, _ = means(weights).T
        mean_f, mean_y = sum_f / count, sum_y / count
        n, sum_f, sum_ff, sum_y, sum_yf = for_slope(weights).T
        covariance = sum_yf - mean_f * sum_y - mean_y * sum_f + n * mean_f * mean_y
        variance = sum_ff - 2 * mean_f * sum_f + n * mean_f**2
        trust = np.where(variance > _ROUNDING * n, covariance / variance, 0).clip(0, 1)
        return np.asarray(mean_y + trust * (on_all_rows.compute(weights) - mean_f)).clip(0, 1)

    return Statistic(compute, [labelled, unlabelled])


def _as_rate(verdicts: NDArray[Any]) -> Floats:
    return np.select([np.isin(verdicts, [PASS, A]), np.isin(verdicts, [FAIL, B])], [1.0, 0.0], 0.5)
