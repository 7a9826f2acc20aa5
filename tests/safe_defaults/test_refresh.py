"""A refresh calls a served judge afresh, keeps its earlier replies, and never mixes the two."""

import json
from pathlib import Path

import pytest

import evalcluster
from evalcluster.actions import run
from evalcluster.reporting.terminal.decisions import print_warnings
from evalcluster.results import RunOutcome
from tests.safe_defaults.support import checks, contents, number_in, recorded, verdict
from tests.server import completion, refusal
from tests.support import metric


@pytest.fixture
def sweep(command, server, monkeypatch):
    """Return a function that runs a served judge, and gives how it ended and its number of calls.

    The first run has been made, and the judge has since turned from always right to always wrong.
    The runs stop before their page and MLflow, which take most of a run's time.
    """
    keys = [checks(10), f"api=m@{server.url}", "model.m.price=0,1000", "model.m.max_tokens=10"]
    monkeypatch.setattr(run.MlflowTracker, "start", lambda *_: None)
    monkeypatch.setattr(run, "publish", print_only)

    def once(*more):
        server.requests.clear()
        return command(*keys, *more), len(server.requests)

    server.answer = verdict
    once()
    server.answer = lambda body: verdict(body, right=False)
    return once


def print_only(console, report, store, folder, tracker, verbose):
    print_warnings(console, report, verbose)
    return RunOutcome(folder, folder, bool(report.result.failures), gate_failed=False)


def accuracy(**keys):
    return metric(evalcluster.load("runs/labels", **keys), "accuracy").value


def test_each_refresh_calls_afresh_and_later_runs_use_the_latest(sweep):
    assert (sweep()[1], accuracy()) == (0, 1)
    assert (sweep("refresh=true")[1], accuracy()) == (10, 0)
    assert sweep("refresh=true")[1] == 10
    ended, calls = sweep()
    assert (calls, accuracy(), accuracy(run=1)) == (0, 0, 1)
    assert "Only its replies since the refresh of" in ended.text


def test_a_plan_counts_the_new_calls_and_a_refused_refresh_displaces_nothing(sweep):
    before = contents("runs")
    assert "m (10 calls" in sweep("refresh=true", "action=plan")[0].text
    assert contents("runs") == before
    assert sweep("refresh=true", "model.m.price=0,1000000")[0].status == 2
    assert (sweep()[1], accuracy()) == (0, 1)


def test_a_refresh_that_ran_out_of_money_resumes_and_then_begins_anew(sweep):
    ended, calls = sweep("refresh=true", "max_cost=0.065")
    assert (ended.status, calls) == (1, 6)
    ended, calls = sweep("refresh=true", "max_cost=0.065")
    assert (ended.status, calls, accuracy()) == (0, 4, 0)
    assert "is resumed" in ended.text
    assert sweep("refresh=true")[1] == 10


@pytest.mark.parametrize(
    ("keys", "missing", "said"),
    [(["refresh=true"], 10, "is not resumed"), ([], 4, "since the unfinished refresh of")],
)
def test_an_unfinished_refresh_of_yesterday_does_not_pass_for_todays(sweep, keys, missing, said):
    sweep("refresh=true", "max_cost=0.065")
    file = Path("runs/labels/store/models.json")
    known = json.loads(file.read_text())
    for refresh in known["refreshes"].values():
        refresh["began"] -= 23 * 3600
    file.write_text(json.dumps(known))
    ended, calls = sweep(*keys)
    assert (calls, accuracy()) == (missing, 0)
    assert said in ended.text


def test_a_failed_call_neither_keeps_a_refresh_open_nor_gets_its_earlier_reply(sweep, server):
    wrong = server.answer
    server.answer = lambda body: refusal(400, "No.") if number_in(body) == 3 else wrong(body)
    assert "leave out refresh=true" in sweep("refresh=true")[0].text
    assert (sweep("refresh=true")[1], accuracy()) == (10, 0)
    server.answer = wrong
    assert (sweep()[1], accuracy()) == (1, 0)


def test_an_author_of_answers_is_not_refreshed(sweep, command, server):
    Path("qa.jsonl").write_text('{"question": "Capital of Norway?", "reference": "Oslo"}')
    server.answer = lambda body: completion("Oslo" if body["model"] == "w" else "[[PASS]]")
    keys = ["data=qa.jsonl", f"api=m@{server.url}", "answers_from=w", "model.w.path=w"]
    keys.append(f"model.w.base_url={server.url}")
    command(*keys)
    server.requests.clear()
    assert "w is no judge here" in command(*keys, "refresh=true").text
    assert [request["model"] for request in server.requests] == ["m"]


def test_a_refresh_of_nothing_is_refused(command):
    ended = command(recorded(), "recorded=own", "refresh=true")
    assert (ended.status, "this sweep has none" in ended.text) == (2, True)
