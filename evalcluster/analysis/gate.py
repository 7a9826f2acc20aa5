"""This module implements the gate, which fails a run whose metrics miss the user's bounds.

The settings `require.METRIC.min` and `require.METRIC.max` give the bounds. A metric passes only if
its whole 95% interval lies within them. The settings `reject.METRIC.below` and `.above` ask for
less: a metric fails only if its whole interval lies beyond them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from evalcluster.analysis.criterion_bounds import analysis_on
from evalcluster.analysis.left_out import MOST_LEFT_OUT, as_mistakes, share_of, statuses_left_out
from evalcluster.analysis.results import (
    CellResult,
    EstimateWithInterval,
    JudgePanelKey,
    SweepResult,
)
from evalcluster.calls import Status
from evalcluster.cell_key import CellKey
from evalcluster.config.settings import MetricBounds, RejectionBounds
from evalcluster.judgments import NO_LABEL
from evalcluster.metrics.registry import DRIFT_SPECS
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow
from evalcluster.metrics.stats.bootstrap import Mask
from evalcluster.probes.registry import CONTROL
from evalcluster.store.records import AnalysisSpec, CellRecord, SweepRecord


def unmet(sweep: SweepRecord, result: SweepResult) -> Iterator[str]:
    """Yield a sentence for each way in which a run fails the gate (`require` and `reject`).

    Each required metric must be within its bounds in every cell that has it. The metric's value
    over all items is checked. If it has no such value, its value on each slice is checked instead.
    Cells with the control probe are exempt, since that probe changes only whitespace and exists to
    be compared with other probes.

    The gate also fails on whatever was not measured: a benchmark, a judge, a cell, or rows.
    Each criterion is checked by itself, so that its bounds cannot be met by another's figures.
    """
    criteria = {cell.key.benchmark: cell.key.criterion for cell in sweep.cells}
    if not any(criteria.values()):
        yield from _unmet(sweep, result)
        return
    for criterion in dict.fromkeys(criteria.values()):
        names = [name for name in criteria if criteria[name] == criterion]
        analysis = analysis_on(criterion, sweep.analysis, sweep.cells)
        for line in _unmet(_part_of(sweep, names, analysis), result.on_benchmarks(names)):
            yield line if not criterion or names[0] in line else f"{names[0]}: {line}"
    if sweep.analysis.gated_metrics:
        rest = [name for name in sweep.benchmarks if name not in criteria]
        yield from _not_run(_part_of(sweep, rest, sweep.analysis), result.on_benchmarks(rest))


def _part_of(sweep: SweepRecord, names: Sequence[str], analysis: AnalysisSpec) -> SweepRecord:
    """Return the record of a sweep as if it had only these benchmarks, and this analysis."""
    return replace(
        sweep,
        analysis=analysis,
        cells=tuple(cell for cell in sweep.cells if cell.key.benchmark in names),
        judges_by_benchmark={k: v for k, v in sweep.judges_by_benchmark.items() if k in names},
        missing={name: why for name, why in sweep.missing.items() if name in names},
    )


def _unmet(sweep: SweepRecord, result: SweepResult) -> Iterator[str]:
    required = sweep.analysis.require
    yield from rejected(sweep.analysis.reject, result)
    if sweep.analysis.gated_metrics:
        yield from _not_run(sweep, result)
    measured = [one for one in result.cells if not one.failure and not _is_control(one)]
    for metric, bounds in required.items():
        rows = _rows_of(metric, result)
        for key, row in rows:
            if shortfall := _shortfall(EstimateWithInterval.of(row.estimate), bounds):
                yield f"{_place(key, row)}: {metric} {shortfall}."
        yield from _without_metric(metric, [key for key, _ in rows], sweep, result)
    for one in measured:
        yield from dict.fromkeys(_left_out_rows(one, required))
        yield from _labelled_rows_beyond_bounds(one, required)


def meets_bounds(cells: list[CellResult], analysis: AnalysisSpec) -> bool | None:
    """Return whether one judge's cells pass the gate, or None if they have no gated metric."""
    required = analysis.require
    measured = [one for one in cells if not one.failure and not _is_control(one)]
    own = SweepResult(measured, [], {})
    estimates = [
        (EstimateWithInterval.of(row.estimate), bounds)
        for metric, bounds in required.items()
        for _, row in _rows_of(metric, own)
    ]
    rejectable = {name: x for name, x in analysis.reject.items() if _rows_of(name, own)}
    if not (estimates or rejectable):
        return None
    if any(rejected(rejectable, own)):
        return False
    return not any(_shortfall(*pair) for pair in estimates) and not any(
        [*_left_out_rows(one, required), *_labelled_rows_beyond_bounds(one, required)]
        for one in measured
    )


def rejected(limits: Mapping[str, RejectionBounds], result: SweepResult) -> Iterator[str]:
    """Yield a sentence for each metric that is shown to be beyond a bound of `reject`.

    A bound that nothing could have failed must not pass in silence. So a metric also fails if no
    cell has it, or if a judge's outputs leave it undefined, as constant scores do a correlation.
    So does a drift between runs that have few rows in common.
    """
    if result.earlier_run and limits.keys() & DRIFT_SPECS:
        for failed in result.earlier_run.failed:
            yield f"{failed} failed in the earlier run, so its drift could not be checked."
    if any(metric in DRIFT_SPECS and not metric.endswith("_confounded") for metric in limits):
        for one in (one for one in result.cells if one.drift and one.drift.shares_little):
            yield f"{one.cell.name}: too few of its rows are in both runs to check its drift."
    for metric, bounds in limits.items():
        is_drift = metric in DRIFT_SPECS
        rows = [(key, row) for key, row in _rows_of(metric, result) if is_drift or row.estimate.n]
        if not rows:
            yield f"{metric} was not measured in any cell, so reject.{metric} could not be checked."
        for key, row in rows:
            if excess := _excess(EstimateWithInterval.of(row.estimate), bounds):
                yield f"{_place(key, row)}: {metric} {excess}."


def _excess(estimate: EstimateWithInterval | None, bounds: RejectionBounds) -> str | None:
    """Return words that say how an estimate is wholly beyond a bound, or None if it is not."""
    if estimate is None:
        return "is undefined"
    if bounds.below is not None and estimate.high < bounds.below:
        return f"{_figure(estimate)}, which is wholly below {bounds.below:g}"
    if bounds.above is not None and estimate.low > bounds.above:
        return f"{_figure(estimate)}, which is wholly above {bounds.above:g}"
    return None


def _figure(estimate: EstimateWithInterval) -> str:
    return f"is {estimate.value:z.3f} [{estimate.low:z.3f}, {estimate.high:z.3f}]"


def _place(key: CellKey | JudgePanelKey, row: MetricRow) -> str:
    slice = "" if row.slice == ALL_ITEMS else str(row.slice)
    return "/".join(filter(None, (str(key), slice)))


def _rows_of(metric: str, result: SweepResult) -> list[tuple[CellKey | JudgePanelKey, MetricRow]]:
    """Return the estimates of `metric` for the gate to check, each with its cell's or panel's key.

    An estimate that is one point of a curve, such as the accuracy in one bin of confidence, is
    omitted. So are the estimates of cells with the control probe, which changes only whitespace.
    """
    rows: list[tuple[CellKey | JudgePanelKey, MetricRow]] = []
    for one in result.cells:
        if not _is_control(one):
            rows += [(one.cell.key, row) for row in one.metrics if row.metric == metric]
    rows += [(panel, row) for panel, row in result.panel_metrics if row.metric == metric]
    rows = [(key, row) for key, row in rows if row.x is None]
    if metric.startswith("official_"):  # The scores of some parts do not stand for the whole.
        return [(key, row) for key, row in rows if row.slice == ALL_ITEMS]
    overall = {key for key, row in rows if row.slice == ALL_ITEMS}
    return [(key, row) for key, row in rows if row.slice == ALL_ITEMS or key not in overall]


def _is_control(result: CellResult) -> bool:
    return result.cell.key.variant.probe == CONTROL


def _not_run(sweep: SweepRecord, result: SweepResult) -> Iterator[str]:
    """Yield a sentence for each benchmark, judge and cell that was asked for and has no results."""
    for benchmark in sweep.missing:
        yield f"{benchmark} was not run."
    ran = {(cell.key.model, cell.key.benchmark) for cell in sweep.cells}
    # A judge that cannot take a benchmark has not proved itself there, but has done no harm.
    for benchmark, judges in sweep.judges_by_benchmark.items() if sweep.analysis.require else ():
        for judge in (judge for judge in judges if (judge, benchmark) not in ran):
            yield f"{judge} was not run on {benchmark}."
    for one in result.cells:
        if one.failure:
            yield f"{one.cell.name} failed, so it was not measured."


def _without_metric(
    metric: str, having: Sequence[CellKey | JudgePanelKey], sweep: SweepRecord, result: SweepResult
) -> Iterator[str]:
    """Yield a sentence for each judge that ran on a benchmark and has no value of `metric` there.

    `having` holds the keys of the cells and panels that have the metric. A metric of a panel counts
    for each of the benchmark's judges.
    """
    if metric.startswith("official_"):
        partial = (cell.key.benchmark for cell in sweep.cells if not cell.scoring.whole)
        for benchmark in dict.fromkeys(partial):
            yield (
                f"{metric} is given only for a whole benchmark, and some parts of {benchmark} were "
                "not run. Run all of it, or set the bound on another metric, such as accuracy."
            )
    if not having:
        yield f"{metric} was not measured in any cell."
        return
    found = {(key.columns["model"], key.benchmark) for key in having}
    cells = (one.cell for one in result.cells if not one.failure and _applies(metric, one.cell))
    for judge, benchmark in dict.fromkeys((cell.key.model, cell.key.benchmark) for cell in cells):
        if found.isdisjoint([(judge, benchmark), (None, benchmark)]):
            yield f"{metric} was not measured for {judge} on {benchmark}."


def _applies(metric: str, cell: CellRecord) -> bool:
    """Return False if a cell cannot have a metric, as when it is that metric's yardstick."""
    if metric.endswith("_change"):
        return cell.model.tuned_from is not None
    if metric in ("ppi_rate", "judge_rate", "label_rate"):  # These need unlabelled items.
        return not cell.unjudged_item_count
    if metric == "domain_gap":
        return cell.is_away
    return True


def _left_out_rows(result: CellResult, required: Mapping[str, MetricBounds]) -> Iterator[str]:
    """Yield a sentence for each required metric that may pass only because rows are left out.

    The user's bound on `coverage` excuses all such rows, and a bound such as `error_rate.max`
    excuses those with that status. The others must be few, and the metric must be within its bounds
    even if the judge is taken to have been wrong on all of them.
    """
    rows, name = result.rows, result.cell.name
    for metric, bounds in required.items():
        statuses = [
            status
            for status in statuses_left_out(metric, rows)
            if not _is_excused(status, required) and (rows.status == status).any()
        ]
        if not statuses:
            continue
        missing = np.isin(rows.status, statuses)
        keys = " and ".join(f"require.{status}_rate.max" for status in statuses)
        kinds = ", ".join(statuses)
        remedy = f"To allow for such rows, set {keys}."
        if (rows.text("error")[missing] == NO_LABEL).any():
            remedy = "Some of them are answers that got no grade, so choose another oracle."
        if (share := share_of(missing, rows)) > MOST_LEFT_OUT:
            yield f"{name}: {share:.1%} of its rows have no verdict ({kinds}). {remedy}"
        elif not _shortfall(result.defined(metric), bounds):
            worst = _if_mistaken(result, metric, missing)
            if worst and (shortfall := _shortfall(worst, bounds)):
                yield (
                    f"{name}: if its rows with no verdict ({kinds}) count as "
                    f"mistakes, {metric} {shortfall}. {remedy}"
                )


def _labelled_rows_beyond_bounds(
    result: CellResult, required: Mapping[str, MetricBounds]
) -> Iterator[str]:
    """Yield a sentence for each bound on missing verdicts that the labelled rows do not meet.

    Such a bound is checked on all rows, while accuracy rests on the labelled ones. If those are
    few, most of them could lack a verdict within a bound that looks strict.
    """
    rows, count = result.rows, int(result.rows.labelled.sum())
    if count in (0, len(rows.status)):
        return
    shares = {f"{x}_rate": rows.sample.share(rows.status == x, rows.labelled) for x in Status}
    shares["coverage"] = shares.pop(f"{Status.OK}_rate")
    for metric in (metric for metric in required if metric in shares):
        share, bounds = shares[metric], required[metric]
        if not (bounds.min or 0) <= share <= (1 if bounds.max is None else bounds.max):
            yield (
                f"{result.cell.name}: on its {count:,} labelled rows, {metric} is "
                f"{share:.3f}, which is outside its bounds."
            )


def _is_excused(status: Status, required: Mapping[str, MetricBounds]) -> bool:
    coverage, rate = required.get("coverage"), required.get(f"{status}_rate")
    return bool((coverage and coverage.min is not None) or (rate and rate.max is not None))


def _if_mistaken(result: CellResult, metric: str, missing: Mask) -> EstimateWithInterval | None:
    """Return a metric with the missing rows counted as mistakes, or None if it has no such form."""
    if result.cell.probe:
        return None
    on_own_answers = result.cell.answers is not None and result.cell.family != "pairwise"
    rows = as_mistakes(result.rows, missing, on_own_answers)
    statistic = result.family.core_statistics(rows).get(metric)
    if statistic is None:
        return None
    return EstimateWithInterval.of(rows.sample.estimate({metric: statistic})[metric])


def _shortfall(estimate: EstimateWithInterval | None, bounds: MetricBounds) -> str | None:
    """Return words that say how an estimate misses its bounds, or None if it is within them.

    The words follow the metric's name in a message, as in "is 0.810 [0.780, 0.840], which is not
    wholly at or above 0.8". An estimate of None gives "is undefined".
    """
    if estimate is None:
        return "is undefined"
    found = _figure(estimate)
    if bounds.min is not None and estimate.low < bounds.min:
        return f"{found}, which is not wholly at or above {bounds.min:g}"
    if bounds.max is not None and estimate.high > bounds.max:
        return f"{found}, which is not wholly at or below {bounds.max:g}"
    return None
