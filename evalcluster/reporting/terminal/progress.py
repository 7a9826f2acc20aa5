"""A line for each pool or training: what it is doing, how fast, and for how much longer."""

import shlex
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from rich.console import Console, Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from evalcluster.execution.pending import ModelJob
from evalcluster.execution.runner import RunListener
from evalcluster.execution.writer import CallCounts
from evalcluster.reporting.terminal.console import live
from evalcluster.training.folder import TrainStep

_SECONDS_BETWEEN_LOGGED_LINES = 30


class _ProgressLines:
    """Redraws in place on a terminal. In a job's log, it prints a line now and then."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self.live = live(console)
        self._shown: dict[str, RenderableType] = {}
        self._logged: dict[str, float] = {}

    def _waiting(self, name: str, activity: str) -> None:
        self._show(name, Spinner("dots", Text(f"{name}: {activity}")))
        self._log(name, activity)

    def _working(self, name: str, done: int, work: int, text: str) -> None:
        line = Table.grid(padding=(0, 1))
        line.add_row(Text(name), ProgressBar(work, done, width=24), Text(text))
        self._show(name, line)
        if time.monotonic() - self._logged.get(name, 0) >= _SECONDS_BETWEEN_LOGGED_LINES:
            self._log(name, text)

    def _show(self, name: str, line: RenderableType | None) -> None:
        self._shown = {n: shown for n, shown in (self._shown | {name: line}).items() if shown}
        if self._console.is_terminal:
            self.live.update(Group(*self._shown.values()))

    def _log(self, name: str, text: str) -> None:
        if not self._console.is_terminal:
            self._console.print(f"{name}: {text}")
            self._logged[name] = time.monotonic()


class _ProgressSample(NamedTuple):
    time: float
    calls: int
    characters: int


@dataclass
class _JobProgress:
    started: float
    #: The totals at the first batch, and at the latest.
    marks: list[_ProgressSample] = field(default_factory=list)
    work: int = 0
    cost: float = 0.0


class CallProgress(_ProgressLines, RunListener):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._pools: dict[str, _JobProgress] = {}

    def preparing(self, job: ModelJob, activity: str) -> None:
        self._pool(job)
        self._waiting(job.model.name, activity)

    def counted(self, job: ModelJob, counts: CallCounts) -> None:
        pool, totals = self._pool(job), sum(counts.values(), Counter[str]())
        if not totals:
            return
        if not pool.marks or totals["calls"] > pool.marks[-1].calls:
            pool.marks[1:] = [
                _ProgressSample(time.monotonic(), totals["calls"], totals["characters"])
            ]
            pool.work = pool.work or sum(job.calls.values())
        pool.cost = totals["cost"]
        first, last = pool.marks[0], pool.marks[-1]
        text = f"{last.calls:,}/{max(last.calls, len(job.calls)):,} calls"
        # The wait for the first batch includes loading the model, so the rate starts after it.
        if last.characters > first.characters:
            seconds = last.time - first.time
            rate = (last.calls - first.calls) / seconds
            # By characters, since the longest prompts go first.
            left = seconds * (pool.work - last.characters) / (last.characters - first.characters)
            text += f", {rate:,.{2 if rate < 10 else 0}f}/s, {_clock(max(left, 0))} left"
        text += f", ${pool.cost:,.2f} so far" if pool.cost else ""
        self._working(job.model.name, last.characters, pool.work, text)

    def ended(self, job: ModelJob, failure: str | None) -> None:
        name, pool = job.model.name, self._pool(job)
        del self._pools[name]
        self._show(name, None)
        done = pool.marks[-1].calls if pool.marks else 0
        spent = f"{done:,} calls in {_clock(time.monotonic() - pool.started)}"
        spent += f", for ${pool.cost:,.4f}" if pool.cost else ""
        if failure:
            self._console.print(f"{name}: failed after {spent}. {failure}", style="red")
        else:
            self._console.print(f"{name}: {spent}")

    def _pool(self, job: ModelJob) -> _JobProgress:
        return self._pools.setdefault(job.model.name, _JobProgress(time.monotonic()))


class TrainingProgress(_ProgressLines):
    def __init__(self, console: Console, name: str, steps: int) -> None:
        super().__init__(console)
        self._name, self._steps, self._started = name, steps, time.monotonic()
        self._first: tuple[int, float] | None = None

    def preparing(self, activity: str) -> None:
        self._first = None
        self._waiting(self._name, activity)

    def stepped(self, step: TrainStep) -> None:
        first, since = self._first = self._first or (step.number, time.monotonic())
        text = f"step {step.number:,}/{self._steps:,}, loss {step.loss:.3f}"
        if step.number > first:
            pace = (time.monotonic() - since) / (step.number - first)
            text += f", {_clock(pace * (self._steps - step.number))} left"
        self._working(self._name, step.number, self._steps, text)

    def ended(self, losses: Sequence[float], folder: Path) -> None:
        tenth, spent = max(len(losses) // 10, 1), _clock(time.monotonic() - self._started)
        self._console.print(
            f"{self._name}: trained in {spent}. Its loss went from {fmean(losses[:tenth]):.3f} to "
            f"{fmean(losses[-tenth:]):.3f}. To use it elsewhere: {shlex.quote(f'hf={folder}')}",
            soft_wrap=True,
        )


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
