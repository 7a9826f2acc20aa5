"""A rerun makes exactly the calls that are missing."""

import re

import pytest
from pandas.testing import assert_frame_equal

from evalcluster.execution.replay import ItemCallReplayer
from tests.support import metric, pairs, sums


def test_only_what_is_new_is_computed(lab):
    first = lab.run(limit=6)
    assert len(lab.calls()) == 12

    assert_frame_equal(lab.run(limit=6).metrics, first.metrics)
    assert lab.calls() == []

    grown = lab.run(["judge", "added"], limit=10)
    assert (len(lab.calls()), len(lab.calls("added"))) == (8, 20)
    assert len(grown.judgments) == 40

    assert_frame_equal(lab.run(limit=6).metrics, first.metrics)
    assert lab.calls() == []


def test_a_new_label_costs_nothing_and_new_text_costs_its_own_row(lab):
    before = metric(lab.run(), "accuracy").value
    assert (before, len(lab.calls())) == (21 / 24, 24)

    assert metric(lab.run(benchmark=pairs(mislabelled=1), seed=5), "accuracy").value == 19 / 24
    assert lab.calls() == []

    lab.run(benchmark=pairs(reworded=7))
    assert [call["n"] for call in lab.calls()] == [7, 7]


def test_a_new_template_keeps_the_answers_and_a_new_temperature_or_revision_does_not(lab):
    def kinds(**settings):
        lab.run({"judge": settings}, benchmark=sums(size=3))
        return sorted(call["kind"] for call in lab.calls())

    everything = ["Choose"] * 3 + ["Generate"] * 3
    assert kinds() == everything
    assert kinds(format={"_target_": "tests.scripted.Polite", "greeting": "Hi."}) == ["Choose"] * 3
    assert kinds(temperature=0.7).count("Generate") == 3
    assert kinds(revision="v2") == everything


def test_a_failed_row_is_counted_and_the_next_run_retries_it_alone(lab, capsys):
    lab.plant(**{"raise": [5]})
    first = lab.run()
    assert first.failures == {}
    assert list(first.judgments.query("status == 'error'").error) == [
        "RuntimeError: a passing fault"
    ]
    assert (metric(first, "accuracy").n, metric(first, "coverage").value) == (23, 23 / 24)
    assert "1 of 24 judgments failed" in capsys.readouterr().out
    assert len(lab.calls()) == 24

    lab.plant()
    assert metric(lab.run(), "coverage").value == 1
    assert [call["n"] for call in lab.calls()] == [5]


def test_one_pool_serves_all_of_a_models_cells_and_text_gives_the_same_verdicts(lab):
    results = lab.run({"judge": {}, "writer": {"verdict": "text"}}, benchmark=pairs() | sums())
    assert len(list((lab.folder / "judge").glob("*.jsonl"))) == 1  # Each engine has its own log.
    assert {call["kind"] for call in lab.calls("writer")} == {"Generate"}
    for model in ("judge", "writer"):
        found = {
            name: metric(results, name, model=model).value
            for name in ("accuracy", "first_slot_rate", "generation_accuracy", "over_acceptance")
        }
        assert list(found.values()) == pytest.approx([21 / 24, 15 / 24, 2 / 3, 1])
    assert metric(results, "accuracy", "subset=odd", model="judge").value == 1
    assert (lab.folder / "judge" / "closed").exists()


def test_two_names_for_one_model_share_its_calls(lab):
    results = lab.run({"judge": {}, "alias": {"path": str(lab.folder / "judge")}})
    assert (len(lab.calls()), len(results.judgments)) == (24, 48)


def test_an_oracle_model_grades_every_models_answers_in_a_later_stage(lab, capsys):
    keys = lab.keys(["one", "two"], benchmark=sums(), oracle="grader")
    keys |= {"model.grader": lab.model("grader") | {"replicas": 1}}
    lab.run(["one", "two"], **keys, action="plan")
    stages = r"Stage 1: one \(24 calls on \d+ cores?\), two \(24 calls on .*\)\nStage 2: grader"
    assert re.search(stages, capsys.readouterr().out)

    results = lab.run(["one", "two"], **keys)
    assert set(results.metrics.model) == {"one", "two"}
    assert metric(results, "generation_accuracy", model="two").value == pytest.approx(2 / 3)
    engines = len(list((lab.folder / "grader").glob("*.jsonl")))
    # Both models give the same answers, which are graded once.
    assert (len(lab.calls("grader")), engines) == (12, 1)


def test_a_large_cell_is_replayed_only_to_plan_it_and_to_read_it(lab, monkeypatch):
    def replays(**keys):
        played = []
        with monkeypatch.context() as patch:
            patch.setattr(
                ItemCallReplayer,
                "run",
                lambda self, run=ItemCallReplayer.run: played.append(1) or run(self),
            )
            results = lab.run(benchmark=pairs(size=300, **keys))
        assert (results.failures, len(results.judgments)) == ({}, 600)
        return len(played) // 300, len(lab.calls())

    assert replays() == (2, 600)
    assert replays() == (1, 0)
    assert replays(reworded=299) == (2, 2)
