"""This test rehearses a night's sweep, scaled down, on clusters that do not outlast it."""

import json
import time
from contextlib import contextmanager

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from tests.hosts import Hosts, can_make_hosts
from tests.s3 import WEED, S3Server
from tests.support import as_kuberay_submits, require

pytestmark = [pytest.mark.long, pytest.mark.vllm, pytest.mark.cluster]

DASHBOARD, MLFLOW_SERVER = "http://127.0.0.1:8265", "http://127.0.0.1:5000"
SWEEP = """
evalcluster +sweep=full cluster=attach output_dir=s3://bucket/full
model=smollm2_135m,smollm2_360m oracle=smollm2_360m reference_judge=smollm2_360m
benchmark=squad_v2,llmbar source_benchmark=null limit=1 samples=2
"""
MODELS = [
    f"model.{name}.{setting}"
    for name in ("smollm2_135m", "smollm2_360m")
    for setting in ("engine=vllm", "dtype=float32", "max_tokens=16", "max_length=2048")
]
MAKE_BUCKET = """
from pyarrow.fs import S3FileSystem
files = S3FileSystem(allow_bucket_creation=True, endpoint_override="{}")
files.create_dir("bucket")
with files.open_output_stream("bucket/ready") as file:
    file.write(b"ready")
"""
LIST_CALLS = """
import json
from evalcluster.paths import output_path
from evalcluster.store.files import read_table
from evalcluster.store.parts import CallParts
print(json.dumps([
    f"{folder.name}/{key}"
    for folder in output_path("s3://bucket/full/store/calls").glob("*")
    for file in CallParts(folder).files()
    for key in read_table(file)["key"].to_pylist()
]))
"""


@contextmanager
def night_cluster(lab):
    """Yield the head of a new cluster, which runs the bucket's and MLflow's servers too.

    Those servers keep their files in the lab's folder, so the next cluster finds them again.
    """
    (folder := lab.folder / "s3").mkdir(exist_ok=True)
    s3 = S3Server(folder)
    models = {"HF_HUB_CACHE": HF_HUB_CACHE, "HF_HUB_OFFLINE": "1", "VLLM_CPU_KVCACHE_SPACE": "1"}
    with Hosts(**s3.variables, **models, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as hosts:
        head = hosts.head
        store = ["--backend-store-uri", lab.mlflow["uri"], "--artifacts-destination", lab.folder]
        head.start("mlflow", "server", "--workers=1", *store)
        s3.prefix = head.prefix
        with s3:
            hosts.add_worker()
            hosts.add_worker()
            making = MAKE_BUCKET.format(s3.variables["AWS_ENDPOINT_URL"])
            assert any(head.start("python", "-c", making).wait() == 0 for _ in range(20))
            yield head


def test_a_new_cluster_finishes_the_full_sweep_of_one_whose_driver_was_killed(lab, data_dir):
    require(can_make_hosts() and WEED, "needs namespaces, iproute2 and SeaweedFS")
    places = [f"data_dir={data_dir}", f"mlflow.uri={MLFLOW_SERVER}"]
    entrypoint = " ".join(
        [*SWEEP.split(), *MODELS, *places, f"mlflow.experiment={lab.mlflow['experiment']}"]
    )
    submit = as_kuberay_submits(entrypoint, DASHBOARD, "night")

    with night_cluster(lab) as head:
        job = head.start(*submit)
        while len(json.loads(head.run("python", "-c", LIST_CALLS))) < 20:
            assert job.poll() is None, job.communicate()[0]
            time.sleep(30)
        [driver] = head.processes("bin/evalcluster")
        driver.kill()
        assert "failed" in job.communicate()[0]
        before = json.loads(head.run("python", "-c", LIST_CALLS))
    begun = {run.info.run_id for run in lab.mlflow_runs()}

    with night_cluster(lab) as head:
        log = head.start(*submit).communicate()[0]
        assert "succeeded" in log, log
        after = json.loads(head.run("python", "-c", LIST_CALLS))
    print(log, f"{len(before)} of {len(after)} calls were committed before the kill.")
    assert set(before) < set(after)
    assert len(after) == len(set(after))
    assert {run.info.run_id: run.info.status for run in lab.mlflow_runs()} == dict.fromkeys(
        begun, "FINISHED"
    )
