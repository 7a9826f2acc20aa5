"""Real vLLM through Ray Data, against Transformers. `make test-vllm` runs these."""

import asyncio

import psutil
import pyarrow.dataset
import pytest

import evalcluster
from evalcluster.engines.base import engine_class
from tests.engines.test_rewards import REQUESTS, rewards_of
from tests.support import MINILM, SMOL, local_model, metric

pytestmark = pytest.mark.vllm


@pytest.fixture
def lab(ray_lab):
    return ray_lab


def compare_engines(lab, path, vllm_settings, **keys):
    model = {"path": str(path), "dtype": "float32", "max_tokens": 16, "replicas": 1}
    results = evalcluster.evaluate(
        model={
            "v": model | {"engine": "vllm"} | vllm_settings,
            "t": model | {"engine": "transformers"},
        },
        benchmark=["demo_qa", "demo_pairs"],
        output_dir=lab.output_dir,
        mlflow=lab.mlflow,
        **keys,
    )
    assert results.failures == {}
    by_vllm, by_transformers = (
        {call["key"]: call for call in pyarrow.dataset.dataset(folder).to_table().to_pylist()}
        for folder in (lab.output_dir / "store" / "calls").iterdir()
    )
    assert by_vllm.keys() == by_transformers.keys()
    for key, call in by_vllm.items():
        other = by_transformers[key]
        assert call.pop("probabilities") == pytest.approx(other.pop("probabilities"), abs=1e-3)
        assert min(call.pop("seconds"), other.pop("seconds")) > 0
        assert call | {"made_at": None} == other | {"made_at": None}
    v, t = (results.judgments.query(f"model == '{name}'") for name in "vt")
    for column in ("p_a", "p_pass"):
        assert v[column].notna().any()
        assert list(v[column]) == pytest.approx(list(t[column]), abs=1e-3, nan_ok=True)
    return list(by_vllm.values())


def test_vllm_agrees_with_transformers_and_leaves_no_process(lab):
    calls = compare_engines(lab, SMOL, {}, limit=6)
    assert len(calls) == 24
    assert {call["status"] for call in calls} <= {"ok", "cut_off"}
    assert len({call["text"] for call in calls}) > 3
    ours = psutil.Process().children(recursive=True)
    assert not [p for p in ours if p.status() != psutil.STATUS_ZOMBIE and "VLLM" in p.name()]


@pytest.mark.long
def test_attention_is_read_from_a_second_copy_of_a_model_that_vllm_runs(lab, tiny_folder):
    models = {"v": {"path": str(tiny_folder), "max_tokens": 4, "engine": "vllm"}}
    keys = {"benchmark": "demo_qa", "mode": "attention", "limit": 2, "mlflow": lab.mlflow}
    results = evalcluster.evaluate(model=models, output_dir=lab.output_dir, **keys)
    assert results.failures == {}
    assert set(results.judgments.model) == {"v"}
    assert metric(results, "context_attention_ratio").n == 2
    folders = (lab.output_dir / "store" / "calls").iterdir()
    kinds = {frozenset(pyarrow.dataset.dataset(f).to_table()["kind"].to_pylist()) for f in folders}
    assert kinds == {frozenset(["generate", "choose"]), frozenset(["attend"])}


def test_tensor_parallel_vllm_agrees_on_two_logical_gpus(lab, tiny_folder):
    calls = compare_engines(lab, tiny_folder, {"tensor_parallel": 2}, limit=3)
    assert len(calls) == 12
    assert "world_size=2" in (lab.output_dir / "evalcluster.log").read_text()


@pytest.mark.parametrize("encoder", [False, pytest.param(True, marks=pytest.mark.long)])
def test_both_engines_give_the_same_reward_whatever_the_batch(reward_folder, encoder):
    path = MINILM if encoder else reward_folder

    async def by_vllm():
        model = local_model(path, engine="vllm")
        engine = engine_class(model)(model)
        try:
            alone = [await engine.reply(request) for request in REQUESTS]
            return alone, await asyncio.gather(*map(engine.reply, REQUESTS))
        finally:
            engine.close()

    expected = rewards_of(local_model(path), REQUESTS)
    assert max(expected) - min(expected) > 0.5
    for replies in asyncio.run(by_vllm()):
        assert [reply.logits[0] for reply in replies] == pytest.approx(expected, abs=1e-3)
