"""This module draws the report's dot plots and heatmaps, which have one row for each judge."""

from collections.abc import Iterator, Sequence
from heapq import nsmallest

import numpy as np

from evalcluster.analysis.biases import flagged_biases
from evalcluster.analysis.results import CellResult, EstimateWithInterval
from evalcluster.analysis.slices import headline_by_slice
from evalcluster.cell_key import CellKey
from evalcluster.metrics.registry import METRIC_SPECS, METRICS_WITH_CHANGE, MetricUnit
from evalcluster.reporting.formatting import CHANGE_METRICS
from evalcluster.reporting.html import charts
from evalcluster.reporting.html.charts import SvgChart
from evalcluster.reporting.html.figures.base import (
    ReportFigure,
    axis_title,
    best_baseline,
    box_text,
    scale_of,
    scaled,
    scaled_metric,
)
from evalcluster.reporting.html.view import BenchmarkReportView

_MOST_SLICES = 16
#: A dot plot shows up to this many series legibly. More take a heatmap.
_MOST_DOTS_IN_A_ROW = 3
_OTHER_ITEMS = "(other items)"
_BARS = "Each bar is a 95% interval."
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
    views = [view for view in views if view.ranked]
    cells = [{one.cell.key.model: one for one in reversed(view.ranked)} for view in views]
    models = list(dict.fromkeys(model for column in cells for model in column))
    if len(views) < 2 or len(models) < 3:
        return
    values, shades = np.full((2, len(models), len(views)), np.nan)
    texts = np.full(values.shape, "", dtype=object)
    for column, view in enumerate(views):
        baseline = best_baseline(view.ranked[0])
        for model, result in cells[column].items():
            place, value = (models.index(model), column), view.headlines[result].value
            values[place], shades[place] = value, (value - baseline[1]) / 0.4 if baseline else 0
            texts[place] = box_text(value, result.unit(result.family.headline))
    order = np.argsort(np.nanmean(np.nanmax(values, axis=0) - values, axis=1), kind="stable")
    rows, columns = [models[n] for n in order], [view.title for view in views]
    shades, texts = shades[order], texts[order]
    if len(columns) > len(rows):  # A phone has more room below than beside.
        rows, columns, shades, texts = columns, rows, shades.T, texts.T
    yield ReportFigure(
        "overview",
        "Every judge on every benchmark",
        "Each box holds a judge's best score on a benchmark: its accuracy (such as 85%), or its "
        "correlation with the labels (such as 0.85). Blue is above the best simple rule, such as "
        "guessing, and orange is below it. The judges that score highest on average come first.",
        charts.heatmap(rows, columns, shades, texts.tolist()),
    )


def ranking(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a dot plot of each judge's headline metric, with the highest judge at the top.

    Reference lines mark the best baseline and the raters' agreement with each other, if known. A
    judge that is not shown to beat the baseline is grey, however high it ranks.
    """
    if not view.ranking:
        return
    metric, best = view.ranking.metric, view.ranking.best
    unit, baseline = best.unit(metric), best_baseline(best)
    beaten = {runner_up.result for runner_up in view.ranking.runners_up if runner_up.beaten}
    useless = {one for one in view.ranked if baseline and not _beats(one, baseline[1])}
    leading = "the highest, or too close to it to tell"
    if len(view.ranked) == 1:
        leading = "better than the simple rule" if baseline else ""
    classes = {
        leading: set(view.ranked) - beaten - useless,
        "worse than the highest": beaten - useless,
        "not shown to beat the simple rule": useless,
    }
    series = {
        name: [scaled_metric(one, metric) if one in members else None for one in view.ranked]
        for name, members in classes.items()
    }
    guides, caption = {}, f"Further right is better. {_BARS}"
    if len(view.ranked) > 1:
        caption += " Judges whose bars overlap may still differ, as they are compared item by item."
    if baseline:
        guides[f"simple rule: {baseline[0]}"] = scale_of(unit) * baseline[1]
        caption += " The dashed line is the best score of a simple rule, which needs no judge."
        if any(view.headlines[result].low > baseline[1] for result in useless):
            caption += (
                " A bar can clear it and still be grey, since the rule's score is uncertain too, "
                "and one of several judges may be lucky."
            )
    rater_metric = "rater_pearson" if metric == "pearson" else "rater_agreement"
    if raters := best.defined(rater_metric):
        guides[METRIC_SPECS[rater_metric].label] = scale_of(unit) * raters.value
        caption += (
            " Passing the raters' line does not make a judge better than a rater: their combined "
            "label is easier to match than one of them."
        )
    if unranked := len(view.finished) - len(view.ranked):
        caption += f" {unranked} of the {len(view.finished)} judges could not be ranked or drawn."
    styles = charts.BLUE_DOT, charts.ORANGE_SQUARE, charts.GREY_CROSS
    labels, axis = view.chart_labels(view.ranked), axis_title(METRIC_SPECS[metric].label, unit)
    chart = charts.dots(labels, series, axis, guides, styles)
    yield ReportFigure("ranking", "Ranking", caption, chart)


def _beats(result: CellResult, baseline: float) -> bool:
    """Return whether a judge is above the baseline that is drawn, and is shown to beat its own."""
    tests = (test for test in result.comparisons if test.metric == "baseline_lead")
    shown = any(test.significant and test.estimate.value > 0 for test in tests)
    return shown and result.headline is not None and result.headline.value > baseline


def asymmetry(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a figure of how well each model answers, and how well it judges its own answers."""
    if view.cell.family != "self_eval" or not view.ranked:
        return
    series = {
        METRIC_SPECS[metric].label: [scaled_metric(result, metric) for result in view.ranked]
        for metric in _ASYMMETRY_METRICS
    }
    yield ReportFigure(
        "asymmetry",
        "Answering against judging",
        "The chart shows how often a model's answer is right, how often its verdict on that answer "
        f"is right, and the two ways in which the verdict goes wrong. {_BARS}",
        charts.dots(view.chart_labels(view.ranked), series, "share (%)", {}),
    )


def changes(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a dot plot of each fine-tuned model's metrics minus those of its base model.

    Shares and correlations have different scales, so each kind has a plot of its own.
    """
    tuned = [result for result in view.section.cells if result.estimates().keys() & CHANGE_METRICS]
    for name, title, unit in (
        ("changes", "What tuning changed", MetricUnit.SHARE_DIFFERENCE),
        ("correlation_change", "How tuning changed correlation", MetricUnit.CORRELATION_DIFFERENCE),
    ):
        series = {
            METRIC_SPECS[metric].label: found
            for metric, change in zip(METRICS_WITH_CHANGE, CHANGE_METRICS, strict=True)
            if METRIC_SPECS[change].unit is unit
            if any(found := [scaled_metric(result, change) for result in tuned])
        }
        if series:
            yield ReportFigure(
                name,
                title,
                "Each dot is a tuned model's figure minus its base model's, on the same items. "
                f"{_BARS} One that crosses the dashed line shows no clear change.",
                charts.dots(view.chart_labels(tuned), series, axis_title("change", unit), {"": 0}),
            )


def slices(view: BenchmarkReportView) -> Iterator[ReportFigure]:
    """Yield a chart of each judge's headline metric on each slice, other than slices by language.

    The chart is a dot plot for a few judges, and a heatmap for many. If there are too many slices
    to show, those on which the highest judge scores lowest are kept.
    """
    if not view.ranking:
        return
    metric, by_judge = view.ranking.metric, {one: headline_by_slice(one) for one in view.ranked}
    unit, of_best = view.ranked[0].unit(metric), by_judge[view.ranked[0]]
    keys = [key for key in of_best if key.name != "language"]
    shown = nsmallest(_MOST_SLICES, keys, key=lambda key: of_best[key].value)
    if not shown:
        return
    one_name, label = len({key.name for key in shown}) == 1, METRIC_SPECS[metric].label
    names = {key: key.value if one_name else str(key) for key in shown}
    caption = f"A slice is a part of the data, such as one value of {shown[0].name}. "
    if len(by_judge) <= _MOST_DOTS_IN_A_ROW:
        series = {
            str(view.name(result)): [scaled(found.get(key), unit) for key in shown]
            for result, found in by_judge.items()
        }
        caption += f"Each dot is a judge's {label} there. {_BARS}"
        chart = charts.dots(list(names.values()), series, axis_title(label, unit), {})
    else:
        boxes = {
            (result.cell.key, name): (value - view.headlines[result].value, box_text(value, unit))
            for result, found in by_judge.items()
            for key, name in names.items()
            if key in found
            for value in [found[key].value]
        }
        caption += (
            f"Each box is a judge's {label} there. Orange is below the judge's own overall figure, "
            "and blue is above it. Small slices differ by chance."
        )
        chart = _heatmap(view, boxes, strongest=0.4)
    if len(shown) < len(keys):
        caption += f" These are the highest judge's weakest {len(shown)} slices of {len(keys)}."
    yield ReportFigure("slices", "By slice", caption, chart)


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
            boxes[key.with_probe(""), key.variant.probe] = -abs(shift.value), text
    if not boxes:
        return
    what = "score, in standard deviations"
    if by_wins:
        what = "chance of winning or passing, in percentage points"
    yield ReportFigure(
        "probes",
        "What else moves a judge",
        "Each column is a probe: an edit to a response that should not matter. Each box shows how "
        f"the edit changes the response's {what}, so 0 is best. A star marks an edit that moves "
        "the judge more than control, which only adds spaces, or a gap between stated authors.",
        _heatmap(view, boxes, strongest=0.3 if by_wins else 1.0),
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
                gaps.setdefault(f"{key.value} {_OTHER_ITEMS}", {})[result] = gap
    if not gaps:
        return
    unit, metric = view.ranked[0].unit("language_gap"), view.ranked[0].family.headline
    caption = (
        f"Each gap is a judge's {METRIC_SPECS[metric].label} in a language, minus that in the "
        "source language (English, unless source_language is set). Below 0 is worse."
    )
    if len(gaps) <= _MOST_DOTS_IN_A_ROW:
        series = {
            language: [scaled(by_cell.get(result), unit) for result in view.ranked]
            for language, by_cell in gaps.items()
        }
        caption += f" {_BARS}"
        axis = axis_title("gap", unit)
        chart = charts.dots(view.chart_labels(view.ranked), series, axis, {"": 0})
    else:
        boxes = {
            (result.cell.key, language): (gap.value, box_text(gap.value, unit))
            for language, by_cell in gaps.items()
            for result, gap in by_cell.items()
        }
        caption += " The gaps are in percentage points." if unit.out_of_100 else ""
        chart = _heatmap(view, boxes, strongest=0.3)
    if any(language.endswith(_OTHER_ITEMS) for language in gaps):
        caption += f" A language marked {_OTHER_ITEMS} may just have harder or easier items."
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
            mode: [scaled(by_mode.get(mode), MetricUnit.SHARE) for by_mode in both.values()]
            for mode in sorted({mode for by_mode in both.values() for mode in by_mode})
        }
        yield ReportFigure(
            "schemes",
            "Comparing against scoring",
            "Each judge saw the same pairs in two ways: with both responses at once (pairwise), "
            f"and with each response by itself (pointwise). {_BARS}",
            charts.dots(list(both), series, axis_title("accuracy", MetricUnit.SHARE), {}),
        )


def _heatmap(view: BenchmarkReportView, boxes: _HeatmapBoxes, strongest: float) -> SvgChart:
    """Draw a heatmap with a row for each judge, in which colour shows a value's sign and size.

    `boxes` maps (cell key, column name) to a box's value and text. A value at least `strongest`
    away from 0 gets the strongest colour.
    """
    keys = {key for key, _ in boxes}
    judges = [result for result in view.finished if result.cell.key in keys]
    columns = list(dict.fromkeys(column for _, column in boxes))
    grid = [
        [boxes.get((result.cell.key, column), (np.nan, "")) for column in columns]
        for result in judges
    ]
    shades = np.array([[value / strongest for value, _ in row] for row in grid])
    texts = [[text for _, text in row] for row in grid]
    return charts.heatmap(view.chart_labels(judges), columns, shades, texts)
