"""This module fills the short tables that stand beside the decisions, on the page and elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple

from evalcluster.analysis.checks import ChecksByCell, TrustCheck
from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.decision import Purpose
from evalcluster.analysis.ranking import Exclusion, exclusion
from evalcluster.analysis.results import CellResult
from evalcluster.reporting.checks import CHECK_WORDINGS, name_fault
from evalcluster.reporting.decisions import DecisionText
from evalcluster.reporting.formatting import for_sentence

_MOST_FAULTS = 3
_SCORE_NOUNS = {
    "pearson": "correlation",
    "recovery": "of the possible gain",
    "system_kendall": "agreement on the order",
}
_JOBS = {
    Purpose.BEST_OF_N: ", picking the best response",
    Purpose.RANK_SYSTEMS: ", ranking systems",
}
_PROBLEMS_OF_EXCLUDED: dict[Exclusion | None, str] = {
    Exclusion.FAILED: "its run failed",
    Exclusion.FEW_VERDICTS: CHECK_WORDINGS["coverage"].fault,
}


class JudgeRow(NamedTuple):
    """A judge row gives one judge's figure for each of some decisions, and its problems."""

    name: str
    figures: list[str]
    problems: str


class OverviewRow(NamedTuple):
    """An overview row gives one decision in a few words, for a table of several benchmarks."""

    text: DecisionText
    benchmark: str
    recommendation: str
    judge: str
    score: str


def judge_rows(decisions: Sequence[DecisionText], checks: ChecksByCell) -> list[JudgeRow]:
    """Return a row for each judge in one benchmark's decisions: the chosen, and then by rank."""
    names = {cell: name for text in decisions for cell, name in text.names.items()}
    chosen = [text.decision.chosen for text in decisions if text.decision.chosen]
    ranked = [
        one for text in decisions if text.decision.ranking for one in text.decision.ranking.cells
    ]
    return [
        JudgeRow(
            str(names[result]._replace(is_partial=bool(result.cell.race))),
            [_figure(result, text) for text in decisions],
            _PROBLEMS_OF_EXCLUDED.get(exclusion(result, result.family.headline))
            or problem_summary(checks.get(result, ())),
        )
        for result in dict.fromkeys([*chosen, *ranked, *names])
    ]


def overview_rows(decisions: Sequence[DecisionText]) -> list[OverviewRow]:
    rows = []
    for text in decisions:
        decision, judge, score = text.decision, "", ""
        if decision.chosen:
            judge = str(text.names[decision.chosen])
            score = f"{_figure(decision.chosen, text)} {_SCORE_NOUNS.get(decision.metric, 'right')}"
            judge += "" if decision.is_positive else " leads"
        job = _JOBS.get(decision.purpose, "")
        label = decision.recommendation.replace("_", " ")
        rows.append(OverviewRow(text, decision.benchmark + job, label, judge, score))
    return rows


def problem_summary(checks: Sequence[TrustCheck]) -> str:
    """Return a short list of a judge's problems, such as "often wrong; missing verdicts".

    If there are none, count the checks that had too little data or none, so that a lack of evidence
    does not read as a clean result.
    """
    states = [check.state for check in checks]
    if CheckState.PROBLEM in states:
        faults = [name_fault(check) for check in checks if check.state is CheckState.PROBLEM]
        if len(faults) > _MOST_FAULTS:
            faults[_MOST_FAULTS - 1 :] = [f"{len(faults) - _MOST_FAULTS + 1} more problems"]
        return "; ".join(faults)
    nouns = {
        CheckState.NO_PROBLEM_FOUND: "passed",
        CheckState.TOO_LITTLE_DATA: "unclear",
        CheckState.NOT_MEASURED: "not run",
    }
    states = [check.state for check in checks if check.name != "stopped_early"]
    counts = [f"{states.count(state)} {noun}" for state, noun in nouns.items() if state in states]
    return f"none (checks: {', '.join(counts)})" if counts else ""


def _figure(result: CellResult, text: DecisionText) -> str:
    decision = text.decision
    if result not in decision.cells:
        return ""
    estimate = None if result in decision.excluded else result.defined(decision.metric)
    return for_sentence(estimate, result.unit(decision.metric)) if estimate else "not a candidate"
