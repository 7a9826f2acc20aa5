from itertools import combinations, permutations
from statistics import fmean

import numpy as np
import pytest

from evalcluster.metrics import tournaments
from evalcluster.plugins import Reply
from tests.simulated import rows
from tests.support import graded, metric, sums
from tests.workspace import scripted


def played(worth, winner, **columns):
    """One set. `winner` gives the verdict on two candidates, by their positions."""
    a, b = map(np.array, zip(*combinations(range(len(worth)), 2), strict=True))
    judged = rows(
        **{"id": "q", "candidate": a, "candidate_b": b, "swapped": False} | columns,
        worth_a=np.array(worth, dtype=float)[a],
        worth_b=np.array(worth, dtype=float)[b],
        verdict=list(map(winner, a, b)),
    )
    points = [(None, tournaments.statistics(judged)), *tournaments.curves(judged)]
    return {n: {m: e.value for m, e in judged.sample.estimate(s).items()} for n, s in points}


def test_both_selectors_are_what_playing_every_seating_by_hand_gives():
    random = np.random.default_rng(0)
    for _ in range(10):
        worth, upper = random.integers(0, 5, 4), np.triu(random.random((4, 4)) < 0.5, 1)
        beats = upper | np.tril(~upper.T, -1)
        found = played(worth, lambda a, b, beats=beats: "A" if beats[a, b] else "B")

        def match(a, b, beats=beats):
            return a if beats[a, b] else b

        winners = [match(match(a, b), match(c, d)) for a, b, c, d in permutations(range(4))]
        assert found[None]["knockout_pick_value"] == pytest.approx(fmean(worth[winners]))
        wins = beats.sum(axis=1)
        assert found[None]["pick_value"] == pytest.approx(worth[wins == wins.max()].mean())
        duels = fmean(worth[match(a, b)] for a, b in combinations(range(4), 2))
        assert found[2]["pick_value"] == found[2]["knockout_pick_value"] == pytest.approx(duels)


@pytest.mark.parametrize("size", [3, 7])
def test_a_judge_that_ties_recovers_nothing_and_a_perfect_one_all_at_any_n(size):
    tied, perfect = played(range(size), lambda a, b: "tie"), played(range(size), lambda a, b: "B")
    for n in (None, *range(2, size + 1)):
        for name in ("recovery", "knockout_recovery"):
            assert (tied[n][name], perfect[n][name]) == pytest.approx((0, 1), abs=1e-9)
    assert (tied[None]["pick_calls"], tied[None]["knockout_pick_calls"]) == (
        size * (size - 1) / 2,
        size - 1,
    )


def test_a_set_with_a_failed_match_does_not_count():
    assert played([1, 2, 3], lambda a, b: "B", status=["ok", "error", "ok"]) == {None: {}}


def test_a_judge_that_takes_the_first_slot_recovers_nothing(workspace):
    first = Reply(probabilities=(0.9, 0.1))
    results = workspace.run(benchmark=graded(), mode="pairwise", reply=lambda request: first)
    assert metric(results, "recovery").value == pytest.approx(0)
    assert metric(results, "top1").value == pytest.approx(1 / 3)
    assert (metric(results, "pick_calls").value, metric(results, "knockout_pick_calls").value) == (
        6,
        4,
    )


def test_a_round_robin_faces_a_reward_model_on_the_same_sets(workspace):
    models = {"judge": {"native_scheme": "pairwise"}, "reward": {"kind": "reward"}}
    results = workspace.run(models, benchmark=graded())
    [row] = results.comparisons.query("metric == 'top1' and model == 'judge'").itertuples()
    assert (row.mode, row.other_mode, row.n) == ("pairwise", "pointwise", 8)
    assert row.value == pytest.approx((6 + 2 / 3) / 8 - 1)


def test_equal_answers_keep_their_places_in_the_field(workspace):
    """Two of three samples are one right answer, and are never compared with each other."""
    results = workspace.run(benchmark=sums(), samples=3, mode="pairwise,pointwise")
    assert metric(results, "candidates", mode="pairwise").value == 3
    assert metric(results, "random_value", mode="pairwise").value == pytest.approx(2 / 3)


def test_in_one_order_no_answer_always_has_the_first_slot(workspace):
    def reply(request):
        return Reply(probabilities=(0.9, 0.1)) if hasattr(request, "lead") else scripted(request)

    keys = {"benchmark": sums(size=150), "samples": 2, "mode": "pairwise"}
    results = workspace.run(reply=reply, **keys, **{"mode.pairwise.both_orders": False})
    assert abs(metric(results, "recovery").value) < 0.25
