"""Sets the cells of each benchmark against each other."""

from collections.abc import Iterator, Sequence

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
from evalcluster.modes.base import Cell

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
            yield metric_row(cell.columns, metric, lead) | against(rival, found.p_adjusted)
            if metric == rivals[own].family.headline and (gap := _gap(cell, rival)):
                yield metric_row(cell.columns, gap, lead)
            if metric in METRICS_WITH_CHANGE and rival is bases[own]:
                yield metric_row(cell.columns, f"{metric}_change", lead)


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
        row = metric_row(cell.columns, "baseline_lead", draws.estimate)
        yield from (row, row | against(None, p))


def _base_of(cell: Cell, rivals: Sequence[CellResult]) -> Cell | None:
    """Its base model, asked alike. A classifier takes no prompt, and is set beside the first."""
    wanted = (cell.judge.model.tuned_from, cell.mode_name)
    bases = (o.cell for o in rivals if (o.cell.judge.model.name, o.cell.mode_name) == wanted)
    return next((base for base in bases if base.axes == cell.axes or not cell.prompt_builder), None)


def _gap(cell: Cell, other: Cell) -> str | None:
    """Against the same model: with no strategy, or in the scheme that it was not trained in."""
    model, own, theirs = cell.judge.model, cell.axes, other.axes
    if other.judge.model.name != model.name:
        return None
    if other.mode_name != cell.mode_name:
        return "scheme_gap" if model.native_scheme == cell.mode_name and own == theirs else None
    plain = _without(own, "strategy")
    return (
        "strategy_gain" if own != plain and theirs in (plain, _without(plain, "rubric")) else None
    )


def _without(axes: dict[str, str], name: str) -> dict[str, str]:
    return {axis: value for axis, value in axes.items() if axis != name}
