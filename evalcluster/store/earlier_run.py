"""A run that measures drift keeps a copy of the earlier judgments that it was compared with.

Its report can then be made again, even if the folder that `baseline=` named has changed or gone.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from evalcluster.cell_key import CellKey
from evalcluster.judgments import JUDGMENTS
from evalcluster.store.files import read_record, write_json, write_tables
from evalcluster.store.records import CellRecord
from evalcluster.store.runs import StoredRun, read_judgments

_RECORD_FILE, _JUDGMENTS_FILE = "baseline.json", "baseline.parquet"


@dataclass(frozen=True, kw_only=True)
class CellMatch:
    """A cell match pairs a cell of this run with the same judge's cell in the earlier run."""

    key: CellKey
    earlier: CellRecord


@dataclass(frozen=True, kw_only=True)
class EarlierRunRecord:
    """This record says which run drift is measured from, and which of its cells are compared."""

    output_dir: str
    number: int
    started: str
    matches: tuple[CellMatch, ...]
    #: The earlier run had the judges of these cells too, but they failed there.
    failed: tuple[CellKey, ...]


@dataclass(frozen=True)
class EarlierRun:
    """An earlier run holds the judgments from which drift is measured, by this run's cells.

    The judgments are named as this run's are: an item with the same texts has this run's id.
    """

    record: EarlierRunRecord
    judgments: Mapping[CellKey, pa.Table]

    def keep_in(self, run: StoredRun) -> None:
        write_tables(run.folder / _JUDGMENTS_FILE, JUDGMENTS, self.judgments.values())
        write_json(run.folder / _RECORD_FILE, dataclasses.asdict(self.record))

    @classmethod
    def kept_in(cls, run: StoredRun) -> "EarlierRun | None":
        """Return the earlier run that `run` was compared with, if there was one."""
        if not (run.folder / _RECORD_FILE).exists():
            return None
        record = read_record(EarlierRunRecord, run.folder / _RECORD_FILE)
        keys = [match.key for match in record.matches]
        return cls(record, read_judgments(run.folder / _JUDGMENTS_FILE, keys))
