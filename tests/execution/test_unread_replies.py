"""A cell stops early if a paid judge's replies cannot be read, while the other cells go on."""

import pytest

from evalcluster.cli import main
from tests.safe_defaults.support import checks, number_in, verdict
from tests.server import completion


@pytest.fixture
def command(server, monkeypatch, tracking_uri, capsys):
    """Return a function that runs a served judge, and gives its exit status and what it printed."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
    monkeypatch.setenv("COLUMNS", "1000")

    def run(lab, rows, *keys):
        status = main([checks(rows), f"api=m@{server.url}", f"executor={lab.executor}", *keys])
        return status, " ".join(capsys.readouterr().out.split())

    return run


def test_only_the_cell_that_cannot_be_read_stops_and_it_pays_for_twenty_replies(
    any_lab, server, command
):
    def is_vague(body):
        return body["messages"][0]["content"].startswith("vague")

    for name in ("vague", "plain"):
        text = name + " {prompt} {response} [[PASS]] or [[FAIL]]?"
        (any_lab.folder / f"{name}.txt").write_text(text)
    server.answer = lambda body: (
        completion(f"Thumbs up for {number_in(body)}") if is_vague(body) else verdict(body)
    )
    status, printed = command(any_lab, 150, "template=vague.txt,plain.txt")
    asked = list(map(is_vague, server.requests))
    assert (status, asked.count(True), asked.count(False)) == (1, 20, 150)
    [message] = {text.partition("format=")[0] for text in printed.split("20 of the first 20")[1:]}
    assert (message.count("'Thumbs up for "), "model.m.pattern=REGEX" in message) == (3, True)


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (completion('{"fine": "quite"}'), "model.m.format=json"),
        (completion("Let me see", finish="length"), "raise model.m.max_tokens"),
    ],
)
def test_the_advice_fits_the_replies(lab, server, command, reply, advice):
    server.answer = lambda body: verdict(body) if len(server.requests) <= 2 else reply
    status, printed = command(lab, 30, "model.m.engine_args.concurrency=1")
    assert (status, "18 of the first 20" in printed, advice in printed) == (1, True, True)


def test_stored_replies_do_not_count_and_a_free_judge_is_not_stopped(lab, server, command):
    server.in_turn(completion("Thumbs up"))
    assert (command(lab, 30, "model.m.price=0")[0], len(server.requests)) == (0, 30)
    assert (command(lab, 45)[0], len(server.requests)) == (0, 45)


def test_a_judge_that_is_read_now_and_then_goes_on(lab, server, command):
    server.answer = lambda body: completion("Hm") if len(server.requests) % 5 else verdict(body)
    status, _ = command(lab, 40, "model.m.engine_args.concurrency=1")
    assert (status, len(server.requests)) == (0, 40)
