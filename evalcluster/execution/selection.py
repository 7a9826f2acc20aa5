"""This module chooses whether a sweep runs in this process or on Ray.

It refuses settings that the chosen executor cannot honour.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from evalcluster.config.model import ModelSettings
from evalcluster.config.settings import ClusterSettings, ExecutorChoice
from evalcluster.engines.base import is_plugin, traits_of
from evalcluster.errors import UsageError
from evalcluster.execution.executor import Executor
from evalcluster.execution.local import LocalExecutor
from evalcluster.execution.ray.cluster import RayCluster, ray_is_running
from evalcluster.execution.ray.executor import RayExecutor
from evalcluster.plan.capacity import count_gpus


@dataclass(frozen=True, kw_only=True)
class ExecutorSelectionSpec:
    """This spec holds the settings that decide where a sweep runs."""

    executor: ExecutorChoice
    cluster: ClusterSettings
    #: These are all the sweep's models, which need not be resolved yet.
    models: Sequence[ModelSettings]
    #: The sweep trains models before it judges.
    trains: bool


class SelectedExecutor(NamedTuple):
    """This tuple holds the name of the executor that was chosen for a sweep, and the reason."""

    name: Literal["local", "ray"]
    #: The reason is a clause that can follow "because".
    reason: str

    def __str__(self) -> str:
        where = "on Ray" if self.name == "ray" else "in this process"
        return f"The sweep runs {where} (executor={self.name}), because {self.reason}."


def select_executor(spec: ExecutorSelectionSpec) -> SelectedExecutor:
    """Return the name of the executor to use, with the reason for the choice.

    With `executor=auto`, it is Ray if anything in the sweep needs Ray, and otherwise local.
    """
    if spec.executor == "local":
        _refuse_ray_settings(spec)
    if spec.executor != "auto":
        return SelectedExecutor(spec.executor, "that executor was asked for")
    if reason := _reason_for_ray(spec):
        return SelectedExecutor("ray", reason)
    return SelectedExecutor("local", "nothing in it needs a GPU or a cluster")


def create_executor(spec: ExecutorSelectionSpec, on_dashboard: Callable[[str], None]) -> Executor:
    """Return the sweep's executor. Nothing is started until the executor is first given work."""
    if select_executor(spec).name == "local":
        return LocalExecutor(spec.cluster.timeout)
    return RayExecutor(RayCluster(spec.cluster, on_dashboard))


def _reason_for_ray(spec: ExecutorSelectionSpec) -> str | None:
    if keys := _cluster_keys(spec.cluster):
        return f"{keys[0]} is set"
    if spec.trains:
        return "it trains models"
    if ray_is_running():
        return "this program has called ray.init()"
    for model in spec.models:
        if model.replicas:
            return f"model.{model.name}.replicas is set"
        if traits_of(model).prefers_own_process:
            if is_plugin(model):
                return f"the engine {model.engine} does not declare that it can share a process"
            return f"{model.name} runs on the engine {model.engine}"
    # GPUs are counted last and only if a model could use one, since that may import torch.
    gpu_users = [model.name for model in spec.models if traits_of(model).uses_gpu]
    if gpu_users and count_gpus():
        return f"{gpu_users[0]} can use this machine's GPUs"
    return None


def _cluster_keys(cluster: ClusterSettings) -> list[str]:
    """Return the names of the cluster's address and size settings that the user has set.

    An example is ["cluster.address", "cluster.gpus"].
    """
    names = ("address", "max_workers", "cpus", "gpus")
    return [f"cluster.{name}" for name in names if getattr(cluster, name) is not None]


def _refuse_ray_settings(spec: ExecutorSelectionSpec) -> None:
    """Raise a UsageError if a setting, such as `cluster.address`, rules out `executor=local`."""
    if spec.trains:
        raise UsageError("Training runs on Ray Train, so it cannot be done with executor=local.")
    keys = _cluster_keys(spec.cluster)
    keys += [f"model.{m.name}.replicas={m.replicas}" for m in spec.models if (m.replicas or 1) > 1]
    if keys:
        raise UsageError(
            f"{keys[0]} cannot take effect with executor=local, which runs one replica of each "
            "model in this process. Leave the key out, or use executor=ray."
        )
    for model in spec.models:
        needed = model.tensor_parallel
        if needed > 1 and traits_of(model).uses_gpu and needed > count_gpus():
            raise UsageError(
                f"model.{model.name}.tensor_parallel={needed} needs {needed} GPUs, and with "
                f"executor=local there are only this machine's {count_gpus()}."
            )
