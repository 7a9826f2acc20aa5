"""These metrics measure whether a judge passes right responses and fails wrong responses."""

import numpy as np

from evalcluster.judgments import PASS, TIE
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats import agreement
from evalcluster.metrics.stats.bootstrap import Floats, GroupBootstrap, Mask, Statistic
from evalcluster.metrics.stats.weights import weight_below


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the metrics of pass/fail verdicts against their labels, such as accuracy and AUROC.

    A verdict of "tie", as when a score equals the pass threshold, counts as half a pass. Intervals
    come from a bootstrap over groups of related items.
    """
    sample, length = rows.sample, np.nan_to_num(rows.numbers("length_a"))
    y, v, judged = outcomes(rows)
    right, wrong = judged & (y == 1), judged & (y == 0)
    over_acceptance, over_rejection = sample.mean(v, wrong), sample.mean(1 - v, right)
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
        "auroc": _auroc(rows, y, v),
        "label_mass": rows.mean_where_given("label_mass"),
        "baseline_random": sample.mean(0.5, judged),
        "baseline_majority": agreement.majority(sample, np.stack([y, 1 - y], axis=1), judged),
        "baseline_longer": sample.mean(_right_by_rank(sample, length, y, judged), judged),
        "baseline_shorter": sample.mean(_right_by_rank(sample, -length, y, judged), judged),
    }


def _right_by_rank(sample: GroupBootstrap, values: Floats, y: Floats, judged: Mask) -> Floats:
    """Return, for each row, the chance that a rule which passes the highest values is right.

    The rule passes as many of the judged rows as the labels `y` do, and breaks ties at random.
    """
    start, end = weight_below(values, judged, sample.row_weights(judged))
    fails = (sample.weights_of(judged) * (1 - y)).sum()
    passes = np.clip((end - fails) / np.maximum(end - start, 1), 0, 1)
    return np.asarray(np.where(y == 1, passes, 1 - passes))


def _auroc(rows: JudgmentFrame, y: Floats, v: Floats) -> Statistic:
    """Return the AUROC of the judge's scores, given the labels `y` and the verdicts `v`.

    A missing score loses every comparison, or ties every one under `unparsed=tie`. No number stands
    in for it, since the result would then depend on where the other scores lie. A judge that gives
    passes and fails has its missing verdicts filled in by `v`, as in its other metrics.
    """
    score, sides = rows.numbers("score"), [rows.scored & (y == 1), rows.scored & (y == 0)]

    def filled_with(values: Floats) -> Statistic:
        return agreement.auroc(rows.sample, np.where(np.isnan(score), values, score), *sides)

    if not gives_scores(rows):
        return filled_with(v)
    losing = np.where(y == 1, -np.inf, np.inf)
    if rows.scoring.unparsed != "tie":
        return filled_with(losing)
    worst, best = filled_with(losing), filled_with(-losing)
    return Statistic(lambda w: (worst.compute(w) + best.compute(w)) / 2, sides)


def gives_scores(rows: JudgmentFrame) -> bool:
    """Return whether the judge gives numbers, and not passes and fails."""
    stated = rows.numbers("stated_score")[rows.parsed]
    return bool(rows.scoring.judge_scale) or not np.isnan(stated).any()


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
