"""Any OpenAI-compatible server, through the official client, which retries and backs off."""

import asyncio
import math
import os
import re
from dataclasses import dataclass, fields, replace
from typing import Any

import httpx2
import openai
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from evalcluster.calls import RAW, Generate, LabelProbs, Reply, Request, Status, seed_of
from evalcluster.config.model import Model
from evalcluster.config.typed import build
from evalcluster.engines.base import Engine
from evalcluster.engines.logprobs import TokenProbs, find_label_probs
from evalcluster.errors import ModelError, UsageError
from evalcluster.models.servers import client_variables, home_url
from evalcluster.privacy import HIDDEN, environment

_MOST_FAILURES_IN_A_ROW = 16
_OURS = ("max_tokens", "max_completion_tokens", "temperature", "seed", "n", "stream", "logprobs")

_TOO_LONG = re.compile(
    r"context.(length|size|window)|maximum model length|prompt is too long|number of tokens allowed"
)
_NO_TEMPERATURE = re.compile(r"temperature\W{1,3}(does not|is not|is deprec|must|should)")
_NO_CREDIT = re.compile(r"insufficient_quota|billing_not_active")
# The server's tokenizer is unknown, so whatever is shaped like a control token is broken up.
_CONTROL_TOKEN = re.compile(
    r"<(?=\|\w{1,40}\|?>|\w{1,40}\|>|\uff5c|/?s>|(?:start|end)_of_turn>|[be]os>)"
)


@dataclass(frozen=True)
class ClientArguments:
    """Other engine arguments go to the server, in the body of each request."""

    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 300.0
    max_retries: NonNegativeInt = 6

    @classmethod
    def of(cls, model: Model) -> tuple["ClientArguments", dict[str, Any]]:
        body = dict(model.engine_args)
        if taken := [name for name in _OURS if name in body]:
            raise UsageError(f"model.{model.name}.engine_args.{taken[0]} is evalcluster's to set.")
        own = {field.name: body.pop(field.name) for field in fields(cls) if field.name in body}
        return build(cls, own, "model", model.name, "engine_args"), body


@dataclass(frozen=True)
class _ServerOptions:
    """The options that the server is taken to accept."""

    #: Not max_completion_tokens at first: servers that do not know it ignore it.
    budget_name: str = "max_tokens"
    #: OpenAI documents 20, and its newer models allow 5.
    top_logprobs: int = 20
    takes_seed: bool = True

    def options(self, request: Generate) -> dict[str, Any]:
        options = {self.budget_name: request.max_tokens, "temperature": request.temperature}
        if request.temperature and self.takes_seed:
            options["seed"] = seed_of(request) % 2**31
        if request.labels and self.top_logprobs:
            options["top_logprobs"] = self.top_logprobs
        return options

    def after(self, error: openai.APIError, sent: dict[str, Any]) -> "_ServerOptions | None":
        """What to try next, if the server refused an option that we can do without."""
        said = _complaint(error) if _status(error) in (400, 403, 422) else ""
        if "max_tokens" in sent and re.search(r"use '?max_completion_tokens", said):
            return replace(self, budget_name="max_completion_tokens")
        if "top_logprobs" in sent and "logprob" in said:
            return replace(self, top_logprobs=5 if self.top_logprobs > 5 else 0)
        if "seed" in sent and re.search(r"\bseed\b", said):
            return replace(self, takes_seed=False)
        return None


class _HttpClient(openai.DefaultAsyncHttpxClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """The client would retry a request that timed out, though each try may be billed."""
        try:
            return await super().send(request, **options)
        except httpx2.ReadTimeout:
            raise openai.APITimeoutError(request) from None


class OpenAIEngine(Engine):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        arguments, self._extra_body = ClientArguments.of(model)
        self._key = os.environ.get(model.api_key_env or "", "").strip()
        with environment(dict.fromkeys(() if model.base_url == home_url() else client_variables())):
            self._client = openai.AsyncOpenAI(
                base_url=model.base_url,
                api_key=self._key or "none",
                timeout=arguments.timeout,
                max_retries=arguments.max_retries,
                http_client=_HttpClient(follow_redirects=False),
            )
        # A call keeps its slot while it waits to retry, so a rate limit slows all of them.
        self._slots = asyncio.Semaphore(arguments.concurrency)
        self._dialect = _ServerOptions()
        self._answered = False
        self._failures_in_a_row = 0
        self._fatal: str | None = None

    async def reply(self, request: Request) -> Reply:
        assert isinstance(request, Generate)
        async with self._slots:
            first = dialect = self._dialect
            while not self._fatal:
                options = dialect.options(request)
                try:
                    reply = await self._send(request, options)
                except openai.APIError as error:
                    if not (plainer := dialect.after(error, options)):
                        return self._failed(error)
                    dialect = plainer
                    continue
                # Only now is it known that the option was the trouble, and not the prompt.
                self._dialect = self._dialect if dialect is first else dialect
                self._answered, self._failures_in_a_row = True, 0
                return reply
        raise ModelError(self._fatal)

    async def _send(self, request: Generate, options: dict[str, Any]) -> Reply:
        turns = [
            {"role": role, "content": _CONTROL_TOKEN.sub("<\u200b", text)}
            for role, text in request.messages
        ]
        body = options | {"model": self.model.path, "extra_body": self._extra_body}
        response: Any
        if turns[0]["role"] == RAW:
            body |= {"logprobs": body.pop("top_logprobs")} if "top_logprobs" in body else {}
            create: Any = self._client.completions.with_raw_response.create
            response = await create(prompt=turns[0]["content"], **body)
        else:
            body |= {"logprobs": True} if "top_logprobs" in body else {}
            create = self._client.chat.completions.with_raw_response.create
            response = await create(messages=turns, **body)
        try:
            return _reply(request, response.http_response.json(), response.elapsed.total_seconds())
        except (ValueError, LookupError, TypeError, AttributeError):
            message = f"not a completion: {response.http_response.text[:200]}"
            raise openai.APIError(message, response.http_request, body=None) from None

    def _failed(self, error: openai.APIError) -> Reply:
        status, said = _status(error), _complaint(error)
        told = " ".join(error.message.replace(self._key or HIDDEN, HIDDEN).split())[:400]
        if status in (400, 413, 422) and _TOO_LONG.search(said):
            return Reply(status=Status.TOO_LONG, error=told)
        # A server may refuse any number of prompts without being at fault.
        self._failures_in_a_row += status != 400
        if advice := self._hopeless(error, status, said):
            self._fatal = f"{advice} {told}"
            raise ModelError(self._fatal) from None  # The original may quote the key.
        # A request that the server refused is free. One that it worked on may not be.
        tokens = 0 if status or type(error) is openai.APIConnectionError else None
        return Reply(status=Status.ERROR, error=told, prompt_tokens=tokens, reply_tokens=tokens)

    def _hopeless(self, error: openai.APIError, status: int | None, said: str) -> str | None:
        """Why no later call can succeed, if that is so."""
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
    """As one text, since servers put it in bodies of many shapes."""
    return f"{error.message} {error.body}".lower()


def _reply(request: Generate, completion: dict[str, Any], seconds: float) -> Reply:
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    if choice.get("finish_reason") in ("error", "abort"):
        raise ValueError
    message = choice["message"] if "message" in choice else {"content": choice["text"]}
    text = message.get("content") or message.get("refusal") or ""
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text)
    thought = message.get("reasoning") or message.get("reasoning_content")
    thinking = f"<think>{thought}</think>" if thought else ""
    spots = find_label_probs(text, _tokens(choice), request.labels) if request.labels else ()
    prompt_tokens, reply_tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
    if prompt_tokens is not None and reply_tokens is not None:
        # Some servers bill thinking, and count it only in the total.
        reply_tokens = max(reply_tokens, (usage.get("total_tokens") or 0) - prompt_tokens)
    unfinished = choice.get("finish_reason") in ("length", "content_filter")
    return Reply(
        status=Status.CUT_OFF if unfinished else Status.OK,
        text=(thinking + text).encode(errors="replace").decode(),
        spots=tuple(LabelProbs(len(thinking) + at, shares) for at, shares in spots),
        prompt_tokens=prompt_tokens,
        reply_tokens=reply_tokens,
        seconds=seconds,
        window=prompt_tokens + request.max_tokens if prompt_tokens else 0,
    )


def _tokens(choice: dict[str, Any]) -> list[TokenProbs]:
    """From either layout: a chat's, or a raw completion's."""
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
    """Two tokens may be shown as the same text, and the written one may not be listed."""
    probabilities: dict[str, float] = {}
    for option, option_log in options:
        probabilities[option] = probabilities.get(option, 0.0) + math.exp(option_log)
    probabilities.setdefault(text, math.exp(log))
    return TokenProbs(text, probabilities)
