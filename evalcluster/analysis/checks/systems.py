"""This check asks whether a judge by itself puts the systems in the order that the labels do."""

from dataclasses import dataclass
from typing import ClassVar

from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.results import CellResult
from evalcluster.analysis.system_order import SYSTEM_KENDALL
from evalcluster.analysis.systems import SystemComparison, SystemEstimates

# A judge whose values surely correlate less than this with the labels does not follow them.
_LEAST_CORRELATION = 0.1

#: The judge puts the first of these two systems ahead of the second.
SystemPair = tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class SystemOrderCheck:
    """A system order check says whether a judge is sure of a lead that the labels contradict."""

    name: ClassVar[str] = "system_order"
    state: CheckState
    #: This state says whether the judge's order is shown to be of any use.
    usefulness: CheckState
    #: The labels are sure of the opposite order of these pairs, which are listed worst first.
    reversed_pairs: list[SystemPair]
    #: The labels do not show these leads, and do show that the judge exaggerates them.
    unfounded_pairs: list[SystemPair]
    #: The labels are sure of the order of this many pairs, and the judge agrees on this many.
    settled: int
    agreed: int
    #: Whether the judge is shown to tell one system's better responses from its worse ones.
    follows_labels: bool


def system_order_check(result: CellResult) -> SystemOrderCheck | None:
    """Return the check of a judge's order of the systems, if they have labels."""
    order, kendall = result.system_order, result.defined(SYSTEM_KENDALL)
    if order is None or kendall is None:
        return None
    systems, correlation = order.comparison, order.within_system_correlation
    judge, labels = systems.by_judge, reference_of(systems)
    claimed = sorted(
        (pair for pair in labels.differences if judge.is_surely_ahead(*pair)),
        key=lambda pair: labels.differences[pair].estimate.value,
    )
    reversed_pairs = [(a, b) for a, b in claimed if labels.is_surely_ahead(b, a)]
    unfounded = [
        (a, b)
        for a, b in claimed
        if labels.differences[a, b].adjusted.includes_zero and systems.biases.is_surely_ahead(a, b)
    ]
    settled = [pair for pair in judge.differences if labels.is_surely_ahead(*pair)]
    agreed = sum(judge.differences[pair].estimate.value > 0 for pair in settled)

    is_wrong, follows_labels = bool(reversed_pairs or unfounded), correlation.low > 0
    if kendall.low > 0 and follows_labels:
        usefulness = CheckState.NO_PROBLEM_FOUND
    elif (
        kendall.high < 0
        or (is_wrong and kendall.value <= 0)
        or (not follows_labels and correlation.high < _LEAST_CORRELATION)
    ):
        usefulness = CheckState.PROBLEM
    else:
        usefulness = CheckState.TOO_LITTLE_DATA
    state = CheckState.PROBLEM if is_wrong else usefulness
    if state is CheckState.NO_PROBLEM_FOUND and not agreed == len(settled) > 0:
        state = CheckState.TOO_LITTLE_DATA
    return SystemOrderCheck(
        state=state,
        usefulness=usefulness,
        reversed_pairs=reversed_pairs,
        unfounded_pairs=unfounded,
        settled=len(settled),
        agreed=agreed,
        follows_labels=follows_labels,
    )


def reference_of(systems: SystemComparison) -> SystemEstimates:
    """Return the estimates that a judge's own order is held against."""
    return systems.corrected if systems.is_corrected else systems.by_labels
