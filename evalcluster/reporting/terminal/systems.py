"""This module prints which system is best, and a table of the highest systems."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.systems.standings import StandingsText
from evalcluster.reporting.terminal.tables import empty_table

_MOST_EXPLAINED = 3
_MOST_SYSTEMS = 6
_FIGURE_WIDTH = 22


def print_systems(console: Console, report: RunReport) -> None:
    """Print the systems' order, with its reasons for a few benchmarks, and a table for one."""
    is_brief = len(report.systems) > _MOST_EXPLAINED
    advised = set[str]()
    for text in report.systems:
        console.print(f"\n{text.question} ({text.standings.judge.cell.key.benchmark})")
        console.print(text.heading, style="bold green" if text.is_settled else "bold yellow")
        for paragraph in (*text.reasons[: 1 if is_brief else None], *text.notes):
            if paragraph not in advised:
                console.print(paragraph)
            advised.add(paragraph)
        if (step := text.next_step) and step.advice not in advised:
            advised.add(step.advice)
            console.print(Text.assemble(("Next: ", "bold"), step.advice))
            if step.command:
                console.print(f"  {step.command}", soft_wrap=True)
    if len(report.systems) == 1:
        console.print()
        console.print(_table(report.systems[0]))


def _table(text: StandingsText) -> Table:
    rows, table = text.rows, empty_table("system")
    columns: dict[str, Sequence[str]] = {
        "rank": [row.rank for row in rows],
        text.best_heading: [row.best for row in rows],
        f"by {text.judge} alone": [row.by_judge for row in rows],
    }
    columns = {heading: values for heading, values in columns.items() if any(values)}
    for heading in columns:
        table.add_column(heading, justify="right", max_width=_FIGURE_WIDTH)
    for n, row in enumerate(rows[:_MOST_SYSTEMS]):
        table.add_row(row.name, *(values[n] for values in columns.values()))
    if hidden := len(rows) - table.row_count:
        table.add_row(f"and {hidden} more")
    return table
