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
    """Yield how much worse each judge does away from the benchmark that it was trained for.

    A model's `home` setting names that benchmark. The metric, `domain_gap`, is the model's lead
    over the `reference` model on the home benchmark, minus its lead over `reference` on another
    benchmark. It is yielded for each of the model's cells on other benchmarks, except for cells
    with a probe.
    """
    groups = comparable_cells(results)
    for cells in groups.values():
        for result in cells:
            if result.cell.is_away:
                gap = _domain_gap(result, groups, reference)
                yield result.cell.key, MetricRow(ALL_ITEMS, "domain_gap", None, gap)


def language_regressions(
    results: Sequence[CellResult], spec: AnalysisSpec
) -> Iterator[tuple[JudgePanelKey, MetricRow]]:
    """Yield R² values for two predictors of how well judges do in each language of a benchmark.

    For each language, the judges' headline metrics in it are regressed on each predictor
    separately, with one data point per judge. One predictor is the judge's headline metric in the
    source language, which is the one that others are compared with (English by default). The other
    is a score for the model's general ability in the language, which the user supplies in
    `model.NAME.ability`. A benchmark with too few judges for a regression is skipped.
    """
    groups = comparable_cells(results)
    for cells in groups.values():
        judges = one_cell_per_model(cells)
        if len(judges) >= regression.FEWEST_JUDGES:
            panel = JudgePanelKey.of(judges.values())
            yield from ((panel, row) for row in _regressions(judges, groups, spec))


def _domain_gap(away: CellResult, groups: ComparableCells, reference: str | None) -> Estimate:
    """Return how much a judge's lead over the `reference` model shrinks on an unfamiliar benchmark.

    The result is its lead on its home benchmark, which it was trained for, minus its lead on the
    benchmark of its cell `away`. The estimate is undefined if the judge is itself the reference. It
    is also undefined unless both models made the same kind of judgment, such as of pairs, on both
    benchmarks.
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
    """Yield R² values for two predictors of the judges' headline metric in each target language.

    `judges` holds one benchmark's cells, by model name. The target languages are all of that
    benchmark's languages except the source language (English by default). One predictor is a
    judge's headline metric in the source language, which is read from the benchmark
    `spec.source_benchmark` in `groups` if that is set. The other is the score that the model's
    `ability` setting gives for the target language.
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
    """Return a cell's headline metric on the items in the source language, or None if it has none.

    The source language is the one that others are compared with, English by default. The user may
    name a separate benchmark, `spec.source_benchmark`, to supply these scores, and `result` is then
    a cell of that benchmark. If its items state no language, all of them count as being in the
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
