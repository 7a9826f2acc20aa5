"""jobs/ and docker/, as far as they can be checked with no cluster. `make lint` has the linters."""

import os
import re
import subprocess
from importlib.metadata import version

import kubernetes_validate
import pytest
import yaml

from tests.support import ROOT, as_kuberay_submits, configure

CLAIM, JOB = yaml.safe_load_all((ROOT / "jobs/rayjob.yaml").read_text())
CLUSTER = JOB["spec"]["rayClusterSpec"]
GROUPS = [CLUSTER["headGroupSpec"], *CLUSTER["workerGroupSpecs"]]
PODS = [{"apiVersion": "v1", "kind": "Pod", **group["template"]} for group in GROUPS]


@pytest.mark.parametrize("resource", [CLAIM, *PODS])
def test_the_manifests_volume_and_pods_follow_the_kubernetes_schema(resource):
    assert kubernetes_validate.validate(resource, "1.34", strict=True)


def test_the_whole_sweep_reaches_the_cluster_through_kuberays_shell_line(tmp_path):
    (ray := tmp_path / "ray").write_text(
        '#!/bin/sh\ncase $2 in status) exit 1;; submit) printf "%s\\n" "$@";; esac\n'
    )
    ray.chmod(0o755)
    command = as_kuberay_submits(JOB["spec"]["entrypoint"], "http://head:8265", "job")
    path = {"PATH": f"{tmp_path}:{os.defpath}"}
    words = subprocess.check_output(command, env=path, cwd=tmp_path, text=True).splitlines()
    program, *arguments = words[words.index("--") + 1 :]
    config = configure(*arguments)
    assert (program, config.name, config.cluster.address) == ("evalcluster", "full", "auto")

    [workers] = CLUSTER["workerGroupSpecs"]
    limits = workers["template"]["spec"]["containers"][0]["resources"]["limits"]
    size = (workers["maxReplicas"], int(limits["cpu"]), int(limits["nvidia.com/gpu"]))
    assert (config.cluster.max_workers, config.cluster.cpus, config.cluster.gpus) == size


def test_the_manifest_has_the_ray_of_the_image():
    [installed] = re.findall(r"ray==(\S+)", (ROOT / "docker/Dockerfile").read_text())
    assert CLUSTER["rayVersion"] == installed == version("ray")


def test_no_port_is_open_to_the_network_without_a_token():
    assert CLUSTER["authOptions"] == {"mode": "token"}
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port.partition(":")[0] for port in ports] == ["127.0.0.1"] * 2
