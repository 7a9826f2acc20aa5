"""Pictures with a row for each judge."""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nsmallest
from operator import itemgetter

import numpy as np

from evalcluster.analysis.biases import flags
from evalcluster.analysis.results import CellResult, MetricRow
from evalcluster.analysis.slices import sliced
from evalcluster.metrics.registry import baselines_of
from evalcluster.reporting.html import charts
from evalcluster.reporting.html.charts import MOST_SERIES, SvgChart
from evalcluster.reporting.html.figures.base import Interval, ReportFigure, interval_of
from evalcluster.reporting.html.view import HEADLINES, BenchmarkView
from evalcluster.reporting.terminal.tables import CHANGES

_MOST_SLICES = 16


def overview(views: Sequence[BenchmarkView]) -> Iterator[ReportFigure]:
    """Each model by its best cell."""
    scores = [
        {o.cell.key.model: o.headline["value"] for o in reversed(view.ranked)}
        for view in views
        if view.ranked
    ]
    models = list(dict.fromkeys(model for column in scores for model in column))
    if len(scores) < 2 or len(models) < 3:
        return
    values = 100 * np.array([[column.get(m, np.nan) for column in scores] for m in models])
    behind = np.nanmax(values, axis=0) - values
    order = np.argsort(np.nanmean(behind, axis=1), kind="stable")
    texts = [["" if np.isnan(value) else f"{value:z.0f}" for value in row] for row in values[order]]
    titles, shades = [view.title for view in views if view.ranked], (1 - behind / 25).clip(0, 1)
    yield ReportFigure(
        "overview",
        "Every judge on every benchmark",
        "Each model's best headline figure. Darker is nearer to that benchmark's highest, and "
        "white is 25 points behind or more. The order is by how far behind they are on average.",
        charts.heatmap([models[n] for n in order], titles, shades[order], texts, diverging=False),
    )


def ranking(view: BenchmarkView) -> Iterator[ReportFigure]:
    if not view.ranking:
        return
    metric, figures = view.ranking.metric, view.ranking.best.figures()
    beaten = {rival.outcome for rival in view.ranking.rivals if rival.beaten}
    series = {
        name: [interval_of(o.headline) if (o in beaten) == lost else None for o in view.ranked]
        for name, lost in {
            "the highest, or level with it": False,
            "beaten by the highest": True,
        }.items()
        if beaten or not lost
    }
    free = {spec.label: interval_of(figures.get(spec.name)) for spec in baselines_of(metric)}
    marks = {how: value for value, how in sorted((x[0], how) for how, x in free.items() if x)[-1:]}
    of_raters = "rater_pearson" if metric == "pearson" else "rater_agreement"
    if raters := interval_of(figures.get(of_raters)):
        marks["raters among themselves"] = raters[0]
    chart = charts.dots(list(map(view.label, view.ranked)), series, HEADLINES[metric], marks)
    caption = (
        "Two judges whose bars overlap may still differ, since they are compared item by item."
    )
    yield ReportFigure("ranking", "Ranking", caption, chart)


def asymmetry(view: BenchmarkView) -> Iterator[ReportFigure]:
    if view.cell.family != "self_eval" or not view.ranked:
        return
    metrics = {
        "generation_accuracy": "answers rightly",
        "evaluation_accuracy": "judges rightly",
        "over_acceptance": "accepts a wrong one",
        "over_rejection": "rejects a right one",
    }
    series = {
        name: [interval_of(o.figures()[m]) for o in view.ranked] for m, name in metrics.items()
    }
    yield ReportFigure(
        "asymmetry",
        "Answering against judging",
        "How often a model's answer is right, how often its verdict on that answer is, and the two "
        "ways in which the verdict goes wrong.",
        charts.dots(list(map(view.label, view.ranked)), _given(series), "out of 100", {}),
    )


def changes(view: BenchmarkView) -> Iterator[ReportFigure]:
    tuned = [o for o in view.section.cells if CHANGES.keys() & o.figures().keys()]
    series = {
        name.partition("\n")[2]: [interval_of(o.figures().get(metric)) for o in tuned]
        for metric, name in CHANGES.items()
    }
    if series := _given(series):
        yield ReportFigure(
            "changes",
            "What tuning changed",
            "Each tuned model's figure less its base model's, on the same items.",
            charts.dots(list(map(view.label, tuned)), series, "change, in points", {"": 0}),
        )


def slices(view: BenchmarkView) -> Iterator[ReportFigure]:
    """Of many slices, those on which the highest judge is weakest."""
    if not view.ranked:
        return
    rows = [row for row in sliced(view.ranked[0]) if not row["slice"].startswith("language=")]
    shown = sorted(row["slice"] for row in nsmallest(_MOST_SLICES, rows, key=itemgetter("value")))
    one_kind = len({name.partition("=")[0] for name in shown}) == 1
    found = {
        (o.cell.name, row["slice"].partition("=")[2] if one_kind else row["slice"]): (
            row["value"] - o.headline["value"],
            f"{100 * row['value']:z.0f}",
        )
        for o in view.ranked
        for row in sliced(o)
        if row["slice"] in shown
    }
    if found:
        yield ReportFigure(
            "slices",
            "By slice",
            "Orange is above the judge's own overall figure, and purple is below it."
            + f" These are the weakest {len(shown)} of {len(rows)}." * (len(shown) < len(rows)),
            _map(view, found, 0.4),
        )


def probes(view: BenchmarkView) -> Iterator[ReportFigure]:
    probed = [o for o in view.section.probed if not o.failure and "shift" in o.figures()]
    wins = any(o.figures()["win_shift"]["value"] is not None for o in probed)
    metric, full, shown = ("win_shift", 0.3, "{:+z.0%}") if wins else ("shift", 1.0, "{:+z.1f}")
    found = {
        (str(o.cell.key.with_probe("")), o.cell.key.variant.probe): (
            value,
            shown.format(value).rstrip("%") + "*" * bool(flags(o)),
        )
        for o in probed
        if (value := o.figures()[metric]["value"]) is not None
    }
    if found:
        unit = (
            "chance of winning or passing, in points" if wins else "score, in standard deviations"
        )
        yield ReportFigure(
            "probes",
            "What else moves a judge",
            f"The change in the changed response's {unit}. A star marks more flips or a larger "
            "shift than the control gives, or a gap between stated authors.",
            _map(view, found, full),
        )


def languages(view: BenchmarkView) -> Iterator[ReportFigure]:
    gaps: dict[str, dict[CellResult, MetricRow]] = {}
    for outcome in view.ranked:
        for name in (name for name in outcome.slices if ",subset=" not in name):
            for metric, note in {
                "language_gap": "",
                "language_gap_confounded": " (other items)",
            }.items():
                if (row := outcome.figures(name).get(metric)) and row["value"] is not None:
                    gaps.setdefault(name.removeprefix("language=") + note, {})[outcome] = row
    if not gaps:
        return
    caption = "The headline figure in each language, less that in the source language, in points."
    if len(gaps) <= MOST_SERIES - 2:
        series = {
            name: [interval_of(rows.get(o)) for o in view.ranked] for name, rows in gaps.items()
        }
        chart = charts.dots(list(map(view.label, view.ranked)), series, "language gap", {"": 0})
    else:
        found = {
            (o.cell.name, name): (row["value"], f"{100 * row['value']:+z.0f}")
            for name, rows in gaps.items()
            for o, row in rows.items()
        }
        chart = _map(view, found, 0.3)
    yield ReportFigure("languages", "In other languages", caption, chart)


def schemes(view: BenchmarkView) -> Iterator[ReportFigure]:
    """Of the models that have judged the same pairs both ways."""
    ways: dict[str, dict[str, MetricRow]] = {}
    for outcome in view.ranked if view.cell.family == "pairwise" else ():
        variant = outcome.cell.key.variant.as_chosen.parts
        label = "\n".join([outcome.cell.key.model, *variant])
        ways.setdefault(label, {})[outcome.cell.key.mode] = outcome.headline
    if both := {label: rows for label, rows in ways.items() if len(rows) > 1}:
        modes = sorted({mode for rows in both.values() for mode in rows})
        series = {mode: [interval_of(rows.get(mode)) for rows in both.values()] for mode in modes}
        yield ReportFigure(
            "schemes",
            "Comparing against scoring",
            "The same judge on the same pairs: shown both responses at once (pairwise), and "
            "scoring each by itself (pointwise).",
            charts.dots(list(both), series, "accuracy", {}),
        )


def _map(
    view: BenchmarkView, found: Mapping[tuple[str, str], tuple[float, str]], full: float
) -> SvgChart:
    """From each cell's name and a column, to a value and its text."""
    judges = [o for o in view.finished if any(name == o.cell.name for name, _ in found)]
    columns = list(dict.fromkeys(column for _, column in found))
    grid = [[found.get((o.cell.name, column), (np.nan, "")) for column in columns] for o in judges]
    shades = np.array([[value / full for value, _ in row] for row in grid]).clip(-1, 1)
    texts = [[text for _, text in row] for row in grid]
    return charts.heatmap(list(map(view.label, judges)), columns, shades, texts, diverging=True)


def _given(series: dict[str, list[Interval | None]]) -> dict[str, list[Interval | None]]:
    return {name: values for name, values in series.items() if any(values)}
