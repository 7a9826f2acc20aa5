import os
import shutil

import pytest
import yaml
from pandas.testing import assert_frame_equal

import evalcluster
from evalcluster.cli import main
from tests.support import imported_modules, metric, pairs, run_cli, sums


def test_the_tour_runs_and_a_second_run_calls_no_model(tmp_path):
    smaller = ["+sweep=tour", "model=smollm2_135m", "limit=3"]
    first = run_cli(*smaller, cwd=tmp_path, env=os.environ | {"TTY_COMPATIBLE": "1"})
    assert (first.returncode, first.stderr) == (0, "")
    assert "smollm2_135m: 30 calls in" in first.stdout
    assert first.stdout.count("This demonstration") == 1
    assert "loaded in" not in first.stdout
    assert "loaded in" in (tmp_path / "runs/tour/evalcluster.log").read_text()
    assert (tmp_path / "mlflow.db").exists()

    results = evalcluster.load(tmp_path / "runs/tour")
    assert set(results.judgments.status) == {"ok"}
    assert metric(results, "label_mass", benchmark="demo_pairs").value > 0.5
    config = yaml.safe_load((tmp_path / "runs/tour/config.yaml").read_text())
    assert len(config["model"]["smollm2_135m"]["revision"]) == 40
    assert {"evalcluster", "ray", "transformers"} <= config["versions"].keys()

    second = run_cli(*smaller, cwd=tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "no calls to make" in second.stdout
    assert "Ray dashboard" not in first.stdout + second.stdout
    imported = second.stderr + (tmp_path / "runs/tour/evalcluster.log").read_text()
    assert "mlflow" in imported
    assert not {"ray", "torch", "transformers"} & imported_modules(imported)
    assert_frame_equal(evalcluster.load(tmp_path / "runs/tour").metrics, results.metrics)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["limt=3"], "Did you mean 'limit'?"),
        (["model=smollm2_135m"], "No benchmark is named"),
        (["benchmark=drop"], "No model is named"),
        (["data_dir=nowhere"], "there is no folder nowhere"),
        (["--config-dir", "nowhere"], "there is no folder nowhere"),
        (["action=report"], "There is no run in runs/tour"),
        (["model.smollm2_135m.max_tokens=8192"], "leaves no room for a prompt in 8192"),
        (["benchmark=demo_qa", "mode=pairwise"], "pairwise on demo_qa: it needs two answers"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    named = arguments[0] in ("model=smollm2_135m", "benchmark=drop")
    sweep = [] if named else ["+sweep=tour", "model=smollm2_135m"]
    assert main([*sweep, *arguments]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "mlflow.db").exists()


def test_a_failed_cell_is_status_1(lab, capsys):
    lab.plant(loading="raise")
    assert main(lab.arguments()) == 1
    assert "judge failed. The model could not load." in capsys.readouterr().out


def test_a_plan_counts_what_is_stored_shows_a_prompt_and_changes_nothing(lab, capsys):
    lab.run(limit=4)
    lab.calls()
    capsys.readouterr()
    before = {file: file.stat().st_mtime_ns for file in lab.output_dir.rglob("*")}
    keys = {"benchmark": pairs(text=" [bold]:smile:") | sums(), "mode": "pairwise", "limit": 10}
    lab.run(**keys | {"benchmark": pairs()}, action="plan")
    row = next(line for line in capsys.readouterr().out.splitlines() if "judge/pairs" in line)
    assert row.split()[1:4] == ["10", "8", "12"]

    assert lab.run(**keys, action="plan") is None
    printed = capsys.readouterr().out
    assert "Skipped pairwise on sums: it needs two answers" in printed
    assert "[bold]:smile:" in printed
    assert {file: file.stat().st_mtime_ns for file in lab.output_dir.rglob("*")} == before
    assert lab.calls() == []


def test_a_report_needs_only_the_store(lab):
    results = lab.run(benchmark=pairs() | sums())
    shutil.copytree(lab.output_dir / "store", lab.folder / "moved" / "store")
    shutil.rmtree(lab.folder / "judge")
    rebuilt = evalcluster.evaluate(action="report", output_dir="moved")
    assert_frame_equal(rebuilt.metrics, results.metrics)
    assert_frame_equal(rebuilt.judgments, results.judgments)
    assert (lab.folder / "moved/config.yaml").read_text() == (
        lab.output_dir / "config.yaml"
    ).read_text()
    assert list(rebuilt.metrics.columns) == [
        *("model", "benchmark", "mode", "variant", "slice", "metric"),
        *("x", "value", "low", "high", "n", "criterion"),
    ]


def test_a_real_model_reports_low_label_mass_and_overlong_rows(lab, tiny_folder, capsys):
    model = {"path": str(tiny_folder), "dtype": "float32", "replicas": 1, "max_length": 115}
    keys = {"benchmark": "demo_pairs", "engine": "transformers", "mlflow": lab.mlflow}
    keys["executor"] = "local"
    results = evalcluster.evaluate(model={"random": model}, **keys)
    assert set(results.judgments.status) == {"ok", "too_long"}
    printed = " ".join(capsys.readouterr().out.split())
    assert "the verdict labels only 0% of its probability" in printed
    assert "did not fit model.random.max_length" in printed

    evalcluster.evaluate(model={"random": model}, **keys)
    assert "no calls to make" in capsys.readouterr().out


def test_list_shows_shipped_and_own_options(tmp_path, capsys):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "mine.yaml").write_text("# My judge.\nmine:\n  path: x\n")
    assert main(["action=list", "--config-dir", str(tmp_path)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "mine My judge." in printed
    assert "llmbar LLMBar" in printed
