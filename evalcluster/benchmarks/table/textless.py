"""This module maps a table that has labels and judges' outputs, and none of the judged texts."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.columns import (
    USUAL_NAMES,
    ColumnMapping,
    TableShape,
    is_conversation,
)
from evalcluster.benchmarks.table.label_coding import verdict_words
from evalcluster.benchmarks.table.paths import MISSING, find
from evalcluster.benchmarks.table.readers import RawTable
from evalcluster.benchmarks.table.values import BLANKS, as_text, decoded, normalize_name
from evalcluster.errors import UsageError
from evalcluster.judgments import TIE, A, B

_RESPONSE_FIELDS = (
    *("response", "response_a", "response_b", "chosen", "rejected", "messages", "conversation"),
)
_USUAL_RESPONSES = (*USUAL_NAMES["response"], "output_1", "response1", "response_1", "answer_a")
#: These numbers are also codes for the better response of a pair.
_PAIR_CODES = {-1, 0, 1, 1.5, 2}
_VALUES_TO_SAMPLE = 500


class TextlessMapping(ColumnMapping):
    """This mapping is for recorded judges, and so also accepts a table that has no responses."""

    def __init__(
        self,
        table: RawTable,
        configured: Mapping[str, Any],
        shape: TableShape | None,
        *,
        outputs: Sequence[str],
        labels: Sequence[str],
        coding: Mapping[str, Any],
        is_graded: bool,
    ) -> None:
        """Map a table, whose shape may show only in its labels and its recorded outputs.

        `outputs` are the judges' columns without their suffixes, and `labels` are those of every
        criterion. `coding` holds the user's `labels.*`, and `is_graded` says that the user has
        given a scale or a kind, which only single responses have.
        """
        self._outputs, self._labels, self._coding = outputs, labels, coding
        self._is_graded = is_graded
        self._declines_texts = "response" in configured and not configured["response"]
        super().__init__(table, configured, shape)

    def shape_without_texts(self, shape: TableShape | None, lacking: UsageError) -> TableShape:
        if shape == "qa" or self.columns.keys() & _RESPONSE_FIELDS:
            raise lacking
        if not self._declines_texts and self._may_have_responses():
            raise UsageError(f"{lacking} If it has no responses, set columns.response=null.")
        shapes = {shape} if shape else set(self._shapes_shown())
        if len(shapes) != 1:
            raise UsageError(
                f"{self.table.name} has no responses, and its columns and labels do not show what "
                "was judged. Add shape=pairs if each row compares two responses, or shape=ratings "
                "if it rates one, or passes or fails one. If it does have the texts, name their "
                f"columns, as in columns.prompt=NAME columns.response=NAME. It has the columns "
                f"{', '.join(filter(None, self.names))}."
            )
        [found] = shapes
        note(self._description(found))
        return found

    def _may_have_responses(self) -> bool:
        used = map(normalize_name, (*self._outputs, *self._labels, *self.columns.values()))
        first = self.table.rows[0].values if self.table.rows else {}
        unused = set(self.names).difference(used)
        return any(name in _USUAL_RESPONSES or is_conversation(first.get(name)) for name in unused)

    def _shapes_shown(self) -> Iterator[TableShape]:
        """Yield the shape that each clue points to, among the columns, the keys and the labels."""
        sides = (stem + suffix for stem in self._outputs for suffix in ("_swapped", "_a", "_b"))
        if self.columns.keys() & {"author_a", "author_b"} or any(map(self.has, sides)):
            yield "pairs"
        if "author" in self.columns or self._is_graded:
            yield "ratings"
        keys = {str(key).lower() for key in self._coding} - {"skip"}
        if keys:
            yield "pairs" if keys <= {A.lower(), B.lower(), TIE} else "ratings"
        elif shape := _shape_of(self._values([*self.raters, *self._labels])) or _shape_of(
            self._values(self._outputs)
        ):
            yield shape

    def _values(self, columns: Sequence[str]) -> set[str]:
        """Return the first values in these columns that are neither blank nor skipped."""
        present = list(filter(self.has, dict.fromkeys(columns)))
        cells = (decoded(find(row.values, c)) for row in self.table.rows for c in present)
        listed = (x if isinstance(x, list) else [x] for x in cells if x is not MISSING)
        names = (normalize_name(as_text(value)[:50]) for values in listed for value in values)
        skipped = normalize_name(as_text(self._coding.get("skip")))
        given = (name for name in names if name not in (*BLANKS, skipped))
        return set(islice(given, _VALUES_TO_SAMPLE)) if present else set()

    def _description(self, shape: TableShape) -> str:
        unit = "a pair" if shape == "pairs" else "one response"
        fields = (
            "columns.response_a and columns.response_b" if shape == "pairs" else "columns.response"
        )
        text = (
            f"There is no column of responses. Each row is taken to be about {unit}, and length "
            f"and duplicates are not checked. If the texts are there, set {fields}."
        )
        if not self.columns.keys() & {"prompt", "context", "group"}:
            column = next((name for name in USUAL_NAMES["prompt"] if name in self.names), "NAME")
            text += (
                " The rows are taken to be independent. If some share a prompt, set "
                f"columns.group={column}."
            )
        elif "prompt" not in self.columns and shape == "ratings":
            text += " The rows of one group are taken to answer one prompt."
        if "id" not in self.columns:
            text += " With no columns.id, baseline= matches the rows by their positions."
        return text


def _shape_of(values: set[str]) -> TableShape | None:
    """Return the shape that some labels or outputs show, or None if they could be of either."""
    if not values:
        return None
    if values <= verdict_words(pairs=True):
        return "pairs"
    if values <= verdict_words(pairs=False):
        return "ratings"
    try:
        numbers = {float(value.replace(",", ".")) for value in values}
    except ValueError:
        return None
    may_code_pairs = numbers <= _PAIR_CODES or all(1 <= number <= 2 for number in numbers)
    return "ratings" if numbers == {0, 1} or not may_code_pairs else None
