"""This module runs a Transformers model on prompts joined in one row, with no padding.

A prefix that several prompts share is computed only once.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from evalcluster.engines.checkpoint import TimedResult, along_paths
from evalcluster.engines.hf.packed.batch import PACKED, KeyValueCache, PackedBatch, PromptChunk
from evalcluster.engines.hf.packed.scheduler import ActiveSequence, SequenceScheduler
from evalcluster.engines.hf.padded import (
    NETWORK_THREAD,
    GumbelSampler,
    PaddedBatchRunner,
    checked_logits,
)
from evalcluster.models.tokenizer import ClassifierInput, Tokens

#: In these architectures, tokens interact only through causal attention, perhaps in a window. Each
#: architecture is tested against its plain forward pass, since a wrong guess here would silently
#: give wrong numbers.
ARCHITECTURES = (
    *("gemma3", "gemma3_text", "gemma4", "gemma4_text", "gemma4_unified", "gemma4_unified_text"),
    *("granite", "llama", "mistral", "mixtral"),
    *("olmo2", "olmo3", "phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3"),
)
# Other kinds of rotary embedding change with the longest prompt of a batch.
_FIXED_ROPES = ("default", "linear", "llama3", "proportional", "yarn")
_MOST_CACHE_TOKENS = 2**17
_CACHE_BYTES_OFF_CUDA = 2**31


def can_pack(network: Any) -> bool:
    """Return whether this model is known to give the same results in packed batches as alone.

    A packed batch joins several prompts in one row, with no padding.
    """
    config = network.config.get_text_config()
    ropes = (getattr(module, "rope_type", {}) for module in network.get_decoder().modules())
    return (
        type(network).__module__.startswith("transformers.models.")
        and network.config.model_type in ARCHITECTURES
        and config._attn_implementation == "sdpa"
        and getattr(config, "is_causal", True)
        and getattr(config, "use_bidirectional_attention", None) in (None, False, "vision")
        and all(
            kind in _FIXED_ROPES
            for rope in ropes
            for kind in (rope.values() if isinstance(rope, dict) else [rope])
        )
    )


def outputs_at(network: Any, inputs: dict[str, Any], positions: list[int]) -> torch.Tensor:
    """Run a forward pass, and return each row's outputs at the given positions.

    The outputs are a generative model's logits, or the hidden states that a classifier scores.
    """
    # The positions stay a list, since a tensor would be moved to the first of several GPUs.
    if network.can_generate():
        logits: torch.Tensor = network(**inputs, logits_to_keep=positions).logits
        return logits
    states: torch.Tensor = network.base_model(**inputs).last_hidden_state
    return states[:, positions]


class PackedBatchRunner(PaddedBatchRunner):
    """This class runs a Transformers model with continuous batching and a prefix cache.

    The prompts of a batch are joined in one row, with no padding. Only requests for attention
    weights use the padded batches of the base class.
    """

    def __init__(
        self, network: Any, stops: list[int], batch_tokens: int, cache_tokens: int | None
    ) -> None:
        super().__init__(network, stops, batch_tokens)
        network.set_attn_implementation(PACKED)
        self._cache: KeyValueCache = {}
        size = cache_tokens or self._affordable_tokens()
        # A CPU's memory costs nothing until it is written, so there the cache need not grow.
        read = partial(self._read, fewest_slots=size if network.device.type == "cpu" else 0)
        self._scheduler = SequenceScheduler(
            read, self._cache.clear, NETWORK_THREAD, batch_tokens, size
        )

    async def complete(
        self, prompt: Tokens, budget: int, temperature: float, seed: int
    ) -> TimedResult[Tokens]:
        sampler = GumbelSampler([seed], temperature)

        def pick(logits: torch.Tensor) -> int:
            return int((sampler(None, logits[None]) if temperature else logits).argmax())

        tokens, seconds = await self._scheduler.submit(
            ActiveSequence(prompt, pick, budget, self._stops)
        )
        return TimedResult(tuple(tokens), seconds)

    async def log_probabilities(
        self, prompt: Tokens, paths: tuple[Tokens, ...]
    ) -> TimedResult[Sequence[float]]:
        async def after(stem: Tokens, tokens: list[int]) -> TimedResult[Sequence[float]]:
            sequence = ActiveSequence(
                prompt + stem, lambda logits: logits.log_softmax(dim=0)[tokens].tolist()
            )
            [logs], seconds = await self._scheduler.submit(sequence)
            return TimedResult(logs, seconds)

        return await along_paths(paths, after)

    async def logits(self, exchange: ClassifierInput) -> TimedResult[Sequence[float]]:
        [logits], seconds = await self._scheduler.submit(
            ActiveSequence(exchange.tokens, torch.Tensor.tolist)
        )
        return TimedResult(logits, seconds)

    @torch.inference_mode()
    def _read(self, chunks: Sequence[PromptChunk], fewest_slots: int = 0) -> torch.Tensor:
        """Run one forward pass on pieces of prompts, and return the logits at the end of each.

        If the key-value cache has to grow, it gets room for at least `fewest_slots` tokens.
        """
        network, pack = self._network, PackedBatch(chunks, self._cache, fewest_slots)
        outputs = outputs_at(network, pack.inputs(network.device), pack.ends)[0]
        return checked_logits(outputs if network.can_generate() else network.score(outputs))

    def _affordable_tokens(self) -> int:
        """Return how many tokens' keys and values fit in the memory allowed for the cache.

        That is a third of the free GPU memory on CUDA, and a fixed amount on other devices.
        """
        self._read([PromptChunk((0,), np.arange(1))])
        kept = self._cache.values()
        gpus = {layer.device for layer in kept if layer.is_cuda}
        free = [torch.cuda.mem_get_info(gpu)[0] // 3 for gpu in gpus] or [_CACHE_BYTES_OFF_CUDA]
        return min(min(free) // sum(layer[0].nbytes for layer in kept), _MOST_CACHE_TOKENS)
