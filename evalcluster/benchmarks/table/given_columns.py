"""This module reads the further columns that a judge's function names.

A column is refused if it would tell the judge the label, or would show it a response that is
neither swapped nor probed when the judged responses are.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from evalcluster.benchmarks.table.columns import ColumnMapping, MappedRow
from evalcluster.benchmarks.table.criterion_columns import SUFFIXES, CriterionColumns
from evalcluster.benchmarks.table.rater_notes import note_in, with_notes
from evalcluster.benchmarks.table.values import as_text, normalize_name
from evalcluster.errors import UsageError
from evalcluster.items import Item

_OF_RESPONSES = ("response", "response_a", "response_b", "messages", "conversation")
_OF_LABELS = ("rater", "chosen", "rejected")
_ONE_SIDE = re.compile(r"(^|_)([ab12]|first|second|left|right|chosen|rejected)(_|$)|[a-z][12]$")
# With fewer labelled rows than this, a column could match the labels by chance.
_FEWEST_ROWS = 20
# A shorter response, such as "yes", is in other columns by chance.
_SHORTEST_COPY = 20

_LABEL = "it holds labels or raters"
_RESPONSE = (
    "it holds a response, which would be neither swapped nor probed there. The parameters "
    "response, or response_a and response_b, get the responses"
)


class GivenColumns:
    """This class reads the columns that functions name, and refuses those they must not see."""

    def __init__(
        self,
        names: Sequence[str],
        mappings: Sequence[ColumnMapping],
        criteria: CriterionColumns,
        note_columns: Sequence[str] = (),
    ) -> None:
        self._note_columns = note_columns
        self._names = [name for name in names if any(one.has(name) for one in mappings)]
        for name in self._names:
            for mapping in mappings:
                if reason := _reason_to_withhold(normalize_name(name), mapping, criteria):
                    raise _refusal(name, reason)

    def values(self, records: Sequence[MappedRow]) -> dict[str, str]:
        """Return each column's value as JSON, given the rows of one item."""
        found = {}
        for name in self._names:
            values = {column_json(record.value(name)) for record in records}
            if len(values) > 1:
                raise _refusal(name, "it differs between the rows of one item, as a vote does")
            found[name] = values.pop()
        return with_notes(found, [note_in(record, self._note_columns) for record in records])

    def check(self, items: Iterable[Item]) -> None:
        """Raise a UsageError if a column's values repeat the responses, or follow from a label."""
        if not self._names:
            return
        copies, long_enough, labelled = Counter[str](), 0, 0
        by_label: dict[str, dict[object, set[str]]] = defaultdict(lambda: defaultdict(set))
        for item in items:
            long = [text for text in item.responses if len(text) >= _SHORTEST_COPY]
            long_enough, labelled = long_enough + bool(long), labelled + (item.label is not None)
            for name, value in item.columns.items():
                copies[name] += any(_escaped(text) in value for text in long)
                if item.label is not None and len(seen := by_label[name][item.label]) < 2:
                    seen.add(value)
        for name in self._names:
            if copies[name] > 0.9 * long_enough:
                raise _refusal(name, _RESPONSE)
            groups = list(by_label[name].values())
            is_fixed = all(len(seen) == 1 for seen in groups) and len(set().union(*groups)) > 1
            if is_fixed and labelled >= max(_FEWEST_ROWS, 4 * len(groups)):
                raise _refusal(name, "its value follows from the label in every row")


def _reason_to_withhold(
    name: str, mapping: ColumnMapping, criteria: CriterionColumns
) -> str | None:
    def holds(columns: Iterable[str | None]) -> bool:
        paths = (normalize_name(column) for column in columns if column)
        return any(name in (path, path.partition(".")[0]) for path in paths)

    if holds([*mapping.raters, *criteria.labels, *map(mapping.columns.get, _OF_LABELS)]):
        return _LABEL
    if holds(map(mapping.columns.get, _OF_RESPONSES)):
        return _RESPONSE
    if mapping.shape == "qa" and holds([mapping.columns["reference"]]):
        return "it holds the gold answer. The parameter reference gets that"
    if holds(stem + suffix for stem in criteria.outputs for suffix in SUFFIXES[mapping.shape]):
        return "it holds another judge's output on the responses as they are in the file"
    authors = map(mapping.columns.get, ("author_a", "author_b"))
    if mapping.shape == "pairs" and (holds(authors) or _ONE_SIDE.search(name)):
        return "it seems to be about one response of the pair, and would not be swapped with it"
    return None


def column_json(value: object) -> str:
    """Return a column's value as an item keeps it.

    A data frame's NaN is a missing value.
    """
    is_missing = isinstance(value, float) and math.isnan(value)
    return json.dumps(None if is_missing else value, default=as_text)


def _escaped(text: str) -> str:
    return json.dumps(text)[1:-1]


def _refusal(name: str, reason: str) -> UsageError:
    return UsageError(f"a function cannot be given the column {name}, since {reason}.")
