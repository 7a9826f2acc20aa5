"""This module says which judge was called on the unlabelled items, and why, or how to call one."""

from collections.abc import Iterator, Sequence

from evalcluster.analysis.decision import Decision, Recommendation
from evalcluster.analysis.results import CellResult
from evalcluster.config.command import PYTHON_CALL, with_setting
from evalcluster.reporting.decisions.naming import JudgeNames
from evalcluster.reporting.decisions.next_step import NextStep, RunLocation
from evalcluster.reporting.formatting import display_names, rounded_count


def describe_unlabelled(decision: Decision, results: Sequence[CellResult]) -> Iterator[str]:
    """Yield what became of a benchmark's unlabelled items, if the key `unlabelled` held any back.

    `decision` is the one that picks the winner, and `results` are all of its benchmark's judges.
    """
    held_back = next((one.cell for one in results if one.cell.unlabelled != "all"), None)
    if held_back is None:
        return
    names, chosen = display_names(results), decision.chosen
    items = f"the {held_back.unlabelled_item_count:,} unlabelled items"
    winner = next((one for one in results if one.cell.is_winner), None)
    if winner and winner.cell.unlabelled_failure:
        yield (
            f"{names[winner]} was chosen for {items}, but did not finish them, so they are left "
            "out. The same command goes on from the calls that are stored."
        )
    elif winner:
        yield f"Only {names[winner]} was called on {items}{_why(winner, decision)}."
    elif held_back.unlabelled == "none":
        yield f"No judge was called on {items}."
    elif chosen and chosen.cell.recorded:
        yield f"No judge was called on {items}, since {names[chosen]} is recorded, and has them."
    elif decision.recommendation is Recommendation.USE_NONE:
        yield f"No judge was called on {items}, since none is to be used."
    else:
        yield f"No judge was called on {items}, since none is in front."


def _why(winner: CellResult, decision: Decision) -> str:
    if winner is not decision.chosen:
        return ". It was the choice on the labelled items alone, before those results were known"
    return "" if decision.is_positive else ", since it is in front, though that is not settled"


def winner_step(decision: Decision, names: JudgeNames, run: RunLocation) -> NextStep | None:
    """Return the step that calls the chosen judge on the unlabelled items, if it lacks them."""
    chosen = decision.chosen
    if chosen is None or not chosen.cell.unjudged_item_count:
        return None
    items = f"the {chosen.cell.unjudged_item_count:,} unlabelled items"
    if chosen.cell.unlabelled_failure:
        advice = f"Run this again, so that {names[chosen]} finishes {items}."
    elif chosen.cell.unlabelled != "none" or decision.is_poor(chosen):
        return None
    elif decision.is_positive:
        advice = f"Have {names[chosen]} judge {items}. No other judge is called again."
    else:
        more = "More labels may settle this."
        if growth := decision.growth_needed:
            count = rounded_count(max(growth - 1, 0.1) * chosen.labelled_items)
            more = f"About {count:,} more labels may settle this."
        advice = f"{more} To have {names[chosen]}, which is in front, judge {items} now, run this."
    if run.command.startswith(PYTHON_CALL):
        advice += " Run it in Python."
    return NextStep(advice, with_setting(run.command, "unlabelled", "winner"))
