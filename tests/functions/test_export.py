"""These tests take a measured function away, fix its threshold, and call it afresh."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

import evalcluster
from evalcluster.cli import main
from evalcluster.errors import UsageError
from tests.functions.conftest import graded_rows
from tests.functions.test_judging import RULE, pair_rows
from tests.support import ROOT, metric

RISK = """
    def judge(response, weight):
        note(response)
        number = int(response.split()[-1][:-1])
        return None if number == 5 else weight * (number / 100 + ("poor" in response))
"""
LOAD = """
import json, sys, evalcluster
judge = evalcluster.load_judge("moved", plugins=sys.argv[1])
results = judge.batch(json.loads(sys.argv[2]))
print(json.dumps([[one.status, one.verdict, one.score] for one in results]))
"""


def export(project):
    assert main(["action=export", f"output_dir={project.lab.output_dir}"]) == 0
    return project.lab.output_dir / "export"


def test_a_scorers_export_gives_the_measured_verdicts_elsewhere_until_its_source_changes(project):
    rows = [row | {"id": n, "weight": 2} for n, row in enumerate(graded_rows())]
    project.data(rows)
    project.write(RISK)
    results = project.run(**{"model.judge.threshold": 0.3, "model.judge.higher_is_better": False})
    assert metric(results, "accuracy").value == pytest.approx(18 / 24)
    judged = results.judgments.sort_values("id", key=lambda ids: ids.astype(int))
    judged = judged[["status", "verdict", "score"]].astype(object)
    measured = judged.where(judged.notna(), None).to_numpy().tolist()

    folder = export(project)
    settings = yaml.safe_load((folder / "model" / "judge.yaml").read_text())["judge"]
    assert (settings["path"], settings["revision"][:7]) == (f"{project.module}.judge", "source-")
    elsewhere = project.folder / "elsewhere"
    shutil.copytree(folder, elsewhere / "moved")
    shutil.copy(project.folder / f"{project.module}.py", elsewhere)
    command = [sys.executable, "-c", LOAD, project.module, json.dumps(rows)]
    printed = subprocess.check_output(command, cwd=elsewhere, env={"PYTHONPATH": str(ROOT)})
    assert json.loads(printed) == measured

    judge = evalcluster.load_judge(folder)
    assert judge.reward(["Q"], ["A poor one, 0."], weight=[3]) == [-3]
    with pytest.raises(UsageError, match="needs weight too"):
        judge(prompt="Q", response="A poor one, 0.")

    project.write(RISK.replace("100", "10"))
    with pytest.raises(UsageError, match=f"plugins={project.module}"):
        evalcluster.load_judge(folder)
    assert project.module not in sys.modules
    with pytest.raises(UsageError, match="has changed since it was measured"):
        evalcluster.load_judge(folder, plugins=project.module)
    with pytest.raises(UsageError, match="has changed since it was measured"):
        evalcluster.evaluate(config_dir=folder, model="judge", **project.keys(None))


def test_an_export_keeps_the_rubric_the_orders_and_the_datas_words(project):
    project.data(row | {"label": {"A": "x", "B": "y"}[row["label"]]} for row in pair_rows())
    (project.folder / "rubric.txt").write_text("good")
    project.write("""
        async def judge(response_a, response_b, rubric):
            note(rubric)
            return "x" if rubric in response_a else "y"
    """)
    coding = {"labels": {"A": "x", "B": "y"}}
    project.run(rubric="rubric.txt", **coding)
    folder = export(project)
    project.calls()
    again = evalcluster.evaluate(config_dir=folder, model="judge", **project.keys(None, **coding))
    assert (metric(again, "accuracy").value, project.calls()) == (1, [])
    with evalcluster.load_judge(folder) as judge:
        assert [one.verdict for one in judge.batch(pair_rows())] == ["B", "A"] * 4
        assert judge(prompt="Q", response_a="good", response_b="also good").verdict == "tie"


def test_a_function_without_a_module_is_loaded_by_passing_it_again(project, capsys):
    def make(word):
        return lambda response: 0.9 if word in response else 0.2

    project.run(make("good"))
    folder = export(project)
    assert "function=...)" in capsys.readouterr().out
    with pytest.raises(UsageError, match="Pass it again"):
        evalcluster.load_judge(folder)
    with pytest.raises(UsageError, match="has changed"):
        evalcluster.load_judge(folder, function=make("poor"))
    judge = evalcluster.load_judge(folder, function=make("good"))
    assert judge.threshold_is_fitted
    assert [one.verdict for one in judge.batch(graded_rows(2))] == ["fail", "pass"]


def test_a_threshold_is_refused_for_a_function_that_gives_verdicts(project, capsys):
    project.write(RULE)
    assert project.command("model.judge.threshold=0.5") == 2
    assert "Remove model.judge.threshold" in capsys.readouterr().err


def test_a_refresh_shows_a_change_that_the_source_does_not(project):
    word = project.folder / "word.txt"
    word.write_text("good")
    project.write(RULE.replace('"good"', "open('word.txt').read()"))
    project.run()
    word.write_text("poor")
    assert (metric(project.run(), "accuracy").value, len(project.calls())) == (1, 24)
    assert (metric(project.run(refresh=True), "accuracy").value, len(project.calls())) == (0, 24)
    assert metric(evalcluster.load(project.lab.output_dir, run=1), "accuracy").value == 1
