"""This module makes the calls of a sweep's races, round by round.

A served judge or a function gets exactly each round's items. A model that has to be loaded works
several rounds ahead in one turn, since loading it for every round would cost more than it saves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rich.console import Console

from evalcluster.actions.race.standing import RaceStanding
from evalcluster.cell_key import CellKey
from evalcluster.engines.base import traits_of
from evalcluster.execution.pending import PendingWork
from evalcluster.execution.replay import unfinished
from evalcluster.execution.runner import RunProgressListener, SweepRunner
from evalcluster.execution.turns import Turn
from evalcluster.plan.cell import Cell
from evalcluster.plan.race import race_plans
from evalcluster.plan.subsets import RaceStop
from evalcluster.plan.sweep import Sweep
from evalcluster.reporting.race import describe_round
from evalcluster.reporting.terminal.progress import RaceProgressDisplay

#: A turn takes a model to at least this many times the groups of the round that is due.
_REACH_OF_A_TURN = 3


class RaceRounds:
    """Race rounds run all of a sweep's races side by side, so that one turn serves them all."""

    def __init__(
        self, sweep: Sweep, runner: SweepRunner, console: Console, tracker: RunProgressListener
    ) -> None:
        self._sweep, self._runner, self._console = sweep, runner, console
        self._progress = RaceProgressDisplay(console)
        self._listeners = [self._progress, tracker]
        self._failures: dict[str, str] = {}
        self._races = {
            plan.benchmark: RaceStanding(plan, sweep, runner.call_store)
            for plan in race_plans(sweep)
        }

    def run(self, failed: Mapping[str, str]) -> tuple[Sweep, dict[str, str]]:
        """Return the sweep with each cell that stopped early cut short, and the failures so far."""
        self._failures = dict(failed)
        with self._progress.live:
            while races := [race for race in self._races.values() if not race.is_over]:
                self._make_calls(races)
                for race in races:
                    seen = len(race.plan.items_until(race.round).items)
                    if dropped := race.end_round(self._failures):
                        self._console.print(describe_round(dropped, race.left, seen))
        stops = {key: stop for race in self._races.values() for key, stop in race.stops.items()}
        return self._with_savings(self._cut_short(stops)), self._failures

    def _make_calls(self, races: Sequence[RaceStanding]) -> None:
        """Make the calls that this round lacks, and any later ones that fit in a model's turn."""
        while (due := self._pending(races, {})).jobs:
            turns = {}
            if loaded := [j.model.name for j in due.jobs if traits_of(j.model).holds_model]:
                least = self._pending(races, dict.fromkeys(loaded, _REACH_OF_A_TURN)).jobs
                turns = {
                    job.model.name: Turn(len(job.calls), self._round_of)
                    for job in least
                    if job.model.name in loaded
                }
                due = self._pending(races, dict.fromkeys(loaded, float("inf")))
            self._failures = self._runner.run(due, self._listeners, self._failures, turns)

    def _pending(self, races: Sequence[RaceStanding], reach: Mapping[str, float]) -> PendingWork:
        """Return the missing calls of this round or, for some models, of `reach` times as much."""
        stops: dict[CellKey, RaceStop] = {}
        for race in races:
            plan, due = race.plan, race.plan.ends[race.round]
            for times in {1, *reach.values()}:
                last = max(n for n, end in enumerate(plan.ends) if end <= times * due)
                keys = (key for key in race.left if reach.get(key.model, 1) == times)
                stops |= dict.fromkeys(keys, RaceStop(plan.items_until(last)))
        sweep = self._cut_short(stops)
        idle = {c for c in sweep.cells if c.key not in sweep.stops or c.name in self._failures}
        return PendingWork(sweep, self._runner.call_store, self._failures, idle)

    def _cut_short(self, stops: Mapping[CellKey, RaceStop]) -> Sweep:
        """Return the sweep in which these judges, and their probes, stop at these items."""
        found = ((cell.key, stops.get(cell.key.with_probe(""))) for cell in self._sweep.cells)
        return replace(self._sweep, stops={key: stop for key, stop in found if stop})

    def _round_of(self, cell: Cell, group: str) -> int:
        return self._races[cell.key.benchmark].plan.round_of(group)

    def _with_savings(self, sweep: Sweep) -> Sweep:
        stops = dict(sweep.stops)
        for cell in (cell for cell in sweep.cells if cell.key in stops and cell.makes_calls):
            rest = unfinished(cell, self._sweep.items(cell), self._runner.call_store)
            saved = len({call.key for replay in rest for call in replay.missing_calls})
            subset, record = stops[cell.key]
            stops[cell.key] = RaceStop(subset, record and replace(record, calls_saved=saved))
        return replace(sweep, stops=stops)
