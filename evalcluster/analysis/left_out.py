"""This module finds the rows that a cell's figures leave out, and says what that may hide.

Rows seldom go missing at random. The longest prompts and the hardest items are the likeliest to
fail, so a figure over the remaining rows flatters the judge.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from evalcluster.calls import LEFT_OUT, Status
from evalcluster.judgments import FAIL, NO_LABEL, PASS, A, B
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.pass_fail import gives_scores
from evalcluster.metrics.stats.bootstrap import Floats, Mask

#: A figure that leaves out more than this share of a cell's rows is not trusted.
MOST_LEFT_OUT = 0.05
#: If the default oracle cannot grade more than this share of the answers, no label is used.
_MOST_UNGRADED = 0.1

#: Under `unparsed=wrong`, these metrics count a reply with no verdict against the judge.
_PENALISE_MISSING_VERDICTS = frozenset(
    """
    accuracy accuracy_both asymmetry auroc balanced_accuracy consistency evaluation_accuracy
    generation_accuracy kappa macro_f1 mcc over_acceptance over_rejection pick_value recovery regret
    top1 advantage_probability alt_test_win_rate recovery_lead
    """.split()  # noqa: SIM905
)
#: These metrics do not rest on verdicts.
_NEED_NO_VERDICT = frozenset(
    """
    answer_cut_off_rate contains_reference cost coverage cut_off_rate error_rate exact_match f1
    prompt_tokens reply_tokens seconds too_long_rate unparsed_rate
    """.split()  # noqa: SIM905
)


def statuses_left_out(metric: str, rows: JudgmentFrame) -> tuple[Status, ...]:
    """Return the statuses of the rows that a metric does not count against the judge."""
    metric = metric.partition("_drift")[0]
    penalises = metric in _PENALISE_MISSING_VERDICTS and rows.scoring.unparsed == "wrong"
    if penalises or metric in _NEED_NO_VERDICT:
        return LEFT_OUT
    return (*LEFT_OUT, Status.UNPARSED, Status.CUT_OFF)


def share_of(left_out: Mask, rows: JudgmentFrame) -> float:
    """Return the share of rows in a mask: of all rows, or of the labelled ones if that is more."""
    every = np.ones_like(left_out)
    return max(rows.sample.share(left_out, among) for among in (every, rows.labelled))


def as_mistakes(rows: JudgmentFrame, missing: Mask, answers_questions: bool) -> JudgmentFrame:
    """Return the frame in which the judge has given its worst possible verdict on the missing rows.

    With `answers_questions`, a missing row that has no label counts as a wrong answer.
    """
    label, rating = rows.text("label"), rows.numbers("rating")
    if answers_questions:
        label = np.where(missing & (label == ""), FAIL, label)
    scores, ratings = (x[~np.isnan(x)] for x in (rows.numbers("score"), rating))
    lowest, highest = rows.scoring.judge_scale or _range(scores)
    if not rows.scoring.judge_scale and gives_scores(rows):  # The worst reward ties with no other.
        lowest, highest = np.nextafter([lowest, highest], [-np.inf, np.inf])
    is_good = (label == PASS) | (rating > np.mean(_range(ratings)))
    worst_score = np.where(is_good, lowest, highest).astype(float)
    columns = {
        "status": np.full(len(label), str(Status.OK)),
        "label": label,
        "verdict": np.select([label == PASS, label == FAIL, label == A], [FAIL, PASS, B], A),
        "score": rows.oriented(worst_score),
        "stated_score": rows.oriented(np.where(np.isnan(rating), worst_score, np.inf)),
    }
    return JudgmentFrame(_with_values(rows.table, missing, columns), rows.scoring)


def without_unsure_labels(judgments: pa.Table) -> pa.Table:
    """Return the judgments with no labels at all, if the default oracle left too many ungraded.

    It cannot grade the answers that mention a gold answer in passing, and most of those are right.
    Figures over the other answers would therefore make the model look worse than it is.
    """
    if not has_many_ungraded(judgments):
        return judgments
    for name in ("label", "worth_a", "worth_b"):
        blank = pa.nulls(len(judgments), judgments[name].type)
        judgments = judgments.set_column(judgments.column_names.index(name), name, blank)
    return judgments


def has_many_ungraded(judgments: pa.Table) -> bool:
    ungraded = pc.sum(pc.equal(judgments["error"], NO_LABEL)).as_py() or 0
    return bool(ungraded > _MOST_UNGRADED * len(judgments))


def _range(values: Floats) -> tuple[float, float]:
    return (float(np.min(values)), float(np.max(values))) if len(values) else (0.0, 1.0)


def _with_values(table: pa.Table, where: Mask, columns: Mapping[str, ArrayLike]) -> pa.Table:
    for name, values in columns.items():
        merged = pc.if_else(where, pa.array(values, table[name].type), table[name])
        table = table.set_column(table.column_names.index(name), name, merged)
    return table
