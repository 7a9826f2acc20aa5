"""This module writes the sentences in report.html that say which judge is best on a benchmark."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalcluster.analysis.checks import BaselineCheck, TrustCheck
from evalcluster.analysis.conclusion import NEGLIGIBLE_DIFFERENCE, ConclusionKind
from evalcluster.analysis.ranking import JudgeRanking, LowerRankedCell
from evalcluster.analysis.results import CellResult
from evalcluster.metrics.registry import METRIC_SPECS
from evalcluster.reporting.checks import describe_baseline
from evalcluster.reporting.comparisons import describe_unranked
from evalcluster.reporting.formatting import for_sentence, join_names
from evalcluster.reporting.html.view import BenchmarkReportView

_MOST_JUDGES_LISTED = 4
_SELF_EVALUATION_CLAUSES = {
    "generation_accuracy": "answers {} of the questions correctly",
    "over_acceptance": "accepts {} of its wrong answers",
    "over_rejection": "rejects {} of its right answers",
}


class ConclusionText(NamedTuple):
    """A conclusion text says in words which judge is best on a benchmark, and how sure that is.

    It opens that benchmark's section of report.html.
    """

    heading: str
    #: The summary is a few words for the table of all benchmarks.
    summary: str
    paragraphs: list[str]


def describe_conclusion(
    view: BenchmarkReportView, best_checks: Sequence[TrustCheck]
) -> ConclusionText:
    """Return the heading, summary and paragraphs that say which judge is best on a benchmark.

    `best_checks` are the top-ranked judge's checks, which supply its comparison with the baseline.
    """
    conclusion, ranking = view.conclusion, view.ranking
    unranked = [
        describe_unranked(view.name(one), share) for one, share in conclusion.unranked.items()
    ]
    if ranking is None:
        reason = "A ranking needs labels, and verdicts or scores that vary."
        if conclusion.kind is ConclusionKind.ALL_FAILED:
            reason = "Every cell failed."
        return ConclusionText("No judge can be ranked.", "no ranking", unranked or [reason])
    best = ranking.best
    heading, summary, paragraphs = _describe_ranking(view, ranking)
    paragraphs += unranked
    if not conclusion.on_same_items:
        paragraphs.append(
            "Some rows are left out, so the judges' own scores are not all on the same items. "
            "They are ranked on the items that they share."
        )
    paragraphs += [
        describe_baseline(one, best, subject=str(view.name(best)))
        for one in best_checks
        if isinstance(one, BaselineCheck)
    ]
    paragraphs += _describe_raters(best)
    if best.cell.family == "self_eval":
        paragraphs.append(_describe_self_evaluation(best))
    return ConclusionText(heading, summary, paragraphs)


def items_to_settle(ranking: JudgeRanking, runner_up: LowerRankedCell) -> str:
    """Return table text for how many more items would show that the best judge beats a runner-up.

    The text is a rounded count, "settled" if the lead is already significant, or "too close" if
    there is no lead that a practical number of items could confirm.
    """
    if runner_up.beaten:
        return "settled"
    count = ranking.items_to_confirm(runner_up)
    return "too close" if count is None else _rounded_count(count)


def _describe_ranking(view: BenchmarkReportView, ranking: JudgeRanking) -> ConclusionText:
    kind, closest = view.conclusion.kind, view.conclusion.closest
    name, unit = view.name(ranking.best), ranking.best.unit(ranking.metric)
    headline = for_sentence(view.headlines[ranking.best], unit)
    score = f"{METRIC_SPECS[ranking.metric].label} is {headline}"
    if kind is ConclusionKind.UNDECIDED:
        count = len(ranking.unbeaten)
        summary = f"not clearly ahead of {count} {'other' if count == 1 else 'others'}"
        paragraphs = [f"{name} ranks highest: its {score}. {_describe_unbeaten(view, ranking)}"]
        paragraphs += _describe_close_race(view, ranking)
        return ConclusionText("No judge is clearly the best.", summary, paragraphs)
    if kind is ConclusionKind.CLEAR_WINNER:
        assert closest
        margin = for_sentence(closest.difference, unit.of_difference)
        rival = view.name(closest.rival)
        reason = f"Its {score}. On the same items, it beats the next judge, {rival}, by {margin}."
        return ConclusionText(f"{name} is the best judge.", "clear winner", [reason])
    where = "here" if kind is ConclusionKind.ONLY_JUDGE else "that can be ranked"
    return ConclusionText(f"{name} is the only judge {where}.", "the only judge", [f"Its {score}."])


def _describe_unbeaten(view: BenchmarkReportView, ranking: JudgeRanking) -> str:
    names = [str(view.name(runner_up.result)) for runner_up in ranking.unbeaten]
    text = f"It cannot be told apart from {join_names(names, _MOST_JUDGES_LISTED, 'or')}."
    beaten = len(ranking.runners_up) - len(names)
    if beaten == 1:
        text += " It does beat the other judge."
    elif beaten:
        text += f" It does beat the other {beaten} judges."
    return text


def _describe_close_race(view: BenchmarkReportView, ranking: JudgeRanking) -> Iterator[str]:
    """Yield a paragraph on the best judge's lead over its closest rival, which is not significant.

    It says how many more items would settle the matter, or that the lead is too small to matter.
    Nothing is yielded if the two judges share no items.
    """
    closest = view.conclusion.closest
    if closest is None:
        return
    unit = ranking.best.unit(ranking.metric).of_difference
    difference = for_sentence(closest.difference, unit)
    text = f"On the same items, its score minus that of {view.name(closest.rival)} is {difference}"
    if closest.may_be_luck:
        text += f", which may be luck among {len(ranking.runners_up) + 1} judges"
    if closest.items_to_confirm is not None:
        count = _rounded_count(closest.items_to_confirm)
        yield f"{text}. If that is real, about {count} more labelled items would settle it."
    elif closest.items_to_narrow is not None:
        count = _rounded_count(closest.items_to_narrow)
        precision = for_sentence(NEGLIGIBLE_DIFFERENCE, unit)
        yield f"{text}. About {count} more labelled items would measure that to within {precision}."
    else:
        yield f"{text}. That is too close to matter, so choose by cost."


def _rounded_count(count: float) -> str:
    """Format a count to two significant digits and as at least 1, so that 1234.5 gives "1,200"."""
    return f"{max(float(f'{count:.2g}'), 1):,.0f}"


def _describe_raters(best: CellResult) -> Iterator[str]:
    for metric, verb in (("rater_agreement", "agree"), ("rater_pearson", "correlate")):
        with_judge, with_each_other = best.defined(f"judge_{metric}"), best.defined(metric)
        if with_judge is None:
            continue
        unit = best.unit(metric)
        text = f"with this judge at {for_sentence(with_judge, unit)}"
        if with_each_other:
            text = f"with each other at {for_sentence(with_each_other, unit)}, and {text}"
        yield f"The raters {verb} {text}."


def _describe_self_evaluation(best: CellResult) -> str:
    clauses = [
        clause.format(for_sentence(estimate, best.unit(metric)))
        for metric, clause in _SELF_EVALUATION_CLAUSES.items()
        if (estimate := best.defined(metric))
    ]
    return (
        "Each model judges its own answers, so a model that is mostly wrong does well by "
        f"rejecting them all. This model {join_names(clauses)}."
    )
