"""Which judge is best on a benchmark, in plain words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalcluster.analysis.ranking import Ranking, RunnerUp
from evalcluster.analysis.results import CellResult, on_same_items
from evalcluster.reporting.checks import TrustCheck, listed
from evalcluster.reporting.html.view import HEADLINES, BenchmarkView
from evalcluster.reporting.terminal.tables import points

# Past this many times the items at hand, a count would only say that the lead is next to nothing.
_OUT_OF_REACH = 100
_NEGLIGIBLE = 0.02


class BenchmarkConclusion(NamedTuple):
    verdict: str
    #: For the overview.
    brief: str
    reasons: list[str]


def answer(view: BenchmarkView, checked: Sequence[TrustCheck]) -> BenchmarkConclusion:
    """`checked` are the checks of its highest judge."""
    ranked = view.ranking
    if ranked is None:
        why = (
            "Every cell failed."
            if not view.finished
            else "That takes labels, and verdicts or scores that vary."
        )
        return BenchmarkConclusion("No judge can be ranked.", "no ranking", [why])
    name, best = view.name(ranked.best), ranked.best
    score = f"{HEADLINES[ranked.metric]} is {points(best.headline)}"
    if not ranked.rivals:
        alone = len(view.section.cells) == 1
        verdict, brief, reasons = (
            f"{name} is the only judge {'here' if alone else 'with a score'}.",
            "the only judge",
            [f"Its {score}."],
        )
    elif not ranked.level:
        nearest, lead = ranked.nearest
        verdict, brief = f"{name} is the best judge.", "clear winner"
        reasons = [
            f"Its {score}. On the same items it leads the next, {view.name(nearest)}, "
            f"by {points(lead)} points."
        ]
    else:
        verdict, brief = (
            "No judge is clearly the best.",
            f"level with {len(ranked.level)} other{'s' * (len(ranked.level) > 1)}",
        )
        reasons = [f"{name} is highest: its {score}.", *_undecided(view, ranked)]
        reasons[:2] = [" ".join(reasons[:2])]
    if not on_same_items(view.ranked):
        reasons.append("Some judges lack some items, so their own scores are on different ones.")
    reasons += [check.detail for check in checked if check.topic == "Baseline"]
    return BenchmarkConclusion(verdict, brief, [*reasons, *_raters(best), *_own_answers(best)])


def more_items(ranked: Ranking, rival: RunnerUp) -> str:
    """Empty where no number would do."""
    more = ranked.more_items(rival)
    if more is None or rival.lead is None or more > _OUT_OF_REACH * rival.lead["n"]:
        return ""
    return _roughly(more)


def _roughly(count: float) -> str:
    return f"{max(float(f'{count:.2g}'), 1):,.0f}"


def _undecided(view: BenchmarkView, ranked: Ranking) -> Iterator[str]:
    level, beaten = ranked.level, len(ranked.rivals) - len(ranked.level)
    others = f" It does beat the other {beaten if beaten > 1 else 'one'}." if beaten else ""
    names = listed([str(view.name(rival.outcome)) for rival in level])
    yield f"It cannot be told apart from {names}.{others}"
    nearest = ranked.nearest
    if nearest.lead is not None:
        lead = f"Its lead over {view.name(nearest.outcome)} is {points(nearest.lead)} points"
        by_luck = f", which may be luck among {len(ranked.rivals) + 1} judges"
        lead += by_luck * (nearest.lead["low"] > 0 and len(ranked.rivals) > 1) + "."
        if more := more_items(ranked, nearest):
            yield f"{lead} If that is real, about {more} more labelled items would settle it."
        elif (reach := (nearest.lead["high"] - nearest.lead["low"]) / 2) > _NEGLIGIBLE:
            more = _roughly(nearest.lead["n"] * ((reach / _NEGLIGIBLE) ** 2 - 1))
            yield f"{lead} About {more} more labelled items would pin that down to 2 points."
        else:
            yield f"{lead} That is too close to matter, so choose by cost."


def _raters(best: CellResult) -> Iterator[str]:
    figures = best.figures()
    for metric, verb in {"rater_agreement": "agree", "rater_pearson": "correlate"}.items():
        if (judge := figures.get(f"judge_{metric}")) and judge["value"] is not None:
            yield (
                f"The raters {verb} with each other at {points(figures[metric])}, "
                f"and with this judge at {points(judge)}."
            )


def _own_answers(best: CellResult) -> Iterator[str]:
    figures = best.figures()
    if best.cell.family == "self_eval":
        rates = {
            "generation_accuracy": "answers {} rightly",
            "over_acceptance": "accepts {} of its wrong answers",
            "over_rejection": "rejects {} of its right ones",
        }
        said = [w.format(points(figures[m])) for m, w in rates.items() if figures[m]["n"]]
        yield (
            "Each model judges its own answers, so one that is mostly wrong does well by "
            f"rejecting them all. Of every 100, this one {listed(said)}."
        )
