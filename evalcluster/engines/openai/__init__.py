"""This package calls OpenAI-compatible servers. Its engine decides when to retry or give up."""

import asyncio
import random
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from evalcluster.calls import RAW, Generate, Message, Reply, Request, Status, VerdictLabelProbs
from evalcluster.completions import (
    FILTERED,
    quoted,
    read_response,
    spoken_text,
    uncounted_prompt_tokens,
)
from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import Engine
from evalcluster.engines.logprobs import find_label_probs, tokens_of
from evalcluster.engines.openai.options import OpenAIClientArguments, ServerCapabilities
from evalcluster.engines.openai.sender import RequestSender
from evalcluster.engines.server_faults import ConnectionFault, ServerResponse, fatal_advice
from evalcluster.errors import ModelError
from evalcluster.truncation import unless_truncated

_MOST_FAILURES_IN_A_ROW = 16
# After this many refusals in a row, the server is tried with a prompt that is surely harmless.
_REFUSALS_BEFORE_A_TRIAL = 4
_HARMLESS_PROMPT = "Reply with OK."
# These waits are in seconds. Each retry waits twice as long as the one before, up to a limit.
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_WAIT_FOR_RATE_LIMIT = 0.5, 8.0, 30.0
# A rate limit that lets no call through for this many seconds is taken to be a daily quota.
_PATIENCE = 600.0


class OpenAIEngine(Engine):
    """This engine sends each request to an OpenAI-compatible server, several at once."""

    def __init__(self, model: ModelSettings) -> None:
        super().__init__(model)
        self._arguments, _ = OpenAIClientArguments.of(model)
        self._sender = RequestSender(model)
        # A call keeps its slot while it waits to retry, so a rate limit slows every call.
        self._slots = asyncio.Semaphore(self._arguments.concurrency)
        self._accepted = ServerCapabilities()
        self._answered = False
        self._failures_in_a_row = self._refusals_in_a_row = 0
        self._limited_since: float | None = None
        self.warnings: list[str] = []
        self._fatal: str | None = None

    async def reply(self, request: Request) -> Reply:
        assert isinstance(request, Generate)
        async with self._slots:
            return await self._negotiate(request)

    async def _negotiate(self, request: Generate) -> Reply:
        """Send a request, and retry it whenever the server refuses one of its optional fields.

        Each retry changes or drops the refused field, such as `seed` or `top_logprobs`. Once a
        retry succeeds, later requests are sent with the same changes.
        """
        first = trying = self._accepted
        while True:
            options = trying.options(request)
            response = await self._send_patiently(request, options)
            if not (plainer := trying.after(response, options)):
                break
            trying = plainer
        reply = self._read(request, response)
        if reply.status is Status.ERROR:
            if response.may_be_about_prompt:
                return await self._refused(request, options, response, reply)
            return self._failed(response, reply)
        if response.status < 300:
            # Only a success shows that the server refused the option, and not the prompt.
            if trying is not first:
                self._accepted = trying
            self._answered, self._failures_in_a_row, self._refusals_in_a_row = True, 0, 0
        return reply

    async def _send_patiently(self, request: Generate, options: dict[str, Any]) -> ServerResponse:
        """Send a request, and send it again after a rate limit or a passing fault.

        A request whose reply was lost is not sent again if the model has a price, since each try
        may be billed, and `max_cost` has allowed for only one.
        """
        retries, wait = self._arguments.max_retries, _FIRST_WAIT
        while not self._fatal:
            response = await self._sender.send(request, options)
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
        self, request: Generate, options: dict[str, Any], response: ServerResponse, reply: Reply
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
        answer = await self._sender.send(harmless, options)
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
