"""These metrics measure whether a model judges its own answers better than it writes them."""

from evalcluster.judgments import PASS
from evalcluster.metrics import pass_fail
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Statistic


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the metrics of a model that answers questions and then judges its own answers.

    `generation_accuracy` is the share of answers that the oracle labels as right.
    `evaluation_accuracy` is the share of verdicts that match those labels, where a tie is half
    right. `asymmetry` is the second minus the first. Intervals come from a bootstrap over groups of
    related items.

    The result also has `over_acceptance`, the share of wrong answers that the model passes, and
    `over_rejection`, the share of right answers that it fails. All five are computed from the same
    rows, so this holds exactly, with GA for the generation accuracy:

    `asymmetry = (1 - GA) * (1 - over_acceptance) - GA * over_rejection`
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
    """Return the share of right answers, and match metrics such as F1 against the gold answers.

    This is for answers that came with the user's data, and that no judge gave a verdict on.
    """
    right = rows.text("label") == PASS
    return {"generation_accuracy": rows.sample.mean(right, rows.scored), **_scores(rows)}


def _scores(rows: JudgmentFrame) -> dict[str, Statistic]:
    return {
        "exact_match": rows.mean_where_given("exact_match"),
        "f1": rows.mean_where_given("f1"),
        "contains_reference": rows.mean_where_given("contains_reference"),
        "answer_cut_off_rate": rows.mean_where_given("answer_cut_off"),
    }
