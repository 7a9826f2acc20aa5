"""Rows that are labelled as ties, where the judge was not offered a tie."""

import json

import numpy as np
import pytest

from evalcluster.metrics import length
from evalcluster.metrics.cell import cell_metrics
from evalcluster.metrics.comparisons import ComparisonSide, compare
from evalcluster.metrics.error_cases import error_cases
from evalcluster.metrics.families import FAMILIES
from evalcluster.metrics.panel import JudgePanel
from evalcluster.metrics.rows import ALL_ITEMS
from tests import simulated

PAIRS, TIES = 60, 20
LABELS = np.array(["A", "B"] * 20 + ["tie"] * TIES).repeat(2)
DECIDED = LABELS != "tie"


def judge(seed, scoring=None, **columns):
    random, lengths = np.random.default_rng(seed), np.random.default_rng(9)
    p_a = random.random(2 * PAIRS)
    length_a, length_b = lengths.integers(1, 99, (2, PAIRS)).repeat(2, axis=1)
    return simulated.rows(
        scoring,
        **simulated.both_orders(PAIRS),
        label=LABELS,
        verdict=np.where(p_a > 0.5, "A", "B"),
        p_a=p_a,
        p_b=1 - p_a,
        length_a=length_a,
        length_b=length_b,
        **columns,
    )


def figures(rows):
    """Return each value and its `n`, by metric and `x`."""
    return {
        (row.metric, row.x): (row.estimate.value, row.estimate.n)
        for row in cell_metrics(rows, "pairwise")
        if row.slice == ALL_ITEMS
    }


def values(sample, statistics):
    return {name: found.value for name, found in sample.estimate(statistics).items()}


def test_the_frame_marks_them_only_where_no_tie_was_offered():
    assert judge(0).left_out_ties.sum() == 2 * TIES
    assert judge(0).answered.all()
    assert not judge(0, {"ties": True}).left_out_ties.any()
    assert judge(0, {"ties": True}).scored.all()


def test_metrics_of_the_labels_are_as_if_those_rows_were_not_there():
    rows = judge(0, slices=[["corruption=word"]] * 2 * PAIRS)
    found, without = figures(rows), figures(rows.subset(DECIDED))
    wanted = {"accuracy", "accuracy_both", "kappa", "macro_f1", "brier", "ece", "detection_rate"}
    wanted |= {"baseline_random", "baseline_longer", "baseline_majority", "calibration_accuracy"}
    keys = [key for key in found if key[0] in wanted]
    assert {metric for metric, _ in keys} == wanted
    for key in keys:
        assert found[key] == pytest.approx(without[key]), key
    biases = [simulated.estimate(x, length.of_pairs(x)) for x in (rows, rows.subset(DECIDED))]
    assert biases[0].value == pytest.approx(biases[1].value)


def test_coverage_official_metrics_and_agreement_with_raters_keep_those_rows():
    raters = [json.dumps({"r1": label, "r2": label}) for label in LABELS]
    found, offered = (
        figures(judge(0, {"official": "pandalm", "ties": ties}, raters=raters))
        for ties in (False, True)
    )
    for metric in ("coverage", "official_accuracy", "official_f1", "judge_rater_agreement"):
        assert found[metric, None] == offered[metric, None]
        assert found[metric, None][1] >= PAIRS


def test_comparisons_panels_and_cascades_leave_those_rows_out():
    def between(judges):
        sides = [ComparisonSide(rows, FAMILIES["pairwise"]) for rows in judges]
        [difference] = compare(sides, ["accuracy"])
        panel = JudgePanel(judges, "pairwise")
        statistics = panel.between(0, 1) | panel.ensembles() | dict(panel.cascade(0, 1))[0.5]
        found = values(panel.sample, statistics)
        return found | {"difference": difference.estimate.value, "n": difference.estimate.n}

    judges = [judge(0), judge(1)]
    assert between(judges) == pytest.approx(between([rows.subset(DECIDED) for rows in judges]))


def test_those_rows_are_no_error_cases():
    rows = judge(0)
    assert not any(found[~DECIDED].any() for found in error_cases(rows, "pairwise").values())
    offered = error_cases(judge(0, {"ties": True}), "pairwise")
    assert offered["Mistake"][~DECIDED].all()
