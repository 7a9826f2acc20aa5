"""This module prints the table of judges by criteria, and each criterion's decision in brief."""

from collections.abc import Mapping, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evalcluster.analysis.decision import Recommendation
from evalcluster.errors import printable
from evalcluster.reporting.decisions.criteria import CriteriaTable, CriterionColumn
from evalcluster.reporting.decisions.rows import problem_summary
from evalcluster.reporting.formatting import INTERVALS_LEGEND
from evalcluster.reporting.terminal.tables import empty_table

# A longer name of a judge is wrapped.
_JUDGE_WIDTH = 24
_GAP = 2


def print_criteria(
    console: Console, criteria: CriteriaTable, styles: Mapping[Recommendation, str]
) -> None:
    """Print the table, in as many parts as the terminal's width needs, and then the decisions."""
    console.print(f"\n{criteria.question}")
    console.print(criteria.heading, style="bold")
    if criteria.caveats:
        console.print(criteria.caveats)
    for columns in _parts(criteria, console.width):
        console.print()
        console.print(_table(criteria.judges, columns))
    console.print(f"* marks the judge to use. {INTERVALS_LEGEND}", style="dim")
    for column in criteria.columns:
        console.print()
        main, *others = column.decisions
        decision = main.decision
        console.print(f"{column.name}: {main.heading}", style=styles[decision.recommendation])
        if decision.is_positive and decision.chosen and decision.problems(decision.chosen):
            console.print(f"Problems found: {problem_summary(decision.cautions)}.")
        elif decision.recommendation is not Recommendation.USE:
            console.print(" ".join(main.reasons))
        for text in others:
            console.print(f"A separate question: {text.question} {text.heading}")
        console.print(Text.assemble(("Next: ", "bold"), printable(main.next_step.advice)))
        console.print(f"  {main.next_step.command}", soft_wrap=True)


def _parts(criteria: CriteriaTable, width: int) -> list[list[CriterionColumn]]:
    """Return the columns in groups, each of which fits in the width beside the judges' names."""
    room = width - min(max(map(cell_len, (*criteria.judges, "decision"))), _JUDGE_WIDTH)
    parts: list[list[CriterionColumn]] = []
    left = 0
    for column in criteria.columns:
        figures = (f"* {x.text}" if x.is_chosen else x.text for x in column.figures)
        texts = (column.name, column.metric, column.recommendation, *figures)
        needed = _GAP + max(map(cell_len, texts))
        if needed > left:
            parts.append([])
            left = room
        parts[-1].append(column)
        left -= needed
    return parts


def _table(judges: Sequence[str], columns: Sequence[CriterionColumn]) -> Table:
    table = empty_table("\njudge", *(f"{column.name}\n{column.metric}" for column in columns))
    for row, judge in enumerate(judges):
        figures = (column.figures[row] for column in columns)
        table.add_row(
            judge, *(Text(f"* {x.text}", "bold") if x.is_chosen else x.text for x in figures)
        )
    table.add_row("decision", *(column.recommendation for column in columns), style="italic")
    return table
