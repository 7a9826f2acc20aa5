"""This module says which system is ahead, whether that is sure, and what would make it sure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from scipy.special import ndtri

from evalcluster.analysis.decision import Decision, Purpose
from evalcluster.analysis.results import CellResult
from evalcluster.analysis.systems import LabelCoverage, SystemComparison, SystemDifference

#: Systems that are surely closer than this share of the scale are as good as each other.
NEGLIGIBLE_GAP = 0.03
_POWER = 0.8


class Lead(Enum):
    """A lead says how the first system stands against all the others."""

    SURE = auto()
    #: No other system can be better by more than a negligible gap, nor is it surely worse.
    LEVEL = auto()
    OPEN = auto()


@dataclass(frozen=True, kw_only=True, eq=False)
class SystemStandings:
    """System standings hold one benchmark's order of the systems, with the judge behind it."""

    judge: CellResult
    systems: SystemComparison
    #: These are the benchmark's other judges that compared the systems.
    others: Sequence[CellResult]

    @property
    def leader(self) -> str:
        return next(iter(self.systems.ranks))

    @property
    def labels(self) -> float:
        """Return how many items people have labelled, even if their votes were split."""
        return self.judge.cell.item_count * float(self.judge.rows.drawn.mean())

    @property
    def unplaced(self) -> list[str]:
        """Return the systems that have no estimate, for lack of labels or of verdicts."""
        return [name for name, rank in self.systems.ranks.items() if rank.value is None]

    @cached_property
    def gaps(self) -> dict[str, SystemDifference]:
        """Return the leader's lead over each other system, from the second place down."""
        differences = self.systems.best.differences
        pairs = ((self.leader, name) for name in self.systems.ranks)
        return {pair[1]: differences[pair] for pair in pairs if pair in differences}

    @property
    def close_rivals(self) -> list[str]:
        return [name for name, gap in self.gaps.items() if not gap.is_surely_positive]

    @property
    def lead(self) -> Lead:
        if self.gaps and not self.close_rivals:
            return Lead.SURE
        low, high = self.systems.rows.label_bounds
        reaches = [abs(end) for name in self.close_rivals for end in self.gaps[name].adjusted[1:3]]
        is_level = reaches and max(reaches) <= NEGLIGIBLE_GAP * (high - low)
        return Lead.LEVEL if is_level and self.systems.is_corrected else Lead.OPEN

    @property
    def labels_to_settle(self) -> float | None:
        """Return about how many more random labels would show that the leader is the best.

        So many give each open comparison 80% power, if the true gap equals the observed one. Return
        None if labelling every row would not be enough.
        """
        if self.systems.coverage is not LabelCoverage.RANDOM:
            return None
        needs = [self._share_to_label(x, self.gaps[x].estimate.value) for x in self.close_rivals]
        if not needs or max(needs) > 1:
            return None
        return self.judge.cell.selected_item_count * max(max(needs) - self._share_labelled, 0)

    @property
    def labels_may_settle(self) -> bool:
        """Return whether more labels could show a gap that the present ones do not rule out."""
        return self.systems.coverage is LabelCoverage.RANDOM and any(
            self._share_to_label(name, self.gaps[name].estimate.high) <= 1
            for name in self.close_rivals
        )

    @property
    def _share_labelled(self) -> float:
        return self.labels / self.judge.cell.selected_item_count

    def _share_to_label(self, rival: str, true_gap: float) -> float:
        """Return the share of all rows that needs a label to show a gap of this size to a rival.

        A difference's variance has one part that full labels would leave, and one that shrinks
        with the unlabelled rows for each labelled one.
        """
        gap, share = self.gaps[rival], self._share_labelled
        by_labels = self.systems.by_labels.differences[self.leader, rival]
        critical = gap.adjusted.half_width / gap.standard_error
        needed = (true_gap / (critical + float(ndtri(_POWER)))) ** 2
        present, least = gap.standard_error**2, by_labels.standard_error**2 * share
        if needed <= least or present <= least:
            return float("inf")
        return 1 / (1 + (needed - least) / (present - least) * (1 / share - 1))


def system_standings(
    results: Sequence[CellResult], decisions: Sequence[Decision]
) -> Iterator[SystemStandings]:
    """Yield the standings of the systems on each benchmark that has several.

    A correction is valid with any judge, so the judge is chosen to make it precise: one that saw
    the most rows and, among those, the one that the decisions prefer.
    """
    for benchmark in dict.fromkeys(one.cell.key.benchmark for one in results):
        cells = [
            one
            for one in results
            if one.cell.key.benchmark == benchmark and one.systems and one.systems.best.differences
        ]
        preferred = _preferred([one for one in decisions if one.benchmark == benchmark])
        cells.sort(
            key=lambda one: (
                -one.cell.item_count,
                preferred.index(one) if one in preferred else len(preferred),
                -round(float(one.rows.parsed.mean()), 1),
                one.cell.name,
            )
        )
        if cells and cells[0].systems:
            yield SystemStandings(judge=cells[0], systems=cells[0].systems, others=cells[1:])


def _preferred(decisions: Sequence[Decision]) -> list[CellResult]:
    """Return the judges that the decisions choose, and then the others as they rank them."""
    ordered = [
        one
        for purpose in (Purpose.RANK_SYSTEMS, Purpose.JUDGE)
        for one in decisions
        if one.purpose is purpose
    ]
    chosen = [one.chosen for one in ordered if one.chosen]
    return chosen + [cell for one in ordered[::-1] if one.ranking for cell in one.ranking.cells]
