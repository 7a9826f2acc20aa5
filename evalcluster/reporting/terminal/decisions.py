"""This module prints how a run ends in the terminal: its warnings, its decisions and one table."""

from collections.abc import Iterator, Mapping

from rich.console import Console
from rich.table import Table
from rich.text import Text

from evalcluster.analysis.decision import Recommendation
from evalcluster.analysis.results import CellResult
from evalcluster.calls import Status
from evalcluster.metrics.registry import METRIC_SPECS
from evalcluster.reporting.decisions import DecisionText
from evalcluster.reporting.decisions.rows import judge_rows, overview_rows
from evalcluster.reporting.drift import describe_drifts, describe_earlier_run
from evalcluster.reporting.formatting import (
    DEMONSTRATION,
    INTERVALS_LEGEND,
    describe_items,
    sweep_names,
)
from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.terminal.criteria import print_criteria
from evalcluster.reporting.terminal.tables import empty_table
from evalcluster.reporting.warnings import describe_warnings

_STYLES = {
    Recommendation.USE: "bold green",
    Recommendation.USE_WITH_CARE: "bold yellow",
    Recommendation.UNDECIDED: "bold yellow",
    Recommendation.USE_NONE: "bold red",
}
_FIGURE_WIDTH = 22
_MOST_JUDGES = 8
_MOST_WARNINGS = 12


def print_warnings(console: Console, report: RunReport, verbose: bool) -> None:
    """Print what was not run, each cell that failed, and the warnings about cells' rows."""
    cells = report.result.cells
    names = sweep_names(cells)
    lines = [f"{name} was not run. {reason}" for name, reason in report.sweep.missing.items()]
    lines += [
        f"{names[one]} failed. {one.failure.removeprefix(f'{one.cell.key.model}: ')}"
        for one in cells
        if one.failure
    ]
    lines += [f"{name} failed. {why}" for name, why in report.result.unfinished_winners.items()]
    for line in lines:
        console.print(line, style="red")
    judged = {one: names[one] for one in cells if not one.failure and not one.cell.probe}
    warnings = list(_row_warnings(judged))
    if not verbose and len(warnings) > _MOST_WARNINGS:
        hidden = len(warnings) - _MOST_WARNINGS + 1
        warnings[-hidden:] = [f"The report has {hidden} more warnings, as does verbose=true."]
    has_errors = any((one.rows.status == Status.ERROR).any() for one in cells)
    if report.manifest.config.get("refresh") and has_errors and not report.result.failures:
        warnings.append(
            "The refresh is finished. To retry only the calls that failed, leave out refresh=true."
        )
    for warning in warnings:
        console.print(warning, style="yellow")
    for text in report.decisions:  # A summary or a table of criteria shows no decision's notes.
        if text.scope and (report.summary or text not in report.other_decisions):
            console.print(f"{text.decision.benchmark}: {' '.join(text.scope)}")


def _row_warnings(names: Mapping[CellResult, str]) -> Iterator[str]:
    """Yield the warnings about each cell's rows. One that every cell has is given once."""
    warnings = {
        one: list(describe_warnings(one.rows, one.cell.model, one.cell.has_default_oracle))
        for one in names
    }
    first, *others = [*warnings.values()] or [[]]
    shared = [text for text in first if others and all(text in other for other in others)]
    yield from (f"For each judge, {text[0].lower()}{text[1:]}" for text in shared)
    for one, texts in warnings.items():
        yield from (f"{names[one]}: {text}" for text in texts if text not in shared)


def print_drift(console: Console, report: RunReport) -> None:
    """Print how each judge has changed since the earlier run, if the run has one."""
    if earlier := report.result.earlier_run:
        console.print(f"\n{describe_earlier_run(earlier)}", style="bold")
        for _, paragraph in describe_drifts(report.result):
            console.print(paragraph)


def print_decisions(console: Console, report: RunReport) -> None:
    """Print one benchmark's decisions and its judges, or a summary of several benchmarks.

    A table of criteria comes first, if the run has several.
    """
    if report.criteria:
        print_criteria(console, report.criteria, _STYLES)
        if report.fitted_note:
            console.print(f"\n{report.fitted_note}")
    if not report.other_decisions:
        return
    if any(cell.demonstration for cell in report.sweep.cells):
        console.print(f"\n{DEMONSTRATION}", style="yellow")
    if summary := report.summary:
        console.print(f"\n{summary.heading}", style="bold")
        console.print(f"{summary.detail} The report gives each reason and next step.")
        if report.fitted_note:
            console.print(report.fitted_note)
        table = _overview_table(report)
    else:
        for text in report.other_decisions:
            print_decision(console, text)
        table = _judges_table(report)
    if table.row_count:
        console.print()
        console.print(table)
        console.print(INTERVALS_LEGEND, style="dim")


def print_decision(console: Console, text: DecisionText, with_next_step: bool = True) -> None:
    cell = text.decision.cells[0].cell
    console.print(f"\n{text.question} ({cell.key.benchmark}, {describe_items(cell)})")
    console.print(text.heading, style=_STYLES[text.decision.recommendation])
    for paragraph in (*text.reasons, *text.notes):
        console.print(paragraph)
    if with_next_step:
        console.print(Text.assemble(("Next: ", "bold"), text.next_step.advice))
        console.print(f"  {text.next_step.command}", soft_wrap=True)


def _judges_table(report: RunReport) -> Table:
    """Return a table of the highest judges, with the figures that the decisions rest on."""
    rows = judge_rows(report.other_decisions, report.checks)
    headings = [METRIC_SPECS[text.decision.metric].label for text in report.other_decisions]
    table = empty_table("judge")
    for heading in headings:
        table.add_column(heading, justify="right", max_width=_FIGURE_WIDTH)
    table.add_column("problems found")
    if any(text.decision.ranking for text in report.other_decisions):
        for row in rows[:_MOST_JUDGES]:
            table.add_row(row.name, *row.figures, row.problems)
    if table.row_count and (hidden := len(rows) - table.row_count):
        table.add_row(f"and {hidden} more")
    return table


def _overview_table(report: RunReport) -> Table:
    table = empty_table("benchmark", "decision", "judge", "its score", name_columns=4)
    for row in overview_rows(report.other_decisions):
        table.add_row(row.benchmark, row.recommendation, row.judge, row.score)
    return table
