"""The scheduler batches continuously: in each step, replies gain a token and new prompts join."""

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
        """Return the most tokens that the network will have to read for this sequence."""
        return len(self.tokens) + self.budget - len(self.outputs) - 1


class SequenceScheduler:
    """A scheduler chooses which sequences the network reads in each step, within its token
    limits."""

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
        """Run a sequence to its end, and return its outputs and its share of the time.

        Each step's time is divided among the sequences by the tokens that they added.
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
        """Choose the chunk that each sequence adds to the next step.

        A long prompt takes several steps. No sequence joins until that prompt has been read, since
        the prompt may be the new sequence's prefix.
        """
        # Prompts with a long cached prefix go first, so a verdict runs while the passage that its
        # answer read is still cached.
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

        Running sequences may use half of the cache. The other half keeps prefixes for later
        sequences.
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
        """Add an output to a sequence, and finish the sequence at its budget or at a stop token."""
        sequence.outputs.append(output)
        if len(sequence.outputs) < sequence.budget and output not in sequence.stops:
            sequence.tokens += (output,)
            return
        self._prefixes.keep(sequence.tokens, sequence.slots)
        self._prefixes.release(sequence.slots)
        self._running.remove(sequence)
        self._futures.pop(sequence).set_result(None)

    def _recover(self, error: Exception) -> None:
        """Clear the cache after a failed step, and retry the step's sequences one at a time.

        The step may have left slots half written or holding NaN, or may have filled the memory. A
        sequence that failed by itself gets the error.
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
