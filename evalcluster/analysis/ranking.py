"""This module ranks a benchmark's judges, and says which of the others the best judge beats."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from evalcluster.analysis.left_out import MOST_LEFT_OUT, share_of
from evalcluster.analysis.results import CellResult, ComparisonRow
from evalcluster.cell_key import CellKey
from evalcluster.metrics.stats.bootstrap import Mask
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

    The cells are ordered by their values on the items that all of them have, since a judge that
    skipped the hard items would otherwise come first. First place goes to the highest cell that no
    other cell significantly beats.

    Cells that failed or have low coverage are omitted. Return None if no cell is left whose
    headline metric is defined, as when nothing is labelled.
    """
    scored = [result for result in results if not result.failure and result.headline]
    low = low_coverage(scored)
    values = _values_on_shared_items([result for result in scored if result not in low])
    if not values:
        return None
    ordered = sorted(values, key=lambda result: -values[result])
    best = next((result for result in ordered if not _is_beaten(result, ordered)), ordered[0])
    comparisons = _headline_comparisons(best)
    runners_up = [
        LowerRankedCell(one, comparisons.get(one.cell.key)) for one in ordered if one is not best
    ]
    return JudgeRanking(best.family.headline, best, runners_up)


def low_coverage(results: Iterable[CellResult]) -> dict[CellResult, float]:
    """Return the cells whose headline metric leaves out too many rows, each with that share."""
    shares = {
        result: share_of(~_in_headline(result), result.rows)
        for result in results
        if not result.failure and result.headline
    }
    return {result: share for result, share in shares.items() if share > MOST_LEFT_OUT}


def _in_headline(result: CellResult) -> Mask:
    """Return a mask of the rows whose status lets them count in the cell's headline metric."""
    return result.rows.parsed if result.family.headline == "pearson" else result.rows.kept


def _values_on_shared_items(results: Sequence[CellResult]) -> dict[CellResult, float]:
    """Return each cell's headline metric on the items that count in all of the cells.

    If that is undefined for some cell, each cell's value on its own items is returned instead.
    """
    own = {result: headline.value for result in results if (headline := result.headline)}
    lacking = {id for one in results for id in one.rows.text("id")[~_in_headline(one)].tolist()}
    if not lacking or len(results) < 2:
        return own
    shared = {}
    for result in results:
        rows = result.rows.only(~np.isin(result.rows.text("id"), list(lacking)))
        statistic = result.family.core_statistics(rows)[result.family.headline]
        with np.errstate(divide="ignore", invalid="ignore"):
            [shared[result]] = statistic.compute(np.ones((1, len(rows.sample.names))))
    return shared if np.isfinite(list(shared.values())).all() else own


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
