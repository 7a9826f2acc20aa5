"""These helpers put judges' names into the sentences of a decision."""

import re
from collections.abc import Mapping, Sequence

from evalcluster.analysis.checks import TrustCheck
from evalcluster.analysis.results import CellResult
from evalcluster.reporting.checks import describe_check
from evalcluster.reporting.formatting import JudgeDisplayName, join_names

#: This mapping holds the display name of each judge in a decision.
JudgeNames = Mapping[CellResult, JudgeDisplayName]

MOST_LISTED = 4


def list_judges(names: JudgeNames, results: Sequence[CellResult], conjunction: str = "and") -> str:
    return join_names([str(names[one]) for one in results], MOST_LISTED, conjunction)


def describe_by_name(names: JudgeNames, check: TrustCheck, result: CellResult) -> str:
    """Return a check's sentences with the judge's name in them, since others are named too."""
    return re.sub("[Tt]he judge", lambda _: str(names[result]), describe_check(check, result))
