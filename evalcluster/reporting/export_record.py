"""This module builds the record of an exported judge from the records of its run."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import pyarrow as pa

from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.decision import Purpose
from evalcluster.analysis.results import CellResult
from evalcluster.benchmarks.selection import SPARE_EXAMPLES
from evalcluster.items import Item, ItemKind, kind_of
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.threshold import fitted_threshold
from evalcluster.models.servers import gets_key_by_default
from evalcluster.redaction import HIDDEN, public_urls
from evalcluster.reporting.checks import describe_check
from evalcluster.reporting.run_report import RunReport
from evalcluster.store.exports import (
    ExportRecord,
    JudgeConditions,
    MeasuredMetric,
    MeasuredRun,
    Measurement,
)
from evalcluster.store.records import CellRecord


def export_record(
    results: Sequence[CellResult],
    report: RunReport,
    items: Sequence[Item],
    examples: Sequence[Item],
) -> ExportRecord:
    """Return the record of a judge, given its result on each benchmark.

    The first benchmark settles whatever differs between them. `items` and `examples` are its
    judged items and its few-shot examples.
    """
    model, manifest = results[0].cell.model, report.manifest
    served = report.served.get(model.name)
    return ExportRecord(
        conditions=_conditions(results[0].cell, items, examples),
        fitted_threshold=_threshold(results),
        needs_key=bool(model.api_key_env) and not gets_key_by_default(model),
        needs_remote_code=model.trust_remote_code,
        measured=MeasuredRun(
            name=report.sweep.name,
            run=report.number,
            started=manifest.started,
            versions=manifest.versions,
            served_as=(served and served.served_as) or None,
            benchmarks=tuple(_measurement(result, report) for result in results),
        ),
    )


def _threshold(results: Sequence[CellResult]) -> float | None:
    """Return the threshold that is fitted on all the passes and fails, if a finite one is best."""
    if not (scored := [result for result in results if result.cell.fits_threshold]):
        return None
    rows = pa.concat_tables(result.judgments for result in scored)
    fitted = fitted_threshold(JudgmentFrame(rows, scored[0].cell.scoring))
    return fitted if math.isfinite(fitted) else None


def _conditions(
    cell: CellRecord, items: Sequence[Item], examples: Sequence[Item]
) -> JudgeConditions:
    settings = cell.benchmark_settings
    shots = cell.prompt and cell.prompt.settings.shots
    shown = examples[: shots + SPARE_EXAMPLES] if shots else ()
    rubric = "" if cell.key.criterion else str(settings.get("rubric") or "")
    if HIDDEN in rubric:  # The settings have their URLs' parameters hidden, and the items do not.
        rubric = next((i.rubric for i in items if public_urls(i.rubric) == rubric), rubric)
    columns = settings.get("columns") if settings.get("data") else None
    if cell.key.criterion:  # The rows' own rubrics were not read.
        columns = (columns or {}) | {"rubric": None}
    kind = kind_of(items)
    if kind is ItemKind.RATINGS and cell.family == "pass_fail":  # `limit` took no labelled item.
        kind = ItemKind.PASS_FAIL
    return JudgeConditions(
        kind=kind,
        item_fields=cell.prompt.item_fields if cell.prompt else tuple(sorted({*_fields(items)})),
        task=cell.task,
        seed=cell.scoring.seed,
        both_orders=bool(cell.parameters.get("both_orders", True)),
        tie_is_class=cell.scoring.ties,
        examples=tuple(
            dataclasses.replace(item, raters={}, recorded={}, slices={}, authors=(), dialogues=())
            for item in shown
        ),
        label_scale=cell.scoring.label_scale,
        columns={
            field: None if column is None else str(column)
            for field, column in (columns or {}).items()
            if field not in ("label", "rater", "judge")
        },
        default_rubric=rubric,
    )


def _fields(items: Sequence[Item]) -> Iterator[str]:
    for item in items:
        parts = {"context": item.context, "reference": item.references, "rubric": item.rubric}
        yield from (name for name, part in parts.items() if part)


def _measurement(result: CellResult, report: RunReport) -> Measurement:
    cell, manifest = result.cell, report.manifest
    benchmark = cell.key.benchmark
    on_benchmark = (text for text in report.decisions if text.decision.benchmark == benchmark)
    text = next((text for text in on_benchmark if text.decision.purpose is Purpose.JUDGE), None)
    identity, data = manifest.data.get(benchmark), cell.benchmark_settings.get("data")
    estimates = {name: result.defined(name) for name in result.estimates()}
    return Measurement(
        benchmark=benchmark,
        data=tuple(map(str, data)) if isinstance(data, list | tuple) else (),
        data_hash=identity.content if identity else None,
        items=cell.item_count,
        items_hash=manifest.items[benchmark],
        mode=cell.key.mode,
        metrics={
            name: MeasuredMetric(value=found.value, low=found.low, high=found.high, n=int(found.n))
            for name, found in estimates.items()
            if found and all(map(math.isfinite, found))
        },
        decision=text.decision.recommendation.value if text else None,
        reason=" ".join([text.improvement, text.heading, *text.reasons, *text.notes]).lstrip()
        if text
        else None,
        recommended=bool(text and text.decision.is_positive and text.decision.chosen is result),
        problems={
            check.name: describe_check(check, result)
            for check in report.checks.get(result, ())
            if check.state is CheckState.PROBLEM
        },
    )
