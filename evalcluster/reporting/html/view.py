"""One benchmark's results, as the parts of the page look at them."""

from dataclasses import dataclass
from functools import cached_property

from evalcluster.analysis.ranking import Ranking, rank
from evalcluster.analysis.results import BenchmarkResult, CellResult
from evalcluster.reporting.terminal.tables import JudgeName
from evalcluster.store.records import CellRecord

HEADLINES = {
    "accuracy": "accuracy",
    "pearson": "correlation with the labels",
    "evaluation_accuracy": "accuracy on its own answers",
    "generation_accuracy": "share of right answers",
}
_SCHEMES = {
    "pairwise": "pairs",
    "ratings": "ratings",
    "pass_fail": "pass or fail",
    "self_eval": "own answers",
    "answers": "answers",
}


@dataclass(frozen=True, eq=False)
class BenchmarkView:
    section: BenchmarkResult
    #: Its place on the page, from 1.
    number: int
    #: Whether its benchmark has other sections too.
    one_of_several: bool

    @property
    def cell(self) -> CellRecord:
        """Any one of them, for what they share."""
        return self.section.cells[0].cell

    @property
    def title(self) -> str:
        return self.cell.key.benchmark + f" ({_SCHEMES[self.cell.family]})" * self.one_of_several

    @cached_property
    def ranking(self) -> Ranking | None:
        return rank(self.section.cells)

    @cached_property
    def ranked(self) -> list[CellResult]:
        """The cells that have a headline figure, from the highest down."""
        found = self.ranking
        return [found.best, *(rival.outcome for rival in found.rivals)] if found else []

    @cached_property
    def finished(self) -> list[CellResult]:
        """Those, and then the others that did not fail."""
        return list(
            dict.fromkeys([*self.ranked, *(o for o in self.section.cells if not o.failure)])
        )

    def name(self, outcome: CellResult) -> JudgeName:
        """With its mode only where the model has several."""
        model, cells = outcome.cell.key.model, self.section.cells
        modes = {o.cell.key.mode for o in cells if o.cell.key.model == model}
        return JudgeName.of(outcome, with_mode=len(modes) > 1)

    def label(self, outcome: CellResult) -> str:
        """For a chart, with its details on lines of their own."""
        model, details = self.name(outcome)
        return "\n".join([model, *details])
