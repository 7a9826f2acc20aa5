"""A race drops each judge once another is shown to be better, on the items that they have seen.

The best judge is dropped in under 5% of races, and equal judges are left with one winner in at most
5%, however many rounds there are.
"""

from collections.abc import Collection, Mapping
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalcluster.metrics.stats.bootstrap import Floats
from evalcluster.metrics.stats.sequential import e_values
from evalcluster.metrics.stats.significance import LEVEL

#: The scores of the items that have been seen are listed by the number of each judge that is left.
ScoresByJudge = Mapping[int, Floats]


class Defeat(NamedTuple):
    """A defeat names the judge with the strongest evidence against a dropped one, and its lead."""

    rival: int
    lead: float


class Race:
    """A race holds the evidence that each of some judges, numbered from 0, beats each other one."""

    def __init__(
        self, judges: int, groups: NDArray[np.intp], weights: Floats, is_accuracy: bool
    ) -> None:
        """Start a race on items that come in a random order of their groups.

        `groups` gives each item's place in that order, and is sorted. `weights` says how much each
        item counts. Accuracy's scores are from 0 to 1, and a correlation's have no bounds.
        """
        self._starts = np.flatnonzero(np.diff(groups, prepend=-1))
        self._weights = weights / np.add.reduceat(weights, self._starts).max()
        self._is_accuracy = is_accuracy
        #: Each row has one judge's rivals' e-values. One stays as it is once either judge is out.
        self._evidence = 1 - np.eye(judges)

    def drop(self, scores: ScoresByJudge, candidates: Collection[int]) -> dict[int, Defeat]:
        """Take in the scores so far, and return the judges that have lost.

        Only `candidates` can beat another judge. The rest leave out too many items to be chosen.
        """
        left, count = np.array(list(scores)), len(self._evidence)
        table, can_win = np.stack(list(scores.values())), np.isin(left, list(candidates))
        for judge, own in scores.items():
            self._evidence[judge, left] = self._e_values(table - own) * can_win * (left != judge)
        # The mean of a judge's rivals' e-values is one too, which allows for their number.
        needed = count / LEVEL
        losers = [judge for judge in scores if self._evidence[judge].sum() >= needed]
        defeats = {}
        for judge in losers:
            rivals = [one for one in candidates if one not in losers] or [judge]
            rival = max(rivals, key=lambda one: self._evidence[judge, one])
            if (lead := self._mean(scores[rival] - scores[judge])) > 0:
                defeats[judge] = Defeat(rival, lead)
        return defeats

    def are_level(self, scores: ScoresByJudge, margin: float) -> bool:
        """Return whether it is shown that none of these judges is `margin` better than another."""
        needed = len(self._evidence) / LEVEL
        return all(
            self._e_values(first - second + margin) >= needed
            for first, second in permutations(scores.values(), 2)
        )

    def _e_values(self, leads: Floats) -> Floats:
        """Return the e-values of leads on each item, which are NaN where a judge has no score."""
        seen = leads.shape[-1]
        weighted = np.nan_to_num(leads) * self._weights[:seen]
        by_group = np.add.reduceat(weighted, self._starts[self._starts < seen], axis=-1)
        return e_values(by_group, self._is_accuracy)

    def _mean(self, leads: Floats) -> float:
        weights = self._weights[: len(leads)] * ~np.isnan(leads)
        return float(np.nan_to_num(leads) @ weights / weights.sum()) if weights.any() else 0.0
