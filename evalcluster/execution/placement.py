"""How many replicas a model gets, and what each one holds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from evalcluster.config.model import Model
from evalcluster.errors import ModelError

_SHORT_REPLY_TOKENS = 128
# For glibc and torch: keep freed memory, in huge pages. Or each layer faults its tensors in anew.
_FEWER_PAGE_FAULTS = {
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TOP_PAD_": str(2**28),
    "THP_MEM_ALLOC_ENABLE": "1",
}


class NodeResources(NamedTuple):
    cpus: int
    gpus: int


@dataclass(frozen=True)
class PoolShape:
    replicas: int
    gpus: int
    #: A replica's share of its node's cores.
    threads: int
    #: What it reserves of them. GPUs alone place a replica that has any.
    cpus: float
    #: Items in a batch: the unit of scheduling, and the most that a crash can lose.
    batch_size: int
    #: Batches that a replica works on at once, so that its engine is never idle between them.
    overlap: int
    #: How many replicas of so many GPUs the cluster holds.
    room: int = 1

    def fits_beside(self, others: Sequence["PoolShape"]) -> bool:
        """Replicas of another size could leave it no node with enough free GPUs."""
        rivals = [other for other in others if other.gpus or other.cpus]
        if not (rivals and (self.gpus or self.cpus)):
            return True
        alike = self.gpus > 0 and all(rival.gpus == self.gpus for rival in rivals)
        return alike and sum(shape.replicas for shape in (self, *rivals)) <= self.room

    @property
    def environment(self) -> dict[str, str]:
        variables = {"OMP_NUM_THREADS": str(self.threads), "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
        # Ray leaves every GPU visible to an actor that holds none.
        return (
            variables
            if self.gpus
            else variables | {"CUDA_VISIBLE_DEVICES": ""} | _FEWER_PAGE_FAULTS
        )

    def __str__(self) -> str:
        count, unit = (self.gpus, "GPU") if self.gpus else (self.threads, "core")
        each = f"{count} {unit}{'s' * (count > 1)}"
        return each if self.replicas == 1 else f"{self.replicas} replicas of {each}"


def training_shape(model: Model, nodes: Sequence[NodeResources], batch_size: int) -> PoolShape:
    """As many copies as share a batch evenly. Without GPUs, one unless `replicas` says more."""
    model = replace(model, batch_size=1)
    most = shape_of(model, nodes, batch_size)
    copies = most.replicas if most.gpus or model.replicas else 1
    return shape_of(model, nodes, max(n for n in range(1, copies + 1) if batch_size % n == 0))


def shape_of(
    model: Model, nodes: Sequence[NodeResources], tasks: int, reply_budget: int = 0
) -> PoolShape:
    """With GPUs, as many replicas as fit and get a whole batch, each within a node. Without, one
    for each node."""
    if model.served:  # One client, so that its concurrency is all that the server sees.
        return PoolShape(1, gpus=0, threads=1, cpus=0, batch_size=model.batch_size or 16, overlap=8)
    most_gpus = max(node.gpus for node in nodes)
    gpus = model.tensor_parallel if most_gpus or model.tensor_parallel > 1 else 0
    if gpus > most_gpus:
        raise ModelError(
            f"It needs {gpus} GPUs on one node, and the largest has {most_gpus}. "
            f"Lower model.{model.name}.tensor_parallel."
        )
    hosts = [node for node in nodes if (node.gpus >= gpus if gpus else node.cpus)]
    if not hosts:
        raise ModelError("No node of the cluster offers a CPU or a GPU.")

    # Calls come back when their batch ends, which must be well within the timeout.
    slow = reply_budget > _SHORT_REPLY_TOKENS and (model.engine == "transformers" or not gpus)
    batch_size = model.batch_size or (8 if slow or not gpus else 64)
    overlap, room = 2 if slow else 4, 1
    if gpus:
        room = sum(node.gpus // gpus for node in hosts)
        replicas = min(model.replicas or math.ceil(tasks / batch_size), room, tasks)
        threads, cpus = min(node.cpus // node.gpus for node in hosts), 0.0
    else:
        replicas = min(model.replicas or len(hosts), tasks)
        share = min(node.cpus for node in hosts) / math.ceil(replicas / len(hosts))
        # Ray takes whole CPUs, or a fraction of one.
        threads, cpus = int(share), int(share) or 1 / math.ceil(1 / share + 1e-9)

    # More batches than they hold at once, or the first one ready would take all the longest.
    even_split = math.ceil(tasks / (4 if replicas == 1 else 2 * overlap * replicas))
    return PoolShape(
        replicas, gpus, max(threads, 1), cpus, min(batch_size, even_split), overlap, room
    )
