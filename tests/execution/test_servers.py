"""These tests run served models against a scripted server, on both executors."""

import pytest

import evalcluster
from evalcluster.cli import main
from tests.server import completion, refusal
from tests.support import metric

KEY = "sk-very-secret"


def keys(lab, server, *names, **more):
    model = {"base_url": server.url, "price": "0,1000", "max_tokens": 10, "api_key_env": "MY_KEY"}
    models = {name: model | {"path": name} for name in names}
    return lab.keys(()) | {"model": models} | more


def test_max_cost_holds_across_models_and_nothing_that_was_paid_for_is_lost(
    any_lab, server, monkeypatch, capsys
):
    lab = any_lab
    monkeypatch.setenv("MY_KEY", KEY)
    both = keys(lab, server, "one", "two")
    evalcluster.evaluate(action="plan", **both)
    assert "About $0.48 in all" in capsys.readouterr().out

    capped = evalcluster.evaluate(**both, max_cost=0.305)
    assert len(server.requests) == 30
    assert "max_cost" in capped.failures["two/pairs/pairwise"]
    assert metric(capped, "cost", model="one").value == pytest.approx(0.01)
    assert "24 of 24 judgments came with no probabilities" in capsys.readouterr().out

    assert evalcluster.evaluate(**both, max_cost=0.305).failures == {}
    assert len(server.requests) == 48


def test_a_key_reaches_its_server_and_no_output(any_lab, server, monkeypatch, capsys):
    lab = any_lab

    def answer(body):
        if body["model"] == "refused":
            return refusal(401, f"Incorrect API key: {KEY}")
        if "<3>" in body["messages"][0]["content"]:
            return refusal(400, f"Flagged, for {KEY}")
        return completion(tokens=[{"[[": 1}, {"A": 0.6, "B": 0.2}, {"]]": 1}])

    server.answer = answer
    monkeypatch.setenv("MY_KEY", KEY)
    results = evalcluster.evaluate(**keys(lab, server, "fine", "refused"))
    assert all(f"Bearer {KEY}" in request["headers"] for request in server.requests)
    assert "refused the key in MY_KEY" in results.failures["refused/pairs/pairwise"]
    assert set(results.judgments.query("not swapped").p_a.dropna().round(6)) == {0.75}

    files = [file for file in (lab.folder / "out").rglob("*") if file.is_file()]
    written = [file.read_bytes() for file in files if file.suffix != ".parquet"]
    shown = [capsys.readouterr(), lab.mlflow_runs(), results.judgments.to_csv(), results.failures]
    assert "Flagged, for ***" in shown[2]
    assert KEY not in repr([written, shown])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["max_cost=5"], "max_cost needs the price of m"),
        (["model.m.api_key_env=ABSENT_KEY"], "needs the key for 127.0.0.1 in ABSENT_KEY"),
        (["model.m.engine_args.concurrency=0"], "model.m.engine_args.concurrency=0"),
        (["model.m.kind=reward"], "no call for a reward"),
    ],
)
def test_a_mistake_is_found_before_any_request(
    server, arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main([f"api=m@{server.url}", "benchmark=demo_pairs", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert server.requests == []


@pytest.mark.parametrize(
    "where", ["lab", pytest.param("ray_lab", marks=[pytest.mark.ray, pytest.mark.long])]
)
def test_a_refresh_keeps_the_earlier_run_and_spares_local_models(
    where, request, server, monkeypatch
):
    lab = request.getfixturevalue(where)
    monkeypatch.setenv("MY_KEY", KEY)
    both = keys(lab, server, "served", limit=2)
    both["model"] |= lab.keys()["model"]
    evalcluster.evaluate(**both)
    lab.calls()
    server.answer = lambda body: completion("Changed. [[B]]")
    refreshed = evalcluster.evaluate(**both, refresh=True)
    assert (len(server.requests), lab.calls()) == (8, [])
    assert set(refreshed.judgments.query("model == 'served'").reply) == {"Changed. [[B]]"}
    assert "refresh=" not in refreshed.decisions.next_step[0]
    models = [run.data.tags.get("model") for run in lab.mlflow_runs()]
    assert models.count("served") == 2

    earlier = {"output_dir": lab.output_dir, "run": 1}
    evalcluster.evaluate(action="report", mlflow=lab.mlflow, **earlier)
    [page] = (file.read_text() for file in lab.output_dir.glob("*/1/report.html"))
    assert "[[A]]" in page
    assert "Changed." not in page
