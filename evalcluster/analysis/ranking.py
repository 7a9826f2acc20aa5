"""This module ranks a benchmark's judges, and says which of the others the best judge beats."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from scipy.special import ndtri

from evalcluster.analysis.results import CellResult, ComparisonRow
from evalcluster.cell_key import CellKey
from evalcluster.metrics.stats.significance import LEVEL

_POWER = 0.8
# If a difference needs more than this many times the items at hand, it is next to nothing.
_MOST_TIMES_MORE_ITEMS = 100


class LowerRankedCell(NamedTuple):
    """A lower-ranked cell, or runner-up, is any cell in a ranking other than the best one.

    It holds the cell's result, and the best cell's comparison with it.
    """

    result: CellResult
    #: The comparison is the best cell's headline metric minus this cell's, on the items that both
    #: have. It is None if they share no items.
    comparison: ComparisonRow | None

    @property
    def beaten(self) -> bool:
        """Return whether the best cell is significantly better than this cell."""
        test = self.comparison
        return test is not None and test.significant and test.estimate.value > 0


@dataclass(frozen=True)
class JudgeRanking:
    """A judge ranking orders the cells of one benchmark by their headline metric."""

    metric: str
    best: CellResult
    #: The runners-up are in order, from the highest to the lowest.
    runners_up: list[LowerRankedCell]

    @property
    def unbeaten(self) -> list[LowerRankedCell]:
        """Return the runners-up that the best cell is not significantly better than."""
        return [runner_up for runner_up in self.runners_up if not runner_up.beaten]

    @property
    def closest(self) -> LowerRankedCell:
        """Return the runner-up over which the best cell has the smallest lead.

        If some runners-up are not significantly worse than the best cell, only those are
        considered.
        """
        return min(
            self.unbeaten or self.runners_up,
            key=lambda one: one.comparison.estimate.value if one.comparison else inf,
        )

    def items_to_confirm(self, runner_up: LowerRankedCell) -> float | None:
        """Return about how many more items would show that the best cell beats a runner-up.

        The count gives the significance test 80% power, assuming that the true lead equals the
        observed one. Return None if the best cell has no lead, or one so small that the count would
        be impractical.
        """
        if runner_up.comparison is None or runner_up.comparison.estimate.value <= 0:
            return None
        difference, judges = runner_up.comparison.estimate, len(self.runners_up) + 1
        standard_error = (difference.high - difference.low) / 2 / ndtri(1 - LEVEL / 2)
        errors_needed = ndtri(1 - LEVEL / (judges * (judges - 1))) + ndtri(_POWER)
        times_more = max((errors_needed * standard_error / difference.value) ** 2 - 1, 0.1)
        return float(difference.n * times_more) if times_more <= _MOST_TIMES_MORE_ITEMS else None


def rank(results: Iterable[CellResult]) -> JudgeRanking | None:
    """Rank cells by their headline metric, which must be the same metric for all of them.

    The cell with the highest value comes first, unless another cell is significantly better on the
    items that both have. That can happen if the cells were scored on different items, and first
    place then goes to the highest cell that is not beaten in this way.

    Failed cells are omitted. Return None if no cell's headline metric is defined, as when nothing
    is labelled.
    """
    values = {
        result: headline.value
        for result in results
        if not result.failure and (headline := result.headline)
    }
    if not values:
        return None
    ordered = sorted(values, key=lambda result: -values[result])
    # A judge that skipped the hard items may score higher than a judge that beats it on the rest.
    best = next((result for result in ordered if not _is_beaten(result, ordered)), ordered[0])
    comparisons = _headline_comparisons(best)
    runners_up = [
        LowerRankedCell(one, comparisons.get(one.cell.key)) for one in ordered if one is not best
    ]
    return JudgeRanking(best.family.headline, best, runners_up)


def cost_frontier(costs: Mapping[CellResult, float]) -> list[CellResult]:
    """Return the Pareto frontier of quality and cost: the cells cheaper than every better cell.

    `costs` maps each cell to its cost, and must be ordered from the best cell to the worst.
    """
    frontier: list[CellResult] = []
    for result, cost in costs.items():
        if not frontier or cost < costs[frontier[-1]]:
            frontier.append(result)
    return frontier


def _is_beaten(result: CellResult, rivals: list[CellResult]) -> bool:
    comparisons = _headline_comparisons(result)
    tests = (comparisons.get(rival.cell.key) for rival in rivals)
    return any(test and test.significant and test.estimate.value < 0 for test in tests)


def _headline_comparisons(result: CellResult) -> dict[CellKey | None, ComparisonRow]:
    """Return a cell's comparisons on its headline metric, by the other cell's key."""
    headline = result.family.headline
    return {row.other: row for row in result.comparisons if row.metric == headline}
