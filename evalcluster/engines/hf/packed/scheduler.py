"""Continuous batching. In each step, the replies under way get a token and new prompts join."""

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from evalcluster.engines.checkpoint import TimedResult
from evalcluster.engines.hf.packed.batch import Chunk
from evalcluster.engines.hf.packed.prefix_cache import PrefixCache, Slots
from evalcluster.errors import log_exception
from evalcluster.models.tokenizer import Tokens

# Each has a row of logits in every step.
_MOST_RUNNING = 256


@dataclass(eq=False)
class ActiveSequence:
    #: Its prompt, and then what it has written.
    tokens: Tokens
    #: From the last token's logits to a reading. With a budget above 1, that is the next token.
    read: Callable[[torch.Tensor], Any]
    budget: int = 1
    stops: Collection[int] = ()

    readings: list[Any] = field(init=False, default_factory=list)
    slots: Slots = field(init=False, default_factory=lambda: np.empty(0, dtype=np.intp))
    #: How many of its tokens the network has read.
    filled: int = field(init=False, default=0)
    seconds: float = field(init=False, default=0.0)
    #: It was in a step that failed, and may be the cause.
    alone: bool = field(init=False, default=False)

    @property
    def length(self) -> int:
        """The most tokens that it will have the network read."""
        return len(self.tokens) + self.budget - len(self.readings) - 1


class Scheduler:
    def __init__(
        self,
        forward: Callable[[Sequence[Chunk]], torch.Tensor],
        empty_cache: Callable[[], None],
        thread: Executor,
        step_tokens: int,
        cache_tokens: int,
    ) -> None:
        self._forward, self._empty_cache, self._thread = forward, empty_cache, thread
        self._step_tokens, self._cache_tokens = step_tokens, cache_tokens
        self._prefixes = PrefixCache(cache_tokens)
        self._waiting: list[ActiveSequence] = []
        self._running: list[ActiveSequence] = []
        self._futures: dict[ActiveSequence, asyncio.Future[None]] = {}
        self._stepping: asyncio.Task[None] | None = None

    async def submit(self, run: ActiveSequence) -> TimedResult[list[Any]]:
        """Its readings, and its part of each step's time, by the tokens that it added."""
        future = self._futures[run] = asyncio.get_running_loop().create_future()
        self._waiting.append(run)
        if self._stepping is None or self._stepping.done():
            self._stepping = asyncio.create_task(self._drain())
        await asyncio.shield(future)  # One that is cancelled still runs, for the others' sake.
        return TimedResult(run.readings, run.seconds)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._futures:
            pieces, started = self._next_step(), time.perf_counter()
            try:
                readings = await loop.run_in_executor(self._thread, self._step, pieces)
            except Exception as error:
                self._start_over(error)
                continue
            each = (time.perf_counter() - started) / sum(len(p.tokens) for p in pieces.values())
            for run, piece in pieces.items():
                run.filled += len(piece.tokens)
                run.seconds += each * len(piece.tokens)
                if run in readings:
                    self._take(run, readings[run])

    def _next_step(self) -> dict[ActiveSequence, Chunk]:
        """A long prompt takes several. Nothing joins until it is read, as it may be a prefix."""
        # A verdict goes while its answer's passage is still kept.
        self._waiting.sort(key=lambda run: -len(self._prefixes.longest(run.tokens)))
        pieces, room = dict[ActiveSequence, Chunk](), self._step_tokens
        while room and (len(pieces) < len(self._running) or self._admit()):
            run = self._running[len(pieces)]
            tokens = run.tokens[run.filled : run.filled + room]
            pieces[run] = Chunk(tokens, run.slots[: run.filled + len(tokens)])
            room -= len(tokens)
        return pieces

    def _admit(self) -> bool:
        """Half of the cache is for the runs, and half for what they leave to later ones."""
        if not self._waiting:
            return False
        together = [*self._running, run := self._waiting[0]]
        if self._running and (
            len(together) > _MOST_RUNNING
            or any(one.alone for one in together)
            or 2 * sum(one.length for one in together) > self._cache_tokens
        ):
            return False
        run.slots, run.filled = self._prefixes.lease(run.tokens, run.length)
        self._prefixes.keep(run.tokens, run.slots)
        self._running.append(self._waiting.pop(0))
        return True

    @torch.inference_mode()
    def _step(self, pieces: dict[ActiveSequence, Chunk]) -> dict[ActiveSequence, Any]:
        logits = self._forward(list(pieces.values()))
        return {
            run: run.read(row.float())
            for (run, piece), row in zip(pieces.items(), logits, strict=True)
            if len(piece.slots) == len(run.tokens)
        }

    def _take(self, run: ActiveSequence, reading: Any) -> None:
        run.readings.append(reading)
        if len(run.readings) < run.budget and reading not in run.stops:
            run.tokens += (reading,)
            return
        self._prefixes.keep(run.tokens, run.slots)
        self._prefixes.release(run.slots)
        self._running.remove(run)
        self._futures.pop(run).set_result(None)

    def _start_over(self, error: Exception) -> None:
        """The step may have left slots half written or not numbers, or have filled the memory."""
        self._empty_cache()
        runs, self._running, self._prefixes = self._running, [], PrefixCache(self._cache_tokens)
        if len(runs) == 1:
            self._futures.pop(runs[0]).set_exception(error)
            return
        log_exception(f"A step failed, so its {len(runs)} prompts run one at a time.")
        for run in runs:
            run.alone = True
        self._waiting[:0] = runs
