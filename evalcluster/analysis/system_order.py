"""This module measures how well each judge orders the systems, and compares the judges on that.

A judge that is right more often can still be worse at this job. Mistakes that fall evenly on the
systems cancel out, and mistakes that favour one system do not.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from evalcluster.analysis.results import (
    CellResult,
    ComparisonRow,
    EstimateWithInterval,
    comparable_cells,
)
from evalcluster.analysis.systems import SystemComparison, compare_systems
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow
from evalcluster.metrics.stats.bootstrap import Floats, GroupBootstrap, Statistic
from evalcluster.metrics.stats.influence import TTest, step_down_level
from evalcluster.metrics.stats.significance import LEVEL, AdjustedTest
from evalcluster.metrics.system_rows import SystemRows, system_names, system_rows
from evalcluster.metrics.systems import within_system_correlation

SYSTEM_KENDALL = "system_kendall"
#: Every two systems are compared, so responses with more authors than this are not.
MOST_SYSTEMS = 100


@dataclass(frozen=True, kw_only=True)
class OrderAgreement:
    """An order agreement holds the evidence on whether a judge orders the systems as labels do."""

    #: The judge is held against the labels here. If those are not random, it has only their rows.
    comparison: SystemComparison
    #: This is the mean of `system_kendall` over resamples, on the rows that all the judges have.
    #: With few systems it tells apart a sure order and a lucky one, whose plain values are equal.
    expected_kendall: float
    #: This interval allows for the number of judges.
    within_system_correlation: EstimateWithInterval

    @property
    def merit(self) -> float:
        """Return the figure by which judges are ranked, in which the correlation breaks ties."""
        return round(self.expected_kendall, 2) + self.within_system_correlation.value / 1000


def with_systems(results: Sequence[CellResult]) -> list[CellResult]:
    """Return the results, with the systems compared in each cell whose responses have authors."""
    found: dict[CellResult, CellResult] = {}
    whole = (one for one in results if not (one.failure or one.cell.race))
    for cells in comparable_cells(whole).values():
        names = {one: system_names(one.rows, one.cell.unjudged_by_author) for one in cells}
        if cells := [one for one in cells if 1 < len(set(names[one].values())) <= MOST_SYSTEMS]:
            groups = pa.chunked_array([one.rows.sample.names for one in cells])
            sample = GroupBootstrap(groups.unique(), cells[0].rows.scoring.seed)
            for one in cells:
                found[one] = _with_comparison(one, names[one], sample)
            labelled = [one for one in cells if _has_two_orders(found[one].systems)]
            orders = _with_orders([found[one] for one in labelled], sample)
            found |= zip(labelled, orders, strict=True)
    return [found.get(one, one) for one in results]


def _with_comparison(
    result: CellResult, names: Mapping[str, str], sample: GroupBootstrap
) -> CellResult:
    are_pairs, unjudged = result.cell.family == "pairwise", result.cell.unjudged_by_author
    rows = system_rows(result.rows, names, sample.names, are_pairs=are_pairs, unjudged=unjudged)
    return replace(result, systems=compare_systems(rows)) if rows.label.size else result


def _has_two_orders(systems: SystemComparison | None) -> bool:
    if systems is None:
        return False
    rows = systems.rows
    return len(np.unique(rows.system[rows.labelled & ~np.isnan(rows.judged)])) > 1


def _with_orders(results: Sequence[CellResult], sample: GroupBootstrap) -> Iterator[CellResult]:
    """Yield each result with its `system_kendall`, and its tests against the other judges'."""
    fair = [
        systems if systems.is_corrected else compare_systems(systems.rows.labelled_sample())
        for one in results
        if (systems := one.systems)
    ]
    own = {(n, False): _kendall(one.rows, sample) for n, one in enumerate(fair)}
    on_sample = len({one.rows.is_sample for one in fair}) > 1
    shared = {
        (n, True): _kendall(one.rows.labelled_sample(), sample)
        for n, one in enumerate(fair if on_sample else ())
    }
    statistics = own | shared
    draws = sample.draws(statistics)
    compared = [(statistics[n, on_sample], draws[n, on_sample]) for n in range(len(fair))]
    leads = list(_leads(compared, sample))
    for n, (result, systems) in enumerate(zip(results, fair, strict=True)):
        count = len(systems.by_judge.values.keys() & systems.by_labels.values)
        estimate = sample.summarise(own[n, False], draws[n, False])._replace(n=count)
        rows: list[MetricRow | ComparisonRow] = [
            MetricRow(ALL_ITEMS, SYSTEM_KENDALL, None, estimate)
        ]
        for (a, b), lead, test in leads:
            if a == n:
                row = lead._replace(estimate=lead.estimate._replace(n=count))
                rows.append(ComparisonRow.of(row, results[b].cell.key, test))
        correlation = within_system_correlation(systems.rows)
        interval = correlation.interval(LEVEL / len(results))
        agreement = OrderAgreement(
            comparison=systems,
            expected_kendall=float(compared[n][1][1:].mean()),
            within_system_correlation=EstimateWithInterval(correlation.value, *interval, count),
        )
        yield replace(result, system_order=agreement).with_rows(rows)


def _kendall(rows: SystemRows, sample: GroupBootstrap) -> Statistic:
    """Return Kendall's tau-b between the systems' means by the judge and by the labels.

    It is 0 if either gives every system the same mean. The bootstrap resamples groups of rows.
    """
    shape, (first, second) = (
        (rows.group_count, len(rows.names)),
        np.triu_indices(len(rows.names), 1),
    )

    def totals(values: Floats) -> csr_array:
        return csr_array((np.nan_to_num(values), (rows.group, rows.system)), shape)

    sides = [
        (totals(weights * values), totals(weights * ~np.isnan(values)))
        for values, weights in ((rows.judged, rows.judge_weights), (rows.label, rows.label_weights))
    ]

    def compute(weights: Floats) -> Floats:
        means = ((weights @ above) / (weights @ below) for above, below in sides)
        judged, labelled = (np.sign(np.round(x[:, first] - x[:, second], 12)) for x in means)
        agreement = judged * labelled
        untied = (((x != 0) & ~np.isnan(agreement)).sum(axis=1) for x in (judged, labelled))
        return np.asarray(
            np.nan_to_num(np.nansum(agreement, axis=1) / np.sqrt(np.multiply(*untied)))
        )

    has_label = np.bincount(rows.group, rows.labelled, rows.group_count) > 0
    return Statistic(compute, [has_label[sample.group_of]], (-1, 1))


def _leads(
    judges: Sequence[tuple[Statistic, Floats]], sample: GroupBootstrap
) -> Iterator[tuple[tuple[int, int], MetricRow, AdjustedTest]]:
    """Yield each judge's lead over each other one, given their statistics and their resamples.

    Tau moves in steps, so it cannot be tested by flipping signs. The test is a z-test on the
    bootstrap's standard error, with Holm's correction.
    """
    pairs = list(combinations(range(len(judges)), 2))
    gaps = [judges[a][1] - judges[b][1] for a, b in pairs]
    tests = [TTest(gap[0], max(gap[1:].std(), 1e-12), np.inf, (-2, 2)) for gap in gaps]
    level, ordered = step_down_level(tests), sorted(test.p for test in tests)
    adjusted = np.maximum.accumulate(np.multiply(ordered, np.arange(len(tests), 0, -1))).clip(0, 1)
    for (a, b), gap, test in zip(pairs, gaps, tests, strict=True):
        estimate = sample.summarise(judges[a][0].minus(judges[b][0]), gap)
        ends = np.array([*test.interval(level), estimate.low, estimate.high], dtype=float)
        found = AdjustedTest(*map(float, (adjusted[ordered.index(test.p)], ends.min(), ends.max())))
        row = MetricRow(ALL_ITEMS, SYSTEM_KENDALL, None, estimate)
        yield (a, b), row, found
        yield (b, a), row._replace(estimate=estimate.negated()), found.negated()
