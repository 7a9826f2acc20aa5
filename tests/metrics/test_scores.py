"""Metrics of pointwise judgments."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evalcluster.judgments import JUDGMENTS
from evalcluster.metrics.stats import correlation
from evalcluster.metrics.stats.bootstrap import GroupBootstrap
from evalcluster.metrics.threshold import thresholds, with_verdicts
from tests.metrics.test_metrics import measure, values

SHARED = {"judge_scale": (1, 5), "label_scale": (1, 5)}
ORACLES = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}


def rated(*pairs):
    """From (rating, score); a score of None is an unreadable reply."""
    return [
        {"rating": y, "score": s, "stated_score": s, "status": "unparsed" if s is None else "ok"}
        for y, s in pairs
    ]


@pytest.mark.filterwarnings("ignore:An input array is constant")
@pytest.mark.parametrize("name", ORACLES)
@given(
    st.lists(
        st.tuples(st.integers(-3, 40), st.integers(0, 20), st.integers(0, 3)),
        min_size=2,
        max_size=40,
    ).filter(lambda rows: sum(weight for *_, weight in rows) > 1)
)
def test_a_resample_has_scipys_correlation_of_its_repeated_rows(name, rows):
    x, y, weights = np.array(rows).T
    statistic = getattr(correlation, name)(GroupBootstrap(range(len(x)), 0), x / 7, y / 3, x == x)
    with np.errstate(all="ignore"):
        [found] = statistic.compute(weights[None].astype(float))
    expected = ORACLES[name](np.repeat(x, weights), np.repeat(y, weights)).statistic
    assert found == pytest.approx(expected, abs=1e-9, nan_ok=True)


def test_a_constant_judge_has_no_correlation_and_the_majoritys_accuracy_at_best():
    found = values("ratings", rated((1, 1), (1, 1), (1.5, 1), (4, 1), (5, 1)), **SHARED)
    assert [found[name] for name in ORACLES] == [None] * 3
    assert found["accuracy"] == found["baseline_majority"] == 3 / 5
    assert found["baseline_random"] == pytest.approx(6 / 25)
    assert found["mean_error"] == pytest.approx(-1.5)


@pytest.mark.parametrize(
    ("unparsed", "accuracy"), [("wrong", 3 / 4), ("drop", 1), ("tie", 3.2 / 4)]
)
def test_an_unreadable_score_follows_the_setting_and_never_enters_a_correlation(unparsed, accuracy):
    found = measure("ratings", rated((1, 1), (2, 2), (5, 5), (3, None)), unparsed, **SHARED)
    assert found["accuracy"]["value"] == pytest.approx(accuracy)
    assert (found["pearson"]["value"], found["pearson"]["n"]) == (pytest.approx(1), 3)
    assert found["pearson"]["low"] < 0


def test_scales_that_differ_give_a_mean_error_on_the_labels_and_no_accuracy():
    rows = rated((0, 1), (0.5, 10))
    found = values("ratings", rows, judge_scale=(1, 10), label_scale=(0, 1))
    assert (found["mean_error"], "accuracy" in found) == (0.25, False)
    assert "mean_error" not in values("ratings", rows)


def verdicts(scores, labels, groups):
    rows = [
        {"status": "ok", "score": s, "label": "pass" if y else "fail", "group": str(group)}
        for s, y, group in zip(scores, labels, groups, strict=True)
    ]
    table = pa.Table.from_pylist(rows, JUDGMENTS)
    return with_verdicts(table, thresholds(table, 0, True), True)["verdict"].to_pylist()


def test_a_score_needs_other_groups_for_its_threshold_and_a_constant_one_ties():
    assert verdicts([1, 2], [0, 1], [0, 0]) == [None, None]
    assert set(verdicts([7] * 40, [0, 1] * 20, range(40))) == {"tie"}
    nearly = np.array(verdicts([7] * 38 + [3, 9], [0, 1] * 20, range(40)))
    assert np.mean((nearly == "pass") == np.array([0, 1] * 20)) >= 0.475


def test_noise_does_no_better_with_its_threshold_than_the_most_common_label():
    random, right, most_common = np.random.default_rng(1), [], []
    for _ in range(100):
        labels = random.random(30) < 0.5
        passed = np.array(verdicts(random.normal(size=30), labels, range(30))) == "pass"
        right.append(np.mean(passed == labels))
        most_common.append(max(labels.mean(), 1 - labels.mean()))
    assert 0.48 < np.mean(right) < np.mean(most_common)
