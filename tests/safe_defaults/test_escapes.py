"""A terminal is never sent a control character from the user's data, names or stored runs."""

import json
import re
from pathlib import Path

import pytest

import evalcluster
from tests.safe_defaults.support import recorded, write
from tests.server import refusal

CLEAR, SHOWN = "\x1b[2J\x9b\x07\u202e", r"\x1b[2J\x9b\x07\u202e"
CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202e]")


def assert_shown(ended, status=0, times=1):
    assert (ended.status, CONTROL.findall(ended.text)) == (status, [])
    assert ended.text.lower().count(SHOWN.lower()) >= times


def test_a_plan_shows_the_escapes_in_a_prompt_and_a_files_name(command, server):
    data = recorded(f"l{CLEAR}.csv", response=f"Reply{CLEAR}")
    ended = command(data, f"api=m@{server.url}", "action=plan")
    assert_shown(ended)
    assert f"Reply{SHOWN}" in ended.text


def test_results_show_the_escapes_in_a_judges_name_and_an_authors(command):
    judge = f"j{CLEAR}"
    data = recorded(**{judge: "pass", "author": f"a{CLEAR}", "subset": f"s{CLEAR}"})
    assert_shown(command(data, f"recorded=own,{judge}", "require.accuracy.min=0.99"), 3, times=2)
    assert_shown(command("action=list", "name=labels"))
    assert_shown(command("action=export", "name=labels", f"model={judge}"))


@pytest.mark.parametrize("action", ["run", "check"])
def test_a_servers_error_is_shown_as_text(command, server, action):
    server.answer = lambda body: refusal(401, f"No{CLEAR}")
    ended = command(recorded(), f"api=m@{server.url}", f"action={action}")
    assert (ended.status, CONTROL.findall(ended.text)) == (1, [])
    assert r"No\x1b[2J" in ended.text


def test_a_refusal_shows_the_escapes_in_a_label_a_column_and_an_argument(command):
    assert_shown(command(recorded(label=f"good{CLEAR}"), "recorded=own"), 2)
    assert_shown(command(write("odd.csv", [{f"c{CLEAR}": 1, "d": 2}]), "action=plan"), 2)
    assert_shown(command(CLEAR), 2)
    with pytest.raises(evalcluster.UsageError, match=re.escape(SHOWN)):
        evalcluster.evaluate(data=f"gone{CLEAR}.csv", action="plan")


def test_a_stored_command_is_shown_as_text(command, finished):
    (finished / "store/runs/1/finished.json").unlink()
    file = Path(finished, "store/runs/1/manifest.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"command": CLEAR}))
    assert_shown(command("action=report", "name=labels"), 2)
    with pytest.raises(evalcluster.UsageError, match=re.escape(SHOWN)):
        evalcluster.load(finished, run=1)
