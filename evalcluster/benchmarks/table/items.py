"""This module converts a table's rows to items."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.dialogue import question_texts, response_texts
from evalcluster.benchmarks.table.labels import VoteAndOutputReader, VotesByRater, combine_votes
from evalcluster.benchmarks.table.values import BLANKS, as_text, normalize_name, parse_list
from evalcluster.disk_list import DiskList, ListView
from evalcluster.errors import UsageError
from evalcluster.items import Item

UNANSWERABLE = "unanswerable"
_WHAT_IS_JUDGED = ("prompt", "responses", "context", "references", "rubric")


def items_of(
    records: Mapping[int, MappedRow],
    labels: VoteAndOutputReader,
    judges: Sequence[str],
    slice_by: Sequence[str],
) -> Iterator[Item]:
    """Yield the items of a table. If it has a rater column, rows with one id become one item.

    `records` maps each row's position in the table to the row, and that position is the id of a row
    that has none. `judges` names the recorded judges whose outputs are in the table, and `slice_by`
    names the columns that define slices.
    """
    found = _items_with_votes(records, labels, judges, slice_by)
    used, raters, blank_prompts = Counter[tuple[str, str]](), set[str](), 0
    for item, votes in found:
        used.update(item.slices.items())
        raters.update(votes)
        blank_prompts += not item.prompt.strip()
    if blank_prompts:
        note(f"The prompt is blank in {blank_prompts:,} of {len(found):,} rows.")
    # "Easy" and "easy" are one slice, under the more common spelling.
    spellings = {
        (name, normalize_name(value)): value for (name, value), _ in reversed(used.most_common())
    }
    for item, votes in found:
        slices = {
            name: spellings[name, normalize_name(value)] for name, value in item.slices.items()
        }
        yield dataclasses.replace(
            item, label=combine_votes(votes), raters=votes if len(raters) > 1 else {}, slices=slices
        )


def _items_with_votes(
    records: Mapping[int, MappedRow],
    labels: VoteAndOutputReader,
    judges: Sequence[str],
    slice_by: Sequence[str],
) -> Sequence[tuple[Item, VotesByRater]]:
    """Return a table's items, each with an id of its own and no label yet, and their votes."""
    # An item gets a new version when another rater's row is merged into it.
    versions = DiskList[tuple[Item, VotesByRater]]()
    latest_version: dict[str, int] = {}
    uses, without_response, without_reference = Counter[str](), 0, 0
    for (place, record), outputs in zip(records.items(), labels.outputs(judges), strict=True):
        if record.mapping.shape == "qa" and not as_text(record.field("reference")).strip():
            without_reference += 1
            continue
        item, votes = _item(record, place, slice_by), labels.votes(record)
        name = item.id
        if "rater" in record.mapping.columns and name in latest_version:
            item = dataclasses.replace(item, recorded=outputs)
            item, votes = _merge_rater_row(record, item, votes, *versions[latest_version[name]])
        else:
            uses[name] += 1
            while name in latest_version:
                name = f"{item.id}#{uses[item.id]}"
                uses[item.id] += name in latest_version
            item = dataclasses.replace(item, id=name, recorded=outputs)
            without_response += not "".join(item.responses or "?").strip()
        latest_version[name] = len(versions)
        versions.append((item, votes))

    if not versions:
        raise UsageError("no row has a reference.")
    if without_response:
        note(f"{without_response:,} rows have no response, and are judged as they are.")
    if without_reference:
        note(
            f"{without_reference:,} rows have no reference, and are left out. "
            f"If a question has no answer, write '{UNANSWERABLE}'."
        )
    if repeated := [name for name, count in uses.items() if count > 1]:
        note(f"{len(repeated):,} ids are used again, and get a suffix: {repeated[0]}#2.")
    return ListView(versions, latest_version.values())


def _item(record: MappedRow, place: int, slice_by: Sequence[str]) -> Item:
    mapping = record.mapping
    if "rater" in mapping.columns and not record.stripped_text("id"):
        raise UsageError(
            f"{record.location('id')}: rows by several raters need an id to be joined by."
        )
    if mapping.shape == "qa":
        prompt, responses, dialogues = question_texts(record)
    else:
        prompt, responses, dialogues = response_texts(
            record, *(f for f in mapping.form if f != "prompt")
        )
    if not "".join((prompt, *responses)).strip():
        raise UsageError(
            f"{record.location(mapping.columns[mapping.form[0]])}: the row has no text to judge. "
            "If it is a total or a remark, remove it."
        )
    slices = {name: record.stripped_text(name) for name in ("subset", "language")}
    slices |= {normalize_name(column): as_text(record.value(column)).strip() for column in slice_by}
    authors = tuple(
        map(record.stripped_text, ("author_a", "author_b") if len(responses) == 2 else ("author",))
    )
    return Item(
        id=record.stripped_text("id") or str(place),
        prompt=prompt,
        context=_passage(record),
        references=_references(record),
        rubric=as_text(record.field("rubric")),
        responses=responses,
        dialogues=dialogues,
        authors=authors if any(authors) and responses else (),
        group=_optional_name(record, "group"),
        parallel_id=_optional_name(record, "parallel_id"),
        slices={name: value for name, value in slices.items() if value},
    )


def _passage(record: MappedRow) -> str:
    context = record.field("context")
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


def _merge_rater_row(
    record: MappedRow, item: Item, votes: VotesByRater, first: Item, earlier: VotesByRater
) -> tuple[Item, VotesByRater]:
    """Merge two rows in which different raters labelled one item, and return the item and votes.

    `record` is the new row, from which `item` and `votes` were read. `first` and `earlier` are the
    item and the votes from the previous rows with that id. A recorded judge's output may be on any
    of the rows, so those outputs are merged too. Raise a UsageError if the rows disagree on the
    text to judge or on a judge's output.
    """
    outputs = {column: output for column, output in item.recorded.items() if output.text.strip()}
    if any(getattr(item, part) != getattr(first, part) for part in _WHAT_IS_JUDGED):
        raise UsageError(f"{record.location('id')}: an earlier row has this id, and other text.")
    for column, output in outputs.items():
        if first.recorded[column].text.strip() not in ("", output.text.strip()):
            raise UsageError(
                f"{record.location(column)}: an earlier row of this id has another output."
            )
    merged = dict(earlier)
    for rater, vote in votes.items():
        while rater in merged:
            rater += "'"
        merged[rater] = vote
    return dataclasses.replace(first, recorded={**first.recorded, **outputs}), merged
