"""Pictures with a line or a point for each of a few judges."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalcluster.analysis.results import MetricRow
from evalcluster.metrics.cell import ALL
from evalcluster.reporting.html import charts
from evalcluster.reporting.html.charts import MOST_SERIES, LinePoint
from evalcluster.reporting.html.figures.base import ReportFigure, interval_of
from evalcluster.reporting.html.view import HEADLINES, BenchmarkView

_MOST_INSPECTED = 6
_MOST_CASCADES = 2
_MOST_CALIBRATED = 3
_FEWEST_IN_A_BIN = 5


def attention(view: BenchmarkView) -> Iterator[ReportFigure]:
    curves = {
        "passage, answering": ("context_attention_generation", ALL),
        "passage, judging": ("context_attention_evaluation", ALL),
        "answer, right verdicts": ("candidate_attention", "verdict=right"),
        "answer, wrong verdicts": ("candidate_attention", "verdict=wrong"),
    }
    inspected = [outcome for outcome in view.ranked if outcome.curve("candidate_attention")]
    for number, outcome in enumerate(inspected[:_MOST_INSPECTED], 1):
        series = {
            name: _curve(rows, 100) for name, of in curves.items() if (rows := outcome.curve(*of))
        }
        ratio = outcome.figures()["context_attention_ratio"]
        times = (
            " The passage gets {value:.2f} [{low:.2f}, {high:.2f}] times as much when answering."
        )
        yield ReportFigure(
            f"attention_{number}",
            f"Where {view.name(outcome)} looks",
            "The share of its last prompt token's attention that goes to the passage, and to the "
            f"answer that it judges.{times.format(**ratio) if ratio['value'] is not None else ''}",
            charts.lines(series, {}, ("layer", "attention, out of 100"), x_scale="count"),
        )


def best_of_n(view: BenchmarkView) -> Iterator[ReportFigure]:
    pickers = [o for o in view.finished if o.figures().get("recovery", {}).get("value") is not None]
    if not pickers:
        return
    pickers.sort(key=lambda outcome: -outcome.figures()["recovery"]["value"])
    ends = {"the best candidate": "best_value", "a random one": "random_value"}
    guides = {name: _curve(pickers[0].curve(metric)) for name, metric in ends.items()}
    # Those that chose among other candidates have other ends, and would not be read rightly.
    alike = [
        o
        for o in pickers
        if np.allclose(*(x.figures()["best_value"]["value"] for x in (o, pickers[0])))
    ]
    series = {str(view.name(o)): _curve(o.curve("pick_value")) for o in alike[:MOST_SERIES]}
    many = len(guides["a random one"]) > 8
    yield ReportFigure(
        "best_of_n",
        "Best of N",
        "The mean label of the candidate that a judge picks, as it is given more to choose from."
        + _only(len(series), len(pickers)),
        charts.lines(
            series,
            guides,
            ("candidates", "mean label of the pick"),
            x_scale="log" if many else "count",
        ),
    )


def calibration(view: BenchmarkView) -> Iterator[ReportFigure]:
    series: dict[str, list[LinePoint]] = {}
    for outcome in view.ranked:
        bins = zip(
            *map(outcome.curve, ("calibration_confidence", "calibration_accuracy")), strict=True
        )
        points = [
            LinePoint(100 * sure["value"], *interval)
            for sure, right in bins
            if right["n"] >= _FEWEST_IN_A_BIN and (interval := interval_of(right))
        ]
        series |= {str(view.name(outcome)): points} if points else {}
    if shown := dict(list(series.items())[:_MOST_CALIBRATED]):
        least = min(50, *(point.x for points in shown.values() for point in points))
        guide = {"as right as it is sure": [LinePoint(least, least), LinePoint(100, 100)]}
        yield ReportFigure(
            "calibration",
            "Calibration",
            f"Below the line, a judge is surer than it should be. Bins of under {_FEWEST_IN_A_BIN} "
            f"verdicts are left out.{_only(len(shown), len(series))}",
            charts.lines(shown, guide, ("confidence in its verdict", "accuracy")),
        )


def cost(view: BenchmarkView) -> Iterator[ReportFigure]:
    """In dollars where every judge that was run has a price, and else in time."""
    timed = [o for o in view.ranked if o.figures()["seconds"]["value"]]
    priced = [o for o in view.ranked if o.figures()["cost"]["value"]]
    amount, times, axis = ("seconds", 1, "seconds for an item")
    if len(priced) >= max(len(timed), 2):
        timed, (amount, times, axis) = priced, ("cost", 1000, "dollars for 1,000 items")
    if len(timed) < 2 or not view.ranking:
        return
    points = {
        o: LinePoint(times * o.rows.orders * o.figures()[amount]["value"], *interval)
        for o in timed
        if (interval := interval_of(o.headline))
    }
    # From the best down, each that is cheaper than all the better ones.
    frontier = [o for n, o in enumerate(timed) if all(points[o].x < points[b].x for b in timed[:n])]
    named = (frontier if len(timed) > MOST_SERIES else timed)[:MOST_SERIES]
    cascades = _cascades(view.section.across, amount, times)
    spread = max(p.x for p in points.values()) / min(p.x for p in points.values())
    yield ReportFigure(
        "cost",
        f"Quality against {'cost' if amount == 'cost' else 'time'}",
        "Up and to the left is better."
        + " The named judges are the best at their cost." * (len(named) < len(timed))
        + " Along a cascade's line, more and more of the least sure items go to the second judge."
        * bool(cascades),
        charts.lines(
            {str(view.name(o)): [points[o]] for o in named},
            cascades,
            (axis, HEADLINES[view.ranking.metric]),
            [point for o, point in points.items() if o not in named],
            "log" if spread > 20 else "from zero",
        ),
    )


def _cascades(across: Sequence[MetricRow], amount: str, times: float) -> dict[str, list[LinePoint]]:
    """Those that are most accurate at half of the strong judge's cost."""
    curves: dict[str, dict[str, list[float]]] = {}
    for row in across:
        if row["slice"].startswith("cascade=") and row["x"] is not None:
            curves.setdefault(row["slice"], {}).setdefault(row["metric"], []).append(row["value"])
    found = []
    for name, curve in curves.items():
        spent, right = curve.get(f"cascade_{amount}"), curve["cascade_accuracy"]
        if spent and spent[0] < (strong := spent[-1] - spent[0]):
            line = [LinePoint(times * x, 100 * y) for x, y in zip(spent, right, strict=True)]
            title = name.removeprefix("cascade=").replace(">", ", then ")
            found.append((-np.interp(strong / 2, spent, right), title, line))
    return {title: line for _, title, line in sorted(found)[:_MOST_CASCADES]}


def _curve(rows: Sequence[MetricRow], times: float = 1) -> list[LinePoint]:
    return [
        LinePoint(row["x"], *(times * row[key] for key in ("value", "low", "high"))) for row in rows
    ]


def _only(shown: int, of: int) -> str:
    return f" It shows the first {shown} of {of} judges." if shown < of else ""
