"""These tests check the key `unlabelled`, with which only the winner judges the unlabelled rows."""

import dataclasses
import re
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

import evalcluster
from evalcluster.analysis.winners import winning_decisions
from evalcluster.errors import UsageError
from evalcluster.execution import completion
from evalcluster.plan.notes import notes
from evalcluster.plugins import Benchmark, Item
from tests.scripted import ScriptedApi, text_of
from tests.support import metric, pairs, sums


@dataclass(frozen=True, kw_only=True)
class Logs(Benchmark):
    size: int = 100
    labelled: int = 60
    set_size: int = 1
    #: The tasks are numbered from here.
    offset: int = 0

    def load(self, folder):
        for n in range(self.size):
            good = n % 2
            yield Item(
                id=str(n),
                prompt=f"Task {self.offset + n // self.set_size}",
                responses=(f"<{self.offset + n}> is worth {1 + 4 * good}",),
                label=("fail", "pass")[good] if n < self.labelled else None,
            )


class ByName(ScriptedApi):
    """Of the first 1,000 tasks, `good` gets all right and `fair` two in three. Then they swap."""

    async def reply(self, request):
        reply, n = await super().reply(request), int(re.search(r"<(\d+)>", text_of(request))[1])
        name = {"good": "fair", "fair": "good"}.get(self.model.name) if n >= 1000 else None
        wrong = {"good": False, "fair": n % 3 == 0, "coin": n % 4 < 2}[name or self.model.name]
        if wrong and reply.text:
            return dataclasses.replace(
                reply, text="[[FAIL]]" if "PASS" in reply.text else "[[PASS]]"
            )
        return (
            dataclasses.replace(reply, probabilities=reply.probabilities[::-1]) if wrong else reply
        )


def logs(name="logs", **settings):
    return {name: {"_target_": f"{__name__}.Logs", **settings}}


def keys(lab, *names, price=None, **more):
    settings = {"engine": f"{__name__}.ByName"} | ({"price": price} if price else {})
    models = dict.fromkeys(names or ("good", "fair"), settings)
    return lab.keys(models, **{"benchmark": logs(), "unlabelled": "winner"} | more)


def calls(lab, *names):
    return [len(lab.calls(name)) for name in names or ("good", "fair")]


def printed(capsys):
    captured = capsys.readouterr()
    return " ".join((captured.out + captured.err).split())


def test_each_benchmark_pays_only_for_its_own_winner(any_lab):
    both = logs() | logs("other", offset=1000, size=80)
    results = evalcluster.evaluate(**keys(any_lab, benchmark=both))
    assert calls(any_lab) == [100 + 60, 60 + 80]
    assert results.judgments.groupby(["benchmark", "model"]).size().tolist() == [60, 100, 80, 60]
    assert results.decisions.model.tolist() == ["good", "fair"]
    assert "Only fair was called on the 20 unlabelled items." in results.decisions.reason[1]
    assert "missing" not in results.decisions.reason[1]
    assert set(results.comparisons.query("metric == 'accuracy'").n) == {60}


def test_none_leads_to_winner_which_is_resumed_reported_and_exported(lab, monkeypatch, capsys):
    monkeypatch.setattr(completion, "FEWEST_ITEMS", 1)
    gate = {"require": {"coverage": {"min": 0.9}}}
    [decision] = evalcluster.evaluate(**keys(lab, unlabelled="none")).decisions.itertuples()
    assert calls(lab) == [60, 60]
    assert "unlabelled='winner'" in decision.next_step
    assert "No judge was called on the 40 unlabelled items." in decision.reason

    lab.plant("good", fatal=[90])
    stopped = evalcluster.evaluate(**keys(lab))
    assert list(stopped.failures) == ["good/logs/pointwise on the unlabelled items"]
    assert stopped.decisions.model.tolist() == ["good"]
    assert "did not finish" in stopped.decisions.reason[0]
    runs = len(lab.mlflow_runs())

    lab.plant("good")
    capsys.readouterr()
    results = evalcluster.evaluate(**keys(lab, baseline=lab.output_dir, **gate))
    assert "The gate passed" in printed(capsys)
    assert not results.failures
    assert calls(lab, "fair") == [0]
    assert results.judgments.groupby("model").size().to_dict() == {"fair": 60, "good": 100}
    assert metric(results, "accuracy_drift", model="good").value == 0
    assert len(lab.mlflow_runs()) == runs

    again = evalcluster.evaluate(action="report", output_dir=lab.output_dir, mlflow=lab.mlflow)
    assert again.decisions.equals(results.decisions)
    evalcluster.evaluate(action="export", output_dir=lab.output_dir)
    assert "Exported good" in printed(capsys)


def test_nothing_more_is_paid_for_a_useless_judge(lab):
    results = evalcluster.evaluate(**keys(lab, "coin", benchmark=logs(size=640, labelled=600)))
    assert calls(lab, "coin") == [600]
    assert "on the 40 unlabelled items, since none is to be used." in results.decisions.reason[0]


def test_the_judge_in_front_is_used_while_undecided_and_probes_stay_on_labelled_rows(lab):
    settings = keys(lab, benchmark=logs(size=20, labelled=4), probes="verbosity")
    results = evalcluster.evaluate(**settings)
    assert results.decisions.decision.tolist() == ["undecided"]
    assert "since it is in front, though that is not settled" in results.decisions.reason[0]
    sizes = results.judgments.groupby(["model", "variant"]).size()
    assert sizes.pop(("good", "")) == 20
    assert set(sizes) == {4}


def test_max_cost_covers_both_steps(lab):
    # Each call costs a cent, and is estimated at about five.
    settings = keys(lab, price="1000,0", benchmark=logs(size=300))
    with pytest.raises(UsageError, match="if the dearest judge won"):
        evalcluster.evaluate(**settings)
    assert calls(lab) == [0, 0]
    results = evalcluster.evaluate(**settings, max_cost=2.5)
    assert 120 < sum(calls(lab)) <= 250
    assert "max_cost" in results.failures["good/logs/pointwise on the unlabelled items"]
    assert results.decisions.model.tolist() == ["good"]


def test_the_plan_shows_both_steps_or_the_saving(lab, capsys):
    settings = keys(lab, price="2,0", benchmark=logs(size=300), action="plan")
    evalcluster.evaluate(**settings)
    text = printed(capsys)
    assert "labelled items, in the 120 calls (about $0.01) above." in text
    assert re.search(r"If fair/logs/pointwise wins, that takes 240 calls \(about \$0.0\d\)", text)
    assert "Both steps together take at most 360 calls" in text
    evalcluster.evaluate(**settings | {"unlabelled": "all"})
    assert "That would save at least 240 calls" in printed(capsys)


def test_a_part_of_a_candidate_set_does_not_pass_for_a_set(workspace):
    benchmark = logs(size=40, labelled=19, set_size=4)
    for mode in ("pointwise", "pairwise"):
        some, every = (
            workspace.run(benchmark=benchmark, mode=mode, unlabelled=policy)
            for policy in ("none", "all")
        )
        assert len(some.judgments) < len(every.judgments) / 2
        assert metric(some, "top1").n == metric(every, "top1").n == 4


def test_prompts_and_limit_are_the_same_whatever_is_judged(workspace):
    settings = {"benchmark": logs(), "strategy": "few_shot", "limit": 30}
    some = workspace.run(unlabelled="none", **settings).judgments
    every = workspace.run(**settings).judgments
    assert some.id.tolist() == every.id[every.label.notna()].tolist()
    assert len(workspace.asked) == len(every) - len(some) > 0


def test_the_key_is_refused_or_pointed_out_where_it_can_have_no_effect(workspace):
    with pytest.raises(UsageError, match="none of the 100 items of logs has a label"):
        workspace.sweep(benchmark=logs(labelled=0), unlabelled="winner")
    with pytest.raises(UsageError, match="mode pairwise cannot run on those of logs"):
        workspace.sweep(benchmark=logs(labelled=1, set_size=2), mode="pairwise", unlabelled="none")
    found = " ".join(notes(workspace.sweep(benchmark=pairs() | sums(), unlabelled="none")))
    assert "no effect on pairs: every item has a label" in found
    assert "no effect on sums: its items are questions" in found


def test_a_recorded_judge_keeps_every_row(workspace):
    words = ("fail", "pass")
    data = workspace.table(
        {"prompt": f"<{n}>", "response": "good", "old": words[n % 2]}
        | ({"label": words[n % 2]} if n < 40 else {})
        for n in range(60)
    )
    results = workspace.run(data=data, recorded="old", unlabelled="winner")
    assert results.judgments.groupby("model").size().to_dict() == {"judge": 40, "old": 60}
    assert "since old is recorded" in results.decisions.reason[0]
    alone = workspace.sweep((), data=data, recorded="old", unlabelled="winner")
    assert "its judges are all recorded" in " ".join(notes(alone))


@pytest.mark.parametrize(("for_systems", "winner"), [("b", "b"), (None, "a")])
def test_the_judge_for_ranking_systems_wins_if_there_is_one(for_systems, winner):
    chosen = {"judge": "a", "best_of_n": "c", "rank_systems": for_systems}
    decisions = [SimpleNamespace(benchmark="x", purpose=p, chosen=c) for p, c in chosen.items()]
    assert winning_decisions(decisions)["x"].chosen == winner
