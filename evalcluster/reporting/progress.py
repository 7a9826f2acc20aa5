"""A line for each pool or training: what it is doing, how fast, and for how much longer."""

import shlex
import time
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from evalcluster.plan.stages import Workload
from evalcluster.reporting.terminal import live
from evalcluster.runner.aggregator import Counts
from evalcluster.runner.runner import Watcher
from evalcluster.training.folder import Step

_SECONDS_BETWEEN_LOGGED_LINES = 30


class _Mark(NamedTuple):
    time: float
    calls: int
    characters: int


class _Line:
    """Redraws in place on a terminal. In a job's log, it prints a line now and then."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self.live = live(console)
        self._started = self._logged = time.monotonic()

    def _waiting(self, name: str, activity: str) -> None:
        self._show(Spinner("dots", Text(f"{name}: {activity}")))
        self._log(f"{name}: {activity}")

    def _working(self, name: str, done: int, work: int, text: str) -> None:
        line = Table.grid(padding=(0, 1))
        line.add_row(Text(name), ProgressBar(work, done, width=24), Text(text))
        self._show(line)
        if time.monotonic() - self._logged >= _SECONDS_BETWEEN_LOGGED_LINES:
            self._log(f"{name}: {text}")

    def _show(self, renderable: Spinner | Table | Text) -> None:
        if self._console.is_terminal:
            self.live.update(renderable)

    def _log(self, line: str) -> None:
        if not self._console.is_terminal:
            self._console.print(line)
            self._logged = time.monotonic()


class Progress(_Line, Watcher):
    #: The totals at the first batch, and at the latest.
    _marks: list[_Mark]
    _work: int
    _cost: float

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._reset()

    def preparing(self, workload: Workload, activity: str) -> None:
        self._waiting(workload.model.name, activity)

    def counted(self, workload: Workload, counts: Counts) -> None:
        totals, now = sum(counts.values(), Counter[str]()), time.monotonic()
        if not totals:
            return
        if not self._marks or totals["calls"] > self._marks[-1].calls:
            self._marks[1:] = [_Mark(now, totals["calls"], totals["characters"])]
            self._work = self._work or sum(workload.calls.values())
        self._cost = totals["cost"]
        first, last = self._marks[0], self._marks[-1]
        text = f"{last.calls:,}/{max(last.calls, len(workload.calls)):,} calls"
        # The wait for the first batch includes loading the model, so the rate starts after it.
        if last.characters > first.characters:
            seconds = last.time - first.time
            rate = (last.calls - first.calls) / seconds
            # By characters, since the longest prompts go first.
            left = seconds * (self._work - last.characters) / (last.characters - first.characters)
            text += f", {rate:,.{2 if rate < 10 else 0}f}/s, {_clock(max(left, 0))} left"
        text += f", ${self._cost:,.2f} so far" if self._cost else ""
        self._working(workload.model.name, last.characters, self._work, text)

    def ended(self, workload: Workload, failure: str | None) -> None:
        self._show(Text())
        done = self._marks[-1].calls if self._marks else 0
        spent = f"{done:,} calls in {_clock(time.monotonic() - self._started)}"
        spent += f", for ${self._cost:,.4f}" if self._cost else ""
        if failure:
            self._console.print(
                f"{workload.model.name}: failed after {spent}. {failure}", style="red"
            )
        else:
            self._console.print(f"{workload.model.name}: {spent}")
        self._reset()

    def _reset(self) -> None:
        self._started = self._logged = time.monotonic()
        self._marks, self._work, self._cost = [], 0, 0.0


class TrainingProgress(_Line):
    def __init__(self, console: Console, name: str, steps: int) -> None:
        super().__init__(console)
        self._name, self._steps = name, steps
        self._first: tuple[int, float] | None = None

    def preparing(self, activity: str) -> None:
        self._first = None
        self._waiting(self._name, activity)

    def stepped(self, step: Step) -> None:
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
