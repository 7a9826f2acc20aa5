"""The Ray cluster of a run, started or joined only when it is first needed."""

import math
import os
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from importlib.util import find_spec

from evalcluster.config.settings import ClusterSettings
from evalcluster.errors import ModelError, UsageError, describe
from evalcluster.execution.placement import NodeResources
from evalcluster.privacy import NO_TELEMETRY

WORKERS_LOST = "The cluster has no worker left."


def this_node() -> dict[str, str]:
    """As a label selector."""
    import ray

    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


class RayCluster(ExitStack):
    def __init__(self, settings: ClusterSettings, on_dashboard: Callable[[str], None]) -> None:
        super().__init__()
        self.settings = settings
        self._on_dashboard = on_dashboard
        self._had_gpus = False
        self._lost_at: float | None = None

    @cached_property
    def embedded(self) -> bool:
        """False for an address, and for a Ray that the calling program has started."""
        import ray

        return self.settings.address is None and not ray.is_initialized()

    @property
    def has_vllm(self) -> bool:
        return self._has("vllm")

    @property
    def has_peft(self) -> bool:
        return self._has("peft")

    def _has(self, library: str) -> bool:
        """Another cluster's workers cannot be asked before they run, and are taken to have it."""
        return self.settings.address is not None or find_spec(library) is not None

    def has_gpus(self) -> bool:
        return self._had_gpus or any(node.gpus for node in self.foreseen_nodes())

    def nodes(self) -> list[NodeResources]:
        """To run on. If every worker is gone, it waits for one until the timeout has passed."""
        while self.has_lost_its_workers():
            assert self._lost_at is not None
            if time.monotonic() > self._lost_at + self.settings.timeout:
                raise ModelError(WORKERS_LOST)
            time.sleep(1)
        return self.offered()

    def foreseen_nodes(self) -> list[NodeResources]:
        """Without starting an embedded Ray."""
        if self.embedded:
            return [NodeResources(self.settings.cpus or os.cpu_count() or 1, self._local_gpus)]
        return self.offered()

    def has_lost_its_workers(self) -> bool:
        """The cores of its head are no stand-in for GPUs that it had."""
        nodes = self.offered()
        working = any(node.gpus or (node.cpus and not self._had_gpus) for node in nodes)
        self._lost_at = None if working else self._lost_at or time.monotonic()
        return not working

    def give_up_waiting(self) -> None:
        """A pool has waited out the timeout already."""
        self._lost_at = -math.inf

    def offered(self) -> list[NodeResources]:
        """With those that an autoscaler may start, as it will when replicas wait for them."""
        import ray

        if not ray.is_initialized():
            self._connect()
        resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = [NodeResources(int(r.get("CPU", 0)), int(r.get("GPU", 0))) for r in resources]
        if most := self.settings.max_workers:
            worker = NodeResources(self.settings.cpus or 0, self.settings.gpus or 0)
            up = sum(bool(node.gpus if worker.gpus else node.cpus) for node in nodes)
            nodes += [worker] * (most - up)
        self._had_gpus |= any(node.gpus for node in nodes)
        return nodes

    @cached_property
    def _local_gpus(self) -> int:
        if self.settings.gpus is not None:
            return self.settings.gpus
        import torch

        return torch.cuda.device_count()

    def _connect(self) -> None:
        import ray

        from evalcluster.execution.ray.embedded import embedded_ray

        on_sigterm = signal.getsignal(signal.SIGTERM)
        if self.embedded:
            dashboard = self.enter_context(embedded_ray(self.settings.cpus, self._local_gpus))
        else:
            try:
                joined = ray.init(self.settings.address, runtime_env={"env_vars": NO_TELEMETRY})
            except Exception as error:  # Ray raises unrelated types for a wrong address or token.
                raise UsageError(
                    f"Cannot join Ray at {self.settings.address} ({describe(error)})."
                ) from error
            self.callback(ray.shutdown)
            dashboard = joined.dashboard_url and f"http://{joined.dashboard_url}"
        if signal.getsignal(signal.SIGTERM) is not on_sigterm:  # Ray has put in its own.
            signal.signal(signal.SIGTERM, on_sigterm)
        if dashboard:
            self._on_dashboard(dashboard)
