"""This module prints what `action=improve` tried, what it changed and what the test showed."""

from rich.console import Console

from evalcluster.reporting.formatting import join_names
from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.terminal.tables import empty_table

_MOST_LINES, _MOST_IDS = 40, 8
_STYLES = {"+": "green", "-": "red"}


def print_improvement(console: Console, report: RunReport) -> None:
    if not (text := report.improvement):
        return
    console.print(f"\n{text.search}")
    if text.candidate:
        table = empty_table("what was tried")
        table.add_column(text.selection_heading, justify="right")
        for row in text.tried:
            table.add_row(*row)
        console.print(table)
        console.print(text.selection_caveat, style="dim")
    if diff := text.diff:
        console.print("\nThe candidate differs from the original in these lines.")
        for line in diff[:_MOST_LINES]:
            console.print(f"  {line}", style=_STYLES.get(line[0], "dim"))
        if diff[_MOST_LINES:]:
            console.print(f"  The report has {len(diff) - _MOST_LINES} more lines.")
    console.print(f"\n{text.question}")
    console.print(text.heading, style="bold green" if text.is_good_news else "bold yellow")
    for paragraph in text.paragraphs:
        console.print(paragraph)
    for verb, items in (("mended", text.mended), ("broke", text.broken)):
        if items:
            ids = join_names([item.id for item in items], _MOST_IDS)
            console.print(f"It {verb} the row{'s' * (len(items) > 1)} {ids}.")
    for warning in text.record.warnings:
        console.print(warning, style="yellow")
