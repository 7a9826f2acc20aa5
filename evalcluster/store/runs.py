"""Each run has a folder under `store/runs/`, which never changes once the run has finished."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.cell_key import CellKey
from evalcluster.config.settings import MetricBounds, RejectionBounds
from evalcluster.judgments import CELL_FIELDS, CRITERION_FIELD, JUDGMENTS
from evalcluster.paths import OutputPath
from evalcluster.results import JUDGMENTS_FILE
from evalcluster.store.files import (
    damaged,
    memory_mapped,
    open_parquet,
    read_record,
    share_null_columns,
    write_json,
)
from evalcluster.store.records import RunManifest, ServedRepliesRecord, SweepRecord

_ROWS_AT_ONCE = 4096
_KEY_COLUMNS = [name for name, _ in (*CELL_FIELDS, CRITERION_FIELD)]
#: The judgments of version 0.1.0 lack these columns, which are read with these values.
_ADDED_COLUMNS = {"draw_chance": None, "criterion": ""}


@dataclass(frozen=True, kw_only=True)
class RunFinishedMarker:
    """This marker is the content of `finished.json`, whose presence shows that a run has finished.

    It is the last file that is written to the run's folder.
    """

    finished: str
    #: The reason for each failed cell, and each benchmark that did not load, is listed by its name.
    failures: dict[str, str]
    #: The origin of each served model's replies is listed by the model's name.
    served: dict[str, ServedRepliesRecord]


@dataclass(frozen=True)
class StoredRun:
    """A stored run gives access to one run's folder in the store.

    The folder holds a manifest (the command and config), a description of the run's cells and, once
    the run has finished, its result tables.
    """

    folder: OutputPath

    @property
    def number(self) -> int:
        return int(self.folder.name)

    @property
    def manifest_file(self) -> OutputPath:
        return self.folder / "manifest.json"

    @property
    def sweep_file(self) -> OutputPath:
        return self.folder / "sweep.json"

    @property
    def _marker_file(self) -> OutputPath:
        return self.folder / "finished.json"

    @property
    def is_finished(self) -> bool:
        return self._marker_file.exists()

    @cached_property
    def manifest(self) -> RunManifest:
        return read_record(RunManifest, self.manifest_file)

    @cached_property
    def sweep(self) -> SweepRecord:
        if not (sweep := read_record(SweepRecord, self.sweep_file)).cells:
            raise damaged(self.sweep_file, "it has no cells")
        return sweep

    @cached_property
    def marker(self) -> RunFinishedMarker:
        return read_record(RunFinishedMarker, self._marker_file)

    @property
    def requirements(self) -> dict[str, MetricBounds]:
        """Return the bounds of the run's gate, by metric name.

        They are read from the config that was stored when the run began, so an unfinished run has
        them too.
        """
        bounds = self.manifest.config["require"]
        return {
            name: read_record(MetricBounds, self.manifest_file, bounds[name]) for name in bounds
        }

    @property
    def rejections(self) -> dict[str, RejectionBounds]:
        """Return the gate's bounds from `reject`, which are read as `requirements` are."""
        bounds = self.manifest.config.get("reject") or {}
        return {
            name: read_record(RejectionBounds, self.manifest_file, bounds[name]) for name in bounds
        }

    @property
    def has_gate(self) -> bool:
        return bool(self.requirements or self.rejections)

    def write_sweep(self, sweep: SweepRecord) -> None:
        write_json(self.sweep_file, dataclasses.asdict(sweep))
        vars(self).pop("sweep", None)

    def finish(self, failures: dict[str, str], served: dict[str, ServedRepliesRecord]) -> None:
        """Mark the run as finished. Its result tables must have been written to its folder already.

        `failures` maps the name of each cell that failed to the reason.
        """
        marker = RunFinishedMarker(finished=now(), failures=failures, served=served)
        write_json(self._marker_file, dataclasses.asdict(marker))

    def judgments(self) -> dict[CellKey, pa.Table]:
        """Return the run's stored judgments as one table for each cell."""
        return read_judgments(self.folder / JUDGMENTS_FILE, [cell.key for cell in self.sweep.cells])


def read_judgments(path: OutputPath, cells: Iterable[CellKey]) -> dict[CellKey, pa.Table]:
    """Return one table for each cell, from a file in which each cell's rows are contiguous."""
    with open_parquet(path, set(JUDGMENTS.names) - _ADDED_COLUMNS.keys()) as file:
        table = memory_mapped(JUDGMENTS, map(with_added_columns, file.iter_batches(_ROWS_AT_ONCE)))
    names = pc.binary_join_element_wise(*(table[name] for name in _KEY_COLUMNS), "\0")
    found, start = {}, 0
    for counted in pc.value_counts(names).to_pylist():
        found[counted["values"]] = share_null_columns(table.slice(start, counted["counts"]))
        start += counted["counts"]
    return {
        key: found.get(
            "\0".join(map(key.columns.__getitem__, _KEY_COLUMNS)), JUDGMENTS.empty_table()
        )
        for key in cells
    }


def with_added_columns(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Return stored judgments with the columns that the version which wrote them did not have."""
    for name, value in _ADDED_COLUMNS.items():
        if name not in batch.column_names:
            filled = pa.repeat(pa.scalar(value, JUDGMENTS.field(name).type), len(batch))
            batch = batch.append_column(name, filled)
    return batch


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
