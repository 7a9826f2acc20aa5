"""The work that is left, in stages: one model's replies can be in another's prompts.

Stages are found by replay, not declared. An item's calls stay in one stage until they move to
another model.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from evalcluster.calls import budget_of, characters_in
from evalcluster.config.model import Model
from evalcluster.errors import UsageError
from evalcluster.execution.replay import ItemReplay, unfinished
from evalcluster.items import Item
from evalcluster.plan.cell import Cell
from evalcluster.plan.sweep import Sweep
from evalcluster.store.calls import CallStore


@dataclass
class ModelJob:
    """What one model has to do in one stage, across all cells."""

    model: Model
    #: By the key of the first call that each has for this model, and no other task has.
    tasks: dict[str, tuple[Cell, Item]] = field(default_factory=dict)
    #: Each coming call's characters, by key. Those that depend on a reply are stand-ins.
    calls: dict[str, int] = field(default_factory=dict)
    #: The tasks that have some of their replies already.
    begun: set[str] = field(default_factory=set)
    #: The largest of its calls'.
    reply_budget: int = 0
    #: Its pool took every task to its end, and none can need more.
    done: bool = False

    @property
    def writes(self) -> bool:
        return self.reply_budget > 0


Stage = list[ModelJob]


class PendingWork:
    """Leaves out what would have to wait for a failed model."""

    def __init__(
        self,
        sweep: Sweep,
        call_store: CallStore,
        failed: Collection[str] = (),
        complete: Collection[Cell] = (),
    ) -> None:
        self._call_store = call_store
        self.stages: list[Stage] = []
        self._unfinished: dict[Cell, Sequence[Item]] = {
            cell: sweep.items(cell)
            for cell in sweep.cells
            if cell not in complete and cell.makes_calls
        }
        self.refresh(failed)

    @property
    def jobs(self) -> list[ModelJob]:
        return [job for stage in self.stages for job in stage]

    def refresh(self, failed: Collection[str]) -> None:
        done: dict[Cell, set[str]] = defaultdict(set)
        for job in (job for job in self.jobs if job.done):
            for cell, item in job.tasks.values():
                done[cell].add(item.id)
        self.stages = []
        found: dict[int, dict[str, ModelJob]] = {}
        for cell, items in self._unfinished.items():
            left = self._unfinished[cell] = list[Item]()
            doubtful = (item for item in items if item.id not in done[cell])
            for replay in unfinished(cell, doubtful, self._call_store):
                left.append(replay.item)
                _enter(replay, found, failed)
        self.stages = [list(found[stage].values()) for stage in sorted(found)]


def _enter(
    replay: ItemReplay, found: dict[int, dict[str, ModelJob]], failed: Collection[str]
) -> None:
    joined = None
    for call in replay.missing_calls:
        if call.model.name in failed:
            return
        jobs = found.setdefault(call.stage, {})
        if not (job := jobs.get(call.model.name)):
            job = jobs[call.model.name] = ModelJob(call.model)
        if (budget := budget_of(call.request)) > job.reply_budget:
            _check_budget(call.model, budget)
            job.reply_budget = budget
        if call.key in job.calls:  # Many judges may be waiting for one answer.
            continue
        job.calls[call.key] = characters_in(call.request)
        if job is not joined:
            joined = job
            job.tasks[call.key] = replay.cell, replay.item
            if replay.known:
                job.begun.add(call.key)


def _check_budget(model: Model, budget: int) -> None:
    if not model.fits(budget + 1):
        raise UsageError(
            f"Model {model.name}: a reply budget of {budget} tokens leaves no room "
            f"for a prompt in {model.max_length}. Lower model.{model.name}.max_tokens."
        )
