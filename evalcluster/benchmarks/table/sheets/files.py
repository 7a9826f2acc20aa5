"""This module reads a file of `labels_from`: its ids, its votes, and any texts that it kept."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.columns import ColumnMapping, MappedRow, TableShape
from evalcluster.benchmarks.table.headers import NumberedRow
from evalcluster.benchmarks.table.label_coding import coded_values
from evalcluster.benchmarks.table.paths import MISSING, find
from evalcluster.benchmarks.table.readers import RawTable, read_table
from evalcluster.benchmarks.table.sheets.layout import PAIR_COLUMNS, TEXT_COLUMNS
from evalcluster.benchmarks.table.values import BLANKS, as_text, normalize_name
from evalcluster.benchmarks.table.votes import RawVote, VoteFinder
from evalcluster.config.own_data import files_of
from evalcluster.config.typed import as_list
from evalcluster.errors import UsageError
from evalcluster.paths import local_copy, output_path
from evalcluster.results import SHEET_STEM

_OF_LABELS = ("label", "rater")


class LabelRow(NamedTuple):
    """A label row is one row of a file of labels, whose votes are not yet interpreted."""

    record: MappedRow
    id: str
    #: These are the votes that are not blank.
    votes: list[RawVote]

    @property
    def texts(self) -> dict[str, Any]:
        """Return the values that the row still has in a sheet's columns of texts."""
        values = self.record.row.values
        return {name: values[name] for name in TEXT_COLUMNS if as_text(values.get(name)).strip()}


class LabelFile(NamedTuple):
    """A label file holds the rows of one file of `labels_from` that have an id."""

    name: str
    #: The votes that name no rater are by this one.
    rater: str
    columns: Sequence[str]
    rows: list[LabelRow]

    def rater_of(self, vote: RawVote) -> str:
        """Return the name of an unnamed rater, of whom a file with several columns has several."""
        label = vote.label
        is_alone = vote.rater == label.column and len(label.record.mapping.raters) == 1
        return self.rater if is_alone else f"{self.rater}.{vote.rater}"

    @property
    def is_named_as_sheet(self) -> bool:
        return SHEET_STEM in normalize_name(Path(self.name).stem)


class _LabelColumns(ColumnMapping):
    """This mapping is for a file that needs no texts, since the data gives it its shape."""

    def _form(self, shape: TableShape | None, named: set[str]) -> tuple[str, ...]:
        return ("prompt", *PAIR_COLUMNS) if shape == "pairs" else ("prompt", "response")


def read_label_files(
    sources: Sequence[str],
    label: str,
    columns: Mapping[str, Any],
    coding: Mapping[str, Any],
    data: Sequence[ColumnMapping],
) -> Iterator[LabelFile]:
    """Yield the files that `labels_from` names.

    `label` is a sheet's column of labels. A file may instead name its columns as the data does,
    which `columns` says. `coding` holds the user's `labels.*` settings, and `data` has a mapping
    for each of the data's files.
    """
    named = {field: list(map(as_text, as_list(columns.get(field)))) for field in _OF_LABELS}
    unfound = {c for listed in named.values() for c in listed if not any(m.has(c) for m in data)}
    if not sources:
        return
    if (shape := data[0].shape) == "qa":
        raise UsageError("labels_from is for responses. Questions with references take no label.")
    names = {
        "id": [as_text(columns.get("id")), "id"],
        "rater": [*named["rater"], "rater"],
        "label": [*named["label"], label],
    }
    expected = {normalize_name(name) for listed in names.values() for name in listed if name}
    files = files_of(list(sources))
    stems = Counter(Path(file).stem for file in files)
    for file in files:
        table = _read(file, expected.union(TEXT_COLUMNS))
        found = {field: _present(table, listed) for field, listed in names.items()}
        unfound.difference_update(_present(table, list(unfound)))
        has = f"It has the columns {', '.join(filter(None, table.rows[0].values))}."
        if not found["id"]:
            raise UsageError(f"{file} has no column id, by which labels are joined. {has}")
        if not found["label"] and label == "label":
            raise UsageError(
                f"{file} has no column label. {has} Name the one that holds the labels with "
                "columns.label=NAME, or give the criteria with criteria=NAME."
            )
        if not found["label"]:
            note(f"{file} has no column {label}, so it gives this criterion no labels.")
            continue
        read = set(map(normalize_name, found["label"]))
        for column in table.rows[0].values:
            if re.fullmatch(rf"{re.escape(label.lower())}[\W_]*\d+", column) and column not in read:
                note(
                    f"The column {column} of {file} is not read. If it has another rater's labels, "
                    "put them in a copy of the file, and name both in labels_from."
                )
        given = {"id": found["id"][0], "rater": [*found["rater"], None][0], "label": found["label"]}
        mapping = _LabelColumns(table, given | dict.fromkeys(TEXT_COLUMNS), shape)
        rater = stem if stems[stem := Path(file).stem] == 1 else file
        yield LabelFile(file, rater, mapping.names, _rows(mapping, coding))
    if unfound:
        raise UsageError(f"neither the data nor labels_from has the column {min(unfound)}.")


def without_absent_columns(data: RawTable, columns: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the user's `columns.*` without the labels and raters that only other files have."""
    kept = dict(columns)
    for field in filter(columns.get, _OF_LABELS):
        if not _present(data, [as_text(columns[field])]):
            kept[field] = _present(data, list(map(as_text, as_list(columns[field])))) or None
    return kept


def _read(file: str, expected: set[str]) -> RawTable:
    path = output_path(file)
    if not path.is_file():
        raise UsageError(f"labels_from: there is no file {file}.")
    with TemporaryDirectory() as scratch:
        return read_table(local_copy(path, Path(scratch)), expected, name=file)


def _present(table: RawTable, columns: Sequence[str]) -> list[str]:
    def has(row: NumberedRow, column: str) -> bool:
        return find(row.values, column) is not MISSING

    distinct = {normalize_name(column): column for column in reversed(columns) if column}
    return [
        c
        for c in dict.fromkeys(columns)
        if c in distinct.values() and any(has(row, c) for row in table.rows)
    ]


def _rows(mapping: ColumnMapping, coding: Mapping[str, Any]) -> list[LabelRow]:
    records = [MappedRow(mapping, position) for position in range(len(mapping.table.rows))]
    finder, coded = VoteFinder(records, coding, {}), coded_values(coding)
    rows = [
        LabelRow(
            record,
            record.stripped_text("id"),
            [
                vote
                for vote in finder.votes(record)
                if vote.label.normalized not in BLANKS or vote.label.normalized in coded
            ],
        )
        for record in records
    ]
    if nameless := [row.record.row.number for row in rows if row.votes and not row.id]:
        note(
            f"{mapping.table.name} has a label with no id in {len(nameless):,} of its rows, such "
            f"as row {nameless[0]}. Such a label is left out."
        )
    return [row for row in rows if row.id]
