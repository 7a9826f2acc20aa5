"""These tests check that a missing score earns nothing, wherever the other scores lie."""

import numpy as np
import pytest

from evalcluster.analysis.left_out import as_mistakes
from evalcluster.metrics import pass_fail
from evalcluster.metrics.cell import cell_metrics
from evalcluster.metrics.official.rewardbench import rewardbench2
from tests.simulated import estimate, rows

LABELS = ["pass"] * 4 + ["fail"] * 4


def scored(scores, scoring=None, **columns):
    scores = np.array(scores, dtype=float)
    status = np.where(np.isnan(scores), "unparsed", "ok")
    columns = {"label": LABELS, "length_a": np.arange(len(scores))} | columns
    return rows(scoring, score=scores, stated_score=scores, status=status, **columns)


def auroc(frame):
    return estimate(frame, pass_fail.statistics(frame)["auroc"]).value


@pytest.mark.parametrize("scale", [None, (-3, 3)])
@pytest.mark.parametrize(("unparsed", "pairs_won"), [("wrong", 6), ("tie", 11), ("drop", 16)])
def test_a_missing_score_loses_or_ties_each_comparison(scale, unparsed, pairs_won):
    scoring = {"unparsed": unparsed, "judge_scale": scale}
    assert auroc(scored([3, 3, None, None, -3, -3, -3, None], scoring)) == pairs_won / 16


def test_the_worst_case_of_a_missing_reward_ties_with_no_other():
    frame = scored([3, 3, None, None, -3, -3, -3, -3], {"unparsed": "drop"})
    assert auroc(as_mistakes(frame, ~frame.parsed, answers_questions=False)) == 0.5


@pytest.mark.parametrize("unparsed", ["wrong", "tie", "drop"])
def test_no_metric_depends_on_a_constant_added_to_the_scores(unparsed):
    scores = np.array([2, np.nan, -4, 1, -3, 0.5, np.nan, -6])

    def figures(shift):
        frame = scored(scores + shift, {"unparsed": unparsed}, candidate_set=[0, 1, 2, 3] * 2)
        return {(row.metric, row.x): row.estimate.value for row in cell_metrics(frame, "pass_fail")}

    assert figures(100) == pytest.approx(figures(0))
    assert figures(-100) == pytest.approx(figures(0))


@pytest.mark.parametrize("shift", [-100, 100])
def test_a_right_answer_with_no_reward_wins_nothing_among_rewardbench_2s_ties(shift):
    ids = [f"Ties/{kind}:1/{n}" for kind in ("tied", "ref") for n in range(2)]
    columns = {"id": ids, "label": ["pass", "fail"] * 2, "slices": [["subset=Ties"]] * 4}
    frame = scored(np.array([np.nan, 0, np.nan, 0]) + shift, group="one", **columns)
    assert estimate(frame, rewardbench2(frame)["score"]).value == pytest.approx(-0.01)
