"""This module reads the outputs of recorded judges from a table's columns."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.criterion_columns import SUFFIXES, output_column
from evalcluster.benchmarks.table.label_decoder import read_raw_label
from evalcluster.benchmarks.table.labels import LabelReader
from evalcluster.benchmarks.table.output_decoder import BareOutputDecoder
from evalcluster.benchmarks.table.paths import EachOf
from evalcluster.benchmarks.table.values import as_text, decoded, normalize_name
from evalcluster.calls import Status
from evalcluster.completions import read_saved_response
from evalcluster.errors import UsageError
from evalcluster.items import RecordedOutput

MOST_JUDGES_IN_A_COLUMN = 100

# A path that ends so leads to the text of a completion, whose status lies beside it.
_INTO_COMPLETION = re.compile(r"(?:^|(?:\.body)?\.)choices\.0\.(?:message\.content|text)$")
_NO_REPLY = RecordedOutput("The file has no reply for this call.", Status.ERROR)
_JUDGE_WORDS = re.compile(r"judge|evaluator|grader|scorer|metric|^model(_name|_id)?$")


def column_of_judge(column: str, judge: str) -> str:
    """Return the name under which items keep one judge's share of a column of several judges."""
    return f"{column}[{judge}]"


def judges_in_column(column: str, recorded: Iterable[str]) -> list[str]:
    """Return the judges that share a column, given the names of an item's recorded outputs."""
    found = (re.fullmatch(rf"{re.escape(column)}\[(.*)\][\w-]*", name, re.S) for name in recorded)
    return list(dict.fromkeys(match[1] for match in found if match))


class OutputReader:
    """An output reader gives the recorded judges' outputs in each row, by their columns' names.

    A judge's column has the judge's name, with an optional suffix. For example, "gpt4_swapped"
    holds the outputs of the judge "gpt4" when the two responses were shown in reverse order. If the
    table has a row for each judge, a row's outputs are named after its judge too.
    """

    def __init__(
        self,
        records: Sequence[MappedRow],
        judges: Sequence[str],
        labels: LabelReader,
        self_coded: Collection[str],
        scorers: Collection[str],
        criterion: str,
    ) -> None:
        """`self_coded` names the judges whose outputs are left as text, even if they are bare.

        `scorers` names those whose numbers are scores, even if they look like the labels. The name
        of the `criterion`, if there is one, comes before any suffix.
        """
        self._scorers = {output_column(judge, criterion) for judge in scorers}
        self._labels, self._shape = labels, records[0].mapping.shape
        mappings = dict.fromkeys(record.mapping for record in records)
        self._columns = [
            (judge, output_column("", criterion) + suffix)
            for judge in judges
            for suffix in SUFFIXES[self._shape]
            if any(mapping.has(output_column(judge, criterion) + suffix) for mapping in mappings)
        ]
        self._spellings: dict[str, str] = {}
        #: These are the names of all the outputs that an item should have.
        self.names: list[str] = []
        self._verdicts: dict[str, dict[MappedRow, str | float | None]] = {}
        self._of_calls = set[str]()
        rows_by_judge = defaultdict(list)
        for record in records if self._columns else ():
            rows_by_judge[self._judge_of(record)].append(record)
        for column, suffix in self._columns:
            for mapping in mappings:
                mapping.require(column + suffix)
            for judge, rows in rows_by_judge.items():
                self.names.append(name := _name(column, judge, suffix))
                is_answer = self._shape == "qa" and not suffix
                decodes = not is_answer and column not in self_coded
                side = suffix.removeprefix(output_column("", criterion))
                self._read_column(name, rows, column + suffix, side, decodes)

    def outputs(self, record: MappedRow) -> dict[str, RecordedOutput]:
        found = {}
        for column, suffix in self._columns:
            name = _name(column, self._judge_of(record), suffix)
            text = _text_of(record.value(column + suffix))
            output = RecordedOutput(text)
            if name in self._of_calls:
                output = _saved_call(record, column + suffix) or (output if text else _NO_REPLY)
            found[name] = output._replace(
                verdict=output.verdict or self._verdicts[name].get(record)
            )
        return found

    def _read_column(
        self, name: str, rows: Sequence[MappedRow], column: str, suffix: str, decodes: bool
    ) -> None:
        """Note one judge's bare verdicts and scores, and whether its outputs are whole calls."""
        decoder, bare = BareOutputDecoder(self._labels.decoder), {}
        for record in rows:
            if call := _saved_call(record, column):
                self._of_calls.add(name)
            if isinstance(value := record.value(column), EachOf) and len(value) != 1:
                raise UsageError(
                    f"{record.location(column)}: the path leads to {len(value)} outputs of one "
                    "judge. Choose one element of the list by its name or its index."
                )
            text = call.text if call else _text_of(value)
            if not decodes:
                continue
            raw = read_raw_label(record, column, text)
            if not decoder.may_be_verdict(raw):
                raw = read_raw_label(record, column, text.rstrip().removesuffix("."))
            if decoder.may_be_verdict(raw):
                bare[record] = raw
        verdicts: Iterable[str | float | None]
        if self._labels.are_ratings or suffix in ("_a", "_b"):
            verdicts = map(decoder.score, bare.values())
        elif self._shape == "ratings" and column in self._scorers:
            verdicts = decoder.scores(list(bare.values()))
        else:
            verdicts = decoder.verdicts(list(bare.values()))
        self._verdicts[name] = dict(zip(bare, verdicts, strict=True))

    def _judge_of(self, record: MappedRow) -> str:
        """Return the judge that a row names, as it was first spelt, or "" if rows name no judge."""
        if not (column := record.mapping.columns.get("judge")):
            return ""
        if not (judge := record.stripped_text("judge")):
            raise UsageError(f"{record.location(column)}: the row names no judge.")
        judge = self._spellings.setdefault(normalize_name(judge), judge)
        if len(self._spellings) > MOST_JUDGES_IN_A_COLUMN:
            raise UsageError(
                f"{record.location(column)}: the column names over {MOST_JUDGES_IN_A_COLUMN} "
                "judges, which is the limit. Check columns.judge."
            )
        return judge


def check_judges_are_not_pooled(records: Sequence[MappedRow], judges: Sequence[str]) -> None:
    """Raise a UsageError if a table seems to have a row for each judge, and does not say so."""
    mapping = records[0].mapping
    used = {normalize_name(column) for column in (*mapping.columns.values(), *judges)}
    for column in filter(_JUDGE_WORDS.search, [n for n in mapping.names if n not in used]):
        names_by_item = defaultdict(set)
        for record in records:
            names_by_item[record.content_key].add(as_text(record.value(column))[:200])
        if 2 * sum(len(names) > 1 for names in names_by_item.values()) > len(names_by_item):
            raise UsageError(
                f"{mapping.table.name} repeats its items with other values in the column {column}. "
                f"If that column names the judge of each row, add columns.judge={column}. "
                "If it does not, add columns.judge=null."
            )


def _name(column: str, judge: str, suffix: str) -> str:
    return (column_of_judge(column, judge) if judge else column) + suffix


def _text_of(value: Any) -> str:
    return as_text(value[0] if isinstance(value, EachOf) else value)


def _saved_call(record: MappedRow, column: str) -> RecordedOutput | None:
    """Return the reply in a cell that holds a server's whole response, with a live one's status."""
    value: Any = record.value(column)
    if into := _INTO_COMPLETION.search(column):
        value = record.value(column[: into.start()]) if into.start() else record.row.values
    if not (reply := read_saved_response(decoded(value))):
        return None
    failed = reply.status is not Status.OK
    return RecordedOutput(reply.text or reply.error, reply.status if failed else None)
