"""This module ranks a benchmark's judges, and says which of the others the best judge beats."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from evalcluster.analysis.left_out import MOST_LEFT_OUT
from evalcluster.analysis.results import CellResult, ComparisonRow
from evalcluster.analysis.system_order import SYSTEM_KENDALL
from evalcluster.keys import digest
from evalcluster.metrics.families import FAMILIES
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Mask
from evalcluster.metrics.stats.significance import LEVEL

_POWER = 0.8
# If a difference needs more than this many times the items at hand, it is next to nothing.
_MOST_TIMES_THE_ITEMS = 100
_LEAST_SHARE_WITH_VERDICTS = 0.5


class Exclusion(Enum):
    """An exclusion is the reason why a cell is not a candidate, and so is not ranked."""

    FAILED = auto()
    #: Most of the labelled rows have no verdict.
    FEW_VERDICTS = auto()
    #: The cell's score leaves out too many of the labelled rows, which may be the hardest.
    ROWS_LEFT_OUT = auto()
    #: Every label is the same, so a judge that always gave it would be perfect.
    SAME_LABELS = auto()
    #: A race stopped the cell, and the metric needs all the items.
    STOPPED_EARLY = auto()
    #: The metric is undefined, as when nothing is labelled or all the scores are equal.
    NO_SCORE = auto()


class LowerRankedCell(NamedTuple):
    """A lower-ranked cell, or runner-up, is any cell in a ranking other than the best one.

    It holds the cell's result, and the best cell's comparison with it.
    """

    result: CellResult
    #: The comparison is the best cell's metric minus this cell's, on the items that both have. It
    #: is None if they share no items.
    comparison: ComparisonRow | None
    #: Whether the cell lost a race, whose test is not that of `comparison`.
    lost_race: bool = False

    @property
    def beaten(self) -> bool:
        """Return whether the best cell is significantly better than this cell."""
        return self.lost_race or bool(self.comparison and self.comparison.adjusted.low > 0)


@dataclass(frozen=True)
class JudgeRanking:
    """A judge ranking orders the cells of one benchmark by one metric."""

    metric: str
    best: CellResult
    #: The runners-up are in order, from the highest to the lowest.
    runners_up: list[LowerRankedCell]

    @property
    def cells(self) -> list[CellResult]:
        return [self.best, *(runner_up.result for runner_up in self.runners_up)]

    @property
    def unbeaten(self) -> list[LowerRankedCell]:
        """Return the runners-up that the best cell is not significantly better than."""
        return [runner_up for runner_up in self.runners_up if not runner_up.beaten]


def rank(results: Iterable[CellResult], metric: str) -> JudgeRanking | None:
    """Rank the cells that are candidates by a metric, or return None if there are none.

    The cells are ordered by their values on the items that all of them have, since a judge that
    skipped the hard items would otherwise come first. First place goes to the highest cell that no
    other cell significantly beats. Judges that lost a race come last, in the order of their losing.
    """
    values = _values_on_shared_items([one for one in results if not exclusion(one, metric)], metric)
    if not values:
        return None
    ordered = sorted(_highest_first(values), key=lambda one: -round_lost(one, metric))
    best = next((one for one in ordered if not is_beaten(one, ordered, metric)), ordered[0])
    runners_up = [
        LowerRankedCell(one, best.test_of(metric, one.cell.key), round_lost(one, metric) < np.inf)
        for one in ordered
        if one is not best
    ]
    return JudgeRanking(metric, best, runners_up)


def exclusion(result: CellResult, metric: str) -> Exclusion | None:
    """Return why a cell cannot be ranked by a metric, or None if it can."""
    if result.failure:
        return Exclusion.FAILED
    if reason := missing_rows(result.rows, result.cell.family):
        return reason
    if metric == SYSTEM_KENDALL and result.cell.race:
        return Exclusion.STOPPED_EARLY
    if metric.endswith("accuracy") and has_one_label(result):
        return Exclusion.SAME_LABELS
    return None if result.defined(metric) else Exclusion.NO_SCORE


def missing_rows(rows: JudgmentFrame, family: str) -> Exclusion | None:
    """Return why a judge lacks too many rows to be a candidate, or None if it has enough."""
    if rows.sample.share(~rows.parsed, rows.labelled) > 1 - _LEAST_SHARE_WITH_VERDICTS:
        return Exclusion.FEW_VERDICTS
    return Exclusion.ROWS_LEFT_OUT if _share_left_out(rows, family) > MOST_LEFT_OUT else None


def surely_has_enough_rows(result: CellResult) -> bool:
    """Return whether a judge that has seen only some items is shown to leave out few enough."""
    count, level = result.labelled_items, LEVEL / result.cell.scoring.looks
    left_out = share_left_out(result) * count
    return bool(betaincinv(left_out + 1, count - left_out, 1 - level) <= MOST_LEFT_OUT)


def has_one_label(result: CellResult) -> bool:
    """Return whether all of a cell's labels are the same. On pairs, a label is a place."""
    if result.cell.family == "ratings":
        return len(np.unique(result.rows.numbers("rating")[result.rows.labelled])) == 1
    most_common = result.defined("baseline_majority")
    return most_common is not None and round(most_common.value, 12) == 1


def share_left_out(result: CellResult) -> float:
    """Return the share of a cell's labelled rows that its headline metric leaves out."""
    return _share_left_out(result.rows, result.cell.family)


def _share_left_out(rows: JudgmentFrame, family: str) -> float:
    return rows.sample.share(~_counted(rows, FAMILIES[family].headline), rows.labelled)


def round_lost(result: CellResult, metric: str) -> float:
    """Return the round in which a judge lost a race on this metric, or else infinity."""
    race, was_dropped = result.cell.race, result.cell.was_dropped
    return race.round if race and was_dropped and metric == result.family.headline else np.inf


def is_beaten(result: CellResult, rivals: Sequence[CellResult], metric: str) -> bool:
    """Return whether any of the rivals is significantly better than this cell.

    A judge that lost a race is beaten by those that were never dropped.
    """
    keys = {rival.cell.key for rival in rivals}
    if round_lost(result, metric) < np.inf and not all(one.cell.was_dropped for one in rivals):
        return True
    return any(
        test.metric == metric and test.other in keys and test.adjusted.high < 0
        for test in result.comparisons
    )


def growth_to_confirm(lead: ComparisonRow) -> float | None:
    """Return about how many times the items at hand it would take to show that a lead is real.

    So many items give the test 80% power, if the true lead equals the observed one. Return None if
    there is no lead, or one so small that the number would be impractical.
    """
    if lead.estimate.value <= 0:
        return None
    standard_error = lead.estimate.half_width / ndtri(1 - LEVEL / 2)
    needed = lead.adjusted.half_width + ndtri(_POWER) * standard_error
    growth = max(float(needed / lead.estimate.value) ** 2, 1.1)
    return growth if growth <= _MOST_TIMES_THE_ITEMS else None


def cost_frontier(costs: Mapping[CellResult, float]) -> list[CellResult]:
    """Return the Pareto frontier of quality and cost: the cells cheaper than every better cell.

    `costs` maps each cell to its cost, and must be ordered from the best cell to the worst.
    """
    frontier: list[CellResult] = []
    for result, cost in costs.items():
        if not frontier or cost < costs[frontier[-1]]:
            frontier.append(result)
    return frontier


def _counted(rows: JudgmentFrame, metric: str) -> Mask:
    """Return a mask of the rows whose status lets them count in a metric."""
    return rows.parsed if metric == "pearson" else rows.kept


def _values_on_shared_items(results: Sequence[CellResult], metric: str) -> dict[CellResult, float]:
    """Return each cell's value of a metric on the items, or candidate sets, that count in all.

    If that is undefined for some cell, each cell's value on its own items is returned instead.
    """
    if metric == SYSTEM_KENDALL:
        return {one: one.system_order.merit for one in results if one.system_order}
    own = {result: found.value for result in results if (found := result.defined(metric))}
    unit = "candidate_set" if metric == "recovery" else "id"
    lacking = {
        id for one in results for id in one.rows.text(unit)[~_counted(one.rows, metric)].tolist()
    }
    if not lacking or len(results) < 2:
        return own
    shared = dict.fromkeys(results, np.nan)
    for result in results:
        rows = result.rows.only(~np.isin(result.rows.text(unit), list(lacking)))
        if statistic := result.family.statistics_with(metric, rows).get(metric):
            with np.errstate(divide="ignore", invalid="ignore"):
                [shared[result]] = statistic.compute(np.ones((1, len(rows.sample.names))))
    return shared if np.isfinite(list(shared.values())).all() else own


def _highest_first(values: Mapping[CellResult, float]) -> list[CellResult]:
    """Return the cells in order of their values.

    Equal values are ordered by a hash of the judges' outputs, so that renaming or reordering the
    judges changes nothing. Names decide only between judges whose outputs are the same.
    """
    rounded = {result: round(value, 12) for result, value in values.items()}
    counts = Counter(rounded.values())

    def place(result: CellResult) -> tuple[float, str, str]:
        columns = ("verdict", "score") if counts[rounded[result]] > 1 else ()
        outputs = digest([result.rows.table[name].to_pylist() for name in columns])
        return -rounded[result], outputs, result.cell.name

    return sorted(values, key=place)
