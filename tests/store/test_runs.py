"""A finished run is data: later commands add to a folder, and take nothing from it."""

import math
import shutil
from dataclasses import dataclass, field

import pytest
from pandas.testing import assert_frame_equal
from pydantic import AnyUrl

import evalcluster
from evalcluster import UsageError
from evalcluster.cli import main
from evalcluster.execution.replay import ItemCallReplayer
from tests.scripted import Pairs
from tests.support import metric

ROWS = [
    {"prompt": f"q{n}", "chosen": "a", "rejected": "b", "old": "AB"[n % 10 == 0]} for n in range(40)
]


@pytest.fixture
def keys(workspace, tracking_uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
    return {
        "data": workspace.table(ROWS),
        "recorded": "old",
        "output_dir": workspace.folder / "out",
    }


def interrupt(keys, monkeypatch, where="evalcluster.actions.run.collect_judgments"):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(where, stop)
        assert main([f"{key}={value}" for key, value in keys.items()]) == 130


def test_a_trial_leaves_the_earlier_run_whole(keys, capsys):
    folder, whole = keys["output_dir"], evalcluster.evaluate(**keys)
    kept = {file: file.read_bytes() for file in (folder / "store/runs/1").iterdir()}
    trial = evalcluster.evaluate(**keys, limit=5)
    assert (whole.run, trial.run, len(evalcluster.load(folder).judgments)) == (1, 2, 5)
    assert_frame_equal(evalcluster.load(folder, run=1).metrics, whole.metrics)

    gate = {"accuracy": {"min": 0.99}}
    again = evalcluster.evaluate(action="report", output_dir=folder, run=1, require=gate)
    assert_frame_equal(again.metrics, whole.metrics)
    assert len(again.unmet) == 1
    assert "run 1" in (folder / "reports/1/report.html").read_text()
    assert "run 2" in (folder / "report.html").read_text()
    assert {file: file.read_bytes() for file in (folder / "store/runs/1").iterdir()} == kept

    evalcluster.evaluate(action="export", output_dir=folder, run=1)
    assert len((folder / "export/judgments.csv").read_text().splitlines()) == 41
    capsys.readouterr()
    evalcluster.evaluate(action="list", output_dir=folder)
    assert capsys.readouterr().out.count("finished") == 2


def test_an_unfinished_run_replaces_nothing_and_fails_the_gate(keys, monkeypatch, capsys):
    folder, place = keys["output_dir"], f"output_dir={keys['output_dir']}"
    first = evalcluster.evaluate(**keys, require={"accuracy": {"min": 0.5}})
    shown = {file: file.read_bytes() for file in folder.glob("*.*") if file.suffix != ".log"}
    interrupt(keys | {"limit": 5}, monkeypatch)
    assert {file: file.read_bytes() for file in shown} == shown
    with pytest.warns(UserWarning, match="Run 2 is unfinished"):
        loaded = evalcluster.load(folder)
    assert_frame_equal(loaded.metrics, first.metrics)
    assert (first.unmet, len(loaded.unmet)) == ([], 1)

    assert main(["action=report", place]) == 3
    assert "Run 2 is unfinished" in (folder / "report.html").read_text()
    assert main(["action=report", place, "run=1"]) == 0
    capsys.readouterr()
    for run, message in {2: "has no results", 3: "has no run 3"}.items():
        assert main(["action=report", place, f"run={run}"]) == 2
        assert message in capsys.readouterr().err


def test_the_gate_of_an_unfinished_run_is_not_lost(keys, monkeypatch):
    evalcluster.evaluate(**keys, limit=5)
    interrupt(keys | {"require.accuracy.min": 0.1}, monkeypatch)
    assert main(["action=report", f"output_dir={keys['output_dir']}"]) == 3


def test_a_deleted_runs_number_is_not_used_again(workspace):
    workspace.run()
    shutil.rmtree(workspace.folder / "store/runs/1")
    assert (workspace.run().run, workspace.asked) == (2, [])


@dataclass(frozen=True, kw_only=True)
class FromDatabase(Pairs):
    url: AnyUrl
    weights: dict[tuple[int, int], float] = field(default_factory=lambda: {(1, 2): math.inf})


def test_a_plugins_fields_of_any_type_are_recorded_without_their_secrets(workspace):
    workspace.run(
        benchmark={"b": {"_target_": FromDatabase, "url": "postgres://me:hunter2@host/db"}}
    )
    recorded = (workspace.folder / "store/runs/1/sweep.json").read_text()
    assert "@host/db" in recorded
    assert "hunter2" not in recorded


def test_a_kill_before_the_tables_reach_the_top_loses_nothing(keys, monkeypatch):
    evalcluster.evaluate(**keys)
    interrupt(keys | {"limit": 5}, monkeypatch, "evalcluster.actions.run.copy_tables")
    assert len(evalcluster.load(keys["output_dir"]).judgments) == 5


def test_tables_that_were_copied_without_their_store_still_open(keys, tmp_path):
    results = evalcluster.evaluate(**keys)
    shutil.copytree(keys["output_dir"], tmp_path / "copy", ignore=shutil.ignore_patterns("store"))
    assert_frame_equal(evalcluster.load(tmp_path / "copy").metrics, results.metrics)


def test_a_report_replays_nothing_so_a_new_prompt_changes_no_result(workspace, keys, monkeypatch):
    results = workspace.run(probes="verbosity")
    monkeypatch.setattr("evalcluster.formats.base.prompt_opening", lambda case: "Better. ")
    monkeypatch.setattr(ItemCallReplayer, "run", pytest.fail)
    reported = evalcluster.evaluate(action="report", output_dir=workspace.folder)
    assert metric(reported, "accuracy").value == 21 / 24
    for table in ("metrics", "judgments", "comparisons"):
        assert_frame_equal(getattr(reported, table), getattr(results, table))
    with pytest.raises(UsageError, match="would now send another request than the one that run 1"):
        evalcluster.evaluate(action="export", output_dir=workspace.folder)


def test_the_key_run_is_refused_where_it_has_no_effect(keys):
    with pytest.raises(UsageError, match="for action=report or action=export"):
        evalcluster.evaluate(**keys, run=1)
