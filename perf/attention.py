"""This script compares the memory of attention by span with that of a plain forward pass."""

import argparse
import asyncio
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch

from evalcluster.benchmarks.loading import load_items
from evalcluster.calls import Attend, Choose, Message
from evalcluster.config.compose import compose
from evalcluster.config.model import ModelSettings
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.engines.hf.engine import TransformersEngine
from evalcluster.formats.answers import question_prompt
from evalcluster.models.resolve import resolve_model
from evalcluster.models.tokenizer import ChatTokenizer
from evalcluster.plan.inputs import benchmarks_of


def prompt_near(tokens: int, model: ModelSettings, data_dir: str | None) -> tuple[Message, ...]:
    """Return the prompt of the MuSiQue question whose length is nearest to so many tokens."""
    [benchmark] = benchmarks_of(
        compose(ConfigOverrides(chosen={"benchmark": ["musique"]}))
    ).values()
    items, tokenizer = load_items("musique", benchmark, data_dir).items, ChatTokenizer(model)
    prompts = ((Message("user", question_prompt(item, benchmark)),) for item in items)
    return min(prompts, key=lambda prompt: abs(len(tokenizer.encode(prompt)) - tokens))


def peak(model: ModelSettings, request: Attend | Choose) -> tuple[int | None, float]:
    """Make one call, and return its prompt's tokens and the peak gigabytes, weights included."""
    reply = asyncio.run(TransformersEngine(model).reply(request))
    if torch.cuda.is_available():
        return reply.prompt_tokens, torch.cuda.max_memory_allocated() / 1e9
    return reply.prompt_tokens, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=4000)
    parser.add_argument("--data-dir")
    given = parser.parse_args()
    uncached = ModelSettings(
        name="model", path=given.model, engine_args={"attn_implementation": "sdpa"}
    )
    model = resolve_model(uncached, torch.cuda.is_available, has_vllm=False)
    prompt, peaks = prompt_near(given.tokens, model, given.data_dir), []
    # The plain pass is as lean as possible: it has no cache, and only the last token's logits.
    for way, request in {"plain": Choose(prompt, ("A",)), "attention": Attend(prompt, ())}.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            tokens, gigabytes = fresh.submit(peak, model, request).result()
        peaks.append(gigabytes)
        print(f"{way}: {gigabytes:.2f} GB at most, for {tokens:,} tokens in {model.dtype}")
    print(f"ratio: {peaks[1] / peaks[0]:.2f}")


if __name__ == "__main__":
    main()
