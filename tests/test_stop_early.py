"""These tests check `stop_early` through whole runs: the calls, the conclusions and resuming."""

import dataclasses
import random
import re
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import evalcluster
from evalcluster.actions.race.standing import RaceStanding
from evalcluster.cli import main
from evalcluster.errors import UsageError
from evalcluster.execution import turns
from evalcluster.plan.notes import notes
from evalcluster.plugins import Benchmark, EngineTraits, Item
from tests.analysis.recorded_judges import Data, decision, detail, states
from tests.scripted import ScriptedApi, text_of
from tests.server import completion
from tests.support import metric, sums


@dataclass(frozen=True, kw_only=True)
class Checked(Benchmark):
    size: int = 400
    labelled: int = 10**6

    def load(self, folder):
        for n in range(self.size):
            label = ("fail", "pass")[n % 2] if n < self.labelled else None
            response = f"<{n}> is worth {1 + 4 * (n % 2)}"
            yield Item(id=str(n), prompt=f"Task {n}", responses=(response,), label=label)


def is_right(name, n, seed=0):
    """A judge such as `j85` is right 85% of the time."""
    return random.Random(f"{seed} {name} {n}").random() < int(name[1:]) / 100


class ByName(ScriptedApi):
    async def reply(self, request):
        reply, n = await super().reply(request), int(re.search(r"<(\d+)>", text_of(request))[1])
        turned = dataclasses.replace(reply, probabilities=reply.probabilities[::-1])
        return reply if is_right(self.model.name, n) else turned


class Loaded(ByName):
    """This engine notes each of its loads, and takes a moment for each call."""

    traits = EngineTraits(holds_model=True, uses_gpu=False)

    def __init__(self, model):
        super().__init__(model)
        with (self.folder / "loads").open("a") as file:
            file.write("x")

    async def reply(self, request):
        time.sleep(0.002)
        return await super().reply(request)


JUDGES = ("j92", "j70", "j50")


def keys(lab, names=JUDGES, engine="ByName", size=400, labelled=10**6, settings=None, **more):
    models = dict.fromkeys(names, {"engine": f"{__name__}.{engine}"} | (settings or {}))
    data = {"checked": {"_target_": f"{__name__}.Checked", "size": size, "labelled": labelled}}
    return lab.keys(models, **{"benchmark": data, "stop_early": True} | more)


def calls(lab, names=JUDGES):
    return [len(lab.calls(name)) for name in names]


def recorded(lab, table, judges, **more):
    """Race the judges whose outputs are in a table's columns."""
    common = {name: lab.keys()[name] for name in ("output_dir", "mlflow")}
    return evalcluster.evaluate(data=table, recorded=list(judges), stop_early=True, **common | more)


def judged(results):
    return results.judgments.groupby("model").id.nunique().to_dict()


def test_losers_get_no_more_calls_and_a_plain_run_makes_only_the_rest(lab, capsys):
    raced = evalcluster.evaluate(**keys(lab))
    made = calls(lab)
    assert made == [judged(raced)[name] for name in JUDGES]
    assert 400 > made[0] >= made[1] >= made[2]
    assert (decision(raced).model, decision(raced).decision) == ("j92", "use")
    assert states(raced, "stopped_early") == {
        "j92": "no_problem_found",
        "j70": "problem",
        "j50": "problem",
    }
    why = detail(raced, "j50", "stopped_early")
    assert f"dropped after {made[2]} of the 400 items" in why
    assert f"behind j92 on those items. That saved {400 - made[2]} calls." in why
    assert f"That saved {1200 - sum(made):,} calls." in decision(raced).reason
    assert "j50 (partial)" in capsys.readouterr().out
    assert "j50 (partial)" in (lab.output_dir / "report.html").read_text()

    reported = evalcluster.evaluate(action="report", output_dir=lab.output_dir, mlflow=lab.mlflow)
    for table in ("metrics", "comparisons", "checks"):
        assert_frame_equal(getattr(reported, table), getattr(raced, table))

    whole = evalcluster.evaluate(**keys(lab, stop_early=False))
    assert calls(lab) == [400 - count for count in made]
    assert (decision(whole).model, states(whole, "stopped_early")) == ("j92", {})


def test_a_race_that_was_killed_ends_in_the_same_way_and_repeats_no_call(lab, monkeypatch):
    clean = evalcluster.evaluate(**keys(lab, output_dir=lab.folder / "clean"))
    needed, end_round = calls(lab), RaceStanding.end_round

    def killed(race, failures):
        if race.round == 2:
            raise KeyboardInterrupt
        return end_round(race, failures)

    with monkeypatch.context() as patch:
        patch.setattr(RaceStanding, "end_round", killed)
        with pytest.raises(KeyboardInterrupt):
            evalcluster.evaluate(**keys(lab))
    resumed = evalcluster.evaluate(**keys(lab))
    assert calls(lab) == needed
    assert_frame_equal(resumed.checks, clean.checks)
    assert_frame_equal(*(x.metrics.query("metric != 'seconds'") for x in (resumed, clean)))


def test_a_spent_budget_names_no_winner_and_the_race_then_resumes(lab):
    priced = {"price": {"input": 1000, "output": 1000}}
    stopped = evalcluster.evaluate(**keys(lab, settings=priced, max_cost=0.5))
    assert stopped.failures
    assert decision(stopped).decision == "undecided"
    resumed = evalcluster.evaluate(**keys(lab, settings=priced, max_cost=1000))
    assert (resumed.failures, decision(resumed).model) == ({}, "j92")
    assert calls(lab) == [judged(resumed)[name] for name in JUDGES]


def test_a_judge_whose_only_rival_failed_is_not_said_to_have_won(lab):
    lab.plant("j70", loading="raise")
    results = evalcluster.evaluate(**keys(lab, JUDGES[:2], size=60))
    assert (calls(lab, JUDGES[:1]), states(results, "stopped_early")) == ([60], {})


def test_loaded_models_work_ahead_in_a_few_turns_and_the_result_is_the_same(any_lab, monkeypatch):
    monkeypatch.setattr(turns, "WORK_PER_LOAD", 0)
    names, size = ("j92", "j78"), 1500
    local = {"output_dir": any_lab.folder / "served", "executor": "local"}
    served = evalcluster.evaluate(**keys(any_lab, names, size=size, **local))
    calls(any_lab, names)
    loaded = evalcluster.evaluate(**keys(any_lab, names, "Loaded", size))
    assert judged(loaded) == judged(served)
    assert max(judged(loaded).values()) > 60  # That takes over three rounds.
    assert max(len((any_lab.folder / name / "loads").read_text()) for name in names) <= 2
    assert max(calls(any_lab, names)) < size


def test_a_model_that_is_slow_to_load_is_loaded_once(lab, monkeypatch):
    monkeypatch.setattr(turns, "WORK_PER_LOAD", 10**6)
    results = evalcluster.evaluate(**keys(lab, engine="Loaded", size=200))
    assert [(lab.folder / name / "loads").read_text() for name in JUDGES] == ["x"] * 3
    assert "saved" not in detail(results, "j50", "stopped_early")


@pytest.mark.parametrize(("unlabelled", "seen"), [("all", 300), ("winner", 300), ("none", 200)])
def test_those_left_go_on_to_the_unlabelled_rows(lab, unlabelled, seen):
    results = evalcluster.evaluate(**keys(lab, size=300, labelled=200, unlabelled=unlabelled))
    first, *others = calls(lab)
    assert (first, decision(results).model) == (seen, "j92")
    assert max(others) < 200


def test_probes_stop_with_their_judge(lab):
    results = evalcluster.evaluate(**keys(lab, ("j92", "j50"), size=200, probes="verbosity"))
    counts = results.judgments.groupby(["model", "variant"]).id.nunique()["j50"]
    assert (len(counts), counts.nunique()) == (3, 1)
    assert counts.max() < 200


def test_each_criterion_and_ratings_have_a_race_of_their_own(lab, capsys):
    passes, ratings = Data("pass_fail", 600), Data("ratings", 600, seed=1)
    table = passes.frame(
        right=passes.output(passes.quality),
        a_right=passes.judge(0.2),
        b_right=passes.judge(3),
        good=ratings.quality,
        a_good=ratings.judge(3),
        b_good=10 * ratings.judge(0.4),
    ).drop(columns="label")
    results = recorded(lab, table, "ab", criteria=["right", "good"])
    assert dict(results.decisions[["criterion", "model"]].values) == {"right": "a", "good": "b"}
    dropped = results.checks.query("check == 'stopped_early' and state == 'problem'")
    assert dict(dropped[["criterion", "model"]].values) == {"right": "b", "good": "a"}
    assert results.judgments.groupby(["criterion", "model"]).size().max() < 600
    assert "partial: " in capsys.readouterr().out


def test_the_best_of_useless_judges_is_not_recommended(lab):
    data = Data(size=1500)
    judges = {"coin": data.right_on(0.5), "worse": data.right_on(0.25)}
    results = recorded(lab, data.frame(**judges), judges)
    assert states(results, "stopped_early")["worse"] == "problem"
    assert decision(results).decision == "use_none"


def test_a_judge_with_missing_replies_knocks_nobody_out(lab):
    data = Data("ratings", 300)
    gaps = np.where(data.random.random(300) < 0.4, None, data.judge(0.05))
    results = recorded(lab, data.frame(gaps=gaps, whole=data.judge(1)), ["gaps", "whole"])
    assert states(results, "stopped_early") == {}


def test_the_winner_goes_on_until_it_is_shown_to_meet_the_gate(lab):
    data = Data(size=1500)
    judges = {"good": data.right_on(0.92), "poor": data.right_on(0.5)}
    free = judged(recorded(lab, data.frame(**judges), judges))["good"]
    gated = recorded(lab, data.frame(**judges), judges, require={"accuracy": {"min": 0.87}})
    assert free < judged(gated)["good"] < 1500
    assert decision(gated).model == "good"


def test_judges_within_the_margin_stop_together_and_one_is_chosen(lab):
    data = Data(size=2000)
    judges = {"a": data.right_on(0.9), "b": data.right_on(0.9)}
    results = recorded(lab, data.frame(**judges), judges, margin=0.08)
    assert judged(results)["a"] == judged(results)["b"] < 2000
    assert decision(results).decision == "use"
    assert "within your margin of each other, 8.0 points" in decision(results).reason


def test_systems_are_compared_on_all_the_labels(lab, capsys):
    data = Data("pass_fail", 600)
    authors = {"author": np.where(data.quality + data.random.normal(size=600) > 0, "v1", "v2")}
    judges = {"good": data.judge(0.3), "poor": data.judge(9)}
    results = recorded(lab, data.frame(**judges, **authors), judges)
    assert judged(results)["poor"] < judged(results)["good"] == 600
    assert set(results.systems.model.dropna()) == {"good"}
    assert "v1 is better than v2." in capsys.readouterr().out


def test_a_judge_that_fails_the_gate_does_not_knock_out_one_that_meets_it(lab):
    data = Data("pass_fail", 1000)
    judges = {"lenient": data.output(data.quality + 0.2), "strict": data.output(data.quality - 0.7)}
    gate = {"require": {"over_acceptance": {"max": 0.1}}}
    assert decision(recorded(lab, data.frame(**judges), judges, **gate)).model == "strict"

    assert decision(recorded(lab, data.frame(**judges), judges)).model == "lenient"
    later = evalcluster.evaluate(action="report", output_dir=lab.output_dir, **gate)
    assert decision(later).decision == "undecided"
    assert "stop_early" in decision(later).next_step


def test_the_winner_goes_on_to_a_rare_slice_on_which_it_fails(lab):
    data = Data(size=1500)
    is_rare = np.arange(1500) % 100 == 0
    good = np.where(is_rare, data.output(-data.quality), data.right_on(0.97))
    table = data.frame(good=good, poor=data.judge(9), subset=np.where(is_rare, "legal", "usual"))
    assert states(recorded(lab, table, ["good", "poor"]), "slices") == {"good": "problem"}


def test_rare_low_ratings_are_waited_for(lab):
    data = Data("ratings", 1200)
    style, is_harmful = data.random.integers(8, 11, 1200), np.arange(1200) % 33 == 0
    data.quality = np.where(is_harmful, 1.0, style)
    judges = {"style": style + data.random.normal(0, 0.3, 1200), "safety": data.judge(1.1)}
    for seed in range(2):
        assert decision(recorded(lab, data.frame(**judges), judges, seed=seed)).model == "safety"


def test_a_winner_is_not_stopped_before_it_is_known_to_leave_out_few_rows(lab):
    data = Data("ratings", 600)
    gaps = np.where(np.arange(600) % 17 == 0, None, data.judge(0.1))
    for seed in range(2):
        table = data.frame(gaps=gaps, whole=data.judge(1))
        assert decision(recorded(lab, table, ["gaps", "whole"], seed=seed)).model != "gaps"


def test_the_keys_are_refused_or_pointed_out_where_they_can_have_no_effect(lab, workspace):
    def note(*models, **settings):
        return " ".join(notes(workspace.sweep(*models, **settings)))

    two = ("a", "b")
    assert "all fit in the first round" in note(two, stop_early=True)
    assert "a race needs two judges" in note(stop_early=True)
    assert "its items are questions" in note(two, stop_early=True, benchmark=sums())
    assert "margin has no effect" in note(two, margin=0.05)
    with pytest.raises(UsageError, match="stop_early cannot be used with baseline"):
        evalcluster.evaluate(**keys(lab, baseline=lab.folder))
    table = Data().frame(a="A", b="B").drop(columns="label")
    with pytest.raises(UsageError, match="calls every judge on every row"):
        recorded(lab, table, two, action="label", label_for="choose", budget=10)


@pytest.mark.long
def test_eight_served_judges_take_at_most_a_quarter_of_the_requests(lab, server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", lab.mlflow["uri"])
    names, shares, chosen = [f"j{n}" for n in range(90, 50, -5)], [], Counter()
    Data("pass_fail", 2000).frame().assign(
        response=[f"<{n}>" for n in range(2000)], label=["fail", "pass"] * 1000
    ).to_csv("labels.csv", index=False)
    for seed in range(20):

        def answer(body, seed=seed):
            n = int(re.search(r"<(\d+)>", str(body["messages"]))[1])
            passes = is_right(body["model"], n, seed) == n % 2
            return completion("[[PASS]]" if passes else "[[FAIL]]")

        server.answer, server.requests = answer, []
        judges = ",".join(f"{name}@{server.url}" for name in names)
        command = ["data=labels.csv", f"api={judges}", f"seed={seed}", f"name=seed{seed}"]
        assert main([*command, "stop_early=true", "executor=local"]) == 0
        shares.append(len(server.requests) / (8 * 2000))
        chosen[decision(evalcluster.load(f"runs/seed{seed}")).model] += 1
    print(f"The races took {np.mean(shares):.1%} of the requests, and chose {dict(chosen)}.")
    assert np.mean(shares) <= 0.25
    assert chosen["j90"] >= 19


@pytest.mark.long
def test_intervals_hold_although_judges_stop_on_their_luck(lab):
    truth, covered, paired = {"a": 0.85, "b": 0.75, "c": 0.6}, [], []
    for seed in range(120):
        data = Data(size=600, seed=seed)
        judges = {
            name: data.output(np.where(data.random.random(600) < rate, 1, -1) * data.quality)
            for name, rate in truth.items()
        }
        results = recorded(lab, data.frame(**judges), judges, seed=seed, output_dir=f"run{seed}")
        found = {name: metric(results, "accuracy", model=name) for name in truth}
        covered.append([found[name].low <= truth[name] <= found[name].high for name in truth])
        for row in results.comparisons.query("metric == 'accuracy'").itertuples():
            paired.append(row.low <= truth[row.model] - truth[row.other_model] <= row.high)
    print(f"The intervals covered {np.mean(covered, axis=0)}, and {np.mean(paired):.1%} of leads.")
    assert min(*np.mean(covered, axis=0), np.mean(paired)) >= 0.93
