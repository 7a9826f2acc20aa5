"""This module finds the cheapest of several judges, where their costs can be compared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalcluster.analysis.results import CellResult

# Costs within this ratio count as equal, since times and lengths of replies vary from run to run.
_SAME_COST = 1.25


class CostComparison(NamedTuple):
    """A cost comparison holds what each of several judges takes for the same items."""

    #: The metric is "cost", in dollars, or else "seconds".
    metric: str
    amounts: dict[CellResult, float]

    @property
    def cheapest(self) -> list[CellResult]:
        """Return the judges that cost about as little as any, in their given order."""
        least = min(self.amounts.values())
        return [result for result, amount in self.amounts.items() if amount <= _SAME_COST * least]


def compare_costs(results: Sequence[CellResult]) -> CostComparison | None:
    """Return the judges' costs in dollars or, if none has a price, in seconds.

    Return None if that amount is unknown for some of them, as it is for a recorded judge.
    """
    metric = "cost" if any(result.defined("cost") for result in results) else "seconds"
    on_labelled = any(result.cell.unlabelled != "all" for result in results)
    amounts = {
        result: _times_cut_short(result)
        * (_on_labelled(result, metric) if on_labelled else mean.value * len(result.judgments))
        for result in results
        if (mean := result.defined(metric))
    }
    return CostComparison(metric, amounts) if len(amounts) == len(results) else None


def _on_labelled(result: CellResult, metric: str) -> float:
    """Return what a judge took for the labelled items, which are all that some were given."""
    rows, amounts = result.rows, result.rows.numbers(metric)
    if not (known := rows.drawn & ~np.isnan(amounts)).any():
        return 0
    mean, _ = rows.sample.mean_and_deviation(amounts, known)
    return mean * int(rows.drawn.sum())


def _times_cut_short(result: CellResult) -> float:
    """Return how many times its items a judge would have had without a race."""
    cell = result.cell
    planned = cell.parameters.get("subset_items", cell.selected_item_count)
    return float(planned / cell.item_count) if cell.race else 1
