"""This module opens the run that `baseline=` names, and matches its judges and rows to a sweep's.

Rows are matched by their texts. An id may be only a row's position, which a changed file moves.
A row that has no texts is matched by its id, its group and its authors.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from evalcluster.actions.stored_runs import choose_run
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError
from evalcluster.items import Item
from evalcluster.keys import digest
from evalcluster.paths import output_path
from evalcluster.redaction import public_urls
from evalcluster.store.earlier_run import CellMatch, EarlierRun, EarlierRunRecord
from evalcluster.store.inputs import ItemsByBenchmark
from evalcluster.store.records import CellRecord
from evalcluster.store.runs import StoredRun
from evalcluster.store.store import Store

# This starts the id of an earlier item that has no match, so that it cannot pass for another item.
_UNMATCHED = "\0earlier:"


class OpenedBaseline(NamedTuple):
    """An opened baseline is the finished run that `baseline=` names, with its store."""

    store: Store
    run: StoredRun


class _ItemIdentity(NamedTuple):
    """An item identity holds the hashes by which an item is matched, in the order of sorting."""

    columns: str
    id: str
    texts: str
    column_names: tuple[str, ...]

    @classmethod
    def of(cls, item: Item) -> "_ItemIdentity":
        texts = digest(item.context, item.prompt, item.responses, item.references, item.rubric)
        if item.textless:
            texts = digest(texts, item.id, item.group, item.authors)
        return cls(digest(dict(item.columns)), item.id, texts, tuple(item.columns))


def open_baseline(config: Config, before: int | None = None) -> OpenedBaseline | None:
    """Return the run from which the config measures drift, or None if it names none.

    `before` is the number of a run that is being reported on. In that run's own folder, the default
    is the finished run before it.
    """
    if config.baseline is None:
        if config.baseline_run:
            raise UsageError("baseline_run needs the run's folder too: add baseline=OUTPUT_DIR.")
        return None
    try:
        store, number = Store(output_path(config.baseline)), config.baseline_run
        if before and store.runs() and store.id == Store(config.directory).id and not number:
            earlier = [run for run in store.runs() if run.is_finished and run.number < before]
            if not earlier:
                raise UsageError(f"No finished run comes before run {before}.")
            number = earlier[-1].number
        elif not store.output_dir.exists():
            raise UsageError("There is no such folder. Give an earlier run's output_dir.")
        return OpenedBaseline(store, choose_run(store, number).run)
    except UsageError as error:
        cause = str(error).removesuffix(" Set output_dir or name.")
        raise UsageError(f"baseline={public_urls(config.baseline)}: {cause}") from None


def match_baseline(
    baseline: OpenedBaseline, cells: Sequence[CellRecord], items: ItemsByBenchmark
) -> EarlierRun:
    """Return the baseline's judgments for these cells, or raise a UsageError if it has none."""
    store, run = baseline
    earlier_items = store.load_items(run.manifest.items)
    plain = [cell for cell in run.sweep.cells if not cell.probe]
    finished = [cell for cell in plain if cell.name not in run.marker.failures]
    stored, matches, failed, judgments = run.judgments(), [], [], {}
    for benchmark in items:
        own = [cell for cell in cells if cell.key.benchmark == benchmark and not cell.probe]
        asked = {cell.key.criterion for cell in own}
        # Another criterion of the same rows is another question, and no earlier state of this one.
        others = {c.key.benchmark for c in plain if c.key.criterion not in asked}
        if len(items) == len(earlier_items) == 1 and "" in asked | {c.key.criterion for c in plain}:
            others = set()
        alike = {name: found for name, found in earlier_items.items() if name not in others}
        source, ids = _earlier_benchmark(benchmark, items, alike, any(asked))
        theirs = [cell for cell in finished if cell.key.benchmark == source]
        for cell in own:
            if earlier := _earlier_cell(cell, own, theirs):
                matches.append(CellMatch(key=cell.key, earlier=earlier))
                judgments[cell.key] = _renamed(stored[earlier.key], cell, ids)
            elif _earlier_cell(cell, own, [one for one in plain if one.key.benchmark == source]):
                failed.append(cell.key)
    folder = public_urls(str(store.output_dir))
    if not matches:
        names = ", ".join(dict.fromkeys(cell.name for cell in finished)) or "none"
        raise UsageError(
            f"baseline={folder}: run {run.number} has no judge with the name, the kind of judgment "
            f"and the benchmark of one of this sweep's. Its finished cells are: {names}."
        )
    record = EarlierRunRecord(
        output_dir=folder,
        number=run.number,
        started=run.manifest.started,
        matches=tuple(matches),
        failed=tuple(failed),
    )
    return EarlierRun(record, judgments)


def _earlier_benchmark(
    name: str, items: ItemsByBenchmark, earlier: ItemsByBenchmark, has_criterion: bool
) -> tuple[str | None, dict[str, str]]:
    """Return the earlier benchmark that goes with this one, and its items' ids in this one.

    That is the one with the same name, or else the one with the most items in common, or else the
    only one, if each run has only one. A criterion goes with the only one of its name.
    """
    names = [name] if name in earlier else [other for other in earlier if other not in items]
    by_name = {other: _ids_by_text(earlier[other], items[name]) for other in names}
    best = max(by_name, key=lambda other: len(by_name[other]), default=None)
    if best and (
        best == name or by_name[best] or (len(earlier) == 1 and (len(items) == 1 or has_criterion))
    ):
        return best, by_name[best]
    return None, {}


def _ids_by_text(earlier: Iterable[Item], current: Iterable[Item]) -> dict[str, str]:
    """Return the current id of each earlier item that has a current item's texts.

    Items that have the same texts as each other are paired in the order of their further columns,
    if both runs read the same ones, and then of their ids.
    """
    old, new = (list(map(_ItemIdentity.of, items)) for items in (earlier, current))
    if {one.column_names for one in old} != {one.column_names for one in new}:
        old, new = ([one._replace(columns="") for one in side] for side in (old, new))
    unpaired: dict[str, deque[str]] = defaultdict(deque)
    for one in sorted(new):
        unpaired[one.texts].append(one.id)
    return {one.id: unpaired[one.texts].popleft() for one in sorted(old) if unpaired[one.texts]}


def _earlier_cell(
    cell: CellRecord, own: Sequence[CellRecord], earlier: Sequence[CellRecord]
) -> CellRecord | None:
    """Return the earlier cell of the same judge, among those of one benchmark.

    If the model has one such cell in each run, the two match even if their variants differ, since
    an exported judge no longer has the name of its template.
    """
    ours, theirs = (
        [one for one in cells if _kind_of_judge(one) == _kind_of_judge(cell)]
        for cells in (own, earlier)
    )
    if len(ours) == len(theirs) == 1:
        return theirs[0]
    if cell.prompt and (
        same := [x for x in theirs if x.prompt and x.prompt.settings == cell.prompt.settings]
    ):
        return same[0]
    return next((one for one in theirs if one.key.variant == cell.key.variant), None)


def _kind_of_judge(cell: CellRecord) -> tuple[str, str, str]:
    """Return a cell's model, mode and metrics. Passes count as ratings, as they do unlabelled.

    A judge that was exported for a criterion is known by the name that it was measured under.
    """
    suffix = f"_{cell.model.criterion}" if cell.model.criterion else ""
    return (
        cell.key.model.removesuffix(suffix),
        cell.key.mode,
        "ratings" if cell.family == "pass_fail" else cell.family,
    )


def _renamed(judgments: pa.Table, cell: CellRecord, ids: Mapping[str, str]) -> pa.Table:
    """Return earlier judgments under the key of the current cell, and with the current ids."""

    def current(id: str) -> str:
        return ids.get(id, _UNMATCHED + id)

    columns = {name: [value] * len(judgments) for name, value in cell.key.columns.items()}
    id, first, second = (judgments[name].to_pylist() for name in ("id", "candidate", "candidate_b"))
    if cell.answers is None and any(second):  # Each row is a match between two items.
        first, second = list(map(current, first)), list(map(current, second))
        columns |= {"candidate": first, "candidate_b": second}
        columns["id"] = [f"{a} vs {b}" for a, b in zip(first, second, strict=True)]
    else:
        columns["id"] = list(map(current, id))
    for name, values in columns.items():
        column = pa.array(values, pa.string())
        judgments = judgments.set_column(judgments.column_names.index(name), name, column)
    return judgments
