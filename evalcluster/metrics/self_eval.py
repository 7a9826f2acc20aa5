"""Does a model judge its own answers better than it writes them?"""

from evalcluster.judgments import PASS
from evalcluster.metrics import pass_fail
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Statistic


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """With y the oracle's label and v the verdict, resampled by group.

    All that use y or v rest on the same rows, so that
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
    """For recorded answers that came with no verdicts."""
    right = rows.text("label") == PASS
    return {"generation_accuracy": rows.sample.mean(right, rows.scored), **_scores(rows)}


def _scores(rows: JudgmentFrame) -> dict[str, Statistic]:
    return {
        "exact_match": rows.mean_where_given("exact_match"),
        "f1": rows.mean_where_given("f1"),
        "contains_reference": rows.mean_where_given("contains_reference"),
        "answer_cut_off_rate": rows.mean_where_given("answer_cut_off"),
    }
