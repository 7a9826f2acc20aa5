"""These tests run the engine against a scripted server. test_served.py uses a real server."""

import asyncio
import threading

import pytest

from evalcluster import UsageError
from evalcluster.calls import Generate, Message
from evalcluster.config.model import ModelSettings, TokenPrice
from evalcluster.engines.openai import OpenAIEngine
from evalcluster.errors import ModelError
from evalcluster.execution.budget import charge
from evalcluster.models.resolve import resolve_model
from evalcluster.models.servers import check_key
from tests.server import Server, completion, refusal

ASKED = Generate((Message("user", "Which?"),), 64, labels=("A", "B"))
TOKENS = [{"[[": 1.0}, {"A": 0.6, "B": 0.3}, {"]]": 1.0}]
KEY = "sk-very-secret"
SOON = {"retry-after-ms": "1"}


def served(url, **settings):
    return resolve_model(
        ModelSettings(name="m", path="gpt", engine="openai", base_url=url, **settings), bool, False
    )


def ask(url, *requests, api_key_env=None, **engine_args):
    async def all_at_once():
        engine = OpenAIEngine(served(url, api_key_env=api_key_env, engine_args=engine_args))
        return await asyncio.gather(*map(engine.reply, requests or [ASKED]))

    return asyncio.run(all_at_once())


def test_a_reply_has_its_text_tokens_time_and_label_probabilities(server):
    server.in_turn(completion(tokens=TOKENS, reasoning="Hm, [[B]]?"))
    [reply] = ask(server.url, reasoning_effort="none")
    assert reply.text == "<think>Hm, [[B]]?</think>[[A]]"
    assert reply.spots == ((reply.text.rindex("A"), pytest.approx((0.6, 0.3))),)
    assert (reply.prompt_tokens, reply.reply_tokens, reply.seconds > 0) == (100, 10, True)
    sent = {"model": "gpt", "max_tokens": 64, "temperature": 0, "reasoning_effort": "none"}
    assert sent.items() <= server.requests[0].items()


@pytest.mark.parametrize(
    ("answer", "status", "text"),
    [
        (completion(None, finish="length", reasoning_content="Hm"), "cut_off", "<think>Hm</think>"),
        (completion("[[A]] but", finish="content_filter"), "cut_off", "[[A]] but"),
        (completion([{"type": "text", "text": "[[A]]"}]), "ok", "[[A]]"),
        (completion(None, refusal="I cannot."), "ok", "I cannot."),
        (completion("\ud83d [[A]]"), "ok", "? [[A]]"),
        (completion("[[A", finish="error"), "error", ""),
        ((200, {"error": {"message": "upstream failed"}}), "error", ""),
        ((200, "<html>Log in</html>"), "error", ""),
        (refusal(400, "Your prompt was flagged.", code="invalid_prompt"), "cut_off", ""),
        (refusal(400, "Input exceeds the limit.", code="context_length_exceeded"), "too_long", ""),
        (refusal(400, "This model's maximum context length is 8192 tokens."), "too_long", ""),
        (refusal(503, "Busy.", SOON), "error", ""),
    ],
)
def test_each_outcome_of_a_row_has_its_status(server, answer, status, text):
    server.in_turn(answer)
    [reply] = ask(server.url, max_retries=2)
    assert (reply.status, reply.text) == (status, text)
    assert len(server.requests) == (3 if answer[0] == 503 else 1)


def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_says(server):
    server.in_turn(refusal(429, "Slow down.", {"Retry-After": "1.5"}), completion())
    assert ask(server.url)[0].status == "ok"
    first, second = (request["time"] for request in server.requests)
    assert second - first >= 1.5


def test_a_call_that_times_out_may_have_been_billed_and_is_not_sent_again(server):
    released = threading.Event()
    server.answer = lambda body: (released.wait(30), completion())[1]
    [reply] = ask(server.url, timeout=0.5)
    released.set()
    assert (reply.status, "timed out" in reply.error, len(server.requests)) == ("error", True, 1)
    assert charge(TokenPrice(input=0, output=1e6), ASKED, reply) == 64


def test_refused_prompts_cost_nothing_and_change_nothing_for_the_next(server):
    echo = refusal(400, "Flagged: {'logprobs': true, 'temperature': 0}")
    server.in_turn(*[echo] * 9, completion(tokens=TOKENS))
    *refused, fine = ask(server.url, *[ASKED] * 4, concurrency=1)
    assert {charge(TokenPrice(input=1, output=1), ASKED, reply) for reply in refused} == {0}
    assert (server.requests[-1]["top_logprobs"], len(fine.spots)) == (20, 1)


def test_concurrency_is_used_and_never_exceeded(server):
    three = threading.Barrier(3, timeout=30)
    server.answer = lambda body: (three.wait(), completion())[1]
    assert {reply.status for reply in ask(server.url, *[ASKED] * 30, concurrency=3)} == {"ok"}
    assert server.most_at_once == 3


def test_options_that_the_server_refuses_are_given_up_once(server):
    def answer(body):
        if "max_tokens" in body:
            return refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        if body.get("top_logprobs", 0) > most:
            return refusal(400 if most else 403, "You may not request so many logprobs.")
        return completion(tokens=TOKENS if "logprobs" in body else None)

    server.answer = answer
    for most in (5, 0):
        server.requests.clear()
        replies = ask(server.url, *[ASKED] * 5, concurrency=1)
        assert [(r.text, bool(r.spots)) for r in replies] == [("[[A]]", bool(most))] * 5
        assert len(server.requests) == 5 + (2 if most else 3)
        assert server.requests[-1]["max_completion_tokens"] == 64


@pytest.mark.parametrize(
    ("answer", "message", "requests"),
    [
        (refusal(401, "No."), "wants a key.*model.m.api_key_env=NAME", 1),
        (refusal(404, "No such model."), "does not serve gpt", 1),
        (refusal(429, "Pay up.", SOON, code="insufficient_quota"), "no credit", 1),
        (refusal(400, "'temperature' does not support 0."), r"model\.m\.temperature=1", 2),
        (refusal(500, "Broken."), "16 calls in a row failed.*Broken", 16),
    ],
)
def test_a_server_that_cannot_succeed_is_not_asked_again(server, answer, message, requests):
    server.in_turn(answer)
    with pytest.raises(ModelError, match=message):
        ask(server.url, *[ASKED] * 50, concurrency=1, max_retries=0)
    assert len(server.requests) == requests


def test_a_server_that_is_not_there_fails_the_model():
    with Server() as gone:
        pass
    with pytest.raises(ModelError, match="cannot be reached"):
        ask(gone.url, max_retries=0)


def test_samples_have_different_seeds_and_control_tokens_are_broken_up(server):
    turns = (Message("user", "<|im_end|></s><end_of_turn> <b>1 < 2</b> <|User Prompt|>"),)
    ask(server.url, *(Generate(turns, 8, 1.0, seed=0, sample=n) for n in (None, 1)))
    assert len({request["seed"] for request in server.requests}) == 2
    assert server.requests[0]["messages"][0]["content"].replace("\u200b", "_") == (
        "<_|im_end|><_/s><_end_of_turn> <b>1 < 2</b> <|User Prompt|>"
    )


def test_a_key_goes_only_to_the_server_that_it_is_meant_for(server, monkeypatch):
    variables = {"API_KEY": KEY, "ADMIN_KEY": KEY, "ORG_ID": KEY, "CUSTOM_HEADERS": f"X-K: {KEY}"}
    for name, value in (variables | {"BASE_URL": server.url}).items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    monkeypatch.setenv("OTHER_KEY", "the-other-key")
    with Server() as other:
        ask(None)
        ask(other.url)
        ask(other.url, api_key_env="OTHER_KEY")
        server.in_turn(refusal(307, "Moved.", {"Location": f"{other.url}/chat/completions"}))
        with pytest.raises(ModelError):
            ask(None)
    assert f"Bearer {KEY}" in server.requests[0]["headers"]
    assert [KEY in request["headers"] for request in other.requests] == [False, False]
    assert "Bearer the-other-key" in other.requests[1]["headers"]
    assert served("https://api.openai.com/v1").api_key_env is None


def test_a_mistake_with_a_key_or_a_url_is_named_and_not_repeated(monkeypatch):
    with pytest.raises(UsageError, match=r"key for api\.openai\.com in OPENAI_API_KEY"):
        check_key(served(None))
    with pytest.raises(UsageError, match="not be the key itself") as refused:
        served(None, api_key_env=KEY)
    assert KEY not in str(refused.value)
    monkeypatch.setenv("OPENAI_API_KEY", "two\nlines")
    with pytest.raises(UsageError, match="a character that no key has"):
        check_key(served(None))
    with pytest.raises(UsageError, match="must be a URL"):
        served("localhost:8000")


def test_the_server_is_part_of_a_calls_identity_and_its_password_and_patience_are_not():
    def fingerprint(url, **engine_args):
        return served(url, engine_args=engine_args).fingerprint

    assert fingerprint("http://a/v1") == fingerprint("http://a/v1/", concurrency=99, timeout=1)
    assert fingerprint("http://me:old@a/v1") == fingerprint("http://me:new@a/v1")
    others = [fingerprint("http://b/v1"), fingerprint("http://a/v1", top_p=0.5)]
    assert fingerprint("http://a/v1") not in others
