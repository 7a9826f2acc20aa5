"""This module says how well a judge by itself orders the systems, for checks and for decisions."""

from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.checks.systems import SystemOrderCheck, reference_of
from evalcluster.analysis.results import CellResult
from evalcluster.analysis.system_order import SYSTEM_KENDALL
from evalcluster.metrics.registry import MetricUnit
from evalcluster.reporting.formatting import for_sentence


def describe_kendall(result: CellResult, subject: str) -> str:
    """Return a sentence that says how close a judge's order of the systems is to the labels'."""
    kendall = result.defined(SYSTEM_KENDALL)
    assert kendall
    if kendall.n > 2:
        return (
            f"{subject} orders the {kendall.n} systems in a way that agrees with the labels' order "
            f"at {for_sentence(kendall, MetricUnit.CORRELATION)}, where 1 is the same order and "
            "-1 the reverse."
        )
    if not kendall.value:
        return f"{subject} or the labels put the two systems level."
    order = "the same order as" if kendall.value > 0 else "the opposite order to"
    doubt = ", which could be chance" if kendall.includes_zero else ""
    return f"{subject} puts the two systems in {order} the labels{doubt}."


def describe_order_check(check: SystemOrderCheck, result: CellResult) -> str:
    """Return the sentences that explain a check of a judge's order of the systems."""
    assert result.system_order
    systems = result.system_order.comparison
    if wrong := [*check.reversed_pairs, *check.unfounded_pairs]:
        ahead, behind = wrong[0]
        claim = systems.by_judge.differences[ahead, behind].estimate.value
        gap = reference_of(systems).differences[behind, ahead].adjusted
        unit = systems.label_unit.of_difference
        truth = f"the labels put {behind} ahead by {for_sentence(gap, unit)}"
        if not check.reversed_pairs:
            truth = f"the labels put that gap at {for_sentence(gap.negated(), unit)}"
        more = f" It misjudges {len(wrong)} pairs of systems in all." if wrong[1:] else ""
        size = for_sentence(claim, systems.judge_unit.of_difference)
        return f"The judge puts {ahead} ahead of {behind} by {size}, but {truth}.{more}"
    if not check.follows_labels:
        verb = "does not" if check.usefulness is CheckState.PROBLEM else "is not shown to"
        return f"The judge {verb} tell a system's better responses from its worse ones."
    if not check.settled:
        return (
            "The labels do not yet separate any two systems, so they cannot confirm the judge's "
            "order."
        )
    if check.settled == 1:
        verb = "agrees" if check.agreed else "does not agree"
        return f"The labels settle the order of one pair of systems, and the judge {verb}."
    return (
        f"The labels settle the order of {check.settled} pairs of systems, and the judge agrees on "
        f"{'all' if check.agreed == check.settled else check.agreed} of them."
    )
