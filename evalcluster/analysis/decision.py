"""This module defines a decision: which of a benchmark's judges to use, and on what evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from evalcluster.analysis.checks import ChecksByCell, TrustCheck
from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.checks.quality import BaselineCheck, BestOfNCheck
from evalcluster.analysis.checks.systems import SystemOrderCheck
from evalcluster.analysis.costs import CostComparison
from evalcluster.analysis.ranking import Exclusion, JudgeRanking
from evalcluster.analysis.results import CellResult, ComparisonRow

#: Judges that are surely closer than this in a metric are as good as each other.
NEGLIGIBLE_DIFFERENCES = {
    "accuracy": 0.03,
    "evaluation_accuracy": 0.03,
    "pearson": 0.05,
    "recovery": 0.1,
    "system_kendall": 0.1,
}


class Purpose(StrEnum):
    """A purpose is a job for a judge: to judge items, pick among responses, or rank systems."""

    JUDGE = auto()
    BEST_OF_N = auto()
    RANK_SYSTEMS = auto()


#: For each purpose, this check says whether a judge is right often enough.
_AGREEMENT_CHECKS = {
    Purpose.JUDGE: "agreement",
    Purpose.BEST_OF_N: "best_of_n",
    Purpose.RANK_SYSTEMS: "system_order",
}


class Recommendation(StrEnum):
    """A recommendation says whether to use a judge."""

    USE = auto()
    USE_WITH_CARE = auto()
    UNDECIDED = auto()
    USE_NONE = auto()


class Finding(Enum):
    """A finding is what the data shows about a benchmark's judges, and leads to a decision."""

    #: No row has a label, or all the labels are the same.
    LABELS_SAY_NOTHING = auto()
    #: Some judge could not be measured, and it may be the only one of use, or seems the best.
    NOT_MEASURED = auto()
    #: Every judge is shown to be of little or no more use than its baseline.
    ALL_USELESS = auto()
    #: No judge is shown to beat its baseline, though some may.
    NONE_PROVEN = auto()
    #: Some judges beat their baselines, but none of those meets the bounds of the user's gate.
    BOUNDS_UNMET = auto()
    #: None is shown to meet those bounds, but a judge that stopped early might on all the items.
    STOPPED_TOO_EARLY = auto()
    #: One judge beats its baseline, and beats every other judge that does.
    ONE_BEST = auto()
    #: Several judges beat their baselines, and cannot be told apart.
    SEVERAL_BEST = auto()


class Rival(NamedTuple):
    """A rival is another judge, with the chosen judge's lead over it."""

    result: CellResult
    lead: ComparisonRow


@dataclass(frozen=True, kw_only=True, eq=False)
class Decision:
    """A decision says which of a benchmark's judges to use for one purpose, with its evidence."""

    purpose: Purpose
    metric: str
    #: These cells were considered, and the checks are those that bear on the purpose.
    cells: Sequence[CellResult]
    checks: ChecksByCell
    excluded: dict[CellResult, Exclusion]
    ranking: JudgeRanking | None
    recommendation: Recommendation = Recommendation.UNDECIDED
    finding: Finding = Finding.NOT_MEASURED
    #: This is the judge to use or, while it is undecided, the one in front if that has any lead.
    chosen: CellResult | None = None
    #: These judges beat their baselines, and no other such judge beats them. The highest is first.
    contenders: Sequence[CellResult] = ()
    #: The shortlist has the contenders except those with a problem that another is free of.
    shortlist: Sequence[CellResult] = ()
    costs: CostComparison | None = None
    #: This judge is not a candidate, yet beats the best that is on the rows that both have.
    excluded_leader: CellResult | None = None
    #: Whether a higher judge was passed over, because it does not meet the user's bounds.
    narrowed_by_bounds: bool = False
    #: About this many times the labelled items would settle what is open, if anything is.
    growth_needed: float | None = None

    @property
    def benchmark(self) -> str:
        return self.cells[0].cell.key.benchmark

    @property
    def criterion(self) -> str:
        return self.cells[0].cell.key.criterion

    @property
    def subject(self) -> CellResult | None:
        """Return the judge that the reason is about: the chosen one, or else the highest."""
        return self.chosen or (self.ranking.best if self.ranking else None)

    @property
    def is_positive(self) -> bool:
        """Return whether the decision is to use its chosen judge, with or without care."""
        return self.recommendation in (Recommendation.USE, Recommendation.USE_WITH_CARE)

    @property
    def cautions(self) -> list[TrustCheck]:
        """Return the chosen judge's problems, and any doubt that it is right often enough."""
        agreement = _AGREEMENT_CHECKS[self.purpose]
        return [
            check
            for check in (self.checks[self.chosen] if self.chosen else ())
            if check.state is CheckState.PROBLEM
            or (check.state is CheckState.TOO_LITTLE_DATA and check.name == agreement)
        ]

    @property
    def finalists(self) -> Sequence[CellResult]:
        """Return the contenders between which neither their problems nor their costs decide."""
        return self.costs.cheapest if self.costs else self.shortlist

    def strongest_rival(self, among: Sequence[CellResult]) -> Rival | None:
        """Return the judge among these that could be furthest ahead of the chosen one."""
        rivals = [
            Rival(one, lead)
            for one in among
            if self.chosen and (lead := self.chosen.test_of(self.metric, one.cell.key))
        ]
        return min(rivals, key=lambda rival: rival.lead.adjusted.low, default=None)

    @property
    def level_margin(self) -> float | None:
        """Return the margin within which a race showed the chosen judge's rivals to be, if any."""
        race = self.chosen.cell.race if self.chosen and self.purpose is Purpose.JUDGE else None
        return race.margin if race and race.outcome == "level" else None

    def may_lose_much(self, among: Sequence[CellResult]) -> bool:
        """Return whether one of these judges could be better than the chosen one by much."""
        rival = None if self.level_margin is not None else self.strongest_rival(among)
        return bool(rival and -rival.lead.adjusted.low > NEGLIGIBLE_DIFFERENCES[self.metric])

    @property
    def good_but_unproven(self) -> list[CellResult]:
        """Return the candidates that agree well with the labels, where none beats its baseline."""
        ranked = self.ranking.cells if self.ranking and not self.contenders else []
        return [
            one for one in ranked if self.state(one, "agreement") is CheckState.NO_PROBLEM_FOUND
        ]

    def is_poor(self, result: CellResult) -> bool:
        """Return whether a judge is shown to be of little use, or to be wrong too often."""
        return not self.problems(result).isdisjoint(["baseline", _AGREEMENT_CHECKS[self.purpose]])

    @property
    def all_are_poor(self) -> bool:
        return all(map(self.is_poor, self.ranking.cells if self.ranking else []))

    def baseline(self, result: CellResult) -> BaselineCheck | None:
        """Return the check of a judge against its best baseline for this purpose."""
        for check in self.checks.get(result, ()):
            baseline = check.baseline if isinstance(check, BestOfNCheck) else check
            if isinstance(baseline, BaselineCheck) and baseline.metric == self.metric:
                return baseline
        return None

    def order_check(self, result: CellResult) -> SystemOrderCheck | None:
        """Return the check of a judge's order of the systems, if that is the purpose."""
        checks = self.checks.get(result, ())
        return next((check for check in checks if isinstance(check, SystemOrderCheck)), None)

    def baseline_state(self, result: CellResult) -> CheckState:
        """Return whether a judge is of use, leaving that open if missing verdicts hold it back."""
        check = self.baseline(result)
        if "constant" in self.problems(result):
            return CheckState.PROBLEM
        if order := self.order_check(result):
            return order.usefulness
        if check and (check.state is CheckState.NO_PROBLEM_FOUND or not check.lacks_verdicts):
            return check.state
        return CheckState.NOT_MEASURED

    def checks_named(self, result: CellResult, *names: str) -> list[TrustCheck]:
        return [check for check in self.checks[result] if check.name in names]

    def state(self, result: CellResult, name: str) -> CheckState:
        states = (check.state for check in self.checks_named(result, name))
        return next(states, CheckState.NOT_MEASURED)

    def problems(self, result: CellResult) -> set[str]:
        """Return the names of the checks that found a problem in a judge."""
        return {check.name for check in self.checks[result] if check.state is CheckState.PROBLEM}
