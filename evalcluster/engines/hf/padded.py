"""This module runs any Transformers network, in padded batches of prompts of similar length."""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional
from transformers import GenerationConfig

from evalcluster.engines.checkpoint import TimedResult
from evalcluster.engines.hf.batching import QueuedRequest, RequestBatcher
from evalcluster.engines.hf.networks import classifier_inputs, left_padded, positions_of
from evalcluster.models.tokenizer import ClassifierInput, Tokens

#: All work on a network, including loading, runs on this one thread. A second thread would get its
#: own OpenMP team, and with more threads than cores, all threads sleep between operations.
NETWORK_THREAD = ThreadPoolExecutor(1)


class PaddedBatchRunner:
    """This class runs a Transformers model on batches of prompts padded to one length.

    It gives generated tokens, log probabilities of continuations, a classifier's logits, or
    attention weights.
    """

    def __init__(self, network: Any, stops: list[int], batch_tokens: int) -> None:
        self._network, self._stops = network, stops
        # The checkpoint's sampling defaults are dropped, since no request asks for them.
        network.generation_config = GenerationConfig()
        self._batcher = RequestBatcher(NETWORK_THREAD, batch_tokens)

    async def complete(
        self, prompt: Tokens, budget: int, temperature: float, seed: int
    ) -> TimedResult[Tokens]:
        request = QueuedRequest(prompt, self._complete, (budget, temperature), budget, seed)
        return await self._batcher.submit(request)

    async def log_probabilities(
        self, prompt: Tokens, paths: tuple[Tokens, ...]
    ) -> TimedResult[Sequence[float]]:
        return await self._batcher.submit(QueuedRequest(prompt, self._score, paths))

    async def logits(self, exchange: ClassifierInput) -> TimedResult[Sequence[float]]:
        tokens, second = exchange
        request = QueuedRequest(tokens, self._logits, second is not None, second=second)
        return await self._batcher.submit(request)

    async def attention(self, prompt: Tokens) -> TimedResult[NDArray[np.float64]]:
        return await self._batcher.submit(QueuedRequest(prompt, self._attention, None))

    @torch.inference_mode()
    def _attention(self, requests: Sequence[QueuedRequest], _: None) -> list[NDArray[np.float64]]:
        """Return the attention that each prompt's last token pays to every token, in each layer.

        The weights are averaged over heads. Only Transformers' eager attention returns them, and
        its memory grows with the square of the tokens in a forward pass. So the earlier tokens
        first go through the usual attention to fill a key-value cache, and only the last token is
        run eagerly.
        """
        tokens, mask = self._padded(requests)
        cache = self._forward(tokens[:, :-1], mask[:, :-1], keep=1, use_cache=True)[1]
        usual = self._network.config._attn_implementation
        self._network.set_attn_implementation("eager")
        try:
            layers = self._network(
                tokens[:, -1:],
                attention_mask=mask,
                position_ids=mask.sum(dim=1, keepdim=True) - 1,
                past_key_values=cache,
                output_attentions=True,
            ).attentions
        finally:
            self._network.set_attn_implementation(usual)
        # A sliding window's cache has only the latest tokens, and some layers have no attention.
        rows = [
            layer[:, :, -1].float().mean(dim=1).cpu().double()
            for layer in layers
            if layer is not None
        ]
        whole = torch.stack(
            [functional.pad(row, (mask.shape[1] - row.shape[1], 0)) for row in rows], dim=1
        )
        return [
            found[:, -len(request.prompt) :].numpy()
            for request, found in zip(requests, whole, strict=True)
        ]

    @torch.inference_mode()
    def _complete(
        self, requests: Sequence[QueuedRequest], setting: tuple[int, float]
    ) -> list[Tokens]:
        budget, temperature = setting
        tokens, mask = self._padded(requests)
        stops = self._stops
        processors: list[Any] = [lambda _, logits: checked_logits(logits)]
        if temperature:
            processors.append(GumbelSampler([request.seed for request in requests], temperature))
        replies = self._network.generate(
            input_ids=tokens,
            attention_mask=mask,
            generation_config=GenerationConfig(
                max_new_tokens=budget, do_sample=False, eos_token_id=stops or None, pad_token_id=0
            ),
            logits_processor=processors,
        )
        return [_until_stop(reply, stops) for reply in replies[:, tokens.shape[1] :].tolist()]

    @torch.inference_mode()
    def _score(
        self, requests: Sequence[QueuedRequest], paths: tuple[Tokens, ...]
    ) -> list[list[float]]:
        """Return, for each request, the log probability that each of `paths` follows its prompt.

        A path is a sequence of tokens. The prompts go through the model once, and a path of several
        tokens continues from a copy of their key-value cache.
        """
        tokens, mask = self._padded(requests)
        stems = {path[:-1] for path in paths if len(path) > 1}
        first, cache = self._forward(tokens, mask, keep=1, use_cache=bool(stems))
        logs: dict[Tokens, torch.Tensor] = {(): first}
        for stem in stems:
            more = tokens.new_tensor([stem] * len(requests))
            longer = torch.cat([mask, torch.ones_like(more)], dim=1)
            later, _ = self._forward(more, longer, len(stem), past_key_values=copy.deepcopy(cache))
            logs[stem] = torch.cat([first, later], dim=1)
        totals = [logs[path[:-1]][:, range(len(path)), list(path)].sum(dim=1) for path in paths]
        return torch.stack(totals, dim=1).tolist()

    @torch.inference_mode()
    def _logits(self, requests: Sequence[QueuedRequest], _: bool) -> list[list[float]]:
        exchanges = [ClassifierInput(request.prompt, request.second) for request in requests]
        inputs = classifier_inputs(self._network.config, exchanges)
        moved = {name: tensor.to(self._network.device) for name, tensor in inputs.items()}
        logits: list[list[float]] = self._network(**moved).logits.float().tolist()
        return logits

    def _forward(
        self, tokens: torch.Tensor, mask: torch.Tensor, keep: int, **cache: Any
    ) -> tuple[torch.Tensor, Any]:
        """Run a forward pass, and return next-token log probabilities and the key-value cache.

        The log probabilities cover the whole vocabulary, at each of the last `keep` positions.
        """
        positions = positions_of(mask)[:, -tokens.shape[1] :]
        output = self._network(
            tokens, attention_mask=mask, position_ids=positions, logits_to_keep=keep, **cache
        )
        return output.logits[:, -keep:].float().log_softmax(dim=-1), output.past_key_values

    def _padded(self, requests: Sequence[QueuedRequest]) -> tuple[torch.Tensor, torch.Tensor]:
        tokens, mask = left_padded([request.prompt for request in requests])
        return tokens.to(self._network.device), mask.to(self._network.device)


class GumbelSampler:
    """A Gumbel sampler adds Gumbel noise to logits, so that their argmax is a softmax sample.

    Each row of a batch has its own random generator, so that a reply does not depend on the other
    prompts in its batch.
    """

    def __init__(self, seeds: Sequence[int], temperature: float) -> None:
        self._streams = [torch.Generator().manual_seed(seed) for seed in seeds]
        self._temperature = temperature

    def __call__(self, input_ids: object, scores: torch.Tensor) -> torch.Tensor:
        size = scores.shape[1]
        noise = torch.stack([torch.empty(size).exponential_(generator=s) for s in self._streams])
        return scores / self._temperature - noise.log().to(scores.device)


def checked_logits(logits: torch.Tensor) -> torch.Tensor:
    """Return the logits, or raise an error if any is NaN.

    Without this check, greedy decoding would silently pick token 0 from a row of NaNs.
    """
    if logits.isnan().any():
        raise ArithmeticError(
            "The model's logits are not numbers. If its dtype is float16, try bfloat16."
        )
    return logits


def _until_stop(tokens: list[int], stops: list[int]) -> Tokens:
    end = next((i + 1 for i, token in enumerate(tokens) if token in stops), len(tokens))
    return tuple(tokens[:end])
