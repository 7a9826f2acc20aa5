"""This module works out which column of a table holds the prompt, the label and other fields.

The fields that are present decide the table's shape, which is the kind of item that it holds: pairs
of responses, single responses, or questions with reference answers.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from evalcluster.benchmarks.table.readers import (
    MOST_CHARACTERS,
    DuplicateColumn,
    NumberedRow,
    RawTable,
    by_normalized_name,
)
from evalcluster.benchmarks.table.values import as_text, normalize_name, parse_number
from evalcluster.config.typed import as_list
from evalcluster.errors import UsageError, unknown

TableShape = Literal["pairs", "ratings", "qa"]

#: Each key lists the fields that are enough to give a table its shape. `chosen` needs no prompt
#: column, because it may hold the prompt too, as messages.
_FORMS: dict[tuple[str, ...], TableShape] = {
    ("prompt", "response_a", "response_b"): "pairs",
    ("chosen", "rejected"): "pairs",
    ("prompt", "response"): "ratings",
    ("question", "reference"): "qa",
}
FIELDS = (
    *dict.fromkeys(field for form in _FORMS for field in form),
    *("label", "rater", "id", "group", "subset", "language", "parallel_id", "context", "rubric"),
    *("author", "author_a", "author_b"),
)
MISSING = object()


class ColumnMapping:
    """A column mapping says which column of one table holds each field, such as the prompt."""

    def __init__(
        self, table: RawTable, configured: Mapping[str, Any], shape: TableShape | None
    ) -> None:
        self.table = table
        self._names = list(dict.fromkeys(name for row in table.rows for name in row.values))
        given = {field: as_text(column) for field, column in configured.items() if field != "label"}
        label = as_text(configured.get("label"))
        raters = (
            [label]
            if label and self.has(label)
            else list(map(as_text, as_list(configured.get("label"))))
        )
        for column in filter(None, [*given.values(), *raters]):
            self.require(column)
        # A column that the user mapped to one field does not also fill the field of its own name.
        taken = set(map(normalize_name, [*given.values(), *raters]))
        own = {f: f for f in FIELDS if f in self._names and f not in taken and f not in configured}
        self.raters = raters or [own["label"]] if raters or "label" in own else []
        self.columns = {field: column for field, column in (own | given).items() if column}
        self.form = self._form(shape, named=set(given))
        self.shape = _FORMS[self.form]

    def has(self, column: str) -> bool:
        """Return whether the table has this column, which may be a path such as "meta.id"."""
        if normalize_name(column) in self._names:
            return True
        return "." in column and any(_find(row, column) is not MISSING for row in self.table.rows)

    def require(self, column: str) -> None:
        """Raise a UsageError if the table lacks the column, suggesting a similar column name."""
        if not self.has(column):
            raise UsageError(f"{self.table.name}: {unknown('column', column, self._names)}")

    def _form(self, shape: TableShape | None, named: set[str]) -> tuple[str, ...]:
        """Return the fields that make an item in this table, such as ("prompt", "response").

        The result is one of a few fixed combinations of fields, and the table must have a column
        for each field in it. If the table has the columns for several combinations, the choice is
        narrowed by `shape` (the kind of table that the user declared, if any) and by `named` (the
        fields that the user explicitly mapped to columns). Raise a UsageError unless exactly one
        combination remains.
        """
        allowed = [form for form in _FORMS if shape in (None, _FORMS[form])]
        fitting = [form for form in allowed if set(form) <= self.columns.keys()]
        name = self.table.name
        if not fitting:
            nearest = max(allowed, key=lambda form: len(self.columns.keys() & form) / len(form))
            lacking = [field for field in nearest if field not in self.columns]
            raise UsageError(
                f"{name} has the columns {', '.join(filter(None, self._names))}. "
                f"For the shape {_FORMS[nearest]}, it lacks {' and '.join(lacking)}. "
                f"Say which column that is, such as columns.{lacking[0]}=NAME."
            )
        if len(fitting) > 1:
            fitting = [form for form in fitting if named.intersection(form[-2:])] or fitting
        if len(fitting) > 1:
            forms = " or ".join(f"{_FORMS[form]} ({', '.join(form)})" for form in fitting)
            raise UsageError(
                f"{name} could be {forms}. Set shape=, or name a column: columns.FIELD=NAME."
            )
        if _FORMS[fitting[0]] == "qa" and self.raters and not shape:
            raise UsageError(
                f"{name} has a label, but its questions and references take no label. Set shape=qa "
                "to ignore the label, or columns.prompt and columns.response to judge by it."
            )
        return fitting[0]


@dataclass(frozen=True, slots=True)
class MappedRow:
    """A mapped row is a table's row, together with a record of which column holds which field.

    A field is a standard name such as "prompt", and its column may be called anything. The method
    `field` looks up a value by the standard name, and `value` by the column's name.
    """

    mapping: ColumnMapping
    #: The row is at this position in the table, and is read from there when it is needed.
    position: int

    @property
    def row(self) -> NumberedRow:
        return self.mapping.table.rows[self.position]

    def value(self, column: str) -> Any:
        """Return the row's value in a column, or None if the row does not have that column.

        If the column is one that every item needs, such as the response, its absence raises a
        UsageError instead.
        """
        value = _find(self.row, column)
        with self.locate_errors(column):
            if isinstance(value, DuplicateColumn):
                raise ValueError("two columns have this name")
            if len(as_text(value)) > MOST_CHARACTERS:
                raise ValueError(f"the value is over the limit of {MOST_CHARACTERS:,} characters")
            if value is MISSING and column in map(self.mapping.columns.get, self.mapping.form):
                raise ValueError("the value is missing")
        return None if value is MISSING else value

    def field(self, name: str) -> Any:
        """Return the row's value for a field such as "prompt", or None if no column has it."""
        return self.value(self.mapping.columns[name]) if name in self.mapping.columns else None

    def stripped_text(self, name: str) -> str:
        """Return a field as text without surrounding whitespace, as is wanted for ids and names."""
        return as_text(self.field(name)).strip()

    def number(self, column: str, value: Any) -> float | None:
        with self.locate_errors(column):
            return parse_number(as_text(value), self.mapping.table.decimal_comma)

    def location(self, column: str) -> str:
        return f"row {self.row.number} of {self.mapping.table.name}, column {column}"

    @contextmanager
    def locate_errors(self, column: str) -> Iterator[None]:
        """Turn a ValueError in the `with` block into a UsageError naming this row and column."""
        try:
            yield
        except ValueError as error:
            raise UsageError(f"{self.location(column)}: {error}.") from None


def _find(row: NumberedRow, column: str) -> Any:
    """Return a row's value in a column, or the sentinel `MISSING` if the row has no such value.

    If no column has exactly this name, a name such as "answers.0.text" is followed as a path
    through nested dicts and lists.
    """
    if normalize_name(column) in row.values:
        return row.values[normalize_name(column)]
    value: Any = row.values
    for step in map(normalize_name, column.split(".")):
        if isinstance(value, dict):
            value = by_normalized_name(value.items()).get(step, MISSING)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return MISSING
    return value
