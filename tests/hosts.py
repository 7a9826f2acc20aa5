"""This module builds a Ray cluster of several hosts on one machine.

Each host has its own network, processes and disk, and none has a route to anywhere else.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import psutil

from tests.support import ROOT

NETWORK = "10.77.0"
HEAD = f"{NETWORK}.1"
ADDRESS = f"{HEAD}:6379"
# Ray would otherwise take half a minute to give a node up.
HASTY = {"RAY_health_check_period_ms": "1000", "RAY_health_check_failure_threshold": "4"}
# This variable stops Ray from finding its address by routing outward. It also makes `ray start`
# refuse to join a cluster, so workers join through the script below.
PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
JOIN = f"""
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
place = dict(gcs_address="{ADDRESS}", node_ip_address=sys.argv[1], object_store_memory=2**27)
node = Node(RayParams(**place, num_cpus=1, num_gpus=1, include_log_monitor=True), head=False)
print(flush=True)
signal.pause()
"""


def can_make_hosts():
    making = ["unshare", "--net", "--mount", "--pid", "--fork", "true"]
    tools = all(map(shutil.which, ["unshare", "nsenter", "ip"]))
    return tools and subprocess.run(making, check=False).returncode == 0


class Host:
    """A host is a set of namespaces in which commands can be run."""

    def __init__(self, env):
        self.env = env
        apart = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
        # The host's first process is a shell, because a shell reaps orphans.
        idle = ["bash", "-c", "ip link set lo up; echo; sleep infinity & wait"]
        self._keeper = subprocess.Popen([*apart, *idle], stdout=subprocess.PIPE)
        self._keeper.stdout.readline()
        [self._init] = psutil.Process(self._keeper.pid).children()
        self.pid = self._init.pid
        inside = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--pid", "--wd=."]
        # Ray signals whole process groups, so none may reach outside the host.
        self.prefix = [*inside, "setsid", "--wait"]

    def start(self, *command):
        words = [*self.prefix, *map(str, command)]
        return subprocess.Popen(words, env=self.env, stdout=subprocess.PIPE, text=True)

    def run(self, *command):
        process = self.start(*command)
        output, _ = process.communicate(timeout=600)
        assert process.returncode == 0, output
        return output

    def processes(self, containing):
        """Return the host's processes whose command line contains this text."""
        own, found = Path(f"/proc/{self.pid}/ns/pid").readlink(), []
        for process in psutil.process_iter(["cmdline"]):
            if containing in " ".join(process.info["cmdline"] or ()):
                link = Path(f"/proc/{process.pid}/ns/pid")
                found += [process] if link.exists() and link.readlink() == own else []
        return found

    def switch_off(self):
        self._keeper.kill()
        self._keeper.wait()


class Hosts(ExitStack):
    """This cluster has a head with no GPU, and workers with one logical GPU each.

    Only the head can see the folder `disk`.
    """

    def __init__(self, *head_options, **variables):
        super().__init__()
        # The path is short, since Ray's sockets go in this folder.
        self.disk = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        (self.disk / "ray_bootstrap_config.yaml").write_text("{}")
        self._env = os.environ | HASTY | PRIVATE | variables
        self._env |= dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR"), str(self.disk))
        self._env |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        self._env |= {"PYTHONPATH": str(ROOT), "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "test"}
        self._numbers, self._options = count(2), head_options
        self.workers = []

    def __enter__(self):
        self.head = self._host()
        self.head.run("ip", "address", "add", HEAD, "dev", "lo")
        self.head.run("bash", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")  # Workers need this.
        shape = ["--num-cpus=1", "--num-gpus=0", f"--object-store-memory={2**28}", *self._options]
        starting = self.head.start("ray", "start", "--head", f"--node-ip-address={HEAD}", *shape)
        assert starting.wait() == 0
        return self

    def add_worker(self):
        worker, n = self._host(), next(self._numbers)
        worker.run("mount", "-t", "tmpfs", "tmpfs", self.disk)
        # The link is made from outside, where both hosts' process ids have a meaning.
        ends = [
            f"to{n}",
            "netns",
            self.head.pid,
            "type",
            "veth",
            "peer",
            "wire",
            "netns",
            worker.pid,
        ]
        subprocess.run(["ip", "link", "add", *map(str, ends)], check=True)
        address = f"{NETWORK}.{n}"
        for host, link, own, peer in [
            (self.head, f"to{n}", HEAD, address),
            (worker, "wire", address, HEAD),
        ]:
            host.run("ip", "address", "add", own, "peer", peer, "dev", link)
            host.run("ip", "link", "set", link, "up")
        worker.run("ip", "route", "add", f"{NETWORK}.0/24", "via", HEAD)
        assert worker.start("python", "-c", JOIN, address).stdout.readline()
        self.workers.append(worker)

    def lose(self, worker):
        self.workers.remove(worker)
        worker.switch_off()

    def _host(self):
        host = Host(self._env)
        self.callback(host.switch_off)
        return host


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.1)
