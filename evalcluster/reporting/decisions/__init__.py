"""This package puts a decision into words: what to do, why, and what to do next.

Every output shows these same words. They must make sense to a reader who has seen no manual.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from evalcluster.analysis.decision import Decision, Purpose
from evalcluster.analysis.results import CellResult
from evalcluster.analysis.winners import winning_decisions
from evalcluster.reporting.decisions.next_step import NextStep, RunLocation, choose_next_step
from evalcluster.reporting.decisions.notes import describe_notes
from evalcluster.reporting.decisions.reasons import describe_heading, describe_reasons
from evalcluster.reporting.decisions.unlabelled import describe_unlabelled, winner_step
from evalcluster.reporting.decisions.weighting import describe_weighting
from evalcluster.reporting.formatting import JudgeDisplayName, display_names
from evalcluster.reporting.race import describe_race
from evalcluster.reporting.thresholds import describe_scores

_JOBS = {
    "pairwise": "compare pairs of responses",
    "ratings": "score responses",
    "pass_fail": "pass or fail responses",
    "self_eval": "check its own answers",
}
_SPECIAL_JOBS = {
    Purpose.BEST_OF_N: "pick the best of several responses",
    Purpose.RANK_SYSTEMS: "rank the systems",
}


@dataclass(frozen=True, kw_only=True)
class DecisionText:
    """A decision text holds one decision, in the words that every output shows."""

    decision: Decision
    #: The job is a phrase such as "compare pairs of responses".
    job: str
    heading: str
    #: The reasons lead to the decision. The notes say what else a careful reader should know.
    reasons: list[str]
    notes: list[str]
    #: These are the first of the notes. They say which rows were labelled and judged.
    scope: list[str]
    next_step: NextStep
    names: dict[CellResult, JudgeDisplayName]
    #: These sentences give the result of `action=improve`, if that made the run.
    improvement: str = ""

    @property
    def question(self) -> str:
        return f"Which judge should {self.job}?"

    @property
    def reason(self) -> str:
        """Return the whole explanation as one text, which ends by introducing the next command."""
        parts = [self.improvement, self.heading, *self.reasons, *self.notes, self.next_step.advice]
        return " ".join(filter(None, parts))


def describe_decisions(decisions: Sequence[Decision], run: RunLocation) -> Iterator[DecisionText]:
    """Yield each decision in words. If a benchmark has several, each heading names its purpose."""
    counts = Counter(decision.benchmark for decision in decisions)
    winning = winning_decisions(decisions)
    for decision in decisions:
        names = {one: name.unmarked for one, name in display_names(decision.cells).items()}
        job = _SPECIAL_JOBS.get(decision.purpose, _JOBS[decision.cells[0].cell.family])
        scope, next_step = list[str](), None
        if decision.purpose is Purpose.JUDGE:
            scope += describe_race(decision.cells)
        if decision is winning[decision.benchmark]:
            own = (one.cells for one in decisions if one.benchmark == decision.benchmark)
            judges = list(dict.fromkeys(chain(*own)))
            scope += [*describe_weighting(judges), *describe_unlabelled(decision, judges)]
            next_step = winner_step(decision, names, run)
        yield DecisionText(
            decision=decision,
            job=job,
            heading=describe_heading(
                decision, names, f" to {job}" if counts[decision.benchmark] > 1 else ""
            ),
            reasons=list(describe_reasons(decision, names)),
            notes=[
                *scope,
                *describe_notes(decision, names),
                *describe_scores(decision, names),
            ],
            scope=scope,
            next_step=next_step or choose_next_step(decision, run),
            names=names,
        )
