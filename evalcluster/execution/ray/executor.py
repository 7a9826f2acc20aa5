"""The Ray executor runs each model's workers as an actor pool of Ray Data."""

from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import engine_class, is_plugin, traits_of
from evalcluster.execution.executor import Announcer, Executor, WorkerPool
from evalcluster.execution.pending import ModelStageJob
from evalcluster.execution.placement import ReplicaPoolSizing, shape_of
from evalcluster.execution.ray.cluster import RayCluster
from evalcluster.models.resolve import GpuFamily, loads_checkpoint
from evalcluster.models.servers import secrets_for
from evalcluster.models.weights import hub_secrets
from evalcluster.plan.capacity import cluster_gpu_family
from evalcluster.store.calls import CallStore


class RayExecutor(Executor):
    """The Ray executor runs models on a Ray cluster. It imports Ray only once there is work."""

    placing_activity = "waiting for Ray"

    def __init__(self, cluster: RayCluster) -> None:
        super().__init__(cluster.settings.timeout)
        self.cluster = self.enter_context(cluster)

    @property
    def on_this_machine(self) -> bool:
        return self.cluster.embedded

    def has_gpus(self) -> bool:
        return self.cluster.has_gpus()

    def gpu_family(self) -> GpuFamily:
        if self.on_this_machine:
            return super().gpu_family()
        import ray

        self.cluster.nodes()  # This connects to the cluster.
        return cluster_gpu_family(node["Resources"] for node in ray.nodes() if node["Alive"])

    def has_library(self, name: str) -> bool:
        """Return whether workers can import the library, assuming that a remote cluster's can.

        This is asked before any remote worker has started, so the assumption cannot be checked.
        """
        return self.cluster.settings.address is not None or super().has_library(name)

    def place(self, job: ModelStageJob) -> ReplicaPoolSizing:
        # An API's client runs on the driver's node, so it need not wait for lost workers.
        holds_model = traits_of(job.model).holds_model
        nodes = self.cluster.wait_for_nodes() if holds_model else self.cluster.nodes()
        return shape_of(job.model, nodes, len(job.cell_items), job.reply_budget)

    def fetch_weights(self, model: ModelSettings) -> None:
        if self.cluster.embedded:
            super().fetch_weights(model)
        else:
            from evalcluster.execution.ray.shipped_files import fetch_on_nodes

            fetch_on_nodes(model, needs_gpus=self.cluster.has_gpus())

    def describe_placement(self, job: ModelStageJob) -> str:
        if not traits_of(job.model).holds_model:
            return ""
        nodes = self.cluster.expected_nodes()
        return f"on {shape_of(job.model, nodes, len(job.cell_items), job.reply_budget)}"

    def start(
        self,
        job: ModelStageJob,
        shape: ReplicaPoolSizing,
        cost_cap: float | None,
        call_store: CallStore,
        announce: Announcer,
    ) -> WorkerPool:
        from evalcluster.execution.ray.actor import RayActorSpec
        from evalcluster.execution.ray.functions import SentFunction
        from evalcluster.execution.ray.pool import RayWorkerPool
        from evalcluster.execution.ray.shipped_files import ModelFileBundle

        model, embedded = job.model, self.cluster.embedded
        activity = f"loading on {shape}" if traits_of(model).holds_model else "connecting"
        announce(f"{activity}, then its first batch")
        plugin = engine_class(model) if is_plugin(model) else None
        spec = RayActorSpec(
            model=model,
            plugin=SentFunction.of(model) if model.is_function else plugin,
            cells=job.cells,
            cost_cap=None if cost_cap is None else cost_cap / shape.replicas,
            secrets=secrets_for(model) | (hub_secrets(model) if loads_checkpoint(model) else {}),
            shipped_files=None if embedded else ModelFileBundle.of(model),
        )
        batches = job.batches(shape.batch_size, call_store)
        return RayWorkerPool(spec, batches, shape, self.cluster, self.wakeup)
