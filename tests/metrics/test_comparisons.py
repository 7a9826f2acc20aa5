"""Paired differences, and the gaps that are made of them, on simulated judgments."""

from itertools import product
from statistics import fmean

import numpy as np
import pytest

from evalcluster.metrics.comparisons import ComparisonSide, compare
from evalcluster.metrics.families import FAMILIES, MetricFamily
from tests.simulated import pairs
from tests.support import graded, metric

ACCURACY = MetricFamily(FAMILIES["pairwise"].core_statistics, ("accuracy",))


def compared(groups, **judges):
    names, sides = (
        list(judges),
        [ComparisonSide(pairs(right, groups), ACCURACY) for right in judges.values()],
    )
    return {
        (names[found.sides[0]], names[found.sides[1]]): found.estimate._asdict()
        | {"p_adjusted": found.test.p}
        for found in compare(sides, ["accuracy"])
    }


def clustered(random, groups, *accuracies):
    """Groups differ in how hard they are for all, and in how hard for each judge."""
    group_of = np.repeat(range(groups), random.integers(1, 5, groups))
    shared = random.uniform(-0.1, 0.1, groups)
    chances = [accuracy + shared + random.uniform(-0.15, 0.15, groups) for accuracy in accuracies]
    return group_of, [random.random(len(group_of)) < chance[group_of] for chance in chances]


def test_the_test_is_the_sign_flip_test_of_the_groups_sums():
    groups, a, b = (
        [0, 0, 0, 1, 2, 2, 3, 4, 5],
        [1, 1, 1, 1, 1, 1, 0, 1, 1],
        [0, 0, 1, 0, 0, 0, 1, 1, 0],
    )
    sums = np.bincount(groups, np.subtract(a, b))
    exact = fmean(abs(sums @ signs) >= abs(sums.sum()) for signs in product((1, -1), repeat=6))
    rows = compared(groups, a=a, b=b)
    assert rows["a", "b"]["p_adjusted"] == pytest.approx(exact, abs=0.04)
    assert rows["a", "b"]["value"] == pytest.approx(5 / 9)


def test_a_difference_is_on_the_items_that_both_have_and_never_certain():
    row = compared(range(6), a=[1, 1, 0, 1, None, 0], b=[1, 1, 0, 1, 0, None])["a", "b"]
    assert (row["value"], row["n"], row["p_adjusted"]) == (0, 4, 1)
    assert row["low"] < 0 < row["high"]
    assert compared(range(2), a=[1, None], b=[None, 1]) == {}


def test_intervals_cover_a_difference_and_a_real_one_is_found():
    random, rows = np.random.default_rng(0), []
    for _ in range(300):
        groups, (a, b) = clustered(random, 200, 0.72, 0.62)
        rows.append(compared(groups, a=a, b=b)["a", "b"])
    assert 0.92 <= fmean(row["low"] <= 0.1 <= row["high"] for row in rows) <= 0.98
    assert fmean(row["p_adjusted"] < 0.05 for row in rows) >= 0.8


def test_among_equal_judges_a_difference_is_seldom_declared_though_one_often_shows():
    random, declared, shown = np.random.default_rng(1), [], []
    for _ in range(200):
        groups, judges = clustered(random, 40, *[0.7] * 6)
        rows = compared(groups, **{f"j{n}": right for n, right in enumerate(judges)}).values()
        declared.append(any(row["p_adjusted"] < 0.05 for row in rows))
        shown.append(any(row["low"] > 0 or row["high"] < 0 for row in rows))
    assert fmean(declared) <= 0.08 < 0.2 < fmean(shown)


def test_a_pairwise_judge_faces_a_reward_model_and_its_own_other_cells(workspace):
    models = {"judge": {"native_scheme": "pairwise"}, "reward": {"kind": "reward"}}
    results = workspace.run(models, mode="pairwise,pointwise", strategy="direct,reason")
    plain = "metric == 'accuracy' and model == 'judge' and mode == 'pairwise' and variant == ''"
    [row] = results.comparisons.query(f"{plain} and other_model == 'reward'").itertuples()
    assert (row.value, row.other_mode, row.n) == (pytest.approx(21 / 24 - 1), "pointwise", 12)
    back = "model == 'reward' and other_mode == 'pairwise' and other_variant == ''"
    [other] = results.comparisons.query(f"metric == 'accuracy' and {back}").itertuples()
    assert (other.value, other.low, other.p_adjusted) == (-row.value, -row.high, row.p_adjusted)

    gaps = results.metrics.query("metric in ['scheme_gap', 'strategy_gain']")
    assert sorted(
        zip(gaps.metric, gaps["mode"], gaps.variant, gaps.value.round(3), strict=True)
    ) == [
        ("scheme_gap", "pairwise", "", -0.125),
        ("scheme_gap", "pairwise", "strategy=reason", -0.125),
        ("strategy_gain", "pairwise", "strategy=reason", 0),
        ("strategy_gain", "pointwise", "strategy=reason", 0),
    ]


def test_scorers_are_compared_on_correlation_and_recovery(workspace):
    results = workspace.run({"judge": {}, "reward": {"kind": "reward"}}, benchmark=graded())
    between = results.comparisons.dropna(subset="other_model")
    assert set(between.metric) == {"pearson", "recovery", "top1"}
    assert list(between.p_adjusted) == [1] * 6
    assert metric(results, "recovery", model="reward").value == pytest.approx(1)
