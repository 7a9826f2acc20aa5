"""Prediction-powered inference estimates a rate from a few labels and many verdicts of a judge.

The rate is the share of responses that truly pass, or of pairs in which response A is truly better.
The method is PPI++ (Angelopoulos et al., 2023), which is valid only if the labelled rows are a
random sample of all rows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalcluster.judgments import FAIL, PASS, A, B
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Statistic

_ROUNDING = 1e-12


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
    if not (labelled.any() and unlabelled.any()):
        return {}
    y, said = (_as_rate(rows.text(column)) for column in ("label", "verdict"))
    probability = np.fmax(
        rows.numbers("p_pass"), rows.numbers("p_a") + np.nan_to_num(rows.numbers("p_tie")) / 2
    )
    f = np.where(np.isnan(probability), said, probability)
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

    return {
        "ppi_rate": Statistic(compute, [labelled, unlabelled]),
        "judge_rate": sample.mean(said, labelled | unlabelled),
        "label_rate": sample.mean(y, labelled),
    }


def _as_rate(verdicts: NDArray[Any]) -> Floats:
    return np.select([np.isin(verdicts, [PASS, A]), np.isin(verdicts, [FAIL, B])], [1.0, 0.0], 0.5)
