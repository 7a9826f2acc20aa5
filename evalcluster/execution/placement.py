"""This module decides how many replicas a model gets, and what each replica reserves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import EngineTraits, traits_of
from evalcluster.errors import ModelError

_SHORT_REPLY_TOKENS = 128
# These variables make glibc and torch keep freed memory, in huge pages. Without them, every layer
# of a model on the CPU faults its tensors in again.
_FEWER_PAGE_FAULTS = {
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TOP_PAD_": str(2**28),
    "THP_MEM_ALLOC_ENABLE": "1",
}


class NodeResources(NamedTuple):
    """Node resources are the cores and GPUs that one machine offers."""

    cpus: int
    gpus: int


class PoolPhase(Enum):
    """A pool phase says how far a running pool of replicas has come."""

    #: No result has arrived, so the pool may still be waiting for its GPUs.
    STARTING = auto()
    WORKING = auto()
    #: Every batch has been handed out, and each replica frees its GPUs when it has done its own.
    DRAINING = auto()


@dataclass(frozen=True)
class ReplicaPoolSizing:
    """This record gives a model's number of replicas, and each one's resources and batch size."""

    replicas: int
    gpus: int
    #: A replica may use this many of its node's cores.
    threads: int
    #: A replica reserves this many cores. A replica with GPUs is placed by its GPUs alone.
    cpus: float
    #: A batch has this many items. On Ray it is the unit of scheduling, and of what a crash loses.
    batch_size: int
    #: A replica works on this many batches at once, so that its engine is never idle between them.
    batches_in_flight: int
    #: The cluster has room for this many replicas with this number of GPUs.
    most_replicas: int = 1

    @property
    def items_in_flight(self) -> int:
        """Return how many items one replica works on at once."""
        return self.batch_size * self.batches_in_flight

    @property
    def reserves_resources(self) -> bool:
        return bool(self.gpus or self.cpus)

    def phase(self, batches: int, ended_batches: int) -> PoolPhase:
        """Return how far a pool of this size has come, once `ended_batches` of its batches ended.

        A pool without GPUs stays STARTING, since no other pool queues for its cores.
        """
        if not (self.gpus and ended_batches):
            return PoolPhase.STARTING
        is_draining = batches - ended_batches <= self.replicas * self.batches_in_flight
        return PoolPhase.DRAINING if is_draining else PoolPhase.WORKING

    def fits_beside(self, others: Sequence["ReplicaPoolSizing"]) -> bool:
        """Return whether this pool is certain to get its cores or GPUs while the other pools run.

        A pool that reserves nothing always fits. Pools that reserve resources fit together only if
        all their replicas need the same number of GPUs, because a mix of sizes could leave no
        single node with enough free GPUs for a replica.
        """
        rivals = [other for other in others if other.reserves_resources]
        if not (rivals and self.reserves_resources):
            return True
        alike = self.gpus > 0 and all(rival.gpus == self.gpus for rival in rivals)
        return alike and sum(shape.replicas for shape in (self, *rivals)) <= self.most_replicas

    def can_queue_behind(self, others: Sequence[tuple["ReplicaPoolSizing", PoolPhase]]) -> bool:
        """Return whether this pool may start now, and take its GPUs as other pools free them.

        It may if every other pool has GPUs of its own already, and if one replica is certain to
        fit once the draining pools have ended.
        """
        rivals = [(shape, phase) for shape, phase in others if shape.reserves_resources]
        if not self.gpus or any(phase is PoolPhase.STARTING for _, phase in rivals):
            return False
        working = (shape for shape, phase in rivals if phase is PoolPhase.WORKING)
        # Wherever a rival's replica is, it takes the room of at most this many of this pool's.
        taken = sum(shape.replicas * math.ceil(shape.gpus / self.gpus) for shape in working)
        return taken < self.most_replicas

    @property
    def environment(self) -> dict[str, str]:
        """Return the environment variables that a replica's process is started with."""
        variables = {"OMP_NUM_THREADS": str(self.threads), "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
        if self.gpus:
            return variables
        # Ray leaves every GPU visible to an actor that holds none.
        return variables | {"CUDA_VISIBLE_DEVICES": ""} | _FEWER_PAGE_FAULTS

    def __str__(self) -> str:
        count, unit = (self.gpus, "GPU") if self.gpus else (self.threads, "core")
        each = f"{count} {unit}s" if count > 1 else f"{count} {unit}"
        return each if self.replicas == 1 else f"{self.replicas} replicas of {each}"


def training_shape(
    model: ModelSettings, nodes: Sequence[NodeResources], batch_size: int
) -> ReplicaPoolSizing:
    """Return the number of replicas for data-parallel training, and the resources of each.

    The number is the largest that fits on the nodes and divides `batch_size` exactly. Without GPUs
    it is one, unless the model's setting `replicas` asks for more.
    """
    model = replace(model, batch_size=1)
    largest = shape_of(model, nodes, batch_size)
    most = largest.replicas if largest.gpus or model.replicas else 1
    return shape_of(model, nodes, max(n for n in range(1, most + 1) if batch_size % n == 0))


def shape_of(
    model: ModelSettings,
    nodes: Sequence[NodeResources],
    items: int,
    reply_budget: int = 0,
    traits: EngineTraits | None = None,
) -> ReplicaPoolSizing:
    """Return how many replicas a model gets on these nodes, with their resources and batch size.

    `items` is the number of items to run, counted once for each cell, and `reply_budget` is the
    most tokens that a reply may have. `traits`, if given, replaces what the model's engine declares
    about itself, such as whether it uses a GPU.

    By default, a model gets as many replicas as the GPUs can hold, but no more than it has batches
    of work. A replica never spans nodes. Without GPUs, the default is one replica for each node.
    """
    traits = traits or traits_of(model)
    if not traits.holds_model:
        return _client_shape(model)
    gpus = _gpus_for_each_replica(model, nodes) if traits.uses_gpu else 0
    hosts = [node for node in nodes if (node.gpus >= gpus if gpus else node.cpus)]
    if not hosts:
        raise ModelError("No node of the cluster offers a CPU or a GPU.")

    # On Ray, calls come back when their batch ends, which must be well within the timeout.
    slow = reply_budget > _SHORT_REPLY_TOKENS and (traits.generates_slowly or not gpus)
    batch_size = model.batch_size or (8 if slow or not gpus else 64)
    in_flight, most_replicas = 2 if slow else 4, 1
    if gpus:
        most_replicas = sum(node.gpus // gpus for node in hosts)
        replicas = min(model.replicas or math.ceil(items / batch_size), most_replicas, items)
        threads, cpus = min(node.cpus // node.gpus for node in hosts), 0.0
    else:
        replicas = min(model.replicas or len(hosts), items)
        share = min(node.cpus for node in hosts) / math.ceil(replicas / len(hosts))
        # Ray takes whole CPUs, or a fraction of one.
        threads, cpus = int(share), int(share) or 1 / math.ceil(1 / share + 1e-9)

    # There must be more batches than the replicas hold at once. Otherwise the first replica to be
    # ready would take all the longest batches.
    even_split = math.ceil(items / (4 if replicas == 1 else 2 * in_flight * replicas))
    batch_size = min(batch_size, even_split)
    return ReplicaPoolSizing(
        replicas, gpus, max(threads, 1), cpus, batch_size, in_flight, most_replicas
    )


def _client_shape(model: ModelSettings) -> ReplicaPoolSizing:
    """Return the pool's size and batching for a model whose engine only calls a remote API.

    There is one replica, so that the server never gets more requests at once than the model's
    `concurrency` setting allows. That replica works on at least twice that many items, so that
    another request is ready whenever one ends.
    """
    batch_size = model.batch_size or 16
    is_ours = model.served or model.is_function
    concurrency = float(model.engine_args.get("concurrency", 0)) if is_ours else 0
    in_flight = max(8, math.ceil(2 * concurrency / batch_size))
    return ReplicaPoolSizing(
        1, gpus=0, threads=1, cpus=0, batch_size=batch_size, batches_in_flight=in_flight
    )


def _gpus_for_each_replica(model: ModelSettings, nodes: Sequence[NodeResources]) -> int:
    most_gpus = max(node.gpus for node in nodes)
    gpus = model.tensor_parallel if most_gpus or model.tensor_parallel > 1 else 0
    if gpus > most_gpus:
        raise ModelError(
            f"The model needs {gpus} GPUs on one node, and the largest has {most_gpus}. "
            f"Lower model.{model.name}.tensor_parallel."
        )
    return gpus
