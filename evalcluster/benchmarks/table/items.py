"""This module converts a table's rows to items."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.dialogue import ItemTexts, question_texts, response_texts
from evalcluster.benchmarks.table.given_columns import GivenColumns
from evalcluster.benchmarks.table.labels import Label, LabelReader, combine_votes
from evalcluster.benchmarks.table.merging import RowItem, RowMerger
from evalcluster.benchmarks.table.messages import THINKING
from evalcluster.benchmarks.table.outputs import OutputReader
from evalcluster.benchmarks.table.sheets.joining import LabelJoiner
from evalcluster.benchmarks.table.values import BLANKS, as_text, decoded, normalize_name, parse_list
from evalcluster.disk_list import DiskList
from evalcluster.errors import UsageError
from evalcluster.items import Item

UNANSWERABLE = "unanswerable"

#: Each of these notes is given with the number of rows, votes or outputs that it is true of.
_BLANK_PROMPT = "The prompt is blank in {:,} of the rows."
_NO_RESPONSE = "The response is blank in {:,} of the rows, and is judged as it is."
_NO_REFERENCE = (
    "There is no reference in {:,} of the rows, and such a row is left out. "
    f"If a question has no answer, write '{UNANSWERABLE}'."
)
_UNFINISHED = (
    "The assistant does not speak last in {:,} of the conversations, and such a conversation is "
    "judged whole. To judge every one whole, name their column with columns.conversation."
)
_HAS_THINKING = "There is a model's thinking in {:,} of the rows. Judges are not shown it."
_HAS_ATTACHMENT = (
    "There is an image, a sound or a file in {:,} of the rows, and judges see only a mark in its "
    "place. Such rows are also reported apart, in the slice `attachment`."
)
_HAS_OBJECT = (
    "The prompt or the response is a JSON object in {:,} of the rows, and judges see all of it. "
    "To show them one field, add it to the column's path, as in columns.response=NAME.FIELD."
)
_REPEATED_VOTES = (
    "A rater had already voted on the item in {:,} of the votes. Each rater counts once: one who "
    "gave two different verdicts abstains, and one who gave two ratings gives their mean."
)
_UNUSED_OUTPUTS = (
    "A pair is repeated in the other order for {:,} of the recorded outputs, and only its first "
    "output is used. To score both orders, put the second in a column NAME_swapped."
)


class ItemBuilder:
    """An item builder makes a table's items, and tells the user what it found in the rows."""

    def __init__(
        self,
        labels: LabelReader,
        outputs: OutputReader,
        merger: RowMerger,
        slice_by: Sequence[str],
        given: GivenColumns,
    ) -> None:
        self._labels, self._outputs, self._merger = labels, outputs, merger
        self._slice_by, self._given = slice_by, given
        self._counts = Counter[str]()

    def items(
        self, records: Mapping[int, MappedRow], joiner: LabelJoiner, rubric: str
    ) -> Iterator[Item]:
        """Yield the items of a table. Rows by several raters or judges become one item.

        `records` maps each row's position in the table to the row, and that position is the id of
        a row that has none. `joiner` adds the votes that are in other files, and an item with no
        rubric of its own gets `rubric`.
        """
        found = DiskList(_with_distinct_ids(map(self._merged, self._rows_by_item(records))))
        if not found:
            raise UsageError("no row has a reference.")
        found = joiner.joined(found, self._labels)
        self._given.check(
            dataclasses.replace(item, label=combine_votes(votes.values())) for item, votes in found
        )
        used, raters = Counter[tuple[str, str]](), set[str]()
        for item, votes in found:
            used.update(item.slices.items())
            raters.update(votes)
        self._counts[_REPEATED_VOTES] = self._merger.repeated_votes
        self._counts[_UNUSED_OUTPUTS] = self._merger.unused_outputs
        for text, count in (+self._counts).items():
            note(text.format(count))
        # "Easy" and "easy" are one slice, under the more common spelling.
        spellings = {(k, normalize_name(v)): v for (k, v), _ in reversed(used.most_common())}
        for item, votes in found:
            yield dataclasses.replace(
                item,
                rubric=item.rubric or rubric,
                label=combine_votes(votes.values()),
                raters=votes if len(raters) > 1 else {},
                slices={k: spellings[k, normalize_name(v)] for k, v in item.slices.items()},
            )

    def _rows_by_item(
        self, records: Mapping[int, MappedRow]
    ) -> Iterable[list[tuple[int, MappedRow]]]:
        groups: dict[int | str, list[tuple[int, MappedRow]]] = {}
        for place, record in records.items():
            if record.mapping.shape == "qa" and not as_text(record.field("reference")).strip():
                self._counts[_NO_REFERENCE] += 1
            else:
                groups.setdefault(_joining_key(record) or place, []).append((place, record))
        if len(groups) == len(records):
            _check_ids_join_rows(list(records.values()))
        return groups.values()

    def _merged(self, rows: list[tuple[int, MappedRow]]) -> tuple[Item, dict[str, Label]]:
        parts: list[RowItem] = []
        for place, record in rows:
            is_question = record.mapping.shape == "qa"
            texts = question_texts(record) if is_question else response_texts(record)
            if not parts and record.mapping.has_texts:
                self._counts.update(_remarks_on(record, texts))
            item = self._item(record, texts, place)
            parts.append(RowItem(record, item, self._labels.votes(record)))
        item, votes = self._merger.merge(parts)
        if columns := self._given.values([record for _, record in rows]):
            item = dataclasses.replace(item, columns=columns)
        return item, votes

    def _item(self, record: MappedRow, texts: ItemTexts, place: int) -> Item:
        mapping, responses = record.mapping, texts.responses
        if mapping.has_texts and not "".join((texts.prompt, *responses)).strip():
            raise UsageError(
                f"{record.location(mapping.columns[mapping.form[0]])}: the row has no text to "
                "judge. If it is a total or a remark, remove it."
            )
        slices = {name: record.stripped_text(name) for name in ("subset", "language")}
        slices["attachment"] = "+".join(sorted(set(texts.not_shown) - {THINKING}))
        slices |= {normalize_name(c): as_text(record.value(c)).strip() for c in self._slice_by}
        author_fields = ("author_a", "author_b") if len(responses) == 2 else ("author",)
        authors = tuple(map(record.stripped_text, author_fields))
        return Item(
            id=record.stripped_text("id") or str(place),
            prompt=texts.prompt,
            context=_passage(record),
            references=_references(record),
            rubric=as_text(record.field("rubric")),
            responses=responses,
            textless=not mapping.has_texts,
            dialogues=texts.dialogues,
            authors=authors if any(authors) and responses else (),
            recorded=self._outputs.outputs(record),
            group=_optional_name(record, "group"),
            parallel_id=_optional_name(record, "parallel_id"),
            slices={name: value for name, value in slices.items() if value},
        )


def _joining_key(record: MappedRow) -> str:
    """Return what the rows about one item share, or "" if each row is an item of its own."""
    columns = record.mapping.columns
    by_rater = "rater" in columns and not isinstance(decoded(record.field("rater")), list)
    if not (by_rater or "judge" in columns):
        return ""
    if "id" not in columns and not record.mapping.has_texts:
        raise UsageError(
            f"{record.mapping.table.name} has a row for each rater or judge, and no texts by which "
            "to join them. Name the column that the rows of one item share: columns.id=NAME."
        )
    if "id" not in columns:
        return record.content_key
    if not (name := record.stripped_text("id")):
        raise UsageError(
            f"{record.location(columns['id'])}: the row has no id by which to join it to its "
            "item's other rows. To join rows by their texts, set columns.id=null."
        )
    return name


def _check_ids_join_rows(rows: list[MappedRow]) -> None:
    """Raise a UsageError if rows that all have different ids are mostly copies of one another."""
    if _joining_key(rows[0]) and 3 * len({row.content_key for row in rows}) <= 2 * len(rows):
        raise UsageError(
            f"the rows of {rows[0].mapping.table.name} repeat their texts under different ids, so "
            "they cannot be joined into items. To join them by their texts, set columns.id=null."
        )


def _remarks_on(record: MappedRow, texts: ItemTexts) -> list[str]:
    """Return the notes that are true of a row."""
    values = (record.field(field) for field in record.mapping.form if field != "reference")
    shown = "".join((texts.prompt, *texts.responses))
    holds = {
        _BLANK_PROMPT: not texts.prompt.strip(),
        _NO_RESPONSE: not "".join(texts.responses or "?").strip(),
        _UNFINISHED: texts.is_unfinished,
        _HAS_THINKING: THINKING in texts.not_shown,
        _HAS_ATTACHMENT: bool(set(texts.not_shown) - {THINKING}),
        _HAS_OBJECT: any(isinstance(v, dict) and as_text(v) in shown for v in values),
    }
    return [text for text, is_true in holds.items() if is_true]


def _with_distinct_ids(
    found: Iterable[tuple[Item, dict[str, Label]]],
) -> Iterator[tuple[Item, dict[str, Label]]]:
    """Yield the items with their votes, and give a suffix to each id that is used again."""
    uses, taken = Counter[str](), set[str]()
    for item, votes in found:
        name = item.id
        uses[name] += 1
        while name in taken:
            name = f"{item.id}#{uses[item.id]}"
            uses[item.id] += name in taken
        taken.add(name)
        yield item if name == item.id else dataclasses.replace(item, id=name), votes
    if repeated := [name for name, count in uses.items() if count > 1]:
        note(f"{len(repeated):,} ids are used again, and get a suffix: {repeated[0]}#2.")


def _passage(record: MappedRow) -> str:
    with record.locate_errors(record.mapping.columns.get("context", "")):
        context = parse_list(record.field("context"), ("['", '["', "[{'", "[]"))
    return "\n\n".join(map(as_text, context)) if isinstance(context, list) else as_text(context)


def _optional_name(record: MappedRow, field: str) -> str:
    return "" if normalize_name(name := record.stripped_text(field)) in BLANKS else name


def _references(record: MappedRow) -> tuple[str, ...]:
    with record.locate_errors(record.mapping.columns.get("reference", "")):
        value = parse_list(record.field("reference"), ("['", '["', "[]"))
        values = value if isinstance(value, list) else [value]
        for inner in values:
            if isinstance(inner, dict):
                raise ValueError(
                    f"the value has fields. Name one by its path, which ends .{min(inner)}"
                )
    golds = list(filter(str.strip, map(as_text, values)))
    if record.mapping.shape == "qa":
        golds = [] if list(map(normalize_name, golds)) == [UNANSWERABLE] else golds
        # pandas writes whole numbers as "10.0" when their column has a blank, so accept "10" too.
        golds += [gold.removesuffix(".0") for gold in golds if re.fullmatch(r"-?\d+\.0", gold)]
    return tuple(dict.fromkeys(golds))
