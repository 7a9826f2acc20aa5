"""This module compares the cells of each benchmark with each other, and with the baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalcluster.analysis.results import CellResult, ComparisonRow, KeyedRow, comparable_cells
from evalcluster.metrics import baselines
from evalcluster.metrics.comparisons import PairingUnit, compare
from evalcluster.metrics.registry import METRICS_WITH_CHANGE
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow
from evalcluster.metrics.stats.significance import SignFlipTest, adjusted
from evalcluster.store.records import CellRecord

_BEST_OF_N_METRICS = ("recovery", "top1")


def compare_cells(results: Sequence[CellResult]) -> Iterator[KeyedRow]:
    """Yield the comparisons of each benchmark's cells with each other and with their best baseline.

    Each value is a (cell key, row) pair, where the row is a metric or a significance test to be
    added to that cell's results. Cells with a probe are skipped.
    """
    best_of_n_cells: dict[str, list[CellResult]] = {}
    for (benchmark, _), rivals in comparable_cells(results).items():
        yield from _differences(rivals, rivals[0].family.compared, "id")
        yield from _gains_over_baselines(rivals, rivals[0].family.headline, "baseline_lead")
        if picking := [result for result in rivals if "top1" in result.estimates()]:
            best_of_n_cells.setdefault(benchmark, []).extend(picking)
    for rivals in best_of_n_cells.values():
        # A self-evaluating model picks among its own answers, which no other judge is shown.
        on_shared_sets = [result for result in rivals if result.cell.family != "self_eval"]
        yield from _differences(on_shared_sets, _BEST_OF_N_METRICS, "candidate_set")
        yield from _gains_over_baselines(rivals, "recovery", "recovery_lead")


def _differences(
    rivals: Sequence[CellResult], metrics: Sequence[str], unit: PairingUnit
) -> Iterator[KeyedRow]:
    """Yield the paired difference in each of `metrics` between every two cells of `rivals`.

    For cells A and B, the test of A minus B is yielded with A's key, and that of B minus A with B's
    key. `unit` says whether the two cells' judgments are matched up by item or by candidate set.

    Some differences are also reported as metrics, and are yielded again as metric rows. For
    example, a fine-tuned model's accuracy minus its base model's is the metric `accuracy_change`.
    """
    if len(rivals) < 2:
        return
    bases = [_base_model_cell(result.cell, rivals) for result in rivals]
    for found in compare([result.side for result in rivals], metrics, unit):
        (a, b), metric, estimate = found.sides, found.metric, found.estimate
        directions = (a, b, estimate, found.test), (b, a, estimate.negated(), found.test.negated())
        for own, other, difference, test in directions:
            cell, rival = rivals[own].cell, rivals[other].cell
            row = MetricRow(ALL_ITEMS, metric, None, difference)
            yield cell.key, ComparisonRow.of(row, rival.key, test)
            if metric == rivals[own].family.headline and (gap := _gap_metric(cell, rival)):
                yield cell.key, row._replace(metric=gap)
            if metric in METRICS_WITH_CHANGE and rival is bases[own]:
                yield cell.key, row._replace(metric=f"{metric}_change")


def _gains_over_baselines(
    rivals: Sequence[CellResult], metric: str, name: str
) -> Iterator[KeyedRow]:
    """Yield each cell's lead in a metric over its best baseline, as the metric called `name`.

    Each lead is yielded twice: as a metric row, and as a significance test against 0. The p-values
    are corrected for the number of cells, since among many judges, one would often beat its
    baseline by luck.
    """
    # The statistics are built before the sign flips, so that a large cell does not need memory for
    # building both at once.
    gains = {
        result: baselines.gain_over_best_baseline(
            result.family.statistics_with(metric, result.rows), metric
        )
        for result in rivals
    }
    flips = SignFlipTest((result.rows.sample for result in rivals), rivals[0].rows.scoring.seed)
    tested = {}
    for result, gain in gains.items():
        if gain:
            [draws] = flips.draws(result.rows.sample, {"": gain}).values()
            if draws.estimate.value is not None:
                tested[result.cell.key] = draws
    for (key, draws), test in zip(tested.items(), adjusted(list(tested.values())), strict=True):
        row = MetricRow(ALL_ITEMS, name, None, draws.estimate)
        yield key, row
        yield key, ComparisonRow.of(row, None, test)


def _base_model_cell(cell: CellRecord, rivals: Sequence[CellResult]) -> CellRecord | None:
    """Return the cell of the base model from which `cell`'s model was fine-tuned, or None.

    Comparing the two cells shows what fine-tuning changed. The base model's cell is looked for in
    `rivals`, and must have the same mode and variant as `cell`. If `cell`'s judge takes no prompt,
    as with a classifier, the base model's first cell in the same mode is returned, whatever its
    variant.
    """
    wanted = (cell.model.tuned_from, cell.key.mode)
    bases = [one.cell for one in rivals if (one.cell.key.model, one.cell.key.mode) == wanted]
    if cell.prompt:
        bases = [base for base in bases if base.key.variant.as_chosen == cell.key.variant.as_chosen]
    return bases[0] if bases else None


def _gap_metric(cell: CellRecord, other: CellRecord) -> str | None:
    """Return the name of the metric that reports `cell`'s lead over `other`, or None if none does.

    Such a metric exists in two cases, and in both the cells are of the same model. The name is
    `scheme_gap` if `cell` is in the mode that the model was trained for, and `other` has the same
    variant in another mode. It is `strategy_gain` if `cell` uses a prompt strategy, such as asking
    for reasons, and `other` is the corresponding cell with no strategy.
    """
    model, own, theirs = cell.model, cell.key.variant.as_chosen, other.key.variant.as_chosen
    if other.key.model != model.name:
        return None
    if other.key.mode != cell.key.mode:
        return "scheme_gap" if model.native_scheme == cell.key.mode and own == theirs else None
    plain = replace(own, strategy="")
    if own != plain and theirs in (plain, replace(plain, rubric="")):
        return "strategy_gain"
    return None
