"""This engine runs a checkpoint with Hugging Face Transformers, on CUDA, MPS or the CPU."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveInt

from evalcluster.calls import Reply, Request
from evalcluster.config.model import ModelSettings
from evalcluster.config.typed import build
from evalcluster.engines.checkpoint import LocalWeightsEngine, TimedResult
from evalcluster.engines.hf.networks import load_network, store_by_column
from evalcluster.engines.hf.packed.check import packing_fault
from evalcluster.engines.hf.packed.network import PackedBatchRunner, can_pack
from evalcluster.engines.hf.padded import NETWORK_THREAD, PaddedBatchRunner
from evalcluster.errors import EngineCrashError, ModelError, describe
from evalcluster.models.tokenizer import ClassifierInput, Tokens


@dataclass(frozen=True)
class TransformersEngineArguments:
    """These are the `engine_args` that the Transformers engine accepts."""

    #: A forward pass has at most this many tokens. In a padded batch, reply budgets count too.
    batch_tokens: PositiveInt | None = None
    #: With packed batches, the keys and values of this many tokens are cached.
    cache_tokens: PositiveInt | None = None
    #: Naming an attention implementation turns packing off, so that batches are padded.
    attn_implementation: str | None = None


class TransformersEngine(LocalWeightsEngine):
    """The Transformers engine loads a checkpoint into this process, and batches requests for it."""

    def __init__(self, model: ModelSettings) -> None:
        super().__init__(model)
        loading = NETWORK_THREAD.submit(_load, model, self.tokenizer.stop_tokens)
        self._network, self.warnings = loading.result()

    async def reply(self, request: Request) -> Reply:
        try:
            return await super().reply(request)
        except torch.AcceleratorError as error:  # CUDA fails every later call too.
            raise EngineCrashError(describe(error)) from error

    async def complete(
        self, prompt: Tokens, budget: int, temperature: float, seed: int
    ) -> TimedResult[Tokens]:
        return await self._network.complete(prompt, budget, temperature, seed)

    async def log_probabilities(
        self, prompt: Tokens, paths: tuple[Tokens, ...]
    ) -> TimedResult[Sequence[float]]:
        return await self._network.log_probabilities(prompt, paths)

    async def logits(self, exchange: ClassifierInput) -> TimedResult[Sequence[float]]:
        return await self._network.logits(exchange)

    async def attention(self, prompt: Tokens) -> TimedResult[NDArray[np.float64]]:
        return await self._network.attention(prompt)


def _load(model: ModelSettings, stops: list[int]) -> tuple[PaddedBatchRunner, list[str]]:
    """Load the model, and return an object that batches requests for it, with any warnings.

    Prompts are packed into one row if the architecture allows that and a trial batch comes out
    right. Otherwise they are padded to one length. `stops` are the tokens that end a reply.
    """
    given = build(
        TransformersEngineArguments, model.engine_args, "model", model.name, "engine_args"
    )
    on_cuda = torch.cuda.is_available()
    device = "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        network = load_network(model, "auto" if on_cuda else device, given.attn_implementation)
    except torch.OutOfMemoryError as error:
        raise ModelError(
            f"The GPUs ran out of memory for its weights in {model.dtype}. Free them of other "
            f"programs, or raise model.{model.name}.tensor_parallel to use more of them."
        ) from error
    warnings = []
    if on_cuda and {"cpu", "disk"} & set(getattr(network, "hf_device_map", {}).values()):
        warnings.append(
            "It does not fit on its GPUs, so part of it is offloaded and it will run slowly. "
            f"Raise model.{model.name}.tensor_parallel to use more GPUs."
        )
    store_by_column(network)
    if can_pack(network) and not given.attn_implementation:
        if not (fault := packing_fault(network)):
            tokens = given.batch_tokens or (8_192 if on_cuda else 2_048)
            return PackedBatchRunner(network, stops, tokens, given.cache_tokens), warnings
        warnings.append(
            f"It runs in padded batches, which are slower. {fault} No result is affected."
        )
    tokens = given.batch_tokens or (16_384 if on_cuda else 4_096)
    return PaddedBatchRunner(network, stops, tokens), warnings
