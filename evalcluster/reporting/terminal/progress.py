"""This module shows the progress of models' calls and of training, with the time that is left."""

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

from evalcluster.engines.base import traits_of
from evalcluster.execution.pending import ModelStageJob
from evalcluster.execution.runner import RunProgressListener
from evalcluster.execution.writer import CallCounts
from evalcluster.reporting.terminal.console import live
from evalcluster.training.folder import TrainingStepEvent

_SECONDS_BETWEEN_LOGGED_LINES = 30


class _ProgressDisplay:
    """This base class shows one line of progress for each model.

    On a terminal, the lines are redrawn in place. If the output goes to a file or a pipe, a new
    line is printed at intervals instead.
    """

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


class _ProgressSnapshot(NamedTuple):
    """A progress snapshot records how much of a model's job was finished at one moment.

    It counts the finished calls, and the characters in their prompts.
    """

    time: float
    calls: int
    characters: int


@dataclass
class _JobProgress:
    """This record tracks one model's calls, to show their rate, cost and remaining time."""

    started: float
    #: These are the totals when the first calls arrived, and when the latest did.
    samples: list[_ProgressSnapshot] = field(default_factory=list)
    #: This is the length of all the job's prompts, in characters.
    characters: int = 0
    cost: float = 0.0
    #: This is what the job was last said to be doing, if it has made no call since.
    activity: str = ""


class CallProgressDisplay(_ProgressDisplay, RunProgressListener):
    """This listener shows a line of progress for each model whose calls are being run."""

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._jobs: dict[str, _JobProgress] = {}

    def preparing(self, job: ModelStageJob, activity: str) -> None:
        progress = self._progress_of(job)
        if activity != progress.activity:
            progress.activity = activity
            if self._is_reported(job):
                self._waiting(job.model.name, activity)
            else:
                self._logged[job.model.name] = time.monotonic()

    def warned(self, job: ModelStageJob, warning: str) -> None:
        self._console.print(f"{job.model.name}: {warning}", style="yellow")

    def counted(self, job: ModelStageJob, counts: CallCounts) -> None:
        progress, totals = self._progress_of(job), sum(counts.values(), Counter[str]())
        if not totals:
            return
        if not progress.samples or totals["calls"] > progress.samples[-1].calls:
            progress.samples[1:] = [
                _ProgressSnapshot(time.monotonic(), totals["calls"], totals["characters"])
            ]
            progress.activity = ""
            progress.characters = progress.characters or sum(job.calls.values())
        progress.cost = totals["cost"]
        first, last = progress.samples[0], progress.samples[-1]
        text = f"{last.calls:,}/{max(last.calls, len(job.calls)):,} calls"
        # The wait for the first batch includes loading the model, so the rate starts after it.
        if last.characters > first.characters:
            seconds = last.time - first.time
            rate = (last.calls - first.calls) / seconds
            # The time left is estimated by characters, since the longest prompts go first.
            left = (
                seconds
                * (progress.characters - last.characters)
                / (last.characters - first.characters)
            )
            text += f", {rate:,.{2 if rate < 10 else 0}f}/s, {_duration(max(left, 0))} left"
        if progress.cost:
            text += f", ${progress.cost:,.2f} so far"
        self._working(job.model.name, last.characters, progress.characters, text)

    def ended(self, job: ModelStageJob, failure: str | None) -> None:
        name, progress = job.model.name, self._progress_of(job)
        del self._jobs[name]
        self._show(name, None)
        done = progress.samples[-1].calls if progress.samples else 0
        spent = f"{done:,} calls in {_duration(time.monotonic() - progress.started)}"
        if progress.cost:
            spent += f", for ${progress.cost:,.4f}"
        if failure:
            self._console.print(f"{name}: failed after {spent}. {failure}", style="red")
        elif self._is_reported(job):
            self._console.print(f"{name}: {spent}")

    def _is_reported(self, job: ModelStageJob) -> bool:
        """Return whether to print a line when a job starts, and when it ends well."""
        return True

    def _progress_of(self, job: ModelStageJob) -> _JobProgress:
        return self._jobs.setdefault(job.model.name, _JobProgress(time.monotonic()))


class RaceProgressDisplay(CallProgressDisplay):
    """This listener leaves out the lines that would be repeated in each of a race's rounds."""

    def _is_reported(self, job: ModelStageJob) -> bool:
        return traits_of(job.model).holds_model


class TrainingProgressDisplay(_ProgressDisplay):
    """This display shows the step, the loss and the remaining time while a model is trained."""

    def __init__(self, console: Console, name: str, steps: int) -> None:
        super().__init__(console)
        self._name, self._steps, self._started = name, steps, time.monotonic()
        self._first: tuple[int, float] | None = None

    def preparing(self, activity: str) -> None:
        self._first = None
        self._waiting(self._name, activity)

    def stepped(self, step: TrainingStepEvent) -> None:
        first, since = self._first = self._first or (step.number, time.monotonic())
        text = f"step {step.number:,}/{self._steps:,}, loss {step.loss:.3f}"
        if step.number > first:
            pace = (time.monotonic() - since) / (step.number - first)
            text += f", {_duration(pace * (self._steps - step.number))} left"
        self._working(self._name, step.number, self._steps, text)

    def ended(self, losses: Sequence[float], folder: Path) -> None:
        tenth, spent = max(len(losses) // 10, 1), _duration(time.monotonic() - self._started)
        self._console.print(
            f"{self._name}: trained in {spent}. Its loss went from {fmean(losses[:tenth]):.3f} to "
            f"{fmean(losses[-tenth:]):.3f}. To use it elsewhere: {shlex.quote(f'hf={folder}')}",
            soft_wrap=True,
        )


def _duration(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
