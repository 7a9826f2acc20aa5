"""This module builds each cell's table of judgments from the calls in the store.

It runs the cell's mode on each item again, with the stored replies in place of the models.
"""

import dataclasses
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import pyarrow as pa

from evalcluster.calls import Status
from evalcluster.cell_key import CellKey
from evalcluster.execution.replay import ItemCallReplayer
from evalcluster.items import Item, candidate_set_key
from evalcluster.judgments import JUDGMENTS, CallUsage, Judgment
from evalcluster.mapped_files import release_mapped_pages
from evalcluster.plan.cell import Cell
from evalcluster.plan.sweep import Sweep
from evalcluster.store.calls import CallStore
from evalcluster.store.files import memory_mapped, share_null_columns
from evalcluster.store.records import ServedRepliesRecord

_ITEMS_AT_ONCE = 4096
_FIELDS = [field.name for field in dataclasses.fields(Judgment)]
_values_of = attrgetter(*_FIELDS)


@dataclass
class SweepJudgments:
    """This class holds every cell's table of judgments, and says which cells have failed."""

    tables: dict[CellKey, pa.Table] = field(default_factory=dict)
    #: The reason for each failed cell is listed by the cell's name.
    failures: dict[str, str] = field(default_factory=dict)
    #: These cells have no call that a rerun would make or retry.
    complete: set[Cell] = field(default_factory=set)
    #: Whether any cell lacks a call that was never made.
    lacks_calls: bool = False
    #: The origin of each served model's replies is listed by the model's name.
    served: dict[str, ServedRepliesRecord] = field(default_factory=dict)


def collect_judgments(
    sweep: Sweep, call_store: CallStore, model_failures: Mapping[str, str]
) -> SweepJudgments:
    """Build every cell's table of judgments from the stored calls, and note which cells failed.

    `model_failures` maps a failed model's name to why it failed. That becomes the reason for the
    failure of any cell that lacks the model's calls. It also lists each cell that was stopped.
    """
    found = SweepJudgments()
    served = [model for model in sweep.config.model.values() if model.served]
    times: dict[str, list[float | None]] = {model.fingerprint: [] for model in served}
    for cell in sweep.cells:
        subset = sweep.subset(cell)
        replay = _CellJudgmentBuilder(cell, call_store, times, subset.split_sets if subset else ())
        table = share_null_columns(memory_mapped(JUDGMENTS, replay.tables(sweep.items(cell))))
        found.tables[cell.key] = table
        # A probe is measured against the cell without it, and so fails along with that cell.
        failure = model_failures.get(cell.name) or _failure(
            table, replay.models_lacking_calls, model_failures
        )
        if failure := failure or found.failures.get(str(cell.key.with_probe(""))):
            found.failures[cell.name] = failure
        if replay.models_lacking_calls:
            found.lacks_calls = True
        elif not replay.has_calls_to_retry:
            found.complete.add(cell)
        release_mapped_pages()
    for model in (model for model in served if times[model.fingerprint]):
        dated = list(filter(None, times[model.fingerprint]))
        found.served[model.name] = ServedRepliesRecord(
            served_as=call_store.served_names(model).latest,
            first=min(dated, default=None),
            last=max(dated, default=None),
            some_undated=None in times[model.fingerprint],
        )
    return found


@dataclass
class _CellJudgmentBuilder:
    """This class builds a cell's judgments from stored calls alone, without calling a model.

    It also notes which models' calls are missing, and whether any failed call is worth retrying.
    """

    cell: Cell
    call_store: CallStore
    #: The time of each reply is added to the list under its model's fingerprint, if there is one.
    reply_times: dict[str, list[float | None]]
    #: The cell judges only a part of each of these candidate sets.
    split_sets: Collection[str]
    models_lacking_calls: set[str] = field(default_factory=set)
    has_calls_to_retry: bool = False

    def tables(self, items: Sequence[Item]) -> Iterator[pa.Table]:
        for start in range(0, len(items), _ITEMS_AT_ONCE):
            judged = []
            for item in items[start : start + _ITEMS_AT_ONCE]:
                replay = ItemCallReplayer(self.cell, item, self.call_store, optimistic=False)
                judged.append((item, replay.run()))
                self.models_lacking_calls.update(call.model.name for call in replay.missing_calls)
                for (fingerprint, _), reply in replay.known.items():
                    self.has_calls_to_retry |= reply.worth_retrying
                    if fingerprint in self.reply_times:
                        self.reply_times[fingerprint].append(reply.made_at)
            yield _table(self.cell, judged, self.split_sets)


def _failure(judgments: pa.Table, lacking: set[str], reasons: Mapping[str, str]) -> str | None:
    """Return why the cell with these judgments has failed, or None if it has not.

    A cell fails if one of its calls is missing from the store, if it has no judgments, or if all of
    them have the status `error`. `lacking` names the models whose calls are missing, and `reasons`
    maps a failed model's name to why it failed.
    """
    if lacking:
        model = min(lacking)
        return f"{model}: {reasons.get(model, 'Some of its calls were never made. Run again.')}"
    if not judgments.num_rows:
        return "No two answers to a question differ, so there was nothing to compare."
    if judgments["status"].unique().to_pylist() == [Status.ERROR]:
        return f"Every row failed. {judgments['error'][0]}"
    return None


def _table(
    cell: Cell, judged: list[tuple[Item, list[Judgment]]], split_sets: Collection[str]
) -> pa.Table:
    rows = [(item, judgment) for item, judgments in judged for judgment in judgments]
    if not rows:
        return JUDGMENTS.empty_table()
    items, judgments = zip(*rows, strict=True)
    keys = {item.id: candidate_set_key(item) for item, _ in judged}
    # A part of a set must not pass for a whole set, from which a judge could pick the best.
    sets = {id: None if key in split_sets else key[:16] for id, key in keys.items()}
    slices_by_author = len(cell.answers.authors) > 1 and cell.family != "pairwise"

    def slices(item: Item, judgment: Judgment) -> list[str]:
        by_author = [f"author={judgment.author}"] if slices_by_author and judgment.author else []
        return [f"{name}={value}" for name, value in item.slices.items()] + by_author

    columns: dict[str, Sequence[Any]] = {
        **{name: [value] * len(rows) for name, value in cell.key.columns.items()},
        "id": [item.id for item in items],
        "group": [item.group for item in items],
        "candidate_set": [sets[item.id] for item in items],
        "parallel_id": [item.parallel_id or None for item in items],
        "slices": list(map(slices, items, judgments)),
        "raters": [json.dumps(i.raters, ensure_ascii=False) if i.raters else None for i in items],
        "draw_chance": [item.draw_chance for item in items],
        "threshold": [None] * len(rows),
        **dict(zip(_FIELDS, zip(*map(_values_of, judgments), strict=True), strict=True)),
    }
    columns |= zip(CallUsage._fields, zip(*columns.pop("usage"), strict=True), strict=True)
    return pa.Table.from_pydict(columns, JUDGMENTS)
