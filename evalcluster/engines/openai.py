"""This module calls OpenAI-compatible servers, with the official client and its retries."""

import asyncio
import math
import os
import re
from dataclasses import dataclass, fields, replace
from typing import Any

import httpx2
import openai
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from evalcluster.calls import RAW, Generate, Reply, Request, Status, VerdictLabelProbs, seed_of
from evalcluster.completions import read_response, spoken_text
from evalcluster.config.model import ModelSettings
from evalcluster.config.typed import build
from evalcluster.engines.base import Engine
from evalcluster.engines.logprobs import TokenProbs, find_label_probs
from evalcluster.errors import ModelError, UsageError
from evalcluster.models.servers import client_variables, home_url, remember_secrets_of
from evalcluster.privacy import environment, is_loopback
from evalcluster.redaction import redact

_MOST_FAILURES_IN_A_ROW = 16
# The engine sets these fields of a request, so `engine_args` may not.
_RESERVED = (
    "max_tokens",
    "max_completion_tokens",
    "temperature",
    "seed",
    "n",
    "stream",
    "logprobs",
)

_NO_TEMPERATURE = re.compile(r"temperature\W{1,3}(does not|is not|is deprec|must|should)")
_NO_CREDIT = re.compile(r"insufficient_quota|billing_not_active")
# The server's tokenizer is unknown, so whatever is shaped like a control token is broken up.
_CONTROL_TOKEN = re.compile(
    r"<(?=\|\w{1,40}\|?>|\w{1,40}\|>|\uff5c|/?s>|(?:start|end)_of_turn>|[be]os>)"
)


@dataclass(frozen=True)
class OpenAIClientArguments:
    """These are the `engine_args` that configure the client of an OpenAI-compatible server.

    A model's other `engine_args` are sent to the server, in the body of each request.
    """

    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 300.0
    max_retries: NonNegativeInt = 6

    @classmethod
    def of(cls, model: ModelSettings) -> tuple["OpenAIClientArguments", dict[str, Any]]:
        """Split a model's `engine_args` into client settings and extra request body fields."""
        body = dict(model.engine_args)
        if taken := [name for name in _RESERVED if name in body]:
            raise UsageError(f"model.{model.name}.engine_args.{taken[0]} is evalcluster's to set.")
        own = {field.name: body.pop(field.name) for field in fields(cls) if field.name in body}
        return build(cls, own, "model", model.name, "engine_args"), body


@dataclass(frozen=True)
class _ServerCapabilities:
    """A server's capabilities say which optional fields of a request it is believed to accept.

    They start as this class's defaults, and are revised when the server refuses a field.
    """

    #: The reply's budget is first sent as max_tokens, since a server that does not know
    #: max_completion_tokens ignores it.
    budget_name: str = "max_tokens"
    #: OpenAI documents 20 alternatives for each token, but its newer models allow only 5.
    top_logprobs: int = 20
    takes_seed: bool = True

    def options(self, request: Generate) -> dict[str, Any]:
        """Return a request's JSON fields for its token limit, sampling and log probabilities."""
        options = {self.budget_name: request.max_tokens, "temperature": request.temperature}
        if request.temperature and self.takes_seed:
            options["seed"] = seed_of(request) % 2**31
        if request.labels and self.top_logprobs:
            options["top_logprobs"] = self.top_logprobs
        return options

    def after(self, error: openai.APIError, sent: dict[str, Any]) -> "_ServerCapabilities | None":
        """Return the capabilities revised after a refused request, or None if a retry cannot help.

        `sent` holds the refused request's optional fields. If the error complains of one of them,
        the result changes that field for the retry: `max_tokens` is renamed to
        `max_completion_tokens`, `top_logprobs` is lowered or dropped, or `seed` is dropped.
        """
        said = _complaint(error) if _status(error) in (400, 403, 422) else ""
        if "max_tokens" in sent and re.search(r"use '?max_completion_tokens", said):
            return replace(self, budget_name="max_completion_tokens")
        if "top_logprobs" in sent and "logprob" in said:
            return replace(self, top_logprobs=5 if self.top_logprobs > 5 else 0)
        if "seed" in sent and re.search(r"\bseed\b", said):
            return replace(self, takes_seed=False)
        return None


class _FailOnTimeoutHttpClient(openai.DefaultAsyncHttpxClient):
    """This HTTP client stops OpenAI's client from retrying a request whose reply timed out.

    The server may have done the work, and would then bill for every attempt.
    """

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            return await super().send(request, **options)
        except httpx2.ReadTimeout:
            raise openai.APITimeoutError(request) from None


class OpenAIEngine(Engine):
    """This engine sends each request to an OpenAI-compatible server, several at once."""

    def __init__(self, model: ModelSettings) -> None:
        super().__init__(model)
        arguments, self._extra_body = OpenAIClientArguments.of(model)
        self._key = os.environ.get(model.api_key_env or "", "").strip()
        remember_secrets_of(model)
        may_use_proxy = not is_loopback(model.base_url or "")
        # Each call in flight has a client, and so a connection, to itself. A shared client would
        # check every one of its connections twice for each call.
        with environment(dict.fromkeys(() if model.base_url == home_url() else client_variables())):
            tls = httpx2.create_ssl_context()
            self._idle_clients = [
                openai.AsyncOpenAI(
                    base_url=model.base_url,
                    api_key=self._key or "none",
                    timeout=arguments.timeout,
                    max_retries=arguments.max_retries,
                    http_client=_FailOnTimeoutHttpClient(
                        follow_redirects=False, verify=tls, trust_env=may_use_proxy
                    ),
                )
                for _ in range(arguments.concurrency)
            ]
        # A call keeps its slot while it waits to retry, so a rate limit slows every call.
        self._slots = asyncio.Semaphore(arguments.concurrency)
        self._accepted = _ServerCapabilities()
        self._answered = False
        self._failures_in_a_row = 0
        self._fatal: str | None = None

    async def reply(self, request: Request) -> Reply:
        assert isinstance(request, Generate)
        async with self._slots:
            client = self._idle_clients.pop()
            try:
                return await self._negotiate(client, request)
            finally:
                self._idle_clients.append(client)

    async def _negotiate(self, client: openai.AsyncOpenAI, request: Generate) -> Reply:
        """Send a request, and retry it whenever the server refuses one of its optional fields.

        Each retry changes or drops the refused field, such as `seed` or `top_logprobs`. Once a
        retry succeeds, later requests are sent with the same changes.
        """
        first = trying = self._accepted
        while not self._fatal:
            options = trying.options(request)
            try:
                reply = await self._send(client, request, options)
            except openai.APIError as error:
                if not (plainer := trying.after(error, options)):
                    return self._failed(error)
                trying = plainer
                continue
            # Only a success shows that the server refused the option, and not the prompt.
            if trying is not first:
                self._accepted = trying
            self._answered, self._failures_in_a_row = True, 0
            return reply
        raise ModelError(self._fatal)

    async def _send(
        self, client: openai.AsyncOpenAI, request: Generate, options: dict[str, Any]
    ) -> Reply:
        """Send one request to the server, and return its reply.

        The body is posted as plain JSON, since the typed methods of OpenAI's client, such as
        `chat.completions.create`, take far more CPU time.
        """
        turns = [
            {"role": role, "content": _CONTROL_TOKEN.sub("<\u200b", text)}
            for role, text in request.messages
        ]
        body = options | {"model": self.model.path}
        if turns[0]["role"] == RAW:
            path, body["prompt"] = "/completions", turns[0]["content"]
            if "top_logprobs" in body:
                body["logprobs"] = body.pop("top_logprobs")
        else:
            path, body["messages"] = "/chat/completions", turns
            if "top_logprobs" in body:
                body["logprobs"] = True
        response = await client.post(
            path,
            cast_to=httpx2.Response,
            body=body | self._extra_body,
            options={"security": {"bearer_auth": True}},  # An administrator's key is never sent.
        )
        try:
            return _reply(request, response.json(), response.elapsed.total_seconds())
        except (ValueError, LookupError, TypeError, AttributeError):
            message = f"The reply is not a completion: {redact(response.text)[:200]}"
            raise openai.APIError(message, response.request, body=None) from None

    def _failed(self, error: openai.APIError) -> Reply:
        """Return a reply with the status `error` or `too_long`, for a call that raised `error`.

        Raise ModelError instead if later calls would fail too, as when the API key is refused.
        """
        status, said = _status(error), _complaint(error)
        told = " ".join(redact(error.message).split())[:400]
        if status and (reply := read_response(status, error.body)).status is not Status.ERROR:
            return reply
        # A server may refuse any number of prompts without being at fault.
        self._failures_in_a_row += status != 400
        if advice := self._fatal_reason(error, status, said):
            self._fatal = f"{advice} {told}"
            raise ModelError(self._fatal) from None  # The original error may quote the key.
        # A request that the server refused is free. A request that it worked on may be billed.
        tokens = 0 if status or type(error) is openai.APIConnectionError else None
        return Reply(status=Status.ERROR, error=told, prompt_tokens=tokens, reply_tokens=tokens)

    def _fatal_reason(self, error: openai.APIError, status: int | None, said: str) -> str | None:
        """Return a message for the user if later calls are bound to fail too, or else None.

        `status` is the HTTP status, if any, and `said` is the error's message and body in lower
        case.
        """
        model, where = self.model, f"model.{self.model.name}"
        if status == 401 or (status == 403 and "moderation" not in said):
            if model.api_key_env:
                return f"The server refused the key in {model.api_key_env}."
            return f"The server wants a key. Name its variable: {where}.api_key_env=NAME."
        if status == 402 or _NO_CREDIT.search(said):
            return "The account has no credit."
        if status == 404 or (status and 300 <= status < 400):
            return f"{model.base_url} does not serve {model.path}. Most URLs end in /v1."
        if status == 400 and _NO_TEMPERATURE.search(said):
            return f"The server refuses this temperature. Try {where}.temperature=1."
        if type(error) is openai.APIConnectionError and not self._answered:
            return f"{model.base_url} cannot be reached."
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            return f"{self._failures_in_a_row} calls in a row failed."
        return None


def _status(error: openai.APIError) -> int | None:
    return error.status_code if isinstance(error, openai.APIStatusError) else None


def _complaint(error: openai.APIError) -> str:
    """Return an error's message and body as one lower-case text, to be searched for its cause.

    Servers differ in which field they put the cause in.
    """
    return f"{error.message} {error.body}".lower()


def _reply(request: Generate, completion: dict[str, Any], seconds: float) -> Reply:
    """Return the Reply for a JSON response from `/chat/completions` or `/completions`."""
    reply = replace(read_response(200, completion), seconds=seconds)
    if reply.status is Status.ERROR:
        raise ValueError
    choice = completion["choices"][0]
    text = spoken_text(choice) or ""
    spots = find_label_probs(text, _tokens(choice), request.labels) if request.labels else ()
    start = len(reply.text) - len(text)
    return replace(
        reply,
        spots=tuple(VerdictLabelProbs(start + at, shares) for at, shares in spots),
        window=reply.prompt_tokens + request.max_tokens if reply.prompt_tokens else 0,
    )


def _tokens(choice: dict[str, Any]) -> list[TokenProbs]:
    """Return each generated token with the probabilities of its likeliest alternatives.

    `choice` is an entry of `choices` in a response from `/chat/completions` or `/completions`.
    """
    given = choice.get("logprobs") or {}
    if "tokens" in given:
        columns = zip(given["tokens"], given["token_logprobs"], given["top_logprobs"], strict=True)
        places = [(text, log, list((top or {}).items())) for text, log, top in columns]
    else:
        places = [
            (t["token"], t["logprob"], [(o["token"], o["logprob"]) for o in _listed(t)])
            for t in given.get("content") or []
        ]
    return [_token(*place) for place in places]


def _listed(token: dict[str, Any]) -> list[dict[str, Any]]:
    return token.get("top_logprobs") or []


def _token(text: str, log: float, options: list[tuple[str, float]]) -> TokenProbs:
    """Return the TokenProbs of one generated token, by converting a server's log probabilities.

    `text` is the token and `log` is its log probability. `options` holds the text and log
    probability of each of the likeliest tokens at that position. Options with the same text have
    their probabilities summed, and the generated token is added if it is not among them.
    """
    probabilities: dict[str, float] = {}
    for option, option_log in options:
        probabilities[option] = probabilities.get(option, 0.0) + math.exp(option_log)
    probabilities.setdefault(text, math.exp(log))
    return TokenProbs(text, probabilities)
