"""This module starts or joins the Ray cluster of a run, when the cluster is first needed."""

import math
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property

from evalcluster.config.settings import ClusterSettings
from evalcluster.errors import ModelError, UsageError, describe
from evalcluster.execution.placement import NodeResources
from evalcluster.plan.capacity import count_gpus
from evalcluster.privacy import NO_TELEMETRY

WORKERS_LOST = "The cluster has no worker left."


def ray_is_running() -> bool:
    """Return whether this process has called `ray.init()`, without importing Ray."""
    ray = sys.modules.get("ray")
    return ray is not None and bool(ray.is_initialized())


def this_node() -> dict[str, str]:
    """Return a label selector that places an actor or a task on this process's node."""
    import ray

    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


class RayCluster(ExitStack):
    """This class connects to Ray when it is first needed, and reports the nodes' cores and GPUs.

    Closing it shuts down a Ray that it started, or disconnects from a cluster that it joined.
    """

    def __init__(self, settings: ClusterSettings, on_dashboard: Callable[[str], None]) -> None:
        super().__init__()
        self.settings = settings
        self._on_dashboard = on_dashboard
        self._had_gpus = False
        self._lost_at: float | None = None

    @cached_property
    def embedded(self) -> bool:
        """Return whether this run starts a private Ray on this machine.

        It does so unless `cluster.address` is set, or this process has called `ray.init()` already.
        """
        return self.settings.address is None and not ray_is_running()

    def has_gpus(self) -> bool:
        return self._had_gpus or any(node.gpus for node in self.expected_nodes())

    def wait_for_nodes(self) -> list[NodeResources]:
        """Return the cluster's nodes, first waiting if none of them can run a model.

        Raise ModelError if no such node joins within `cluster.timeout` seconds.
        """
        while self.has_lost_its_workers():
            assert self._lost_at is not None
            if time.monotonic() > self._lost_at + self.settings.timeout:
                raise ModelError(WORKERS_LOST)
            time.sleep(1)
        return self.nodes()

    def expected_nodes(self) -> list[NodeResources]:
        """Return the cores and GPUs of each node that the run will have.

        If the run is to start its own Ray on this machine, they are worked out without starting it.
        """
        if self.embedded:
            return [NodeResources(self.settings.cpus or os.cpu_count() or 1, self._local_gpus)]
        return self.nodes()

    def has_lost_its_workers(self) -> bool:
        """Return whether the cluster has no node left that can run a model.

        If the cluster has ever had a GPU during this run, nodes without a GPU do not count.
        """
        nodes = self.nodes()
        working = any(node.gpus or (node.cpus and not self._had_gpus) for node in nodes)
        self._lost_at = None if working else self._lost_at or time.monotonic()
        return not working

    def give_up_waiting(self) -> None:
        """Make `wait_for_nodes` fail without waiting, until a node that can run a model joins.

        This is called when a model's job has failed and the cluster has no such node left. The job
        has typically waited out the timeout already, and later jobs should not wait for it again.
        """
        self._lost_at = -math.inf

    def nodes(self) -> list[NodeResources]:
        """Return the cluster's live nodes, and those that an autoscaler may still add.

        Ray is started or joined first, if need be. The nodes that may be added are counted because
        an autoscaler starts them only after replicas have been requested for them.
        """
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
        return count_gpus() if self.settings.gpus is None else self.settings.gpus

    def _connect(self) -> None:
        import ray

        from evalcluster.execution.ray.embedded import embedded_ray

        on_sigterm = signal.getsignal(signal.SIGTERM)
        if self.embedded:
            dashboard = self.enter_context(embedded_ray(self.settings.cpus, self._local_gpus))
        else:
            # Workers get the driver's token for the Hub, so they must use the driver's Hub too.
            hub = {name: os.environ[name] for name in ["HF_ENDPOINT"] if name in os.environ}
            try:
                joined = ray.init(
                    self.settings.address, runtime_env={"env_vars": NO_TELEMETRY | hub}
                )
            except Exception as error:  # Ray raises unrelated types for a wrong address or token.
                raise UsageError(
                    f"Ray at {self.settings.address} cannot be joined ({describe(error)})."
                ) from error
            self.callback(ray.shutdown)
            dashboard = joined.dashboard_url and f"http://{joined.dashboard_url}"
        if signal.getsignal(signal.SIGTERM) is not on_sigterm:  # Ray has set its own handler.
            signal.signal(signal.SIGTERM, on_sigterm)
        if dashboard:
            self._on_dashboard(dashboard)
