"""This module calls OpenAI-compatible servers, with the official client."""

import asyncio
import os
import random
import re
import time
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any

import httpx2
import openai
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from evalcluster.calls import (
    RAW,
    Generate,
    Message,
    Reply,
    Request,
    Status,
    VerdictLabelProbs,
    seed_of,
)
from evalcluster.completions import (
    FILTERED,
    quoted,
    read_response,
    spoken_text,
    status_of,
    uncounted_prompt_tokens,
)
from evalcluster.config.model import ModelSettings
from evalcluster.config.typed import build
from evalcluster.engines.base import Engine
from evalcluster.engines.logprobs import find_label_probs, tokens_of
from evalcluster.engines.server_faults import ConnectionFault, ServerResponse, fatal_advice
from evalcluster.errors import ModelError, UsageError, describe
from evalcluster.models.servers import client_variables, home_url, remember_secrets_of
from evalcluster.privacy import environment, is_loopback
from evalcluster.truncation import unless_truncated

_MOST_FAILURES_IN_A_ROW = 16
# After this many refusals in a row, the server is tried with a prompt that is surely harmless.
_REFUSALS_BEFORE_A_TRIAL = 4
_HARMLESS_PROMPT = "Reply with OK."
# These waits are in seconds. Each retry waits twice as long as the one before, up to a limit.
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_WAIT_FOR_RATE_LIMIT = 0.5, 8.0, 30.0
# A rate limit that lets no call through for this many seconds is taken to be a daily quota.
_PATIENCE = 600.0
_SECONDS_TO_CONNECT = 30.0
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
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

    def after(self, refusal: ServerResponse, sent: dict[str, Any]) -> "_ServerCapabilities | None":
        """Return the capabilities revised after a refused request, or None if a retry cannot help.

        `sent` holds the refused request's optional fields. If the server complains of one of them,
        the result changes that field for the retry: `max_tokens` is renamed to
        `max_completion_tokens`, `top_logprobs` is lowered or dropped, or `seed` is dropped.
        """
        said = refusal.complaint if refusal.status in (400, 403, 422) else ""
        if "max_tokens" in sent and re.search(r"use '?max_completion_tokens", said):
            return replace(self, budget_name="max_completion_tokens")
        if "top_logprobs" in sent and "logprob" in said:
            return replace(self, top_logprobs=5 if self.top_logprobs > 5 else 0)
        if "seed" in sent and re.search(r"\bseed\b", said):
            return replace(self, takes_seed=False)
        return None


class OpenAIEngine(Engine):
    """This engine sends each request to an OpenAI-compatible server, several at once."""

    def __init__(self, model: ModelSettings) -> None:
        super().__init__(model)
        arguments, self._extra_body = OpenAIClientArguments.of(model)
        self._arguments = arguments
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
                    # The client's own timeouts restart at each byte, and its own retries would
                    # resend requests that may have been billed.
                    timeout=httpx2.Timeout(
                        None, connect=min(arguments.timeout / 2, _SECONDS_TO_CONNECT)
                    ),
                    max_retries=0,
                    http_client=openai.DefaultAsyncHttpxClient(
                        follow_redirects=False, verify=tls, trust_env=may_use_proxy
                    ),
                )
                for _ in range(arguments.concurrency)
            ]
        # A call keeps its slot while it waits to retry, so a rate limit slows every call.
        self._slots = asyncio.Semaphore(arguments.concurrency)
        self._accepted = _ServerCapabilities()
        self._answered = False
        self._failures_in_a_row = self._refusals_in_a_row = 0
        self._limited_since: float | None = None
        self.warnings: list[str] = []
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
        while True:
            options = trying.options(request)
            response = await self._send_patiently(client, request, options)
            if not (plainer := trying.after(response, options)):
                break
            trying = plainer
        reply = self._read(request, response)
        if reply.status is Status.ERROR:
            if response.may_be_about_prompt:
                return await self._refused(client, request, options, response, reply)
            return self._failed(response, reply)
        if response.status < 300:
            # Only a success shows that the server refused the option, and not the prompt.
            if trying is not first:
                self._accepted = trying
            self._answered, self._failures_in_a_row, self._refusals_in_a_row = True, 0, 0
        return reply

    async def _send_patiently(
        self, client: openai.AsyncOpenAI, request: Generate, options: dict[str, Any]
    ) -> ServerResponse:
        """Send a request, and send it again after a rate limit or a passing fault.

        A request whose reply was lost is not sent again if the model has a price, since each try
        may be billed, and `max_cost` has allowed for only one.
        """
        retries, wait = self._arguments.max_retries, _FIRST_WAIT
        while not self._fatal:
            response = await self._send(client, request, options)
            may_be_billed = response.is_lost and not self.model.price.is_free
            if response.is_rate_limit and self._arguments.max_retries:
                self._note_rate_limit(response)
                pause = max(response.retry_after, min(wait, _LONGEST_WAIT_FOR_RATE_LIMIT))
            elif response.is_transient and retries and not may_be_billed:
                retries, pause = retries - 1, response.retry_after or min(wait, _LONGEST_WAIT)
            else:
                self._limited_since = None
                return response
            if response.retry_after > _PATIENCE:
                return response
            await asyncio.sleep(pause * random.uniform(1, 1.25))
            wait *= 2
        raise ModelError(self._fatal)

    async def _send(
        self, client: openai.AsyncOpenAI, request: Generate, options: dict[str, Any]
    ) -> ServerResponse:
        """Send a request to the server once.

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
        started = time.perf_counter()
        try:
            async with asyncio.timeout(self._arguments.timeout):
                response = await client.post(
                    path,
                    cast_to=httpx2.Response,
                    body=body | self._extra_body,
                    # An administrator's key is never sent.
                    options={"security": {"bearer_auth": True}},
                )
        except openai.APIStatusError as error:
            response = error.response
        except TimeoutError:
            told = f"The call timed out. Raise model.{self.model.name}.engine_args.timeout."
            return ServerResponse(0, told, ConnectionFault.TIMED_OUT)
        except openai.APIConnectionError as error:
            sent = not isinstance(error.__cause__, _NEVER_SENT)
            told = f"The connection failed. {describe(error.__cause__ or error)}"
            fault = ConnectionFault.DROPPED if sent else ConnectionFault.UNREACHABLE
            return ServerResponse(0, told, fault)
        return _decoded(response, time.perf_counter() - started)

    def _read(self, request: Generate, response: ServerResponse) -> Reply:
        """Return the reply in a response. Its tokens are None if their number cannot be known."""
        if response.fault:
            tokens = None if response.is_lost else 0
            return Reply(
                status=Status.ERROR, error=response.body, prompt_tokens=tokens, reply_tokens=tokens
            )
        reply = replace(read_response(response.status, response.body), seconds=response.seconds)
        if response.is_lost:
            return replace(reply, prompt_tokens=None, reply_tokens=None)
        if reply.error.startswith(FILTERED):
            self._warn("The server's filter withheld some replies. Those rows are cut_off.")
        if response.status >= 300 or reply.status is Status.ERROR:
            return reply
        reply = unless_truncated(request, reply, uncounted_prompt_tokens(response.body))
        if reply.status is not Status.TOO_LONG:
            return _with_probabilities(request, reply, response.body["choices"][0])
        self._warn(
            "The server read only part of some prompts, so those rows are too_long. Raise its "
            "context length (OLLAMA_CONTEXT_LENGTH, for Ollama), and run again."
        )
        return reply

    async def _refused(
        self,
        client: openai.AsyncOpenAI,
        request: Generate,
        options: dict[str, Any],
        response: ServerResponse,
        reply: Reply,
    ) -> Reply:
        """Return the reply for a refused prompt, or raise ModelError if any would be refused.

        A refusal's words cannot settle that, since they may quote the prompt. So if they suggest a
        fatal fault, or several refusals come in a row, a harmless prompt is sent in this call's
        place. Its tokens are charged to this call.
        """
        self._refusals_in_a_row += 1
        advice = fatal_advice(self.model, response)
        if not advice and self._refusals_in_a_row < _REFUSALS_BEFORE_A_TRIAL:
            return reply
        if self._fatal:
            raise ModelError(self._fatal)
        self._refusals_in_a_row = 0
        role = RAW if request.messages[0].role == RAW else "user"
        harmless = replace(request, messages=(Message(role, _HARMLESS_PROMPT),))
        answer = await self._send(client, harmless, options)
        trial = self._read(harmless, answer)
        if answer.status == response.status and trial.status is Status.ERROR:
            raise self._give_up(f"{advice or 'The server refuses every request.'} {reply.error}")
        return replace(reply, prompt_tokens=trial.prompt_tokens, reply_tokens=trial.reply_tokens)

    def _failed(self, response: ServerResponse, reply: Reply) -> Reply:
        """Return the reply for a failed call, or raise ModelError if later calls would fail too."""
        self._failures_in_a_row += 1
        advice = fatal_advice(self.model, response)
        if response.fault is ConnectionFault.UNREACHABLE and not self._answered:
            advice = f"{self.model.base_url} cannot be reached."
        if not advice and self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            advice = f"{self._failures_in_a_row} calls in a row failed."
        if advice:
            error = self._give_up(f"{advice} {reply.error}")
            # A call that may be billed must be returned, or `max_cost` would not count it.
            if reply.prompt_tokens == 0:
                raise error
        return reply

    def _note_rate_limit(self, response: ServerResponse) -> None:
        """Tell the user of a rate limit, and raise ModelError if it is too long to wait out."""
        self._warn("The server is limiting the rate of calls, so the run slows down.")
        now = time.monotonic()
        self._limited_since = self._limited_since or now
        if now - self._limited_since + response.retry_after > _PATIENCE:
            raise self._give_up(
                f"The server's rate limit lets no call through for over {_PATIENCE / 60:g} "
                f"minutes. Run the command again later. {quoted(response.body)}"
            )

    def _give_up(self, reason: str) -> ModelError:
        """Stop the engine from sending any more requests, and return the error that says why."""
        self._fatal = self._fatal or reason
        return ModelError(self._fatal)

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


def _decoded(response: httpx2.Response, seconds: float) -> ServerResponse:
    try:
        body = response.json()
    except ValueError:
        body = response.text
    retry_after = 0.0
    for header, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
        with suppress(ValueError):  # A date is not read, and the usual backoff applies.
            retry_after = max(0.0, float(response.headers.get(header, "")) * unit)
    status = status_of(response.status_code, body)
    return ServerResponse(status, body, seconds=seconds, retry_after=retry_after)


def _with_probabilities(request: Generate, reply: Reply, choice: dict[str, Any]) -> Reply:
    """Return the reply with its window, and with the verdict labels' probabilities in `choice`."""
    text, spots = spoken_text(choice) or "", []
    if request.labels:
        # A reply that was paid for is kept, even if its log probabilities are malformed.
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            spots = list(find_label_probs(text, tokens_of(choice), request.labels))
    start = len(reply.text) - len(text)
    return replace(
        reply,
        spots=tuple(VerdictLabelProbs(start + at, shares) for at, shares in spots),
        window=reply.prompt_tokens + request.max_tokens if reply.prompt_tokens else 0,
    )
