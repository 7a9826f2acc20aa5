"""This module draws the HTML report's charts as SVG.

Text stays text, and is not turned into outlines, so the browser displays it in its own fonts. Sizes
are in points. A chart is laid out for a phone's width, and is scaled up on wider screens. For
colour-blind readers, series differ in marker shape as well as in colour, and the colours come from
the Okabe-Ito palette. A chart has its own light colours, which the page's style sheet replaces.
"""

import io
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Literal, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from evalcluster.metrics.stats.bootstrap import Floats
from evalcluster.reporting.html.chart_text import FONT_SIZE, fitted, width_of

#: A series is drawn in a colour and with a marker.
SeriesStyle = tuple[str, str]

# A phone that is 375 pixels wide shows a chart of this width at its full size.
_WIDTH, _LINE = 346, 13
_LABEL_ROOM, _HEADING_ROOM, _KEY_ROOM = 136, 120, 300
_NARROWEST_BOX = 34
_PAPER, _INK, _GREY, _GRID, _BLUE = "#ffffff", "#1c2430", "#6b7684", "#e6e9ed", "#0072b2"
#: Whatever has one of these colours gets a class, such as `fill-ink`, for report.css to recolour.
_THEMED = {_PAPER: "paper", _INK: "ink", _GREY: "quiet", _GRID: "rule", _BLUE: "blue"}
# A heatmap's colours are translucent, so that they suit a light or a dark page, and its text.
_ABOVE_ZERO, _BELOW_ZERO, _MOST_OPAQUE = "#0a7fd4", "#d55e00", 0.6
_STYLES = list(zip([_BLUE, "#d55e00", "#009e73", "#cc79a7", "#c98a00"], "osD^v", strict=True))
BLUE_DOT, ORANGE_SQUARE, GREY_CROSS = _STYLES[0], _STYLES[1], (_GREY, "x")
_DASHES = ["--", ":", "-."]
_METADATA = ("Creator", "Date", "Format", "Type")
_REDUNDANT = re.compile(
    r'(?<=<g) id="[^"]+"|font-family: [^;"]+;?| transform="rotate\(-0 [^"]+"|(?<=\.\d\d)\d+'
)
_COLOURED = re.compile(r"(fill|stroke): (#[0-9a-f]{6})")
MOST_SERIES = len(_STYLES)

_SETTINGS: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "evalcluster",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": FONT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.axisbelow": True,
    "grid.color": _GRID,
    "lines.linewidth": 1.4,
    "lines.markersize": 5,
    "legend.frameon": False,
    **dict.fromkeys(
        ["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], _INK
    ),
    **dict.fromkeys(["xtick.color", "ytick.color"], _GREY),
}


class LineChartPoint(NamedTuple):
    """A point of a line chart has a position, and may have an interval around its y value."""

    x: float
    y: float
    low: float | None = None
    high: float | None = None


@dataclass
class SvgChart:
    """An SVG chart holds a chart's SVG markup, and the width in points that it was laid out for."""

    width: float
    svg: str = ""


def dots(
    labels: Sequence[str],
    series: Mapping[str, Sequence[tuple[float, float, float] | None]],
    axis: str,
    marks: Mapping[str, float],
    styles: Sequence[SeriesStyle] = _STYLES,
    is_count: bool = False,
) -> SvgChart:
    """Draw a dot plot with a row for each label, and in it a dot and an interval for each series.

    Each series has one entry per label: (value, low, high), or None for no dot. A series with no
    dot is left out, and takes its style with it. `axis` is the title of the horizontal axis.
    `marks` gives the names and positions of vertical reference lines. `is_count` keeps the ticks
    on whole numbers.
    """
    shown = [(*one, style) for one, style in zip(series.items(), cycle(styles)) if any(one[1])]
    side_by_side = max(sum(v[n] is not None for v in series.values()) for n in range(len(labels)))
    rows = _Rows.of(labels, max(9 * side_by_side + 9, 48 / len(labels)))
    keys = [name for name in (*(name for name, *_ in shown), *marks) if name]
    # The axis's title ends where the axis does, and may start under the labels.
    axis = fitted([axis], _KEY_ROOM, 2)[0]
    margins = _ChartMargins(below=40 + _LINE * axis.count("\n"))
    with _drawn(rows.room, rows.edges[-1], keys, margins) as (axes, chart):
        for n, (name, found, (colour, marker)) in enumerate(shown):
            offset = 9 * (n - (len(shown) - 1) / 2) if side_by_side > 1 else 0
            placed = [(y + offset, *v) for y, v in zip(rows.middles, found, strict=True) if v]
            y, x, low, high = np.array(placed).T
            axes.hlines(y, low, high, color=colour)
            axes.plot(x, y, marker, color=colour, label=name or None)
        for (name, x), dashes in zip(marks.items(), cycle(_DASHES)):
            axes.axvline(x, color=_INK, linestyle=dashes, linewidth=1, label=name or None)
        rows.write(axes)
        fits = width_of(axis) < _WIDTH - rows.room
        axes.set_xlabel(axis, loc="center" if fits else "right")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=is_count, steps=[1, 2, 5, 10]))
        axes.spines.left.set_visible(False)
        axes.grid(axis="x")
    return chart


def lines(
    series: Mapping[str, Sequence[LineChartPoint]],
    guides: Mapping[str, Sequence[LineChartPoint]],
    axis_names: tuple[str, str],
    others: Sequence[LineChartPoint] = (),
    x_scale: Literal["linear", "from zero", "log", "count"] = "linear",
) -> SvgChart:
    """Draw a line chart with a coloured line for each of `series`.

    `guides` are named reference lines, such as that of perfect calibration, and are grey. `others`
    are grey dots, which the legend calls "other judges". `axis_names` are the titles of x and y.
    """
    keys = [*series, *guides]
    if others:
        keys.append("other judges")
    with _drawn(50, 200, keys) as (axes, chart):
        for (name, points), (colour, marker) in zip(series.items(), cycle(_STYLES)):
            x, y, low, high = np.array(points, dtype=float).T
            style = f"{marker}-" if len(points) > 1 else marker
            axes.plot(
                x, y, style, color=colour, label=name, zorder=3, markersize=5 if len(x) < 16 else 3
            )
            axes.vlines(x, low, high, color=colour, alpha=0.5)
        for (name, points), dashes in zip(guides.items(), cycle(_DASHES)):
            x, y, *_ = np.array(points, dtype=float).T
            axes.plot(x, y, dashes, color=_GREY, label=name)
        if others:
            x, y, *_ = np.array(others, dtype=float).T
            axes.plot(x, y, ".", color=_GREY, label="other judges")
        if x_scale == "log":
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(numticks=6))
            axes.xaxis.set_major_formatter("{x:,g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.xaxis.set_major_locator(
                MaxNLocator(6, integer=x_scale == "count", steps=[1, 2, 5, 10])
            )
        if x_scale == "from zero":
            axes.set_xlim(0, 1.08 * axes.get_xlim()[1])
        axes.set(xlabel=axis_names[0], ylabel=axis_names[1])
        axes.grid()
    return chart


def heatmap(
    labels: Sequence[str], columns: Sequence[str], shades: Floats, texts: Sequence[Sequence[str]]
) -> SvgChart:
    """Draw a grid of shaded boxes, whose rows are named by `labels` and columns by `columns`.

    `shades` and `texts` give each box's colour and text, by row and column. Shades run from -1,
    which is orange, to 1, which is blue. A box whose shade is 0 or NaN has no colour.
    """
    rows, columns = _Rows.of(labels, 20), fitted(columns, _HEADING_ROOM, 1)
    slanted = [0.72 * (width_of(c) + _LINE * (c.count("\n") + 1)) for c in columns]
    narrowest = max(_NARROWEST_BOX, 1.42 * _LINE * (max(c.count("\n") for c in columns) + 1))
    across = max(narrowest, min(56, (_WIDTH - rows.room - slanted[-1]) / (len(columns) - 0.5)))
    beyond = max(2, *(reach - across * (n + 0.5) for n, reach in enumerate(slanted[::-1])))
    width = max(_WIDTH, rows.room + across * len(columns) + beyond)
    margins = _ChartMargins(width, max(slanted) + 6, 4, width - rows.room - across * len(columns))
    shades = np.nan_to_num(shades).clip(-1, 1)
    colours = to_rgba_array(np.where(shades.ravel() > 0, _ABOVE_ZERO, _BELOW_ZERO).tolist())
    colours[:, 3] = _MOST_OPAQUE * np.abs(shades.ravel())
    with _drawn(rows.room, rows.edges[-1], [], margins) as (axes, chart):
        boxes = np.arange(len(columns) + 1), rows.edges, colours.reshape(*shades.shape, 4)
        axes.pcolormesh(*boxes, edgecolors=_GRID, linewidth=0.6)
        for row, column in np.ndindex(shades.shape):
            x, y = column + 0.5, float(rows.middles[row])
            axes.text(x, y, texts[row][column], ha="center", va="center_baseline")
        rows.write(axes)
        axes.xaxis.tick_top()
        turned: dict[str, Any] = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
        axes.set_xticks(np.arange(len(columns)) + 0.5, columns, **turned)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return chart


class _Rows(NamedTuple):
    """These are the labelled rows of a chart. Each is as tall as its own label needs."""

    labels: list[str]
    #: The rows lie between these distances from the top of the plot area, in points.
    edges: Floats

    @classmethod
    def of(cls, labels: Sequence[str], least_height: float) -> "_Rows":
        labels = fitted(labels, _LABEL_ROOM, 3)
        heights = [max(least_height, _LINE * (label.count("\n") + 1) + 7) for label in labels]
        return cls(labels, np.cumsum([0.0, *heights]))

    @property
    def room(self) -> float:
        return 10 + max(map(width_of, self.labels))

    @property
    def middles(self) -> Floats:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def write(self, axes: Axes) -> None:
        """Write the labels line by line, so that the browser aligns them and not Matplotlib."""
        places, texts = [], []
        for middle, label in zip(self.middles, self.labels, strict=True):
            lines = label.split("\n")
            places += [middle + _LINE * (n - (len(lines) - 1) / 2) for n in range(len(lines))]
            texts += lines
        axes.set_yticks(places, texts)
        axes.set_ylim(self.edges[-1], 0)
        axes.tick_params(axis="y", length=0)


class _ChartMargins(NamedTuple):
    """Chart margins hold a chart's total width and the space around its plot area, in points."""

    width: float = _WIDTH
    above: float = 6
    below: float = 40
    right: float = 14


@contextmanager
def _drawn(
    left: float, height: float, keys: Sequence[str], margins: _ChartMargins | None = None
) -> Iterator[tuple[Axes, SvgChart]]:
    """Yield Matplotlib axes to draw on, and an `SvgChart` that receives the drawing afterwards.

    When the `with` block ends, a legend is added for the plotted lines whose labels are in `keys`,
    and the figure is saved as SVG in the chart's `svg` field. `left` is the left margin and
    `height` is the plot area's height, in points.
    """
    width, above, below, right = margins or _ChartMargins()
    columns = 2 if all(width_of(key) <= _KEY_ROOM / 2 - 24 for key in keys) else 1
    names = dict(zip(keys, fitted(keys, _KEY_ROOM, 2), strict=True))
    if keys:
        wrapped = sum(name.count("\n") for name in names.values())
        below += (math.ceil(len(keys) / columns) + wrapped) * (_LINE + 2) + 6
    whole, chart = above + height + below, SvgChart(width)
    with mpl.rc_context(mpl.rcParamsDefault), mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(width / 72, whole / 72))
        box = (left / width, below / whole, (width - left - right) / width, height / whole)
        axes = figure.add_axes(box)
        yield axes, chart
        if keys:
            handles = [line for line in axes.lines if str(line.get_label()) in keys]
            texts = [names[str(line.get_label())] for line in handles]
            spacing: dict[str, Any] = {"labelspacing": 0.35, "borderaxespad": 0, "columnspacing": 1}
            figure.legend(handles, texts, loc="lower left", ncols=columns, **spacing)
        figure.savefig(text := io.StringIO(), format="svg", metadata=dict.fromkeys(_METADATA))
    chart.svg = _compact(text.getvalue())


def _compact(svg: str) -> str:
    """Return an SVG without its needless markup, since one report may embed a hundred charts.

    Only the tags are changed, and never the text that the chart displays. They also get the classes
    by which the page recolours them.
    """

    def tag(found: re.Match[str]) -> str:
        text = " ".join(_REDUNDANT.sub("", found[0]).split())
        themed = (f"{part}-{_THEMED[c]}" for part, c in _COLOURED.findall(text) if c in _THEMED)
        classes = " ".join(themed)
        return text.replace(" style=", f' class="{classes}" style=') if classes else text

    body = re.sub(r"<[^>]+>(?:\s+(?=<))?", tag, svg.partition("<svg")[2].partition(">")[2])
    size = re.findall(
        r'(?:width|height|viewBox|xmlns(?::xlink)?)="[^"]+"', svg[: svg.index("<defs")]
    )
    fonts = ", ".join([*_SETTINGS["font.sans-serif"], "sans-serif"])
    return f'<svg {" ".join(size)} font-family="{fonts}">{body}'
