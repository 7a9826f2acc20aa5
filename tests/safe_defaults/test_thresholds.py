"""A judge is measured at the threshold that is deployed, and its scores are read the right way."""

import json
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import evalcluster
from evalcluster import UsageError
from evalcluster.analysis.left_out import as_mistakes
from evalcluster.metrics.pass_fail import statistics
from evalcluster.metrics.threshold import fitted_threshold
from tests.safe_defaults.support import checks, number_in, write
from tests.server import completion
from tests.support import metric


def scored(good=0.8, bad=0.2, count=60, labels=("fail", "pass")):
    """Return rows that pass if their number is odd, with the scores of the recorded judge `j`."""
    return [
        {"prompt": f"Task {n}", "response": "Reply", "j": good if n % 2 else bad}
        | ({"label": labels[n % 2]} if labels else {})
        for n in range(count)
    ]


def run(workspace, rows, judges="j", **keys):
    keys = {key.replace("j_", "model.j.", 1): value for key, value in keys.items()}
    return workspace.run((), data=workspace.table(rows), recorded=judges, **keys)


def inverted(results):
    found = results.checks[results.checks.check == "inverted"]
    return " ".join(found.detail)


def test_shrunken_scores_fail_the_gate_only_at_the_deployed_threshold(command):
    keys = [write("labels.csv", scored(0.4, 0.1)), "recorded=j", "require.accuracy.min=0.8"]
    refitted = command(*keys)
    assert refitted.status == 0
    assert "The gate passed. The threshold of j is fitted" in refitted.text
    assert "model.j.threshold=0.25" in evalcluster.load("runs/labels").decisions.reason[0]
    assert "accuracy. The threshold of j is fitted" in Path("runs/labels/report.html").read_text()

    fixed = command(*keys, "model.j.threshold=0.5")
    results = evalcluster.load("runs/labels")
    assert (fixed.status, metric(results, "accept_rate").value) == (3, 0)
    assert set(results.judgments.threshold) == {0.5}
    assert "fitted" not in fixed.text
    assert command("action=report", "name=labels").status == 3
    advised = command(*keys, "model.j.threshold=0.25")
    assert (advised.status, "fitted" in advised.text) == (0, False)


@pytest.mark.parametrize(("higher", "passed"), [(True, {3}), (False, {1})])
@pytest.mark.parametrize("labels", [("fail", "pass"), None])
def test_a_score_that_equals_the_threshold_fails_with_or_without_labels(
    workspace, higher, passed, labels
):
    rows = [row | {"j": 1 + n % 3} for n, row in enumerate(scored(labels=labels))]
    results = run(workspace, rows, j_threshold=2, j_higher_is_better=higher)
    judgments = results.judgments
    assert set(judgments.verdict) == {"pass", "fail"}
    assert set(judgments.score[judgments.verdict == "pass"]) == passed
    assert metric(results, "accept_rate").value == pytest.approx(1 / 3)
    workspace.report()


def test_scores_that_have_all_fallen_to_0_are_still_scores(workspace):
    assert metric(run(workspace, scored(0, 0), j_threshold=0.5), "accept_rate").value == 0


@pytest.mark.parametrize(
    "keys",
    [
        {"j_higher_is_better": False},
        {"labels.higher": "fail"},
        {"labels.higher": "fail", "j_higher_is_better": False},
        {"j_higher_is_better": False, "scale.judge": "0,1"},
    ],
)
def test_a_threshold_stays_on_the_scale_of_a_score_that_marks_a_fault(workspace, keys):
    results = run(workspace, scored(0.1, 0.5), **keys)
    assert metric(results, "accuracy").value == 1
    assert (set(results.judgments.score), set(results.judgments.threshold)) == ({0.1, 0.5}, {0.3})
    assert "passes scores below 0.3" in results.decisions.reason[0]
    rows = workspace.outcome.cells[0].rows
    assert fitted_threshold(rows) == 0.3
    worst = as_mistakes(rows, rows.parsed, answers_questions=False)
    assert worst.sample.estimate(statistics(worst))["auroc"].value == 0
    assert metric(run(workspace, scored(0.1, 0.5), j_threshold=0.3, **keys), "accuracy").value == 1


@pytest.mark.parametrize("kind", ["pass_fail", "ratings", "pairs"])
def test_mirrored_scores_give_the_same_figures(workspace, kind):
    random = np.random.default_rng(0)
    truth = random.integers(1, 6, (80, 2))
    first, second = (np.clip(truth + random.integers(-1, 2, truth.shape), 1, 5) for _ in range(2))

    def figures(scores, **keys):
        rows = []
        for n, ((a, b), j, k) in enumerate(zip(truth.tolist(), scores, second, strict=True)):
            row = {"prompt": f"Task {n // 4}", "response": f"{n}" + "." * (n % 7)}
            row |= {"label": a if kind == "ratings" else "pass" if a > 2 else "fail"}
            row |= {"j": int(j[0]) if n else "", "k": int(k[0])}
            if kind == "pairs":
                row = {"prompt": f"Task {n}", "response_a": "One", "response_b": "Another"}
                row |= {"label": "A" if a > b else "B"}
                row |= {"j_a": int(j[0]), "j_b": int(j[1]), "k_a": int(k[0]), "k_b": int(k[1])}
            rows.append(row)
        metrics = run(workspace, rows, "j,k", **keys).metrics
        own = (metrics.metric == "mean_score") & (metrics.model == "j")
        return metrics[~own], metrics[own].value.tolist()

    (usual, mean), (mirrored, own_mean) = (
        figures(first),
        figures(6 - first, j_higher_is_better=False),
    )
    assert_frame_equal(usual, mirrored)
    assert own_mean == pytest.approx([6 - x for x in mean])


def test_one_file_may_hold_scores_of_both_directions(workspace):
    rows = [row | {"k": 1 - row["j"]} for row in scored(0.1, 0.9, labels=("yes", "no"))]
    keys = {"labels.pass": "no", "j_higher_is_better": False}
    assert metric(run(workspace, rows, **keys), "accuracy").value == 1
    results = run(workspace, rows, "j,k", **keys, **{"labels.higher": "pass"})
    assert [metric(results, "accuracy", model=name).value for name in "jk"] == [1, 1]


@pytest.mark.parametrize(
    ("outputs", "keys", "message"),
    [
        ((0.8, 0.2), {"labels.higher": "pass", "j_higher_is_better": False}, "contradict"),
        ((0.8, 0.2), {"labels.higher": "fail", "j_higher_is_better": True}, "contradict"),
        (("pass", "fail"), {"j_higher_is_better": False}, r"model\.j\.labels\.pass"),
        (("pass", "fail"), {"j_threshold": 0.5}, r"Remove model\.j\.threshold"),
        (("[[8]]", "[[2]]"), {"j_threshold": 0.5}, "scores from 1 to 10"),
    ],
)
def test_a_key_that_would_be_misread_is_refused(workspace, outputs, keys, message):
    with pytest.raises(UsageError, match=message):
        run(workspace, scored(*outputs), **keys)


def test_keys_that_pairs_cannot_use_are_pointed_out(command):
    rows = [{"prompt": "P", "response_a": "a", "response_b": "b", "label": "A", "j": "A"}]
    keys = ["recorded=j", "model.j.threshold=1", "model.j.higher_is_better=false", "action=plan"]
    said = command(write("pairs.csv", rows), *keys).text
    assert "model.j.threshold has no effect" in said
    assert "model.j.higher_is_better has no effect" in said


def test_a_threshold_on_the_probability_of_a_pass_needs_no_new_call(command, server):
    def answer(body):
        p = 0.9 if number_in(body) % 2 else 0.6
        tokens = [{"[[": 1}, {"PASS": p, "FAIL": 1 - p}, {"]]": 1}]
        return completion("[[PASS]]", tokens)

    server.answer = answer
    keys = [checks(10), f"api=m@{server.url}", "probes=verbosity"]
    command(*keys)
    calls = len(server.requests)
    assert "between 0 and 1" in command(*keys, "model.m.threshold=7").text
    command(*keys, "model.m.threshold=0.75")
    results = evalcluster.load("runs/labels")
    assert (metric(results, "accuracy").value, len(server.requests)) == (1, calls)
    assert (results.judgments.verdict == results.judgments.label).all()
    runs = Path("runs/labels/store/runs")
    cells = (json.loads((runs / n / "sweep.json").read_text())["cells"][0] for n in "12")
    assert [cell["parameters"].get("threshold", "unset") for cell in cells] == ["unset", 0.75]


@pytest.mark.parametrize(
    ("rows", "keys", "advice"),
    [
        (scored(0.2, 0.8), {}, "add model.j.higher_is_better=false"),
        (scored(0.2, 0.8), {"j_threshold": 0.5}, "add model.j.higher_is_better=false"),
        (scored(2, 4, labels=(1, 5)), {}, "add model.j.higher_is_better=false"),
        (scored(), {"j_higher_is_better": False}, "remove model.j.higher_is_better=false"),
        (scored(), {"labels.higher": "fail"}, "write labels.higher=pass"),
        (scored("fail", "pass"), {}, "model.j.labels.pass"),
    ],
)
def test_a_judge_that_looks_inverted_is_pointed_out(workspace, rows, keys, advice):
    results = run(workspace, rows, **keys)
    assert advice in inverted(results)
    assert advice in results.decisions.reason[0]


def test_a_judge_is_not_called_inverted_for_guessing_or_for_missing_verdicts(workspace):
    random, names = np.random.default_rng(0), [f"j{n}" for n in range(20)]
    rows = [row | dict(zip(names, random.random(20), strict=True)) for row in scored()]
    assert not inverted(run(workspace, rows, names))
    rows = [row | {"j": row["j"] if n < 12 else ""} for n, row in enumerate(scored())]
    assert not inverted(run(workspace, rows))


@pytest.mark.parametrize(("misleading", "is_flagged"), [("Same", True), ("Much longer", False)])
def test_a_judge_of_pairs_is_not_called_inverted_where_length_explains_more(
    workspace, misleading, is_flagged
):
    rows = []
    for n in range(100):
        right, wrong = ("ab", "ba")[n % 2]
        row = {"prompt": f"Task {n}", f"response_{right}": "Good", f"response_{wrong}": misleading}
        rows.append(row | {"label": right.upper(), "j": (right if n < 15 else wrong).upper()})
    assert bool(inverted(run(workspace, rows))) == is_flagged
