"""This check asks whether a judge has got worse since the run that `baseline=` names."""

from dataclasses import dataclass
from typing import ClassVar

from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.results import CellResult

# No problem is found only if the measured fall is under the first, and is surely under the second.
_NOTABLE_FALL, _LARGE_FALL = 0.03, 0.1


@dataclass(frozen=True)
class DriftCheck:
    """A drift check says whether a judge's headline metric has fallen, on the same rows."""

    name: ClassVar[str] = "drift"
    state: CheckState


def drift_check(result: CellResult) -> DriftCheck | None:
    """Return the check of a judge's drift, or None if it was compared with no earlier run."""
    if result.drift is None:
        return None
    headline = result.family.headline
    if result.drift.reused_replies or headline not in result.drift.drifts:
        return DriftCheck(CheckState.NOT_MEASURED)
    change = result.defined(f"{headline}_drift")
    if (
        change is None or change.high < 0
    ):  # A metric that had a value, and now has none, has fallen.
        return DriftCheck(CheckState.PROBLEM)
    is_small = change.value > -_NOTABLE_FALL and change.low > -_LARGE_FALL
    return DriftCheck(CheckState.NO_PROBLEM_FOUND if is_small else CheckState.TOO_LITTLE_DATA)
