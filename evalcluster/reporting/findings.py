"""This module words what `action=check` finds, with the cure for each problem."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import pyarrow as pa
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evalcluster.analysis.warnings import JudgmentProblem, LowLabelMassWarning, row_warnings
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.store.records import CellRecord

# One item in a trial is its cell's longest, so a fault in that item alone is only a warning.
_LARGEST_SHARE_FOR_A_WARNING = 0.25
_LOW_LABEL_MASS = (
    "the judge gave the verdict labels only {mass:.0%} of its probability, so it would mostly "
    "write something else. Set model.{model}.verdict=text, or the format that it was trained on."
)
#: Each text follows a count such as "3 of 18".
_FAULTS_AND_CURES = {
    JudgmentProblem.CALL_FAILED: "judgments failed. The first error was: {error}",
    JudgmentProblem.NO_VERDICT: (
        "replies have no verdict that can be read. Set model.{model}.format to the format that "
        "the model was trained on, or model.{model}.verdict=probabilities."
    ),
    JudgmentProblem.REPLY_CUT_OFF: "replies ran out of tokens. Raise model.{model}.max_tokens.",
    JudgmentProblem.REPLY_FILTERED: "replies were withheld by the server's content filter.",
    JudgmentProblem.PROMPT_TOO_LONG: (
        "prompts do not fit the context. Raise {limit} if the model allows. "
        "action=plan counts the prompts that are too long."
    ),
    JudgmentProblem.ANSWER_UNGRADED: (
        "answers got no grade. Raise the oracle's max_tokens or max_length."
    ),
    JudgmentProblem.LABELS_WITHHELD: "answers cannot be graded by rule. Set oracle=MODEL.",
    JudgmentProblem.NO_ANSWER_LEFT_OUT: "replies have no answer. Raise answer_tokens.",
    JudgmentProblem.NO_ANSWER_UNPARSED: "replies have no answer. Raise answer_tokens.",
    JudgmentProblem.ANSWER_CUT_OFF: (
        "answers ran out of tokens. Raise answer_tokens, or their author's max_tokens."
    ),
}


class Severity(StrEnum):
    """A severity says whether a finding should keep the user from starting the sweep."""

    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


_STYLES = {Severity.OK: "green", Severity.WARNING: "yellow", Severity.PROBLEM: "red"}


class Finding(NamedTuple):
    """A finding is one line of a check, about one model, benchmark or service."""

    severity: Severity
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}"


def reply_findings(judge: str, cells: Sequence[tuple[CellRecord, pa.Table]]) -> Iterator[Finding]:
    """Yield a finding for each kind of fault in a judge's trial cells, quoting the worst cell."""
    faults: dict[object, list[tuple[float, str, str]]] = defaultdict(list)
    for cell, judgments in cells:
        model, rows = cell.model, JudgmentFrame(judgments, cell.scoring)
        limit = "the server's context" if model.served else f"model.{judge}.max_length"
        for warning in row_warnings(rows, model, cell.has_default_oracle):
            if isinstance(warning, LowLabelMassWarning):
                text = _LOW_LABEL_MASS.format(mass=warning.label_mass, model=judge)
                faults[LowLabelMassWarning].append((1 - warning.label_mass, cell.name, text))
            elif text := _FAULTS_AND_CURES.get(warning.problem, ""):
                error = next(filter(None, judgments["error"].to_pylist()), "")
                text = text.format(model=judge, limit=limit, error=error)
                counted = f"{warning.affected} of {warning.total} {text}"
                faults[warning.problem].append(
                    (warning.affected / warning.total, cell.name, counted)
                )
    for found in faults.values():
        share, name, text = max(found)
        if len(found) > 1:
            text += f" The same fault is in {len(found)} of the judge's {len(cells)} cells."
        severity = Severity.PROBLEM if share > _LARGEST_SHARE_FOR_A_WARNING else Severity.WARNING
        yield Finding(severity, f"model {judge}", f"In {name}, {text}")


def print_findings(console: Console, findings: Sequence[Finding]) -> None:
    """Print the findings as a table on a terminal, and elsewhere as one whole line for each."""
    console.print()
    if not console.is_terminal:
        for finding in findings:
            console.print(f"{finding.severity:<8} {finding}", soft_wrap=True)
        return
    table = Table.grid(padding=(0, 2))
    for _ in Finding._fields:
        table.add_column(overflow="fold")
    for severity, subject, text in findings:
        table.add_row(Text(severity, style=_STYLES[severity]), Text(subject), Text(text))
    console.print(table)


def describe_duration(seconds: float) -> str:
    """Return a rough length of time, such as "3.5 hours" or "12 minutes"."""
    if seconds >= 5400:
        return f"{seconds / 3600:,.1f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds >= 90 else f"{seconds:.0f} s"
