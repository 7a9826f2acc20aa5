"""This module gives the MLflow runs of sweeps and trainings their names, tags and params."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from evalcluster.analysis.results import CellResult
from evalcluster.keys import digest
from evalcluster.models.training_record import TrainingRecord
from evalcluster.reporting.decisions import DecisionText
from evalcluster.reporting.mlflow.client import CELL_TAG, SWEEP_TAG, TRAINING_TAG, MlflowRunSpec
from evalcluster.reporting.mlflow.names import flat_values, safe_name, safe_value
from evalcluster.store.records import CellRecord, RunManifest, SweepRecord
from evalcluster.store.store import Store


def run_specs(
    sweep: SweepRecord, manifest: RunManifest, store: Store
) -> tuple[MlflowRunSpec, list[MlflowRunSpec]]:
    """Return the name, tags and params for each of a sweep's MLflow runs.

    The sweep has one parent run, and a child run for each cell.
    """
    analysis = sweep.analysis
    cells = [_spec(cell.name, _cell_tags(cell), cell.parameters) for cell in sweep.cells]
    across = {
        "reference_judge": analysis.reference_judge,
        "source_benchmark": analysis.source_benchmark,
    }
    contents = sorted(digest(cell.name, cell.params) for cell in cells)
    tags = {
        SWEEP_TAG: digest(store.id, sweep.name, list(across.values()), contents),
        "sweep": sweep.name,
        "command": manifest.command,
        "output_dir": str(store.output_dir.resolve()),
        "data_dir": sweep.data_dir,
        "version": manifest.versions,
    }
    params = {"limit": sweep.limit, "seed": analysis.seed, "unparsed": analysis.unparsed, **across}
    parent = _spec(
        sweep.name, tags, params | {"models": sweep.judges, "benchmarks": sweep.benchmarks}
    )
    return parent, [dataclasses.replace(cell, tags=parent.tags | cell.tags) for cell in cells]


def decision_tags(decisions: Sequence[DecisionText]) -> dict[str, str]:
    """Return the tags that show the decisions on a sweep's run, as `decision/llmbar/judge`."""
    tags = {}
    for text in decisions:
        decision = text.decision
        parts = ("decision", decision.benchmark, decision.purpose)
        details = {
            "model": str(text.names[decision.chosen]) if decision.chosen else "",
            "reason": text.reason,
            "next_step": text.next_step.command,
        }
        tags[safe_name(*parts)] = str(decision.recommendation)
        tags |= {safe_name(*parts, name): safe_value(value) for name, value in details.items()}
    return tags


def cell_decision_tags(result: CellResult, decisions: Sequence[DecisionText]) -> dict[str, str]:
    """Return the tags that show the decisions on a cell's run, as `decision/judge`."""
    return {
        f"decision/{one.purpose}": str(one.recommendation) if result is one.chosen else "not_chosen"
        for one in (text.decision for text in decisions)
        if result in one.cells
    }


def training_spec(record: TrainingRecord, store: Store) -> MlflowRunSpec:
    """Return the name, tags and params of the MLflow run that records one model's training."""
    tags = {TRAINING_TAG: digest(store.id, record.name, record.key), "model": record.name}
    tags["output_dir"] = str(store.output_dir.resolve())
    return _spec(f"{record.name}/training", tags, {"recipe": record.recipe, **record.settings})


def _spec(name: str, tags: dict[str, Any], params: dict[str, Any]) -> MlflowRunSpec:
    return MlflowRunSpec(name, flat_values(tags), flat_values(params))


def _cell_tags(cell: CellRecord) -> dict[str, Any]:
    return {
        CELL_TAG: cell.name,
        **{name: value for name, value in cell.key.columns.items() if value or name != "criterion"},
        "demonstration": cell.demonstration,
        "benchmark_settings": cell.benchmark_settings,
    }
