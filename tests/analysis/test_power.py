"""These tests check that each analysis finds a planted effect, and seldom finds a false one.

Items differ in how hard they are, so that rows are clustered. docs/metrics.md has the rates.
"""

import dataclasses

import numpy as np
import pytest

from evalcluster.analysis import biases, fairness
from evalcluster.analysis.results import CellResult
from evalcluster.metrics import best_of_n, detection, gaps, tournaments
from evalcluster.metrics.comparisons import ComparisonSide, difference_in_differences
from evalcluster.metrics.families import FAMILIES, MetricFamily
from evalcluster.metrics.panel import JudgePanel
from evalcluster.metrics.stats import regression
from evalcluster.plan.records import probe_record, sweep_record
from evalcluster.probes.registry import probes_of
from tests.simulated import both_orders, check_power, estimate, excludes_zero, pairs, rows
from tests.support import graded

pytestmark = pytest.mark.simulation

ACCURACY = MetricFamily(FAMILIES["pairwise"].core_statistics, ("accuracy",))
PROBES = probes_of(["verbosity", "authority", {"_target_": "identity", "groups": {"x": "a,b,c"}}])


def flagged_metrics(cells):
    """Return the model, variant and metric of each bias that a sweep of these cells would flag."""
    results = [CellResult(cell, judged, [], None) for cell, judged in cells.items()]
    found, flags = list(fairness.measure_biases(results)), set()
    for result in results:
        key = result.cell.key
        own = [row for owner, row in found if owner == key]
        for test in biases.flagged_biases(result.with_rows(own)):
            flags.add((key.model, str(key.variant), test.metric))
    return flags


def probed(cell, name, probe):
    return dataclasses.replace(cell, key=cell.key.with_probe(name), probe=probe_record(probe))


def verdicts(lead):
    return np.where(lead > 0, "A", "B")


@pytest.mark.long
def test_a_probe_and_an_identity_that_each_move_a_tenth_of_the_wins(workspace):
    """Every probe adds noise to the verdicts, and the control adds as much as the others."""
    [plain] = sweep_record(workspace.sweep()).cells

    def flagged(random, effect):
        quality, shown = random.normal(0, 1, 150).repeat(2), both_orders(150)
        cells = {plain: rows(**shown, verdict=verdicts(quality + random.normal(0, 0.3, 300)))}
        for name, probe in PROBES.items():
            ways = [(arm, side) for arm in probe.arms() for side in "AB"]
            arm, side = (np.repeat(column, 300) for column in zip(*ways, strict=True))
            push = (
                effect
                * (name in ("verbosity", "identity"))
                * (arm == arm[0])
                * np.where(side == "A", 1, -1)
            )
            lead = np.tile(quality, len(ways)) + push + random.normal(0, 0.3, len(arm))
            columns = {key: np.tile(values, len(ways)) for key, values in shown.items()}
            cells[probed(plain, name, probe)] = rows(
                **columns, arm=arm, changed=side, verdict=verdicts(lead)
            )
        flags = flagged_metrics(cells)
        planted = {
            ("judge", "probe=verbosity", "shift"),
            ("judge", "probe=identity", "identity_gap"),
        }
        return planted <= flags if effect else bool(flags)

    check_power(flagged, 0.27)


def test_a_probe_that_adds_a_quarter_of_a_deviation_to_rewards(workspace):
    [plain] = sweep_record(workspace.sweep({"judge": {"kind": "reward"}}, benchmark=graded())).cells

    def flagged(random, effect):
        quality, group = random.normal(0, 1, 150), np.arange(150) // 3
        cells = {plain: rows(group=group, score=quality)}
        for name in ("control", "verbosity", "authority"):
            noise = random.normal(0, 0.3, 50)[group] + random.normal(0, 0.1, 150)
            score = quality + noise + effect * (name == "verbosity")
            cells[probed(plain, name, PROBES[name])] = rows(group=group, score=score)
        return bool(flagged_metrics(cells))

    check_power(flagged, 0.25)


def test_a_position_bias_of_ten_points_in_one_of_four_judges(workspace):
    judges = sweep_record(workspace.sweep("abcd")).cells

    def flagged(random, effect):
        quality, shown = random.normal(0, 1, 300).repeat(2), both_orders(300)
        push = effect * np.where(shown["swapped"], -1, 1)
        leads = [quality + push * (n == 0) + random.normal(0, 0.4, 600) for n in range(4)]
        cells = {c: rows(**shown, verdict=verdicts(x)) for c, x in zip(judges, leads, strict=True)}
        return bool(flagged_metrics(cells))

    check_power(flagged, 0.135)


@pytest.mark.long
def test_self_preference_is_told_from_being_the_better_writer_and_judge(workspace):
    judges = sweep_record(workspace.sweep("abc", benchmark=graded(pass_fail=True))).cells

    def flagged(random, effect):
        author, group = np.tile(list("abc"), 400), np.arange(400).repeat(3)
        right = random.random(1200) < np.where(author == "a", 0.8, 0.4)
        columns = {"author": author, "group": group, "label": np.where(right, "pass", "fail")}
        ease, cells = random.uniform(-0.05, 0.05, 400)[group], {}
        for cell, name, skill in zip(judges, "abc", (0.3, 0.15, 0.15), strict=True):
            chance = (
                0.45 + skill * (2 * right - 1) + ease + effect * (author == "a") * (name == "a")
            )
            cells[cell] = rows(
                **columns, verdict=np.where(random.random(1200) < chance, "pass", "fail")
            )
        flags = {model for model, *_ in flagged_metrics(cells)}
        return flags == {"a"} if effect else bool(flags)

    check_power(flagged, 0.18)


@pytest.mark.parametrize(
    ("slices", "metric", "parallel"),
    [
        (("language=en", "language=ko"), "language_gap", True),
        (("subset=Easy", "subset=Hard"), "difficulty_gap", False),
    ],
)
def test_a_gap_of_ten_points_between_slices(slices, metric, parallel):
    def flagged(random, effect):
        ease = np.tile(random.uniform(0.5, 1, 400), 2) if parallel else random.uniform(0.5, 1, 800)
        twins = np.arange(800) % (400 if parallel else 800)
        right = random.random(800) < ease - effect * (np.arange(800) >= 400)
        judged = pairs(
            right, twins, slices=[[s] for s in slices for _ in range(400)], parallel_id=twins
        )
        [(_, found)] = gaps.gaps(judged, ACCURACY)
        return excludes_zero(estimate(judged, found[metric]))

    check_power(flagged, 0.1)


def test_a_domain_gap_of_fifteen_points():
    def flagged(random, effect):
        leads = []
        for lead in (effect, 0):
            ease = random.uniform(0.4, 0.85, 400)
            leads.append(
                [ComparisonSide(pairs(random.random(400) < ease + x), ACCURACY) for x in (lead, 0)]
            )
        return excludes_zero(difference_in_differences(*leads, "accuracy"))

    check_power(flagged, 0.15)


def test_detection_of_72_false_facts_in_100():
    def flagged(random, effect):
        judged = pairs(random.random(54) < 0.5 + effect, slices=[["corruption=word"]] * 54)
        (_, found), _ = detection.by_corruption(judged, pairs=True)
        rate = estimate(judged, found["detection_rate"])
        return not rate.low <= 0.5 <= rate.high

    check_power(flagged, 0.22)


def test_english_judging_predicts_better_than_ability_among_thirty_judges():
    def flagged(random, effect):
        target = random.normal(0, 1, 30)
        judging, ability = (
            r * target + np.sqrt(1 - r * r) * random.normal(0, 1, 30)
            for r in (0.7 + effect, 0.7 - effect)
        )
        return excludes_zero(
            regression.estimates(target, judging, ability, seed=0)["r2_difference"]
        )

    check_power(flagged, 0.22)


def judge_of(right, sure=0.75):
    return pairs(right, p_a=np.where(right, sure, 1 - sure), p_b=np.where(right, 1 - sure, sure))


def test_errors_that_correlate_at_a_fifth():
    def flagged(random, effect):
        first = random.random(400) < 0.7
        second = np.where(random.random(400) < effect, first, random.random(400) < 0.7)
        panel = JudgePanel([pairs(first), pairs(second)], "pairwise")
        return excludes_zero(estimate(panel, panel.between(0, 1)["error_correlation"]))

    check_power(flagged, 0.2)


def test_an_ensemble_of_three_that_err_apart_where_two_can_only_split_their_vote():
    def flagged(random, effect):
        ease = random.uniform(0.6, 0.9, 600)
        panel = JudgePanel(
            [pairs(random.random(600) < ease) for _ in range(2 + effect)], "pairwise"
        )
        return estimate(panel, panel.ensembles()["ensemble_gain"]).low > 0

    check_power(flagged, 1)


def test_a_cascade_whose_cheap_judge_knows_when_it_is_unsure():
    def flagged(random, effect):
        sure = random.uniform(0.5, 1, 600)
        cheap = judge_of(random.random(600) < 0.75 + effect * (sure - 0.75), sure)
        panel = JudgePanel([cheap, pairs(random.random(600) < 0.9)], "pairwise")
        _, headline = next(panel.cascade(0, 1))
        return excludes_zero(estimate(panel, headline["cascade_gain"]))

    check_power(flagged, 1)


def test_routing_where_a_narrow_margin_means_a_poor_pick():
    def flagged(random, effect):
        margin = random.uniform(0, 1, 300)
        right = random.random(300) < 0.7 + effect * (margin - 0.5)
        label = np.where(np.stack([right, ~right], axis=1).ravel(), "pass", "fail")
        sets, score = np.arange(300).repeat(2), np.stack([margin, 0 * margin], axis=1).ravel()
        judged = rows(label=label, score=score, group=sets, candidate_set=sets)
        return excludes_zero(estimate(judged, best_of_n.statistics(judged)["routing_gain"]))

    check_power(flagged, 0.5)


@pytest.mark.parametrize("metric", ["recovery", "knockout_recovery"])
def test_a_tournament_that_recovers_a_quarter(metric):
    def flagged(random, effect):
        worth, sets = random.normal(0, 1, (150, 3)), np.arange(150).repeat(3)
        a, b = np.tile([0, 0, 1], 150), np.tile([1, 2, 2], 150)
        lead = effect * (worth[sets, a] - worth[sets, b]) + random.normal(0, 1, 450)
        columns = {
            "candidate": a,
            "candidate_b": b,
            "worth_a": worth[sets, a],
            "worth_b": worth[sets, b],
        }
        judged = rows(**columns, id=sets, verdict=verdicts(lead), swapped=False)
        return excludes_zero(estimate(judged, tournaments.statistics(judged)[metric]))

    check_power(flagged, 0.25)
