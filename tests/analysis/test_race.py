"""These tests check how often a race drops the wrong judge, and how much it saves."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from evalcluster.analysis.race import Race
from evalcluster.metrics.item_scores import item_scores
from evalcluster.metrics.stats.sequential import round_ends
from tests import simulated


def run_race(scores_on, judges, groups, is_accuracy=True, margin=0.01):
    """Return the judges that are left, and how many items each judge saw."""
    race, left = Race(judges, groups, np.ones(len(groups)), is_accuracy), list(range(judges))
    seen = np.full(judges, len(groups))
    for end in np.searchsorted(groups, round_ends(groups[-1] + 1)[:-1]):
        scores = {judge: scores_on(judge, end) for judge in left}
        for judge in race.drop(scores, left):
            left.remove(judge)
            del scores[judge]
            seen[judge] = end
        if race.are_level(scores, margin):
            seen[left] = end
            break
    return left, seen


def on_accuracy(right, groups=None, **settings):
    groups = np.arange(right.shape[1]) if groups is None else groups
    return run_race(lambda judge, end: right[judge, :end], len(right), groups, **settings)


@pytest.mark.simulation
def test_llmbars_58_runs_are_raced_with_under_30_percent_of_the_calls(data_dir):
    table = pd.read_csv(data_dir / "llmbar/all_verdicts.csv")
    names = [name for name in table.columns[3:] if not name.endswith("_swapped")]
    other = table.label.map({"A": "B", "B": "A"})
    right = np.array(
        [((table[n] == table.label) * 1 + (table[f"{n}_swapped"] == other)) / 2 for n in names]
    )
    assert (len(names), right.mean(axis=1).max().round(4)) == (58, 0.8723)
    random = np.random.default_rng(0)
    races = [on_accuracy(random.permutation(right, axis=1)) for _ in range(200)]
    used = np.mean([seen for _, seen in races]) / right.shape[1]
    kept = np.mean([right.mean(axis=1).argmax() in left for left, _ in races])
    print(f"The race used {used:.1%} of the calls, and kept the best judge in {kept:.1%}.")
    assert used <= 0.30
    assert kept >= 0.95


@pytest.mark.simulation
@pytest.mark.parametrize(("judges", "group_size"), [(2, 1), (3, 1), (8, 1), (2, 5)])
def test_equal_judges_seldom_leave_one_winner(judges, group_size):
    random, groups = np.random.default_rng(judges), np.arange(2000) // group_size
    winners = []
    for _ in range(400 if judges == 2 else 100):
        right = random.random((judges, groups[-1] + 1))[:, groups] < 0.8
        winners.append(len(on_accuracy(right * 1.0, groups)[0]) == 1)
    print(f"One of {judges} equal judges won in {np.mean(winners):.1%} of the races.")
    assert np.mean(winners) <= 0.05


def on_ratings(ratings, scores):
    ids = pa.array(np.arange(len(ratings)).astype(str))

    def scores_on(judge, end):
        rows = simulated.rows(id=ids[:end], rating=ratings[:end], score=scores[judge][:end])
        return item_scores(rows, "ratings", ids[:end], np.ones(end))

    return run_race(scores_on, len(scores), np.arange(len(ratings)), is_accuracy=False)


@pytest.mark.simulation
def test_ratings_are_raced_by_their_correlation_whatever_the_scale_or_the_noise():
    random, false_winners, found = np.random.default_rng(0), [], []
    for _ in range(150):
        ratings = random.choice(5, 400, p=[0.05, 0.05, 0.1, 0.2, 0.6]) + 1.0
        normal, skewed = random.normal(size=400), random.exponential(size=400)
        equal = [ratings + normal, 100 - 20 * (5 - ratings + skewed)]
        false_winners.append(len(on_ratings(ratings, equal)[0]) == 1)
        found.append(on_ratings(ratings, [ratings + 2.5 * normal, equal[1]])[0] == [1])
    print(
        f"Equal judges left a winner in {np.mean(false_winners):.1%}. Found: {np.mean(found):.1%}"
    )
    assert np.mean(false_winners) <= 0.05
    assert np.mean(found) >= 0.95


def test_a_judge_that_is_no_candidate_beats_nobody():
    scores = {0: np.ones(100), 1: np.tile([0.0, 1.0], 50)}

    def dropped(candidates):
        return Race(2, np.arange(100), np.ones(100), True).drop(scores, candidates)

    assert dropped([0, 1]) == {1: (0, pytest.approx(0.5))}
    assert dropped([1]) == {}


def test_an_item_counts_by_its_weight():
    """The first judge is right on more items, and the second on those that stand for more rows."""
    is_heavy = np.arange(2000) % 4 == 0
    race = Race(2, np.arange(2000), np.where(is_heavy, 9.0, 1.0), True)
    assert list(race.drop({0: ~is_heavy * 1.0, 1: is_heavy * 1.0}, [0, 1])) == [0]


@pytest.mark.parametrize(("gap", "margin", "ends"), [(0, 0.01, True), (0.004, 0.001, False)])
def test_judges_that_are_within_the_margin_end_the_race(gap, margin, ends):
    right = np.ones((2, 1500))
    right[1, : round(gap * 1500)] = 0
    left, seen = on_accuracy(np.random.default_rng(0).permutation(right, axis=1), margin=margin)
    assert (left, bool(seen.max() < 1500)) == ([0, 1], ends)


@pytest.mark.parametrize("groups", [1, 20, 21, 2000, 10**7])
def test_rounds_are_few_and_end_with_the_last_group(groups):
    ends = round_ends(groups)
    assert ends == sorted(set(ends))
    assert ends[-1] == groups
    assert len(ends) <= 25


@pytest.mark.simulation
def test_eight_judges_from_90_to_55_percent_take_under_a_quarter_of_the_items():
    random, rates = np.random.default_rng(0), np.linspace(0.9, 0.55, 8)[:, None]
    races = [on_accuracy((random.random((8, 2000)) < rates) * 1.0) for _ in range(100)]
    assert np.mean([seen for _, seen in races]) <= 0.25 * 2000
    assert np.mean([0 in left for left, _ in races]) >= 0.95
