"""This module breaks a cell's results down by slice, and finds the slices where a judge is weak."""

import pyarrow.compute as pc
from scipy.special import ndtri

from evalcluster.analysis.results import CellResult, EstimateWithInterval
from evalcluster.judgments import PASS
from evalcluster.metrics.cell import slices
from evalcluster.metrics.rows import ALL_ITEMS, SliceKey
from evalcluster.metrics.stats.significance import LEVEL

#: A slice is weak only if it is at least this far below the judge's overall figure.
LEAST_SHORTFALL = 0.1


def headline_by_slice(result: CellResult) -> dict[SliceKey, EstimateWithInterval]:
    """Return the cell's headline metric on each slice where it is defined.

    A slice that contains every judgment behind the overall value is omitted, since it would only
    repeat that value.
    """
    overall = result.headline
    if overall is None:
        return {}
    return {
        key: estimate
        for key in result.slices
        if key != ALL_ITEMS
        if (estimate := result.defined(result.family.headline, key)) and estimate.n < overall.n
    }


def unscored_slices(result: CellResult) -> list[SliceKey]:
    """Return the slices that have labelled rows, and yet no value of the headline metric."""
    metric, rows = result.family.headline, result.rows
    return [
        key
        for key, members in slices(rows)
        if (members & rows.labelled & ~rows.left_out_ties).any() and not result.defined(metric, key)
    ]


def weak_slices(result: CellResult, judges: int) -> list[SliceKey]:
    """Return the slices on which a judge does much worse than it does overall, worst first.

    A slice is weak if its headline metric is at least 0.1 below the overall value, and its interval
    does not extend above the overall value. Among many slices and judges, some would look weak by
    chance, so each interval is first widened by a Bonferroni correction. The number of tests is the
    number of slices times `judges`, the number of judges on the benchmark.
    """
    overall, by_slice = result.headline, headline_by_slice(result)
    if overall is None:
        return []
    widening = ndtri(1 - LEVEL / max(len(by_slice) * judges, 2)) / ndtri(1 - LEVEL / 2)
    weak = [
        key
        for key, (value, _, high, _) in by_slice.items()
        if overall.value - value >= max(LEAST_SHORTFALL, widening * (high - value))
    ]
    return sorted(weak, key=lambda key: by_slice[key].value)


def mean_label_by_author(result: CellResult) -> dict[str, float]:
    """Return the mean label of the responses that each author wrote, sorted by author.

    A rating counts as its value, a pass as 1 and a fail as 0. Judgments that showed two responses
    side by side are ignored.
    """
    rows = result.rows.table.filter(pc.field("author").is_valid() & pc.field("swapped").is_null())
    labels = pc.coalesce(rows["rating"], pc.equal(rows["label"], PASS).cast("double"))
    means = rows.append_column("value", labels).group_by("author").aggregate([("value", "mean")])
    return dict(sorted((row["author"], row["value_mean"]) for row in means.drop_null().to_pylist()))
