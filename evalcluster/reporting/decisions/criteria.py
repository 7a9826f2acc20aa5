"""This module fills the table of judges by criteria, which opens a report on several criteria."""

from collections.abc import Sequence
from typing import NamedTuple

from evalcluster.analysis.decision import Purpose, Recommendation
from evalcluster.analysis.results import CellResult
from evalcluster.metrics.registry import METRIC_SPECS
from evalcluster.reporting.decisions import DecisionText
from evalcluster.reporting.formatting import (
    describe_items,
    display_names,
    for_sentence,
    join_names,
)

_MOST_NAMED = 4
_METRIC_NOUNS = {"pearson": "correlation"}


class CriterionFigure(NamedTuple):
    """A criterion figure is one judge's result on one criterion, in a few characters."""

    text: str
    #: Whether the criterion's decision is to use this judge.
    is_chosen: bool = False


class CriterionColumn(NamedTuple):
    """A criterion column holds one criterion's decision, and a figure for each judge."""

    name: str
    metric: str
    recommendation: str
    figures: list[CriterionFigure]
    #: The first of the criterion's decisions is the one that the column shows.
    decisions: list[DecisionText]


class CriteriaTable(NamedTuple):
    """A criteria table shows how each judge did on each criterion of the user's data."""

    question: str
    heading: str
    #: The caveats name the criteria whose judge needs care, and those that have none.
    caveats: str
    judges: list[str]
    columns: list[CriterionColumn]

    def covers(self, text: DecisionText) -> bool:
        return any(text is one for column in self.columns for one in column.decisions)


def criteria_table(decisions: Sequence[DecisionText]) -> CriteriaTable | None:
    """Return the table of a run's criteria, or None if it has fewer than two."""
    main = [t for t in decisions if t.decision.criterion and t.decision.purpose is Purpose.JUDGE]
    if len(main) < 2:
        return None
    cells = [one for text in main for one in text.decision.cells]
    names = {one: str(name.unmarked) for one, name in display_names(cells).items()}
    chosen = {t.decision.criterion: t.decision.chosen for t in main if t.decision.is_positive}
    ranked = [one for text in main if text.decision.ranking for one in text.decision.ranking.cells]
    judges = list(dict.fromkeys(names[one] for one in (*chosen.values(), *ranked, *cells) if one))
    columns = []
    for text in main:
        decision = text.decision
        results = {names[one]: one for one in decision.cells}
        others = [t for t in decisions if t.decision.benchmark == decision.benchmark]
        columns.append(
            CriterionColumn(
                name=decision.criterion,
                metric=_METRIC_NOUNS.get(decision.metric) or METRIC_SPECS[decision.metric].label,
                recommendation=decision.recommendation.replace("_", " "),
                figures=[_figure(results.get(judge), text) for judge in judges],
                decisions=[text, *(other for other in others if other is not text)],
            )
        )
    cell = cells[0].cell
    where = f"{cell.key.columns['benchmark']}, {describe_items(cell)}"
    heading, *caveats = _summary({name: names[one] for name, one in chosen.items() if one}, columns)
    question = f"Which judge for each criterion? ({where})"
    return CriteriaTable(question, heading, " ".join(caveats), judges, columns)


def _figure(result: CellResult | None, text: DecisionText) -> CriterionFigure:
    decision = text.decision
    if result is None:
        return CriterionFigure("not run")
    if result.failure:
        return CriterionFigure("failed")
    if not result.rows.labelled.any():
        return CriterionFigure("no labels")
    if result in decision.excluded or not (estimate := result.defined(decision.metric)):
        return CriterionFigure("not a candidate")
    is_chosen = decision.is_positive and decision.chosen is result
    figure = for_sentence(estimate, result.unit(decision.metric))
    return CriterionFigure(f"partial: {figure}" if result.cell.race else figure, is_chosen)


def _summary(chosen: dict[str, str], columns: Sequence[CriterionColumn]) -> list[str]:
    """Return sentences that name the chosen judges, given each criterion that has one."""
    if not chosen:
        return [f"No judge can be recommended for any of the {len(columns)} criteria."]
    by_judge: dict[str, list[str]] = {}
    for criterion, judge in chosen.items():
        by_judge.setdefault(judge, []).append(criterion)
    uses = [f"{judge} for {join_names(names, _MOST_NAMED)}" for judge, names in by_judge.items()]
    sentences = [f"Use {'; '.join(uses)}."]
    outcomes = {one.name: one.decisions[0].decision.recommendation for one in columns}
    if careful := [name for name in chosen if outcomes[name] is Recommendation.USE_WITH_CARE]:
        sentences.append(f"Take care with {join_names(careful, _MOST_NAMED)}.")
    if lacking := [one.name for one in columns if one.name not in chosen]:
        sentences.append(
            f"No judge can be recommended for {join_names(lacking, _MOST_NAMED, 'or')}."
        )
    return sentences
