"""This module refuses a command that would replace or delete a file that is the user's own.

evalcluster's outputs are recognised by their content. So no list of them need be kept, and a folder
that was copied, or that an earlier version wrote, is treated like any other.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from evalcluster.config.exports import exported_judges, own_folder
from evalcluster.errors import UsageError
from evalcluster.judgments import CELL_FIELDS, JUDGMENTS
from evalcluster.metrics.cell import COMPARISONS
from evalcluster.paths import OutputPath
from evalcluster.results import (
    CHANGE_COLUMNS,
    CHECK_COLUMNS,
    CONFIG_FILE,
    DECISION_COLUMNS,
    FIGURES_FOLDER,
    REPORT_FILE,
    SYSTEM_COLUMNS,
    TABLE_FILES,
)
from evalcluster.store.exports import read_export_record
from evalcluster.store.files import matching, open_parquet, read_start

_COLUMNS = {*JUDGMENTS.names, *COMPARISONS.names}
#: Every text file that evalcluster has written starts like this, by its suffix.
_STARTS = {
    "yaml": rb"(?s)action: .*\nstarted: '[^\n]+\ncommand: ",
    "html": rb'(?s).*?<p class="kicker">evalcluster report ',
    "svg": rb'<svg [^>]* font-family="Helvetica, Arial, Liberation Sans, DejaVu Sans, sans-serif">',
    "json": rb'\{\n  "model": .*\n  "revision": ',
}
_BYTES_READ = 4_000_000


def check_results_folder(folder: OutputPath, inputs: Iterable[str] = ()) -> None:
    """Raise a UsageError unless a run's tables, config and report can be written to a folder.

    `inputs` are the files that the command reads.
    """
    outputs = [folder / name for name in (*TABLE_FILES, CONFIG_FILE, REPORT_FILE)]
    outputs += matching(folder / FIGURES_FOLDER, "*.svg")
    _check_folders([folder, folder / FIGURES_FOLDER])
    check_replaceable(outputs, inputs)


def check_export_folder(folder: OutputPath, judge: str | None, inputs: Iterable[str]) -> None:
    """Raise a UsageError unless the tables and this judge can replace the export in a folder."""
    _check_folders([folder, folder / "model", folder / "judges"])
    judges: Mapping[str, tuple[OutputPath, OutputPath]] = exported_judges(folder)
    outputs = [folder / name.replace(".parquet", ".csv") for name in TABLE_FILES]
    # An exported config may have been saved again without its heading, so its JSON vouches for it.
    outputs += [recipe for _, recipe in judges.values()]
    if judge and judge not in judges:
        outputs += [folder / "model" / f"{judge}.yaml", folder / f"{judge}.json"]
    own = own_folder(folder, judge or "")
    if judge and not read_export_record(folder, judge) and (own.is_file() or any(own.glob("*"))):
        raise _in_the_way(own, "It is not as evalcluster writes it")
    check_replaceable(outputs, inputs)


def check_replaceable(outputs: Iterable[OutputPath], inputs: Iterable[str] = ()) -> None:
    """Raise a UsageError if one of `outputs` is an input, or was not written by evalcluster."""
    read = {Path(file).expanduser().resolve() for file in inputs}
    for file in (file for file in outputs if file.exists()):
        if file.resolve() in read:
            raise _in_the_way(file, "It is one of the run's inputs")
        if not _is_output(file):
            raise _in_the_way(file, "It is not as evalcluster writes it")


def _check_folders(folders: Iterable[OutputPath]) -> None:
    for folder in folders:
        if folder.is_file():
            raise _in_the_way(folder, "It is a file, where evalcluster needs a folder")


def _is_output(file: OutputPath) -> bool:
    suffix = file.name.rpartition(".")[2]
    if not file.is_file():
        return False
    if suffix == "parquet":
        try:
            with open_parquet(file) as table:
                schema = table.schema_arrow
        except UsageError:
            return False
        return _has_output_columns(schema.names) and not schema.pandas_metadata
    start = read_start(file, _BYTES_READ)
    if suffix == "csv":
        heading = start.partition(b"\r\n")[0].decode("utf-8-sig", "replace")
        return _has_output_columns(heading.split(","))
    return bool(re.match(_STARTS[suffix], start))


def _has_output_columns(names: list[str]) -> bool:
    """Return whether these are the columns of an output, and the user has added none."""
    cell = [name for name, _ in CELL_FIELDS]
    is_of_figures = names[: len(cell)] == cell and set(names) <= _COLUMNS
    others = (DECISION_COLUMNS, CHECK_COLUMNS, CHANGE_COLUMNS, SYSTEM_COLUMNS)
    return is_of_figures or tuple(names) in others


def _in_the_way(file: OutputPath, reason: str) -> UsageError:
    return UsageError(
        f"{file} would be replaced, and may be your own. {reason}. Move or rename it, or run the "
        "sweep with another output_dir."
    )
