"""This module draws the systems' values, their possible ranks, and whom each judge favours."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalcluster.analysis.systems import LabelCoverage
from evalcluster.reporting.formatting import display_names
from evalcluster.reporting.html import charts
from evalcluster.reporting.html.figures.base import (
    ReportFigure,
    axis_title,
    box_text,
    scaled,
)
from evalcluster.reporting.systems.standings import StandingsText

_MOST_SYSTEMS = 30
_MOST_JUDGES = 8
#: A heatmap's box has its full colour at this share of the scale.
_STRONG_FAVOUR = 0.15


def system_figures(text: StandingsText) -> list[ReportFigure]:
    names = list(text.standings.systems.ranks)[:_MOST_SYSTEMS]
    return [figure for draw in (_values, _ranks, _favour) for figure in draw(text, names)]


def _values(text: StandingsText, names: Sequence[str]) -> Iterator[ReportFigure]:
    systems, alone = text.standings.systems, f"by {text.judge} alone"
    is_random, is_on_one_axis = systems.coverage is LabelCoverage.RANDOM, systems.rows.shares_scale
    has_labels = systems.is_corrected or is_on_one_axis
    shown = {
        "corrected": systems.corrected.values if is_random else {},
        alone: systems.by_judge.values if is_on_one_axis or not systems.is_corrected else {},
        "by the labels alone": systems.by_labels.values if has_labels else {},
    }
    series = {
        label: [scaled(values.get(name), systems.best_unit) for name in names]
        for label, values in shown.items()
    }
    caption = "Further right is better. Each bar is a 95% interval."
    if shown[alone]:
        caption += " The judge's own bars do not allow for its errors, so they can miss the truth."
    if len(names) < len(systems.ranks):
        caption += f" The charts show the first {len(names)} of {len(systems.ranks)} systems."
    axis = axis_title(text.measure, systems.best_unit)
    title = f"Each system's {text.measure}"
    yield ReportFigure("systems", title, caption, charts.dots(names, series, axis, {}))


def _ranks(text: StandingsText, names: Sequence[str]) -> Iterator[ReportFigure]:
    systems = text.standings.systems
    if len(names) < 3:
        return
    ranks = map(systems.ranks.__getitem__, names)
    series = {"": [(value, best, worst) if value else None for value, best, worst in ranks]}
    caption = (
        "Rank 1 is the best. Each bar covers the ranks that cannot be ruled out, and very likely "
        "(95%) every system's true rank lies on its bar."
    )
    if not systems.is_corrected:
        caption = (
            f"Rank 1 is the best. Each bar covers the ranks that {text.judge} might give on other "
            "prompts. The true rank can lie elsewhere."
        )
    chart = charts.dots(names, series, "rank", {}, is_count=True)
    yield ReportFigure("system_ranks", "The ranks that cannot be ruled out", caption, chart)


def _favour(text: StandingsText, names: Sequence[str]) -> Iterator[ReportFigure]:
    cells = [text.standings.judge, *text.standings.others]
    judges = {
        str(name): one.systems
        for one, name in list(display_names(cells).items())[:_MOST_JUDGES]
        if one.systems and one.systems.favour
    }
    if not judges:
        return
    shades = np.zeros((len(names), len(judges)))
    texts = np.full(shades.shape, "", dtype=object)
    for column, systems in enumerate(judges.values()):
        low, high = systems.rows.label_bounds
        for row, name in enumerate(names):
            if excess := systems.favour.get(name):
                value, is_sure = excess.estimate.value, not excess.adjusted.includes_zero
                shades[row, column] = is_sure * value / (_STRONG_FAVOUR * (high - low))
                texts[row, column] = box_text(value, systems.label_unit.of_difference)
    unit = "percentage points" if text.standings.systems.label_unit.out_of_100 else "points"
    yield ReportFigure(
        "system_favour",
        "Whom each judge favours",
        f"Each box says by how many {unit} a judge is more generous to a system than to the "
        "others, compared with the labels. Blue is more generous and orange is harsher. A box with "
        "no colour could be chance. A judge that errs at random narrows every gap, and so is more "
        "generous to the weaker systems.",
        charts.heatmap(names, list(judges), shades, texts.tolist()),
    )
