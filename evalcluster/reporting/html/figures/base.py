"""A picture, and the figures that go into one."""

from typing import NamedTuple

from evalcluster.analysis.results import MetricRow
from evalcluster.reporting.html.charts import SvgChart

#: A value and its interval, out of 100.
Interval = tuple[float, float, float]


class ReportFigure(NamedTuple):
    name: str
    title: str
    caption: str
    chart: SvgChart


def interval_of(row: MetricRow | None) -> Interval | None:
    if row is None or row["value"] is None:
        return None
    return 100 * row["value"], 100 * row["low"], 100 * row["high"]
