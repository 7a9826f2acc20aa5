"""Whole commands on a head with no GPU and two workers, which are then killed."""

import os
import signal
import time

import pytest
from pandas.testing import assert_frame_equal
from ray.cluster_utils import Cluster

import evalcluster
from tests.support import pairs, read_lines, start_cli

# Ray would otherwise take half a minute to give a node up.
HASTY = {"health_check_period_ms": 500, "health_check_failure_threshold": 4}


@pytest.fixture
def cluster():
    head = {"num_cpus": 1, "num_gpus": 0, "include_dashboard": False, "_system_config": HASTY}
    running = Cluster(initialize_head=True, head_node_args=head)
    try:
        for _ in range(2):
            running.add_node(num_cpus=1, num_gpus=1)
        yield running
    finally:
        running.shutdown()


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.1)


def test_nothing_is_lost_or_doubled_with_an_actor_a_node_and_the_driver(lab, cluster):
    def start(*models, **more):
        arguments = lab.arguments(*models, **keys, cluster={"address": cluster.address} | more)
        return start_cli(*arguments, cwd=lab.folder)

    def workers():
        return sorted((lab.folder / "judge").glob("*.jsonl"), key=os.path.getmtime)

    keys = {"benchmark": pairs(size=120)}
    lab.plant(seconds=2)
    process = start({"judge": {"replicas": 2, "batch_size": 1}})
    wait_for(lambda: len(workers()) == 2 and lab.committed(), process)
    os.kill(read_lines(workers()[0])[0]["pid"], signal.SIGKILL)
    wait_for(lambda: len(workers()) == 3, process)
    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
    before = len(lab.committed())
    wait_for(lambda: len(lab.committed()) > before + 32, process)
    process.kill()
    process.communicate()

    saved = len(lab.committed())
    lab.plant()
    lab.calls()
    lab.plant("second", hang=[0])
    lab.model("third")
    process = start({"judge": {"replicas": 1}, "second": {}, "third": {}}, timeout=20)
    wait_for(lambda: any((lab.folder / "second").glob("*.jsonl")), process)
    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
    stdout, _ = process.communicate(timeout=120)
    assert process.returncode == 1
    for name in ("second", "third"):
        assert f"{name} failed. The cluster has no worker left." in stdout

    assert 0 < len(lab.calls()) == 240 - saved
    judged = evalcluster.load(lab.output_dir).judgments.query("model == 'judge'")
    undisturbed = lab.run(**keys, output_dir="undisturbed")
    assert_frame_equal(judged, undisturbed.judgments, check_dtype=False)
    assert_frame_equal(lab.run(**keys).metrics, undisturbed.metrics)
    [folder] = {path.name for path in (lab.folder / "undisturbed/store/calls").iterdir()}
    stored = [call["key"] for call in lab.committed(folder)]
    assert len(stored) == len(set(stored)) == 240
