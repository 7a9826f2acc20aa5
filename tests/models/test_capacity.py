"""These tests check how GPUs are recognised, and how much of their memory a model may count on."""

import pytest
import torch
from ray._private.accelerators.nvidia_gpu import NvidiaGPUAcceleratorManager
from ray.util import accelerators

from evalcluster import UsageError
from evalcluster.plan.capacity import (
    MachineMemory,
    check_capacity,
    cluster_gpu_family,
    local_gpu_family,
)
from tests.support import configure

HEAD = {"CPU": 8.0}


def node(accelerator):
    return {"GPU": 1.0, f"accelerator_type:{accelerator}": 1.0}


@pytest.mark.parametrize(
    ("card", "family"),
    [
        ("Tesla T4", "pre_ampere"),
        ("Tesla V100-SXM2-16GB", "pre_ampere"),
        ("NVIDIA GeForce RTX 2080 Ti", "pre_ampere"),
        ("NVIDIA RTX 2000 Ada Generation", "usual"),
        ("NVIDIA GeForce RTX 4090", "usual"),
        ("NVIDIA L4", "usual"),
        ("NVIDIA H100 80GB HBM3", "usual"),
    ],
)
def test_a_card_is_known_by_rays_name_for_it_and_the_oldest_decides(card, family):
    name = NvidiaGPUAcceleratorManager._gpu_name_to_accelerator_type(card)
    assert cluster_gpu_family([HEAD, node("A100"), node(name)]) == family


def test_a_cluster_is_apple_silicon_only_if_it_has_no_other_gpu():
    chips = [
        node(chip) for name, chip in vars(accelerators.accelerators).items() if "APPLE" in name
    ]
    assert cluster_gpu_family([HEAD, *chips]) == "apple"
    assert cluster_gpu_family([*chips, node("H100")]) == cluster_gpu_family([HEAD]) == "usual"


@pytest.mark.parametrize(("second", "family"), [((7, 5), "pre_ampere"), ((8, 0), "usual")])
def test_this_machines_oldest_card_decides(monkeypatch, second, family):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", [(9, 0), second].__getitem__)
    assert local_gpu_family() == family


@pytest.mark.parametrize("cure", ["engine=transformers", "engine_args.gpu_memory_utilization=0.99"])
def test_weights_that_fit_the_card_but_not_vllms_share_of_it_are_refused(cure):
    card = MachineMemory(64, (25,))
    with pytest.raises(UsageError, match=r"24 GB of weights, where vLLM may use only 23\.0 GB"):
        check_capacity(configure("model=gemma_4_12b"), card)
    check_capacity(configure("model=gemma_4_12b", f"model.gemma_4_12b.{cure}"), card)


def test_a_mac_needs_room_for_half_precision_only():
    check_capacity(configure("model=llama_3_1_8b"), MachineMemory(24, (), "apple"))
    with pytest.raises(UsageError, match="32 GB of weights"):
        check_capacity(configure("model=llama_3_1_8b"), MachineMemory(24, ()))
