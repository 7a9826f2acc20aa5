import numpy as np
import pyarrow as pa
import pytest

from evalcluster.judgments import JUDGMENTS
from evalcluster.metrics import self_eval
from evalcluster.metrics.frame import JudgmentFrame, ScoringSpec
from evalcluster.metrics.stats.bootstrap import GroupBootstrap

pytestmark = pytest.mark.simulation

TRIALS = 1000
WORDS = {True: "pass", False: "fail"}


def coverage(groups, accuracy):
    """How often the interval holds the truth, when each group has its own accuracy."""
    random, covered = np.random.default_rng(0), 0
    for trial in range(TRIALS):
        group_of = np.repeat(np.arange(groups), random.integers(1, 10, groups))
        own = random.beta(3 * accuracy, 3 * (1 - accuracy), groups)
        right = random.random(len(group_of)) < own[group_of]
        sample = GroupBootstrap(group_of, seed=trial)
        [found] = sample.estimate({"": sample.mean(right, np.ones_like(right))}).values()
        covered += found.low <= accuracy <= found.high
    return covered / TRIALS


@pytest.mark.parametrize(("groups", "accuracy"), [(30, 0.7), (100, 0.7), (100, 0.95)])
def test_intervals_cover_about_95_percent_of_the_time(groups, accuracy):
    assert 0.92 <= coverage(groups, accuracy) <= 0.98


@pytest.mark.parametrize(("groups", "accuracy"), [(3, 0.7), (8, 0.7), (12, 0.95)])
def test_with_few_groups_intervals_err_on_the_wide_side(groups, accuracy):
    assert coverage(groups, accuracy) >= 0.94


def asymmetry_coverage(trials=300, groups=100):
    """Answers are right 60% of the time, and judged rightly 75%, by groups of their own skill."""
    random, covered = np.random.default_rng(0), 0
    for trial in range(trials):
        group_of = np.repeat(np.arange(groups), random.integers(1, 6, groups))
        right, agrees = (
            random.random(len(group_of)) < random.beta(4 * p, 4 * (1 - p), groups)[group_of]
            for p in (0.6, 0.75)
        )
        rows = [
            {"group": str(group), "status": "ok", "label": WORDS[y], "verdict": WORDS[y == same]}
            for group, y, same in zip(group_of, right, agrees, strict=True)
        ]
        rows = JudgmentFrame(
            pa.Table.from_pylist(rows, JUDGMENTS), ScoringSpec(unparsed="wrong", seed=trial)
        )
        found = rows.sample.estimate({"": self_eval.statistics(rows)["asymmetry"]})[""]
        covered += found.low <= 0.15 <= found.high
    return covered / trials


def test_intervals_cover_asymmetry():
    assert 0.92 <= asymmetry_coverage() <= 0.98
