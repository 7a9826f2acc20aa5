"""This module starts a private Ray on this machine, with no outside connections in or out."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray

from evalcluster.execution.ray.internals import ensure_auth_token, on_loopback
from evalcluster.privacy import NO_TELEMETRY, environment

# Ray adds about 70 bytes to make socket paths, which may have at most 103 bytes.
_LONGEST_TEMP_DIR = 16


@contextmanager
def embedded_ray(cpus: int | None, gpus: int) -> Iterator[str | None]:
    """Run a private Ray on this machine within the context, and yield its dashboard's address."""
    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMP_DIR
    with ExitStack() as stack:
        # A process of Ray's that is slow to end may still be writing its log.
        scratch = tempfile.TemporaryDirectory(
            dir=None if short else "/tmp", prefix="ray", ignore_cleanup_errors=True
        )
        folder = Path(stack.enter_context(scratch))
        stack.enter_context(on_loopback())
        stack.callback(ray.shutdown)
        # Workers get the real HOME back, for its caches and tokens, and find the user's plug-ins.
        workers = {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(sys.path)}
        with environment({"HOME": str(_private_home(folder)), **NO_TELEMETRY}):
            started = ray.init(
                address="local",  # Ray would otherwise join a cluster that a killed run left.
                num_cpus=cpus or _allotted_cpus(),
                num_gpus=gpus,
                dashboard_host="127.0.0.1",
                runtime_env={"env_vars": workers},
                _temp_dir=str(folder),
            )
        yield started.dashboard_url and f"http://{started.dashboard_url}"


def _private_home(folder: Path) -> Path:
    """Create and return a HOME folder for Ray that holds an empty ray_bootstrap_config.yaml.

    If HOME lacks that file, Ray's head node sends requests to cloud providers' metadata addresses,
    even when its usage statistics are turned off.
    """
    home = folder / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    # The dashboard's token stays where `ray get-auth-token` and the workers look for it.
    ensure_auth_token()
    (home / ".ray").symlink_to(Path.home() / ".ray")
    return home


def _allotted_cpus() -> int | None:
    """Return the cores in this process's affinity mask, or None if the mask allows every core.

    Ray honours a container's quota, but not the mask that Slurm and taskset set.
    """
    if sys.platform == "linux" and (allowed := len(os.sched_getaffinity(0))) != os.cpu_count():
        return allowed
    return None
