"""These metrics measure whether a judge passes right responses and fails wrong responses."""

import numpy as np

from evalcluster.judgments import PASS, TIE
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats import agreement
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the metrics of pass/fail verdicts against their labels, such as accuracy and AUROC.

    A verdict of "tie", as when a score equals the pass threshold, counts as half a pass. Intervals
    come from a bootstrap over groups of related items.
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
    """Return the labels, the verdicts, and a mask of the rows to include in the metrics.

    A pass is 1, a fail is 0 and a tie is 0.5. A reply with no verdict gets 0.5 under the setting
    `unparsed=tie`, and otherwise the opposite of its label. A row that has a score, but no pass
    threshold to turn it into a verdict, is left out of the mask.
    """
    y, verdict = (rows.text("label") == PASS).astype(float), rows.text("verdict")
    v = np.where(verdict == TIE, 0.5, verdict == PASS)
    v = np.where(rows.parsed, v, 0.5 if rows.scoring.unparsed == "tie" else 1 - y)
    return y, v, rows.scored & ((verdict != "") | ~rows.parsed)
