"""This module picks a few items on which to try a sweep, and forecasts the sweep from the trial."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from evalcluster.calls import LEFT_OUT
from evalcluster.config.model import ModelSettings
from evalcluster.execution.pending import ModelStageJob, PendingWork
from evalcluster.execution.placement import ReplicaPoolSizing
from evalcluster.execution.replay import ItemCallReplayer
from evalcluster.items import Item
from evalcluster.plan.cell import Cell
from evalcluster.plan.sweep import Sweep
from evalcluster.store.calls import CallStore

_ITEMS_IN_A_CELL = 8
# With fewer items than this, a GPU's batches would be too empty to show its speed.
_ITEMS_ON_A_GPU = 256


@dataclass(frozen=True)
class TrialSweep(Sweep):
    """A trial sweep has the cells of a sweep that lack calls, each with a few of its items."""

    #: These items are in a random order, so they stand for the rest of their cell.
    typical: Mapping[Cell, list[Item]]
    #: These items have their cell's longest prompts, which are the likeliest not to fit.
    longest: Mapping[Cell, list[Item]]

    def items(self, cell: Cell) -> tuple[Item, ...]:
        return tuple(
            {item.id: item for item in (*self.typical[cell], *self.longest[cell])}.values()
        )

    def with_cells(self, new: Mapping[Cell, Cell]) -> "TrialSweep":
        """Return the trial with each cell that is a key of `new` replaced by its value."""
        return replace(
            self,
            cells=tuple(new.get(cell, cell) for cell in self.cells),
            typical={new.get(cell, cell): items for cell, items in self.typical.items()},
            longest={new.get(cell, cell): items for cell, items in self.longest.items()},
        )


class CallAverages(NamedTuple):
    """Call averages say what one call to a model takes, in a replica's time and in dollars."""

    seconds: float
    #: The cost is None if the model has no price, or its replies do not count their tokens.
    dollars: float | None


def trial_of(sweep: Sweep, pending: PendingWork, on_gpus: Collection[str]) -> TrialSweep:
    """Return a trial of items that still lack calls, so that every model is really called.

    `on_gpus` names the models that run on GPUs, which are given enough items to fill their batches.
    """
    typical: dict[Cell, dict[str, Item]] = defaultdict(dict)
    longest: dict[Cell, list[Item]] = defaultdict(list)
    for job in pending.jobs:
        keys_by_cell = job.cell_items.keys_by_cell()
        wanted = _ITEMS_ON_A_GPU if job.model.name in on_gpus else 0
        count = max(_ITEMS_IN_A_CELL, math.ceil(wanted / len(keys_by_cell)))
        for cell, keys in keys_by_cell.items():
            items = (job.cell_items[key][1] for key in keys[:count])
            typical[cell] |= {item.id: item for item in items}
            longest[cell].append(job.cell_items[max(keys, key=job.calls.__getitem__)][1])
    cells = tuple(cell for cell in sweep.cells if cell in typical)
    lists = {cell: list(items.values()) for cell, items in typical.items()}
    return TrialSweep(sweep.config, sweep.inputs, cells, sweep.skipped, lists, longest)


def call_averages(
    model: ModelSettings, trial: TrialSweep, left: PendingWork, call_store: CallStore
) -> CallAverages | None:
    """Return what one of the model's remaining calls should take, or None if none was measured.

    Each cell counts by how many items it has `left`, since cells differ in size and in speed.
    """
    jobs = (job for job in left.jobs if job.model.name == model.name)
    sizes = Counter(place.cell for job in jobs for place in job.cell_items.places.values())
    calls = seconds = dollars = 0.0
    is_priced = True
    for cell in (cell for cell in trial.cells if cell in sizes):
        weight = sizes[cell] / len(trial.typical[cell])
        for item in trial.typical[cell]:
            replay = ItemCallReplayer(cell, item, call_store, optimistic=False)
            replay.run()
            for (fingerprint, _), reply in replay.known.items():
                if fingerprint == model.fingerprint and reply.status not in LEFT_OUT:
                    cost = model.price.of(reply.prompt_tokens, reply.reply_tokens, reply.seconds)
                    is_priced &= cost is not None
                    calls += weight
                    seconds += weight * (reply.seconds or 0)
                    dollars += weight * (cost or 0)
    return CallAverages(seconds / calls, dollars / calls if is_priced else None) if calls else None


def forecast_seconds(
    left: PendingWork,
    averages: Mapping[str, CallAverages],
    load_seconds: Mapping[str, float],
    place: Callable[[ModelStageJob], ReplicaPoolSizing],
) -> float:
    """Return how long the remaining calls should take, for the models that have `averages`.

    Stages follow one another. A stage lasts as long as its longest job, or as long as all its jobs
    need the cluster's cores or GPUs, whichever is more.
    """
    total = 0.0
    for stage in left.stages:
        longest = shared = 0.0
        for job in (job for job in stage if job.model.name in averages):
            name, shape = job.model.name, place(job)
            working = len(job.calls) * averages[name].seconds / shape.replicas
            seconds = load_seconds.get(name, 0) + working
            longest = max(longest, seconds)
            if shape.reserves_resources:
                shared += seconds * min(shape.replicas / shape.most_replicas, 1)
        total += max(longest, shared)
    return total
