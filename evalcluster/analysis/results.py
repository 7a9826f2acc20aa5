"""These types hold a sweep's results, and these functions group its cells for comparison."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa

from evalcluster.cell_key import CellKey, VariantKey
from evalcluster.metrics.comparisons import ComparisonSide
from evalcluster.metrics.families import FAMILIES, MetricFamily
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.registry import METRIC_SPECS, MetricUnit
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow, SliceKey
from evalcluster.metrics.stats.bootstrap import Estimate
from evalcluster.metrics.stats.significance import LEVEL
from evalcluster.store.records import CellRecord


class EstimateWithInterval(NamedTuple):
    """This estimate is known to have a value and a 95% interval."""

    value: float
    low: float
    high: float
    n: int

    @classmethod
    def of(cls, estimate: Estimate | None) -> "EstimateWithInterval | None":
        """Return the same estimate, or None if the estimate is absent or undefined."""
        if estimate is None:
            return None
        value, low, high, n = estimate
        if value is None or low is None or high is None:
            return None
        return cls(value, low, high, n)

    def negated(self) -> "EstimateWithInterval":
        return EstimateWithInterval(-self.value, -self.high, -self.low, self.n)


class ComparisonRow(NamedTuple):
    """A comparison row is one difference that was tested against 0. The row omits its own cell."""

    slice: SliceKey
    metric: str
    estimate: EstimateWithInterval
    #: The key names the cell on the other side of the test. A test within one cell has None.
    other: CellKey | None
    #: The p-value is adjusted for all the tests that were made together with this test.
    p_adjusted: float

    @classmethod
    def of(cls, row: MetricRow, other: CellKey | None, p_adjusted: float) -> "ComparisonRow":
        """Return the result of testing a metric row, whose estimate must be defined."""
        estimate = EstimateWithInterval.of(row.estimate)
        assert estimate
        return cls(row.slice, row.metric, estimate, other, p_adjusted)

    @property
    def significant(self) -> bool:
        return self.p_adjusted < LEVEL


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

    @property
    def judgments(self) -> pa.Table:
        return self.rows.judgments

    @property
    def family(self) -> MetricFamily:
        return FAMILIES[self.cell.family]

    @property
    def side(self) -> ComparisonSide:
        """Return the cell as one side of a paired comparison."""
        return ComparisonSide(self.rows, self.family)

    def with_rows(self, rows: Sequence[MetricRow | ComparisonRow]) -> "CellResult":
        """Return a copy that also has the rows that analyses between cells gave this cell."""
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
    def slices(self) -> list[SliceKey]:
        return list(self._estimates_by_slice)

    def estimates(self, slice: SliceKey = ALL_ITEMS) -> Mapping[str, Estimate]:
        """Return a slice's estimates by metric. The points of curves are not included."""
        return self._estimates_by_slice.get(slice, {})

    def defined(self, metric: str, slice: SliceKey = ALL_ITEMS) -> EstimateWithInterval | None:
        """Return a metric's estimate, or None if the cell lacks the metric or it is undefined."""
        return EstimateWithInterval.of(self.estimates(slice).get(metric))

    def curve(self, metric: str, slice: SliceKey = ALL_ITEMS) -> dict[float, EstimateWithInterval]:
        """Return the defined points of a metric's curve, by their `x`."""
        return {
            row.x: estimate
            for row in self.metrics
            if row.metric == metric and row.slice == slice and row.x is not None
            if (estimate := EstimateWithInterval.of(row.estimate))
        }

    def unit(self, metric: str) -> MetricUnit:
        """Return the unit that a metric has in this cell."""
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
    """A panel key names several judges of one benchmark, for metrics that describe them jointly."""

    benchmark: str
    family: str
    modes: tuple[str, ...]
    #: This is true if evalcluster's wording stood in for a format's own in any judge's prompt.
    paraphrased: bool

    @classmethod
    def of(cls, results: Iterable[CellResult]) -> "JudgePanelKey":
        """Return the key of a panel of cells, which must share a benchmark and a metric family."""
        cells = [result.cell for result in results]
        return cls(
            benchmark=cells[0].key.benchmark,
            family=cells[0].family,
            modes=tuple(sorted({cell.key.mode for cell in cells})),
            paraphrased=any(cell.key.variant.paraphrased for cell in cells),
        )

    @property
    def columns(self) -> dict[str, str | None]:
        """Return the values that name the panel in the output tables, by column."""
        return {
            "model": None,
            "benchmark": self.benchmark,
            "mode": "+".join(self.modes),
            "variant": str(VariantKey(paraphrased=self.paraphrased)),
        }


class BenchmarkResult(NamedTuple):
    """A benchmark result holds the cells of one benchmark that share a metric family."""

    #: The cells without a probe are the cells that are compared and ranked.
    cells: list[CellResult]
    probed: list[CellResult]
    #: The panel metrics describe several of the judges jointly, as their agreement does.
    panel_metrics: list[MetricRow]


@dataclass(frozen=True)
class SweepResult:
    """A sweep result holds every cell's result, and the metrics of panels of judges."""

    cells: list[CellResult]
    panel_metrics: list[tuple[JudgePanelKey, MetricRow]]

    def sections(self) -> list[BenchmarkResult]:
        """Return the results grouped by benchmark and metric family, as reports show them."""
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
    """Group the cells without a probe by benchmark and metric family."""
    groups: ComparableCells = {}
    for result in results:
        if not result.cell.probe:
            groups.setdefault((result.cell.key.benchmark, result.cell.family), []).append(result)
    return groups


def on_same_items(results: Sequence[CellResult]) -> bool:
    """Return whether the judges are all scored on the same items.

    A judge lacks an item if the item got no reply, or if the item is labelled as a tie and the
    judge was offered no tie. A reply without a verdict is the judge's own doing, so its item stays.
    """
    item_ids = (
        result.judgments["id"].filter(result.rows.answered & ~result.rows.left_out_ties)
        for result in results
    )
    distinct = (ids.unique().sort() for ids in item_ids)
    return all(first.equals(second) for first, second in pairwise(distinct))


def one_cell_per_model(
    results: Iterable[CellResult], like: CellRecord | None = None
) -> dict[str, CellResult]:
    """Return each model's first cell, or its cell that is most similar to `like`, by model.

    A model's best cell is never sought, since that choice would flatter whatever is computed next.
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
