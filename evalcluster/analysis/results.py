"""A sweep's results, and the ways in which its cells are set side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.cell_key import VariantKey
from evalcluster.metrics.cell import ALL, COMPARISONS, METRICS, SIDE
from evalcluster.metrics.comparisons import ComparisonSide
from evalcluster.metrics.families import FAMILIES, MetricFamily
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Estimate
from evalcluster.store.records import CellRecord

#: A row of metrics.parquet or, if it has `p_adjusted`, of comparisons.parquet.
MetricRow = dict[str, Any]


@dataclass(frozen=True, eq=False)
class CellResult:
    cell: CellRecord
    rows: JudgmentFrame
    metrics: pa.Table
    failure: str | None
    #: Those in which it is the first side.
    comparisons: pa.Table = field(default_factory=COMPARISONS.empty_table)

    @property
    def judgments(self) -> pa.Table:
        return self.rows.judgments

    @property
    def family(self) -> MetricFamily:
        return FAMILIES[self.cell.family]

    @property
    def side(self) -> ComparisonSide:
        return ComparisonSide(self.rows, self.family)

    def with_findings(self, findings: list[MetricRow]) -> "CellResult":
        own = pa.Table.from_pylist([row for row in findings if "p_adjusted" not in row], METRICS)
        tests = pa.Table.from_pylist([row for row in findings if "p_adjusted" in row], COMPARISONS)
        return replace(self, metrics=pa.concat_tables([self.metrics, own]), comparisons=tests)

    @property
    def headline(self) -> MetricRow:
        return self.figures()[self.family.headline]

    @property
    def slices(self) -> list[str]:
        return list(self._by_slice)

    def curve(self, metric: str, slice: str = ALL) -> list[MetricRow]:
        on_it = (
            (pc.field("metric") == metric) & pc.field("x").is_valid() & pc.field("value").is_valid()
        )
        rows: list[MetricRow] = self.metrics.filter(
            on_it & (pc.field("slice") == slice)
        ).to_pylist()
        return rows

    def figures(self, slice: str = ALL) -> dict[str, MetricRow]:
        """By metric, less the curves."""
        return self._by_slice.get(slice, {})

    @cached_property
    def _by_slice(self) -> dict[str, dict[str, MetricRow]]:
        found: dict[str, dict[str, MetricRow]] = {}
        for row in self.metrics.to_pylist():
            if row["x"] is None:
                found.setdefault(row["slice"], {})[row["metric"]] = row
        return found


class BenchmarkResult(NamedTuple):
    """The cells of one benchmark that have the same metrics, and all that is about them."""

    cells: list[CellResult]
    probed: list[CellResult]
    across: list[MetricRow]


@dataclass(frozen=True)
class SweepResult:
    cells: list[CellResult]
    #: The metrics that are of several judges at once. Each also names their `scheme`.
    joint: list[MetricRow]

    @cached_property
    def across(self) -> pa.Table:
        return pa.Table.from_pylist(self.joint, METRICS)

    @property
    def metrics(self) -> pa.Table:
        return pa.concat_tables([*(outcome.metrics for outcome in self.cells), self.across])

    def sections(self) -> list[BenchmarkResult]:
        found = {
            key: BenchmarkResult(cells, [], [])
            for key, cells in comparable_cells(self.cells).items()
        }
        for outcome in (outcome for outcome in self.cells if outcome.cell.probe):
            found[outcome.cell.key.benchmark, outcome.cell.family].probed.append(outcome)
        for row in self.joint:
            found[row["benchmark"], row["scheme"]].across.append(row)
        return list(found.values())


def metric_row(
    about: dict[str, Any], metric: str, estimate: Estimate, slice: str = ALL, x: float | None = None
) -> MetricRow:
    return about | {"slice": slice, "metric": metric, "x": x} | estimate._asdict()


def against(other: CellRecord | None, p_adjusted: float) -> MetricRow:
    """The further columns of a comparison."""
    names = {f"other_{name}": other.key.columns[name] for name in SIDE} if other else {}
    return names | {"p_adjusted": p_adjusted}


def across(outcomes: Iterable[CellResult]) -> dict[str, Any]:
    """How the tables name a result of all these cells, which are of one benchmark."""
    cells = [outcome.cell for outcome in outcomes]
    modes = "+".join(sorted({cell.key.mode for cell in cells}))
    return cells[0].key.columns | {
        "model": None,
        "mode": modes,
        "variant": str(VariantKey(paraphrased=any(cell.key.variant.paraphrased for cell in cells))),
        "scheme": cells[0].family,
    }


def comparable_cells(outcomes: Iterable[CellResult]) -> dict[tuple[str, str], list[CellResult]]:
    """The cells of one benchmark that have the same metrics, less those of probes."""
    found: dict[tuple[str, str], list[CellResult]] = {}
    for outcome in outcomes:
        if not outcome.cell.probe:
            found.setdefault((outcome.cell.key.benchmark, outcome.cell.family), []).append(outcome)
    return found


def on_same_items(outcomes: Sequence[CellResult]) -> bool:
    """Once the rows are left out that are not the judges' doing."""
    each = (o.judgments["id"].filter(o.rows.answered).unique().sort() for o in outcomes)
    return all(one.equals(other) for one, other in pairwise(each))


def one_cell_per_model(
    outcomes: Iterable[CellResult], like: CellRecord | None = None
) -> dict[str, CellResult]:
    """By model: its first cell, or the one that is most like this. Never its best, which would
    flatter whatever is computed from it."""

    def unlikeness(outcome: CellResult) -> tuple[bool, ...]:
        cell = outcome.cell
        return (
            (cell.key.mode != like.key.mode, cell.key.variant != like.key.variant) if like else ()
        )

    found: dict[str, CellResult] = {}
    for outcome in sorted(outcomes, key=unlikeness):
        found.setdefault(outcome.cell.key.model, outcome)
    return found
