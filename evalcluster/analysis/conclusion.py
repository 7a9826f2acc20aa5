"""This module decides whether one judge is clearly the best on a benchmark.

If none is, it estimates how many more labelled items would separate the top judge from its closest
rival.
"""

from dataclasses import dataclass, field
from enum import Enum, auto

from evalcluster.analysis.ranking import JudgeRanking, low_coverage, rank
from evalcluster.analysis.results import (
    BenchmarkResult,
    CellResult,
    EstimateWithInterval,
    on_same_items,
)

#: A difference between two judges that is smaller than this does not matter.
NEGLIGIBLE_DIFFERENCE = 0.02


class ConclusionKind(Enum):
    """A conclusion kind says whether a benchmark has a best judge, and if not, why not."""

    ALL_FAILED = auto()
    #: Some cells finished, but the headline metric is undefined in all of them.
    NO_SCORES = auto()
    #: Every cell that has a headline metric leaves out too many rows.
    LOW_COVERAGE = auto()
    ONLY_JUDGE = auto()
    #: There are other cells, but they failed, have low coverage or have no headline metric.
    ONLY_SCORED_JUDGE = auto()
    CLEAR_WINNER = auto()
    UNDECIDED = auto()


@dataclass(frozen=True, kw_only=True)
class ClosestRivalComparison:
    """A closest rival comparison gives the top judge's lead over the judge nearest behind it.

    If the lead is not significant, one of `items_to_confirm` and `items_to_narrow` usually says how
    many more labelled items are needed. If it is not significant and both are None, more items
    would not help, because the lead is already known to be too small to matter.
    """

    rival: CellResult
    difference: EstimateWithInterval
    #: This is true if the interval excludes 0, yet the difference is not significant once its
    #: p-value is corrected for the number of judges compared.
    may_be_luck: bool = False
    #: About this many more labelled items would confirm the difference, if it is real.
    items_to_confirm: float | None = None
    #: About this many more labelled items would narrow the interval to a negligible difference.
    items_to_narrow: float | None = None


@dataclass(frozen=True)
class BenchmarkConclusion:
    """A benchmark conclusion says which judge is best on one benchmark, and how sure that is."""

    kind: ConclusionKind
    ranking: JudgeRanking | None = None
    closest: ClosestRivalComparison | None = None
    #: This is false if the ranked judges' own scores rest on different items.
    on_same_items: bool = True
    #: These cells have low coverage. Each is listed with the share of rows that it leaves out.
    unranked: dict[CellResult, float] = field(default_factory=dict)


def conclude(section: BenchmarkResult) -> BenchmarkConclusion:
    """Rank a benchmark's cells, and decide whether one of them is significantly the best."""
    ranking, unranked = rank(section.cells), low_coverage(section.cells)
    if ranking is None:
        if all(result.failure for result in section.cells):
            return BenchmarkConclusion(ConclusionKind.ALL_FAILED)
        kind = ConclusionKind.LOW_COVERAGE if unranked else ConclusionKind.NO_SCORES
        return BenchmarkConclusion(kind, unranked=unranked)
    if len(section.cells) == 1:
        return BenchmarkConclusion(ConclusionKind.ONLY_JUDGE, ranking)
    if not ranking.runners_up:
        return BenchmarkConclusion(ConclusionKind.ONLY_SCORED_JUDGE, ranking, unranked=unranked)
    kind = ConclusionKind.UNDECIDED if ranking.unbeaten else ConclusionKind.CLEAR_WINNER
    ranked = [ranking.best, *(runner_up.result for runner_up in ranking.runners_up)]
    closest = _closest_comparison(ranking)
    return BenchmarkConclusion(kind, ranking, closest, on_same_items(ranked), unranked)


def _closest_comparison(ranking: JudgeRanking) -> ClosestRivalComparison | None:
    """Compare the best cell with its closest runner-up, or return None if they share no items."""
    closest = ranking.closest
    if closest.comparison is None:
        return None
    difference = closest.comparison.estimate
    if closest.beaten:
        return ClosestRivalComparison(rival=closest.result, difference=difference)
    to_confirm, to_narrow = ranking.items_to_confirm(closest), None
    half_width = (difference.high - difference.low) / 2
    if to_confirm is None and half_width > NEGLIGIBLE_DIFFERENCE:
        to_narrow = difference.n * ((half_width / NEGLIGIBLE_DIFFERENCE) ** 2 - 1)
    return ClosestRivalComparison(
        rival=closest.result,
        difference=difference,
        may_be_luck=difference.low > 0 and len(ranking.runners_up) > 1,
        items_to_confirm=to_confirm,
        items_to_narrow=to_narrow,
    )
