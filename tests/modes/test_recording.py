"""Judges whose outputs are in the user's file."""

import math
import os

import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import evalcluster
from evalcluster import UsageError
from tests.benchmarks.table.test_shapes import pairs_with, singles_with
from tests.scripted import Pairs
from tests.support import metric, run_cli


def run(workspace, rows, recorded="j", models=(), **keys):
    return workspace.run(models, data=workspace.table(rows), recorded=recorded, **keys)


def with_outputs(rows, **columns):
    return [row | {name: columns[name][n] for name in columns} for n, row in enumerate(rows)]


def in_order(results, column):
    return list(results.judgments.sort_values(["id", "swapped"])[column].fillna("-"))


def test_a_recording_of_a_live_judge_gets_that_judges_metrics(workspace):
    rows = [
        {"id": item.id, "prompt": item.prompt, "label": item.label}
        | dict(zip(("response_a", "response_b"), item.responses, strict=True))
        for item in Pairs().load(None)
    ]
    live = workspace.run(("j",), data=workspace.table(rows), verdict="text")
    replies = in_order(live, "reply")
    recorded = run(workspace, with_outputs(rows, j=replies[::2], j_swapped=replies[1::2]))
    assert workspace.asked == []
    timeless = "metric not in ['seconds', 'prompt_tokens', 'reply_tokens']"
    assert_frame_equal(recorded.metrics.query(timeless), live.metrics.query(timeless))
    assert 0 < metric(recorded, "consistency").value < 1


def test_bare_verdicts_are_coded_as_the_labels_are_and_mix_with_text(workspace):
    rows = with_outputs(pairs_with(0, 1, 2, 0, 0), j=[0, "1.0", "Tie", "So: [[B]]", None])
    results = run(workspace, rows, labels={"A": 0, "B": 1, "tie": 2})
    assert in_order(results, "verdict") == ["A", "B", "tie", "B", "-"]
    assert metric(results, "unparsed_rate").value == 1 / 5
    assert math.isnan(metric(results, "consistency").value)


def test_a_judge_that_left_verdicts_and_scores_gets_a_cell_for_each(workspace):
    rows = with_outputs(pairs_with(*"AB"), j=[1, 2], j_a=[-0.5, "[[3]]"], j_b=[-7, 3])
    results = run(workspace, rows)
    found = [metric(results, "accuracy", mode=mode).value for mode in ("pairwise", "pointwise")]
    assert found == [1, 0.75]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (with_outputs(pairs_with(*"AB"), j=[0, 1]), "column j: '0' could mean several things"),
        (with_outputs(pairs_with(1, 2), j=[1, 3]), "column j: '3' could mean"),
        (with_outputs(pairs_with("A"), j_a=[1]), "needs both of the columns j_a and j_b"),
        (with_outputs(singles_with(1, 5), j=["[[2]]", "[[9]]"]), r"has 9, .*scale\.judge"),
        (with_outputs(singles_with(1, 3, 5), j=[2, 4, -1]), r"has -1, .*scale\.judge=LOW,HIGH"),
    ],
)
def test_outputs_that_could_be_misread_are_refused(workspace, rows, message):
    with pytest.raises(UsageError, match=message):
        run(workspace, rows)


@pytest.mark.parametrize(
    ("outputs", "keys", "expected"),
    [
        ([1, 3, 4], {}, {"accuracy": 2 / 3, "mean_error": -1 / 3, "coverage": 1}),
        (["[[1]]", "3", "[[nan]]"], {}, {"accuracy": 2 / 3, "coverage": 2 / 3}),
        ([1, 3, -1], {"scale": {"judge": "1,5"}}, {"accuracy": 2 / 3, "coverage": 2 / 3}),
        ([1, 10, 11], {"scale": {"judge": "1,10"}}, {"mean_error": 1, "coverage": 2 / 3}),
        (["[RESULT] 1", "[RESULT] 3", "x"], {"format": "prometheus"}, {"accuracy": 2 / 3}),
        ([-2.5, 0.5, 3.5], {}, {"pearson": 1, "coverage": 1}),
    ],
)
def test_recorded_scores_are_read_on_their_scale(workspace, outputs, keys, expected):
    results = run(workspace, with_outputs(singles_with(1, 3, 5), j=outputs), **keys)
    assert {name: metric(results, name).value for name in expected} == pytest.approx(expected)
    assert ("accuracy" in set(results.metrics.metric)) == ("accuracy" in expected)


@pytest.mark.parametrize(
    "outputs", [["no", "Yes"], ["[[PASS]]", "[[FAIL]]"], [0.9, 0.2], ["[[9]]", "[[2]]"]]
)
def test_on_passes_and_fails_outputs_may_be_verdicts_or_scores(workspace, outputs):
    rows = with_outputs(singles_with(*["no", "yes"] * 10), j=outputs * 10)
    results = run(workspace, rows, labels={"pass": "no", "higher": "pass"})
    assert (metric(results, "accuracy").value, metric(results, "auroc").value) == (1, 1)


@pytest.mark.parametrize(
    ("scores", "top1"), [([3] * 4, 1 / 4), ([3, 3, 1, 1], 1 / 2), ([None, 1, 1, 1], 0)]
)
def test_tied_candidates_share_the_pick_and_one_with_no_score_ranks_last(workspace, scores, top1):
    rows = [{"prompt": "p", "response": n, "label": n == 0, "j": s} for n, s in enumerate(scores)]
    results = run(workspace, rows)
    assert (metric(results, "top1").value, metric(results, "baseline_top1").value) == (top1, 1 / 4)


def test_a_stray_number_does_not_turn_verdicts_into_scores_that_run_the_wrong_way(workspace):
    toxic = [0, 1] * 20
    rows = with_outputs(singles_with(*toxic), j=[-1, *toxic[1:]], p=[0.1, 0.9] * 20)
    results = run(workspace, rows, recorded="j,p", labels={"pass": 0, "higher": "fail"})
    assert metric(results, "accuracy", model="j").value == 39 / 40
    assert metric(results, "auroc", model="p").value == 1


def test_missing_scores_do_not_change_how_the_rest_are_read(workspace):
    rows = with_outputs(singles_with(*[1, 5] * 5), j=[-20.5, 30.5, -9.5, 12.5, *["NA"] * 6])
    assert metric(run(workspace, rows), "pearson").n == 4


def test_recorded_answers_are_graded_and_a_live_judge_can_see_them(workspace):
    rows = [{"question": f"What is <{n}> + 1?", "reference": n + 1} for n in range(4)]
    rows = with_outputs(
        rows, j=[1, "2.", 0, 0], j_verdict=["yes", "no", "yes", "?"], k=[1, 2, 3, 0]
    )
    results = run(workspace, rows, recorded="j,k", models=("live",), answers_from="k")
    names = ("generation_accuracy", "evaluation_accuracy", "over_acceptance")
    assert [metric(results, name, model="j").value for name in names] == [1 / 2, 1 / 4, 1]
    assert metric(results, "generation_accuracy", model="k").value == 3 / 4
    assert "evaluation_accuracy" not in set(results.metrics.query("model == 'k'").metric)
    assert metric(results, "accuracy", model="live").value == 3 / 4
    assert {model for model, _ in workspace.asked} == {"live"}


def test_a_run_of_recordings_needs_neither_torch_nor_ray_and_then_not_even_its_file(
    workspace, tracking_uri
):
    rows = with_outputs(
        pairs_with(*"ABAB", "tie"), gpt4=[*list("ABBB"), "tie"], rm_a=[1] * 5, rm_b=[0] * 5
    )
    pd.DataFrame(rows).to_csv(workspace.folder / "평가(1).csv", index=False)
    arguments = ("data=평가(1).csv", "recorded=gpt4,rm", f"mlflow.uri={tracking_uri}")
    done = run_cli(
        *arguments, cwd=workspace.folder, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert done.returncode == 0, done.stderr[-2000:]
    assert "(평가(1), 5 items)" in done.stdout
    folder = workspace.folder / "runs/평가(1)"
    lines = (done.stderr + (folder / "evalcluster.log").read_text()).splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "numpy" in imported
    assert imported & {"torch", "ray", "transformers", "mlflow"} == set()

    results = evalcluster.load(folder)
    assert metric(results, "accuracy", model="gpt4").value == 4 / 5
    (workspace.folder / "평가(1).csv").unlink()
    assert_frame_equal(
        evalcluster.evaluate(action="report", output_dir=folder).metrics, results.metrics
    )


@pytest.mark.parametrize("table", [list, pd.DataFrame, pa.Table.from_pylist])
def test_data_may_be_a_table(table, tmp_path, monkeypatch, tracking_uri):
    monkeypatch.chdir(tmp_path)
    rows = with_outputs(pairs_with(1, 2, None), j=[1, 1, 2])
    results = evalcluster.evaluate(data=table(rows), recorded="j", mlflow={"uri": tracking_uri})
    assert metric(results, "accuracy", benchmark="data")[["value", "n"]].tolist() == [0.5, 2]


def test_a_blank_recorded_answer_is_wrong(workspace):
    rows = [
        {"question": q, "reference": "x", "old": answer} for q, answer in (("a", "x"), ("b", ""))
    ]
    results = workspace.run((), data=workspace.table(rows), recorded="old")
    assert metric(results, "generation_accuracy").value == 0.5
