"""`action=export` and `require`."""

import csv
import json
import re

import pytest

import evalcluster
from evalcluster.cli import main
from evalcluster.plugins import Reply
from tests.support import graded, pairs
from tests.workspace import Workspace, scripted

TEMPLATE = "${oc.env:HOME} {{x}} https://me:pw@host {prompt}\n{rubric}\nResponse:\n{response}"


def export(workspace, **keys):
    evalcluster.evaluate(action="export", output_dir=workspace.folder, **keys)
    return workspace.folder / "export"


def test_an_exported_judge_makes_the_same_calls_whatever_the_next_sweep_says(
    workspace, tmp_path_factory
):
    files = [
        workspace.file("v1.txt", "{rubric} {prompt} Response: {response}"),
        workspace.file("v2.txt", TEMPLATE),
    ]
    keys = {
        "benchmark": graded(reference="gold"),
        "rubric": workspace.file("rubric.txt", "Be \\${x}."),
    }
    keys |= {"template": files, "scale": {"judge": [0, 7]}, "shots": 2}
    model = {"judge": {"temperature": 0.5, "max_tokens": 99, "verdict": "text"}}
    workspace.run(model, strategy="direct,reason+few_shot", **keys)
    asked = [
        r for _, r in workspace.asked if len(r.messages) > 1 and "oc.env" in r.messages[0].content
    ]
    folder = export(workspace, model="judge", template="v2.txt", strategy="few_shot+reason")

    again = Workspace(tmp_path_factory.mktemp("again"), config_dir=folder)
    again.run(
        (), model="judge", benchmark=graded(reference="gold"), strategy="safety", format="json"
    )
    assert len(asked) == 24
    assert {request for _, request in again.asked} == set(asked)
    assert (export(again) / "model/judge.yaml").read_text() == (
        folder / "model/judge.yaml"
    ).read_text()

    recipe = json.loads((folder / "judge.json").read_text())
    assert recipe["messages"][-1]["content"].startswith(
        "${oc.env:HOME} {x} https://me:pw@host {prompt}"
    )
    assert list(recipe["grammar"]["labels"]) == list("01234567")
    assert recipe["decoding"] == {"temperature": 0.5, "max_tokens": 99}


def test_with_no_choice_the_highest_is_exported_if_it_is_one_judge(workspace, capsys):
    replies = {"first": lambda r: Reply(probabilities=(0.9, 0.1)), "good": scripted}
    workspace.run(list(replies), reply=replies)
    assert [file.name for file in (export(workspace) / "model").iterdir()] == ["good.yaml"]

    wrong = {"flipped": pairs(size=1, mislabelled=0)["pairs"]}
    replies["first"] = lambda r: Reply(
        probabilities=(0.1, 0.9) if "A:\ngood" in r.messages[0].content else (0.9, 0.1)
    )
    workspace.run(
        {"first": {"revision": "2"}, "good": {}}, reply=replies, benchmark=pairs() | wrong
    )
    export(workspace)
    assert "No judge is exported. The best judge differs" in capsys.readouterr().out
    with pytest.raises(evalcluster.UsageError, match="Did you mean 'good'"):
        export(workspace, model="god")


def test_a_reward_model_comes_with_its_threshold(workspace):
    workspace.run({"reward": {"kind": "reward"}}, benchmark=graded(pass_fail=True))
    assert json.loads((export(workspace) / "reward.json").read_text())["passes_above"] == 3.5


def test_text_stays_text_in_a_spreadsheet(workspace):
    replies = ["=1+1", " @SUM(A1)", "-2+3", "+cmd", "\t=x", "-5", '한글,\n"x"']
    rows = [
        {"prompt": f"q{n}", "response": "r", "label": 1, "old": x} for n, x in enumerate(replies)
    ]
    workspace.run((), data=workspace.table(rows), recorded="old")
    file = export(workspace) / "judgments.csv"
    with file.open(encoding="utf-8-sig", newline="") as lines:
        found = {row["id"]: row["reply"] for row in csv.DictReader(lines)}
    assert [found[str(n + 1)] for n in range(7)] == [f"'{x}" for x in replies[:5]] + replies[5:]
    assert file.read_bytes().startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize(
    ("require", "unmet"),
    [
        ({"accuracy": {"min": 0.6}, "first_slot_rate": {"max": 0.8}}, []),
        ({"accuracy": {"min": 0.87}}, ["judge/pairs/pairwise: accuracy is 0.875 ["]),
        ({"first_slot_rate": {"max": 0.63}}, ["judge/pairs/pairwise: first_slot_rate is 0.625"]),
        ({"recovery": {"min": 0}}, ["recovery was not measured in any cell"]),
        ({"length_bias": {"max": 1}}, ["judge/pairs/pairwise: length_bias is undefined"]),
    ],
)
def test_a_gate_is_on_the_whole_interval_and_what_is_unmeasured_fails_it(workspace, require, unmet):
    found = workspace.run(benchmark=pairs(), require=require).unmet
    assert len(found) == len(unmet)
    assert all(map(str.startswith, found, unmet))


def test_a_failed_gate_is_status_3_and_a_report_can_take_another(workspace, tracking_uri, capsys):
    rows = [{"prompt": f"q{n}", "chosen": "a", "rejected": "b", "old": "A"} for n in range(40)]
    place = [f"output_dir={workspace.folder / 'out'}", f"mlflow.uri={tracking_uri}"]
    run = [f"data={workspace.table(rows)}", "recorded=old", *place]
    assert main([*run, "require.accuracy.min=0.99"]) == 3
    assert "The gate failed" in (workspace.folder / "out/report.html").read_text()
    assert main(["action=report", *place, "require.accuracy.min=0.9"]) == 0
    capsys.readouterr()
    for mistake, message in {"acuracy.min": "'accuracy'", "accuracy": "min, max"}.items():
        assert main([*run, f"require.{mistake}=0.5"]) == 2
        assert message in capsys.readouterr().err


def test_a_gate_fails_on_what_was_skipped_missing_or_left_out(workspace):
    def mostly_fails(request):
        return scripted(request) if "<1>" in request.messages[0].content else Reply(status="error")

    keys = {"mode": "pairwise", "data_dir": workspace.folder, "benchmark": pairs() | {"drop": {}}}
    models, bound = {"judge": {}, "reward": {"kind": "reward"}}, {"accuracy": {"min": 0}}
    assert workspace.run(models, reply=mostly_fails, require=bound, **keys).unmet == [
        "drop was not run.",
        "reward was not run on pairs.",
        "judge/pairs/pairwise: 91.7% of its rows have no verdict (error). "
        "To allow for such rows, set require.error_rate.max.",
    ]
    assert workspace.run(reply=mostly_fails, require=bound | {"coverage": {"min": 0}}).unmet == []


def test_a_judge_that_skips_the_hard_items_is_not_the_highest(workspace):
    def judge(wrong, skipped=()):
        def reply(request):
            n = int(re.search(r"<(\d+)>", prompt := request.messages[0].content)[1])
            first = ("A:\ngood" in prompt) != (n in wrong)
            return Reply(
                status="too_long" if n in skipped else "ok", probabilities=(first, 1 - first)
            )

        return reply

    replies = {"short": judge(range(12), skipped=range(100, 200)), "long": judge(range(150, 200))}
    workspace.run(list(replies), reply=replies, benchmark=pairs(size=200))
    assert "short is not a candidate, because its score leaves out 50.0%" in workspace.printed()
    assert workspace.run_report.decisions[0].decision.ranking.cells == workspace.outcome.cells[1:]
