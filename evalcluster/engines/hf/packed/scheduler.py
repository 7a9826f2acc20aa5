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

    outputs: list[Any] = field(init=False, default_factory=list)
    slots: Slots = field(init=False, default_factory=lambda: np.empty(0, dtype=np.intp))
    #: How many of its tokens the network has read.
    filled: int = field(init=False, default=0)
    seconds: float = field(init=False, default=0.0)
    #: It was in a step that failed, and may be the cause.
    runs_alone: bool = field(init=False, default=False)

    @property
    def length(self) -> int:
        """The most tokens that it will have the network read."""
        return len(self.tokens) + self.budget - len(self.outputs) - 1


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

    async def submit(self, sequence: ActiveSequence) -> TimedResult[list[Any]]:
        """Its readings, and its part of each step's time, by the tokens that it added."""
        future = self._futures[sequence] = asyncio.get_running_loop().create_future()
        self._waiting.append(sequence)
        if self._stepping is None or self._stepping.done():
            self._stepping = asyncio.create_task(self._drain())
        await asyncio.shield(future)  # One that is cancelled still runs, for the others' sake.
        return TimedResult(sequence.outputs, sequence.seconds)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._futures:
            chunks, started = self._next_step(), time.perf_counter()
            try:
                outputs = await loop.run_in_executor(self._thread, self._step, chunks)
            except Exception as error:
                self._recover(error)
                continue
            each = (time.perf_counter() - started) / sum(len(p.tokens) for p in chunks.values())
            for sequence, chunk in chunks.items():
                sequence.filled += len(chunk.tokens)
                sequence.seconds += each * len(chunk.tokens)
                if sequence in outputs:
                    self._record(sequence, outputs[sequence])

    def _next_step(self) -> dict[ActiveSequence, Chunk]:
        """A long prompt takes several. Nothing joins until it is read, as it may be a prefix."""
        # A verdict goes while its answer's passage is still kept.
        self._waiting.sort(key=lambda sequence: -len(self._prefixes.longest(sequence.tokens)))
        chunks, room = dict[ActiveSequence, Chunk](), self._step_tokens
        while room and (len(chunks) < len(self._running) or self._admit()):
            sequence = self._running[len(chunks)]
            tokens = sequence.tokens[sequence.filled : sequence.filled + room]
            chunks[sequence] = Chunk(tokens, sequence.slots[: sequence.filled + len(tokens)])
            room -= len(tokens)
        return chunks

    def _admit(self) -> bool:
        """Half of the cache is for the runs, and half for what they leave to later ones."""
        if not self._waiting:
            return False
        together = [*self._running, sequence := self._waiting[0]]
        if self._running and (
            len(together) > _MOST_RUNNING
            or any(other.runs_alone for other in together)
            or 2 * sum(other.length for other in together) > self._cache_tokens
        ):
            return False
        sequence.slots, sequence.filled = self._prefixes.lease(sequence.tokens, sequence.length)
        self._prefixes.keep(sequence.tokens, sequence.slots)
        self._running.append(self._waiting.pop(0))
        return True

    @torch.inference_mode()
    def _step(self, chunks: dict[ActiveSequence, Chunk]) -> dict[ActiveSequence, Any]:
        logits = self._forward(list(chunks.values()))
        return {
            sequence: sequence.read(row.float())
            for (sequence, chunk), row in zip(chunks.items(), logits, strict=True)
            if len(chunk.slots) == len(sequence.tokens)
        }

    def _record(self, sequence: ActiveSequence, output: Any) -> None:
        sequence.outputs.append(output)
        if len(sequence.outputs) < sequence.budget and output not in sequence.stops:
            sequence.tokens += (output,)
            return
        self._prefixes.keep(sequence.tokens, sequence.slots)
        self._prefixes.release(sequence.slots)
        self._running.remove(sequence)
        self._futures.pop(sequence).set_result(None)

    def _recover(self, error: Exception) -> None:
        """The step may have left slots half written or not numbers, or have filled the memory."""
        self._empty_cache()
        sequences, self._running, self._prefixes = (
            self._running,
            [],
            PrefixCache(self._cache_tokens),
        )
        if len(sequences) == 1:
            self._futures.pop(sequences[0]).set_exception(error)
            return
        log_exception(f"A step failed, so its {len(sequences)} prompts run one at a time.")
        for sequence in sequences:
            sequence.runs_alone = True
        self._waiting[:0] = sequences
