"""This module groups concurrent requests into batches, which a model runs one at a time."""

import asyncio
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from evalcluster.engines.checkpoint import TimedResult
from evalcluster.errors import log_exception
from evalcluster.models.tokenizer import Tokens

# A batch is padded to its longest prompt, and padding costs as much as text.
_MOST_PADDING = 0.15
_FREE_PADDING = 32


@dataclass(frozen=True, eq=False)
class QueuedRequest:
    """A queued request is one tokenized prompt that waits to be run in a padded batch."""

    prompt: Tokens
    #: This function runs a batch. Requests share a batch only if they have the same function and
    #: the same setting.
    run: Callable[[Sequence["QueuedRequest"], Any], Sequence[Any]]
    setting: Hashable
    #: The reply may have up to this many tokens.
    budget: int = 0
    seed: int = 0
    #: An encoder's second segment starts at this token.
    second: int | None = None


class RequestBatcher:
    """A request batcher runs queued requests on one thread, in batches of similar prompt length.

    If a batch fails, its requests are retried one at a time, so that only the request that caused
    the failure gets an error.
    """

    def __init__(self, thread: Executor, batch_tokens: int) -> None:
        self._thread, self._batch_tokens = thread, batch_tokens
        self._waiting: dict[QueuedRequest, asyncio.Future[TimedResult[Any]]] = {}
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, request: QueuedRequest) -> TimedResult[Any]:
        """Queue a request, and return its result and its share of the time that its batch took.

        The shares are equal, since every prompt of a batch is padded to the same length.
        """
        future: asyncio.Future[TimedResult[Any]] = asyncio.get_running_loop().create_future()
        self._waiting[request] = future
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await asyncio.shield(future)  # A request that is cancelled still runs in its batch.

    async def _drain(self) -> None:
        while self._waiting:
            await self._run(self._next_batch())

    def _next_batch(self) -> list[QueuedRequest]:
        """Return the oldest request, with other requests that are near enough to it in length."""
        oldest = next(iter(self._waiting))
        alike = [j for j in self._waiting if (j.run, j.setting) == (oldest.run, oldest.setting)]
        alike.sort(key=lambda request: abs(len(request.prompt) - len(oldest.prompt)))
        batch = [oldest]
        for request in alike[1:]:
            lengths = [len(member.prompt) for member in (*batch, request)]
            padded = len(lengths) * max(lengths)
            allowed = max(_MOST_PADDING * padded, _FREE_PADDING * len(lengths))
            too_big = padded + len(lengths) * request.budget > self._batch_tokens
            if too_big or padded - sum(lengths) > allowed:
                break
            batch.append(request)
        return batch

    async def _run(self, batch: list[QueuedRequest]) -> None:
        loop, started = asyncio.get_running_loop(), time.perf_counter()
        try:
            results = await loop.run_in_executor(
                self._thread, batch[0].run, batch, batch[0].setting
            )
        except Exception as error:
            if len(batch) == 1:
                self._waiting.pop(batch[0]).set_exception(error)
                return
            log_exception(f"A batch failed, so its {len(batch)} requests run one at a time.")
        else:
            seconds = (time.perf_counter() - started) / len(batch)
            for request, result in zip(batch, results, strict=True):
                self._waiting.pop(request).set_result(TimedResult(result, seconds))
            return
        # The retries run outside the handler, whose traceback holds the failed batch's memory.
        for request in batch:
            await self._run([request])
