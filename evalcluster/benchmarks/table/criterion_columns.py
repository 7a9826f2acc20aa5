"""This module finds one criterion's labels and recorded outputs among a table's columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.columns import FIELDS, ColumnMapping
from evalcluster.benchmarks.table.paths import MISSING, find
from evalcluster.benchmarks.table.readers import RawTable
from evalcluster.benchmarks.table.values import as_text, normalize_name
from evalcluster.errors import UsageError, nearest

#: In each table shape, a recorded judge's columns are its name followed by one of these suffixes.
SUFFIXES = {"pairs": ("", "_swapped", "_a", "_b"), "ratings": ("",), "qa": ("", "_verdict")}

_KEY_OF_LABELS = re.compile(r"(?<![\w./])labels\.(?=\w+=|(?:skip|higher|pass|fail)\b)")


def output_column(judge: str, criterion: str) -> str:
    """Return the column of a recorded judge's outputs on a criterion, before any suffix."""
    return f"{judge}_{criterion}" if criterion else judge


def with_keys_of(criterion: str, message: str) -> str:
    """Return a message about a table's labels with a criterion's keys in place of the table's."""
    if not criterion:
        return message
    section = f"criteria.{criterion}"
    message = _KEY_OF_LABELS.sub(f"{section}.labels.", message)
    return message.replace("scale.label", f"{section}.scale")


@dataclass(frozen=True)
class CriterionColumns:
    """This class knows the columns of every criterion of a table, and which one is being read."""

    #: The name is "" if the table has no criteria.
    name: str
    #: Each criterion is listed with the label columns that the user named for it, if any.
    criteria: Mapping[str, Sequence[str]]
    judges: Sequence[str]

    @property
    def labels(self) -> list[str]:
        """Return the columns that may hold any criterion's labels."""
        return [column for name, named in self.criteria.items() for column in named or [name]]

    @property
    def outputs(self) -> list[str]:
        """Return the columns that may hold any criterion's outputs, without their suffixes."""
        return [output_column(j, name) for j in self.judges for name in self.criteria or [""]]

    def settings(self, table: RawTable, configured: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the user's `columns.*`, with this criterion's labels and no row's own rubric."""
        if not self.name:
            return configured
        is_there = any(find(row.values, self.name) is not MISSING for row in table.rows)
        return {"label": self.name if is_there else None, **configured, "rubric": None}

    def check(
        self, mapping: ColumnMapping, kind: str | None, scaled: bool, is_joined: bool
    ) -> None:
        """Raise a UsageError if a table does not suit its criteria, and note what it lacks.

        `is_joined` is true if labels come from other files, so that the table need have none.
        """
        table, section = mapping.table.name, f"criteria.{self.name}"
        if mapping.shape == "qa":
            raise UsageError(f"{table} holds questions, and criteria are for judging responses.")
        if "chosen" in mapping.form:
            raise UsageError(
                f"`chosen` in {table} is one label for every criterion. Name its columns as "
                "columns.response_a=chosen columns.response_b=rejected, or leave out criteria."
            )
        if mapping.shape == "pairs" and kind:
            raise UsageError(f"{section}.kind is for single responses, and {table} holds pairs.")
        labels = set(map(normalize_name, self.labels))
        for field in (f for f in FIELDS if f in mapping.columns and f not in ("label", "rater")):
            if normalize_name(column := as_text(mapping.columns[field])) in labels:
                raise UsageError(f"the column {column} cannot be both the {field} and a label.")
        if "rubric" in mapping.names and "rubric" not in mapping.columns.values():
            note(
                "The column rubric is not shown to judges, since each criterion has its own. To "
                "show it too, add columns.context=rubric."
            )
        if not (mapping.raters or is_joined):
            note(self._unlabelled(mapping, is_pinned=bool(kind or scaled)))

    def judges_in(self, mapping: ColumnMapping) -> Iterator[str]:
        """Yield the judges that have outputs on this criterion, and refuse one that has none."""

        def has(judge: str, criterion: str) -> bool:
            stem = output_column(judge, criterion)
            return any(mapping.has(stem + suffix) for suffix in SUFFIXES[mapping.shape])

        for judge in self.judges:
            if has(judge, self.name):
                yield judge
            elif not any(has(judge, other) for other in self.criteria):
                mapping.require(output_column(judge, self.name))

    def _unlabelled(self, mapping: ColumnMapping, is_pinned: bool) -> str:
        section, outputs = f"criteria.{self.name}", set(map(normalize_name, self.outputs))
        others = set(mapping.names) - outputs - set(map(normalize_name, self.labels))
        own = sorted(name for name in others if name.startswith(normalize_name(self.name)))
        likely = ",".join(own) or nearest(self.name, others) or "NAME"
        text = (
            f"{mapping.table.name} has no column {self.name}, so that criterion is unlabelled. "
            f"If it is labelled, set {section}.label={likely}."
        )
        if mapping.shape == "ratings" and mapping.has_texts and not is_pinned:
            text += (
                " To keep later labels from changing the judges' question, set "
                f"{section}.kind=pass_fail or {section}.kind=rating."
            )
        return text
