"""This module refuses, before a run, the bounds of a gate that no judge could meet or miss."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from evalcluster.analysis.criterion_bounds import metric_of
from evalcluster.config.settings import MetricBounds, RejectionBounds
from evalcluster.errors import UsageError, unknown
from evalcluster.metrics.official import SCORERS, official_metrics
from evalcluster.metrics.registry import DRIFT_SPECS, METRIC_SPECS, MetricSpec, MetricUnit
from evalcluster.metrics.stats.bootstrap import unseen_share
from evalcluster.store.records import CellRecord

_RANGES = {
    MetricUnit.SHARE: (0, 1),
    MetricUnit.SHARE_DIFFERENCE: (-1, 1),
    MetricUnit.CORRELATION: (-1, 1),
    MetricUnit.CORRELATION_DIFFERENCE: (-2, 2),
    **dict.fromkeys((MetricUnit.STANDARD_DEVIATIONS, MetricUnit.AMOUNT), (-math.inf, math.inf)),
    **dict.fromkeys(
        (MetricUnit.COUNT, MetricUnit.SECONDS, MetricUnit.TOKENS, MetricUnit.DOLLARS), (0, math.inf)
    ),
}
#: Only these metric families give each of these metrics.
_FAMILIES = {
    **dict.fromkeys(
        ("accuracy_both", "consistency", "first_slot_rate", "position_bias"), ("pairwise",)
    ),
    **dict.fromkeys(("spearman", "kendall"), ("ratings",)),
    "pearson": ("ratings", "pass_fail", "self_eval"),
}


def check_gate(
    required: Mapping[str, MetricBounds], rejected: Mapping[str, RejectionBounds]
) -> None:
    """Raise a UsageError for a bound on an unknown metric or a curve, or one out of range."""
    for key, name, bounds in (
        *(("require", *entry) for entry in required.items()),
        *(("reject", *entry) for entry in rejected.items()),
    ):
        if (metric := metric_of(name)) not in METRIC_SPECS:
            known = (name for name, spec in METRIC_SPECS.items() if not spec.curve_only)
            raise unknown(f"metric to {key}", metric, known)
        if METRIC_SPECS[metric].curve_only:
            raise UsageError(
                f"{key}.{metric}: that metric is a curve, and has no single value to bound."
            )
        for side, bound in vars(bounds).items():
            if bound is not None:
                _check_range(METRIC_SPECS[metric], f"{key}.{name}.{side}", bound)


def check_has_baseline(gated: Iterable[str], has_baseline: bool) -> None:
    """Raise a UsageError if the gate bounds a drift, and there is no run to measure that from."""
    drift = next((metric for metric in map(metric_of, gated) if metric in DRIFT_SPECS), None)
    if drift and not has_baseline:
        raise UsageError(f"{drift} compares with an earlier run. Add baseline=OUTPUT_DIR.")


def check_measured(required: Mapping[str, MetricBounds], cells: Sequence[CellRecord]) -> None:
    """Raise a UsageError if some judge cannot get a required metric on one of its benchmarks."""
    by_judge: dict[tuple[str, str], list[CellRecord]] = defaultdict(list)
    for cell in cells:
        by_judge[cell.key.model, cell.key.benchmark].append(cell)
    for metric in required:
        for (judge, benchmark), own in by_judge.items():
            families = {cell.family for cell in own}
            cause = f"require.{metric} cannot be met, since"
            if metric.startswith("official_"):
                scorer = own[0].scoring.official
                if not scorer or SCORERS[scorer][0] not in families:
                    raise UsageError(
                        f"{cause} {judge} gets no official score on {benchmark}. "
                        "Set the bound on another metric, such as accuracy."
                    )
                if metric not in (given := official_metrics(scorer)):
                    raise UsageError(
                        f"{cause} the scorer of {benchmark} gives only {', '.join(given)}."
                    )
            elif metric in _FAMILIES and families.isdisjoint(_FAMILIES[metric]):
                raise UsageError(
                    f"{cause} {judge} is scored on {benchmark} by {own[0].family} metrics, which "
                    "lack it. Set the bound on another metric, such as accuracy."
                )


def too_few_items(
    required: Mapping[str, MetricBounds], cells: Sequence[CellRecord]
) -> Iterator[str]:
    """Yield a warning for each bound on a share that a benchmark has too few items to prove."""
    for benchmark in dict.fromkeys(cell.key.benchmark for cell in cells):
        count = min(cell.item_count for cell in cells if cell.key.benchmark == benchmark)
        unseen = unseen_share(count)
        for metric, bounds in required.items():
            beyond = (bounds.min or 0) > 1 - unseen or (bounds.max or 1) < unseen
            if beyond and _range(METRIC_SPECS[metric]) == _RANGES[MetricUnit.SHARE]:
                yield (
                    f"The gate on {metric} will fail: the {count:,} items of {benchmark} can "
                    f"prove no min above {1 - unseen:.3f}, and no max below {unseen:.3f}."
                )


def _check_range(spec: MetricSpec, key: str, bound: float) -> None:
    side, (low, high) = key.rpartition(".")[2], _range(spec)
    if not low <= bound <= high:
        allowed = f"from {low:g} to {high:g}" if high < math.inf else f"at least {low:g}"
        advice = f" Write {key}={bound / 100:g}." if low < bound / 100 < high else ""
        raise UsageError(f"{key}={bound:g}: a bound on this metric must be {allowed}.{advice}")
    if bound == {"below": low, "above": high}.get(side):
        raise UsageError(f"{key}={bound:g} could never fail, since no value is {side} {bound:g}.")
    # An interval allows for the cases that the sample missed, so it never shrinks to a point.
    if high < math.inf and bound == {"min": high, "max": low}.get(side):
        nearby = bound - 0.05 if side == "min" else bound + 0.05
        raise UsageError(
            f"{key}={bound:g} cannot be met: the whole 95% interval must be within the bound, and "
            f"even a perfect judge's interval has some width. Leave room, as in {key}={nearby:g}."
        )


def _range(spec: MetricSpec) -> tuple[float, float]:
    """Return the lowest and the highest bound that make sense for a metric, in any kind of cell."""
    if spec.name.endswith("recovery"):  # A judge can pick worse than chance does.
        return -1, 1
    units = (spec.unit, spec.unit_on_ratings, spec.unit_on_pairs, spec.unit_on_single_responses)
    lows, highs = zip(*(_RANGES[unit] for unit in units if unit), strict=True)
    return min(lows), max(highs)
