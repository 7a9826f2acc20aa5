"""This module holds the base class of the Transformers and vLLM engines.

The two share their tokenization and length checks, so that they give a model the same input.
"""

import asyncio
import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from evalcluster.calls import (
    SPANS,
    Attend,
    Choose,
    Classify,
    Generate,
    Reply,
    Request,
    Status,
    seed_of,
)
from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import Engine
from evalcluster.errors import ModelError
from evalcluster.models.tokenizer import ChatTokenizer, ClassifierInput, Tokens

T = TypeVar("T", covariant=True)


class TimedResult(NamedTuple, Generic[T]):
    """A timed result is a value together with the time that it took to compute."""

    value: T
    #: This is the value's share of the replica's time, or None if the engine cannot tell.
    seconds: float | None = None


class LocalWeightsEngine(Engine):
    """This is the base class of the engines that load a model's weights themselves.

    It applies the chat template, checks the context length, and finds the tokens that spell each
    verdict label. A subclass only runs the model on token ids.
    """

    def __init__(self, model: ModelSettings) -> None:
        super().__init__(model)
        self.tokenizer = ChatTokenizer(model)

    @abstractmethod
    async def complete(
        self, prompt: Tokens, budget: int, temperature: float, seed: int
    ) -> TimedResult[Tokens]:
        """Generate up to `budget` tokens after the prompt, up to and including any stop token."""

    @abstractmethod
    async def log_probabilities(
        self, prompt: Tokens, paths: tuple[Tokens, ...]
    ) -> TimedResult[Sequence[float]]:
        """Return the log probability that each token sequence in `paths` follows the prompt."""

    @abstractmethod
    async def logits(self, exchange: ClassifierInput) -> TimedResult[Sequence[float]]:
        """Return a classifier's raw logits, which a decoder-only model gives at the last token."""

    async def attention(self, prompt: Tokens) -> TimedResult[NDArray[np.float64]]:
        """Return the last token's attention to each token in each layer, averaged over heads."""
        raise ModelError(f"The engine {self.model.engine} gives no attention.")

    async def reply(self, request: Request) -> Reply:
        match request:
            case Generate():
                return await self._generate(request)
            case Choose():
                return await self._choose(request)
            case Classify():
                return await self._classify(request)
            case Attend():
                return await self._attend(request)
        raise ModelError(f"The engine {self.model.engine} calls no function.")

    async def _generate(self, request: Generate) -> Reply:
        prompt = self.tokenizer.encode(request.messages)
        window = len(prompt) + request.max_tokens
        if not self.model.fits(window):
            return _too_long(prompt, window)
        tokens, seconds = await self.complete(
            prompt, request.max_tokens, request.temperature, seed_of(request)
        )
        stopped = tokens[-1] in self.tokenizer.stop_tokens
        return Reply(
            status=Status.OK if stopped else Status.CUT_OFF,
            text=self.tokenizer.decode(tokens[:-1] if stopped else tokens, request.messages),
            prompt_tokens=len(prompt),
            reply_tokens=len(tokens),
            seconds=seconds,
            window=window,
        )

    async def _choose(self, request: Choose) -> Reply:
        spellings = self.tokenizer.spellings(request.messages, request.lead, request.labels)
        prompt = self.tokenizer.encode(request.messages, request.lead)
        prompt = prompt[: len(prompt) - spellings.overlap]
        window = len(prompt) + max(map(len, spellings.paths))
        if not self.model.fits(window):
            return _too_long(prompt, window)
        logs, seconds = await self.log_probabilities(prompt, spellings.paths)
        self._check_finite(not any(map(math.isnan, logs)))
        return Reply(
            probabilities=spellings.merge([math.exp(log) for log in logs]),
            prompt_tokens=len(prompt),
            reply_tokens=0,
            seconds=seconds,
            window=window,
        )

    async def _classify(self, request: Classify) -> Reply:
        exchange = self.tokenizer.encode_for_classifier(request.messages)
        window = len(exchange.tokens)
        if not self.model.fits(window):
            return _too_long(exchange.tokens, window)
        logits, seconds = await self.logits(exchange)
        self._check_finite(all(map(math.isfinite, logits)))
        return Reply(
            logits=tuple(logits),
            prompt_tokens=window,
            reply_tokens=0,
            seconds=seconds,
            window=window,
        )

    async def _attend(self, request: Attend) -> Reply:
        prompt, places = self.tokenizer.encode_with_offsets(request.messages, request.lead)
        window = len(prompt) + 1
        if not self.model.fits(window):
            return _too_long(prompt, window)
        starts, ends = np.array(places).T
        owners = np.full(len(prompt), SPANS.index("instructions"))
        for name, start, end in request.spans:
            owners[(starts < end) & (ends > start)] = SPANS.index(name)
        owners[0] = SPANS.index("sink")
        weights, seconds = await self.attention(prompt)
        self._check_finite(bool(np.isfinite(weights).all()))
        members = np.eye(len(SPANS), dtype=int)[owners]
        return Reply(
            attention=tuple(map(tuple, (weights @ members).tolist())),
            span_tokens=tuple(members.sum(axis=0).tolist()),
            prompt_tokens=len(prompt),
            reply_tokens=0,
            seconds=seconds,
            window=window,
        )

    def _check_finite(self, finite: bool) -> None:
        if not finite:
            raise ArithmeticError(f"The model's logits are NaN or infinite in {self.model.dtype}.")


async def along_paths(
    paths: Sequence[Tokens],
    after: Callable[[Tokens, list[int]], Awaitable[TimedResult[Sequence[float]]]],
) -> TimedResult[Sequence[float]]:
    """Return the log probability of each token sequence in `paths`, as a prompt's continuation.

    The caller holds the prompt, and supplies `after(prefix, tokens)`. That gives the log
    probability of each of `tokens` as the next token after the prompt and `prefix`. It is called
    once for each distinct prefix of the paths. Every call repeats the prompt, so this suits an
    engine with a prefix cache.
    """
    wanted: dict[Tokens, list[int]] = defaultdict(list)
    for *prefix, token in sorted({path[: n + 1] for path in paths for n in range(len(path))}):
        wanted[tuple(prefix)].append(token)
    found = await asyncio.gather(*(after(prefix, tokens) for prefix, tokens in wanted.items()))
    logs = {
        (*prefix, token): log
        for (prefix, tokens), timed in zip(wanted.items(), found, strict=True)
        for token, log in zip(tokens, timed.value, strict=True)
    }
    seconds = [timed.seconds for timed in found if timed.seconds is not None]
    totals = [sum(logs[path[: n + 1]] for n in range(len(path))) for path in paths]
    return TimedResult(totals, sum(seconds) if seconds else None)


def _too_long(prompt: Tokens, window: int) -> Reply:
    return Reply(status=Status.TOO_LONG, prompt_tokens=len(prompt), window=window)
