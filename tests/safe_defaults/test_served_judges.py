"""A server's faults get the right status, stop a model only if they must, and stay under a cap."""

import json
from pathlib import Path
from types import SimpleNamespace

import pyarrow.dataset
import pytest

import evalcluster
from evalcluster import format_1
from evalcluster.config.model import ModelSettings
from evalcluster.engines import openai
from tests.safe_defaults.support import checks, number_in, verdict, write
from tests.server import DROPPED, Trickle, completion, refusal
from tests.support import metric

#: With these keys, a reply costs one cent, and so does the longest reply that is allowed.
A_CENT_A_CALL = ("model.m.price=0,1000", "model.m.max_tokens=10")


@pytest.fixture
def run(command, server, monkeypatch):
    """Return a function that runs a served judge on some rows, with short waits before retries."""
    monkeypatch.setattr(openai, "_FIRST_WAIT", 0.0001)
    return lambda rows, *keys: command(checks(rows), f"api=m@{server.url}", *keys)


def judgments():
    rows = evalcluster.load("runs/labels").judgments
    return rows.sort_values("id", key=lambda ids: ids.astype(int))


def first_rows(*answers):
    """Return a script that gives these answers to the first rows, and verdicts to the others."""

    def answer(body):
        if "<" not in body["messages"][-1]["content"]:
            return completion("OK")
        return answers[n] if (n := number_in(body)) < len(answers) else verdict(body)

    return answer


def test_a_broken_reply_gives_no_verdict_and_a_rerun_retries_the_errors(run, server):
    answers = {
        "error": [
            completion("[[PASS]]", finish="insufficient_system_resource"),
            completion("[[PASS]]", finish="network_error"),
            completion("[[PASS]]", finish="unheard_of"),
            completion(None),
        ],
        "cut_off": [
            completion("[[PASS]]", finish="model_context_window_exceeded"),
            completion("[[PASS]]", finish="model_length"),
            completion(None, reasoning="[[PASS]]"),
            refusal(
                400,
                "Could not finish the message because max_tokens or model output limit was "
                "reached. Please try again with higher max_tokens.",
            ),
        ],
        "unparsed": [completion("")],
        "ok": [completion("[[PASS]]", finish=reason) for reason in ("eos", "STOP", None)],
    }
    server.answer = first_rows(*(answer for some in answers.values() for answer in some))
    run(12)
    rows = judgments()
    assert list(rows.status) == [status for status, some in answers.items() for _ in some]
    assert list(rows.verdict.notna()) == list(rows.status == "ok")

    server.answer = verdict
    run(12)
    assert sorted(map(number_in, server.requests[12:])) == [0, 1, 2, 3]


def test_filtered_rows_count_against_the_judge_and_never_stop_it(run, server):
    gemini = {"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]}
    filtered = [
        refusal(400, "The response was filtered.", code="content_filter"),
        refusal(403, "This model requires moderation, and your input was flagged."),
        (200, gemini),
    ]
    server.answer = first_rows(*filtered * 10)
    ended = run(40)
    assert (ended.status, "filter withheld" in ended.text) == (0, True)
    assert ("30 of 40 judgments were withheld" in ended.text, "ran out" in ended.text) == (
        True,
        False,
    )
    assert list(judgments().status) == ["cut_off"] * 30 + ["ok"] * 10
    accuracy = metric(evalcluster.load("runs/labels"), "accuracy")
    assert (accuracy.n, accuracy.value < 0.7) == (40, True)


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("API key not valid. Please pass a valid API key.", "model.m.api_key_env=NAME"),
        ("Model Not Exist", "does not serve m"),
        ("invalid temperature: only 1 is allowed for this model", "model.m.temperature=1"),
        ("Kontot har avslutats.", "refuses every request"),
    ],
)
def test_a_fatal_error_that_comes_as_a_400_stops_the_model_early(run, server, said, advice):
    server.in_turn(refusal(400, said))
    ended = run(60, "model.m.engine_args.concurrency=1")
    assert (ended.status, advice in ended.text, said in ended.text) == (1, True, True)
    assert len(server.requests) <= 5


def test_credit_that_ends_midway_fails_the_cell_and_a_rerun_goes_on(run, server):
    broke = refusal(400, "Your credit balance is too low to access the API.")
    server.answer = lambda body: verdict(body) if len(server.requests) < 12 else broke
    ended = run(12, "model.m.engine_args.concurrency=1")
    assert (ended.status, "no credit" in ended.text) == (1, True)
    server.requests.clear()
    assert (run(12).status, len(server.requests)) == (0, 1)


def test_refusals_of_single_prompts_never_stop_the_model_whatever_they_quote(run, server):
    quoting = refusal(400, "Bad input: 'Why do I get Invalid API key?'")
    server.answer = first_rows(*[refusal(400, "No.")] * 20, quoting)
    assert run(24, "model.m.engine_args.concurrency=1").status == 0
    assert list(judgments().status) == ["error"] * 21 + ["ok"] * 3


@pytest.mark.parametrize(
    "limited", [refusal(429, "Slow down."), refusal(200, "Provider returned error", code=429)]
)
def test_a_rate_limit_that_outlasts_the_retries_only_slows_the_run(run, server, limited):
    server.answer = lambda body: limited if len(server.requests) <= 40 else verdict(body)
    ended = run(4, *A_CENT_A_CALL, "max_cost=0.045")
    assert (ended.status, set(judgments().status)) == (0, {"ok"})
    assert "the run slows down" in ended.text


def test_a_quota_for_the_day_stops_the_model(run, server):
    server.in_turn(refusal(429, "Come back tomorrow.", {"Retry-After": "80000"}))
    ended = run(30)
    assert (ended.status, "again later" in ended.text, len(server.requests) <= 8) == (1, True, True)


@pytest.mark.parametrize("lost", [DROPPED, refusal(504, "The gateway timed out.")])
def test_a_lost_reply_counts_at_its_most_against_max_cost(run, server, lost):
    server.in_turn(lost)
    ended = run(12, *A_CENT_A_CALL, "max_cost=0.055")
    assert (ended.status, "max_cost" in ended.text, len(server.requests)) == (1, True, 5)


def test_the_lost_replies_that_end_one_model_are_not_spent_again_by_the_next(command, server):
    server.answer = lambda body: DROPPED if body["model"] == "m" else verdict(body)
    others = [key.replace(".m.", ".n.") for key in A_CENT_A_CALL]
    models = f"api=m@{server.url},n@{server.url}"
    ended = command(checks(40), models, *A_CENT_A_CALL, *others, "max_cost=0.305")
    assert ("calls in a row failed" in ended.text, len(server.requests)) == (True, 30)


def test_a_dropped_connection_is_retried_if_the_model_has_no_price(run, server):
    server.answer = lambda body: DROPPED if len(server.requests) == 1 else verdict(body)
    run(4, "model.m.engine_args.concurrency=1")
    assert (set(judgments().status), len(server.requests)) == ({"ok"}, 5)


def test_no_part_of_a_long_key_is_stored_wherever_an_error_is_cut(run, server, monkeypatch):
    key = "sk-proj-" + "".join(f"Q{n:02}z" for n in range(39))
    monkeypatch.setenv("MINE", key)
    errors = [refusal(422, f"{'x' * at} {key}") for at in (100, 250, 350)]
    server.answer = first_rows(*errors, (200, f"{'x' * 300} {key}"), refusal(500, key[:90]))
    ended = run(8, "model.m.api_key_env=MINE")
    calls = pyarrow.dataset.dataset("runs/labels/store/calls").to_table().to_pylist()
    files = [file.read_bytes() for file in Path("runs").rglob("*") if file.is_file()]
    written = repr([ended.text, calls, judgments().to_csv(), files])
    assert [at for at in range(len(key) - 8) if key[at : at + 8] in written] == []
    assert judgments().error.str.contains("***", regex=False).sum() == 5


def test_the_timeout_is_a_deadline_for_the_whole_reply(run, server):
    server.answer = first_rows((200, Trickle(json.dumps(completion("[[PASS]]")[1]))))
    run(3, "model.m.engine_args.timeout=1", "model.m.engine_args.concurrency=1")
    assert list(judgments().status) == ["error", "ok", "ok"]
    assert "engine_args.timeout" in judgments().error.iloc[0]


def test_replies_to_prompts_that_the_server_shortened_are_paid_for_but_not_kept(command, server):
    texts = [
        "so it goes " * 2000,
        "天地玄黄宇宙洪荒" * 2000,
        "so it goes " * 600,
        "- " + "=" * 50000,
    ]
    rows = ({"prompt": f"<{n}>", "response": text, "label": "pass"} for n, text in enumerate(texts))
    keys = [write("labels.csv", rows), f"api=m@{server.url}", *A_CENT_A_CALL]
    server.answer = lambda body: verdict(body, read=2050)
    ended = command(*keys)
    assert list(judgments().status) == ["too_long", "too_long", "ok", "ok"]
    assert ("read only part of some prompts" in ended.text, "$0.04" in ended.text) == (True, True)

    server.answer = lambda body: verdict(body, read=9000)
    command(*keys)
    assert (set(judgments().status), len(server.requests)) == ({"ok"}, 6)


def test_a_longer_context_on_llama_cpp_keeps_the_stored_replies(run, server):
    server.answer = verdict
    for context, size, requests in ((1024, 5, 2), (8192, 5, 2), (8192, 6, 4)):
        entry = {"id": "m", "meta": {"n_ctx": context, "size": size}}
        server.models = lambda entry=entry: [entry]
        run(2)
        assert len(server.requests) == requests


def test_settings_that_only_sound_like_secrets_do_not_share_replies(run, server):
    server.answer = verdict
    for ending, secret in (("<done>", "one"), ("<over>", "one"), ("<over>", "two")):
        arguments = "model.m.engine_args"
        run(2, f"{arguments}.think_close_token='{ending}'", f"{arguments}.access_token={secret}")
    assert [request["think_close_token"] for request in server.requests[::2]] == [
        "<done>",
        "<over>",
    ]


@pytest.mark.parametrize("query", ["/chat/completions?api-version=2024-10-21", ""])
def test_an_older_url_of_azures_is_answered_with_the_one_that_works(command, server, query):
    server.in_turn(refusal(404, "Resource not found"))
    url = server.url.replace("/v1", f"/openai/deployments/m{query}")
    ended = command(checks(2), f"api=m@{url}")
    assert (ended.status > 0, "/openai/v1" in ended.text) == (True, True)


def test_released_replies_to_shortened_prompts_are_not_scored(command, server, monkeypatch):
    rows = ({"prompt": f"<{n}>", "response": "so it goes " * n, "label": "pass"} for n in (1, 2000))
    keys = [write("labels.csv", rows), f"api=m@{server.url}"]
    server.answer = lambda body: verdict(body, read=2050)
    with monkeypatch.context() as released:  # The release made no check, and stored no time.
        released.setattr(openai, "unless_truncated", lambda request, reply, uncounted: reply)
        released.setattr("evalcluster.store.schemas.time", SimpleNamespace(time=lambda: None))
        command(*keys)
    command(*keys)
    assert (list(judgments().status), len(server.requests)) == (["ok", "too_long"], 2)


def test_released_replies_that_settings_shared_go_to_one_setting_alone(run, server):
    server.answer = verdict
    run(2)
    arguments = {"think_close_token": "any"}
    released = format_1.fingerprint(
        ModelSettings(
            name="m", path="m", engine="openai", base_url=server.url, engine_args=arguments
        )
    )
    [calls] = Path("runs/labels/store/calls").iterdir()
    calls.rename(calls.with_name(released))
    for ending, requests in (("done", 2), ("over", 4)):
        run(2, f"model.m.engine_args.think_close_token={ending}")
        assert len(server.requests) == requests
