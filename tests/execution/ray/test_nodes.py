"""These tests run whole commands on a head and two workers that share no network and no disk."""

import shutil

import pytest
from pandas.testing import assert_frame_equal

import evalcluster
from tests.hosts import ADDRESS, Hosts, can_make_hosts, wait_for
from tests.support import ROOT, pairs, require, start_cli

pytestmark = pytest.mark.cluster

MLFLOW_SERVER = "http://127.0.0.1:5000"


@pytest.fixture(scope="module")
def hosts():
    require(can_make_hosts(), "needs iproute2 and the right to make namespaces")
    with Hosts(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as running:
        yield running


@pytest.fixture
def cluster(hosts):
    while len(hosts.workers) < 2:
        hosts.add_worker()
    return hosts


def test_a_submitted_sweep_trains_and_then_judges_as_an_embedded_one(lab, cluster, tiny_folder):
    head = cluster.head
    store = ["--backend-store-uri", lab.mlflow["uri"], "--artifacts-destination", lab.folder]
    server = head.start("mlflow", "server", "--workers=1", *store)
    real = {"path": str(tiny_folder), "engine": "transformers", "dtype": "float32", "replicas": 1}
    models = {"judge": {"replicas": 2, "batch_size": 1}, "real": real}
    train = {"recipe": "generation_head", "model": "real", "examples": 8, "batch_size": 4}
    keys = {"benchmark": pairs(size=24), "train": train | {"learning_rate": 5e-3}}
    lab.plant(seconds=1)

    there = {"output_dir": cluster.disk / "out", "mlflow": lab.mlflow | {"uri": MLFLOW_SERVER}}
    submitted = head.run("python", ROOT / "jobs/submit.py", *lab.arguments(models, **keys, **there))
    log = head.run("ray", "job", "logs", "--follow", submitted.split()[-1])
    assert "succeeded" in log, log
    assert "judge: loading on 2 replicas of 1 GPU" in log
    assert server.poll() is None
    results = evalcluster.load(cluster.disk / "out")
    runs = {run.info.run_name: run for run in lab.mlflow_runs()}
    assert [run.info.status for run in runs.values()] == ["FINISHED"] * 5
    assert runs["judge/pairs/pairwise"].info.artifact_uri.startswith("mlflow-artifacts:")
    for row in results.metrics.query("metric == 'accuracy' and slice == 'all'").itertuples():
        assert runs[f"{row.model}/pairs/pairwise"].data.metrics["accuracy"] == row.value

    lab.plant()
    shutil.copytree(cluster.disk / "out" / "models", lab.output_dir / "models")
    embedded = lab.run(models, **keys, mlflow=lab.mlflow | {"experiment": "embedded"})
    ours, theirs = (
        r.metrics[~r.metrics.metric.str.endswith("seconds")] for r in (results, embedded)
    )
    assert set(ours.model.dropna()) == {"judge", "real", "real_generation_head"}
    assert_frame_equal(ours, theirs, atol=1e-3, rtol=0)
    assert ours.query("model == 'judge'").equals(theirs.query("model == 'judge'"))


def test_nothing_is_lost_or_doubled_with_an_actor_a_node_and_the_driver(lab, cluster):
    def start(*models, **more):
        arguments = lab.arguments(*models, **keys, cluster={"address": ADDRESS} | more)
        return start_cli(*arguments, cwd=lab.folder, prefix=head.prefix, env=head.env)

    def replicas(name="judge"):
        return len(list((lab.folder / name).glob("*.jsonl")))

    head, keys = cluster.head, {"benchmark": pairs(size=120)}
    lab.plant(seconds=2)
    process = start({"judge": {"replicas": 2, "batch_size": 1}})
    wait_for(lambda: replicas() == 2 and lab.committed(), process)
    [actor] = cluster.workers[0].processes("MapBatches(judge)")
    actor.kill()
    wait_for(lambda: replicas() == 3, process)
    cluster.lose(cluster.workers[1])
    before = len(lab.committed())
    wait_for(lambda: len(lab.committed()) > before + 24, process)
    for driver in head.processes("-m evalcluster"):
        driver.kill()
    process.communicate()

    saved = len(lab.committed())
    lab.plant()
    lab.calls()
    lab.plant("second", hang=[0])
    lab.model("third")
    process = start({"judge": {"replicas": 1}, "second": {}, "third": {}}, timeout=20)
    wait_for(lambda: replicas("second"), process)
    cluster.lose(cluster.workers[0])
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
