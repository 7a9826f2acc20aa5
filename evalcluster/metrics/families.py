"""A metric family is the set of metrics that suits one kind of judgment, such as pairs."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from evalcluster.metrics import best_of_n, pairwise, pass_fail, ratings, self_eval, tournaments
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Statistic

_BY_LENGTH = ("baseline_long", "baseline_short", "baseline_length")


class BestOfNMetrics(Protocol):
    """An implementation of this protocol computes best-of-N metrics for one way of picking.

    One picks the candidate with the highest score, and another picks the winner of a tournament of
    pairwise verdicts.
    """

    def statistics(self, rows: JudgmentFrame) -> dict[str, Statistic]: ...

    def curves(self, rows: JudgmentFrame) -> Iterator[tuple[float, dict[str, Statistic]]]: ...


class MetricFamily(NamedTuple):
    """A metric family computes the metrics of one kind of cell, and names its headline metric."""

    #: This function gives the family's metrics, except those of best of N.
    core_statistics: Callable[[JudgmentFrame], dict[str, Statistic]]
    #: The family's cells are compared with each other on these metrics. The first is the headline.
    compared: tuple[str, ...]
    selector: BestOfNMetrics | None = None

    @property
    def headline(self) -> str:
        """Return the name of the metric that sums up a judge's quality."""
        return self.compared[0]

    def statistics(self, rows: JudgmentFrame) -> dict[str, Statistic]:
        """Return the family's metrics on these rows by name, including any best-of-N metrics."""
        selector = self.selector_for(rows)
        picking = selector.statistics(rows) if selector else {}
        return _measurable(self.core_statistics(rows) | picking, rows)

    def selector_for(self, rows: JudgmentFrame) -> BestOfNMetrics | None:
        """Return the family's best-of-N metrics, unless the rows are weighted.

        They need whole sets of labelled candidates, and a set's chance of that is not known.
        """
        return None if rows.is_weighted else self.selector

    def statistics_with(self, metric: str, rows: JudgmentFrame) -> dict[str, Statistic]:
        """Return a metric that judges are ranked by, with its baselines among other metrics.

        The metric is the headline or one of best of N. The other part is not computed.
        """
        if metric == self.headline or not (selector := self.selector_for(rows)):
            return _measurable(self.core_statistics(rows), rows)
        return _measurable(selector.statistics(rows), rows)


def _measurable(statistics: dict[str, Statistic], rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the statistics, except the baselines that go by length if the data has no texts."""
    if not rows.textless:
        return statistics
    return {name: one for name, one in statistics.items() if not name.startswith(_BY_LENGTH)}


FAMILIES = {
    "pairwise": MetricFamily(pairwise.statistics, ("accuracy", "accuracy_both"), tournaments),
    "ratings": MetricFamily(ratings.statistics, ("pearson", "accuracy"), best_of_n),
    "pass_fail": MetricFamily(pass_fail.statistics, ("accuracy", "auroc"), best_of_n),
    "self_eval": MetricFamily(
        self_eval.statistics,
        ("evaluation_accuracy", "generation_accuracy", "asymmetry", "over_acceptance"),
        best_of_n,
    ),
    "answers": MetricFamily(self_eval.of_answers, ("generation_accuracy",)),
}
