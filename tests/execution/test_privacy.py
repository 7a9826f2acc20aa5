"""These tests trace the sockets of whole commands, on each executor."""

import ipaddress
import os
import re
import shutil
import subprocess

import pytest

from evalcluster.privacy import NO_TELEMETRY
from tests.support import require, run_cli

# A command gets its own network, in which an outward address and a default route lead nowhere.
OUTWARD = "198.51.100.2"
NETWORK = f"""
ip link set lo up && ip link add out type veth peer name nowhere && ip link set out up &&
ip link set nowhere up && ip address add {OUTWARD}/24 dev out && ip route add default dev out &&
exec "$@"
"""
ADDRESS = re.compile(r'(\w+)\(.*?(?:inet_addr\(|AF_INET6, )"([^"]+)"')


TRAINING = [
    "train.recipe=generation_head",
    "train.examples=2",
    "train.batch_size=2",
    "cluster.gpus=2",
]


@pytest.mark.parametrize(
    ("executor", "keys"),
    [
        ("local", []),
        pytest.param("ray", [], marks=pytest.mark.ray),
        pytest.param("ray", TRAINING, marks=pytest.mark.long),
        pytest.param("ray", ["engine=vllm"], marks=[pytest.mark.vllm, pytest.mark.long]),
        pytest.param("local", ["engine=vllm"], marks=[pytest.mark.vllm, pytest.mark.long]),
    ],
)
def test_a_run_listens_on_loopback_and_contacts_nobody(tiny_folder, tmp_path, executor, keys):
    tools = all(map(shutil.which, ["strace", "unshare", "ip"]))
    allowed = tools and subprocess.run(["unshare", "--net", "true"], check=False).returncode == 0
    require(allowed, "needs strace, iproute2 and the right to make a network namespace")
    # The command gets none of the caller's precautions, because it must take its own.
    precautions = ("RAY_", "VLLM_", "GLOO_", "NCCL_", "HF_HUB_OFFLINE", *NO_TELEMETRY)
    env = {name: value for name, value in os.environ.items() if not name.startswith(precautions)}
    trace = tmp_path / "trace"
    watch = ["strace", "-f", "--seccomp-bpf", "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"]
    done = run_cli(
        *(f"hf={tiny_folder}", "benchmark=demo_pairs", "limit=1", f"executor={executor}", *keys),
        cwd=tmp_path,
        prefix=["unshare", "--net", "bash", "-c", NETWORK, "-", *watch, "-o", str(trace)],
        env=env | {"HOME": str(tmp_path)},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert ("Ray dashboard: http://127.0.0.1:" in done.stdout) == (executor == "ray")
    assert "+++ exited with 0 +++" in trace.read_text()

    uses = set(ADDRESS.findall(trace.read_text()))
    if executor == "ray":
        assert {("bind", "127.0.0.1"), ("connect", "127.0.0.1")} <= {
            (call, address.removeprefix("::ffff:")) for call, address in uses
        }
    assert {
        (call, address)
        for call, address in uses
        if not ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
    } == set()
