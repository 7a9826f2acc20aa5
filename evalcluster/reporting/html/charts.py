"""This module draws the HTML report's charts as SVG.

Text stays text, and is not turned into outlines, so the browser displays it in its own fonts. Sizes
are in points. A chart is laid out for a phone's width, and is scaled up on wider screens. For
colour-blind readers, series differ in marker shape as well as in colour, and the colours come from
the Okabe-Ito palette.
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
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from rich.cells import cell_len, chop_cells

from evalcluster.metrics.stats.bootstrap import Floats

_WIDTH, _FONT, _LINE, _LETTER = 360, 10, 13, 5.4
_LONGEST_LABEL, _LONGEST_KEY = 25, 54
_INK, _GREY = "#1c2430", "#6b7684"
_STYLES = list(zip(["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"], "osD^v", strict=True))
_DASHES = ["--", ":", "-."]
_METADATA = ("Creator", "Date", "Format", "Type")
_REDUNDANT = re.compile(
    r'(?<=<g) id="[^"]+"|font-family: [^;"]+;?| transform="rotate\(-0 [^"]+"|(?<=\.\d\d)\d+'
)
MOST_SERIES = len(_STYLES)

_SETTINGS: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "evalcluster",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": _FONT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ed",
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
) -> SvgChart:
    """Draw a dot plot with a row for each label, and in it a dot and an interval for each series.

    Each series has one entry per label: (value, low, high), or None for no dot. `axis` is the title
    of the horizontal axis. `marks` gives the names and positions of vertical reference lines.
    """
    labels = _distinct(labels, _LONGEST_LABEL)
    side_by_side = max(sum(v[n] is not None for v in series.values()) for n in range(len(labels)))
    lines = max(label.count("\n") + 1 for label in labels)
    step = max(lines * _LINE + 4, 9 * side_by_side + 8)
    keys = [name for name in (*series, *marks) if name]
    with _drawn(_room_for(labels), step * len(labels) + 6, keys) as (axes, chart):
        for n, ((name, found), (colour, marker)) in enumerate(zip(series.items(), cycle(_STYLES))):
            offset = (n - (len(series) - 1) / 2) * 9 / step if side_by_side > 1 else 0
            y, x, low, high = np.array([(row + offset, *v) for row, v in enumerate(found) if v]).T
            axes.hlines(y, low, high, color=colour)
            axes.plot(x, y, marker, color=colour, label=name or None)
        for (name, x), dashes in zip(marks.items(), cycle(_DASHES)):
            axes.axvline(x, color=_GREY, linestyle=dashes, linewidth=1, label=name or None)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=axis)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.tick_params(axis="y", length=0)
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
    with _drawn(46, 200, keys) as (axes, chart):
        for (name, points), (colour, marker) in zip(series.items(), cycle(_STYLES)):
            x, y, low, high = np.array(points, dtype=float).T
            style = f"{marker}-" if len(points) > 1 else marker
            axes.plot(
                x, y, style, color=colour, label=name, zorder=3, markersize=5 if len(x) < 16 else 3
            )
            axes.vlines(x, low, high, color=colour, alpha=0.4)
        for (name, points), dashes in zip(guides.items(), cycle(_DASHES)):
            x, y, *_ = np.array(points, dtype=float).T
            axes.plot(x, y, dashes, color=_GREY, label=name)
        if others:
            x, y, *_ = np.array(others, dtype=float).T
            axes.plot(x, y, ".", color="#9aa3ae", label="other judges")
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
    labels: Sequence[str],
    columns: Sequence[str],
    shades: Floats,
    texts: Sequence[Sequence[str]],
    diverging: bool,
) -> SvgChart:
    """Draw a grid of shaded boxes, whose rows are named by `labels` and columns by `columns`.

    `shades` and `texts` give each box's colour and text, by row and column. Shades run from 0 to 1,
    or from -1 to 1 if `diverging`. A box whose shade is NaN is white.
    """
    labels = _distinct(labels, _LONGEST_LABEL)
    columns = _distinct(columns, _LONGEST_LABEL)
    left, above = _room_for(labels), 0.72 * _room_for(columns) + 6
    step = max(label.count("\n") + 1 for label in labels) * _LINE + 5
    across = max(28, min(56, (_WIDTH - left - 30) / len(columns)))
    beyond = max(8, 0.72 * _room_for(columns[-1:]) - across / 2)
    colours = mpl.colormaps["PuOr_r" if diverging else "Blues"].with_extremes(bad="#ffffff")
    margins = _ChartMargins(left + across * len(columns) + beyond, above, below=6, right=beyond)
    with _drawn(left, step * len(labels), [], margins) as (axes, chart):
        scale = Normalize(-1.25, 1.25) if diverging else Normalize(0, 1.8)
        axes.pcolormesh(shades, cmap=colours, norm=scale, edgecolors="white", linewidth=1)
        for (row, column), shade in np.ndenumerate(shades):
            ink = "white" if diverging and abs(shade) > 0.75 else _INK
            place = {"ha": "center", "va": "center_baseline"}
            axes.text(column + 0.5, row + 0.5, texts[row][column], place, color=ink, size=_FONT - 1)
        axes.set_yticks(np.arange(len(labels)) + 0.5, labels)
        axes.xaxis.tick_top()
        slanted: dict[str, Any] = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
        axes.set_xticks(np.arange(len(columns)) + 0.5, columns, **slanted)
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return chart


class _ChartMargins(NamedTuple):
    """Chart margins hold a chart's total width and the space around its plot area, in points."""

    width: float = _WIDTH
    above: float = 6
    below: float = 38
    right: float = 14


@contextmanager
def _drawn(
    left: float, height: float, keys: Sequence[str], margins: _ChartMargins | None = None
) -> Iterator[tuple[Axes, SvgChart]]:
    """Yield Matplotlib axes to draw on, and an `SvgChart` that receives the drawing afterwards.

    When the `with` block ends, a legend is added for the plotted lines whose labels are in `keys`,
    and the figure is saved as SVG in the chart's `svg` field. `left` is the left margin and
    `height` is the plot area's height, in points. The space for text is estimated rather than
    measured, since the browser's fonts may differ from Matplotlib's.
    """
    width, above, below, right = margins or _ChartMargins()
    columns = 2 if all(cell_len(key) <= _LONGEST_KEY // 2 - 3 for key in keys) else 1
    wrapped = sum(key.count("\n") for key in _distinct(keys, _LONGEST_KEY))
    if keys:
        below += (math.ceil(len(keys) / columns) + wrapped) * (_LINE + 1) + 6
    whole, chart = above + height + below, SvgChart(width)
    with mpl.rc_context(mpl.rcParamsDefault), mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(width / 72, whole / 72))
        box = (left / width, below / whole, (width - left - right) / width, height / whole)
        axes = figure.add_axes(box)
        yield axes, chart
        if keys:
            handles = [line for line in axes.lines if str(line.get_label()) in keys]
            names = _distinct([str(line.get_label()) for line in handles], _LONGEST_KEY)
            figure.legend(handles, names, loc="lower left", ncols=columns, labelspacing=0.35)
        figure.savefig(text := io.StringIO(), format="svg", metadata=dict.fromkeys(_METADATA))
    chart.svg = _compact(text.getvalue())


def _compact(svg: str) -> str:
    """Return an SVG without its needless markup, since one report may embed a hundred charts.

    Only the tags are changed, and never the text that the chart displays.
    """

    def tag(found: re.Match[str]) -> str:
        return " ".join(_REDUNDANT.sub("", found[0]).split())

    body = re.sub(r"<[^>]+>(?:\s+(?=<))?", tag, svg.partition("<svg")[2].partition(">")[2])
    size = re.findall(
        r'(?:width|height|viewBox|xmlns(?::xlink)?)="[^"]+"', svg[: svg.index("<defs")]
    )
    fonts = ", ".join([*_SETTINGS["font.sans-serif"], "sans-serif"])
    return f'<svg {" ".join(size)} font-family="{fonts}">{body}'


def _room_for(labels: Sequence[str]) -> float:
    """Return the estimated width, in points, of the longest line in any of these chart labels."""
    return 12 + _LETTER * max(cell_len(line) for label in labels for line in label.split("\n"))


def _distinct(labels: Sequence[str], longest: int) -> list[str]:
    """Fit chart labels to `longest` characters a line, while keeping different labels distinct.

    A long line has its middle cut out. If that would make two labels identical, they are wrapped
    onto more lines instead.
    """
    short = [_fitted(label, longest) for label in labels]
    wrapped = ("\n".join(chop_cells(label.replace("\n", " "), longest)) for label in labels)
    return [
        s if short.count(s) == 1 else _fitted(w, longest)
        for s, w in zip(short, wrapped, strict=True)
    ]


def _fitted(label: str, longest: int) -> str:
    """Shorten each line of a label to about `longest` characters, by cutting out its middle.

    The start and the end are kept, since that is where models' names tend to differ.
    """
    lines = []
    for line in label.split("\n"):
        line = "".join(c if c.isprintable() else " " for c in line)
        if cell_len(line) > longest:
            half = int(len(line) * (longest - 1) / cell_len(line) / 2)
            line = f"{line[:half]}\u2026{line[-half:]}"
        lines.append(line)
    return "\n".join(lines)
