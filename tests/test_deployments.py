"""jobs/ and docker/, as far as they can be checked with no cluster. `make lint` has the linters."""

import re
import shlex
from importlib.metadata import version

import kubernetes_validate
import pytest
import yaml

from tests.support import ROOT, configure

CLAIM, JOB = yaml.safe_load_all((ROOT / "jobs/rayjob.yaml").read_text())
CLUSTER = JOB["spec"]["rayClusterSpec"]
GROUPS = [CLUSTER["headGroupSpec"], *CLUSTER["workerGroupSpecs"]]
PODS = [{"apiVersion": "v1", "kind": "Pod", **group["template"]} for group in GROUPS]


@pytest.mark.parametrize("resource", [CLAIM, *PODS])
def test_the_manifests_volume_and_pods_follow_the_kubernetes_schema(resource):
    assert kubernetes_validate.validate(resource, "1.34", strict=True)


def test_the_manifest_runs_a_sweep_that_exists_with_the_ray_of_the_image():
    words = shlex.split(JOB["spec"]["entrypoint"])
    assert configure(*words[words.index("evalcluster") + 1 :]).cluster.address == "auto"
    [installed] = re.findall(r"ray==(\S+)", (ROOT / "docker/Dockerfile").read_text())
    assert CLUSTER["rayVersion"] == installed == version("ray")


def test_no_port_is_open_to_the_network_without_a_token():
    assert CLUSTER["authOptions"] == {"mode": "token"}
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port.partition(":")[0] for port in ports] == ["127.0.0.1"] * 2
