import pytest

from evalcluster.config.model import ModelSettings
from evalcluster.errors import ModelError
from evalcluster.execution.placement import NodeResources, PoolPhase, shape_of, training_shape

HEAD, EIGHT, LAPTOP = (
    NodeResources(cpus=4, gpus=0),
    NodeResources(cpus=64, gpus=8),
    NodeResources(cpus=2, gpus=0),
)


def shape(nodes, items=10_000, **settings):
    return shape_of(ModelSettings(name="m", path="m", **settings), nodes, items)


@pytest.mark.parametrize(("tensor_parallel", "replicas"), [(1, 32), (2, 16), (3, 8), (8, 4)])
def test_replicas_fill_the_gpus_and_stay_within_a_node(tensor_parallel, replicas):
    found = shape([HEAD, *[EIGHT] * 4], tensor_parallel=tensor_parallel)
    assert (found.replicas, found.gpus) == (replicas, tensor_parallel)


def test_there_are_never_more_replicas_than_fit_or_have_work():
    assert shape([EIGHT], replicas=100).replicas == 8
    assert shape([EIGHT], replicas=3).replicas == 3
    assert [shape([EIGHT], items=items).replicas for items in (5, 64, 65)] == [1, 1, 2]
    assert shape([EIGHT], items=5, replicas=8).replicas == 5


def test_transformers_gets_small_batches_of_long_replies():
    models = [
        ModelSettings(name="m", path="m", engine=engine) for engine in ("transformers", "vllm")
    ]
    sizes = [shape_of(m, [EIGHT], 10_000, budget).batch_size for m in models for budget in (0, 999)]
    assert sizes == [64, 8, 64, 64]


def test_an_engines_traits_decide_what_it_reserves():
    api, on_cpu, undeclared = (
        shape([EIGHT], engine=f"tests.scripted.{name}")
        for name in ("ScriptedApi", "ScriptedOnCpu", "Scripted")
    )
    assert (api.replicas, api.gpus, api.cpus) == (1, 0, 0)
    assert (on_cpu.replicas, on_cpu.gpus, on_cpu.cpus) == (1, 0, 64)
    assert (undeclared.replicas, undeclared.gpus) == (8, 1)


def test_pools_share_a_cluster_only_where_each_is_sure_of_its_gpus():
    half, pair = shape([EIGHT], replicas=4), shape([EIGHT], replicas=1, tensor_parallel=2)
    served, on_cores = shape([EIGHT], engine="openai"), shape([LAPTOP])
    assert half.fits_beside([half, served])
    assert not half.fits_beside([half, half])
    assert not pair.fits_beside([half])
    assert served.fits_beside([half, half])
    assert not on_cores.fits_beside([on_cores])


@pytest.mark.parametrize(
    ("gpus", "batch", "copies"), [(8, 16, 8), (6, 16, 4), (8, 2, 2), (0, 4, 1)]
)
def test_training_takes_the_gpus_that_share_its_batch_evenly(gpus, batch, copies):
    assert (
        training_shape(ModelSettings(name="m", path="m"), [NodeResources(8, gpus)], batch).replicas
        == copies
    )


def test_without_gpus_one_replica_takes_a_nodes_cores():
    found = shape([NodeResources(0, 0), LAPTOP, LAPTOP])
    assert (found.replicas, found.gpus, found.cpus, found.threads) == (2, 0, 2, 2)


@pytest.mark.parametrize("replicas", range(1, 12))
def test_replicas_that_share_cores_all_fit(replicas):
    found = shape([LAPTOP], replicas=replicas)
    assert found.replicas == replicas
    assert replicas * found.cpus <= LAPTOP.cpus
    assert found.threads >= 1


@pytest.mark.parametrize("nodes", [[EIGHT, EIGHT], [LAPTOP]])
def test_a_shape_that_fits_no_node_is_refused(nodes):
    with pytest.raises(ModelError, match="needs 16 GPUs on one node"):
        shape(nodes, tensor_parallel=16)


def test_a_small_workload_has_more_batches_than_its_replicas_take_at_once():
    shape = shape_of(ModelSettings(name="m", path="m", replicas=8), [EIGHT], 512)
    assert 512 / shape.batch_size >= 2 * shape.replicas * shape.batches_in_flight


def test_a_pool_queues_only_for_gpus_that_it_is_certain_to_get():
    everything, half = shape([EIGHT]), shape([EIGHT], replicas=4)
    wide = shape([EIGHT], tensor_parallel=8)
    assert wide.can_queue_behind([(everything, PoolPhase.DRAINING)])
    assert not wide.can_queue_behind([(everything, PoolPhase.STARTING)])
    assert not wide.can_queue_behind([(half, PoolPhase.WORKING)])
    assert everything.can_queue_behind([(half, PoolPhase.WORKING)])
    assert not everything.can_queue_behind([(wide, PoolPhase.WORKING)])
    assert not shape([LAPTOP]).can_queue_behind([(shape([LAPTOP]), PoolPhase.DRAINING)])
