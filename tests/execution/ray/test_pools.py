"""These tests cover pools and their faults, on a real Ray with four logical GPUs."""

from collections import Counter

import pytest
from pandas.testing import assert_frame_equal

from evalcluster import UsageError
from tests.support import metric, pairs


def test_every_replica_works_and_their_number_changes_no_result(lab):
    lab.plant(seconds=1)
    many = lab.run({"judge": {"replicas": None, "batch_size": 10}}, benchmark=pairs(size=2000))
    shares = Counter(call["CUDA_VISIBLE_DEVICES"] for call in lab.calls())
    assert set(shares) == {"0", "1", "2", "3"}
    assert shares.total() == 4000

    lab.plant()
    one = lab.run({"judge": {"replicas": 1}}, benchmark=pairs(size=2000), output_dir="fresh")
    assert_frame_equal(many.judgments, one.judgments)
    assert_frame_equal(many.metrics, one.metrics)


def test_two_models_in_a_row_each_get_every_gpu(lab):
    results = lab.run({name: {"tensor_parallel": 4} for name in ("one", "two")})
    assert results.failures == {}
    for name in ("one", "two"):
        [devices] = {call["CUDA_VISIBLE_DEVICES"] for call in lab.calls(name)}
        assert sorted(devices.split(",")) == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"loading": "raise"}, "The model could not load. RuntimeError: no such weights"),
        ({"loading": "die"}, "The model's worker died"),
        ({"fatal": [3]}, "The engine is gone."),
    ],
)
def test_a_broken_model_fails_alone_and_frees_its_gpus(lab, fault, message):
    lab.plant("broken", **fault)
    models = {name: {"tensor_parallel": 4} for name in ("broken", "sound")}
    results = lab.run(models)
    [(cell, reason)] = results.failures.items()
    assert cell == "broken/pairs/pairwise"
    assert message in reason
    assert metric(results, "coverage", model="broken").value < 1
    assert set(results.metrics.query("metric == 'accuracy'").model) == {"sound"}


@pytest.mark.parametrize("fault", [{"loading": "hang"}, {"hang": [3]}])
def test_a_model_that_hangs_fails_and_frees_its_gpus(lab, fault):
    lab.plant(**fault)
    results = lab.run({"judge": {"tensor_parallel": 4}}, cluster={"timeout": 12})
    assert "The model gave no result for 12 s" in results.failures["judge/pairs/pairwise"]
    assert lab.run({"sound": {"tensor_parallel": 4}}).failures == {}


def test_a_row_that_crashes_its_worker_is_recorded_and_the_rest_are_made_once(lab):
    lab.plant(die=[3])
    results = lab.run({"judge": {"batch_size": 2}}, benchmark=pairs(size=8))
    assert results.failures == {}
    failed = results.judgments.query("status != 'ok'")
    assert (list(failed.id), set(failed.status)) == (["003", "003"], {"error"})
    assert "crashed its worker" in failed.error.iloc[0]
    assert len(lab.committed()) == len({call["key"] for call in lab.committed()}) == 16


def test_small_models_run_side_by_side_and_a_failure_stops_only_its_own_pool(lab):
    """Each model waits until the other has had a call, so neither could go first."""
    lab.plant("one", after=str(lab.folder / "two"), fatal=list(range(12)))
    lab.plant("two", after=str(lab.folder / "one"), seconds=2)
    results = lab.run(["one", "two"], cluster={"timeout": 60})
    assert results.failures == {"one/pairs/pairwise": "one: The engine is gone."}
    assert metric(results, "coverage", model="two").value == 1


def test_the_next_model_takes_the_gpus_that_a_slow_tail_has_freed(lab):
    """One of the first model's items waits for a call to the second, which needs three GPUs."""
    lab.plant("one", after=str(lab.folder / "two"), waiting_items=[0], seconds=0.2)
    engine = {"engine": "tests.scripted.HoldsItsGpus"}
    models = {"one": engine | {"replicas": 3}, "two": engine | {"tensor_parallel": 3}}
    assert lab.run(models, cluster={"timeout": 120}).failures == {}


def test_a_plan_refuses_a_shape_that_can_never_fit(lab):
    with pytest.raises(
        UsageError, match=r"huge can never run here\. The model needs 8 GPUs on one node"
    ):
        lab.run({"huge": {"tensor_parallel": 8}}, action="plan")


def test_a_pool_asks_for_the_nodes_that_may_come_and_does_not_wait_for_them(lab, capsys):
    growing = {"address": "auto", "max_workers": 2, "cpus": 2, "gpus": 4}
    results = lab.run({"judge": {"replicas": 9, "tensor_parallel": 4}}, cluster=growing)
    assert "2 replicas of 4 GPUs" in capsys.readouterr().out
    assert metric(results, "coverage").value == 1
    with pytest.raises(UsageError, match="each worker's cpus and gpus"):
        lab.run(cluster={"address": "auto", "max_workers": 2})


def test_a_shape_that_fits_no_node_fails_that_model_alone(lab):
    results = lab.run({"huge": {"tensor_parallel": 8}, "small": {"replicas": 1}})
    assert list(results.failures) == ["huge/pairs/pairwise"]
    assert (
        "needs 8 GPUs on one node, and the largest has 4" in results.failures["huge/pairs/pairwise"]
    )
    assert metric(results, "coverage", model="small").value == 1
