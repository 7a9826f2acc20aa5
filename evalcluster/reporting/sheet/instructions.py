"""This module says what to write in a sheet, and gives the command that reads it back."""

from collections.abc import Sequence

from evalcluster.benchmarks.table import Table
from evalcluster.benchmarks.table.label_coding import LabelCoding
from evalcluster.benchmarks.table.sheets.layout import PAIR_COLUMNS, SIDE_WORDS
from evalcluster.benchmarks.table.values import as_text
from evalcluster.config.command import with_setting
from evalcluster.items import Item, ItemKind, kind_of


def describe_column(table: Table, items: Sequence[Item]) -> str:
    """Return a sentence that says what a rater writes in one criterion's column."""
    kind, (left, right) = kind_of(items), SIDE_WORDS
    if kind is ItemKind.PAIRS:
        what = f"{left} if {PAIR_COLUMNS[0]} is better, {right} if {PAIR_COLUMNS[1]} is, or tie"
    elif kind is ItemKind.PASS_FAIL or table.kind == "pass_fail" or "pass" in table.labels:
        what = "pass for a good response, and fail for a bad one"
    elif coded := LabelCoding(table.labels, pairs=False).ratings:
        ordered = ", ".join(map(as_text, sorted(coded, key=coded.__getitem__)))
        what = f"a label as the data has them. From the worst to the best, they are {ordered}"
    elif table.scale:
        what = f"a rating from {table.scale[0]:g} (worst) to {table.scale[1]:g} (best)"
    elif any(item.label is not None for item in items):
        what = "a rating, on the scale of the labels that the data has"
    else:
        what = "pass or fail, or else a rating from 1 (worst) to 5 (best) in every row"
    return f"In the column {table.criterion or 'label'}, write {what}."


def reading_command(command: str, label_files: Sequence[str], has_judges: bool) -> str:
    """Return the user's `action=label` command, changed to run on these files of labels."""
    for key in ("action", "budget", "label_for", "refresh"):
        command = with_setting(command, key, None)
    command = with_setting(command, "labels_from", ",".join(label_files))
    return command if has_judges else with_setting(command, "action", "plan")
