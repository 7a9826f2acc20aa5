"""Whole commands, each with its own embedded Ray."""

import ipaddress
import os
import re
import shutil
import signal
import subprocess
import time

import psutil
import pytest
from pandas.testing import assert_frame_equal

import evalcluster
from evalcluster.privacy import NO_TELEMETRY
from tests.support import pairs, require, run_cli, start_cli

# A network of its own, in which an outward address and a default route exist but lead nowhere.
OUTWARD = "198.51.100.2"
NETWORK = f"""
ip link set lo up && ip link add out type veth peer name nowhere && ip link set out up &&
ip link set nowhere up && ip address add {OUTWARD}/24 dev out && ip route add default dev out &&
exec "$@"
"""
ADDRESS = re.compile(r'(\w+)\(.*?(?:inet_addr\(|AF_INET6, )"([^"]+)"')


def test_an_interrupted_run_resumes_without_repeating_a_committed_call(lab):
    keys = {"benchmark": pairs(size=40), "cluster": {"cpus": 2}}
    lab.plant(hang=[0])
    process = start_cli(*lab.arguments(**keys), cwd=lab.folder)
    # One row never returns, so these were committed while the pool was still running.
    while len(lab.committed()) < 40:
        assert process.poll() is None, process.communicate()
        time.sleep(0.2)
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert "Another run is writing" in run_cli(*lab.arguments(**keys), cwd=lab.folder).stderr
    assert any("progress/calls" in run.data.metrics for run in lab.mlflow_runs())
    process.send_signal(signal.SIGTERM)  # The command takes it just as it takes Ctrl-C.
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == 130
    assert stderr.strip() == "The command was interrupted. The same command resumes."
    _, alive = psutil.wait_procs(descendants, timeout=20)
    assert [p for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []
    assert {run.info.status for run in lab.mlflow_runs()} == {"KILLED"}
    with pytest.raises(evalcluster.UsageError, match="has no results"):
        evalcluster.load(lab.output_dir)

    saved = len(lab.committed())
    lab.plant()
    lab.calls()
    resumed = lab.run({"judge": {"replicas": 3}}, **keys)
    assert len(lab.calls()) == 80 - saved
    assert len({call["key"] for call in lab.committed()}) == len(lab.committed()) == 80
    assert [run.info.status for run in lab.mlflow_runs()] == ["FINISHED"] * 2
    assert_frame_equal(resumed.metrics, lab.run(**keys, output_dir="undisturbed").metrics)


@pytest.mark.long
def test_allotted_cpus_and_a_long_temporary_path_are_respected(lab):
    require(shutil.which("taskset"), "taskset is not installed")
    temporary = lab.folder / ("long" * 30)
    temporary.mkdir()
    done = run_cli(
        *lab.arguments(cluster={"gpus": 0}),
        cwd=lab.folder,
        prefix=["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))],
        env=os.environ | {"TMPDIR": str(temporary)},
    )
    assert done.returncode == 0, done.stderr
    assert {(c["OMP_NUM_THREADS"], c["CUDA_VISIBLE_DEVICES"]) for c in lab.calls()} == {("1", "")}


def test_an_address_joins_a_running_cluster(lab):
    import ray

    address = ray.get_runtime_context().gcs_address
    env = os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    arguments = lab.arguments({"judge": {"tensor_parallel": 4}}, cluster={"address": address})
    done = run_cli(*arguments, cwd=lab.folder.parents[0], env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(lab.calls()) == 24


TRAINING = [
    "train.recipe=generation_head",
    "train.examples=2",
    "train.batch_size=2",
    "cluster.gpus=2",
]


@pytest.mark.parametrize(
    "keys",
    [
        [],
        pytest.param(TRAINING, marks=pytest.mark.long),
        pytest.param(["engine=vllm"], marks=[pytest.mark.vllm, pytest.mark.long]),
    ],
)
def test_a_local_run_listens_on_loopback_and_contacts_nobody(tiny_folder, tmp_path, keys):
    tools = all(map(shutil.which, ["strace", "unshare", "ip"]))
    allowed = tools and subprocess.run(["unshare", "--net", "true"], check=False).returncode == 0
    require(allowed, "needs strace, iproute2 and the right to make a network namespace")
    # None of the caller's precautions: the product must take its own.
    precautions = ("RAY_", "VLLM_", "GLOO_", "NCCL_", "HF_HUB_OFFLINE", *NO_TELEMETRY)
    env = {name: value for name, value in os.environ.items() if not name.startswith(precautions)}
    trace = tmp_path / "trace"
    watch = ["strace", "-f", "--seccomp-bpf", "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"]
    done = run_cli(
        *(f"hf={tiny_folder}", "benchmark=demo_pairs", "limit=1", *keys),
        cwd=tmp_path,
        prefix=["unshare", "--net", "bash", "-c", NETWORK, "-", *watch, "-o", str(trace)],
        env=env | {"HOME": str(tmp_path)},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Ray dashboard: http://127.0.0.1:" in done.stdout

    uses = set(ADDRESS.findall(trace.read_text()))
    assert {("bind", "127.0.0.1"), ("connect", "127.0.0.1")} <= {
        (call, address.removeprefix("::ffff:")) for call, address in uses
    }
    assert {
        (call, address)
        for call, address in uses
        if not ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
    } == set()
