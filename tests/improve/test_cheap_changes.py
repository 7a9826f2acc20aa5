"""These tests cover thresholds, calibration, examples and strategies, which need no writer."""

import random
import re

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

import evalcluster
from evalcluster.metrics.improvement import Loss, fitted_calibration, median_rating
from evalcluster.metrics.threshold import fitted_threshold
from tests.improve.support import numbers_for, numbers_in, text_of
from tests.server import completion
from tests.simulated import rows as frame
from tests.support import metric

_COUNT = 120


def scored_rows():
    """The score separates the labels at 0.7, but at 0.9 in the test groups."""
    draw, test, rows = random.Random(0), numbers_for("test", _COUNT), []
    for n in range(_COUNT):
        score = round(draw.uniform(0.5, 1), 3)
        label = "pass" if score > (0.9 if n in test else 0.7) else "fail"
        row = {"id": n, "group": f"g{n}", "prompt": f"Task {n}", "response": f"Worth {score}"}
        rows.append(row | {"label": label, "grader": score})
    return rows


def rated_rows():
    return [
        {"id": n, "group": f"g{n}", "prompt": f"Task <{n}>", "response": f"{1 + n % 5} stars"}
        | {"label": 1 + n % 5}
        for n in range(_COUNT)
    ]


def worth(response):
    return float(response.split()[1])


def faults(response):
    """More stars give fewer faults, on no scale."""
    return 40.5 - int(response[0]) ** 2


def test_a_threshold_is_fitted_to_the_groups_to_learn_from_alone(improver):
    rows = scored_rows()
    results = improver.run(rows, recorded="grader", **{"model.grader.threshold": 0.5})
    learnt = [rows[n] for n in numbers_for("learn", _COUNT)]
    own = frame(score=[r["grader"] for r in learnt], label=[r["label"] for r in learnt])
    thresholds = results.judgments.groupby("model").threshold.unique().map(list).to_dict()
    fitted = round(fitted_threshold(own), 9)
    assert thresholds == {"grader": [0.5], "grader_improved": [fitted]}
    assert f"set model.grader.threshold={fitted}." in improver.printed


def test_a_judge_with_no_threshold_is_exported_with_one_that_saw_no_test_label(improver):
    results = improver.run(scored_rows(), function=worth)
    [threshold] = results.judgments.threshold.unique()
    assert threshold == pytest.approx(0.7, abs=0.03)
    assert "held_out_gain" not in set(results.metrics.metric)
    assert "No change was found to test, so worth is kept." in improver.printed
    assert (
        evalcluster.load_judge(improver.output_dir / "export", function=worth).threshold
        == threshold
    )


def test_unlabelled_rows_get_no_call_and_a_good_judge_is_ready_to_use(improver):
    rows = scored_rows()
    for n, row in enumerate(rows):
        row["label"] = "" if n % 6 == 0 else "pass" if row["grader"] > 0.75 else "fail"
    results = improver.run(rows, function=worth, **{"model.worth.threshold": 0.5})
    assert results.judgments.label.notna().all()
    [decision] = results.decisions.itertuples()
    assert (decision.model, decision.decision[:3]) == ("worth_improved", "use")
    assert decision.next_step.startswith("evalcluster action=export")


def test_a_lower_error_does_not_count_if_the_scores_tell_less(improver):
    """With examples, the judge always gives a score, but that is nearly always 3."""

    def answer(body):
        stars = int(re.findall(r"(\d) stars", text_of(body))[-1])
        n = max(numbers_in(body["messages"][-1]["content"]))
        if len(body["messages"]) > 1:
            return completion(f"[[{3 + (n % 7 == 0)}]]")
        return completion(f"[[{stars}]]" if n % 3 == 0 else "No comment.")

    improver.server.answer = answer
    results = improver.run(rated_rows(), api=improver.judge, search_calls=160)
    assert metric(results, "held_out_gain").low > 0
    assert "No gain is shown, so judge is kept." in improver.printed
    assert "its scores correlate less with the labels" in improver.printed


def test_the_exported_judge_applies_its_calibration(improver):
    def harsh(body):
        stars = int(re.findall(r"(\d) stars", text_of(body))[-1])
        return completion(f"[[{max(stars - 2, 1)}]]")

    improver.server.answer = harsh
    results = improver.run(rated_rows(), api=improver.judge, search_calls=80)
    before, after = (
        metric(results, "absolute_error", model=m).value for m in ("judge", "judge_improved")
    )
    gain = metric(results, "held_out_gain", model="judge_improved")
    assert (gain.value, gain.low > 0) == (pytest.approx(before - after), True)
    ratings = results.judgments.query("model == 'judge'").rating
    constant = metric(results, "constant_error", model="judge_improved").value
    assert constant == pytest.approx(abs(ratings - improver.record.constant).mean())
    assert "search_calls left no room for examples from its own mistakes" in improver.printed
    tested = results.judgments.query("model == 'judge_improved'")
    with evalcluster.load_judge(improver.output_dir / "export") as judge:
        scores = [one.score for one in judge.batch([rated_rows()[int(id)] for id in tested.id])]
    assert scores == list(tested.score)
    assert max(scores) == 5


def test_scores_of_faults_with_no_scale_become_ratings(improver):
    keys = {"function": faults, "model.faults.higher_is_better": False}
    results = improver.run(rated_rows(), **keys)
    assert metric(results, "absolute_error", model="faults_improved").value == 0
    assert metric(results, "pearson", model="faults_improved").value == pytest.approx(1)
    assert "the gain over one rating for all" in improver.printed
    with evalcluster.load_judge(improver.output_dir / "export", function=faults) as judge:
        assert judge.reward(["?", "?"], ["2 stars", "5 stars"]) == [2, 5]


def test_examples_come_from_mistakes_on_the_groups_to_learn_from(improver):
    """The judge of pairs errs on odd tasks, unless all its examples are odd."""

    def learns(body):
        *shown, last = (m["content"] for m in body["messages"] if m["role"] == "user")
        taught = shown and all(n % 2 for n in numbers_in(" ".join(shown)))
        is_right = taught or min(numbers_in(last)) % 2 == 0
        return completion("[[A]]" if ("A:\ngood" in last) == bool(is_right) else "[[B]]")

    improver.server.answer = learns
    rows = [
        {"id": n, "group": f"g{n}", "prompt": f"Task <{n}>", "label": "AB"[n % 3 == 0]}
        | dict(
            zip(
                ("response_a", "response_b"),
                ("good", "poor")[:: -1 if n % 3 == 0 else 1],
                strict=True,
            )
        )
        for n in range(70)
    ]
    results = improver.run(rows, api=improver.judge, shots=2, search_calls=180)
    [chosen] = (one.change for one in improver.record.tried if one.is_chosen)
    assert chosen == "examples from its own mistakes"
    shown = [numbers_in(text_of({"messages": r["messages"][:-1]})) for r in improver.requests]
    assert set().union(*shown) <= numbers_for("learn", 70)
    assert metric(results, "held_out_gain", model="judge_improved").low > 0
    with evalcluster.load_judge(improver.output_dir / "export") as judge:
        hard = [rows[n] for n in numbers_for("test", 70) if n % 2]
        assert [one.verdict for one in judge.batch(hard)] == [row["label"] for row in hard]


def test_a_few_shot_original_is_shown_no_row_to_select_or_test_on(improver):
    rows = [row | {"label": "pass" if n % 2 else "fail"} for n, row in enumerate(rated_rows()[:50])]
    improver.run(rows, api=improver.judge, strategy="few_shot", search_calls=35)
    shown = [numbers_in(text_of({"messages": r["messages"][:-1]})) for r in improver.requests]
    assert set() < set().union(*shown) <= numbers_for("learn", 50)


def test_calibration_is_a_weighted_isotonic_regression():
    draw = np.random.default_rng(0)
    score, chance = draw.normal(size=200).round(1), draw.choice([0.1, 0.5], 200)
    rating = np.clip(3 + score + draw.normal(size=200), 1, 5).round()
    rows = frame({"label_scale": (1, 5)}, score=score, rating=rating, draw_chance=chance)
    expected = IsotonicRegression(out_of_bounds="clip").fit(score, rating, 1 / chance)
    grid = np.linspace(-4, 4, 101)
    calibration = fitted_calibration(rows)
    assert list(map(calibration.rating, grid)) == pytest.approx(expected.predict(grid), abs=1e-5)


def test_selection_and_the_gain_weigh_rows_by_their_chance_of_a_label():
    columns = {"label": "pass", "draw_chance": [1.0] * 30 + [0.1] * 10}
    first = frame(verdict=["pass"] * 30 + ["fail"] * 10, **columns)
    second = frame(verdict=["fail"] * 30 + ["pass"] * 10, **columns)
    loss = Loss("pass_fail")
    assert (loss.mean(first), loss.mean(second)) == pytest.approx((100 / 130, 30 / 130))
    assert loss.gain(second, first).value == pytest.approx(70 / 130)
    assert (
        median_rating(frame(rating=[1.0] * 30 + [4.0] * 10, draw_chance=columns["draw_chance"]))
        == 4
    )


def test_a_candidate_gains_nothing_in_selection_by_failing_on_hard_rows():
    rows = frame(
        {"unparsed": "drop"},
        label="pass",
        verdict="pass",
        status=["ok", "too_long", "unparsed", "ok"],
    )
    assert Loss("pass_fail").mean(rows) == 0.5
