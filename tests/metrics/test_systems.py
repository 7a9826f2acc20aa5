"""The estimates of systems are held against ppi-python, and against the truth in many draws."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evalcluster.analysis.systems import compare_systems, estimate_systems, pairings_of
from evalcluster.metrics import systems
from evalcluster.metrics.stats.influence import TTest, step_down_level
from evalcluster.metrics.system_rows import SystemRows

CRITERIA = ("relevance", "coherence", "empathy", "surprise", "engagement", "complexity")


def rows_of(authors, groups, judged, label, bounds=(0, 1), chance=0.1, are_pairs=False):
    names, system = np.unique(authors, return_inverse=True)
    group = np.unique(groups, return_inverse=True)[1]
    return SystemRows(
        names=names.tolist(),
        group_count=group.max() + 1,
        are_pairs=are_pairs,
        are_verdicts=bounds == (0, 1),
        are_rated=bounds != (0, 1),
        judge_bounds=bounds,
        label_bounds=bounds,
        shares_scale=True,
        system=system,
        group=group,
        prompt=group,
        judged=np.asarray(judged, dtype=float),
        prediction=np.asarray(judged, dtype=float),
        label=np.asarray(label, dtype=float),
        chance=np.broadcast_to(chance, len(system)).astype(float),
    )


def with_labels_on(rows, drawn):
    return replace(rows, label=np.where(drawn, rows.label, np.nan))


def holds(means, truth):
    low, high = np.array(means.intervals()).T
    return (low <= truth) & (truth <= high)


def two_systems(random, size=1000, rates=(0.6, 0.6), flattery=0.3):
    """Both answer the same prompts. The judge errs a little, and often passes the second anyway."""
    difficulty = np.tile(random.normal(size=size), 2)
    second = np.repeat([False, True], size)
    quality = (difficulty + random.normal(size=2 * size)) / np.sqrt(2)
    label = quality < stats.norm.ppf(np.repeat(rates, size))
    judged = (label ^ (random.random(2 * size) < 0.03)) | (
        second & (random.random(2 * size) < flattery)
    )
    return rows_of(np.where(second, "v2", "v1"), np.tile(np.arange(size), 2), judged, label)


def test_a_paired_difference_of_full_labels_is_the_paired_t_test():
    random = np.random.default_rng(0)
    ratings = 3 + random.normal(0, 0.5, 200) + random.normal([[0], [0.1]], 0.4, (2, 200))
    authors, groups = np.repeat(["a", "b"], 200), np.tile(np.arange(200), 2)
    found = compare_systems(rows_of(authors, groups, np.full(400, 3), ratings.ravel(), (1, 5)))
    expected = stats.ttest_rel(ratings[1], ratings[0]).confidence_interval()
    assert found.by_labels.differences["b", "a"].estimate[1:3] == pytest.approx(tuple(expected))
    assert found.corrected == found.by_labels


def test_rows_that_repeat_within_a_group_add_no_precision():
    rows = two_systems(np.random.default_rng(0), size=100)
    repeated = rows.only(np.tile(np.arange(200), 5))
    assert np.allclose(*(systems.label_means(one).intervals() for one in (rows, repeated)))


def test_holms_level_rejects_what_the_step_down_procedure_does():
    p = [0.001, 0.016, 0.03, 0.04]  # Bonferroni's rejects one, Holm's two, and no correction four.
    tests = [TTest(stats.norm.isf(one / 2), 1, np.inf, (-9, 9)) for one in p]
    assert [test.interval(step_down_level(tests))[0] > 0 for test in tests] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_handful_of_unanimous_rows_settles_nothing(size):
    label = np.repeat([1, 0], size)
    found = compare_systems(
        rows_of(np.repeat(["a", "b"], size), np.tile(range(size), 2), label, label)
    )
    assert not found.corrected.is_surely_ahead("a", "b")
    assert found.corrected.values["a"].low < 0.5
    assert [rank[1:] for rank in found.ranks.values()] == [(1, 2), (1, 2)]


def test_a_judge_that_matched_every_label_so_far_is_not_taken_to_be_perfect():
    rows = two_systems(np.random.default_rng(0), size=5000)
    rows = with_labels_on(replace(rows, label=rows.judged), rows.group < 20)
    assert all(high - low > 0.15 for low, high in systems.corrected_means(rows).intervals())


@pytest.mark.simulation
@pytest.mark.parametrize(("labels", "rate"), [(40, 0.6), (200, 0.6), (60, 0.92)])
def test_equal_systems_are_covered_and_seldom_told_apart_though_one_is_flattered(labels, rate):
    random, covered, separated = np.random.default_rng(1), [], []
    for _ in range(300):
        rows = two_systems(random, rates=(rate, rate))
        rows = with_labels_on(rows, random.permutation(2000) < labels)
        covered += holds(systems.corrected_means(rows), rate).tolist()
        found = estimate_systems(systems.corrected_means, rows, np.ones(2, bool), pairings_of(rows))
        separated.append(not found.differences["v1", "v2"].adjusted.includes_zero)
    assert np.mean(covered) >= 0.92  # Each bound is about 2.5 standard errors from its target.
    assert np.mean(separated) <= 0.08


@pytest.mark.simulation
def test_labels_drawn_mostly_where_the_judge_fails_responses_are_weighted_back():
    random, covered, errors = np.random.default_rng(2), [], []
    for _ in range(300):
        rows = two_systems(random)
        chance = np.where(rows.judged, 0.05, 0.25)
        rows = with_labels_on(replace(rows, chance=chance), random.random(2000) < chance)
        covered += holds(systems.corrected_means(rows), 0.6).tolist()
        errors.append(systems.label_means(rows).values - 0.6)
    assert np.mean(covered) >= 0.925
    assert np.abs(np.mean(errors, axis=0)).max() < 0.015


def arena(data_dir, judge):
    votes = pd.read_csv(data_dir / "arena_votes" / "votes.csv")
    judged, label = (
        votes[name].map({"model_a": 1, "model_b": 0}).fillna(0.5) for name in (judge, "winner")
    )
    return rows_of(
        pd.concat([votes.model_a, votes.model_b]).to_numpy(str),
        np.tile(votes.num, 2),
        *(np.concatenate([x, 1 - x]) for x in (judged, label)),
        are_pairs=True,
    )


def ppi_python_widths(rows):
    from ppi_py import ppi_mean_ci

    for own in (rows.system == n for n in range(len(rows.names))):
        known, rest = own & rows.labelled, own & ~rows.labelled
        low, high = ppi_mean_ci(
            rows.label[known], rows.judged[known], rows.judged[rest], alpha=0.05
        )
        yield (high - low).item()


def bonferroni_rank_widths(values, errors):
    """Return the widths of the rank sets from z-tests of all pairs, at Bonferroni's level."""
    z = stats.norm.isf(0.05 / (len(values) * (len(values) - 1)))
    is_open = np.abs(values[:, None] - values) <= z * np.hypot(errors[:, None], errors)
    return is_open.sum(axis=1) - 1


@pytest.mark.simulation
@pytest.mark.parametrize(
    "judge", ["gpt4", *(pytest.param(x, marks=pytest.mark.long) for x in ("claude3", "gpt35"))]
)
def test_a_thousand_arena_votes_cover_the_peoples_rates_and_ranks(data_dir, judge):
    every, random = arena(data_dir, judge), np.random.default_rng(0)
    truth, pairings = systems.label_means(every).values, pairings_of(every)
    true_ranks = dict(zip(every.names, stats.rankdata(-truth), strict=True))
    covered, widths, ranked, rank_widths = [], [], [], []
    for _ in range(200):
        rows = with_labels_on(every, np.tile(random.permutation(every.group_count) < 1000, 2))
        found = estimate_systems(systems.corrected_means, rows, np.ones(20, bool), pairings)
        value, low, high, _ = np.array(list(found.values.values())).T
        theirs = np.array(list(ppi_python_widths(rows)))
        ranks = found.ranks(rows.names)
        covered.append((low <= truth) & (truth <= high))
        widths.append([high - low, theirs])
        ranked.append(
            all(best <= true_ranks[name] <= worst for name, (_, best, worst) in ranks.items())
        )
        own = [worst - best for _, best, worst in ranks.values()]
        errors = np.array([theirs, high - low]) / 2 / 1.96
        rank_widths.append([own, *(bonferroni_rank_widths(value, one) for one in errors)])
    ours, theirs = np.mean(widths, axis=0)
    assert 0.93 <= np.mean(covered) <= 0.97
    assert ours.mean() <= 1.1 * theirs.mean()
    assert np.mean(ranked) >= 0.92
    ours, on_their_intervals, on_our_intervals = np.mean(rank_widths, axis=(0, 2))
    assert ours <= min(on_our_intervals, 1.005 * on_their_intervals)


@pytest.mark.simulation
@pytest.mark.parametrize("judge", ["beluga", "chatgpt"])
def test_thirty_hanna_ratings_a_system_cover_the_peoples_means(data_dir, judge):
    stories, random = pd.read_csv(data_dir / "hanna" / "ratings.csv"), np.random.default_rng(0)
    covered = []
    for criterion in CRITERIA:
        label = stories.filter(regex=f"^{criterion}_r").mean(axis=1)
        every = rows_of(
            stories.system.to_numpy(str),
            stories.prompt_id,
            stories[f"{judge}_{criterion}"],
            label,
            (1, 5),
        )
        truth = systems.label_means(every).values
        for _ in range(34):
            drawn = pd.Series(random.random(len(stories))).groupby(stories.system).rank() <= 30
            covered.append(holds(systems.corrected_means(with_labels_on(every, drawn)), truth))
    assert np.mean(covered) >= 0.92
