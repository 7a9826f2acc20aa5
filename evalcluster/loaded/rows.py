"""This module turns a caller's rows into items, with the code that reads a run's own file."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evalcluster.benchmarks.loading import validate_item
from evalcluster.benchmarks.table import Table
from evalcluster.benchmarks.table.columns import ColumnMapping, is_conversation
from evalcluster.benchmarks.table.given_columns import column_json
from evalcluster.benchmarks.table.headers import NumberedRow
from evalcluster.benchmarks.table.paths import MISSING, find
from evalcluster.benchmarks.table.readers import RawTable
from evalcluster.benchmarks.table.values import by_normalized_name, normalize_name
from evalcluster.errors import UsageError
from evalcluster.functions.signature import FunctionSignature
from evalcluster.items import Item, ItemKind
from evalcluster.store.exports import JudgeConditions

Row = dict[str, Any]

OPTIONAL_FIELDS = ("context", "reference", "rubric")
_ONE_RESPONSE = ("response", "messages", "conversation")
_TWO_RESPONSES = ("response_a", "response_b", "chosen", "rejected")
JUDGED_FIELDS = ("prompt", *_ONE_RESPONSE, *_TWO_RESPONSES)


def as_rows(table: Any) -> list[Row]:
    """Return a table from pandas, Arrow or `datasets`, or any dicts, as JSON would have it."""
    if hasattr(table, "to_pylist"):
        table = table.to_pylist()
    elif hasattr(table, "notna"):
        table = table.astype(object).where(table.notna(), None).to_dict("records")
    elif isinstance(table, Mapping):
        columns = list(table.values())
        if not all(hasattr(c, "__len__") and not isinstance(c, str) for c in columns):
            raise UsageError("A batch is a list of rows. To judge one row, call judge(**row).")
        if len(set(map(len, columns))) > 1:
            raise UsageError("The columns of the batch differ in length.")
        table = [dict(zip(table, values, strict=True)) for values in zip(*columns, strict=True)]
    rows = list(table)
    if not all(isinstance(row, Mapping) for row in rows):
        raise UsageError("Each row must be a dict, such as {'prompt': ..., 'response': ...}.")
    named = [{str(name): value for name, value in row.items()} for row in rows]
    plain: list[Row] = json.loads(json.dumps(named, default=_as_json))
    return plain


def read_items(
    rows: Sequence[Row],
    conditions: JudgeConditions,
    labelled: bool = False,
    own_names: bool = False,
) -> list[Item]:
    """Return one item for each row. A row's label is read only if `labelled` is true.

    The rows may have the columns of the file that the judge was measured on, or the fields' own
    names. `own_names` says that their prompts and responses surely have the latter.
    """
    if not rows:
        return []
    numbered = [NumberedRow(n, by_normalized_name(row.items())) for n, row in enumerate(rows, 1)]
    columns = _columns(numbered, conditions, own_names)

    def has_any(fields: Sequence[str]) -> bool:
        return any(_has(numbered, columns.get(field, field)) for field in fields)

    are_pairs = conditions.task.question == "compare" or (
        has_any(_TWO_RESPONSES)
        and (conditions.kind is ItemKind.PAIRS or not has_any(_ONE_RESPONSE))
    )
    if not has_any(_TWO_RESPONSES if are_pairs else _ONE_RESPONSE):
        wanted = "response_a and response_b" if are_pairs else "response"
        raise UsageError(f"This judge needs prompt and {wanted}, and got {', '.join(rows[0])}.")
    table = _GivenRows(
        given=RawTable("the input", numbered),
        shape="pairs" if are_pairs else "ratings",
        columns=columns | {"id": None, "rater": None} | ({} if labelled else {"label": None}),
        rubric=conditions.default_rubric,
    )
    items = list(map(validate_item, table.load(None)))
    if len(items) != len(rows):
        raise UsageError(
            f"A row has several responses in {columns['response']}. Give each a row of its own."
        )
    return items


def with_columns(
    items: Sequence[Item], rows: Sequence[Row], signature: FunctionSignature
) -> list[Item]:
    """Return the items with their rows' values in the further columns that a function names."""
    named = [by_normalized_name(row.items()) for row in rows]
    keys = {name: normalize_name(name) for name in signature.columns}
    for name in signature.required.intersection(keys):
        if named and not any(keys[name] in row for row in named):
            raise UsageError(f"This judge needs {name} too, and got {', '.join(rows[0])}.")
    return [
        replace(item, columns={name: column_json(row.get(key)) for name, key in keys.items()})
        for item, row in zip(items, named, strict=True)
    ]


def warn_of_other_fields(items: Sequence[Item], conditions: JudgeConditions) -> None:
    """Warn if the items have an optional field that the measured ones lacked, or the reverse."""
    if conditions.item_fields is None or not items:
        return
    for field in OPTIONAL_FIELDS:
        given = any(
            getattr(item, "references" if field == "reference" else field) for item in items
        )
        if given != (field in conditions.item_fields):
            then, now = ("without", "with") if given else ("with", "without")
            warnings.warn(
                f"The judge was measured on rows {then} a {field}, and is called {now} one.",
                stacklevel=4,
            )


def _columns(
    rows: Sequence[NumberedRow], conditions: JudgeConditions, own_names: bool
) -> dict[str, str | None]:
    """Return those of the measured file's column settings that apply to these rows."""
    columns = dict(conditions.columns)
    if conditions.kind is ItemKind.QUESTIONS and not _has(rows, "prompt"):
        columns["prompt"] = columns.pop("question", "question")
    columns.pop("question", None)
    judged = [column for field, column in columns.items() if column and field in JUDGED_FIELDS]
    if own_names or not all(_has(rows, column) for column in judged):
        # The rows use the fields' own names, so no such name may stand for another field.
        columns = {
            field: column
            for field, column in columns.items()
            if normalize_name(column or "") not in (*JUDGED_FIELDS, *OPTIONAL_FIELDS)
            and field not in JUDGED_FIELDS
        }
    if "prompt" in columns and not columns["prompt"]:
        # The file's prompts were ignored since its responses held them, which plain texts do not.
        responses = (find(rows[0].values, columns.get(f) or f) for f in ("response", "response_a"))
        if any(isinstance(r, str) and not is_conversation(r) for r in responses):
            del columns["prompt"]
    return {field: column for field, column in columns.items() if not column or _has(rows, column)}


def _has(rows: Sequence[NumberedRow], column: str | None) -> bool:
    return any(find(row.values, column) is not MISSING for row in rows) if column else False


def _as_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(
        value, "model_dump"
    ):  # The messages of OpenAI's client, and others, are such models.
        return value.model_dump(exclude_none=True)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


class _GivenColumns(ColumnMapping):
    """This mapping does not take a lone row's oddity for the habit of a whole file."""

    def is_encoded(self, column: str) -> bool:
        return len(self.table.rows) > 1 and super().is_encoded(column)

    def holds_conversations(self, field: str) -> bool:
        return False


@dataclass(frozen=True, kw_only=True)
class _GivenRows(Table):
    given: RawTable

    def raw_tables(self, folder: Path | None) -> Iterator[RawTable]:
        yield self.given

    def column_mapping(self, table: RawTable) -> ColumnMapping:
        return _GivenColumns(table, self.columns, self.shape)
