"""This module defines `ReportFigure`, a captioned chart, and shows estimates in their units."""

from typing import NamedTuple

from evalcluster.analysis.results import CellResult, EstimateWithInterval
from evalcluster.metrics.registry import MetricUnit, baselines_of
from evalcluster.reporting.html.charts import SvgChart

#: A scaled estimate is a value and the two ends of its interval, as a chart shows them.
ScaledEstimate = tuple[float, float, float]

_AXIS_UNITS = {MetricUnit.SHARE: " (%)", MetricUnit.SHARE_DIFFERENCE: " (percentage points)"}


class ReportFigure(NamedTuple):
    """A report figure is a chart with its title and caption."""

    #: This is the last part of the name of the figure's SVG file.
    name: str
    title: str
    caption: str
    chart: SvgChart


def scale_of(unit: MetricUnit) -> float:
    """Return the factor by which charts multiply values: 100 for shares, and otherwise 1."""
    return 100 if unit.out_of_100 else 1


def scaled(estimate: EstimateWithInterval | None, unit: MetricUnit) -> ScaledEstimate | None:
    """Return an estimate's (value, low, high) as a chart shows them, or None if it is None."""
    if estimate is None:
        return None
    scale = scale_of(unit)
    return scale * estimate.value, scale * estimate.low, scale * estimate.high


def scaled_metric(result: CellResult, metric: str) -> ScaledEstimate | None:
    return scaled(result.defined(metric), result.unit(metric))


def axis_title(label: str, unit: MetricUnit) -> str:
    """Return a label with its unit, such as "accuracy (%)"."""
    return label + _AXIS_UNITS.get(unit, "")


def box_text(value: float, unit: MetricUnit) -> str:
    """Return a value as a heatmap's box shows it, such as "85%", "+12" or "0.94"."""
    if unit is MetricUnit.SHARE:
        return f"{value:z.0%}"
    if unit.out_of_100:
        return f"{100 * value:+z.0f}"
    return f"{value:z.2f}" if unit is MetricUnit.CORRELATION else f"{value:+z.2f}"


def best_baseline(result: CellResult) -> tuple[str, float] | None:
    """Return the label and the value of the best baseline of a cell's headline metric, if any.

    No baseline is below 0, which is the correlation that guessing gets.
    """
    if not (specs := baselines_of(result.family.headline)):
        return None
    found = {spec.label: one.value for spec in specs if (one := result.defined(spec.name))}
    return max(({"guessing": 0.0} | found).items(), key=lambda baseline: baseline[1])
