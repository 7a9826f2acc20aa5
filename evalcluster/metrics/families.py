"""Each family of metrics, by the name that cells know it by."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from evalcluster.metrics import best_of_n, pairwise, pass_fail, ratings, self_eval, tournaments
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Statistic


class BestOfNSelector(Protocol):
    """How the best of a candidate set is picked from a family's judgments."""

    def statistics(self, rows: JudgmentFrame) -> dict[str, Statistic]: ...

    def curves(self, rows: JudgmentFrame) -> Iterator[tuple[float, dict[str, Statistic]]]: ...


class MetricFamily(NamedTuple):
    core_statistics: Callable[[JudgmentFrame], dict[str, Statistic]]
    #: The metrics on which its cells are compared.
    compared: tuple[str, ...]
    selector: BestOfNSelector | None = None

    @property
    def headline(self) -> str:
        """The metric that stands for a judge's quality."""
        return self.compared[0]

    def statistics(self, rows: JudgmentFrame) -> dict[str, Statistic]:
        return self.core_statistics(rows) | (
            self.selector.statistics(rows) if self.selector else {}
        )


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
