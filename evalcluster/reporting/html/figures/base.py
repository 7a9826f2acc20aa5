"""This module defines a figure of the report, and scales estimates for drawing."""

from typing import NamedTuple

from evalcluster.analysis.results import EstimateWithInterval
from evalcluster.reporting.html.charts import SvgChart

#: A scaled estimate is a value and the two ends of its interval, each out of 100.
ScaledEstimate = tuple[float, float, float]


class ReportFigure(NamedTuple):
    """A report figure is a chart with its title and caption."""

    #: The name ends the name of the figure's SVG file.
    name: str
    title: str
    caption: str
    chart: SvgChart


def scaled(estimate: EstimateWithInterval | None) -> ScaledEstimate | None:
    """Return an estimate out of 100, or None if there is no estimate."""
    if estimate is None:
        return None
    return 100 * estimate.value, 100 * estimate.low, 100 * estimate.high
