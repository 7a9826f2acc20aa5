"""These tests hold a draw to the chances that it states, and measure what `choose` gains."""

import random
from collections import Counter

import pytest

from evalcluster.plan.draws import draw_disputed, draw_evenly


def test_groups_of_unequal_sizes_are_drawn_whole_with_the_stated_chance():
    groups = [group for group in range(120) for _ in range(1 + group % 3)]
    sizes, times, rows = Counter(groups), Counter(), range(len(groups))
    for seed in range(1000):
        drawn, chances = draw_evenly(groups, rows, 91, random.Random(seed))
        assert 88 <= len(drawn) == len(set(drawn)) <= 91
        assert all(sizes[group] == n for group, n in Counter(groups[r] for r in drawn).items())
        times.update(sizes[groups[row]] for row in drawn)
    [chance] = set(chances)
    for size in (1, 2, 3):
        assert times[size] / (1000 * 40 * size) == pytest.approx(chance, abs=0.003)


def test_a_few_large_groups_are_not_drawn_whole():
    groups = [row // 20 for row in range(1000)]
    drawn, _ = draw_evenly(groups, range(1000), 100, random.Random(0))
    assert len(drawn) == 100
    assert len({groups[row] for row in drawn}) > 30


@pytest.mark.parametrize(
    ("disputed", "budget", "expected"), [(250, 100, 75), (10, 100, 10), (900, 100, 90), (999, 2, 1)]
)
def test_every_row_keeps_a_chance_beside_the_disputed_ones(disputed, budget, expected):
    drawn, chances = draw_disputed(1000, range(disputed), range(1000), budget, random.Random(0))
    assert (len(set(drawn)), sum(row < disputed for row in drawn)) == (budget, expected)
    assert min(chances) > 0
    assert sum(chances[:disputed]) == pytest.approx(expected)
    assert sum(chances) == pytest.approx(budget)


def share_that_finds_the_better_judge(draw, repeats):
    """The judges disagree on 25% of 3,000 rows, of which the better one wins 14% to 11%."""
    lead = [1] * 420 + [-1] * 330 + [0] * 2250
    found = 0
    for seed in range(repeats):
        drawn, chances = draw(random.Random(seed))
        total = round(sum(lead[row] / chances[row] for row in drawn), 6)
        found += (total > 0) + (total == 0) / 2
    return found / repeats


@pytest.mark.parametrize(
    ("budget", "repeats"),
    [(100, 600), *(pytest.param(n, 10_000, marks=pytest.mark.long) for n in (50, 100, 200, 400))],
)
def test_a_sheet_for_choosing_is_worth_a_random_one_of_twice_the_size(budget, repeats):
    rows = range(3000)
    chosen, twice = (
        share_that_finds_the_better_judge(draw, repeats)
        for draw in (
            lambda rng: draw_disputed(3000, range(750), rows, budget, rng),
            lambda rng: draw_evenly(rows, rows, 2 * budget, rng),
        )
    )
    print(f"{budget} rows to choose: {chosen:.1%}. {2 * budget} random rows: {twice:.1%}.")
    assert chosen >= twice
