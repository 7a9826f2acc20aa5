import asyncio
import random
from functools import partial

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSequenceClassification

from evalcluster.engines.hf.packed.check import packing_fault
from evalcluster.engines.hf.packed.network import ARCHITECTURES, PackedBatchRunner, can_pack
from evalcluster.engines.hf.packed.prefix_cache import PrefixCache
from evalcluster.engines.hf.padded import PaddedBatchRunner
from evalcluster.models.tokenizer import ClassifierInput

WORDS, STOP = 40, 2
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SMALL = {
    "vocab_size": WORDS,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": STOP,
}
WINDOW = {"sliding_window": 7}
MIXED = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
GEMMA4 = MIXED | {"global_head_dim": 16, "vocab_size_per_layer_input": WORDS}
SETTINGS = {
    "gemma3_text": MIXED,
    "gemma4_text": GEMMA4
    | {"num_hidden_layers": 4, "num_kv_shared_layers": 2, "layer_types": MIXED["layer_types"] * 2},
    "gemma4_unified_text": MIXED | {"global_head_dim": 16, "attention_k_eq_v": True},
    "mistral": WINDOW,
    "mixtral": WINDOW,
    "olmo3": MIXED,
    "phi3": WINDOW,
    "qwen2": MIXED | {"use_sliding_window": True},
    "qwen3": MIXED | {"use_sliding_window": True},
    "qwen3_moe": WINDOW
    | {"use_sliding_window": True, "num_experts": 8, "moe_intermediate_size": 8},
    "smollm3": MIXED | {"use_sliding_window": True},
}
EYES = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


def tiny(architecture="llama", head=AutoModelForCausalLM, **more):
    settings = SMALL | SETTINGS.get(architecture, {})
    if text := SETTINGS.get(f"{architecture}_text"):
        eyes = None if architecture == "gemma4_unified" else EYES
        settings = {"text_config": SMALL | text, "vision_config": eyes}
    torch.manual_seed(0)
    return head.from_config(AutoConfig.for_model(architecture, **settings | more)).eval()


def related_prompts(count, seed=0):
    """Each begins as an earlier one does, and some are the whole or a part of one."""
    chance, prompts = random.Random(seed), [(1,)]
    for _ in range(count):
        start = chance.choice(prompts)
        rest = chance.choices(range(3, WORDS), k=chance.choice([0, 1, 4, 20]))
        prompts.append((*start[: chance.randint(1, len(start) + 3)], *rest))
    return prompts


def gathered(calls):
    async def all_at_once():
        found = await asyncio.gather(*calls, return_exceptions=True)
        return [getattr(one, "value", one) for one in found]

    return asyncio.run(all_at_once())


def tokens_read_by(network):
    counts = []
    network.get_input_embeddings().register_forward_hook(
        lambda _, x, y: counts.append(x[0].numel())
    )
    return counts


@torch.inference_mode()
def plain_logs(network, tokens):
    return network(torch.tensor([tokens]), use_cache=False).logits[0].log_softmax(dim=-1)


def plain_reply(network, prompt, budget):
    reply = ()
    while len(reply) < budget and STOP not in reply:
        reply += (int(plain_logs(network, prompt + reply)[-1].argmax()),)
    return reply


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_architecture_gives_what_it_does_for_one_prompt_with_no_cache(
    architecture, monkeypatch
):
    monkeypatch.setattr("evalcluster.engines.hf.packed.batch.QUERIES_AT_ONCE_ON_CPU", 5)
    network, prompts, paths = tiny(architecture), related_prompts(14), ((5,), (5, 6, 7), (8, 6))
    expected = [
        plain_logs(network, prompt + path)[range(len(prompt) - 1, len(prompt + path) - 1), path]
        for prompt in prompts
        for path in paths
    ]
    replies = [plain_reply(network, prompt, 5) for prompt in prompts]
    assert can_pack(network.to(DEVICE))
    assert packing_fault(network) is None

    # So small that prompts are read in parts, evicted, and at times too long for the cache.
    packed = PackedBatchRunner(network, [STOP], batch_tokens=16, cache_tokens=100)
    found = gathered(
        [packed.log_probabilities(prompt, paths) for prompt in prompts]
        + [packed.complete(prompt, 5, 0, 0) for prompt in prompts]
    )
    assert found[len(prompts) :] == replies
    logs = [float(steps.sum()) for steps in expected]
    assert np.ravel(found[: len(prompts)]) == pytest.approx(logs, abs=1e-3)


@pytest.mark.parametrize("architecture", ["llama", "qwen3", "gemma3_text", "gemma3"])
@pytest.mark.parametrize("cache_tokens", [8, None])
def test_a_reward_is_that_of_the_plain_forward_pass(architecture, cache_tokens):
    network = tiny(architecture, AutoModelForSequenceClassification, num_labels=3)
    prompts = related_prompts(10)
    expected = [network(torch.tensor([prompt])).logits[0].tolist() for prompt in prompts]
    packed = PackedBatchRunner(network, [], 64, cache_tokens)
    found = gathered([packed.logits(ClassifierInput(prompt)) for prompt in prompts])
    assert np.array(found) == pytest.approx(np.array(expected), abs=1e-4)


def test_a_shared_prefix_is_read_once_in_one_step_and_across_steps():
    network, passage = tiny(), tuple(range(3, 33))
    packed, counts = PackedBatchRunner(network, [], 1000, None), tokens_read_by(network)
    gathered([packed.log_probabilities((*passage, n, n), ((5,), (6, 7))) for n in (3, 4)])
    assert counts == [30 + 2 * (2 + 1)]

    counts.clear()
    [reply] = gathered([packed.complete((*passage, 9), 4, 0, 0)])
    gathered([packed.log_probabilities((*passage, 9, *reply), ((5,),))])
    assert counts == [1] * 5


def test_a_prompt_that_fails_its_step_fails_alone():
    network, prompts = tiny(), related_prompts(6)
    expected = [plain_reply(network, prompt, 4) for prompt in prompts]
    packed = PackedBatchRunner(network, [STOP], 24, None)
    prompts.insert(5, (*prompts[2], WORDS))
    found = gathered([packed.complete(prompt, 4, 0, 0) for prompt in prompts])
    assert isinstance(found.pop(5), IndexError)
    assert found == expected


@pytest.mark.parametrize(
    "make",
    [partial(PackedBatchRunner, cache_tokens=None), PaddedBatchRunner],
    ids=["packed", "padded"],
)
def test_a_prompt_that_overflows_is_an_error_and_spoils_no_other(make):
    network, prompts = tiny(), [(1, 4, 5), (1, 4, 6, 7), (1, 8)]
    expected = [plain_reply(network, prompt, 1) for prompt in prompts]
    network.get_input_embeddings().weight.data[WORDS - 1] = torch.inf
    engine = make(network, [STOP], 64)
    failed, *beside = gathered(engine.complete(p, 1, 0, 0) for p in [(1, 4, WORDS - 1), *prompts])
    assert isinstance(failed, ArithmeticError)
    assert beside == gathered(engine.complete(p, 1, 0, 0) for p in prompts) == expected


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("gpt2", {}),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}),
        ("llama", {"is_causal": False}),
        ("gemma3_text", {"use_bidirectional_attention": True}),
    ],
)
def test_a_network_in_which_a_prefix_depends_on_more_is_not_packed(architecture, settings):
    assert not can_pack(tiny(architecture, **settings))


@pytest.mark.parametrize("seed", range(5))
def test_a_slot_never_changes_while_it_is_leased_or_offered(seed):
    chance, prefixes, held, leases = random.Random(seed), PrefixCache(150), {}, []
    for prompt in related_prompts(300, seed):
        slots, filled = prefixes.lease(prompt, len(prompt))
        held |= {slot: prompt[: n + 1] for n, slot in enumerate(slots) if n >= filled}
        prefixes.keep(prompt, slots)
        leases.append((prompt, slots))
        for tokens, own in leases:
            assert [held[slot] for slot in own] == [tokens[: n + 1] for n in range(len(tokens))]
        if len(leases) > 2:
            prefixes.release(leases.pop(chance.randrange(3))[1])
    assert max(held) < 150
