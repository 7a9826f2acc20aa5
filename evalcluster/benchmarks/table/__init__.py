"""This package reads benchmarks that are tables: the user's own files, and most published sets."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

from evalcluster.benchmarks.base import Benchmark, note
from evalcluster.benchmarks.published import expected_layout
from evalcluster.benchmarks.table.columns import (
    FIELDS,
    OWN_NAME_FIELDS,
    ColumnMapping,
    MappedRow,
    TableShape,
)
from evalcluster.benchmarks.table.criterion_columns import CriterionColumns
from evalcluster.benchmarks.table.given_columns import GivenColumns
from evalcluster.benchmarks.table.headers import NumberedRow
from evalcluster.benchmarks.table.items import ItemBuilder
from evalcluster.benchmarks.table.labels import LabelReader
from evalcluster.benchmarks.table.merging import RowMerger
from evalcluster.benchmarks.table.messages import listed_messages
from evalcluster.benchmarks.table.outputs import OutputReader, check_judges_are_not_pooled
from evalcluster.benchmarks.table.paths import EachOf, find
from evalcluster.benchmarks.table.readers import RawTable
from evalcluster.benchmarks.table.sheets.files import read_label_files, without_absent_columns
from evalcluster.benchmarks.table.sheets.joining import KnownDraws, LabelJoiner
from evalcluster.benchmarks.table.sheets.origin import check_not_pasted
from evalcluster.benchmarks.table.sources import BenchmarkSourcePart, read_user_source
from evalcluster.benchmarks.table.textless import TextlessMapping
from evalcluster.benchmarks.table.values import (
    as_text,
    by_normalized_name,
    decoded,
    normalize_name,
    parse_number,
)
from evalcluster.benchmarks.table.votes import VoteFinder, has_a_value_for_each_vote, names_in
from evalcluster.config.typed import NameList, as_list
from evalcluster.disk_list import DiskList
from evalcluster.errors import UsageError, unknown
from evalcluster.items import Item, usual_scale
from evalcluster.judgments import TIE
from evalcluster.task import CriterionKind

RowValues = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class DerivedColumn:
    """A derived column is added to a table by sorting another column's values into categories.

    `of` names the other column. `values` maps each category to the glob patterns that select it, as
    in `{"Reasoning": ["math-prm", "hep-*"]}`. A row gets the first category that matches.
    """

    of: str
    values: dict[str, NameList]


@dataclass(frozen=True, kw_only=True)
class Table(Benchmark):
    """A table is a benchmark whose items are read from rows of data, such as a CSV file's.

    Its fields are config settings that say where the data is, and what its columns and labels mean.
    """

    #: These sources are the user's files, or data sets on the Hub.
    data: NameList = ()
    #: These parts are a published benchmark's files, used in place of `data`. Each row gets its
    #: part's name in the column `part`, and `only` chooses among the parts.
    parts: dict[str, BenchmarkSourcePart] = field(default_factory=dict)
    only: NameList = ()
    #: This field names the benchmark's folder under `data_dir`, if that is not the benchmark's
    #: name.
    folder: str | None = None

    #: This path leads to the list of rows, in a JSON file that has several lists.
    rows: str = ""
    shape: TableShape | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    buckets: dict[str, DerivedColumn] = field(default_factory=dict)
    slice_by: NameList = ()
    exclude: dict[str, Any] = field(default_factory=dict)
    #: The labels and the recorded outputs are read from this criterion's columns.
    criterion: str = ""
    #: The kind pins what judges are asked of single responses. If it is None, the labels decide.
    kind: CriterionKind | None = None
    #: Every criterion of the table is listed with the label columns that the user named for it.
    criteria: dict[str, NameList] = field(default_factory=dict)
    #: These files hold labels, which are joined to the rows by their ids.
    labels_from: NameList = ()
    #: The planner finds these records of how labelled rows were drawn.
    draws: KnownDraws | None = None
    #: This rubric is given to the rows that have none of their own. A criterion's is given to
    #: its judges instead, and is empty if the user wrote none.
    rubric: str = ""
    #: The outputs of these judges are read from the table's columns.
    recorded: NameList = ()
    #: These recorded judges have their own pattern or labels, which win over the labels' coding.
    self_coded: NameList = ()
    #: The items keep these columns, which the judges that are functions name.
    given_columns: NameList = ()
    #: The items keep the raters' notes, from the first of these columns that each file has.
    note_columns: NameList = ()
    #: These recorded judges have a threshold or a direction, so even their 0 and 1 are scores.
    scorers: NameList = ()
    #: If every judge is recorded, the table need not have the texts that they judged.
    needs_texts: bool = True

    official: str | None = None
    ties: bool = False
    unanswerable: bool = False
    scale: tuple[float, float] | None = None

    #: The user chooses among the benchmark's parts with this setting.
    parts_key: ClassVar[str] = "only"

    @property
    def chosen_parts(self) -> tuple[str, ...]:
        return self.only if set(self.only) < self.parts.keys() else ()

    def expand(self, row: RowValues) -> Iterable[RowValues]:
        """Convert one row of the source data to any number of rows that each describe an item.

        By default the row is kept as it is. A subclass overrides this method if its data set needs
        reshaping into columns such as `prompt` and `response`. The keys of `row` are in lower case.
        """
        return [row]

    def raw_tables(self, folder: Path | None) -> Iterator[RawTable]:
        """Yield a table of unprocessed rows for each file or data set that the benchmark reads.

        The user's own sources in `self.data` come first. Then come the files or splits of a
        published benchmark in `self.parts`, or just those that `self.only` names. They are read
        from `folder` if it is given, and are otherwise downloaded.
        """
        yield from (read_user_source(source, self._expected, self.rows) for source in self.data)
        if mistyped := set(self.only).difference(self.parts):
            raise unknown("part", min(mistyped), self.parts)
        chosen = {name: self.parts[name] for name in self.only or self.parts}
        folder = folder.parent / self.folder if folder and self.folder else folder
        read = {name: part.read(folder, self._expected) for name, part in chosen.items()}
        missing = [name for name, table in read.items() if table is None]
        if len(missing) == len(read) > 0:
            files = " or ".join(chosen[missing[0]].files)
            raise UsageError(f"there is no file {files} in {folder}.")
        if missing:
            present = ",".join(name for name in read if name not in missing)
            raise UsageError(
                f"{folder} has no file for {', '.join(missing)}. To run the other parts alone, "
                f"set this benchmark's key {self.parts_key}={present}."
            )
        for name, table in read.items():
            if table:
                rows = DiskList(
                    NumberedRow(number, {"part": name} | values) for number, values in table.rows
                )
                yield dataclasses.replace(table, rows=rows)

    def column_mapping(self, table: RawTable) -> ColumnMapping:
        criteria = self._criterion_columns
        columns = criteria.settings(table, self.columns)
        if self.labels_from:
            columns = without_absent_columns(table, columns)
        if self.needs_texts or not self.data:
            return ColumnMapping(table, columns, self.shape)
        return TextlessMapping(
            table,
            columns,
            self.shape,
            outputs=criteria.outputs,
            labels=criteria.labels,
            coding=self.labels,
            is_graded=bool(self.scale or self.kind),
        )

    def load(self, folder: Path | None) -> Iterator[Item]:
        if mistyped := set(self.columns).difference(FIELDS):
            raise unknown("key of columns", min(mistyped), FIELDS)
        mappings = [self.column_mapping(self._expanded(s)) for s in self.raw_tables(folder)]
        self._check(mappings)
        every = (MappedRow(one, n) for one in mappings for n in range(len(one.table.rows)))
        records, excluded_votes = self._without_excluded(dict(enumerate(every, 1)))
        rows = list(records.values())
        finder = VoteFinder(rows, self.labels, excluded_votes)
        joiner, scaled = self._joiner(mappings), self.scale is not None
        check_not_pasted(records, finder, joiner.draws.sheets, joiner.are_sides_coded)
        labels = LabelReader(rows, finder, self.labels, scaled, self.kind, joiner.raw_labels())
        criteria, judges = self._criterion_columns, self.recorded
        if self.data:
            labels.check_meanings(self.scale)
            judges = tuple(dict.fromkeys(chain(*map(criteria.judges_in, mappings))))
            if self.recorded and "judge" not in self.columns:
                check_judges_are_not_pooled(rows, [*criteria.outputs, *criteria.labels])
        outputs = OutputReader(rows, judges, labels, self.self_coded, self.scorers, self.criterion)
        # A published benchmark's own figures count every vote.
        merger = RowMerger(outputs.names, counts_repeats=not self.data)
        given = GivenColumns(self.given_columns, mappings, criteria, self.note_columns)
        rubric = "" if self.criterion else self.rubric
        builder = ItemBuilder(labels, outputs, merger, self.slice_by, given)
        yield from builder.items(records, joiner, rubric)

    def _joiner(self, mappings: list[ColumnMapping]) -> LabelJoiner:
        label = self.criterion or "label"
        files = read_label_files(self.labels_from, label, self.columns, self.labels, mappings)
        has_ids = all("id" in mapping.columns for mapping in mappings)
        draws = self.draws or KnownDraws()
        return LabelJoiner(list(files), draws, self.labels, has_ids, self.note_columns)

    def inferred_settings(self, items: Sequence[Item]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        labels, votes = set(), set[str | float]()
        for item in items:
            labels.add(item.label)
            votes.update(item.raters.values())
            if not item.responses and not item.references:
                found["unanswerable"] = True
        if TIE in labels | votes:
            found["ties"] = TIE in labels or self.ties
        ratings = [vote for vote in labels | votes if isinstance(vote, float)]
        if ratings and not self.scale and (scale := self._scale_of(ratings)):
            note(f"The scale is taken to be {scale[0]:g} to {scale[1]:g}. If not, set scale.label.")
            found["scale"] = list(scale)
        return found

    def _scale_of(self, ratings: list[float]) -> tuple[float, float] | None:
        """Return the range of the ratings that `labels` has words for, or else a usual scale."""
        worded = {number for key in self.labels if (number := parse_number(str(key))) is not None}
        if len(worded) > 2 and min(worded) <= min(ratings) and max(ratings) <= max(worded):
            return min(worded), max(worded)
        return usual_scale(ratings)

    @property
    def _criterion_columns(self) -> CriterionColumns:
        return CriterionColumns(self.criterion, self.criteria, self.recorded)

    @property
    def _expected(self) -> set[str]:
        own = (*self._criterion_columns.labels, *self._criterion_columns.outputs)
        mapped = (column for columns in self.columns.values() for column in as_list(columns))
        return {normalize_name(as_text(name)) for name in (*OWN_NAME_FIELDS, *mapped, *own)}

    def _expanded(self, table: RawTable) -> RawTable:
        rows = DiskList[NumberedRow]()
        for number, values in table.rows:
            with expected_layout(f"row {number} of {table.name}"):
                for row in chain(*map(self._one_for_each_response, self.expand(values))):
                    rows.append(NumberedRow(number, self._with_derived_columns(row)))
        return dataclasses.replace(table, rows=rows)

    def _one_for_each_response(self, row: RowValues) -> list[RowValues]:
        """Return a copy of the row for each element of a list that the response's path goes into.

        With the path "completions.response", each copy has one completion in place of the list.
        """
        path = as_text(self.columns.get("response"))
        column, _, inner = map(normalize_name, path.partition("."))
        listed = decoded(row.get(column)) if inner and normalize_name(path) not in row else None
        by_index = inner.partition(".")[0].removeprefix("-").isdecimal()
        if not (listed and isinstance(listed, list)) or by_index or listed_messages(listed):
            return [row]
        if not isinstance(find(row, path), EachOf):  # The path names one element.
            return [row]
        return [row | {column: element} for element in listed]

    def _with_derived_columns(self, row: RowValues) -> RowValues:
        for name, derived in self.buckets.items():
            value = as_text(row[normalize_name(derived.of)])
            found = [
                k for k, ps in derived.values.items() if any(fnmatchcase(value, p) for p in ps)
            ]
            if not found:
                raise ValueError(f"the {derived.of} '{value}' is in no known {name}")
            row = row | by_normalized_name([(name, found[0])])
        return row

    def _check(self, mappings: list[ColumnMapping]) -> None:
        if not mappings:
            raise UsageError("a table needs `data` or `parts`.")
        for mapping in mappings:
            name, first = mapping.table.name, mappings[0]
            if mapping.shape != first.shape:
                raise UsageError(
                    f"{name} has the shape {mapping.shape}, but {first.table.name} has the shape "
                    f"{first.shape}."
                )
            for column in (*self.slice_by, *self.exclude):
                mapping.require(column)
            if not self.data:
                continue
            if "judge" in mapping.columns and not self.recorded:
                raise UsageError(
                    "columns.judge needs the column of the outputs too: recorded=NAME."
                )
            if self.criterion:
                is_joined = bool(self.labels_from)
                self._criterion_columns.check(mapping, self.kind, self.scale is not None, is_joined)
            elif self.labels_from:
                continue
            elif not (mapping.raters or {"chosen", "question"}.intersection(mapping.form)):
                note(f"{name} has no column `label`. If it is labelled, set columns.label=NAME.")

    def _without_excluded(
        self, records: dict[int, MappedRow]
    ) -> tuple[dict[int, MappedRow], dict[str, set[str]]]:
        """Return the rows that `exclude` keeps, and the values by which it leaves out single votes.

        A column with a value for each vote in a row excludes votes. Any other column excludes rows.
        """
        kept, of_votes = records, {}
        for column, given in self.exclude.items():
            unwanted = {normalize_name(as_text(value)) for value in as_list(given) or [""]}
            values = {n: names_in(record, column) for n, record in records.items()}
            present = set(chain(*values.values()))
            is_by_vote = has_a_value_for_each_vote(list(records.values()), column)
            if (absent := unwanted - present) and not (is_by_vote and unwanted & present):
                raise unknown(f"value of {column} to exclude", min(absent), sorted(present)[:50])
            if is_by_vote:
                of_votes[column] = unwanted
                count = sum(value in unwanted for value in chain(*values.values()))
                note(f"The column {column} excludes {count:,} of the votes.")
            else:
                kept = {n: record for n, record in kept.items() if unwanted.isdisjoint(values[n])}
        if not kept:
            raise UsageError("every row is excluded.")
        if len(kept) < len(records):
            note(f"{len(records) - len(kept):,} of {len(records):,} rows are excluded.")
        return kept, of_votes
