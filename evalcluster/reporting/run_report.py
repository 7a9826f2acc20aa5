"""This module defines RunReport, the data from which every output of a run is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from evalcluster.analysis.checks import ChecksByCell, check_judges
from evalcluster.analysis.choosing import decide
from evalcluster.analysis.criterion_bounds import describe_exemptions, metric_of
from evalcluster.analysis.leading_system import system_standings
from evalcluster.analysis.results import SweepResult
from evalcluster.config.command import with_setting
from evalcluster.metrics.registry import DRIFT_SPECS
from evalcluster.reporting.decisions import (
    DecisionText,
    describe_decisions,
)
from evalcluster.reporting.decisions.criteria import CriteriaTable, criteria_table
from evalcluster.reporting.decisions.next_step import RunLocation
from evalcluster.reporting.decisions.sweep import SweepSummary, describe_sweep
from evalcluster.reporting.improvement import ImprovementText
from evalcluster.reporting.systems.standings import StandingsText, describe_standings
from evalcluster.reporting.thresholds import describe_fitted_judges
from evalcluster.store.inputs import ItemsByBenchmark
from evalcluster.store.records import RunManifest, ServedRepliesRecord, SweepRecord


@dataclass(frozen=True, kw_only=True)
class RunReport:
    """A run report holds all that any output shows of a finished run.

    That is the run's stored settings and items, and the results computed from its judgments.
    """

    output_dir: str
    number: int
    manifest: RunManifest
    sweep: SweepRecord
    result: SweepResult
    #: Each line is one way in which the run failed its gate.
    unmet: Sequence[str]
    #: The items supply the texts of the examples that the page quotes.
    items: ItemsByBenchmark
    #: The origin of each served model's replies is listed by the model's name.
    served: Mapping[str, ServedRepliesRecord]
    #: This sentence points out that a later run in the same folder is unfinished.
    warning: str | None = None

    @cached_property
    def checks(self) -> ChecksByCell:
        return check_judges(self.result, self.sweep.analysis)

    @cached_property
    def decisions(self) -> list[DecisionText]:
        texts = list(describe_decisions(decide(self.result.cells, self.checks), self._location))
        return self.improvement.with_own_step(texts, self._location) if self.improvement else texts

    @cached_property
    def improvement(self) -> ImprovementText | None:
        """Return what `action=improve` tried and found, if that made the run."""
        record = self.sweep.improvement
        return ImprovementText(record, self.result.cells) if record else None

    @cached_property
    def systems(self) -> list[StandingsText]:
        """Return the order of the systems on each benchmark whose responses have authors."""
        found = system_standings(self.result.cells, [text.decision for text in self.decisions])
        return [describe_standings(standings, self._location) for standings in found]

    @property
    def _location(self) -> RunLocation:
        command = self.manifest.command
        if self.manifest.config.get("refresh"):  # A next step builds on this run's replies.
            command = with_setting(command, "refresh", None)
        if self.manifest.config.get("baseline") and (earlier := self.result.earlier_run):
            # The latest run in that folder may be this one by now.
            command = with_setting(command, "baseline_run", earlier.number)
        return RunLocation(command, self.output_dir, self.number, self.sweep.cells)

    @property
    def fitted_note(self) -> str:
        """Return the caveat on a gate or a summary that rests on fitted thresholds, or else ""."""
        return describe_fitted_judges(self.result.cells)

    @property
    def gate_caveat(self) -> str:
        """Return `fitted_note`, unless the gate is only on drifts, which refit nothing."""
        on_drifts = DRIFT_SPECS.keys() >= set(map(metric_of, self.sweep.analysis.gated_metrics))
        return "" if on_drifts else self.fitted_note

    @property
    def summary(self) -> SweepSummary | None:
        """Return the summary across benchmarks, if there are several."""
        return describe_sweep([text.decision for text in self.other_decisions])

    @cached_property
    def criteria(self) -> CriteriaTable | None:
        """Return the table of judges by criteria, if there are several criteria."""
        return criteria_table(self.decisions)

    @property
    def other_decisions(self) -> list[DecisionText]:
        """Return the decisions that the table of criteria does not cover."""
        table = self.criteria
        return [text for text in self.decisions if not (table and table.covers(text))]

    @property
    def gate_exemptions(self) -> list[str]:
        """Return a sentence for each criterion that a bound leaves out because of its kind."""
        return list(describe_exemptions(self.sweep.analysis, self.sweep.cells))
