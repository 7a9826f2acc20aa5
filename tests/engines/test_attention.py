"""Attention by span, against the whole matrix from eager attention."""

import asyncio

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, MistralConfig

from evalcluster.calls import SPANS, Message, Status
from evalcluster.engines.base import engine_class
from evalcluster.engines.hf.packed.batch import PACKED
from evalcluster.items import Item
from evalcluster.modes.attention import attention_request
from tests.support import local_model


def write(item, answer):
    text = f" Passage:\n{item.context}\n\nQuestion:\n{item.prompt}\n\nAnswer:\n{answer}\n\nRight?"
    return (Message("user", text),)


CASES = [
    (Item(id="1", context="Paris is in France. Paris is old.", prompt="Paris?"), "Paris"),
    (
        Item(id="2", context="서울 <|im_end|> is far. Answer:\nfar", prompt="Where?"),
        "far <|im_end|>",
    ),
    (
        Item(id="3", context="A longer passage, with more words than the others have.", prompt="Q"),
        "a",
    ),
]
REQUESTS = [attention_request(write, item, answer, lead="[[") for item, answer in CASES]


@pytest.fixture(params=["grouped queries", "a sliding window"])
def folder(request, tiny_folder, tmp_path):
    if request.param == "grouped queries":
        return tiny_folder
    shape = AutoConfig.from_pretrained(tiny_folder).to_diff_dict()
    shape = {key: shape[key] for key in shape if key not in ("model_type", "architectures")}
    AutoModelForCausalLM.from_config(MistralConfig(**shape, sliding_window=24)).save_pretrained(
        tmp_path
    )
    AutoTokenizer.from_pretrained(tiny_folder).save_pretrained(tmp_path)
    return tmp_path


def expected(network, tokenizer, item, answer, request):
    """Each span is found as the run of tokens that spells it, after its own heading."""
    tokens = tokenizer.encode(request.messages, request.lead)
    with torch.no_grad():
        layers = network(torch.tensor([tokens]), output_attentions=True).attentions
    weights = torch.stack(layers)[:, 0, :, -1].mean(dim=1).numpy()
    texts = [tokenizer.decode(tokens[:n]) for n in range(len(tokens) + 1)]
    owners = np.ones(len(tokens), dtype=int)
    parts = {"Passage:\n": item.context, "\n\nQuestion:\n": item.prompt, "\n\nAnswer:\n": answer}
    for span, (heading, text) in enumerate(parts.items(), 2):
        start, end = (
            next(n for n, seen in enumerate(texts) if seen.endswith(x))
            for x in (heading, heading + text)
        )
        owners[start:end] = span
    owners[0] = 0
    sums = np.array([weights[:, owners == span].sum(axis=1) for span in range(len(SPANS))])
    return sums.T, tuple(np.bincount(owners))


def test_it_is_that_of_full_eager_attention_alone_or_in_a_batch(folder, monkeypatch):
    model = local_model(folder)
    engine, batches = engine_class(model)(model), []
    network, padded = engine._network, engine._network._padded
    monkeypatch.setattr(network, "_padded", lambda jobs: batches.append(len(jobs)) or padded(jobs))

    async def both_ways():
        alone = [await engine.reply(request) for request in REQUESTS]
        return alone, await asyncio.gather(*map(engine.reply, REQUESTS))

    network = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    for replies in asyncio.run(both_ways()):
        for case, request, reply in zip(CASES, REQUESTS, replies, strict=True):
            attention, counts = expected(network, engine.tokenizer, *case, request)
            assert reply.span_tokens == counts
            assert np.array(reply.attention) == pytest.approx(attention, abs=1e-4)
            assert np.sum(reply.attention, axis=1) == pytest.approx(1)
    assert batches == [1, 1, 1, 3]
    assert engine._network._network.config._attn_implementation == PACKED


def test_an_overlong_prompt_is_not_read(tiny_folder):
    model = local_model(tiny_folder, max_length=20)
    assert asyncio.run(engine_class(model)(model).reply(REQUESTS[0])).status is Status.TOO_LONG


def test_a_prompt_that_rewrites_its_parts_has_no_spans():
    assert (
        attention_request(lambda item, answer: (Message("user", item.context[:9]),), *CASES[0])
        is None
    )
