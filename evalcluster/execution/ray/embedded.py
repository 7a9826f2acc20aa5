"""A private Ray on this machine: it listens on loopback alone, and contacts nobody."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray
from ray._private import ray_constants
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled

from evalcluster.privacy import NO_TELEMETRY, environment

# Ray adds about 70 bytes to make socket paths, which may have 103.
_LONGEST_TEMP_DIR = 16


@contextmanager
def embedded_ray(cpus: int | None, gpus: int) -> Iterator[str | None]:
    """Yields the dashboard's address."""
    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMP_DIR
    with ExitStack() as stack:
        # A process of Ray's that is slow to end may still be writing its log.
        scratch = tempfile.TemporaryDirectory(
            dir=None if short else "/tmp", prefix="ray", ignore_cleanup_errors=True
        )
        folder = Path(stack.enter_context(scratch))
        stack.enter_context(_on_loopback())
        stack.callback(ray.shutdown)
        # Workers get the real HOME back, for its caches and tokens, and find the user's plug-ins.
        workers = {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(sys.path)}
        with environment({"HOME": str(_private_home(folder)), **NO_TELEMETRY}):
            started = ray.init(
                address="local",  # Never a cluster that a killed run left on record.
                num_cpus=cpus or _allotted_cpus(),
                num_gpus=gpus,
                dashboard_host="127.0.0.1",
                runtime_env={"env_vars": workers},
                _temp_dir=str(folder),
            )
        yield started.dashboard_url and f"http://{started.dashboard_url}"


@contextmanager
def _on_loopback() -> Iterator[None]:
    """Ray reads this switch on import, which may be past: the variable is for its children."""
    before = ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = False
    try:
        with environment({ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}):
            yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def _private_home(folder: Path) -> Path:
    """Without this file in HOME, Ray's head queries cloud metadata addresses, whatever its
    usage settings."""
    home = folder / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    # The dashboard's token stays where `ray get-auth-token` and the workers look for it.
    ensure_token_if_auth_enabled()
    (home / ".ray").symlink_to(Path.home() / ".ray")
    return home


def _allotted_cpus() -> int | None:
    """Ray honours a container's quota, but not the affinity mask that Slurm and taskset set."""
    if sys.platform == "linux" and (allowed := len(os.sched_getaffinity(0))) != os.cpu_count():
        return allowed
    return None
