"""These metrics measure whether a judge passes right responses and fails wrong responses."""

import numpy as np

from evalcluster.judgments import PASS, TIE
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats import agreement
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the metrics of pass/fail verdicts, where y is the label and v the verdict (1 is a
    pass).

    A tie is half a pass, and groups are resampled.
    """
    sample = rows.sample
    y, v, judged = outcomes(rows)
    right, wrong = judged & (y == 1), judged & (y == 0)
    over_acceptance, over_rejection = sample.mean(v, wrong), sample.mean(1 - v, right)
    score = rows.numbers("score")
    score = np.where(
        np.isnan(score), np.interp(v, (0, 1), rows.scoring.judge_scale or (0, 1)), score
    )
    return {
        "accuracy": sample.mean(y * v + (1 - y) * (1 - v), judged),
        "over_acceptance": over_acceptance,
        "over_rejection": over_rejection,
        "balanced_accuracy": Statistic(
            lambda w: 1 - (over_acceptance.compute(w) + over_rejection.compute(w)) / 2,
            [right, wrong],
        ),
        "mcc": agreement.mcc(sample, v, right, wrong),
        "accept_rate": sample.mean(v, judged),
        "auroc": agreement.auroc(sample, score, rows.scored & (y == 1), rows.scored & (y == 0)),
        "label_mass": rows.mean_where_given("label_mass"),
        "baseline_random": sample.mean(0.5, judged),
        "baseline_majority": agreement.majority(sample, np.stack([y, 1 - y], axis=1), judged),
    }


def outcomes(rows: JudgmentFrame) -> tuple[Floats, Floats, Mask]:
    """Return the labels y and the verdicts v, where 1 is a pass, and the rows that have both.

    A tie is v = 1/2. Under `unparsed=wrong`, a missing verdict is v = 1 - y. A score for which no
    threshold could be fitted has no verdict, so its row is left out.
    """
    y, verdict = (rows.text("label") == PASS).astype(float), rows.text("verdict")
    v = np.where(verdict == TIE, 0.5, verdict == PASS)
    v = np.where(rows.parsed, v, 0.5 if rows.scoring.unparsed == "tie" else 1 - y)
    return y, v, rows.scored & ((verdict != "") | ~rows.parsed)
