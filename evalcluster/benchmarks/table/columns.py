"""This module works out which column of a table holds the prompt, the label and other fields.

The fields that are present decide the table's shape, which is the kind of item that it holds: pairs
of responses, single responses, or questions with reference answers.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, Literal

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.headers import NumberedRow
from evalcluster.benchmarks.table.messages import listed_messages, transcript_messages
from evalcluster.benchmarks.table.paths import MISSING, find, paths_in
from evalcluster.benchmarks.table.readers import RawTable
from evalcluster.benchmarks.table.size_limits import MOST_CHARACTERS
from evalcluster.benchmarks.table.values import (
    DuplicateColumn,
    as_text,
    decoded,
    json_string,
    listed_texts,
    normalize_name,
    parse_number,
)
from evalcluster.config.typed import as_list
from evalcluster.disk_list import ListView
from evalcluster.errors import UsageError, unknown
from evalcluster.keys import digest

TableShape = Literal["pairs", "ratings", "qa"]

#: Each key lists the fields that are enough to give a table its shape. `chosen` needs no prompt
#: column, because it may hold the prompt too, as messages.
_FORMS: dict[tuple[str, ...], TableShape] = {
    ("prompt", "response_a", "response_b"): "pairs",
    ("chosen", "rejected"): "pairs",
    ("prompt", "response"): "ratings",
    ("question", "reference"): "qa",
}
#: These fields are enough too, if they hold conversations and no form above fits.
_CONVERSATION_FORMS: dict[tuple[str, ...], TableShape] = {
    ("response_a", "response_b"): "pairs",
    ("response",): "ratings",
    ("messages",): "ratings",
    ("conversation",): "ratings",
}
#: A column of one of these names fills that field, unless the user says otherwise.
OWN_NAME_FIELDS = (
    *dict.fromkeys(field for form in _FORMS | _CONVERSATION_FORMS for field in form),
    *("label", "rater", "id", "group", "subset", "language", "parallel_id", "context", "rubric"),
    *("author", "author_a", "author_b"),
)
#: A column called `judge` often holds a judge's outputs, so that field must be asked for.
FIELDS = (*OWN_NAME_FIELDS, "judge")
USUAL_NAMES = {
    "prompt": ("instruction", "input", "question", "query", "user_input"),
    "response": ("output", "answer", "completion", "actual_output"),
    "question": ("prompt", "input", "query"),
    "reference": ("answer", "answers", "target", "expected_output"),
}
_ROWS_TO_SAMPLE = 100


class ColumnMapping:
    """A column mapping says which column of one table holds each field, such as the prompt."""

    def __init__(
        self, table: RawTable, configured: Mapping[str, Any], shape: TableShape | None
    ) -> None:
        self.table = table
        self._first_rows = ListView(table.rows, range(min(len(table.rows), _ROWS_TO_SAMPLE)))
        self.names = list(dict.fromkeys(name for row in table.rows for name in row.values))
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
        own = {
            f: f
            for f in OWN_NAME_FIELDS
            if f in self.names and f not in taken and f not in configured
        }
        self.raters = raters or [own["label"]] if raters or "label" in own else []
        self.columns = {field: column for field, column in (own | given).items() if column}
        self.form = self._form(shape, named=set(given))
        self.has_texts = bool(self.form)
        if self.has_texts:
            self.shape = (_FORMS | _CONVERSATION_FORMS)[self.form]
        else:
            self.shape = self.shape_without_texts(shape, self._lacks_columns(shape))
        self.response_fields = [field for field in self.form if field != "prompt"]
        self._encoded: dict[str, bool] = {}

    def shape_without_texts(self, shape: TableShape | None, lacking: UsageError) -> TableShape:
        """Return the shape of a table that lacks the texts, or raise the error `lacking`."""
        if self.columns.keys() & {"response", "response_a", "response_b", "chosen", "reference"}:
            raise lacking
        raise UsageError(f"{lacking} Only recorded judges can do without the texts.")

    def has(self, column: str) -> bool:
        """Return whether the table has this column, which may be a path such as "meta.id"."""
        if normalize_name(column) in self.names:
            return True
        return "." in column and any(
            find(row.values, column) is not MISSING for row in self.table.rows
        )

    def require(self, column: str) -> None:
        """Raise a UsageError if the table lacks the column, suggesting a similar column name."""
        if not self.has(column):
            rows = self._first_rows if "." in column else ()
            nested = {path for row in rows for path, _ in paths_in(row.values)}
            known = {*self.names, *sorted(nested, key=len)[:_ROWS_TO_SAMPLE]} - {""}
            raise UsageError(f"{self.table.name}: {unknown('column', column, known)}")

    def is_encoded(self, column: str) -> bool:
        """Return whether a column's texts were each saved as JSON, in quotation marks.

        Such a column may also hold JSON lists and objects. One text in quotation marks is not
        enough to tell, unless it has an escape.
        """
        if column not in self._encoded:
            texts = set[str]()
            for row in self.table.rows:
                value = find(row.values, column)
                if json_string(value) is not None:
                    texts |= {value} if len(texts) < 2 or "\\" in value else set()
                elif isinstance(decoded(value), str) and value.strip() not in ("", "null"):
                    texts.clear()
                    break
            self._encoded[column] = len(texts) > 1 or any("\\" in text for text in texts)
            if self._encoded[column]:
                note(f"The texts in the column {column} are JSON strings, and are decoded.")
        return self._encoded[column]

    def holds_conversations(self, field: str) -> bool:
        """Return whether a field holds a conversation in most of the table's first rows."""
        rows = self._first_rows
        return 2 * sum(is_conversation(find(r.values, self.columns[field])) for r in rows) > len(
            rows
        )

    @cached_property
    def holds_turn_lists(self) -> bool:
        """Return whether most rows list the user's turns as the prompt, and a reply to each."""
        if "prompt" not in self.form:
            return False
        rows, fitting = self._first_rows, 0
        for row in rows:
            lists = (listed_texts(find(row.values, self.columns[field])) for field in self.form)
            lengths = {len(texts or ()) for texts in lists}
            fitting += len(lengths) == 1 and 0 not in lengths
        if holds := 2 * fitting > len(rows):
            note("The prompts and responses are lists, which are read as a conversation's turns.")
        return holds

    def _form(self, shape: TableShape | None, named: set[str]) -> tuple[str, ...]:
        """Return the fields that make an item in this table, such as ("prompt", "response").

        The result is one of a few fixed combinations of fields, and the table must have a column
        for each field in it. If the table has the columns for several combinations, the choice is
        narrowed by `shape` (the kind of table that the user declared, if any) and by `named` (the
        fields that the user explicitly mapped to columns). Raise a UsageError if several
        combinations remain, and return () if none does.
        """
        allowed = [form for form in _FORMS if shape in (None, _FORMS[form])]
        fitting = [form for form in allowed if set(form) <= self.columns.keys()]
        name = self.table.name
        if not fitting or named & {"messages", "conversation"}:
            fitting = self._conversation_forms(shape, named) or fitting
        if not fitting:
            return ()
        if len(fitting) > 1:
            fitting = [form for form in fitting if named.intersection(form[-2:])] or fitting
        if len(fitting) > 1:
            shapes = _FORMS | _CONVERSATION_FORMS
            forms = " or ".join(f"{shapes[form]} ({', '.join(form)})" for form in fitting)
            raise UsageError(
                f"{name} could be {forms}. Set shape=, or name a column: columns.FIELD=NAME."
            )
        if _FORMS.get(fitting[0]) == "qa" and self.raters and not shape:
            raise UsageError(
                f"{name} has a label, but its questions and references take no label. Set shape=qa "
                "to ignore the label, or columns.prompt and columns.response to judge by it."
            )
        return fitting[0]

    def _lacks_columns(self, shape: TableShape | None) -> UsageError:
        """Return an error that names the fields to map, and the columns that may hold them."""
        forms = [form for form in _FORMS if shape in (None, _FORMS[form])]
        likely = {
            field: next((name for name in usual if name in self.names), "")
            for field, usual in USUAL_NAMES.items()
        }

        def share_found(form: tuple[str, ...]) -> float:
            return fmean(1 if f in self.columns else 0.9 * bool(likely.get(f)) for f in form)

        nearest = max(forms, key=lambda form: (share_found(form), "response" in form))
        lacking = [field for field in nearest if field not in self.columns]
        keys = " ".join(f"columns.{field}={likely.get(field) or 'NAME'}" for field in lacking)
        if "prompt" in lacking and {"instruction", "input"} <= {
            *self.names
        }:  # This is Alpaca's shape.
            keys += " columns.context=input"
        advice = f"Say which column holds what, as in {keys}."
        first = self.table.rows[0].values if self.table.rows else {}
        if chat := next((name for name in first if is_conversation(first[name])), None):
            advice += (
                f" Or judge the last reply in {chat} with columns.messages={chat}, or all of its "
                f"turns with columns.conversation={chat}."
            )
        return UsageError(
            f"{self.table.name} has the columns {', '.join(filter(None, self.names))}. "
            f"For the shape {_FORMS[nearest]}, it lacks {' and '.join(lacking)}. {advice}"
        )

    def _conversation_forms(
        self, shape: TableShape | None, named: set[str]
    ) -> list[tuple[str, ...]]:
        """Return the forms with no prompt column whose fields hold conversations in this table."""
        forms = [
            form
            for form, own_shape in _CONVERSATION_FORMS.items()
            if shape in (None, own_shape) and set(form) <= self.columns.keys()
        ]
        rows = self._first_rows
        return [
            form
            for form in forms
            if (form[0] in named and form[0] in ("messages", "conversation"))
            or any(is_conversation(find(row.values, self.columns[form[0]])) for row in rows)
        ]


def is_conversation(value: Any) -> bool:
    """Return whether a value holds several messages, as a list or as a transcript."""
    return len(listed_messages(value) or transcript_messages(value) or ()) > 1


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
        value = find(self.row.values, column)
        if json_string(value) is not None and self.mapping.is_encoded(column):
            value = json_string(value)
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

    @property
    def content_key(self) -> str:
        """Return a hash of the texts that are judged in the row, whatever the order of a pair.

        A row without texts is known by its id, or else by its position.
        """
        if not self.mapping.has_texts:
            return digest(self.stripped_text("id") or (self.mapping.table.name, self.position))
        fields = {*self.mapping.form, "prompt", "context", "reference", "rubric"}
        return digest(sorted(as_text(self.field(name)) for name in fields))

    def stripped_text(self, name: str) -> str:
        """Return a field as text without surrounding whitespace, as is wanted for ids and names."""
        return as_text(self.field(name)).strip()

    def number(self, column: str, value: Any) -> float | None:
        with self.locate_errors(column):
            return parse_number(as_text(value), self.mapping.table.decimal_comma)

    def location(self, column: str) -> str:
        return f"row {self.row.number} of {self.mapping.table.name}, column {column}"

    def locate_errors(self, column: str) -> "_ErrorLocator":
        """Turn a ValueError in the `with` block into a UsageError naming this row and column."""
        return _ErrorLocator(self, column)


@dataclass(slots=True)
class _ErrorLocator:
    """This context is entered for every value that is read, and `contextmanager` is too slow."""

    record: MappedRow
    column: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ValueError):
            raise UsageError(f"{self.record.location(self.column)}: {error}.") from None
