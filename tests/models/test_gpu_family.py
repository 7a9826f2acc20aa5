"""These tests follow a GPU family from the executor to the model that is resolved for it."""

import json
import platform
import sys

import pytest
import ray

from evalcluster.actions.prepare import resolved_model
from evalcluster.config.model import ModelSettings
from evalcluster.config.settings import ClusterSettings
from evalcluster.execution.local import LocalExecutor
from evalcluster.execution.ray.cluster import RayCluster
from evalcluster.execution.ray.executor import RayExecutor


@pytest.fixture
def model(tmp_path):
    config = {"num_hidden_layers": 32, "hidden_size": 4096, "dtype": "bfloat16"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    return ModelSettings(name="m", path=str(tmp_path))


@pytest.mark.parametrize(
    ("accelerator", "engine", "dtype"),
    [("H100", "vllm", "bfloat16"), ("T4", "vllm", "float16"), ("M3", "transformers", "bfloat16")],
)
def test_a_joined_clusters_gpus_decide(model, monkeypatch, accelerator, engine, dtype):
    resources = {"CPU": 8.0, "GPU": 1.0, f"accelerator_type:{accelerator}": 1.0}
    dead = {"Alive": False, "Resources": {"GPU": 1.0, "accelerator_type:V100": 1.0}}
    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    monkeypatch.setattr(ray, "nodes", lambda: [dead, {"Alive": True, "Resources": resources}])
    with RayExecutor(RayCluster(ClusterSettings(address="auto"), print)) as executor:
        resolved = resolved_model(model, executor)
    assert (resolved.engine, resolved.dtype) == (engine, dtype)


def test_a_mac_halves_a_large_model(model, monkeypatch):
    with LocalExecutor() as executor, monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(platform, "machine", lambda: "arm64")
        resolved = resolved_model(model, executor)
    assert (resolved.engine, resolved.dtype) == ("transformers", "bfloat16")
