"""These tests plant faults in packed batches, which the engine must notice as it loads a model."""

import dataclasses

import pytest
import torch

from evalcluster.calls import Choose
from evalcluster.engines.hf.engine import TransformersEngine
from evalcluster.engines.hf.networks import load_network
from evalcluster.engines.hf.packed import batch
from evalcluster.engines.hf.packed.check import packing_fault
from tests.engines.test_rewards import REQUESTS
from tests.engines.test_transformers import BATCHINGS, PROMPTS, ask, user
from tests.support import local_model

SDPA, WRITE = batch._sdpa, batch.PackedBatch._write


def ignores_the_mask(layer, query, key, value, mask, options):
    return SDPA(layer, query, key, value, torch.zeros_like(mask), options)


def gives_nan(*arguments):
    return SDPA(*arguments) * torch.nan


def has_no_kernel(*arguments):
    raise RuntimeError("No available kernel.")


def forgets_earlier_steps(self, layer, new):
    if layer in self._cache:
        self._cache[layer].zero_()
    return WRITE(self, layer, new)


FAULTS = {
    "mask": (batch, "_sdpa", ignores_the_mask),
    "nan": (batch, "_sdpa", gives_nan),
    "error": (batch, "_sdpa", has_no_kernel),
    "cache": (batch.PackedBatch, "_write", forgets_earlier_steps),
}


@pytest.mark.parametrize("reward", [False, True])
def test_a_fault_makes_the_engine_pad_its_batches_and_say_so(
    tiny_folder, reward_folder, reward, monkeypatch
):
    model = local_model(reward_folder if reward else tiny_folder)
    requests = REQUESTS if reward else [Choose(user(prompt), ("A", "B")) for prompt in PROMPTS]

    def numbers(engine):
        replies = ask(engine, requests)
        return [number for reply in replies for number in reply.logits or reply.probabilities]

    padded = TransformersEngine(dataclasses.replace(model, engine_args=BATCHINGS["padded"]))
    expected = numbers(padded)
    assert not padded.warnings
    monkeypatch.setattr(*FAULTS["mask"])
    faulty = TransformersEngine(model)
    assert numbers(faulty) == pytest.approx(expected, rel=1e-5)
    [warning] = faulty.warnings
    assert warning.startswith("It runs in padded batches, which are slower. A packed")


@pytest.mark.parametrize("dtype", ["float32", pytest.param("bfloat16", marks=pytest.mark.long)])
def test_in_a_real_model_each_fault_is_found_and_rounding_is_no_fault(smol, dtype, monkeypatch):
    network = load_network(dataclasses.replace(smol, dtype=dtype), "auto", None)
    assert packing_fault(network) is None
    for name, fault in FAULTS.items():
        with monkeypatch.context() as patch:
            patch.setattr(*fault)
            expected = "No available kernel" if name == "error" else "differed from the plain"
            assert expected in str(packing_fault(network)), name
        assert network.config._attn_implementation == "sdpa"
