"""This module drives lm-eval and vLLM from Python, as the peers that `perf.engines` times."""

import math
import os
from collections.abc import Sequence
from typing import Any

import torch


class LmEval:
    """This peer is lm-eval's `hf` model, which is tried at each of several batch sizes."""

    def __init__(self, model: str, dtype: str, batch_sizes: Sequence[int]) -> None:
        from lm_eval.models.huggingface import HFLM

        self.settings = batch_sizes
        self._lm = HFLM(model, dtype=dtype, device="cuda" if torch.cuda.is_available() else "cpu")
        self.tokenizer = self._lm.tokenizer

    def write(self, prompts: list[str], budget: int, batch_size: int) -> list[str]:
        how = {"max_gen_toks": budget, "do_sample": False, "until": []}
        return self._ask("generate_until", [(prompt, how) for prompt in prompts], batch_size)

    def score(self, cases: list[tuple[str, str]], batch_size: int) -> list[float]:
        return [math.exp(log) for log, _ in self._ask("loglikelihood", cases, batch_size)]

    def _ask(self, kind: Any, arguments: list[Any], batch_size: int) -> list[Any]:
        from lm_eval.api.instance import Instance

        self._lm.batch_size_per_gpu = batch_size
        requests = [Instance(kind, {}, one, 0) for one in arguments]
        return getattr(self._lm, kind)(requests, disable_tqdm=True)


class BareVllm:
    """This peer is vLLM's own `LLM.generate`, which chooses its batches itself."""

    settings = (None,)

    def __init__(self, model: str, dtype: str) -> None:
        from evalcluster.engines.base import ON_LOOPBACK
        from evalcluster.engines.vllm import CPU_ENVIRONMENT

        on_cpu = not torch.cuda.is_available()
        os.environ.update(ON_LOOPBACK | (CPU_ENVIRONMENT if on_cpu else {}))
        from vllm import LLM

        self._llm = LLM(model, dtype=dtype, enforce_eager=on_cpu)
        self.tokenizer = self._llm.get_tokenizer()

    def write(self, prompts: list[str], budget: int, _: None) -> list[str]:
        outputs = self._generate([(self._encode(p), {"max_tokens": budget}) for p in prompts])
        return [output.text for output in outputs]

    def score(self, cases: list[tuple[str, str]], _: None) -> list[float]:
        """Return each label's probability, from one request for each prefix of its tokens."""
        paths, wanted = [], {}
        for prompt, label in cases:
            start, tokens = len(self._encode(prompt)), self._encode(prompt + label)
            paths.append([(tokens[:n], tokens[n]) for n in range(start, len(tokens))])
            for before, token in paths[-1]:
                wanted.setdefault(before, set()).add(token)
        how = [(p, {"max_tokens": 1, "logprob_token_ids": sorted(t)}) for p, t in wanted.items()]
        logs = {p: out.logprobs[0] for p, out in zip(wanted, self._generate(how), strict=True)}
        return [math.exp(sum(logs[p][token].logprob for p, token in path)) for path in paths]

    def _encode(self, text: str) -> tuple[int, ...]:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False))

    def _generate(self, requests: list[tuple[tuple[int, ...], dict[str, Any]]]) -> list[Any]:
        from vllm import SamplingParams

        prompts = [{"prompt_token_ids": list(tokens)} for tokens, _ in requests]
        params = [SamplingParams(temperature=0, **how) for _, how in requests]
        return [out.outputs[0] for out in self._llm.generate(prompts, params, use_tqdm=False)]
