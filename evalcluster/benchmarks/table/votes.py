"""This module finds each rater's vote in a row, wherever the table keeps it.

Votes may be in a column for each rater, in a row for each rater, in a list, or in one column for
each option, of which one is ticked.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from os.path import commonprefix
from typing import Any, NamedTuple

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.label_coding import are_all_verdicts, coded_values
from evalcluster.benchmarks.table.label_decoder import RawLabel, read_raw_label
from evalcluster.benchmarks.table.values import BLANKS, as_text, decoded, normalize_name
from evalcluster.errors import UsageError

_TICKED = {"1", "1.0", "true", "yes", "y", "x", "on", "\u2713", "\u2714"}
_UNTICKED = {"0", "0.0", "false", "no", "n", "off", *BLANKS}
_UNSUBMITTED = {"draft", "discarded"}
_LAST_WORD = re.compile(r"[^\W_]*$")


class RawVote(NamedTuple):
    """A raw vote is one rater's label as the file has it."""

    rater: str
    #: Whether the file names the person. Otherwise `rater` is only a column, or a place in a list.
    is_named: bool
    label: RawLabel


class VoteFinder:
    """A vote finder returns the votes in each row of a table, not yet interpreted."""

    def __init__(
        self,
        records: Sequence[MappedRow],
        coding: Mapping[str, Any],
        excluded: Mapping[str, set[str]],
    ) -> None:
        """Work out how the table keeps its votes.

        `coding` holds the user's `labels.*` settings. `excluded` maps each column that has a value
        for every vote to the values whose votes are left out.
        """
        self._excluded = excluded
        self._options = _option_columns(records, coding)

    def votes(self, record: MappedRow) -> list[RawVote]:
        mapping = record.mapping
        if mapping.shape == "qa":
            return []
        if "chosen" in mapping.form and mapping.raters:
            raise UsageError(
                f"{mapping.table.name} has both `chosen` and a label. To ignore the label, "
                "set columns.label=null; or name columns.response_a and columns.response_b."
            )
        rater = record.stripped_text("rater")
        if self._options:
            return [RawVote(rater or "label", bool(rater), self._ticked_option(record))]
        votes = []
        for column in mapping.raters:
            name = f"{rater}.{column}" if rater and len(mapping.raters) > 1 else rater or column
            value = record.value(column)
            if isinstance(listed := decoded(value), list):
                votes += self._listed_votes(record, column, listed, name)
            else:
                votes.append(RawVote(name, bool(rater), read_raw_label(record, column, value)))
        return votes

    def _listed_votes(
        self, record: MappedRow, column: str, values: list[Any], name: str
    ) -> list[RawVote]:
        """Return the votes in a list. A list of the same length beside it may name the raters."""
        users, status = f"{column}.users", f"{column}.status"  # These are Argilla's names.
        raters = decoded(record.value(record.mapping.columns.get("rater", users)))
        is_named = isinstance(raters, list)
        if not is_named:
            raters = [f"{name}.{place}" for place in range(1, len(values) + 1)]
        elif len(raters) != len(values):
            raise UsageError(
                f"{record.location(column)}: the votes and their raters differ in number."
            )
        states = set(names_in(record, status))
        if states & _UNSUBMITTED and normalize_name(status) not in map(
            normalize_name, self._excluded
        ):
            raise UsageError(
                f"{record.location(status)}: a vote was never submitted. To leave such votes out, "
                f"add exclude.{status}={','.join(sorted(_UNSUBMITTED))}."
            )
        dropped = {
            place
            for by, unwanted in self._excluded.items()
            for place, value in enumerate(names_in(record, by))
            if value in unwanted
        }
        return [
            RawVote(as_text(rater), is_named, read_raw_label(record, column, _only_choice(value)))
            for place, (rater, value) in enumerate(zip(raters, values, strict=True))
            if place not in dropped
        ]

    def _ticked_option(self, record: MappedRow) -> RawLabel:
        ticks = {column: _tick_of(record, column) for column in self._options}
        if unclear := [c for c, tick in ticks.items() if tick not in _TICKED | _UNTICKED]:
            raise UsageError(f"{record.location(unclear[0])}: write 1 for a tick, and 0 for none.")
        ticked = [column for column, tick in ticks.items() if tick in _TICKED]
        if len(ticked) > 1:
            raise UsageError(f"{record.location(ticked[1])}: {ticked[0]} is ticked too.")
        column = ticked[0] if ticked else next(iter(self._options))
        stem = _stem_of(list(self._options)).rstrip("._- ")
        return read_raw_label(record, stem or column, self._options[column] if ticked else "")


def names_in(record: MappedRow, column: str) -> list[str]:
    """Return a row's value in a column as normalized names, one for each element of a list."""
    value = record.value(column)
    values = listed if isinstance(listed := decoded(value), list) else [value]
    return [normalize_name(as_text(one)[:200]) for one in values]


def has_a_value_for_each_vote(records: Sequence[MappedRow], column: str) -> bool:
    """Return whether a column holds lists that run parallel to the lists of votes, in every row."""
    lengths = (
        [len(v) if isinstance(v := decoded(r.value(c)), list) else None for c in (column, label)]
        for r in records
        for label in r.mapping.raters
    )
    seen = {(own or 0, votes or 0, votes is not None) for own, votes in lengths}
    return any(listed for *_, listed in seen) and all(own == votes for own, votes, _ in seen)


def _option_columns(records: Sequence[MappedRow], coding: Mapping[str, Any]) -> dict[str, str]:
    """Map each label column to the label that a tick in it stands for, or return {} for raters.

    Several columns of ticks are options if the user's coding names them, or if their names end in
    verdicts. With other names, the user is asked if no row has two ticks.
    """
    columns, coded = records[0].mapping.raters, coded_values(coding)
    if len(columns) < 2:
        return {}
    if coded.intersection(map(normalize_name, columns)):
        return {column: column for column in columns}
    counts = Counter[int]()
    for record in records:
        ticks = [_tick_of(record, column) for column in columns]
        if not set(ticks) <= _TICKED | _UNTICKED:
            return {}
        counts[sum(tick in _TICKED for tick in ticks)] += 1
    has_one_tick = max(counts) == 1 and counts[1] > counts[0]
    pairs, stem = records[0].mapping.shape == "pairs", _stem_of(columns)
    endings = {column: column[len(stem) :] for column in columns}
    may_name_raters = all(len(ending) == 1 for ending in endings.values())  # As in rater_a.
    if are_all_verdicts(endings.values(), pairs) and (has_one_tick or not may_name_raters):
        note(f"The label is the name of the one that is ticked among {', '.join(columns)}.")
        return endings
    if not has_one_tick or coded & {0.0, 1.0, *_TICKED, *_UNTICKED}:
        return {}
    keys = ("A", "B", "tie") if pairs else map(str, range(1, len(columns) + 1))
    example = " ".join(f"labels.{key}={column}" for key, column in zip(keys, columns, strict=False))
    as_raters = (
        "labels.A=1 labels.B=0" if pairs else "labels.pass=1,true,yes labels.fail=0,false,no"
    )
    raise UsageError(
        f"no row of {records[0].mapping.table.name} has two of {', '.join(columns)} ticked, so "
        f"they look like the options of one question. If so, say what each means: {example}. "
        f"If they are raters, say what their values mean, as in {as_raters}."
    )


def _stem_of(columns: Sequence[str]) -> str:
    """Return the whole words with which all of the columns' names begin."""
    return _LAST_WORD.sub("", commonprefix(columns))  # noqa: RUF071 (names, not paths)


def _tick_of(record: MappedRow, column: str) -> str:
    return normalize_name(as_text(record.value(column))[:20])


def _only_choice(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value
