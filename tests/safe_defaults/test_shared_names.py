"""Runs on different data may share a folder, and are never taken for each other."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import evalcluster
from tests.safe_defaults.support import recorded
from tests.support import ROOT, metric

FOLDER = Path("runs/labels")


def exported_accuracy(command, *arguments):
    assert command("action=export", *arguments).status == 0
    metrics = pd.read_csv(FOLDER / "export/metrics.csv")
    return metrics.query("metric == 'accuracy' and slice == 'all'").value.item()


def test_two_files_of_one_name_keep_their_own_figures(command):
    first, second = recorded("a/labels.csv", wrong=1), recorded("b/labels.csv", wrong=5)
    command(first, "recorded=own")
    page = (FOLDER / "report.html").read_text()
    for action in ("action=report", "action=export"):
        ended = command(action, second)
        assert ended.status == 2
        assert "read other data (a/labels.csv)" in ended.text

    assert "Its report is now runs/labels/reports/1/" in command(second, "recorded=own").text
    assert (FOLDER / "reports/1/report.html").read_text() == page
    assert exported_accuracy(command, first) == 0.9
    assert exported_accuracy(command, f"data={Path('b/labels.csv').resolve()}") == 0.5
    assert command("action=export", first, "run=2").status == 2

    page = (FOLDER / "report.html").read_text()
    assert command("action=report", first, "require.accuracy.min=0.4").status == 0
    assert (FOLDER / "report.html").read_text() == page

    Path("a").rename("moved")
    assert exported_accuracy(command, "data=moved/labels.csv") == 0.9


def test_a_corrected_file_is_the_same_data_and_its_earlier_figures_are_marked(command):
    command(recorded(wrong=1), "recorded=own")
    data = recorded(wrong=0)
    ended = command("action=report", data, "require.accuracy.min=0.1")
    assert ended.status == 3
    assert "has changed since run 1" in ended.text

    ended = command(data, "recorded=own")
    assert (ended.status, "other data" in ended.text) == (0, False)
    assert not (FOLDER / "reports").exists()
    assert exported_accuracy(command, data) == 1


def test_two_tables_from_python_keep_their_own_figures(command, capsys):
    recorded(wrong=1)
    first = pd.read_csv("labels.csv")
    for table in (first, first.assign(own="fail")):
        evalcluster.evaluate(data=table, recorded="own")
    assert "Its report is now runs/data/reports/1/" in capsys.readouterr().out
    assert metric(evalcluster.evaluate(action="report", data=first), "accuracy").value == 0.9
    with pytest.raises(evalcluster.UsageError, match="read other data"):
        evalcluster.evaluate(action="export", data=first.assign(own="pass"))


def test_a_run_of_the_release_is_known_by_its_files_name(command):
    shutil.copytree(ROOT / "tests/store/format_1/runs/served", "old")
    export = ["action=export", "output_dir=old"]
    assert command(*export, recorded("other/pairs.csv")).status == 2
    assert command(*export, recorded("pairs.csv")).status == 0
