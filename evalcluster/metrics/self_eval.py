"""These metrics measure whether a model judges its own answers better than it writes them."""

from evalcluster.judgments import PASS
from evalcluster.metrics import pass_fail
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Statistic


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the metrics of a model that judges its own answers. Groups are resampled.

    The oracle's label is y and the verdict is v, where 1 is a pass and a tie is a half. Every
    metric of y or v uses the same rows. So with GA for the generation accuracy,
    asymmetry = (1 - GA)(1 - over_acceptance) - GA * over_rejection.
    """
    y, v, judged = pass_fail.outcomes(rows)
    judging = pass_fail.statistics(rows)
    return {
        "generation_accuracy": rows.sample.mean(y, judged),
        "evaluation_accuracy": judging.pop("accuracy"),
        "asymmetry": rows.sample.mean(y * v + (1 - y) * (1 - v) - y, judged, bounds=(-1, 1)),
        **judging,
        **_scores(rows),
    }


def of_answers(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the share of right answers and their scores, for recorded answers without verdicts."""
    right = rows.text("label") == PASS
    return {"generation_accuracy": rows.sample.mean(right, rows.scored), **_scores(rows)}


def _scores(rows: JudgmentFrame) -> dict[str, Statistic]:
    return {
        "exact_match": rows.mean_where_given("exact_match"),
        "f1": rows.mean_where_given("f1"),
        "contains_reference": rows.mean_where_given("contains_reference"),
        "answer_cut_off_rate": rows.mean_where_given("answer_cut_off"),
    }
