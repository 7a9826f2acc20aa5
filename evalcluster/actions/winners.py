"""This module is the second step of `unlabelled=winner`: the chosen judges judge the other items.

The first step has called every judge on the labelled items alone. The winners follow from those
calls, which are stored, so a run that was killed chooses the same winners when it is resumed.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from rich.console import Console

from evalcluster.actions.prepare import check_models
from evalcluster.actions.spending import check_estimate
from evalcluster.analysis.checks import check_judges
from evalcluster.analysis.choosing import decide
from evalcluster.analysis.compute import compute_results
from evalcluster.analysis.winners import winning_decisions
from evalcluster.cell_key import CellKey
from evalcluster.errors import UsageError
from evalcluster.execution.completion import known_complete_cells
from evalcluster.execution.judgments import collect_judgments
from evalcluster.execution.pending import PendingWork
from evalcluster.execution.replay import unfinished
from evalcluster.execution.runner import RunProgressListener, SweepRunner
from evalcluster.execution.settling import settled_sweep
from evalcluster.plan.records import sweep_record
from evalcluster.plan.sweep import Sweep
from evalcluster.reporting.formatting import join_names
from evalcluster.reporting.terminal.console import busy
from evalcluster.reporting.terminal.progress import CallProgressDisplay
from evalcluster.store.earlier_run import EarlierRun
from evalcluster.store.store import Store


@dataclass(frozen=True)
class WinnerStep:
    """A winner step chooses each benchmark's judge, and calls it on the unlabelled items."""

    store: Store
    #: This runner made the first step's calls, so it knows what is left of `max_cost`.
    runner: SweepRunner
    console: Console
    tracker: RunProgressListener

    def run(
        self, sweep: Sweep, failures: Mapping[str, str], earlier: EarlierRun | None
    ) -> tuple[Sweep, dict[str, str]]:
        """Return the sweep in which the winners have every item, and the failures so far.

        A winner that cannot finish keeps only its labelled items, so that the comparison stands.
        """
        if sweep.config.unlabelled != "winner" or not sweep.subsets:
            return sweep, dict(failures)
        with busy(self.console, "Choosing the judge for the unlabelled items"):
            winners = self._choose(sweep, failures, earlier)
        if not winners:
            return sweep, dict(failures)
        whole = sweep.with_winners(dict.fromkeys(winners, ""))
        later = self._make_calls(whole, winners, failures)
        outcomes = {key: self._failure(whole, key, later) if later else "" for key in winners}
        of_models = {name: why for name, why in later.items() if name in sweep.config.model}
        return sweep.with_winners(outcomes), of_models | dict(failures)

    def _choose(
        self, sweep: Sweep, failures: Mapping[str, str], earlier: EarlierRun | None
    ) -> list[CellKey]:
        """Return the chosen judges that have items left to judge."""
        sweep = settled_sweep(sweep, self.runner.call_store)
        record, judged = (
            sweep_record(sweep),
            collect_judgments(sweep, self.runner.call_store, failures),
        )
        result = compute_results(record, judged.tables, judged.failures, earlier)
        decisions = winning_decisions(decide(result.cells, check_judges(result, record.analysis)))
        chosen = (one.chosen.cell.key for one in decisions.values() if one.chosen)
        return [key for key in chosen if key in sweep.subsets]

    def _make_calls(
        self, sweep: Sweep, winners: Collection[CellKey], failures: Mapping[str, str]
    ) -> dict[str, str]:
        """Make the winners' missing calls, and return why each model or cell failed, if any did."""
        others = {cell for cell in sweep.cells if cell.key not in winners}
        with busy(self.console, "Finding the calls to make"):
            complete = others | known_complete_cells(sweep, self.store)
            pending = PendingWork(sweep, self.runner.call_store, failures, complete)
        calls = sum(len(job.calls) for job in pending.jobs)
        to_do = f"about {calls:,} calls to make" if calls else "no calls to make"
        names = join_names([f"{key.model} on {key.benchmark}" for key in winners])
        self.console.print(f"The unlabelled items go to {names}: {to_do}.", style="bold")
        try:
            check_models(pending, self.runner.executor)
            check_estimate(pending, sweep.config.max_cost)
        except UsageError as error:
            return dict.fromkeys(map(str, winners), str(error))
        progress = CallProgressDisplay(self.console)
        with progress.live:
            return self.runner.run(pending, [progress, self.tracker], failures)

    def _failure(self, sweep: Sweep, key: CellKey, reasons: Mapping[str, str]) -> str:
        """Return why a winner lacks some of its calls, or "" if it has them all."""
        [cell] = (cell for cell in sweep.cells if cell.key == key)
        if not any(unfinished(cell, sweep.items(cell), self.runner.call_store)):
            return ""
        return reasons.get(cell.name) or reasons.get(key.model, "Some calls were never made.")
