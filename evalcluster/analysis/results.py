"""This module defines the types that hold a sweep's results, and groups cells for comparison."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from evalcluster.analysis.drift import CellDrift
from evalcluster.cell_key import CellKey, VariantKey, benchmark_columns
from evalcluster.metrics.comparisons import ComparisonSide
from evalcluster.metrics.families import FAMILIES, MetricFamily
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.registry import METRIC_SPECS, MetricUnit
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow, SliceKey
from evalcluster.metrics.stats.bootstrap import Estimate
from evalcluster.metrics.stats.significance import AdjustedTest
from evalcluster.store.earlier_run import EarlierRunRecord
from evalcluster.store.records import CellRecord

if TYPE_CHECKING:
    from evalcluster.analysis.system_order import OrderAgreement
    from evalcluster.analysis.systems import SystemComparison


class EstimateWithInterval(NamedTuple):
    """An estimate with interval holds a metric's value, its 95% interval and the sample size `n`.

    All of its fields are set, whereas the similar type `Estimate` may have None for the value or
    for the interval's ends.
    """

    value: float
    low: float
    high: float
    n: int

    @classmethod
    def of(cls, estimate: Estimate | None) -> "EstimateWithInterval | None":
        """Convert an `Estimate`, or return None if it is None or lacks a value or an interval."""
        if estimate is None:
            return None
        value, low, high, n = estimate
        if value is None or low is None or high is None:
            return None
        return cls(value, low, high, n)

    @property
    def includes_zero(self) -> bool:
        return self.low <= 0 <= self.high

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2

    def negated(self) -> "EstimateWithInterval":
        return EstimateWithInterval(-self.value, -self.high, -self.low, self.n)


class ComparisonRow(NamedTuple):
    """A comparison row is the result of testing whether a difference, or a bias, is other than 0.

    An example is cell A's accuracy minus cell B's. That row is stored in A's `CellResult`, so it
    does not name A, and its field `other` names B.
    """

    slice: SliceKey
    metric: str
    estimate: EstimateWithInterval
    #: The key names the cell on the other side of the test. A test within one cell has None.
    other: CellKey | None
    #: The p-value is adjusted for all the tests that were made together with this test.
    p_adjusted: float
    #: This is the estimate with its interval adjusted likewise. Reports quote it beside a claim.
    adjusted: EstimateWithInterval

    @classmethod
    def of(cls, row: MetricRow, other: CellKey | None, test: AdjustedTest) -> "ComparisonRow":
        """Return the comparison row for an estimated difference that has been tested against 0.

        `row` holds the difference, which must have a value and an interval. `other` is the cell
        that was compared against, if any, and `test` is the outcome of the corrected test.
        """
        estimate = EstimateWithInterval.of(row.estimate)
        assert estimate
        adjusted = estimate._replace(low=test.low, high=test.high)
        return cls(row.slice, row.metric, estimate, other, test.p, adjusted)

    @property
    def significant(self) -> bool:
        """Return whether the corrected test and the plain interval both rule out 0."""
        return not self.adjusted.includes_zero


#: An analysis between cells yields each row with the key of the cell that the row belongs to.
KeyedRow = tuple[CellKey, MetricRow | ComparisonRow]


@dataclass(frozen=True, eq=False)
class CellResult:
    """A cell result holds one cell's judgments, and the metrics and tests computed from them."""

    cell: CellRecord
    rows: JudgmentFrame
    metrics: Sequence[MetricRow]
    #: A cell that failed has the reason here.
    failure: str | None
    #: Each comparison is this cell's figure minus the other side's figure.
    comparisons: Sequence[ComparisonRow] = ()
    #: The drift is given if the run was compared with an earlier one that has this judge.
    drift: CellDrift | None = None
    #: The first is given if the responses have several authors, and the second if labels do too.
    systems: "SystemComparison | None" = None
    system_order: "OrderAgreement | None" = None
    #: `action=improve` kept another judge, so no decision is about this one.
    is_set_aside: bool = False

    @property
    def judgments(self) -> pa.Table:
        return self.rows.judgments

    @property
    def family(self) -> MetricFamily:
        return FAMILIES[self.cell.family]

    @property
    def side(self) -> ComparisonSide:
        """Return this cell as one side of a comparison between cells, for the function `compare`.

        A side holds the cell's judgments, and the functions that compute metrics from them.
        """
        return ComparisonSide(self.rows, self.family)

    def with_rows(self, rows: Sequence[MetricRow | ComparisonRow]) -> "CellResult":
        """Return a copy of this result with `rows` appended to its metrics and its comparisons.

        The rows come from analyses that run once every cell's own metrics are known, such as the
        comparison of this cell with the others.
        """
        metrics = [row for row in rows if isinstance(row, MetricRow)]
        tests = [row for row in rows if isinstance(row, ComparisonRow)]
        return replace(
            self, metrics=[*self.metrics, *metrics], comparisons=[*self.comparisons, *tests]
        )

    @property
    def headline(self) -> EstimateWithInterval | None:
        """Return the metric that sums up the judge's quality, or None if it is undefined."""
        return self.defined(self.family.headline)

    @property
    def headline_unit(self) -> MetricUnit:
        return self.unit(self.family.headline)

    @property
    def labelled_items(self) -> float:
        """Return how many of the cell's items have a label, going by the share of its rows."""
        return self.cell.item_count * float(self.rows.labelled.mean())

    @property
    def slices(self) -> list[SliceKey]:
        return list(self._estimates_by_slice)

    def estimates(self, slice: SliceKey = ALL_ITEMS) -> Mapping[str, Estimate]:
        """Return the estimates on one slice, by metric name.

        Estimates that are points of a curve, such as best-of-N quality at each N, are not included.
        The method `curve` returns those.
        """
        return self._estimates_by_slice.get(slice, {})

    def defined(self, metric: str, slice: SliceKey = ALL_ITEMS) -> EstimateWithInterval | None:
        """Return a metric's estimate, or None if the cell lacks the metric or it is undefined."""
        return EstimateWithInterval.of(self.estimates(slice).get(metric))

    def test_of(self, metric: str, other: CellKey | None = None) -> ComparisonRow | None:
        """Return the test of a metric against another cell, or against 0 if `other` is None."""
        rows = (row for row in self.comparisons if (row.metric, row.other) == (metric, other))
        return next(rows, None)

    def curve(self, metric: str, slice: SliceKey = ALL_ITEMS) -> dict[float, EstimateWithInterval]:
        """Return the estimates of a metric that varies with some quantity, keyed by that quantity.

        An example is the quality of a best-of-N pick for each N. Undefined estimates are omitted.
        """
        return {
            row.x: estimate
            for row in self.metrics
            if row.metric == metric and row.slice == slice and row.x is not None
            if (estimate := EstimateWithInterval.of(row.estimate))
        }

    def unit(self, metric: str) -> MetricUnit:
        """Return a metric's unit in this cell, since the unit can depend on the kind of judgment.

        For example, length bias is a share on pairs, but a correlation on ratings.
        """
        return METRIC_SPECS[metric].unit_in(self.cell.family, ordered=self.rows.ordered)

    @cached_property
    def _estimates_by_slice(self) -> dict[SliceKey, dict[str, Estimate]]:
        found: dict[SliceKey, dict[str, Estimate]] = {}
        for row in self.metrics:
            if row.x is None:
                found.setdefault(row.slice, {})[row.metric] = row.estimate
        return found


@dataclass(frozen=True)
class JudgePanelKey:
    """A judge panel key identifies several judges that are measured together on one benchmark.

    Metrics that belong to no single judge, such as the judges' agreement, are stored under this key
    instead of a cell's key.
    """

    benchmark: str
    family: str
    modes: tuple[str, ...]
    #: This is true if evalcluster's wording stood in for a format's own in any judge's prompt.
    paraphrased: bool
    criterion: str

    @classmethod
    def of(cls, results: Iterable[CellResult]) -> "JudgePanelKey":
        """Return the key that identifies these cells' judges as a panel, to be measured together.

        The cells must be of one benchmark, and must make the same kind of judgment: all of pairs,
        for example, or all of ratings.
        """
        cells = [result.cell for result in results]
        return cls(
            benchmark=cells[0].key.benchmark,
            family=cells[0].family,
            modes=tuple(sorted({cell.key.mode for cell in cells})),
            paraphrased=any(cell.key.variant.paraphrased for cell in cells),
            criterion=cells[0].key.criterion,
        )

    @property
    def columns(self) -> dict[str, str | None]:
        """Return the values that identify this panel of judges in the output tables, by column.

        `model` is None, since a panel's metrics belong to no single model.
        """
        return {
            "model": None,
            **benchmark_columns(self.benchmark, self.criterion),
            "mode": "+".join(self.modes),
            "variant": str(VariantKey(paraphrased=self.paraphrased)),
        }

    def __str__(self) -> str:
        return "/".join(filter(None, (self.benchmark, *map(self.columns.get, ("mode", "variant")))))


class BenchmarkResult(NamedTuple):
    """A benchmark result holds the results of a benchmark's cells for one kind of judgment.

    Different kinds, such as verdicts on pairs and ratings of single responses, have different
    metrics. A benchmark that was judged in both ways therefore has two benchmark results. Each
    becomes one section of a report.
    """

    #: The cells without a probe are the cells that are compared and ranked.
    cells: list[CellResult]
    probed: list[CellResult]
    #: The panel metrics describe several of the judges jointly, as their agreement does.
    panel_metrics: list[MetricRow]


@dataclass(frozen=True)
class SweepResult:
    """A sweep result holds every cell's result, and the metrics of several judges taken together.

    Those metrics, such as the judges' agreement with each other, are called panel metrics.
    """

    cells: list[CellResult]
    panel_metrics: list[tuple[JudgePanelKey, MetricRow]]
    #: Each benchmark that could not be loaded is listed with the reason.
    missing: Mapping[str, str]
    earlier_run: EarlierRunRecord | None = None

    @property
    def failures(self) -> dict[str, str]:
        """Return the reason for each benchmark that did not load and each cell that failed."""
        failed = {one.cell.name: one.failure for one in self.cells if one.failure}
        return {**self.missing, **failed, **self.unfinished_winners}

    @property
    def unfinished_winners(self) -> dict[str, str]:
        """Return the reason for each judge that was chosen for the unlabelled items, and failed."""
        cells = (one.cell for one in self.cells if one.cell.unlabelled_failure)
        return {f"{cell.name} on the unlabelled items": cell.unlabelled_failure for cell in cells}

    def on_benchmarks(self, names: Sequence[str]) -> "SweepResult":
        """Return the part of the result that is about these benchmarks."""
        earlier = self.earlier_run
        if earlier:
            failed = tuple(key for key in earlier.failed if key.benchmark in names)
            earlier = replace(earlier, failed=failed)
        return SweepResult(
            [one for one in self.cells if one.cell.key.benchmark in names],
            [(panel, row) for panel, row in self.panel_metrics if panel.benchmark in names],
            {name: why for name, why in self.missing.items() if name in names},
            earlier,
        )

    def sections(self) -> list[BenchmarkResult]:
        """Return the results split into report sections, by benchmark and kind of judgment.

        A benchmark usually has one section. It has two if, say, some of its cells give verdicts on
        pairs and others give ratings, since those have different metrics.
        """
        sections = {
            key: BenchmarkResult(cells, [], [])
            for key, cells in comparable_cells(self.cells).items()
        }
        for result in self.cells:
            if result.cell.probe:
                sections[result.cell.key.benchmark, result.cell.family].probed.append(result)
        for panel, row in self.panel_metrics:
            sections[panel.benchmark, panel.family].panel_metrics.append(row)
        return list(sections.values())


#: This mapping holds the cells without a probe, by benchmark and metric family.
ComparableCells = dict[tuple[str, str], list[CellResult]]


def comparable_cells(results: Iterable[CellResult]) -> ComparableCells:
    """Return the groups of cells that can be compared, keyed by benchmark and metric family.

    A metric family is the set of metrics for one kind of judgment, such as pairs or ratings. Cells
    with a probe are omitted.
    """
    groups: ComparableCells = {}
    for result in results:
        if not result.cell.probe:
            groups.setdefault((result.cell.key.benchmark, result.cell.family), []).append(result)
    return groups


def on_same_items(results: Sequence[CellResult]) -> bool:
    """Return whether the metrics of all these cells are computed on the same set of items.

    A cell's metrics leave out an item whose call got no reply (the status `error` or `too_long`),
    and an item that is labelled as a tie when the judge was not allowed to declare one. An item
    whose reply has no readable verdict counts here as included, since that is the judge's own
    failure. Where the key `unlabelled` kept a cell from some items, only labelled items count.
    """
    by_labels = any(result.cell.unjudged_item_count for result in results)
    item_ids = (
        rows.judgments["id"].filter(
            rows.answered & ~rows.left_out_ties & (rows.labelled if by_labels else True)
        )
        for rows in (result.rows for result in results)
    )
    distinct = (ids.unique().sort() for ids in item_ids)
    return all(first.equals(second) for first, second in pairwise(distinct))


def one_cell_per_model(
    results: Iterable[CellResult], like: CellRecord | None = None
) -> dict[str, CellResult]:
    """Choose one cell for each model, and return the chosen cells by model name.

    A model's first cell is chosen. If `like` is given, a cell in the same mode as `like` is
    preferred, and then a cell with the same variant. The choice ignores how well the cells did,
    since picking each model's best would bias upwards whatever is computed from them.
    """
    if like:
        mode, variant = like.key.mode, like.key.variant
        results = sorted(
            results, key=lambda one: (one.cell.key.mode != mode, one.cell.key.variant != variant)
        )
    chosen: dict[str, CellResult] = {}
    for result in results:
        chosen.setdefault(result.cell.key.model, result)
    return chosen
