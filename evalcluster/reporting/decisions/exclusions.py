"""This module says why a judge is not a candidate in a decision."""

from collections.abc import Iterator

from evalcluster.analysis.decision import Decision
from evalcluster.analysis.left_out import MOST_LEFT_OUT
from evalcluster.analysis.ranking import Exclusion, share_left_out
from evalcluster.analysis.results import CellResult
from evalcluster.reporting.decisions.naming import MOST_LISTED, JudgeNames
from evalcluster.reporting.formatting import JudgeDisplayName, join_names


def describe_exclusions(decision: Decision, names: JudgeNames) -> Iterator[str]:
    excluded = sorted(decision.excluded.items(), key=lambda pair: pair[0].cell.name)
    for result, reason in excluded[:MOST_LISTED]:
        constant = decision.checks_named(result, "constant")
        if constant and reason is Exclusion.NO_SCORE:
            yield f"{names[result]} gives the same score whatever the label."
        else:
            yield describe_exclusion(result, names[result], reason)
    if rest := [str(names[result]) for result, _ in excluded[MOST_LISTED:]]:
        yield f"Nor is {join_names(rest, MOST_LISTED, 'or')} a candidate."


def describe_exclusion(result: CellResult, name: JudgeDisplayName, reason: Exclusion) -> str:
    """Return a sentence that says why a judge is not a candidate. It quotes no error message."""
    verdicts = result.rows.parsed[result.rows.labelled]
    whole = "the labelled rows by weight" if result.rows.is_weighted else "the labelled rows"
    few = f"it has a verdict on only {verdicts.sum():,} of {len(verdicts):,} labelled rows"
    if result.rows.is_weighted:
        few += ", which stand for under half of all rows"
    because = {
        Exclusion.FAILED: "its run failed",
        Exclusion.FEW_VERDICTS: few,
        Exclusion.ROWS_LEFT_OUT: (
            f"its score leaves out {share_left_out(result):.1%} of {whole}, which may be "
            f"the hardest. At most {MOST_LEFT_OUT:.0%} may be left out"
        ),
        Exclusion.SAME_LABELS: (
            "it saw the better response in the same place every time"
            if result.cell.family == "pairwise"
            else "every response that it judged has the same label"
        ),
        Exclusion.STOPPED_EARLY: "it was dropped from the race before it saw every response",
        Exclusion.NO_SCORE: "its outputs or the labels vary too little to be compared",
    }
    return f"{name} is not a candidate, because {because[reason]}."
