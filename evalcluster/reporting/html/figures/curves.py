"""This module draws the report's x-y charts: attention, best of N, calibration and cost."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evalcluster.analysis.ranking import cost_frontier
from evalcluster.analysis.results import CellResult, EstimateWithInterval
from evalcluster.metrics.registry import METRIC_SPECS
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow, SliceKey
from evalcluster.reporting.formatting import for_sentence
from evalcluster.reporting.html import charts
from evalcluster.reporting.html.charts import MOST_SERIES, LineChartPoint
from evalcluster.reporting.html.figures.base import (
    ReportFigure,
    axis_title,
    best_baseline,
    scale_of,
)
from evalcluster.reporting.html.view import BenchmarkReportView

_MOST_ATTENTION_FIGURES = 6
_MOST_CASCADES = 2
_MOST_CALIBRATION_CURVES = 3
_FEWEST_IN_A_BIN = 5
_ATTENTION_CURVES = {
    "passage, answering": ("context_attention_generation", ALL_ITEMS),
    "passage, judging": ("context_attention_evaluation", ALL_ITEMS),
    "answer, right verdicts": ("candidate_attention", SliceKey.of("verdict", "right")),
    "answer, wrong verdicts": ("candidate_attention", SliceKey.of("verdict", "wrong")),
}


def attention(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a chart for each judge of where its transformer attention goes, layer by layer.

    A chart shows the share of attention that goes to a question's source passage, and to the answer
    being judged. Only cells in the mode `attention` have these data, and only the few that rank
    highest are drawn.
    """
    inspected = [result for result in view.ranked if result.curve("candidate_attention")]
    for number, result in enumerate(inspected[:_MOST_ATTENTION_FIGURES], 1):
        series = {
            name: _points(curve, scale=100)
            for name, (metric, key) in _ATTENTION_CURVES.items()
            if (curve := result.curve(metric, key))
        }
        caption = (
            "The lines show the share of the last prompt token's attention that goes to the "
            "passage, and to the answer that is judged."
        )
        if ratio := result.defined("context_attention_ratio"):
            times = for_sentence(ratio, result.unit("context_attention_ratio"))
            caption += f" The passage gets {times} times as much in answering as in judging."
        chart = charts.lines(series, {}, ("layer", "share of attention (%)"), x_scale="count")
        title = f"Where {view.name(result)} looks"
        yield ReportFigure(f"attention_{number}", title, caption, chart)


def best_of_n(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a chart of how good each judge's pick from N candidate responses is, as N grows.

    A pick's quality is its label, such as a rating, averaged over the candidate sets.
    """
    recoveries = _values(view.finished, "recovery")
    if not recoveries:
        return
    pickers = sorted(recoveries, key=lambda result: -recoveries[result])
    best, random = (_points(pickers[0].curve(metric)) for metric in ("best_value", "random_value"))
    # A judge that picked among other candidates would be misread against these two guide lines.
    best_values = _values(pickers, "best_value")
    alike = [one for one in pickers if np.allclose(best_values[one], best_values[pickers[0]])]
    series = {str(view.name(one)): _points(one.curve("pick_value")) for one in alike[:MOST_SERIES]}
    yield ReportFigure(
        "best_of_n",
        "Best of N",
        "A judge picks one of N responses to the same prompt. Each line shows how good its pick is "
        "on average, by the labels. A useful judge is near the line of the best candidate, and a "
        "useless one is near that of a random candidate."
        f"{_note_on_omitted(len(series), len(pickers))}",
        charts.lines(
            series,
            {"the best candidate": best, "a random candidate": random},
            ("candidates to pick from (N)", METRIC_SPECS["pick_value"].label),
            x_scale="log" if len(random) > 8 else "count",
        ),
    )


def calibration(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a chart of accuracy against confidence for the few highest-ranked judges.

    Only judges that give probabilities for their verdicts are considered.
    """
    series: dict[str, list[LineChartPoint]] = {}
    for result in view.ranked:
        confidence = result.curve("calibration_confidence")
        points = [
            _point(100 * confidence[x].value, accuracy, scale=100)
            for x, accuracy in result.curve("calibration_accuracy").items()
            if accuracy.n >= _FEWEST_IN_A_BIN
        ]
        if points:
            series[str(view.name(result))] = points
    if shown := dict(list(series.items())[:_MOST_CALIBRATION_CURVES]):
        least = min(50, *(point.x for points in shown.values() for point in points))
        guide = {"as right as it is sure": [LineChartPoint(x, x) for x in (least, 100)]}
        yield ReportFigure(
            "calibration",
            "Calibration",
            "Verdicts are grouped by the probability that the judge gave them, and each dot shows "
            "how often a group is right. A judge below the dashed line is surer than it should be. "
            f"Groups of under {_FEWEST_IN_A_BIN} verdicts are left out."
            f"{_note_on_omitted(len(shown), len(series))}",
            charts.lines(shown, guide, ("how sure the judge is (%)", "how often it is right (%)")),
        )


def cost(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a chart of each judge's headline metric against its cost in dollars or in seconds.

    Dollars are used unless fewer judges have a price than have a measured time. Nothing is yielded
    unless at least two judges can be plotted.
    """
    seconds, dollars = (
        {result: value for result, value in _values(view.ranked, metric).items() if value}
        for metric in ("seconds", "cost")
    )
    if len(dollars) >= max(len(seconds), 2):
        metric, amounts, scale = "cost", dollars, 1000
        title, axis = "Quality against cost", "dollars for 1,000 items"
    else:
        metric, amounts, scale = "seconds", seconds, 1
        title, axis = "Quality against time", "seconds for an item"
    if len(amounts) < 2 or not view.ranking:
        return
    costs = {result: scale * result.rows.orders * amount for result, amount in amounts.items()}
    unit = view.ranking.best.unit(view.ranking.metric)
    points = {one: _point(x, view.headlines[one], scale_of(unit)) for one, x in costs.items()}
    named = cost_frontier(costs)[:MOST_SERIES] if len(costs) > MOST_SERIES else list(costs)
    guides = _cascades(view.section.panel_metrics, metric, scale)
    caption = "A judge is better the further up and to the left it is."
    if len(named) < len(costs):
        caption += " No cheaper judge scores higher than a named one."
    if guides:
        caption += (
            ' On a line "X, then Y", X judges every item and passes those that it is least sure of '
            "to Y: none at the left end, and all at the right."
        )
    if baseline := best_baseline(view.ranking.best):
        ends = 0.8 * min(costs.values()), 1.05 * max(costs.values())
        level = [LineChartPoint(x, scale_of(unit) * baseline[1]) for x in ends]
        guides = {f"simple rule: {baseline[0]}": level} | guides
        caption += " A judge that is not above the simple rule is not worth any cost."
    chart = charts.lines(
        {str(view.name(result)): [points[result]] for result in named},
        guides,
        (axis, axis_title(METRIC_SPECS[view.ranking.metric].label, unit)),
        [point for result, point in points.items() if result not in named],
        "log" if max(costs.values()) / min(costs.values()) > 20 else "from zero",
    )
    yield ReportFigure("cost", title, caption, chart)


def _cascades(
    panel_metrics: Sequence[MetricRow], cost_metric: str, scale: float
) -> dict[str, list[LineChartPoint]]:
    """Return a line of accuracy against cost for each of the best few cascades, by legend text.

    In a cascade, a cheap judge passes the items that it is least sure of to a strong judge. Along a
    line, the share of items that are passed on grows. The best cascades are those that are most
    accurate at half the cost of using the strong judge for every item. `cost_metric` is "cost" (in
    dollars) or "seconds", and its values are multiplied by `scale` for the x axis.
    """
    curves: dict[SliceKey, dict[str, list[float]]] = {}
    for row in panel_metrics:
        if row.slice.name == "cascade" and row.x is not None and row.estimate.value is not None:
            curves.setdefault(row.slice, {}).setdefault(row.metric, []).append(row.estimate.value)
    found = []
    for key, curve in curves.items():
        spent, accuracy = curve.get(f"cascade_{cost_metric}"), curve["cascade_accuracy"]
        if spent and spent[0] < (strong_cost := spent[-1] - spent[0]):
            line = [
                LineChartPoint(scale * x, 100 * y) for x, y in zip(spent, accuracy, strict=True)
            ]
            at_half_cost = np.interp(strong_cost / 2, spent, accuracy)
            found.append((-at_half_cost, ", then ".join(key.values), line))
    return {title: line for _, title, line in sorted(found)[:_MOST_CASCADES]}


def _values(results: Sequence[CellResult], metric: str) -> dict[CellResult, float]:
    """Return a metric's value in each cell where it is defined."""
    return {result: estimate.value for result in results if (estimate := result.defined(metric))}


def _point(x: float, estimate: EstimateWithInterval, scale: float) -> LineChartPoint:
    return LineChartPoint(x, scale * estimate.value, scale * estimate.low, scale * estimate.high)


def _points(curve: Mapping[float, EstimateWithInterval], scale: float = 1) -> list[LineChartPoint]:
    return [_point(x, estimate, scale) for x, estimate in curve.items()]


def _note_on_omitted(shown: int, total: int) -> str:
    return f" The chart shows the first {shown} of {total} judges." if shown < total else ""
