"""This module runs a model on vLLM, which batches continuously and shares prefixes by itself."""

import asyncio
import copy
import json
import os
import tempfile
import uuid
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, get_args

from vllm import AsyncEngineArgs, PoolingParams, SamplingParams, TokensPrompt
from vllm.config.logging import LoggingConfig
from vllm.config.lora import MaxLoRARanks
from vllm.logger import DEFAULT_LOGGING_CONFIG
from vllm.lora.request import LoRARequest
from vllm.platforms import current_platform
from vllm.sampling_params import MAX_LOGPROB_TOKEN_IDS, RequestOutputKind
from vllm.usage.usage_lib import UsageContext
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.exceptions import EngineDeadError

from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import ON_LOOPBACK
from evalcluster.engines.checkpoint import LocalWeightsEngine, TimedResult, along_paths
from evalcluster.engines.vllm_errors import RECORD_START, explain_failure
from evalcluster.errors import EngineCrashError, ModelError
from evalcluster.models.adapters import LoraAdapter
from evalcluster.models.tokenizer import ClassifierInput, Tokens
from evalcluster.models.weights import fetch_weights

# Without these variables, vLLM's CPU build takes most of the memory, and pins itself to cores that
# it was not given.
CPU_ENVIRONMENT = {"VLLM_CPU_KVCACHE_SPACE": "4", "VLLM_CPU_OMP_THREADS_BIND": "nobind"}
# A hybrid model, such as Qwen3.5, needs a large block of cache for each sequence's recurrent state.
# On a GPU, vLLM refuses to start with fewer such blocks than `max_num_seqs`.
_MOST_HYBRID_SEQUENCES = 128


class VllmEngine(LocalWeightsEngine):
    """The vLLM engine sends token ids to vLLM's async engine, which runs in a child process."""

    def __init__(self, model: ModelSettings) -> None:
        super().__init__(model)
        os.environ.update(ON_LOOPBACK)
        if current_platform.is_cpu():
            for name, value in CPU_ENVIRONMENT.items():
                os.environ.setdefault(name, value)
        arguments = _arguments_for_model(model)
        self._lora = None
        if adapter := LoraAdapter.of(model):
            self._lora = LoRARequest(model.name, 1, str(adapter.folder))
            arguments |= _arguments_for_adapter(adapter)
        self._scratch = tempfile.TemporaryDirectory(prefix="evalcluster-vllm-")
        self._errors = Path(self._scratch.name, "errors.log")
        self._errors.touch()
        arguments["logging_config"] = _logging_errors_to(self._errors)
        try:
            self._llm = _start(arguments | model.engine_args)
        except Exception as error:
            explanation = explain_failure(model, error, self._errors.read_text("utf-8"))
            self._scratch.cleanup()
            raise ModelError(explanation) from error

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
            most = MAX_LOGPROB_TOKEN_IDS  # vLLM refuses a request for more tokens than this.
            parts = (tokens[start : start + most] for start in range(0, len(tokens), most))
            found = await asyncio.gather(*(self._next(prompt + prefix, part) for part in parts))
            return TimedResult([log for logs in found for log in logs])

        return await along_paths(paths, after)

    async def logits(self, exchange: ClassifierInput) -> TimedResult[Sequence[float]]:
        tokens, second = exchange
        # With token ids for input, this is the only way in which vLLM takes segments.
        segments = None if second is None else {"compressed_token_type_ids": second}
        params = PoolingParams(task="classify", use_activation=False, extra_kwargs=segments)
        prompt = TokensPrompt(prompt_token_ids=list(tokens))
        result = await self._final(
            self._llm.encode(prompt, params, uuid.uuid4().hex, lora_request=self._lora)
        )
        return TimedResult(result.outputs.data.float().flatten().tolist())

    def close(self) -> None:
        self._llm.shutdown()
        self._scratch.cleanup()

    async def _next(self, prompt: Tokens, tokens: list[int]) -> list[float]:
        """Return the log probability that each of the tokens is the next after the prompt."""
        output = await self._sample(prompt, max_tokens=1, temperature=0, logprob_token_ids=tokens)
        return [output.logprobs[0][token].logprob for token in tokens]

    async def _sample(self, prompt: Tokens, **sampling: Any) -> Any:
        params = SamplingParams(
            **sampling, detokenize=False, output_kind=RequestOutputKind.FINAL_ONLY
        )
        tokens = TokensPrompt(prompt_token_ids=list(prompt))
        results = self._llm.generate(tokens, params, uuid.uuid4().hex, lora_request=self._lora)
        output = (await self._final(results)).outputs[0]
        if output.finish_reason not in ("stop", "length"):
            raise RuntimeError(f"vLLM ended the request with '{output.finish_reason}'.")
        return output

    async def _final(self, results: AsyncIterator[Any]) -> Any:
        """Return the last result that vLLM streams for a request."""
        try:
            return [result async for result in results][-1]
        except EngineDeadError as error:
            logged = self._errors.read_text("utf-8") if self._errors.exists() else ""
            cause = explain_failure(self.model, error, logged)
            raise EngineCrashError(f"vLLM's engine died. {cause}") from error


def _start(arguments: dict[str, Any]) -> Any:
    """Start vLLM with the batch sizes that its offline `LLM` class takes on this hardware.

    Without a usage context, vLLM takes 2,048 tokens a step on any GPU, against 16,384 on an H100.
    """
    if AsyncEngineArgs(**arguments).create_model_config().is_hybrid:
        arguments = {"max_num_seqs": _MOST_HYBRID_SEQUENCES} | arguments
    return AsyncLLM.from_engine_args(
        AsyncEngineArgs(**arguments), usage_context=UsageContext.LLM_CLASS
    )


def _logging_errors_to(file: Path) -> Any:
    """Return vLLM's logging settings, changed so that its processes copy their errors to a file.

    vLLM tells its parent only that a child process failed, and not why. A user's own logging
    settings are left as they are.
    """
    usual = LoggingConfig()
    if usual.pylogging_config_file or not usual.configure_logging:
        return usual
    settings = copy.deepcopy(DEFAULT_LOGGING_CONFIG)
    settings["formatters"]["errors"] = {"format": f"{RECORD_START}%(message)s"}
    settings["handlers"]["errors"] = {
        "class": "logging.FileHandler",
        "filename": str(file),
        "encoding": "utf-8",
        "formatter": "errors",
        "level": "ERROR",
    }
    settings["loggers"]["vllm"]["handlers"].append("errors")
    saved = file.with_name("logging.json")
    saved.write_text(json.dumps(settings))
    return LoggingConfig(pylogging_config_file=str(saved))


def _arguments_for_model(model: ModelSettings) -> dict[str, Any]:
    on_cpu = current_platform.is_cpu()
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
    return arguments


def _arguments_for_adapter(adapter: LoraAdapter) -> dict[str, Any]:
    """Return the engine arguments that vLLM needs to apply a LoRA adapter."""
    rank = min(rank for rank in get_args(MaxLoRARanks) if rank >= adapter.rank)
    arguments: dict[str, Any] = {"enable_lora": True, "max_lora_rank": rank}
    if adapter.classes:
        arguments |= {"convert": "classify", "hf_overrides": {"num_labels": adapter.classes}}
    return arguments
