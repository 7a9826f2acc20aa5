"""This check records that a race stopped a judge early, so that its figures are partial."""

from dataclasses import dataclass
from typing import ClassVar

from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.results import CellResult


@dataclass(frozen=True)
class StoppedEarlyCheck:
    """A stopped-early check finds a problem if the judge stopped because it had lost."""

    name: ClassVar[str] = "stopped_early"
    state: CheckState


def stopped_early_check(result: CellResult) -> StoppedEarlyCheck | None:
    if not result.cell.race:
        return None
    lost = result.cell.was_dropped
    return StoppedEarlyCheck(CheckState.PROBLEM if lost else CheckState.NO_PROBLEM_FOUND)
