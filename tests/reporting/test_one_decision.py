"""These tests check that every output shows a run's one decision, and that its next step works."""

import shlex

import numpy as np
import pandas as pd
import pytest

import evalcluster
from evalcluster.cli import main
from evalcluster.config.command import python_call, with_setting
from tests.analysis.recorded_judges import Data, decision
from tests.support import pairs


@pytest.fixture
def labels(tmp_path, monkeypatch, tracking_uri):
    """Write labels.csv, in which the scripted judge of `lab` is right seven times in eight."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
    data = Data(size=200)
    good = data.judge(0) == "A"
    texts = {
        "prompt": [f"<{n}>" for n in range(200)],
        "response_a": np.where(good, "good", "poor"),
        "response_b": np.where(good, "poor", "good"),
    }
    judges = {"sound": data.judge(0.1), "coin": data.judge(50), "dice": data.judge(50)}
    data.frame(**texts, **judges).to_csv("labels.csv", index=False)


def printed(capfd):
    return " ".join(capfd.readouterr().out.split())


def follow(next_step):
    program, *arguments = shlex.split(next_step)
    assert program == "evalcluster"
    assert main(arguments) == 0


@pytest.mark.usefixtures("labels")
def test_every_output_shows_the_same_decision(lab, capfd):
    keys = [
        "data=labels.csv",
        "recorded=coin,sound",
        f"mlflow.experiment={lab.mlflow['experiment']}",
    ]
    assert main(keys) == 0
    lines = capfd.readouterr().out.splitlines()
    assert len(lines) < 25
    assert lines[-1] == "The report is runs/labels/report.html"
    results = evalcluster.load("runs/labels")
    found = decision(results)
    assert (found.decision, found.model, found.mode) == ("use", "sound", "pairwise")
    opening = found.reason.partition(" [")[0]
    assert opening.startswith("Use sound. sound is right")

    assert opening in " ".join(lines)
    assert f"  {found.next_step}" in lines
    page = (results.output_dir / "report.html").read_text()
    for shown in (page, repr(results), results._repr_html_()):
        assert "Use sound." in shown
        assert found.next_step in shown
    tags = {run.info.run_name: run.data.tags for run in lab.mlflow_runs()}
    assert tags["labels"]["decision/labels/judge"] == "use"
    assert tags["labels"]["decision/labels/judge/reason"] == found.reason
    assert tags["sound/labels/pairwise"]["decision/judge"] == "use"
    assert tags["coin/labels/pairwise"]["decision/judge"] == "not_chosen"

    follow(found.next_step)
    assert opening in printed(capfd)
    assert decision_in_export("runs/labels") == (found.decision, found.reason, found.next_step)

    assert main(["action=report", "name=labels", "verbose=true", "require.accuracy.min=0.99"]) == 3
    text = printed(capfd)
    assert "The baseline accuracy is" in text
    assert "Use none of these judges." in text
    assert decision(evalcluster.load("runs/labels")).decision == "use_none"


def decision_in_export(folder):
    [row] = pd.read_csv(f"{folder}/export/decisions.csv").itertuples()
    return row.decision, row.reason, row.next_step


@pytest.mark.usefixtures("labels")
def test_the_next_steps_lead_from_too_few_rows_to_an_exported_judge(lab):
    own = [a for a in lab.arguments() if not a.startswith("benchmark")]
    assert main([*own, "data=labels.csv", "limit=4"]) == 0
    first = decision(evalcluster.load(lab.output_dir))
    assert first.decision == "undecided"
    follow(first.next_step)
    second = decision(evalcluster.load(lab.output_dir))
    assert second.decision == "use_with_care"
    follow(second.next_step)
    assert (lab.output_dir / "export/model/judge.yaml").exists()


@pytest.mark.usefixtures("labels")
def test_of_useless_judges_only_one_that_is_named_is_exported_and_with_a_warning(lab, capfd):
    results = lab.run(["a", "b"], benchmark=pairs(size=60))  # The shorter response is right.
    assert decision(results).decision == "use_none"
    export = ["action=export", f"output_dir={lab.output_dir}"]
    assert main(export) == 0
    assert "No judge is exported. The decision is to use none" in printed(capfd)
    assert not (lab.output_dir / "export/model").exists()
    assert main([*export, "model=b"]) == 0
    assert "does not recommend the exported judge" in printed(capfd)
    assert (lab.output_dir / "export/model/b.yaml").exists()


def test_a_name_stays_text_in_a_notebook(workspace):
    data = Data()
    results = data.run(workspace, {"j": data.judge(0.2)})
    results.decisions.loc[0, "reason"] = "Use <script>\x1b[2J."
    assert "<script>" not in results._repr_html_()
    assert "\x1b" not in repr(results)


def test_a_setting_is_replaced_in_a_command_of_either_kind():
    command = "evalcluster 'data=my file.csv' limit=4"
    assert with_setting(command, "limit", 9) == "evalcluster 'data=my file.csv' limit=9"
    dotted = with_setting(python_call({"model.a.price": 1}), "limit", 9)
    assert dotted == "evalcluster.evaluate(**{'model.a.price': 1}, limit=9)"
    call = python_call({"limit": 4, "model": {"a": {"price": 1}}})
    assert with_setting(call, "limit", 9) == python_call({"model": {"a": {"price": 1}}, "limit": 9})
