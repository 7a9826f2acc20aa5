"""This module schedules continuous batching for the Transformers engine.

Each forward pass adds a token to the replies in progress, and starts waiting prompts if there is
room for them.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from evalcluster.engines.checkpoint import TimedResult
from evalcluster.engines.hf.packed.batch import PromptChunk
from evalcluster.engines.hf.packed.prefix_cache import PrefixCache, Slots
from evalcluster.errors import log_exception
from evalcluster.models.tokenizer import Tokens

# The number of running sequences is limited, since each has a row of logits in every step.
_MOST_RUNNING = 256


@dataclass(eq=False)
class ActiveSequence:
    """An active sequence is one prompt in the scheduler, with its progress and its outputs so
    far."""

    #: The tokens are the prompt, followed by what the network has written so far.
    tokens: Tokens
    #: This function turns the last token's logits into an output. With a budget above 1, the output
    #: is the next token.
    read: Callable[[torch.Tensor], Any]
    budget: int = 1
    stops: Collection[int] = ()

    outputs: list[Any] = field(init=False, default_factory=list)
    slots: Slots = field(init=False, default_factory=lambda: np.empty(0, dtype=np.intp))
    #: The network has read this many of the tokens.
    filled: int = field(init=False, default=0)
    seconds: float = field(init=False, default=0.0)
    #: A sequence runs alone after it was in a step that failed, since it may have been the cause.
    runs_alone: bool = field(init=False, default=False)

    @property
    def length(self) -> int:
        """Return the most tokens that this sequence can need room for in the key-value cache.

        That is the prompt and the longest allowed reply, less the reply's last token, which is
        never fed back to the model.
        """
        return len(self.tokens) + self.budget - len(self.outputs) - 1


class SequenceScheduler:
    """A sequence scheduler chooses which sequences take part in each forward pass.

    A sequence is a prompt with the reply generated so far. The scheduler limits both the tokens in
    one pass and the tokens in the key-value cache.
    """

    def __init__(
        self,
        forward: Callable[[Sequence[PromptChunk]], torch.Tensor],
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
        """Run a sequence to its end, and return its outputs and the compute time charged to it.

        Each forward pass's time is divided among its sequences, in proportion to the tokens that
        each had in that pass.
        """
        future = self._futures[sequence] = asyncio.get_running_loop().create_future()
        self._waiting.append(sequence)
        if self._stepping is None or self._stepping.done():
            self._stepping = asyncio.create_task(self._drain())
        # A cancelled sequence still runs, since other sequences may share its prefix.
        await asyncio.shield(future)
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

    def _next_step(self) -> dict[ActiveSequence, PromptChunk]:
        """Return the tokens that each sequence contributes to the next forward pass.

        A pass has a token limit, so a long prompt is spread over several passes. No waiting
        sequence is started until the pass that takes that prompt's final tokens. A new sequence may
        share a prefix with the long prompt, and can reuse only keys and values that are computed.
        """
        # Prompts with a long cached prefix go first, before that prefix is evicted. For example,
        # the prompt that judges an answer begins with the same passage as the question did.
        self._waiting.sort(key=lambda sequence: -len(self._prefixes.longest(sequence.tokens)))
        chunks, room = dict[ActiveSequence, PromptChunk](), self._step_tokens
        while room and (len(chunks) < len(self._running) or self._admit()):
            sequence = self._running[len(chunks)]
            tokens = sequence.tokens[sequence.filled : sequence.filled + room]
            chunks[sequence] = PromptChunk(tokens, sequence.slots[: sequence.filled + len(tokens)])
            room -= len(tokens)
        return chunks

    def _admit(self) -> bool:
        """Start the first waiting sequence if there is room for it, and return whether it started.

        Running sequences may together fill half of the key-value cache, although a lone sequence
        always starts. The other half keeps earlier prompts, whose prefixes later sequences may
        reuse.
        """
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
    def _step(self, chunks: dict[ActiveSequence, PromptChunk]) -> dict[ActiveSequence, Any]:
        logits = self._forward(list(chunks.values()))
        return {
            sequence: sequence.read(row.float())
            for (sequence, chunk), row in zip(chunks.items(), logits, strict=True)
            if len(chunk.slots) == len(sequence.tokens)
        }

    def _record(self, sequence: ActiveSequence, output: Any) -> None:
        """Append an output to a sequence, and finish the sequence if that output is its last.

        An output is a generated token, or the single result (logits or log probabilities) of a
        request that generates nothing. It is the last if it is a stop token, or if the sequence now
        has as many outputs as `sequence.budget` allows.
        """
        sequence.outputs.append(output)
        if len(sequence.outputs) < sequence.budget and output not in sequence.stops:
            sequence.tokens += (output,)
            return
        self._prefixes.keep(sequence.tokens, sequence.slots)
        self._prefixes.release(sequence.slots)
        self._running.remove(sequence)
        self._futures.pop(sequence).set_result(None)

    def _recover(self, error: Exception) -> None:
        """Clear the key-value cache after a failed forward pass, and retry each sequence alone.

        The pass may have left the cache half written or holding NaN, or may have run out of memory.
        If only one sequence was running, it fails with the error and is not retried.
        """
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
