"""This module orders and names one benchmark's cells for the text and charts of report.html."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evalcluster.analysis.ranking import JudgeRanking, rank
from evalcluster.analysis.results import BenchmarkResult, CellResult, EstimateWithInterval
from evalcluster.reporting.decisions import DecisionText
from evalcluster.reporting.formatting import JudgeDisplayName, display_names
from evalcluster.store.records import CellRecord

_FAMILY_TITLES = {
    "pairwise": "pairs",
    "ratings": "ratings",
    "pass_fail": "pass or fail",
    "self_eval": "own answers",
    "answers": "answers",
}


@dataclass(frozen=True, eq=False)
class BenchmarkReportView:
    """A benchmark report view gives one benchmark's cells in rank order, with display names.

    The text, tables and charts of that benchmark's section of report.html are all built from it.
    """

    section: BenchmarkResult
    #: The sections of the page are numbered from 1.
    number: int
    #: This is true if the benchmark also has a section for another metric family.
    one_of_several: bool
    #: These are the benchmark's decisions, which may span several sections.
    decisions: Sequence[DecisionText] = ()

    @property
    def cell(self) -> CellRecord:
        """Return the record of this view's first cell, to stand for all of its cells.

        Use it only for what the cells have in common: the benchmark, and the kind of judgment, such
        as of pairs or of ratings.
        """
        return self.section.cells[0].cell

    @property
    def title(self) -> str:
        if self.one_of_several:
            return f"{self.cell.key.benchmark} ({_FAMILY_TITLES[self.cell.family]})"
        return self.cell.key.benchmark

    @cached_property
    def ranking(self) -> JudgeRanking | None:
        return rank(self.section.cells, self.section.cells[0].family.headline)

    @cached_property
    def headlines(self) -> dict[CellResult, EstimateWithInterval]:
        """Return each ranked cell's headline metric, with the best cell first."""
        if self.ranking is None:
            return {}
        return {result: headline for result in self.ranking.cells if (headline := result.headline)}

    @cached_property
    def ranked(self) -> list[CellResult]:
        """Return the cells whose headline metric is defined, with the best cell first."""
        return list(self.headlines)

    @cached_property
    def finished(self) -> list[CellResult]:
        """Return the cells that have no probe and did not fail, from the best to the worst.

        Cells that cannot be ranked, for low coverage or lack of a headline metric, come last.
        """
        others = (one for one in self.section.cells if one not in self.headlines)
        return [*self.ranked, *(result for result in others if not result.failure)]

    @cached_property
    def featured(self) -> list[CellResult]:
        """Return the cells that the benchmark's decisions are about, which the page puts first."""
        subjects = dict.fromkeys(text.decision.subject for text in self.decisions)
        return [one for one in subjects if one and one in self.finished] or self.finished[:1]

    def name(self, result: CellResult) -> JudgeDisplayName:
        """Return a cell's display name, made of its model, its variant and sometimes its mode."""
        return self._names[result]

    @cached_property
    def _names(self) -> dict[CellResult, JudgeDisplayName]:
        return display_names([*self.section.cells, *self.section.probed])

    def chart_labels(self, results: list[CellResult]) -> list[str]:
        """Return each cell's label for a chart, with the model's name on the first line.

        Further lines tell the cells of one model apart. They give the mode, if the model ran in
        several, and each setting of the cell's variant, such as "strategy=reason".
        """
        return ["\n".join([name.model, *name.remarks]) for name in map(self.name, results)]
