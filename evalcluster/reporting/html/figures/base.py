"""This module defines `ReportFigure`, a captioned chart, and converts estimates to percentages."""

from typing import NamedTuple

from evalcluster.analysis.results import EstimateWithInterval
from evalcluster.reporting.html.charts import SvgChart

#: A scaled estimate is a value and the two ends of its interval, each out of 100.
ScaledEstimate = tuple[float, float, float]


class ReportFigure(NamedTuple):
    """A report figure is a chart with its title and caption."""

    #: This is the last part of the name of the figure's SVG file.
    name: str
    title: str
    caption: str
    chart: SvgChart


def scaled(estimate: EstimateWithInterval | None) -> ScaledEstimate | None:
    """Return an estimate's (value, low, high), each multiplied by 100, or None if it is None."""
    if estimate is None:
        return None
    return 100 * estimate.value, 100 * estimate.low, 100 * estimate.high
