"""The tables and the config under `output_dir`."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import yaml

from evalcluster.analysis.results import SweepResult
from evalcluster.errors import UsageError
from evalcluster.privacy import redact
from evalcluster.results import (
    COMPARISONS_FILE,
    CONFIG_FILE,
    JUDGMENTS_FILE,
    METRICS_FILE,
    REPORT_FILE,
    Results,
)
from evalcluster.store.files import read_table, write_table, write_text
from evalcluster.store.store import RunManifest, Store

_TABLES = (METRICS_FILE, JUDGMENTS_FILE, COMPARISONS_FILE)


def clear_outputs(output_dir: Path) -> None:
    """So that an interrupted run never leaves an earlier command's tables standing for its own."""
    for name in (*_TABLES, REPORT_FILE):
        (output_dir / name).unlink(missing_ok=True)


def write_config(output_dir: Path, manifest: RunManifest) -> None:
    described = redact(dataclasses.asdict(manifest))
    text = yaml.safe_dump(described.pop("config") | described, sort_keys=False, allow_unicode=True)
    write_text(output_dir / CONFIG_FILE, text)


def write_tables(output_dir: Path, outcome: SweepResult, unmet: Sequence[str] = ()) -> None:
    outcomes, metrics = outcome.cells, outcome.metrics
    failures = {o.cell.name: o.failure for o in outcomes if o.failure}
    write_table(output_dir / JUDGMENTS_FILE, pa.concat_tables(o.judgments for o in outcomes))
    write_table(output_dir / COMPARISONS_FILE, pa.concat_tables(o.comparisons for o in outcomes))
    write_table(
        output_dir / METRICS_FILE,
        metrics.replace_schema_metadata(
            {"failures": json.dumps(failures), "unmet": json.dumps(unmet)}
        ),
    )


def read_results(output_dir: Path) -> Results:
    if not all((output_dir / name).exists() for name in _TABLES):
        Store(output_dir).latest_manifest()  # Says so if there is no run at all.
        raise UsageError(
            f"The run in {output_dir} has no tables. Rerun it to finish, or use action=report."
        )
    metrics = read_table(output_dir / METRICS_FILE)
    return Results(
        output_dir=output_dir,
        metrics=metrics.to_pandas(),
        judgments=read_table(output_dir / JUDGMENTS_FILE).to_pandas(),
        comparisons=read_table(output_dir / COMPARISONS_FILE).to_pandas(),
        failures=json.loads(metrics.schema.metadata[b"failures"]),
        unmet=json.loads(metrics.schema.metadata[b"unmet"]),
    )
