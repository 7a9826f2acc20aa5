"""This module runs a model on vLLM, which batches continuously and shares prefixes by itself."""

import os
import uuid
from collections.abc import AsyncIterator, Sequence
from typing import Any, get_args

from vllm import AsyncEngineArgs, PoolingParams, SamplingParams, TokensPrompt
from vllm.config.lora import MaxLoRARanks
from vllm.lora.request import LoRARequest
from vllm.platforms import current_platform
from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.exceptions import EngineDeadError

from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import ON_LOOPBACK
from evalcluster.engines.checkpoint import LocalWeightsEngine, TimedResult, along_paths
from evalcluster.errors import EngineCrashError
from evalcluster.models.adapters import LoraAdapter
from evalcluster.models.tokenizer import ClassifierInput, Tokens
from evalcluster.models.weights import fetch_weights

# Without these variables, vLLM's CPU build takes most of the memory, and pins itself to cores that
# it was not given.
CPU_ENVIRONMENT = {"VLLM_CPU_KVCACHE_SPACE": "4", "VLLM_CPU_OMP_THREADS_BIND": "nobind"}


class VllmEngine(LocalWeightsEngine):
    """The vLLM engine sends token ids to vLLM's async engine, which runs in a child process."""

    def __init__(self, model: ModelSettings) -> None:
        super().__init__(model)
        on_cpu = current_platform.is_cpu()
        os.environ.update(ON_LOOPBACK)
        if on_cpu:
            for name, value in CPU_ENVIRONMENT.items():
                os.environ.setdefault(name, value)
        arguments: dict[str, Any] = {
            "model": str(fetch_weights(model)),
            "runner": "pooling" if model.classifies else "generate",
            "trust_remote_code": model.trust_remote_code,
            "dtype": model.dtype,
            "max_model_len": model.max_length,
            "tensor_parallel_size": model.tensor_parallel,
            # Inside an actor vLLM would choose Ray, and ask for GPUs that the actor holds.
            "distributed_executor_backend": "mp" if model.tensor_parallel > 1 else "uni",
            "enforce_eager": on_cpu,
            "skip_tokenizer_init": True,
            "language_model_only": True,  # Gemma 3's image processor would need the tokenizer.
            # The checkpoint's sampling defaults are ignored, because no request names them.
            "generation_config": "vllm",
            "disable_log_stats": True,
        }
        if on_cpu:  # Prefixes are shared in whole blocks, which on a CPU default to 128 tokens.
            arguments["block_size"] = 32
        self._lora = None
        if adapter := LoraAdapter.of(model):
            self._lora = LoRARequest(model.name, 1, str(adapter.folder))
            arguments |= _arguments_for(adapter)
        self._llm = AsyncLLM.from_engine_args(AsyncEngineArgs(**arguments | model.engine_args))

    async def complete(
        self, prompt: Tokens, budget: int, temperature: float, seed: int
    ) -> TimedResult[Tokens]:
        output = await self._sample(
            prompt,
            max_tokens=budget,
            temperature=temperature,
            seed=seed if temperature else None,
            stop_token_ids=self.tokenizer.stop_tokens,
        )
        return TimedResult(tuple(output.token_ids))

    async def log_probabilities(
        self, prompt: Tokens, paths: tuple[Tokens, ...]
    ) -> TimedResult[Sequence[float]]:
        async def after(prefix: Tokens, tokens: list[int]) -> TimedResult[Sequence[float]]:
            output = await self._sample(
                prompt + prefix, max_tokens=1, temperature=0, logprob_token_ids=tokens
            )
            return TimedResult([output.logprobs[0][token].logprob for token in tokens])

        return await along_paths(paths, after)

    async def logits(self, exchange: ClassifierInput) -> TimedResult[Sequence[float]]:
        tokens, second = exchange
        # With token ids for input, this is the only way in which vLLM takes segments.
        segments = None if second is None else {"compressed_token_type_ids": second}
        params = PoolingParams(task="classify", use_activation=False, extra_kwargs=segments)
        prompt = TokensPrompt(prompt_token_ids=list(tokens))
        result = await _final(
            self._llm.encode(prompt, params, uuid.uuid4().hex, lora_request=self._lora)
        )
        return TimedResult(result.outputs.data.float().flatten().tolist())

    def close(self) -> None:
        self._llm.shutdown()

    async def _sample(self, prompt: Tokens, **sampling: Any) -> Any:
        params = SamplingParams(
            **sampling, detokenize=False, output_kind=RequestOutputKind.FINAL_ONLY
        )
        tokens = TokensPrompt(prompt_token_ids=list(prompt))
        results = self._llm.generate(tokens, params, uuid.uuid4().hex, lora_request=self._lora)
        output = (await _final(results)).outputs[0]
        if output.finish_reason not in ("stop", "length"):
            raise RuntimeError(f"vLLM ended the request with '{output.finish_reason}'.")
        return output


def _arguments_for(adapter: LoraAdapter) -> dict[str, Any]:
    """Return the engine arguments that vLLM needs to apply a LoRA adapter."""
    rank = min(rank for rank in get_args(MaxLoRARanks) if rank >= adapter.rank)
    arguments: dict[str, Any] = {"enable_lora": True, "max_lora_rank": rank}
    if adapter.classes:
        arguments |= {"convert": "classify", "hf_overrides": {"num_labels": adapter.classes}}
    return arguments


async def _final(results: AsyncIterator[Any]) -> Any:
    """Return the last result that vLLM streams for a request."""
    try:
        return [result async for result in results][-1]
    except EngineDeadError as error:
        raise EngineCrashError("vLLM's engine died.") from error
