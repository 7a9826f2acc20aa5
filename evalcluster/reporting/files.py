"""This module writes a run's tables and config, and reads the tables back."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import yaml

from evalcluster.analysis.results import ComparisonRow, SweepResult
from evalcluster.judgments import CELL_FIELDS
from evalcluster.mapped_files import release_mapped_pages
from evalcluster.metrics.cell import COMPARISONS, SIDE, metrics_table
from evalcluster.paths import OutputPath
from evalcluster.reporting.changed_verdicts import changed_verdicts_table
from evalcluster.reporting.decision_tables import decision_tables, text_table
from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.systems.table import systems_table
from evalcluster.results import (
    CHANGE_COLUMNS,
    CHANGES_FILE,
    CHECK_COLUMNS,
    CHECKS_FILE,
    COMPARISONS_FILE,
    CONFIG_FILE,
    DECISION_COLUMNS,
    DECISIONS_FILE,
    FIGURE_TABLE_FILES,
    JUDGMENTS_FILE,
    METRICS_FILE,
    SYSTEM_COLUMNS,
    SYSTEMS_FILE,
    TABLE_FILES,
    Results,
)
from evalcluster.store import files
from evalcluster.store.files import copy_file, open_parquet, read_table, write_table, write_text
from evalcluster.store.records import RunManifest

if TYPE_CHECKING:
    import pandas as pd

_JUDGMENTS_AT_ONCE = 65_536


class MetricsFileMetadata(NamedTuple):
    """This record holds the facts about a run that are kept in metrics.parquet's file metadata.

    They are the reason for each failed cell, the gate's unmet requirements, and the run's number.
    """

    failures: dict[str, str]
    unmet: list[str]
    run: int | None


def write_config(folder: OutputPath, manifest: RunManifest) -> None:
    described = dataclasses.asdict(manifest)
    del described["data"]  # Its hashes serve only to tell runs apart.
    text = yaml.safe_dump(described.pop("config") | described, sort_keys=False, allow_unicode=True)
    write_text(folder / CONFIG_FILE, text)


def write_tables(folder: OutputPath, result: SweepResult, unmet: Sequence[str], run: int) -> None:
    """Write a run's judgments, comparisons and metrics as Parquet files in `folder`.

    The metrics file's metadata records the failed cells, the run's number (`run`), and the gate's
    requirements that were not met (`unmet`).
    """
    cells = result.cells
    metadata = MetricsFileMetadata(result.failures, list(unmet), run)._asdict()
    judgments = pa.concat_tables(one.judgments for one in cells)
    files.write_tables(folder / JUDGMENTS_FILE, judgments.schema, _in_pieces(judgments))
    write_table(folder / COMPARISONS_FILE, sweep_comparisons_table(result))
    encoded = {name: json.dumps(value) for name, value in metadata.items()}
    write_table(folder / METRICS_FILE, sweep_metrics_table(result).replace_schema_metadata(encoded))


def write_report_tables(folder: OutputPath, report: RunReport) -> None:
    """Write all of a run's tables in `folder`: its decisions and checks, and then its figures."""
    for name, table in decision_tables(report).items():
        write_table(folder / name, table)
    write_table(folder / CHANGES_FILE, changed_verdicts_table(report.result))
    write_table(folder / SYSTEMS_FILE, systems_table(report.result))
    write_tables(folder, report.result, report.unmet, report.number)


def _in_pieces(table: pa.Table) -> Iterator[pa.Table]:
    """Yield a mapped table in pieces, so that the replies of only one piece are in memory."""
    for start in range(0, len(table), _JUDGMENTS_AT_ONCE):
        yield table.slice(start, _JUDGMENTS_AT_ONCE)
        release_mapped_pages()


def sweep_metrics_table(result: SweepResult) -> pa.Table:
    """Return the table for metrics.parquet.

    Each cell's metrics come first, and then those of several judges together, such as agreement.
    """
    tables = [metrics_table(one.metrics, one.cell.key.columns) for one in result.cells]
    for panel, rows in groupby(result.panel_metrics, key=lambda keyed: keyed[0]):
        tables.append(metrics_table((row for _, row in rows), panel.columns))
    return pa.concat_tables(tables)


def sweep_comparisons_table(result: SweepResult) -> pa.Table:
    """Return the table for comparisons.parquet, with each cell's comparisons in adjacent rows."""
    tables = []
    for one in result.cells:
        columns = one.cell.key.columns
        records = [columns | _comparison_columns(row) for row in one.comparisons]
        tables.append(pa.Table.from_pylist(records, COMPARISONS))
    return pa.concat_tables(tables)


def _comparison_columns(row: ComparisonRow) -> dict[str, object]:
    columns = {"slice": str(row.slice), "metric": row.metric, **row.estimate._asdict()}
    if row.other:
        other = row.other.columns
        columns |= {f"other_{name}": other[name] for name in SIDE}
    _, low, high, _ = row.adjusted
    return columns | {"p_adjusted": row.p_adjusted, "low_adjusted": low, "high_adjusted": high}


def copy_tables(source: OutputPath, target: OutputPath) -> None:
    for name in TABLE_FILES:
        if name in FIGURE_TABLE_FILES or (source / name).exists():
            copy_file(source / name, target / name)


def table_metadata(folder: OutputPath) -> MetricsFileMetadata | None:
    """Return the run's number, failed cells and unmet gate requirements, from metrics.parquet.

    Return None if `folder` lacks any of the judgments, comparisons and metrics Parquet files, or if
    metrics.parquet does not have these facts in its metadata.
    """
    if not all((folder / name).exists() for name in FIGURE_TABLE_FILES):
        return None
    with open_parquet(folder / METRICS_FILE) as file:
        metadata = file.schema_arrow.metadata or {}
    values = (metadata.get(name.encode(), "null") for name in MetricsFileMetadata._fields)
    found = MetricsFileMetadata(*map(json.loads, values))
    return None if found.failures is None else found


def read_results(output_dir: OutputPath, tables_folder: OutputPath) -> Results:
    """Load a run's tables from the Parquet files in `tables_folder`.

    `output_dir` is not read, but only copied into the returned Results. It is `tables_folder` or a
    folder above it.
    """
    cell_columns = [name for name, _ in CELL_FIELDS]
    metrics, judgments, comparisons = (
        _with_criterion(read_table(tables_folder / name, cell_columns))
        for name in (METRICS_FILE, JUDGMENTS_FILE, COMPARISONS_FILE)
    )
    metadata = table_metadata(tables_folder)
    if not metadata:
        raise files.damaged(tables_folder / METRICS_FILE, "it does not say which cells failed")
    return Results(
        output_dir=output_dir,
        run=metadata.run,
        metrics=metrics.to_pandas(),
        judgments=judgments.to_pandas(),
        comparisons=comparisons.to_pandas(),
        decisions=_read_if_stored(tables_folder / DECISIONS_FILE, DECISION_COLUMNS),
        checks=_read_if_stored(tables_folder / CHECKS_FILE, CHECK_COLUMNS),
        changed_verdicts=_read_if_stored(tables_folder / CHANGES_FILE, CHANGE_COLUMNS),
        systems=_read_if_stored(tables_folder / SYSTEMS_FILE, SYSTEM_COLUMNS),
        failures=metadata.failures,
        unmet=metadata.unmet,
    )


def _read_if_stored(file: OutputPath, columns: Sequence[str]) -> "pd.DataFrame":
    if not file.exists():
        return text_table([], columns).to_pandas()
    required = [name for name in columns if name != "criterion"]
    return _with_criterion(read_table(file, required)).to_pandas()


def _with_criterion(table: pa.Table) -> pa.Table:
    """Return a table with the column `criterion`, which an earlier version did not write."""
    if "criterion" in table.column_names:
        return table
    return table.append_column("criterion", pa.repeat("", len(table)))
