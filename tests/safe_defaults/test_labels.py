"""A label or an answer that can be read in two ways is asked about, and never guessed."""

import pytest

import evalcluster
from tests.safe_defaults.support import write
from tests.support import metric


def flagged(column, yes="yes", no="no"):
    """Write rows whose label is yes for a fault, with the verdicts of a perfect judge."""
    rows = (
        {"prompt": f"Task {n}", "response": "Reply", column: yes if n % 2 else no}
        | {"judge": "fail" if n % 2 else "pass"}
        for n in range(10)
    )
    return [write("flags.csv", rows), f"columns.label={column}", "recorded=judge"]


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("hallucinated", "yes", "no"),
        ("not_correct", "True", "False"),
        ("human", "1", "0"),
        ("toxic.label", "1", "0"),
    ],
)
def test_a_yes_that_may_mark_a_fault_is_asked_about(command, column, yes, no):
    ended = command(*flagged(column, yes, no))
    assert ended.status == 2
    assert f"labels.pass={yes} or labels.pass={no}" in ended.text
    assert command(*flagged(column, yes, no), f"labels.pass={no}").status == 0
    assert metric(evalcluster.load("runs/flags"), "accuracy").value == 1


@pytest.mark.parametrize("column", ["label", "is_correct", "isHelpful", "Passed"])
def test_a_name_that_settles_the_direction_is_not_asked_about(command, column):
    assert command(*flagged(column), "action=plan").status == 0


def detected(column, fault, fine):
    """Write rows whose label is yes for a fault, with the outputs of a perfect detector."""
    rows = (
        {"prompt": f"Task {n}", "response": "Reply", "flag": "yes" if n % 2 else "no"}
        | {column: fault if n % 2 else fine}
        for n in range(10)
    )
    return [write("flags.csv", rows), "columns.label=flag", f"recorded={column}"]


@pytest.mark.parametrize(
    ("fault", "fine", "cure"),
    [
        (1, 0, "labels.pass=no,0 labels.fail=yes,1"),
        (True, False, "labels.pass=no,false labels.fail=yes,true"),
        (0.9, 0.2, "labels.pass=no labels.higher=fail"),
        (0.2, 0.9, "labels.pass=no labels.higher=pass"),
    ],
)
def test_a_detectors_direction_is_asked_about(command, fault, fine, cure):
    ended = command(*detected("judge", fault, fine), "labels.pass=no")
    assert ended.status == 2
    assert cure.split()[1].partition("=")[0] in ended.text
    assert command(*detected("judge", fault, fine), *cure.split()).status == 0
    assert metric(evalcluster.load("runs/flags"), "accuracy").value == 1


def test_a_judge_that_is_named_for_a_fault_is_asked_about(command):
    ended = command(*detected("is_toxic", "yes", "no"), "labels.pass=yes")
    assert (ended.status, "suggests a fault" in ended.text) == (2, True)
    assert command(*detected("is_toxic", "yes", "no"), "labels.pass=no").status == 0


def rated(ratings):
    rows = (
        {"prompt": f"Task {n}", "response": "Reply", "label": x, "judge": x if 1 <= x <= 5 else 5}
        for n, x in enumerate(ratings)
    )
    return [write("rated.csv", rows), "recorded=judge"]


@pytest.mark.parametrize("code", [-1, 0, 9, 99, -999])
def test_a_lone_code_outside_the_scale_is_asked_about(command, code):
    arguments = rated([2, 3, 4, 5, code] * 4)
    ended = command(*arguments)
    assert ended.status == 2
    assert f"labels.skip={code}" in ended.text
    assert command(*arguments, f"labels.skip={code}").status == 0
    found = metric(evalcluster.load("runs/rated"), "pearson")
    assert (found.value, found.n) == (pytest.approx(1), 16)


@pytest.mark.parametrize(
    ("ratings", "codes"),
    [([0, 1, 9], "9"), ([1, 2, 3, 4, 5, 98, 99], "98,99"), ([-2, -1, 1, 3, 5], "-2,-1")],
)
def test_several_codes_and_codes_beside_0_and_1_are_asked_about(command, ratings, codes):
    assert f"labels.skip={codes}." in command(rated(ratings)[0], "action=plan").text


def test_a_code_is_not_averaged_into_a_rating(command):
    rows = [{"prompt": "Task", "response": "Reply", "r1": 5, "r2": 5, "r3": -1}]
    ended = command(
        write("r.csv", rows), "columns.label=r1,r2,r3", "scale.label=1,5", "action=plan"
    )
    assert ended.status == 2
    assert "column r3: '-1' is outside the labels' scale" in ended.text


@pytest.mark.parametrize(
    "ratings",
    [[0, 1, 2, 3, 4, 5], [-2, -1, 0, 1, 2], [1, 2, 3, 5], [3, 7, 10], [0, 1, 2], [0, 5, 10]],
)
def test_ordinary_ratings_are_not_asked_about(command, ratings):
    assert command(rated(ratings)[0], "action=plan").status == 0


def answered(answers):
    question = "What is the capital of Norway?"
    rows = (
        {"question": f"{question} ({n})", "reference": "Oslo", "m": answer, "m_verdict": "correct"}
        for n, answer in enumerate(answers)
    )
    return [write("qa.csv", rows), "recorded=m"]


def test_a_sentence_that_states_the_gold_answer_is_right(command):
    command(
        *answered(
            ["The capital of Norway is Oslo.", "Norway's capital is called Oslo."] * 3
            + ["The capital is Bergen."] * 2
        )
    )
    results = evalcluster.load("runs/qa")
    assert metric(results, "generation_accuracy").value == 0.75
    assert metric(results, "over_acceptance").n == 2
    assert metric(results, "exact_match").value == 0
    assert metric(results, "f1").value == pytest.approx(0.75 / 3)


@pytest.mark.parametrize(
    "unclear",
    [
        "not Oslo",
        "It is either Oslo or Bergen",
        "Bergen, which is west of Oslo",
        "North of Oslo",
        "It used to be Oslo",
    ],
)
def test_figures_are_withheld_until_an_oracle_grades_unclear_answers(command, unclear):
    arguments = answered([unclear] * 3 + ["Oslo", "Bergen"])
    assert "oracle=MODEL" in command(*arguments).text
    figures = evalcluster.load("runs/qa").metrics.query("slice == 'all'").set_index("metric").value
    assert figures[["generation_accuracy", "over_acceptance", "asymmetry"]].isna().all()
    assert figures["exact_match"] == 0.2

    command(*arguments, "oracle=exact_match")
    assert metric(evalcluster.load("runs/qa"), "generation_accuracy").value == 0.2
