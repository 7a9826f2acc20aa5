"""This module keeps the record of each sheet that `action=label` writes, in `store/sheets`."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

from evalcluster.benchmarks.table.sheets.records import SheetRecord
from evalcluster.config.own_data import files_of
from evalcluster.errors import UsageError
from evalcluster.paths import OutputPath, output_path
from evalcluster.results import SHEET_STEM
from evalcluster.store.files import next_number, numbered, read_record, write_json, write_text


def read_sheet_records(
    output_dir: OutputPath, label_files: Iterable[str]
) -> tuple[SheetRecord, ...]:
    """Return the records in a run's own store, and in the store beside each file of labels."""
    folders = [output_dir, *map(_folder_of, files_of(list(label_files)))]
    files = [file for one in dict.fromkeys(folders) for file in numbered(_records(one), ".json")]
    return tuple({record.key: record for record in map(_read, files)}.values())


def next_sheet(output_dir: OutputPath) -> tuple[int, OutputPath]:
    """Return the number and the file of a new sheet, whose name no record and no file has."""
    numbers = count(next_number(_records(output_dir), ".json"))
    files = ((n, output_dir / f"{SHEET_STEM}{f'_{n}' if n > 1 else ''}.csv") for n in numbers)
    return next((number, file) for number, file in files if not file.exists())


def write_sheet(output_dir: OutputPath, number: int, record: SheetRecord, text: str) -> None:
    """Write a sheet after its record, so that no sheet is ever without one."""
    write_json(file := _records(output_dir) / f"{number}.json", vars(record))
    try:
        write_text(output_dir / record.file, text)
    except BaseException:
        if not (output_dir / record.file).exists():
            file.unlink(missing_ok=True)
        raise


def _records(output_dir: OutputPath) -> OutputPath:
    return output_dir / "store" / "sheets"


def _folder_of(file: str) -> OutputPath:
    path = output_path(file)
    return path.parent if isinstance(path, Path) else output_path(file.rpartition("/")[0])


def _read(file: OutputPath) -> SheetRecord:
    try:
        return read_record(SheetRecord, file)
    except UsageError:
        raise UsageError(
            f"{file} is damaged, and is the only record of how its sheet was drawn. Restore it "
            "from a copy. Or move it away, and that sheet's labels will not count as random."
        ) from None
