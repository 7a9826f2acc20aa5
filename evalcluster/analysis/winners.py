"""This module says which decision picks the judge that `unlabelled=winner` calls on every item."""

from collections.abc import Iterable

from evalcluster.analysis.decision import Decision

#: The first of these purposes that has a chosen judge picks the winner.
_PURPOSES = ("rank_systems", "judge")


def winning_decisions(decisions: Iterable[Decision]) -> dict[str, Decision]:
    """Return the decision whose chosen judge is each benchmark's winner.

    If no decision has chosen a judge, the last is returned, since it says why.
    """
    by_purpose = {(one.benchmark, str(one.purpose)): one for one in decisions}
    found: dict[str, Decision] = {}
    for purpose in _PURPOSES:
        for (benchmark, own), decision in by_purpose.items():
            if own == purpose and not (benchmark in found and found[benchmark].chosen):
                found[benchmark] = decision
    return found
