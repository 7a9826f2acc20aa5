"""This module says which system is ahead, how sure that is, and whom the judges favour.

Every output shows these same words. They must make sense to a reader who has seen no manual.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalcluster.analysis.leading_system import NEGLIGIBLE_GAP, Lead, SystemStandings
from evalcluster.analysis.results import CellResult
from evalcluster.analysis.systems import LabelCoverage, Pairing, SystemComparison, SystemRank
from evalcluster.metrics.systems import MOST_UNREPRESENTED
from evalcluster.reporting.decisions.next_step import (
    NextStep,
    RunLocation,
    drawable_items,
    sheet_command,
)
from evalcluster.reporting.formatting import display_names, for_sentence, join_names, rounded_count

_MOST_LISTED = 4
#: A first sheet has at least this many rows in all, and this many for each system.
_FIRST_LABELS, _LABELS_A_SYSTEM = 200, 30
_FEWEST_MORE_LABELS = 50


class SystemRow(NamedTuple):
    """A system row gives one system's rank and figures as text, with "" for what is unknown."""

    name: str
    rank: str
    best: str
    by_labels: str
    by_judge: str


@dataclass(frozen=True, kw_only=True)
class StandingsText:
    """A standings text holds one benchmark's order of the systems, in words."""

    standings: SystemStandings
    judge: str
    heading: str
    reasons: list[str]
    notes: list[str]
    next_step: NextStep | None

    @property
    def question(self) -> str:
        return f"Which system is {'better' if len(self.standings.systems.ranks) == 2 else 'best'}?"

    @property
    def is_settled(self) -> bool:
        return self.standings.systems.is_corrected and self.standings.lead is not Lead.OPEN

    @property
    def measure(self) -> str:
        return measure_of(self.standings.systems)

    @property
    def best_heading(self) -> str:
        """Return the heading of a column of the best estimates, which says where they are from."""
        source = {
            LabelCoverage.COMPLETE: "by the labels",
            LabelCoverage.RANDOM: "corrected",
        }.get(self.standings.systems.coverage, f"by {self.judge} alone")
        return f"{self.measure}, {source}"

    @property
    def rows(self) -> list[SystemRow]:
        """Return a row for each system by rank, leaving out a figure that repeats the best one."""
        systems = self.standings.systems
        columns = (
            (systems.best.values, systems.best_unit),
            (
                {} if systems.coverage is LabelCoverage.COMPLETE else systems.by_labels.values,
                systems.label_unit,
            ),
            (systems.by_judge.values if systems.is_corrected else {}, systems.judge_unit),
        )
        return [
            SystemRow(
                name,
                describe_rank(rank),
                *(
                    for_sentence(found[name], unit) if name in found else ""
                    for found, unit in columns
                ),
            )
            for name, rank in systems.ranks.items()
        ]


def describe_standings(standings: SystemStandings, run: RunLocation) -> StandingsText:
    names = {
        one: str(name) for one, name in display_names([standings.judge, *standings.others]).items()
    }
    judge = names[standings.judge]
    return StandingsText(
        standings=standings,
        judge=judge,
        heading=_heading(standings, judge),
        reasons=[
            _figures(standings),
            " ".join(_source(standings, judge)),
            *filter(None, [" ".join(_on_judges(standings, names))]),
        ],
        notes=list(_notes(standings, judge)),
        next_step=_next_step(standings, run),
    )


def measure_of(systems: SystemComparison) -> str:
    """Return what the best estimates measure, such as "pass rate"."""
    if systems.rows.are_pairs:
        return "win rate"
    if systems.best_unit.out_of_100:
        return "pass rate"
    return "mean rating" if systems.is_corrected else "mean score"


def describe_rank(rank: SystemRank) -> str:
    if rank.value is None:
        return "unknown"
    return f"{rank.value:g}" + (f" [{rank.best}, {rank.worst}]" if rank.best < rank.worst else "")


def _heading(standings: SystemStandings, judge: str) -> str:
    leader, systems, rivals = standings.leader, standings.systems, standings.close_rivals
    is_tied = not round(next(iter(standings.gaps.values())).estimate.value, 12)
    if not systems.is_corrected:
        finding = "no system is ahead" if is_tied else f"{leader} is ahead"
        return f"Not verified: by {judge} alone, {finding}."
    if standings.lead is Lead.LEVEL:
        ending = "" if len(rivals) == len(standings.gaps) else ", and are the best"
        return f"{join_names([leader, *rivals], _MOST_LISTED)} are about equally good{ending}."
    if standings.lead is Lead.OPEN:
        return f"It is too close to call between {join_names([leader, *rivals], _MOST_LISTED)}."
    if len(standings.gaps) == 1:
        return f"{leader} is better than {next(iter(standings.gaps))}."
    labelled = " that have labels" if standings.unplaced else ""
    return f"{leader} is the best of the {len(standings.gaps) + 1} systems{labelled}."


def _figures(standings: SystemStandings) -> str:
    systems, leader = standings.systems, standings.leader
    (second, gap), unit = next(iter(standings.gaps.items())), systems.best_unit
    first, other = (for_sentence(systems.best.values[name], unit) for name in (leader, second))
    where = (
        "On the prompts that both answered, the" if gap.pairing is Pairing.SHARED_PROMPTS else "The"
    )
    doubt = "" if gap.is_surely_positive else ", which could be chance"
    return (
        f"The {measure_of(systems)} of {leader} is {first}, and that of {second} is {other}. "
        f"{where} gap is {for_sentence(gap.adjusted, unit.of_difference)}{doubt}."
    )


def _source(standings: SystemStandings, judge: str) -> Iterator[str]:
    """Yield where the figures come from, and so how far they can be trusted."""
    systems, result = standings.systems, standings.judge
    labels = f"{standings.labels:,.0f} labelled items"
    sample = f"a random sample of {labels}"
    if result.rows.is_weighted:
        sample = f"{labels}, each weighted by its chance of getting a label"
    match systems.coverage:
        case LabelCoverage.COMPLETE:
            yield "The items are labelled, so these figures are the labels' own."
        case LabelCoverage.RANDOM if systems.rows.is_sample:
            yield f"These figures come from {sample}."
        case LabelCoverage.RANDOM:
            source = f"{judge}, with its errors on each system corrected by {sample}"
            yield f"These figures come from {source}."
        case _:
            yield (
                "This order is the judge's alone. A judge can favour a worse system, and the "
                "ranges do not allow for that."
            )
    if systems.coverage is LabelCoverage.NOT_RANDOM:
        why = (
            "they are not known to be a random sample of each system's responses. If they are, add "
            "random_labels=true."
            if np.isnan(systems.rows.chance).all()
            else "a system has none of them, or has responses that had no chance of a label."
        )
        yield f"The {labels} cannot correct it, as {why}"
        first = next(iter(systems.by_labels.ranks(systems.rows.names)))
        if systems.by_labels.is_surely_ahead(first, standings.leader):
            yield f"Those labels disagree with the judge: they put {first} ahead."


def _on_judges(standings: SystemStandings, names: dict[CellResult, str]) -> Iterator[str]:
    """Yield which judges would put another system first, and whom the chosen one favours."""
    firsts: dict[str, list[str]] = {}
    for result in (standings.judge, *standings.others):
        assert result.systems
        ranks = result.systems.by_judge.ranks(result.systems.rows.names)
        first = next(iter(ranks))
        # A judge that saw only a sample might not keep a narrow lead on the other rows.
        if result.systems.rows.is_sample and ranks[first].worst > 1:
            continue
        if ranks[first].value == 1 and first not in (standings.leader, *standings.unplaced):
            firsts.setdefault(first, []).append(names[result])
    for system, judges in list(firsts.items())[:2]:
        yield f"Without labels, {join_names(judges, _MOST_LISTED)} would put {system} first."
    if favour := describe_favour(standings.systems, names[standings.judge]):
        yield f"{favour} That does not affect the order above."


def describe_favour(systems: SystemComparison, judge: str) -> str:
    """Return a sentence on the system that a judge surely favours most, or "" if there is none."""
    low, high = systems.rows.label_bounds
    favoured = {
        name: excess.adjusted
        for name, excess in systems.favour.items()
        if excess.is_surely_positive and excess.estimate.value >= NEGLIGIBLE_GAP * (high - low)
    }
    if not favoured:
        return ""
    name = max(favoured, key=lambda name: favoured[name].value)
    others = [other for other in systems.favour if other != name]
    size = for_sentence(favoured[name], systems.label_unit.of_difference)
    return (
        f"Compared with the labels, {judge} is {size} more generous to {name} than to "
        f"{others[0] if len(others) == 1 else 'the other systems'}."
    )


def _notes(standings: SystemStandings, judge: str) -> Iterator[str]:
    systems, rows = standings.systems, standings.systems.rows
    if unplaced := standings.unplaced:
        lack = "random labels" if systems.is_corrected else "verdicts"
        yield f"For lack of {lack}, the rank of {join_names(unplaced, _MOST_LISTED)} is unknown."
    if apart := [name for name, gap in standings.gaps.items() if gap.pairing is Pairing.UNPAIRED]:
        yield (
            f"{standings.leader} answered other prompts than {join_names(apart, _MOST_LISTED)}. "
            "Unless the prompts were dealt out at random, a gap may come from them."
        )
    if rows.are_pairs and len(rows.names) > 2:
        yield "A win rate counts a tie as a half, and depends on the opponents that a system met."
    if not (rows.are_verdicts or standings.judge.cell.scoring.higher_is_better):
        yield f"The scores of {judge} are reversed here, so that a higher one is better."
    missing = rows.count(np.isnan(rows.judged)) / rows.count().clip(1)
    if not systems.is_corrected and missing.max() > MOST_UNREPRESENTED:
        yield (
            f"{judge} gave no verdict on {missing.max():.0%} of the responses of "
            f"{rows.names[missing.argmax()]}. They are left out, and may be its worst."
        )


def _next_step(standings: SystemStandings, run: RunLocation) -> NextStep | None:
    """Return the step that would settle which system is best, or None if that is settled."""
    systems, result = standings.systems, standings.judge
    if not systems.is_corrected or standings.unplaced:
        wanted = max(_FIRST_LABELS, _LABELS_A_SYSTEM * len(systems.ranks))
        advice = "To verify the order, have {:,} random items labelled."
    elif standings.lead is not Lead.OPEN:
        return None
    elif (needed := standings.labels_to_settle) is not None:
        wanted = max(rounded_count(needed), _FEWEST_MORE_LABELS)
        advice = "About {:,} more labels would probably settle this, if the gap is as it seems."
    elif standings.labels_may_settle:
        wanted = max(_FIRST_LABELS, rounded_count(standings.labels))
        advice = "The gap is too uncertain to say how many labels would settle it. Get {:,} more."
    else:
        return NextStep(
            "More labels on these items would probably not settle this. Add responses to more "
            "prompts, or choose on other grounds, such as cost.",
            "",
        )
    budget = min(wanted, round(result.cell.selected_item_count - standings.labels))
    command = sheet_command(run, budget) if drawable_items(result) else ""
    return NextStep(advice.format(budget), command) if budget else None
