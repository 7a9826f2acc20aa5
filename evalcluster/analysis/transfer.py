"""This module measures how well judging carries over to another benchmark or another language."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalcluster.analysis.results import (
    CellResult,
    ComparableCells,
    JudgePanelKey,
    KeyedRow,
    comparable_cells,
    one_cell_per_model,
)
from evalcluster.metrics import gaps
from evalcluster.metrics.comparisons import difference_in_differences
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow, SliceKey
from evalcluster.metrics.stats import regression
from evalcluster.metrics.stats.bootstrap import Estimate
from evalcluster.store.records import AnalysisSpec


def domain_gaps(results: Sequence[CellResult], reference: str | None) -> Iterator[KeyedRow]:
    """Yield `domain_gap` for each cell whose model has another benchmark as its `home`."""
    groups = comparable_cells(results)
    for (benchmark, _), cells in groups.items():
        for result in cells:
            if result.cell.model.home not in (None, benchmark):
                gap = _domain_gap(result, groups, reference)
                yield result.cell.key, MetricRow(ALL_ITEMS, "domain_gap", None, gap)


def language_regressions(
    results: Sequence[CellResult], spec: AnalysisSpec
) -> Iterator[tuple[JudgePanelKey, MetricRow]]:
    """Yield how well judges' scores in each target language are predicted, across the judges.

    One predictor is a judge's score in the source language, and the other is the judge's stated
    ability in the target language.
    """
    groups = comparable_cells(results)
    for cells in groups.values():
        judges = one_cell_per_model(cells)
        if len(judges) >= regression.FEWEST_JUDGES:
            panel = JudgePanelKey.of(judges.values())
            yield from ((panel, row) for row in _regressions(judges, groups, spec))


def _domain_gap(away: CellResult, groups: ComparableCells, reference: str | None) -> Estimate:
    """Return a judge's advantage over the reference judge at home, minus its advantage away.

    The gap is undefined unless both judges ran on both benchmarks, with the same metric family.
    """
    cell, model = away.cell, away.cell.model
    home_cells, away_cells = (
        one_cell_per_model(groups.get((str(benchmark), cell.family), []), like=cell)
        for benchmark in (model.home, cell.key.benchmark)
    )
    if reference == model.name or not (
        model.name in home_cells and reference in home_cells and reference in away_cells
    ):
        return Estimate(None, None, None, 0)
    return difference_in_differences(
        (home_cells[model.name].side, home_cells[reference].side),
        (away.side, away_cells[reference].side),
        away.family.headline,
    )


def _regressions(
    judges: dict[str, CellResult], groups: ComparableCells, spec: AnalysisSpec
) -> Iterator[MetricRow]:
    """Yield one benchmark's regressions, for each of its languages except the source language."""
    sources = judges
    if spec.source_benchmark:
        named = (cells for (name, _), cells in groups.items() if name == spec.source_benchmark)
        sources = one_cell_per_model(next(named, []))
    in_source = [_source_language_score(sources.get(name), spec) for name in judges]
    _, targets = gaps.source_and_targets(next(iter(judges.values())).rows)
    for language in targets:
        key = SliceKey.of("language", language)
        in_target = [_headline_value(result, key) for result in judges.values()]
        ability = [result.cell.model.ability.get(language) for result in judges.values()]
        scores = (np.array(values, dtype=float) for values in (in_target, in_source, ability))
        for metric, estimate in regression.estimates(*scores, seed=spec.seed).items():
            yield MetricRow(key, metric, None, estimate)


def _source_language_score(result: CellResult | None, spec: AnalysisSpec) -> float | None:
    """Return a cell's headline metric in the source language.

    A source benchmark that names no languages is taken to be wholly in the source language.
    """
    if result is None:
        return None
    languages = result.rows.slices.get("language", {})
    _, targets = gaps.source_and_targets(result.rows)
    if sources := languages.keys() - targets.keys():
        return _headline_value(result, SliceKey.of("language", min(sources)))
    return _headline_value(result, ALL_ITEMS) if spec.source_benchmark and not languages else None


def _headline_value(result: CellResult, slice: SliceKey) -> float | None:
    estimate = result.defined(result.family.headline, slice)
    return estimate.value if estimate else None
