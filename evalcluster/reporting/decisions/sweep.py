"""This module sums up the decisions of a sweep over several benchmarks."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from evalcluster.analysis.choosing import most_versatile
from evalcluster.analysis.decision import Decision, Purpose, Recommendation
from evalcluster.reporting.formatting import JudgeDisplayName, join_names


class SweepSummary(NamedTuple):
    """A sweep summary says in a heading and a paragraph how the judges did across benchmarks."""

    heading: str
    detail: str


def describe_sweep(decisions: Sequence[Decision]) -> SweepSummary | None:
    """Return one summary of the decisions on several benchmarks, or None if there is only one."""
    counts = Counter(one.recommendation for one in decisions if one.purpose is Purpose.JUDGE)
    total, (judges, suited) = counts.total(), most_versatile(decisions)
    if total < 2:
        return None
    names = join_names([str(JudgeDisplayName.of(one, False)) for one in judges] or [""], 3)
    verb, sentences = "is" if len(judges) == 1 else "are each", []
    if suited == total:
        heading = f"{names} {verb} a best choice on all {total} benchmarks."
    elif suited:
        heading = f"No one judge is a best choice on all {total} benchmarks."
        sentences.append(f"{names} {verb} a best choice on {suited} of them, which is the most.")
    else:
        heading = f"No judge can be recommended on any of the {total} benchmarks."
    if suited:
        sentences.append("A best choice beats every simple rule, and no judge is shown to beat it.")
    outcomes = {
        Recommendation.USE_WITH_CARE: "the chosen judge needs care",
        Recommendation.UNDECIDED: "the data cannot decide yet",
        Recommendation.USE_NONE: "no judge is of use",
    }
    clauses = [f"on {counts[kind]}, {text}" for kind, text in outcomes.items() if counts[kind]]
    if clauses:
        sentences.append(f"Of the {total} benchmarks, {'; '.join(clauses)}.")
    return SweepSummary(heading, " ".join(sentences))
