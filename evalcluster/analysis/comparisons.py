"""Sets the cells of each benchmark against each other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalcluster.analysis.results import (
    CellResult,
    MetricRow,
    against,
    comparable_cells,
    metric_row,
)
from evalcluster.metrics import baselines
from evalcluster.metrics.comparisons import PairingUnit, compare
from evalcluster.metrics.registry import METRICS_WITH_CHANGE
from evalcluster.metrics.stats.significance import SignFlipTest, adjusted
from evalcluster.store.records import CellRecord

_PICKING = ("recovery", "top1")


def findings(outcomes: Sequence[CellResult]) -> Iterator[MetricRow]:
    pickers: dict[str, list[CellResult]] = {}
    for (benchmark, scheme), rivals in comparable_cells(outcomes).items():
        yield from _differences(rivals, rivals[0].family.compared, "id")
        yield from _leads_over_baselines(rivals)
        if scheme != "self_eval":  # Its candidates are its own, whatever the others are shown.
            pickers.setdefault(benchmark, []).extend(o for o in rivals if "top1" in o.figures())
    for rivals in pickers.values():
        yield from _differences(rivals, _PICKING, "candidate_set")


def _differences(
    rivals: Sequence[CellResult], metrics: Sequence[str], unit: PairingUnit
) -> Iterator[MetricRow]:
    """Each both ways round."""
    sides = [outcome.side for outcome in rivals]
    bases = [_base_of(outcome.cell, rivals) for outcome in rivals]
    for found in compare(sides, metrics, unit) if len(sides) > 1 else ():
        (a, b), metric, estimate = found.sides, found.metric, found.estimate
        for own, other, lead in ((a, b, estimate), (b, a, estimate.negated())):
            cell, rival = rivals[own].cell, rivals[other].cell
            yield metric_row(cell.key.columns, metric, lead) | against(rival, found.p_adjusted)
            if metric == rivals[own].family.headline and (gap := _gap(cell, rival)):
                yield metric_row(cell.key.columns, gap, lead)
            if metric in METRICS_WITH_CHANGE and rival is bases[own]:
                yield metric_row(cell.key.columns, f"{metric}_change", lead)


def _leads_over_baselines(rivals: Sequence[CellResult]) -> Iterator[MetricRow]:
    """Tested together, since the best of many judges would often beat a baseline by luck."""
    # Made before the flips, so that a large cell does not need room for both at once.
    found = {
        o: baselines.gain_over_best_baseline(o.family.core_statistics(o.rows), o.family.headline)
        for o in rivals
    }
    flips = SignFlipTest((outcome.rows.sample for outcome in rivals), rivals[0].rows.scoring.seed)
    leads = {}
    for outcome, lead in found.items():
        if lead:
            [draws] = flips.draws(outcome.rows.sample, {"": lead}).values()
            if draws.estimate.value is not None:
                leads[outcome.cell] = draws
    for (cell, draws), p in zip(leads.items(), adjusted(list(leads.values())), strict=True):
        row = metric_row(cell.key.columns, "baseline_lead", draws.estimate)
        yield from (row, row | against(None, p))


def _base_of(cell: CellRecord, rivals: Sequence[CellResult]) -> CellRecord | None:
    """Its base model, asked alike. A classifier takes no prompt, and is set beside the first."""
    wanted = (cell.model.tuned_from, cell.key.mode)
    bases = (o.cell for o in rivals if (o.cell.key.model, o.cell.key.mode) == wanted)
    return next(
        (
            base
            for base in bases
            if base.key.variant.as_chosen == cell.key.variant.as_chosen or not cell.prompt
        ),
        None,
    )


def _gap(cell: CellRecord, other: CellRecord) -> str | None:
    """Against the same model: with no strategy, or in the scheme that it was not trained in."""
    model, own, theirs = cell.model, cell.key.variant.as_chosen, other.key.variant.as_chosen
    if other.key.model != model.name:
        return None
    if other.key.mode != cell.key.mode:
        return "scheme_gap" if model.native_scheme == cell.key.mode and own == theirs else None
    plain = replace(own, strategy="")
    return (
        "strategy_gain" if own != plain and theirs in (plain, replace(plain, rubric="")) else None
    )
