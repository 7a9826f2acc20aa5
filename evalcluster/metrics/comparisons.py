"""This module computes paired differences between cells, on the items that both cells have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcluster.metrics.families import MetricFamily
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Estimate, Floats, Mask
from evalcluster.metrics.stats.significance import (
    AdjustedTest,
    SignFlipDraws,
    SignFlipTest,
    adjusted,
)

#: A comparison uses an item or a candidate set only if both sides have all of its rows. Picks are
#: paired by candidate set, however the set was judged.
PairingUnit = Literal["id", "candidate_set"]
#: Two judges cannot differ in these metrics on an item to which they give the same verdicts.
_BY_VERDICTS_ALONE = ("accuracy", "accuracy_both")


@dataclass(frozen=True, eq=False)
class ComparisonSide:
    """A comparison side is one of the cells being compared.

    It holds the cell's judgments (`rows`) and the set of metrics to compute on them (`family`).
    """

    rows: JudgmentFrame
    family: MetricFamily


class PairedDifference(NamedTuple):
    """A paired difference is one cell's metric minus another cell's, measured on the same data.

    It uses only the items, or the candidate sets, that both cells have.
    """

    #: These are the positions of the two sides. The difference is the first minus the second.
    sides: tuple[int, int]
    metric: str
    draws: SignFlipDraws
    #: The two sides share this many items or candidate sets.
    units: int
    test: AdjustedTest

    @property
    def estimate(self) -> Estimate:
        return self.draws.estimate._replace(n=self.units)


class _ItemOutputs(NamedTuple):
    """Item outputs hold what one judge said of each item, in the order of the items' ids.

    A sheet for choosing a judge has few labels where the judges agree. That costs a difference in
    accuracy no precision, since their verdicts show that it is 0 there, whatever the labels are.
    """

    #: The two columns are a pair's two orders. They are equal for an item with one row.
    said: Floats
    item_of_row: NDArray[np.intp]

    @classmethod
    def of(cls, rows: JudgmentFrame) -> "_ItemOutputs":
        ids, item_of_row = np.unique(rows.text("id"), return_inverse=True)
        said, outputs, first = np.empty((len(ids), 2)), rows.outputs(), rows.numbers("swapped") != 1
        said[item_of_row[first]] = np.stack([outputs, outputs[rows.other_order]], axis=1)[first]
        return cls(said, item_of_row)

    def differ_from(self, other: "_ItemOutputs") -> Mask:
        """Return a mask of this judge's rows whose items the other judge judged otherwise."""
        return np.asarray((self.said != other.said).any(axis=1)[self.item_of_row])


def compare(
    sides: Sequence[ComparisonSide], metrics: Sequence[str], unit: PairingUnit = "id"
) -> Iterator[PairedDifference]:
    """Yield the paired difference in each metric for every pair of the cells in `sides`.

    Two cells are compared on the items that both have if `unit` is "id", and on the candidate sets
    that both have if it is "candidate_set". Intervals come from a bootstrap over groups of related
    items. P-values are corrected for multiple comparisons one metric at a time, across all the
    pairs of cells for which that metric's difference is defined.
    """
    flips = SignFlipTest((side.rows.sample for side in sides), sides[0].rows.scoring.seed)
    # Most sides have the same units, and then share one set object, which is quick to compare.
    distinct: dict[frozenset[str], frozenset[str]] = {}
    shared = cache(frozenset.intersection)

    def rows_in(side: ComparisonSide, units: frozenset[str]) -> JudgmentFrame:
        return side.rows.subset(pc.is_in(side.rows.table[unit], pa.array(list(units))).to_numpy())

    @cache
    def outputs(side: ComparisonSide, units: frozenset[str]) -> _ItemOutputs:
        return _ItemOutputs.of(rows_in(side, units))

    @cache
    def draws(side: ComparisonSide, units: frozenset[str]) -> dict[str, tuple[SignFlipDraws, int]]:
        rows = rows_in(side, units)
        statistics = {n: s for n, s in side.family.statistics(rows).items() if n in metrics}
        return {
            name: (found, len(np.unique(rows.text(unit)[np.any(found.statistic.rows, axis=0)])))
            for name, found in flips.draws(rows.sample, statistics).items()
        }

    for metric in metrics:
        found = {}
        own = (_complete(side.rows, unit, metric) for side in sides)
        complete = [distinct.setdefault(units, units) for units in own]
        for a, b in combinations(range(len(sides)), 2):
            units = shared(complete[a], complete[b])
            if units and all(metric in draws(sides[n], units) for n in (a, b)):
                (first, count), (second, _) = (draws(sides[n], units)[metric] for n in (a, b))
                differ = None
                if first.sample.draw and metric in _BY_VERDICTS_ALONE:
                    differ = outputs(sides[a], units).differ_from(outputs(sides[b], units))
                if np.isfinite((difference := first.minus(second, differ)).resampled[0]):
                    found[a, b] = difference, count
        tests = adjusted([difference for difference, _ in found.values()])
        for (pair, result), test in zip(found.items(), tests, strict=True):
            yield PairedDifference(pair, metric, *result, test)


def difference_in_differences(
    here: Sequence[ComparisonSide], there: Sequence[ComparisonSide], metric: str
) -> Estimate:
    """Return one judge's lead over another on one benchmark, minus its lead on a second benchmark.

    `here` holds the two judges' cells on the first benchmark, and `there` holds their cells on the
    second, in the same order. The bootstrap resamples the two benchmarks independently. Its
    interval is widened when there are few groups of related items to resample, and the benchmark
    with fewer groups decides by how much.
    """
    pairs = [pair for sides in (here, there) for pair in compare(sides, [metric])]
    if len(pairs) < 2:
        return Estimate(None, None, None, 0)
    first, second = (pair.draws.resampled for pair in pairs)
    # With one seed, two benchmarks with equally many groups would be resampled in step, so the
    # second benchmark's resamples are reversed.
    difference = first - np.append(second[0], second[:0:-1])
    smaller = min((pair.draws for pair in pairs), key=lambda draws: len(draws.sample.names))
    estimate = smaller.sample.summarise(smaller.statistic, difference)
    return estimate._replace(n=sum(pair.estimate.n for pair in pairs))


def _complete(rows: JudgmentFrame, unit: PairingUnit, metric: str) -> frozenset[str]:
    """Return the ids of the items, or candidate sets, all of whose rows count toward `metric`.

    `unit` names the column that holds the ids. A row does not count if, for example, its call
    failed. For the metric "pearson", a row whose reply gave no score does not count either.
    """
    names, counted = rows.text(unit), rows.parsed if metric == "pearson" else rows.counted
    return frozenset(names.tolist()).difference(names[~counted].tolist(), [""])
