"""This module breaks a cell's results down by slice, and finds the slices where a judge is weak."""

import pyarrow.compute as pc
from scipy.special import ndtri

from evalcluster.analysis.results import CellResult, EstimateWithInterval
from evalcluster.judgments import PASS
from evalcluster.metrics.rows import ALL_ITEMS, SliceKey
from evalcluster.metrics.stats.significance import LEVEL

_LEAST_SHORTFALL = 0.1


def headline_by_slice(result: CellResult) -> dict[SliceKey, EstimateWithInterval]:
    """Return the headline metric on each slice that has only part of the cell's scored rows."""
    overall = result.headline
    if overall is None:
        return {}
    return {
        key: estimate
        for key in result.slices
        if key != ALL_ITEMS
        if (estimate := result.defined(result.family.headline, key)) and estimate.n < overall.n
    }


def weak_slices(result: CellResult, judges: int) -> list[SliceKey]:
    """Return the slices on which a judge does much worse than overall, with the worst first.

    Each slice's interval is widened for the number of slices and of judges, and must still fall
    short of the overall figure.
    """
    overall, by_slice = result.headline, headline_by_slice(result)
    if overall is None:
        return []
    widening = ndtri(1 - LEVEL / max(len(by_slice) * judges, 2)) / ndtri(1 - LEVEL / 2)
    weak = [
        key
        for key, (value, _, high, _) in by_slice.items()
        if overall.value - value >= max(_LEAST_SHORTFALL, widening * (high - value))
    ]
    return sorted(weak, key=lambda key: by_slice[key].value)


def mean_label_by_author(result: CellResult) -> dict[str, float]:
    """Return the mean label of each author's single responses, sorted by author. A pass is 1."""
    rows = result.rows.table.filter(pc.field("author").is_valid() & pc.field("swapped").is_null())
    labels = pc.coalesce(rows["rating"], pc.equal(rows["label"], PASS).cast("double"))
    means = rows.append_column("value", labels).group_by("author").aggregate([("value", "mean")])
    return dict(sorted((row["author"], row["value_mean"]) for row in means.drop_null().to_pylist()))
