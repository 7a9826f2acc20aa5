"""These tests check what `baseline=` and `reject.` say of judges whose changes are known."""

import os
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml

import evalcluster
from evalcluster.analysis.gate import rejected
from evalcluster.analysis.results import CellResult, SweepResult
from evalcluster.cell_key import CellKey
from evalcluster.cli import main
from evalcluster.config.settings import RejectionBounds
from evalcluster.metrics.drift import PairedRuns
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow
from tests.analysis.recorded_judges import KINDS, Data, decision, states
from tests.server import completion
from tests.simulated import rows
from tests.support import ROOT, metric

REJECT = {"reject": {"accuracy_drift": {"below": 0}}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, tracking_uri):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)


@pytest.fixture
def compare(workspace, capfd):
    """Run the judge `j` on two tables in turn, and return the second's results and what it says."""

    def run(then, now, **keys):
        for name, frame in (("then", then), ("now", now)):
            frame.to_csv(f"{name}.csv", index=False)
        judges = [name for name in then if name.startswith("j")]
        workspace.run((), data="then.csv", recorded=judges)
        judges = [name for name in now if name.startswith("j")]
        results = workspace.run((), data="now.csv", recorded=judges, baseline=".", **keys)
        return results, workspace.printed()

    return run


def test_a_judge_that_got_worse_is_rejected_and_its_changed_rows_are_shown(lab, capfd):
    data = Data("pass_fail", size=200)
    then, now = data.right_on(0.9), data.right_on(0.72)
    for month, verdicts in (("december", then), ("january", now)):
        data.frame(j=verdicts).to_csv(f"{month}.csv", index=False)
    assert main(["data=december.csv", "recorded=j"]) == 0
    keys = ["data=january.csv", "recorded=j", f"mlflow.experiment={lab.mlflow['experiment']}"]
    assert main([*keys, "baseline=runs/december", "reject.accuracy_drift.below=0"]) == 3
    text = " ".join(capfd.readouterr().out.split())
    assert "j has got worse: its accuracy fell by 18.0 [" in text
    assert "accuracy_drift is -0.180" in text

    results, changed = evalcluster.load("runs/january"), then != now
    assert metric(results, "verdict_change_rate").value == changed.mean()
    assert sorted(results.changed_verdicts.earlier_verdict) == sorted(then[changed])
    assert (results.changed_verdicts.earlier_verdict != results.changed_verdicts.verdict).all()
    assert states(results, "drift") == {"j": "problem"}
    assert decision(results).decision == "use_none"
    page = Path("runs/january/report.html").read_text()
    assert page.count("and is now") == changed.sum()
    [child] = (run for run in lab.mlflow_runs() if run.info.run_name == "j/january/pointwise")
    assert child.data.metrics["accuracy_drift"] == pytest.approx(-0.18)
    [parent] = (run for run in lab.mlflow_runs() if run.info.run_name == "january")
    assert Path(
        parent.info.artifact_uri.removeprefix("file://"), "changed_verdicts.parquet"
    ).exists()

    shutil.rmtree("runs/december")
    assert main(["action=report", "name=january"]) == 3
    assert main(["action=report", "name=january", "reject.accuracy_drift.below=-0.3"]) == 0


def test_a_report_can_compare_a_finished_run_with_the_one_before_it():
    data = Data(size=200)
    for share in (0.9, 0.6):
        data.frame(j=data.right_on(share)).to_csv("labels.csv", index=False)
        assert main(["data=labels.csv", "recorded=j"]) == 0
    keys = {"action": "report", "name": "labels", "baseline": "runs/labels"}
    assert metric(evalcluster.evaluate(**keys), "accuracy_drift").value == pytest.approx(-0.3)
    same = evalcluster.evaluate(**keys, baseline_run=2)
    assert metric(same, "accuracy_drift").value == 0


@pytest.mark.parametrize("kind", KINDS)
def test_moved_rows_and_corrected_labels_are_no_drift(compare, kind):
    data = Data(kind)
    then = data.frame(j=data.judge(0.5))
    now = then.assign(label=data.judge(1)).sample(frac=0.8, random_state=0)
    results, text = compare(then, now)
    headline = "pearson_drift" if kind == "ratings" else "accuracy_drift"
    drift = metric(results, headline)
    assert (drift.value, drift.n) == (0, 240)
    assert results.changed_verdicts.empty
    assert "both runs are scored by today's" in text


def test_on_other_rows_a_difference_is_confounded_and_cannot_be_gated(compare):
    then, now = Data(seed=1), Data(seed=2)
    prompts = [f"other {n}" for n in range(300)]
    frames = then.frame(j=then.right_on(0.9)), now.frame(j=now.right_on(0.7), prompt=prompts)
    results, text = compare(*frames, **REJECT)
    assert "accuracy_drift" not in set(results.metrics.metric)
    assert metric(results, "accuracy_drift_confounded").value == pytest.approx(-0.2)
    assert "may come from the rows" in text
    assert results.unmet[-1].endswith("so reject.accuracy_drift could not be checked.")


def test_without_labels_a_change_is_shown_and_is_not_called_harm(compare):
    data = Data("pass_fail")
    then = data.frame(j=data.judge(0)).drop(columns="label")
    now = then.assign(j=np.where(np.arange(300) % 2, "fail", then.j))
    results, text = compare(then, now, reject={"pass_rate_drift": {"below": -0.1}})
    assert "cannot be shown to be better or worse without labels" in text
    assert "share of passes fell by" in text
    assert "pass_rate_drift" in results.unmet[0]
    assert states(results, "drift") == {"j": "not_measured"}


def test_scores_that_shrink_are_held_to_the_earlier_threshold(compare):
    data = Data("pass_fail")
    scores = 1 / (1 + np.exp(-2 * data.quality + data.random.normal(0, 0.5, 300)))
    results, text = compare(data.frame(j=scores), data.frame(j=scores / 2), **REJECT)
    assert metric(results, "accuracy").value > 0.85
    assert metric(results, "accuracy_drift").high < -0.25
    assert results.unmet
    assert "held to the earlier run's threshold" in text


def test_a_few_shared_rows_cannot_pass_the_gate(compare):
    data = Data()
    prompts = [f"q{n}" if n < 3 else f"other {n}" for n in range(300)]
    then = data.frame(j=data.right_on(1))
    results, _ = compare(then, data.frame(j=data.right_on(0), prompt=prompts), **REJECT)
    assert results.unmet == [
        "j/now/pairwise: too few of its rows are in both runs to check its drift."
    ]


@pytest.mark.parametrize(("noise", "passes"), [(0, True), (3, False)])
def test_an_unlabelled_baseline_is_scored_by_today_s_labels(compare, noise, passes):
    data = Data("pass_fail")
    scores = data.quality + data.random.normal(0, 0.3, 300)
    now = data.frame(j=scores + data.random.normal(0, noise, 300))
    results, _ = compare(data.frame(j=scores).drop(columns="label"), now, **REJECT)
    assert (not results.unmet) == passes
    assert (metric(results, "accuracy_drift").value == 0) == passes


def test_a_judge_that_fails_altogether_fails_the_gate(lab):
    lab.run(["steady", "broken"], output_dir="then")
    lab.plant("broken", loading="raise")
    results = lab.run(["steady", "broken"], baseline="then", **REJECT)
    assert results.unmet == ["broken/pairs/pairwise failed, so it was not measured."]

    lab.plant("broken")
    results = lab.run(["steady", "broken"], baseline=lab.output_dir, **REJECT)
    [reason] = results.unmet
    assert reason.startswith("broken/pairs/pairwise failed in the earlier run")


def matches(response, expected):
    return response == expected


def test_rows_that_differ_only_in_a_function_s_column_are_told_apart():
    frame = pd.DataFrame({"prompt": "q", "response": "x", "expected": [*"xxyz"] * 20})
    frame["label"] = np.where(frame.expected == "x", "pass", "fail")
    evalcluster.evaluate(data=frame, function=matches, name="then")
    shuffled = frame.sample(frac=1, random_state=0)
    results = evalcluster.evaluate(data=shuffled, function=matches, baseline="runs/then")
    rate = metric(results, "verdict_change_rate")
    assert (rate.value, rate.n) == (0, 80)


def test_a_next_step_keeps_the_baseline_that_its_run_had():
    data = Data(size=5)
    data.frame(j=data.judge(0)).to_csv("few.csv", index=False)
    evalcluster.evaluate(data="few.csv", recorded="j")
    results = evalcluster.evaluate(data="few.csv", recorded="j", baseline="runs/few")
    assert "baseline_run=1" in decision(results).next_step


def test_unlabelled_scores_take_the_threshold_that_the_labelled_run_fitted(compare):
    then, now = Data("pass_fail", seed=1), Data("pass_fail", seed=2)
    later = now.frame(j=now.quality - 1, prompt=[f"new {n}" for n in range(300)])
    results, _ = compare(then.frame(j=then.quality), later.drop(columns="label"))
    assert metric(results, "pass_rate_drift_confounded").high < -0.2


def test_the_nightly_recipe_in_the_docs_passes_until_the_served_model_gets_worse(
    server, monkeypatch, capfd
):
    page = (ROOT / "docs/drift.md").read_text()
    [first] = re.findall(r"(?m)^evalcluster (.*output_dir=.*)$", page)
    workflow = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", page)[1])
    nightly = workflow["jobs"]["drift"]["steps"][-2]["run"].removeprefix("evalcluster ")
    monkeypatch.setenv("JUDGE", f"judge@{server.url}")
    monkeypatch.setenv("BASELINE", "kept")

    def run(command, lenient_on):
        def answer(body):
            number, kind = re.search(r"(\d+):(good|poor)", str(body["messages"])).groups()
            passes = kind == "good" or int(number) in lenient_on
            return completion(f"[[{'PASS' if passes else 'FAIL'}]]")

        server.answer = answer
        return main(shlex.split(os.path.expandvars(command)))

    kinds = [("good", "pass"), ("poor", "fail")] * 30
    pd.DataFrame(
        {"prompt": f"q{n}", "response": f"{n}:{kind}", "label": label}
        for n, (kind, label) in enumerate(kinds)
    ).to_csv("labels.csv", index=False)
    assert run(first, lenient_on={1, 3}) == 0
    assert run(nightly, lenient_on={5, 7, 9}) == 0
    assert run(nightly, lenient_on=range(40)) == 3
    assert "judge has got worse" in capfd.readouterr().out

    again = "data=labels.csv api=$JUDGE output_dir=kept baseline=kept"
    assert run(again, lenient_on=range(40)) == 0
    assert "Add refresh=true" in " ".join(capfd.readouterr().out.split())


@pytest.mark.parametrize("output", [3.0, "No idea."])
def test_a_judge_whose_scores_collapse_does_not_pass_as_unchanged(compare, output):
    data = Data("ratings")
    now = data.frame(j=[output] * 299 + [3.0])
    results, text = compare(
        data.frame(j=data.judge(0.5)), now, reject={"pearson_drift": {"below": 0}}
    )
    assert results.unmet == ["j/now/pointwise: pearson_drift is undefined."]
    assert "j has got worse" in text


def test_a_new_judge_is_pointed_out_and_drift_is_given_by_slice(compare):
    data = Data(size=400)
    verdicts, subset = data.judge(0), np.tile(["x", "y"], 200)
    now = data.frame(j=np.where(subset == "x", data.judge(50), verdicts), j_new=verdicts)
    results, text = compare(data.frame(j=verdicts), now.assign(subset=subset))
    assert "j_new has no match in that run" in text
    assert metric(results, "accuracy_drift", "subset=x").high < -0.3
    assert metric(results, "accuracy_drift", "subset=y").value == 0


def test_matches_between_candidates_are_paired_by_their_texts(workspace):
    data = [
        {"prompt": f"Task <{n // 3}>", "response": f"worth {n % 3 + 1}", "label": n % 3 + 1}
        for n in range(24)
    ]
    workspace.run(data=workspace.table(data), mode="pairwise")
    shifted = [row | {"id": f"x{n:02}"} for n, row in enumerate(data)]
    results = workspace.run(data=workspace.table(shifted), mode="pairwise", baseline=".")
    rate = metric(results, "verdict_change_rate")
    assert (rate.value, rate.n) == (0, len(results.judgments))
    assert metric(results, "recovery_drift").value == 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["reject.accuracy_drift.below=0"], "Add baseline=OUTPUT_DIR"),
        (["baseline_run=1"], "add baseline=OUTPUT_DIR"),
        (["baseline=nowhere"], "baseline=nowhere: There is no such folder"),
        (["baseline=old", "baseline_run=9"], "has no run 9"),
        (["baseline=old"], "has no judge with the name"),
        (["reject.accuracy.below=80"], "Write reject.accuracy.below=0.8"),
        (["reject.accuracy.below=0"], "could never fail"),
        (["reject.acuracy.below=0.5"], "accuracy"),
        (["accuracy_drift.below=0"], "reject.accuracy_drift.below"),
    ],
)
def test_a_baseline_or_a_bound_that_cannot_work_is_refused_before_any_call(
    lab, capfd, keys, message
):
    shutil.copytree(ROOT / "tests/store/format_1/runs/checks", "old")
    assert main([*lab.arguments(), *keys]) == 2
    assert message in capfd.readouterr().err
    assert lab.calls() == []


def is_rejected(random, accuracy):
    """Simulate two runs on 200 labels, of a judge that was right 85% of the time at random."""
    label = random.choice(["pass", "fail"], 200)
    other = np.where(label == "pass", "fail", "pass")
    now, then = (
        rows(label=label, verdict=np.where(random.random(200) < share, label, other))
        for share in (accuracy, 0.85)
    )
    drift = PairedRuns.of(now, then, "pass_fail", shares_labels=True).drifts({"accuracy"})
    row = MetricRow(ALL_ITEMS, "accuracy_drift", None, drift["accuracy"].difference)
    cell = SimpleNamespace(key=CellKey(model="j", benchmark="b", mode="pointwise"))
    result = SweepResult([CellResult(cell, now, [row], None)], [], {})
    return any(rejected({"accuracy_drift": RejectionBounds(below=0)}, result))


@pytest.mark.simulation
@pytest.mark.parametrize(("accuracy", "least", "most"), [(0.85, 0, 0.05), (0.7, 0.9, 1)])
def test_reject_fails_few_unchanged_judges_and_most_that_fell(accuracy, least, most):
    share = np.mean([is_rejected(np.random.default_rng(seed), accuracy) for seed in range(1000)])
    print(f"rejected {share:.1%}")
    assert least <= share <= most
