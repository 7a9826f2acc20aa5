"""This module draws the report's dot plots and heatmaps, which have one row for each judge."""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nsmallest

import numpy as np

from evalcluster.analysis.biases import flagged_biases
from evalcluster.analysis.results import CellResult, EstimateWithInterval
from evalcluster.analysis.slices import headline_by_slice
from evalcluster.cell_key import CellKey
from evalcluster.metrics.registry import METRIC_SPECS, METRICS_WITH_CHANGE, baselines_of
from evalcluster.reporting.formatting import CHANGE_METRICS
from evalcluster.reporting.html import charts
from evalcluster.reporting.html.charts import MOST_SERIES, SvgChart
from evalcluster.reporting.html.figures.base import ReportFigure, ScaledEstimate, scaled
from evalcluster.reporting.html.view import BenchmarkReportView

_MOST_SLICES = 16
_ASYMMETRY_METRICS = (
    "generation_accuracy",
    "evaluation_accuracy",
    "over_acceptance",
    "over_rejection",
)

#: This mapping holds the value and the text of each box of a heatmap, by cell and column.
_HeatmapBoxes = dict[tuple[CellKey, str], tuple[float, str]]


def overview(views: Sequence[BenchmarkReportView]) -> Iterator[ReportFigure]:
    """Yield a heatmap of each model's headline metric on each benchmark, taken from its best cell.

    Nothing is yielded for fewer than two benchmarks or three models.
    """
    scores = [
        {one.cell.key.model: headline.value for one, headline in reversed(view.headlines.items())}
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
        "Each box holds a model's best score. A darker box is nearer to that benchmark's highest "
        "score, and a white box is 25 points behind or more. The models are ordered by how far "
        "behind they are on average.",
        charts.heatmap([models[n] for n in order], titles, shades[order], texts, diverging=False),
    )


def ranking(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a dot plot of each judge's headline metric, with the best judge at the top.

    Reference lines mark the best baseline and the raters' agreement with each other, if known.
    """
    if not view.ranking:
        return
    metric, best = view.ranking.metric, view.ranking.best
    beaten = {runner_up.result for runner_up in view.ranking.runners_up if runner_up.beaten}
    headlines = {result: scaled(headline) for result, headline in view.headlines.items()}
    series = {
        "the highest, or not shown to be worse": [
            None if result in beaten else headline for result, headline in headlines.items()
        ],
        "beaten by the highest": [
            headline if result in beaten else None for result, headline in headlines.items()
        ],
    }
    guides = {}
    if baselines := [
        (100 * estimate.value, spec.label)
        for spec in baselines_of(metric)
        if (estimate := best.defined(spec.name))
    ]:
        value, label = max(baselines)
        guides[label] = value
    rater_metric = "rater_pearson" if metric == "pearson" else "rater_agreement"
    if raters := best.defined(rater_metric):
        guides[METRIC_SPECS[rater_metric].label] = 100 * raters.value
    labels, axis = view.chart_labels(view.ranked), METRIC_SPECS[metric].label
    yield ReportFigure(
        "ranking",
        "Ranking",
        "Two judges whose bars overlap may still differ, since they are compared item by item.",
        charts.dots(labels, _without_empty(series), axis, guides),
    )


def asymmetry(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a figure of how well each model answers, and how well it judges its own answers."""
    if view.cell.family != "self_eval" or not view.ranked:
        return
    series = {
        METRIC_SPECS[metric].label: [scaled(result.defined(metric)) for result in view.ranked]
        for metric in _ASYMMETRY_METRICS
    }
    yield ReportFigure(
        "asymmetry",
        "Answering against judging",
        "The chart shows how often a model's answer is right, how often its verdict on that answer "
        "is right, and the two ways in which the verdict goes wrong.",
        charts.dots(view.chart_labels(view.ranked), _without_empty(series), "out of 100", {}),
    )


def changes(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a dot plot of each fine-tuned model's metrics minus those of its base model."""
    tuned = [result for result in view.section.cells if result.estimates().keys() & CHANGE_METRICS]
    series = {
        METRIC_SPECS[metric].heading: [scaled(result.defined(change)) for result in tuned]
        for metric, change in zip(METRICS_WITH_CHANGE, CHANGE_METRICS, strict=True)
    }
    if series := _without_empty(series):
        yield ReportFigure(
            "changes",
            "What tuning changed",
            "Each dot is a tuned model's figure minus its base model's, on the same items.",
            charts.dots(view.chart_labels(tuned), series, "change, in points", {"": 0}),
        )


def slices(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a heatmap of each judge's headline metric on each slice, other than slices by language.

    If there are too many slices to show, those on which the best judge scores lowest are kept.
    """
    if not view.ranked:
        return
    of_best = headline_by_slice(view.ranked[0])
    keys = [key for key in of_best if key.name != "language"]
    shown = nsmallest(_MOST_SLICES, keys, key=lambda key: of_best[key].value)
    one_name = len({key.name for key in shown}) == 1
    boxes: _HeatmapBoxes = {}
    for result, overall in view.headlines.items():
        for key, estimate in headline_by_slice(result).items():
            if key in shown:
                column, text = key.value if one_name else str(key), f"{100 * estimate.value:z.0f}"
                boxes[result.cell.key, column] = estimate.value - overall.value, text
    if not boxes:
        return
    caption = "Orange is above the judge's own overall figure, and purple is below it."
    if len(shown) < len(keys):
        caption += f" These are the highest judge's weakest {len(shown)} slices of {len(keys)}."
    yield ReportFigure("slices", "By slice", caption, _heatmap(view, boxes, darkest=0.4))


def probes(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a heatmap of how much each probe changes each judge's opinion of a response.

    It shows the change in the probed response's chance of winning or passing. If no judge gives
    such verdicts, it shows the change in the response's score instead.
    """
    probed = [one for one in view.section.probed if not one.failure and "shift" in one.estimates()]
    by_wins = any(result.defined("win_shift") for result in probed)
    boxes: _HeatmapBoxes = {}
    for result in probed:
        if shift := result.defined("win_shift" if by_wins else "shift"):
            text = f"{100 * shift.value:+z.0f}" if by_wins else f"{shift.value:+z.1f}"
            if flagged_biases(result):
                text += "*"
            key = result.cell.key
            boxes[key.with_probe(""), key.variant.probe] = shift.value, text
    if not boxes:
        return
    what = "chance of winning or passing, in points" if by_wins else "score, in standard deviations"
    yield ReportFigure(
        "probes",
        "What else moves a judge",
        f"Each box shows how a probe changes a response's {what}. A star marks more flips or a "
        "larger shift than the control gives, or a gap between stated authors.",
        _heatmap(view, boxes, darkest=0.3 if by_wins else 1.0),
    )


def languages(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a chart of each judge's headline metric in each language, minus the source language's.

    The source language is English by default. The chart is a dot plot for a few languages, and a
    heatmap for many.
    """
    gaps: dict[str, dict[CellResult, EstimateWithInterval]] = {}
    for result in view.ranked:
        for key in result.slices:
            if key.subset is not None:
                continue
            if gap := result.defined("language_gap", key):
                gaps.setdefault(key.value, {})[result] = gap
            if gap := result.defined("language_gap_confounded", key):
                gaps.setdefault(f"{key.value} (other items)", {})[result] = gap
    if not gaps:
        return
    if len(gaps) <= MOST_SERIES - 2:
        series = {
            language: [scaled(by_cell.get(result)) for result in view.ranked]
            for language, by_cell in gaps.items()
        }
        axis = METRIC_SPECS["language_gap"].label
        chart = charts.dots(view.chart_labels(view.ranked), series, axis, {"": 0})
    else:
        boxes = {
            (result.cell.key, language): (gap.value, f"{100 * gap.value:+z.0f}")
            for language, by_cell in gaps.items()
            for result, gap in by_cell.items()
        }
        chart = _heatmap(view, boxes, darkest=0.3)
    caption = "Each gap is a judge's score in a language minus its score in the source language."
    yield ReportFigure("languages", "In other languages", caption, chart)


def modes(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a dot plot of pairwise against pointwise accuracy, for models run in both modes."""
    if view.cell.family != "pairwise":
        return
    by_judge: dict[str, dict[str, EstimateWithInterval]] = {}
    for result, headline in view.headlines.items():
        key = result.cell.key
        label = "\n".join([key.model, *key.variant.as_chosen.parts])
        by_judge.setdefault(label, {})[key.mode] = headline
    if both := {label: by_mode for label, by_mode in by_judge.items() if len(by_mode) > 1}:
        series = {
            mode: [scaled(by_mode.get(mode)) for by_mode in both.values()]
            for mode in sorted({mode for by_mode in both.values() for mode in by_mode})
        }
        yield ReportFigure(
            "schemes",
            "Comparing against scoring",
            "Each judge saw the same pairs in two ways: with both responses at once (pairwise), "
            "and with each response by itself (pointwise).",
            charts.dots(list(both), series, METRIC_SPECS["accuracy"].label, {}),
        )


def _heatmap(view: BenchmarkReportView, boxes: _HeatmapBoxes, darkest: float) -> SvgChart:
    """Draw a heatmap with a row for each judge, in which colour shows a value's sign and size.

    `boxes` maps (cell key, column name) to a box's value and text. A value at least `darkest` away
    from 0 gets the strongest colour.
    """
    keys = {key for key, _ in boxes}
    judges = [result for result in view.finished if result.cell.key in keys]
    columns = list(dict.fromkeys(column for _, column in boxes))
    grid = [
        [boxes.get((result.cell.key, column), (np.nan, "")) for column in columns]
        for result in judges
    ]
    shades = np.array([[value / darkest for value, _ in row] for row in grid]).clip(-1, 1)
    texts = [[text for _, text in row] for row in grid]
    return charts.heatmap(view.chart_labels(judges), columns, shades, texts, diverging=True)


def _without_empty(
    series: Mapping[str, list[ScaledEstimate | None]],
) -> dict[str, list[ScaledEstimate | None]]:
    return {name: values for name, values in series.items() if any(values)}
