"""This module runs evalcluster's own scheduler on a simulated cluster, with a simulated clock.

The simulation stands in for Ray alone. A replica takes the first node with enough free GPUs, loads,
works through the batches that it holds, and frees its GPUs when no batch is left for it.
"""

import random
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from evalcluster.config.model import ModelSettings
from evalcluster.execution.executor import WorkerPool
from evalcluster.execution.pending import CellItems, ModelStageJob
from evalcluster.execution.placement import NodeResources, PoolPhase, ReplicaPoolSizing, shape_of
from evalcluster.execution.runner import SweepRunner
from evalcluster.store.calls import CallStore

GPUS_IN_A_NODE = 8
# Each batch takes its expected time, multiplied by a log-normal factor with this spread.
_SPREAD = 0.5


class ModelTimes(NamedTuple):
    """Model times give a replica's GPUs, and its seconds to load and to judge one item."""

    gpus: int
    loading: float
    item: float


@dataclass
class _Replica:
    node: int
    ready_at: float
    #: Each batch that the replica holds is listed by the time at which it will end.
    batches: deque[float] = field(default_factory=deque)


class _SimulatedPool(WorkerPool):
    def __init__(
        self, cluster: "_SimulatedCluster", times: ModelTimes, shape: ReplicaPoolSizing, items: int
    ) -> None:
        super().__init__(cluster.timeout)
        self._cluster, self._times, self._shape, self._items = cluster, times, shape, items
        sizes = [min(shape.batch_size, items - n) for n in range(0, items, shape.batch_size)]
        factors = (cluster.chance.lognormvariate(-(_SPREAD**2) / 2, _SPREAD) for _ in sizes)
        seconds = (size * times.item * factor for size, factor in zip(sizes, factors, strict=True))
        self._waiting = deque(sorted(seconds, reverse=True))  # The longest prompts go first.
        self._batches, self._ended_batches = len(sizes), 0
        self._unplaced, self._replicas = shape.replicas, list[_Replica]()

    @property
    def phase(self) -> PoolPhase:
        return self._shape.phase(self._batches, self._ended_batches)

    def poll(self) -> Iterator[Any]:
        cluster, gpus = self._cluster, self._shape.gpus
        for node, free in enumerate(cluster.free):
            for _ in range(min(free // gpus, self._unplaced) if self._waiting else 0):
                cluster.free[node] -= gpus
                self._unplaced -= 1
                ready_at = cluster.now + cluster.start_seconds + self._times.loading
                self._replicas.append(_Replica(node, ready_at))
        for replica in tuple(self._replicas):
            self._advance(replica)
            if not (replica.batches or self._waiting):
                self._replicas.remove(replica)
                cluster.free[replica.node] += gpus
        if self._ended_batches == self._batches:
            self.ended, self.finished_items = True, self._items
        return iter(())

    def close(self) -> None:
        """Do nothing, since an ended pool has freed its GPUs."""

    def _advance(self, replica: _Replica) -> None:
        now, batches = self._cluster.now, replica.batches
        while batches and batches[0] <= now:
            batches.popleft()
            self._ended_batches += 1
        while now >= replica.ready_at and self._waiting:
            if len(batches) == self._shape.batches_in_flight:
                break
            seconds = self._waiting.popleft()
            self._cluster.busy += seconds * self._shape.gpus
            batches.append((batches[-1] if batches else now) + seconds)


class _SimulatedCluster:
    """A simulated cluster has those parts of an executor that the scheduler uses."""

    timeout, placing_activity = float("inf"), ""

    def __init__(self, models: dict[str, ModelTimes], nodes: int, start_seconds: float) -> None:
        self.free, self.start_seconds = [GPUS_IN_A_NODE] * nodes, start_seconds
        self.now, self.busy, self.chance = 0.0, 0.0, random.Random(0)
        self.wakeup = SimpleNamespace(wait=self._pass_time, clear=lambda: None)
        self._models = models

    def fetch_weights(self, model: ModelSettings) -> None:
        """Do nothing, since a scripted model has no weights."""

    def place(self, job: ModelStageJob) -> ReplicaPoolSizing:
        nodes = [NodeResources(cpus=64, gpus=GPUS_IN_A_NODE)] * len(self.free)
        return shape_of(job.model, nodes, len(job.cell_items))

    def start(self, job: ModelStageJob, shape: ReplicaPoolSizing, *_: object) -> WorkerPool:
        return _SimulatedPool(self, self._models[job.model.name], shape, len(job.cell_items))

    def _pass_time(self, seconds: float) -> None:
        self.now += seconds


def simulate(
    models: Sequence[ModelTimes], nodes: int, items: int, start_seconds: float
) -> tuple[float, float]:
    """Return the GPU-seconds of answering in a simulated sweep, and the sweep's seconds."""
    named = {f"m{n}": times for n, times in enumerate(models)}
    cluster, engine = _SimulatedCluster(named, nodes, start_seconds), "perf.workloads.InstantEngine"
    jobs = [
        ModelStageJob(
            ModelSettings(name=name, path=name, engine=engine, tensor_parallel=times.gpus),
            cell_items=CellItems(dict.fromkeys(map(str, range(items)))),
        )
        for name, times in named.items()
    ]
    stages = [jobs]
    pending = SimpleNamespace(stages=stages, jobs=jobs, refresh=lambda failed: stages.clear())
    with tempfile.TemporaryDirectory() as scratch:
        runner = SweepRunner(CallStore(Path(scratch), retry_errors=True), cluster, None)
        if failures := runner.run(pending, []):
            raise SystemExit(failures)
    return cluster.busy, cluster.now
