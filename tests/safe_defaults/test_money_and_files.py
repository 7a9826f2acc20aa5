"""A command spends and replaces only what its user meant it to."""

from pathlib import Path

import pytest

import evalcluster
from tests.safe_defaults.support import checks, verdict, write


def test_a_run_estimated_above_ten_dollars_stops_before_any_call(command, server):
    server.answer = verdict
    run = [checks(12), f"api=m@{server.url}", "model.m.price=0,1000"]
    ended = command(*run)
    assert (ended.status, server.requests) == (2, [])
    assert "about $12.29" in ended.text
    assert "max_cost=13" in ended.text
    assert command(*run, "max_cost=13").status == 0


def test_ten_dollars_is_the_cap_while_a_run_goes_on(command, server):
    """The server counts 100 tokens in a prompt that is estimated at under 50."""
    server.answer = verdict
    Path("short.txt").write_text("{prompt} {response} [[PASS]] or [[FAIL]]?")
    ended = command(
        checks(30), f"api=m@{server.url}", "model.m.price=10000,0", "template=short.txt"
    )
    assert ended.status == 1
    assert "max_cost" in ended.text
    assert 0 < len(server.requests) <= 10


def test_an_export_is_replaced_whole(command, server):
    server.answer = verdict
    command(checks(4), f"api=m@{server.url}")
    command("action=export", "name=labels")
    folder = Path("runs/labels/export")
    assert (folder / "m.json").exists()
    (folder / "notes.json").write_text("{}")

    rows = ({"prompt": n, "response": "Reply", "label": "pass", "own": "pass"} for n in "ab")
    command(write("labels.csv", rows), "recorded=own")
    assert "No judge is exported" in command("action=export", "name=labels").text
    left = {file.name for file in folder.rglob("[!.]*") if file.is_file()}
    tables = ("decisions", "checks", "systems", "metrics", "comparisons", "judgments")
    assert left == {"notes.json", *(f"{name}.csv" for name in tables)}


@pytest.mark.parametrize(
    "keys",
    [
        ["name=labels", "require.accuracy.min=0.8"],
        ["output_dir=runs/labels"],
        ["require.accuracy.min=0.8"],
    ],
)
def test_the_quickstart_runs_only_where_no_run_is_named(command, keys):
    rows = ({"prompt": n, "response": "Reply", "label": "pass", "own": "pass"} for n in "ab")
    command(write("labels.csv", rows), "recorded=own")
    ended = command(*keys, "limit=1")
    assert ended.status == 2
    assert "add action=report" in ended.text
    assert set(evalcluster.load("runs/labels").judgments.model) == {"own"}
