"""This module defines the states in which a check of a judge can end."""

from enum import StrEnum, auto

from evalcluster.analysis.results import EstimateWithInterval

#: A check has ruled out little if its interval still allows a fault of this size, as a share.
LARGE_SHARE = 0.2


class CheckState(StrEnum):
    """A check state is the outcome of checking a judge for one problem, such as position bias.

    Each check has one limit for its figure. Only a figure on the bad side of it can be a problem,
    and only one on the good side can be clear, so a judge with a better figure never has a problem
    where one with a worse figure has none. The states are listed worst first.
    """

    PROBLEM = auto()
    TOO_LITTLE_DATA = auto()
    NO_PROBLEM_FOUND = auto()
    NOT_MEASURED = auto()

    @classmethod
    def of_minimum(cls, estimate: EstimateWithInterval | None, least: float) -> "CheckState":
        """Return the state of a figure that should be at least `least`, by its whole interval."""
        if estimate and estimate.high < least:
            return cls.PROBLEM
        return cls.NO_PROBLEM_FOUND if estimate and estimate.low >= least else cls.TOO_LITTLE_DATA

    @property
    def position(self) -> int:
        """Return the state's place in the order from the worst state to the best."""
        return list(CheckState).index(self)


def worst(*states: CheckState) -> CheckState:
    return min(states, key=lambda state: state.position)
