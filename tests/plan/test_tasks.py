"""A judge's question is settled on the whole benchmark, and a config or an export pins it."""

import dataclasses

import pytest

import evalcluster
from evalcluster.actions.task_changes import task_changes
from evalcluster.plan.notes import notes
from evalcluster.plan.records import sweep_record
from evalcluster.plugins import Format, Reply
from evalcluster.store.store import Store
from tests.support import graded, metric
from tests.support import pairs as scripted_pairs
from tests.workspace import Workspace


def singles(labels):
    return [
        {"id": n, "prompt": f"Task <{n}>", "response": f"worth {1 + n % 5}", "label": label}
        for n, label in enumerate(labels)
    ]


def pairs(labels):
    return [
        {"id": n, "prompt": f"Task <{n}>", "response_a": "good", "response_b": "poor", "label": x}
        for n, x in enumerate(labels)
    ]


def exported(workspace, tmp_path_factory):
    evalcluster.evaluate(action="export", output_dir=workspace.folder)
    return Workspace(tmp_path_factory.mktemp("again"), config_dir=workspace.folder / "export")


def changes(workspace, *models, **keys):
    sweep, store = workspace.sweep(*models, **keys), Store(workspace.folder)
    return list(task_changes(sweep, sweep_record(sweep), store, store.call_store(True)))


@pytest.mark.parametrize(
    ("rows", "asked"),
    [
        (singles(["pass", "fail", *[""] * 18]), "a pass or a fail"),
        (singles([9, 2, *[3] * 18]), "a score from 1 to 10"),
        (pairs(["tie", *"A" * 19]), "the better response, or a tie"),
    ],
)
def test_limit_never_changes_the_question(workspace, rows, asked):
    for seed in range(5):
        [cell] = workspace.sweep(data=workspace.table(rows), limit=1, seed=seed).cells
        assert str(cell.judge.offered_task) == asked


def test_limit_never_changes_how_recorded_outputs_are_read(workspace):
    rows = [row | {"old": 1 + n % 5} for n, row in enumerate(singles(["pass", "fail"] * 10))]
    for seed in range(10):
        [cell] = workspace.sweep(
            (), data=workspace.table(rows), recorded="old", limit=1, seed=seed
        ).cells
        assert cell.judge.task.question == "rate"


def test_limit_never_moves_a_judge_to_another_mode(workspace):
    rows = singles([1, 2, 3] * 4)
    rows[1]["prompt"] = rows[0]["prompt"]
    keys = {"data": workspace.table(rows), "limit": 1}
    sweep = workspace.sweep({"open": {}, "tuned": {"native_scheme": "pairwise"}}, **keys)
    assert [cell.key.model for cell in sweep.cells] == ["open"]
    assert sweep.skipped[0].endswith("several responses to one prompt. Raise limit")

    rows += [{"id": f"x{n}", "prompt": "Crowded", "response": f"{n}"} for n in range(33)]
    for seed in range(5):
        keys = {"data": workspace.table(rows), "limit": 4, "seed": seed}
        [cell] = workspace.sweep({"tuned": {"native_scheme": "pairwise"}}, **keys).cells
        assert cell.key.mode == "pointwise"


@pytest.mark.parametrize(
    ("measured_on", "keys", "run_on"),
    [
        (singles(["pass", "fail"] * 4), {}, singles([""] * 8)),
        (singles(["pass", "fail"] * 4), {}, singles([1, 5] * 4)),
        (singles([1, 5] * 4), {}, singles(["pass", "fail"] * 4)),
        (pairs(["A", "tie"] * 4), {}, pairs([""] * 8)),
        (pairs("AB" * 4), {}, pairs(["A", "tie"] * 4)),
        (pairs("AB" * 4), {"mode": "pointwise"}, pairs("AB" * 4)),
    ],
)
def test_an_exported_judge_asks_what_was_measured_whatever_the_next_labels(
    workspace, tmp_path_factory, measured_on, keys, run_on
):
    workspace.run(data=workspace.table(measured_on), **keys)
    again = exported(workspace, tmp_path_factory)
    again.run((), model="judge", data=again.table(run_on))
    assert {request for _, request in again.asked} == {request for _, request in workspace.asked}


def test_a_template_that_keeps_its_formats_scale_is_exported_with_it(workspace, tmp_path_factory):
    template = workspace.file("t.txt", "{prompt}\nResponse:\n{response}")
    workspace.run(benchmark=graded(), template=template, format="llmbar")
    [cell] = (
        exported(workspace, tmp_path_factory).sweep((), model="judge", benchmark=graded()).cells
    )
    assert cell.judge.score_scale == (0, 9)


def test_a_judge_measured_with_and_without_ties_is_exported_without_that_pin(workspace):
    workspace.run(benchmark=scripted_pairs(), data=workspace.table(pairs(["A", "tie"] * 4)))
    evalcluster.evaluate(action="export", output_dir=workspace.folder)
    assert "ties: null" in (workspace.folder / "export/model/judge.yaml").read_text()


def test_a_key_that_overrides_an_exported_question_is_pointed_out(workspace, tmp_path_factory):
    workspace.run(benchmark=graded(pass_fail=True))
    keys = {"model": "judge", "benchmark": graded(), "mode": {"pointwise": {"ask_for": "score"}}}
    [note] = notes(exported(workspace, tmp_path_factory).sweep((), **keys))
    assert "judge is asked for a score from 1 to 5, because of this command's keys" in note


def test_a_new_tie_is_announced_with_its_cost_and_ties_pins_the_question(workspace):
    model = {"judge": {"price": "10000,0"}}
    workspace.run(model, data=workspace.table(pairs("A" * 12)))
    keys = {"data": workspace.table(pairs(["tie", *"A" * 11]))}
    [change] = changes(workspace, model, **keys)
    assert change.startswith("table: the question has changed since run 1, because the labels have")
    assert "That takes 24 new calls to judge, which cost about $13.68" in change
    assert change.endswith("add ties=false")

    assert changes(workspace, model, **keys, ties=False) == []
    pinned = workspace.run(model, **keys, ties=False)
    assert workspace.asked == []
    assert (metric(pinned, "accuracy").n, metric(pinned, "coverage").n) == (22, 24)
    assert metric(pinned, "baseline_random").value == 0.5


@pytest.mark.parametrize(
    ("before", "after", "pin"),
    [
        ([1, 5] * 3, [1, 7] * 3, {"scale.judge": "1,5"}),
        (
            [""] * 6,
            ["pass", "fail"] * 3,
            {"mode.pointwise.ask_for": "score", "scale.judge": "1,10"},
        ),
    ],
)
def test_the_keys_that_a_change_suggests_do_keep_the_calls(workspace, before, after, pin):
    workspace.run(data=workspace.table(singles(before)))
    [change] = changes(workspace, data=workspace.table(singles(after)))
    assert change.endswith(" ".join(f"{key}={value}" for key, value in pin.items()))
    workspace.run(data=workspace.table(singles(after)), **pin)
    assert workspace.asked == []


def test_a_small_trial_does_not_use_up_the_warning_but_a_whole_run_does(workspace):
    workspace.run(data=workspace.table(pairs("A" * 12)))
    data = workspace.table(pairs(["tie", *"A" * 11]))
    workspace.run(data=data, limit=2)
    [change] = changes(workspace, data=data, benchmark=scripted_pairs())
    assert "since run 1" in change
    assert "That takes 20 new calls" in change
    assert change.endswith("run table without the other benchmarks, and add ties=false")
    workspace.run(data=data)
    assert changes(workspace, data=workspace.table(pairs(["tie", *"A" * 20]))) == []


def test_a_judge_whose_config_offers_no_tie_is_scored_on_the_same_rows_as_the_others(workspace):
    models = {"pinned": {"prompt": {"ties": False}}, "free": {}}
    keys = {"data": workspace.table(pairs(["tie", "A"] * 6))}
    results = workspace.run(models, **keys)
    assert [metric(results, "accuracy", model=name).n for name in models] == [24, 24]
    [note] = notes(workspace.sweep(models, **keys))
    assert note.startswith("pinned's config offers it no tie, so it is scored as wrong")


def test_an_exported_classifier_keeps_its_class_for_a_tie(workspace, tmp_path_factory):
    keys = {"reply": lambda request: Reply(logits=(0.0, 1.0, 5.0))}
    workspace.run(
        {"judge": {"kind": "classifier"}}, data=workspace.table(pairs(["tie", "A"])), **keys
    )
    again = exported(workspace, tmp_path_factory)
    results = again.run((), model="judge", data=again.table(pairs("AB")), **keys)
    assert set(results.judgments.verdict) == {"tie"}


class ScoresBoth(Format):
    def compare(self, case):
        ballot = super().compare(case)
        return dataclasses.replace(ballot, prompt=f"Think in {case.scale}. {ballot.prompt}")


def test_a_plugin_format_is_exported_with_all_that_it_may_use(workspace, tmp_path_factory):
    workspace.run(format=ScoresBoth, scale={"judge": "1,5"})
    again = exported(workspace, tmp_path_factory)
    again.run((), model="judge")
    assert set(again.prompts()) == set(workspace.prompts())


def test_a_tie_can_be_offered_where_no_label_is_one(workspace):
    results = workspace.run(ties=True)
    assert all("[[C]]" in prompt for prompt in workspace.prompts())
    assert metric(results, "baseline_random").value == 0.5


def test_ties_is_pointed_out_where_it_cannot_take_effect(workspace):
    assert notes(workspace.sweep(benchmark=graded(), ties=True)) == [
        "ties has no effect: it is for judging pairs."
    ]
    assert notes(workspace.sweep(format="pandalm", ties=False)) == [
        "judge's format always offers a tie, whatever ties says."
    ]
