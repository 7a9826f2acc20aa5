"""The slices on which a judge does much worse than it does overall."""

from scipy.special import ndtri

from evalcluster.analysis.results import CellResult, MetricRow
from evalcluster.metrics.cell import ALL
from evalcluster.metrics.stats.significance import LEVEL

_LEAST_SHORTFALL = 0.1


def sliced(outcome: CellResult) -> list[MetricRow]:
    """Its headline on each slice that is not the whole."""
    whole = outcome.headline
    rows = (outcome.figures(name).get(whole["metric"]) for name in outcome.slices if name != ALL)
    return [row for row in rows if row and row["value"] is not None and row["n"] < whole["n"]]


def weak_slices(outcome: CellResult, judges: int) -> list[MetricRow]:
    """The worst first. Each slice's interval is widened for the number of slices and judges, and
    must still fall short of the overall figure."""
    rows, overall = sliced(outcome), outcome.headline["value"]
    widening = ndtri(1 - LEVEL / max(len(rows) * judges, 2)) / ndtri(1 - LEVEL / 2)
    weak = [
        row
        for row in rows
        if overall - row["value"] >= max(_LEAST_SHORTFALL, widening * (row["high"] - row["value"]))
    ]
    return sorted(weak, key=lambda row: row["value"])
