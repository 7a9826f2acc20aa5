"""A sweep's results, and the ways in which its cells are set side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.metrics.cell import ALL, COMPARISONS, METRICS, SIDE
from evalcluster.metrics.comparisons import Side
from evalcluster.metrics.families import FAMILIES, Family
from evalcluster.metrics.frame import Rows
from evalcluster.metrics.stats.bootstrap import Estimate
from evalcluster.modes.base import PARAPHRASED, Cell

#: A row of metrics.parquet or, if it has `p_adjusted`, of comparisons.parquet.
Finding = dict[str, Any]


@dataclass(frozen=True, eq=False)
class CellOutcome:
    cell: Cell
    items: int
    rows: Rows
    metrics: pa.Table
    failure: str | None
    #: Whether a rerun would have no call to make for it.
    complete: bool
    #: Those in which it is the first side.
    comparisons: pa.Table = field(default_factory=COMPARISONS.empty_table)

    @property
    def judgments(self) -> pa.Table:
        return self.rows.judgments

    @property
    def family(self) -> Family:
        return FAMILIES[self.cell.scheme]

    @property
    def side(self) -> Side:
        return Side(self.rows, self.family)

    def with_findings(self, findings: list[Finding]) -> "CellOutcome":
        own = pa.Table.from_pylist([row for row in findings if "p_adjusted" not in row], METRICS)
        tests = pa.Table.from_pylist([row for row in findings if "p_adjusted" in row], COMPARISONS)
        return replace(self, metrics=pa.concat_tables([self.metrics, own]), comparisons=tests)

    @property
    def headline(self) -> Finding:
        return self.figures()[self.family.headline]

    @property
    def slices(self) -> list[str]:
        return list(self._by_slice)

    def curve(self, metric: str, slice: str = ALL) -> list[Finding]:
        on_it = (
            (pc.field("metric") == metric) & pc.field("x").is_valid() & pc.field("value").is_valid()
        )
        rows: list[Finding] = self.metrics.filter(on_it & (pc.field("slice") == slice)).to_pylist()
        return rows

    def figures(self, slice: str = ALL) -> dict[str, Finding]:
        """By metric, less the curves."""
        return self._by_slice.get(slice, {})

    @cached_property
    def _by_slice(self) -> dict[str, dict[str, Finding]]:
        found: dict[str, dict[str, Finding]] = {}
        for row in self.metrics.to_pylist():
            if row["x"] is None:
                found.setdefault(row["slice"], {})[row["metric"]] = row
        return found


class Section(NamedTuple):
    """The cells of one benchmark that have the same metrics, and all that is about them."""

    cells: list[CellOutcome]
    probed: list[CellOutcome]
    across: list[Finding]


@dataclass(frozen=True)
class Outcome:
    cells: list[CellOutcome]
    #: The metrics that are of several judges at once. Each also names their `scheme`.
    joint: list[Finding]

    @cached_property
    def across(self) -> pa.Table:
        return pa.Table.from_pylist(self.joint, METRICS)

    @property
    def metrics(self) -> pa.Table:
        return pa.concat_tables([*(outcome.metrics for outcome in self.cells), self.across])

    def sections(self) -> list[Section]:
        found = {key: Section(cells, [], []) for key, cells in alike(self.cells).items()}
        for outcome in (outcome for outcome in self.cells if outcome.cell.probe):
            found[outcome.cell.benchmark_name, outcome.cell.scheme].probed.append(outcome)
        for row in self.joint:
            found[row["benchmark"], row["scheme"]].across.append(row)
        return list(found.values())


def finding(
    about: dict[str, Any], metric: str, estimate: Estimate, slice: str = ALL, x: float | None = None
) -> Finding:
    return about | {"slice": slice, "metric": metric, "x": x} | estimate._asdict()


def against(other: Cell | None, p_adjusted: float) -> Finding:
    """The further columns of a comparison."""
    names = {f"other_{name}": other.columns[name] for name in SIDE} if other else {}
    return names | {"p_adjusted": p_adjusted}


def across(outcomes: Iterable[CellOutcome]) -> dict[str, Any]:
    """How the tables name a result of all these cells, which are of one benchmark."""
    cells = [outcome.cell for outcome in outcomes]
    modes = "+".join(sorted({cell.mode_name for cell in cells}))
    return cells[0].columns | {
        "model": None,
        "mode": modes,
        "variant": PARAPHRASED * any(PARAPHRASED in cell.variant for cell in cells),
        "scheme": cells[0].scheme,
    }


def alike(outcomes: Iterable[CellOutcome]) -> dict[tuple[str, str], list[CellOutcome]]:
    """The cells of one benchmark that have the same metrics, less those of probes."""
    found: dict[tuple[str, str], list[CellOutcome]] = {}
    for outcome in outcomes:
        if not outcome.cell.probe:
            found.setdefault((outcome.cell.benchmark_name, outcome.cell.scheme), []).append(outcome)
    return found


def on_same_items(outcomes: Sequence[CellOutcome]) -> bool:
    """Once the rows are left out that are not the judges' doing."""
    each = (o.judgments["id"].filter(o.rows.answered).unique().sort() for o in outcomes)
    return all(one.equals(other) for one, other in pairwise(each))


def one_each(outcomes: Iterable[CellOutcome], like: Cell | None = None) -> dict[str, CellOutcome]:
    """By model: its first cell, or the one that is most like this. Never its best, which would
    flatter whatever is computed from it."""

    def unlikeness(outcome: CellOutcome) -> tuple[bool, ...]:
        cell = outcome.cell
        return (cell.mode_name != like.mode_name, cell.variant != like.variant) if like else ()

    found: dict[str, CellOutcome] = {}
    for outcome in sorted(outcomes, key=unlikeness):
        found.setdefault(outcome.cell.judge.model.name, outcome)
    return found
