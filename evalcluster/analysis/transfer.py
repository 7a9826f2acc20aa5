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
    """Yield how much each judge loses when it leaves the benchmark that it was trained for.

    A model's `home` setting names that benchmark. Each of its cells without a probe on any other
    benchmark gets the metric `domain_gap`: the model's lead over the `reference` model on the home
    benchmark, minus its lead on the cell's benchmark.
    """
    groups = comparable_cells(results)
    for (benchmark, _), cells in groups.items():
        for result in cells:
            if result.cell.model.home not in (None, benchmark):
                gap = _domain_gap(result, groups, reference)
                yield result.cell.key, MetricRow(ALL_ITEMS, "domain_gap", None, gap)


def language_regressions(
    results: Sequence[CellResult], spec: AnalysisSpec
) -> Iterator[tuple[JudgePanelKey, MetricRow]]:
    """Yield R² values that say what predicts how well judges do in each language of a benchmark.

    Each judge is one data point. Its headline metric in a language is regressed on its headline
    metric in the source language (English by default), and separately on the score that the user
    gave for its general ability in that language (`model.NAME.ability`). A benchmark with too few
    judges is skipped.
    """
    groups = comparable_cells(results)
    for cells in groups.values():
        judges = one_cell_per_model(cells)
        if len(judges) >= regression.FEWEST_JUDGES:
            panel = JudgePanelKey.of(judges.values())
            yield from ((panel, row) for row in _regressions(judges, groups, spec))


def _domain_gap(away: CellResult, groups: ComparableCells, reference: str | None) -> Estimate:
    """Return a judge's lead over the `reference` model on its home benchmark, minus that in `away`.

    The home benchmark is the one that the judge was trained for, and `away` is the judge's cell on
    another benchmark. The estimate is undefined if the judge is itself the reference, or unless
    both models ran on both benchmarks with the same kind of metrics.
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
    """Yield R² values that say what predicts the judges' headline metric in each target language.

    `judges` holds one benchmark's cells by model, and its target languages are all but the source
    language (English by default). The two predictors are a judge's headline metric in the source
    language, and its model's configured `ability` in the target language.
    """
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
    """Return a cell's headline metric on its items in the source language, or None if it has none.

    The source language is the one that others are compared with, English by default. If the cell is
    of `spec.source_benchmark` and its items name no language, all of them are taken to be in the
    source language.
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
