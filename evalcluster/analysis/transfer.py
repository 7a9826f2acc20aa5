"""What carries over from one benchmark to another, and from one language to another."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalcluster.analysis.results import (
    CellResult,
    MetricRow,
    across,
    comparable_cells,
    metric_row,
    one_cell_per_model,
)
from evalcluster.metrics import gaps
from evalcluster.metrics.cell import ALL
from evalcluster.metrics.comparisons import difference_in_differences
from evalcluster.metrics.stats import regression
from evalcluster.metrics.stats.bootstrap import Estimate
from evalcluster.store.records import AnalysisSpec

Tables = dict[tuple[str, str], list[CellResult]]


def findings(outcomes: Sequence[CellResult], spec: AnalysisSpec) -> Iterator[MetricRow]:
    tables = comparable_cells(outcomes)
    for (benchmark, _), cells in tables.items():
        for outcome in cells:
            if outcome.cell.model.home not in (None, benchmark):
                gap = _domain_gap(outcome, tables, spec.reference_judge)
                yield metric_row(outcome.cell.key.columns, "domain_gap", gap)
        yield from _regressions(one_cell_per_model(cells), tables, spec)


def _domain_gap(away: CellResult, tables: Tables, reference: str | None) -> Estimate:
    """Null unless both judges have both benchmarks, with the same metrics."""
    cell, model = away.cell, away.cell.model
    there, here = (
        one_cell_per_model(tables.get((str(benchmark), cell.family), []), like=cell)
        for benchmark in (model.home, cell.key.benchmark)
    )
    if reference == model.name or not (
        model.name in there and reference in there and reference in here
    ):
        return Estimate(None, None, None, 0)
    at_home = (there[model.name].side, there[reference].side)
    return difference_in_differences(
        at_home, (away.side, here[reference].side), away.family.headline
    )


def _regressions(
    judges: dict[str, CellResult], tables: Tables, spec: AnalysisSpec
) -> Iterator[MetricRow]:
    """For each language of the benchmark but the source language."""
    if len(judges) < regression.FEWEST_JUDGES:
        return
    sources = judges
    if spec.source_benchmark:
        named = (cells for key, cells in tables.items() if key[0] == spec.source_benchmark)
        sources = one_cell_per_model(next(named, []))
    judging = [_in_source_language(sources.get(name), spec) for name in judges]
    for language in gaps.source_and_targets(next(iter(judges.values())).rows)[1]:
        name = f"language={language}"
        target = [_headline(outcome, name) for outcome in judges.values()]
        ability = [outcome.cell.model.ability.get(language) for outcome in judges.values()]
        scores = (np.array(values, dtype=float) for values in (target, judging, ability))
        for metric, estimate in regression.estimates(*scores, seed=spec.seed).items():
            yield metric_row(across(judges.values()), metric, estimate, name)


def _in_source_language(outcome: CellResult | None, spec: AnalysisSpec) -> float | None:
    """A source benchmark that names no languages is taken to be all in that one."""
    if outcome is None:
        return None
    languages, targets = (
        outcome.rows.slices.get("language", {}),
        gaps.source_and_targets(outcome.rows)[1],
    )
    for language in sorted(languages.keys() - targets.keys()):
        return _headline(outcome, f"language={language}")
    return _headline(outcome, ALL) if spec.source_benchmark and not languages else None


def _headline(outcome: CellResult, slice: str) -> float | None:
    value: float | None = outcome.figures(slice).get(outcome.family.headline, {}).get("value")
    return value
