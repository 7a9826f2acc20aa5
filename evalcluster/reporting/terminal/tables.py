"""This module lays out estimates as tables that fit a terminal of 80 columns."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from evalcluster.analysis.results import CellResult
from evalcluster.errors import printable
from evalcluster.metrics.registry import METRIC_SPECS, MetricUnit
from evalcluster.reporting.formatting import NOT_AVAILABLE, JudgeDisplayName, out_of_100

#: This mapping gives the name that the terminal shows for each cell, in the order of the rows.
NamedCells = Mapping[CellResult, JudgeDisplayName]

_WIDE_INTERVAL = 0.1


def estimates_table(
    cells: NamedCells, metrics: Sequence[str], with_coverage: bool = False
) -> Table:
    """Return a table with a row for each cell, and a column for each metric that any cell has.

    If no cell has any of the metrics, as when nothing is labelled, the mean score is shown.
    """
    columns = [metric for metric in metrics if any(has_rows(one, metric) for one in cells)]
    columns = columns or ["mean_score"]
    headings = ["model", *(METRIC_SPECS[metric].heading for metric in columns)]
    if with_coverage:
        headings.append(METRIC_SPECS["coverage"].heading)
    table = empty_table(*map(_on_two_lines, headings))
    for result, name in cells.items():
        values = [_value_over_interval(result, metric) for metric in columns]
        if with_coverage:
            values.append(Text(coverage_of(result)))
        table.add_row(name_on_lines(name), *values)
    return table


def usage_table(cells: NamedCells, title: str) -> Table:
    """Return a table of the mean seconds and tokens that each cell spent on one judgment.

    If any cell's model has a price, a further column gives the dollars for 1,000 judgments.
    """
    metrics = ["seconds", "prompt_tokens", "reply_tokens"]
    headings = [METRIC_SPECS[metric].heading for metric in metrics]
    if any(result.defined("cost") for result in cells):
        metrics.append("cost")
        headings.append("$ per 1,000")
    table = empty_table(title, *headings)
    for result, name in cells.items():
        table.add_row(str(name), *(_mean_usage(result, metric) for metric in metrics))
    return table


def empty_table(*headings: str, name_columns: int = 1) -> Table:
    """Return a Rich table that has these column headings, and no rows yet.

    The first `name_columns` columns hold names, and may wrap. The rest hold numbers, aligned right.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings[:name_columns]:
        table.add_column(heading, overflow="fold")
    for heading in headings[name_columns:]:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def name_on_lines(name: JudgeDisplayName) -> Text:
    """Return a judge's name for a table, with the model's name on the first line.

    Dimmed lines below it tell the cells of one model apart. They give the mode, if the name has
    one, and each setting of the cell's variant, such as "strategy=reason".
    """
    details = ((f"\n {printable(detail)}", "dim") for detail in name.remarks)
    return Text.assemble(printable(name.model), *details)


def has_rows(result: CellResult, metric: str) -> bool:
    """Return whether a cell has this metric with at least one judgment behind it.

    The value may still be undefined, as a correlation is when all the scores are equal.
    """
    estimate = result.estimates().get(metric)
    return estimate is not None and estimate.n > 0


def coverage_of(result: CellResult) -> str:
    coverage = result.defined("coverage")
    return out_of_100(coverage.value) if coverage else NOT_AVAILABLE


def _on_two_lines(heading: str) -> str:
    """Split a column heading into two lines, at the space that makes the column narrowest.

    A heading of one word goes on the second line, below an empty first line.
    """
    words = heading.split()
    breaks = [(" ".join(words[:n]), " ".join(words[n:])) for n in range(len(words))]
    return "\n".join(min(breaks, key=lambda lines: max(map(len, lines))))


def _value_over_interval(result: CellResult, metric: str) -> Text:
    estimate, unit = result.defined(metric), result.unit(metric)
    if estimate is None:
        return Text(NOT_AVAILABLE, style="dim")
    if unit is MetricUnit.COUNT:
        return Text(f"{estimate.value:.3g}")
    if unit.out_of_100:
        # Whole numbers keep the table narrow, unless they would hide the interval's width.
        digits = 0 if estimate.high - estimate.low > _WIDE_INTERVAL else 1
        value = out_of_100(estimate.value)
        low, high = out_of_100(estimate.low, digits), out_of_100(estimate.high, digits)
    else:
        value, low, high = (f"{x:z.2f}" for x in (estimate.value, estimate.low, estimate.high))
    return Text.assemble(value, "\n", (f"[{low}, {high}]", "dim"))


def _mean_usage(result: CellResult, metric: str) -> str:
    estimate, unit = result.defined(metric), result.unit(metric)
    if estimate is None:
        return NOT_AVAILABLE
    if unit is MetricUnit.DOLLARS:
        return f"{1000 * estimate.value:,.3f}"
    if unit is MetricUnit.SECONDS:
        return f"{estimate.value:,.{3 if estimate.value < 1 else 1}f}"
    return f"{estimate.value:,.0f}"
