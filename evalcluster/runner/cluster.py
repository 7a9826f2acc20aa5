"""The Ray cluster of a run, started or joined only when it is first needed."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from importlib.util import find_spec

from evalcluster.config.schema import Cluster
from evalcluster.errors import UsageError, describe
from evalcluster.privacy import NO_TELEMETRY
from evalcluster.runner.placement import Node


class RayCluster(ExitStack):
    def __init__(self, settings: Cluster, on_dashboard: Callable[[str], None]) -> None:
        super().__init__()
        self.settings = settings
        self._on_dashboard = on_dashboard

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
        return self._local_gpus > 0 if self.embedded else any(node.gpus for node in self.nodes())

    def nodes(self) -> list[Node]:
        import ray

        if not ray.is_initialized():
            self._connect()
        resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        return [Node(int(r.get("CPU", 0)), int(r.get("GPU", 0))) for r in resources]

    @cached_property
    def _local_gpus(self) -> int:
        if self.settings.gpus is not None:
            return self.settings.gpus
        import torch

        return torch.cuda.device_count()

    def _connect(self) -> None:
        import ray

        from evalcluster.runner.embedded import embedded_ray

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
        if dashboard:
            self._on_dashboard(dashboard)
