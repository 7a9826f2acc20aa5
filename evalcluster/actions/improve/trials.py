"""This module makes a search's calls, through the store and within `max_cost`, and counts them."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Console

from evalcluster.actions.aliases import follow_moved_aliases
from evalcluster.actions.prepare import check_models
from evalcluster.actions.spending import check_estimate
from evalcluster.calls import Status
from evalcluster.cell_key import VariantKey
from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError
from evalcluster.execution.judgments import collect_judgments
from evalcluster.execution.pending import ModelStageJob, PendingWork
from evalcluster.execution.runner import RunProgressListener, SweepRunner
from evalcluster.execution.settling import settled_sweep
from evalcluster.items import Item, ItemKind
from evalcluster.judges.writer import TextWriter
from evalcluster.keys import digest
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.threshold import with_fixed_threshold
from evalcluster.modes import Pairwise, Pointwise
from evalcluster.plan.cell import Cell
from evalcluster.plan.records import sweep_record
from evalcluster.plan.subsets import ItemSubset
from evalcluster.plan.sweep import Sweep
from evalcluster.reporting.terminal.console import busy
from evalcluster.reporting.terminal.progress import CallProgressDisplay
from evalcluster.store.store import Store
from evalcluster.task import TaskSpec

RESUMES = "The calls that were made are stored, and the same command resumes."


class Trial(NamedTuple):
    """A trial is one judge on some of the search's items."""

    cell: Cell
    items: Sequence[Item]


class WriterReply(NamedTuple):
    """A writer's reply is a text, with the status of its call."""

    text: str
    status: Status


def calls_per_item(cell: Cell) -> int:
    """Return how many verdicts or scores a judge is asked for on each item."""
    if not cell.makes_calls:
        return 0
    if isinstance(cell.mode, Pairwise):
        return 1 + cell.mode.both_orders
    return 2 if cell.kind is ItemKind.PAIRS else 1


class TrialRunner:
    """A trial runner calls a search's judges and its writer. Its sweep has no test item.

    A stored call counts as a new one does, so that a resumed search ends where a fresh one would.
    """

    def __init__(
        self, sweep: Sweep, store: Store, runner: SweepRunner, console: Console, most_calls: int
    ) -> None:
        self.store, self.runner, self.console = store, runner, console
        self.calls, self.most_calls = 0, most_calls
        self._sweep = sweep
        self._counted: set[tuple[str, str]] = set()

    @property
    def calls_left(self) -> int:
        return self.most_calls - self.calls

    def settled(self) -> Cell:
        """Call the original on all the items, and return it with a function's task settled."""
        sweep, call_store = self._sweep, self.runner.call_store
        pending = PendingWork(sweep, call_store)
        if follow_moved_aliases(sweep.config.model.values(), pending, call_store):
            self.store.write_completion_keys(set())
        failures = self._make_calls(sweep, shows_progress=True)
        if failures := collect_judgments(sweep, call_store, failures).failures:
            raise UsageError(f"The search stopped. {next(iter(failures.values()))} {RESUMES}")
        return settled_sweep(sweep, call_store).cells[0]

    def judge(
        self, trials: Sequence[Trial], shows_progress: bool = False
    ) -> list[JudgmentFrame | None]:
        """Return each trial's judgments, or None if its calls all failed or could not be read."""
        cells, subsets = [], {}
        for number, (cell, items) in enumerate(trials):
            self._count(cell, items)
            key = dataclasses.replace(cell.key, variant=VariantKey(template=f"trial {number}"))
            ids = {item.id for item in items}
            subsets[key] = _subset(self._sweep.inputs.items[key.benchmark], ids)
            cells.append(dataclasses.replace(cell, key=key))
        sweep = dataclasses.replace(self._sweep, cells=tuple(cells), subsets=subsets)
        failures = self._make_calls(sweep, shows_progress)
        judged = collect_judgments(sweep, self.runner.call_store, failures)
        frames: list[JudgmentFrame | None] = []
        for cell, record in zip(cells, sweep_record(sweep).cells, strict=True):
            table, threshold = judged.tables[cell.key], cell.judge.model.threshold
            if cell.family == "pass_fail" and threshold is not None:
                table = with_fixed_threshold(table, threshold, cell.judge.higher_is_better)
            has_failed = cell.name in judged.failures
            frames.append(None if has_failed else JudgmentFrame(table, record.scoring))
        return frames

    def write(self, model: ModelSettings, prompts: Sequence[str]) -> list[WriterReply]:
        """Return the writer's reply to each prompt."""
        [original], config = self._sweep.cells, self._sweep.config
        cell = dataclasses.replace(
            original,
            key=dataclasses.replace(original.key, model=model.name),
            judge=TextWriter(model=model, task=TaskSpec(question="check"), seed=config.seed),
            mode=Pointwise(),
            kind=ItemKind.PASS_FAIL,
        )
        items = [Item(id=digest(text), prompt=text, responses=("",)) for text in prompts]
        self._count(cell, items)
        inputs = dataclasses.replace(self._sweep.inputs, items={cell.key.benchmark: items})
        sweep = dataclasses.replace(self._sweep, inputs=inputs, cells=(cell,))
        judged = collect_judgments(sweep, self.runner.call_store, self._make_calls(sweep, False))
        rows = judged.tables[cell.key].select(["reply", "status"]).to_pylist()
        return [WriterReply(row["reply"] or "", Status(row["status"])) for row in rows]

    def _count(self, cell: Cell, items: Sequence[Item]) -> None:
        builder = cell.prompt_builder
        prompt = builder and (builder.settings, [example.id for example in builder.examples])
        asked = {(repr((type(cell.judge), prompt)), item.id) for item in items}
        self.calls += len(asked - self._counted) * calls_per_item(cell)
        self._counted |= asked

    def _make_calls(self, sweep: Sweep, shows_progress: bool) -> dict[str, str]:
        """Make a sweep's missing calls, and return why each cell that was stopped was stopped."""
        pending = PendingWork(sweep, self.runner.call_store)
        if not pending.jobs:
            return {}
        check_estimate(pending, sweep.config.max_cost)
        if shows_progress:
            check_models(pending, self.runner.executor)
            progress = CallProgressDisplay(self.console)
            with progress.live:
                failures = self.runner.run(pending, [progress])
        else:
            with busy(self.console, f"Calling {pending.jobs[0].model.name}"):
                failures = self.runner.run(pending, [_WarningPrinter(self.console)])
        if self.runner.changed_models:
            self.store.write_completion_keys(set())
        for name in failures.keys() & sweep.config.model.keys():
            raise UsageError(f"The search stopped at {name}. {failures[name]} {RESUMES}")
        return failures


class _WarningPrinter(RunProgressListener):
    def __init__(self, console: Console) -> None:
        self._console = console

    def warned(self, job: ModelStageJob, warning: str) -> None:
        self._console.print(f"{job.model.name}: {warning}", style="yellow")


def _subset(items: Sequence[Item], ids: set[str]) -> ItemSubset:
    return ItemSubset.of(items, lambda item: item.id in ids)
