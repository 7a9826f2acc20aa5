"""These tests cover `action=check`, which tries a sweep on a few items."""

import re

from evalcluster.cli import main
from tests.server import completion
from tests.support import pairs, sums


def test_a_sound_sweep_passes_with_a_forecast_and_its_calls_are_kept(any_lab, capsys):
    lab, keys = any_lab, {"benchmark": pairs(size=1000)}
    priced = {"judge": {"price": {"input": 100, "output": 0}}}
    lab.plant(warnings=["It is slow."])
    assert lab.run(priced, action="check", max_cost=5, **keys) == []
    tried, text = len(lab.calls()), " ".join(capsys.readouterr().out.split())
    assert 16 <= tried < 2000
    assert "ok benchmark pairs: It has 1,000 items to judge." in text
    assert "warning model judge: It is slow." in text
    assert text.count("It is slow.") == 1
    # Each scripted call reports 0.25 s and 10 tokens.
    left = 2000 - tried
    assert f"remaining {left:,} calls should take about {left * 0.25 / 60:.0f} minutes" in text
    assert f"should cost about ${left * 10 * 100 / 1e6:.2f}" in text
    assert not (lab.output_dir / "report.html").exists()

    lab.run(priced, max_cost=5, executor="local", **keys)
    assert len(lab.calls()) == left
    assert capsys.readouterr().out.count("judge: It is slow.") == 1


def test_each_fault_gets_a_line_and_the_sound_models_are_still_tried(
    lab, server, capsys, monkeypatch
):
    monkeypatch.delenv("SOME_KEY", raising=False)
    server.answer = lambda body: completion("I would rather not say.")
    served = {"engine": "openai", "path": "m", "base_url": server.url, "replicas": None}
    lab.plant("broken", loading="raise")
    lab.plant("narrow", window=10**6)
    models = {
        "broken": {},
        "narrow": {"max_length": 4096},
        "absent": {"engine": "transformers", "path": str(lab.folder / "nowhere")},
        "keyless": served | {"path": "other", "api_key_env": "SOME_KEY"},
        "rambling": served,
        "sound": {},
    }
    benchmarks = pairs() | {"squad_v2": {"_target_": "evalcluster.benchmarks.squad.Squad"}}
    keys = {"benchmark": benchmarks, "data_dir": lab.folder, "action": "check"}
    (lab.folder / "squad_v2").mkdir()
    problems = lab.run(models, **keys)
    expected = {
        "benchmark squad_v2": "It did not load",
        "model broken": "no such weights",
        "model narrow": "Raise model.narrow.max_length",
        "model absent": "nowhere",
        "model keyless": "in SOME_KEY",
        "model rambling": "no verdict that can be read",
    }
    found = dict(problem.split(": ", 1) for problem in problems)
    assert found.keys() == expected.keys()
    for subject, words in expected.items():
        assert words in found[subject]
    assert re.search(r"^ok +model sound: It loaded", capsys.readouterr().out, re.M)


def test_the_longest_prompt_is_always_tried(lab):
    lab.run(action="check", benchmark=pairs(size=500, reworded=77))
    assert 77 in {call["n"] for call in lab.calls()}


def test_a_model_that_waits_on_a_failed_one_is_not_called_sound(lab, capsys):
    lab.plant("author", loading="raise")
    keys = {"benchmark": sums(), "answers_from": "author", "action": "check"}
    assert main(lab.arguments(["author", "judge"], **keys)) == 1
    assert re.search(r"^warning +model judge: It was not tried", capsys.readouterr().out, re.M)


def test_a_tracking_store_that_cannot_be_opened_is_a_problem(lab):
    [problem] = lab.run(action="check", mlflow={"uri": "databricks"})
    assert problem.startswith("MLflow: ")
    assert "mlflow.experiment=/Users/" in problem
