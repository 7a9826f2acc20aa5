"""These records hold what an exported judge needs besides its model config, and its results."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalcluster.config.exports import own_folder
from evalcluster.config.typed import build
from evalcluster.errors import UsageError, describe
from evalcluster.items import Item, ItemKind
from evalcluster.paths import OutputPath
from evalcluster.store.files import read_json
from evalcluster.task import TaskSpec

RECORD_FILE = "record.json"
_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class JudgeConditions:
    """A judge's conditions are what its run and its data settled, and its model config does not."""

    #: The judge was measured on items of this kind, which had these optional fields. The fields are
    #: None if they are unknown.
    kind: ItemKind
    item_fields: tuple[str, ...] | None = None
    task: TaskSpec
    seed: int = 0
    both_orders: bool = True
    #: Whether two equal stated scores make a pair a tie.
    tie_is_class: bool = False
    #: The few-shot examples end with the spares, which stand in for one that is related to an item.
    examples: tuple[Item, ...] = ()
    label_scale: tuple[float, float] | None = None
    #: The user's file had each field in this column, or was told to have no such column.
    columns: dict[str, str | None] = field(default_factory=dict)
    #: This rubric was given to the rows that had none of their own.
    default_rubric: str = ""


@dataclass(frozen=True, kw_only=True)
class MeasuredMetric:
    """A measured metric is a value with its 95% interval and its sample size."""

    value: float
    low: float
    high: float
    n: int


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A measurement says how a judge did on one benchmark, and what the run made of that."""

    benchmark: str
    #: These are the user's files, as they were typed, and a hash of their bytes.
    data: tuple[str, ...]
    data_hash: str | None
    #: This many items were judged, and they had this hash.
    items: int
    items_hash: str
    mode: str
    metrics: dict[str, MeasuredMetric]
    #: The run's decision may be about another judge, so `recommended` says whether it is to use
    #: this one.
    decision: str | None
    reason: str | None
    recommended: bool
    #: Each check that found a problem is described, by its name.
    problems: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class MeasuredRun:
    """A measured run names the run that measured a judge, and holds its results."""

    name: str
    run: int
    started: str
    versions: dict[str, str]
    #: This is the server's own name for the model that replied, if it gave one.
    served_as: str | None
    benchmarks: tuple[Measurement, ...]


@dataclass(frozen=True, kw_only=True)
class ExportRecord:
    """An export record completes the model config of an exported judge."""

    version: int = _VERSION
    conditions: JudgeConditions
    #: This is the config's threshold, if that was fitted to the labels and not set by the user.
    fitted_threshold: float | None = None
    #: These flags grant nothing. They say which permissions the judge's user will be asked for.
    needs_key: bool = False
    needs_remote_code: bool = False
    #: Each of the settings "adapter" and "path" may have a folder of that name with these files.
    copies: dict[str, tuple[str, ...]] = field(default_factory=dict)
    measured: MeasuredRun | None = None

    def __post_init__(self) -> None:
        names = [name for files in self.copies.values() for name in files]
        if self.copies.keys() - {"adapter", "path"} or any({"/", "\\"} & {*n} for n in names):
            raise ValueError("its copies are not in its own folder")


def read_export_record(folder: OutputPath, name: str) -> ExportRecord | None:
    """Return the record of the judge `name` in an export, or None if an earlier version made it."""
    file = own_folder(folder, name) / RECORD_FILE
    if not file.is_file():
        return None
    try:
        held: dict[str, Any] = read_json(file)
        if not (isinstance(version := held.get("version"), int) and version > _VERSION):
            return build(ExportRecord, held)
    except UsageError as error:
        cause = describe(error.__cause__ or error).strip(":. ")
        raise UsageError(
            f"{file} is damaged ({cause}). Move its folder away, and export the run again."
        ) from None
    raise UsageError(f"{file} was written by a later evalcluster. Upgrade evalcluster.")


def copied_folders(folder: OutputPath, name: str, record: ExportRecord | None) -> dict[str, str]:
    """Return the folders that an export has copies of, by the settings that name them."""
    keys = list(record.copies) if record else []
    if keys and not isinstance(folder, Path):
        raise UsageError(f"{folder} holds weights, so copy it to a local folder and load that.")
    return {key: str((own_folder(folder, name) / key).resolve()) for key in keys}
