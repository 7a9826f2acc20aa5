"""This module holds a small packed batch to the plain forward pass, when a model is loaded.

The tests do so only on a CPU and with one version of Transformers. A packed batch that went wrong
on other hardware or another version would give wrong numbers and no error.
"""

from typing import Any

import numpy as np
import torch

from evalcluster.engines.hf.packed.batch import PACKED, KeyValueCache, PackedBatch, PromptChunk
from evalcluster.engines.hf.packed.network import outputs_at
from evalcluster.errors import describe, log_exception

# The two prompts share a prefix and end alike, so that only attention tells their outputs apart.
# Each number is a token's place in the vocabulary, in hundredths.
_PREFIX = (11, 3, 24, 7)
_ENDING = (5, 9)
_PROMPTS = ((*_PREFIX, 31, 14, 20, *_ENDING), (*_PREFIX, 17, 28, 4, 35, 12, *_ENDING))
# An error may be this share of the distance between the two prompts' outputs.
_TOLERANCE_IN_FLOAT32 = 0.01
_TOLERANCE_IN_HALF_PRECISION = 0.25


def packing_fault(network: Any) -> str | None:
    """Return a sentence on how the network goes wrong in a packed batch, or None if it does not.

    The network is left with the attention implementation that it had.
    """
    usual = network.config._attn_implementation
    try:
        error = _relative_error(network)
    except Exception as failure:
        log_exception("A trial of packed batches failed.")
        return f"A trial of packed batches failed with {describe(failure).rstrip('.')}."
    finally:
        network.set_attn_implementation(usual)
    exact = network.dtype == torch.float32
    if error <= (_TOLERANCE_IN_FLOAT32 if exact else _TOLERANCE_IN_HALF_PRECISION):
        return None
    return (
        f"A packed batch differed from the plain forward pass, by {error:.2g} times as much as "
        "two prompts differ from each other."
    )


@torch.inference_mode()
def _relative_error(network: Any) -> float:
    """Return how far packed outputs are from plain ones, relative to the prompts' own difference.

    The outputs are those of each prompt's last two tokens. The packed ones take two passes: one
    reads both prompts with their prefix shared, and one adds a token to each from the cache.
    """
    words = network.get_input_embeddings().num_embeddings
    short, long = (tuple(words * place // 100 for place in prompt) for prompt in _PROMPTS)
    # No token sees those after it, so the padding on the right needs no mask.
    rows = torch.tensor([short + long[len(short) :], long], device=network.device)
    last_two = [len(short) - 2, len(short) - 1, len(long) - 2, len(long) - 1]
    both = outputs_at(network, {"input_ids": rows, "use_cache": False}, last_two).float()
    plain = torch.stack([both[0, :2], both[1, 2:]])

    shared = len(_PREFIX)
    slots = np.arange(len(short) + len(long) - shared)
    of_short, of_long = slots[: len(short)], np.concatenate([slots[:shared], slots[len(short) :]])
    passes = (
        [PromptChunk(short[:-1], of_short[:-1]), PromptChunk(long[shared:-1], of_long[:-1])],
        [PromptChunk(short[-1:], of_short), PromptChunk(long[-1:], of_long)],
    )
    network.set_attn_implementation(PACKED)
    cache: KeyValueCache = {}
    packs = (PackedBatch(chunks, cache, len(slots)) for chunks in passes)
    found = [outputs_at(network, pack.inputs(network.device), pack.ends)[0] for pack in packs]
    packed = torch.stack(found, dim=1).float()
    return float((packed - plain).norm() / (plain[0] - plain[1]).norm())
