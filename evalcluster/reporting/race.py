"""This module says which judges a race stopped, when and why, and what that saved."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from evalcluster.analysis.results import CellResult
from evalcluster.cell_key import CellKey
from evalcluster.reporting.formatting import (
    JudgeDisplayName,
    display_names,
    for_sentence,
    join_names,
)

_MOST_NAMED = 6


def describe_round(dropped: Sequence[CellKey], left: Sequence[CellKey], items: int) -> str:
    """Return a line of progress about the judges that were dropped after one round."""
    names = join_names([_name(key) for key in dropped], _MOST_NAMED)
    rest = f"{len(left)} judges are" if left[1:] else f"Only {_name(left[0])} is"
    verb = "are" if dropped[1:] else "is"
    return f"{dropped[0].benchmark}: after {items:,} items, {names} {verb} dropped. {rest} left."


def describe_stop(result: CellResult) -> str:
    """Return the sentences that say when and why one judge stopped, and what that saved."""
    cell, race = result.cell, result.cell.race
    assert race
    when = f"after {cell.item_count:,} of the {cell.selected_item_count:,} items"
    unit = result.headline_unit.of_difference
    if race.rival:
        why = (
            f"The judge was dropped {when}, once another was shown to be better. It was "
            f"{for_sentence(race.rivals_lead, unit)} behind {_name(race.rival)} on those items."
        )
    elif race.outcome == "won":
        why = f"The judge stopped {when}, since it had beaten all the others."
    else:
        margin = for_sentence(race.margin, unit)
        why = f"The judge stopped {when}, since those left were within {margin} of each other."
    saved = f" That saved {_savings([result])}." if race.calls_saved else ""
    return f"{why}{saved} Its figures are partial, and their ranges are widened to allow for that."


def describe_race(results: Sequence[CellResult]) -> Iterator[str]:
    """Yield what a reader must know about the race between one benchmark's judges, if any."""
    stopped = sorted((x for x in results if x.cell.race), key=lambda one: one.cell.item_count)
    if not stopped:
        if results[0].cell.parameters.get("stop_early") and results[1:]:
            yield "No judge was stopped early."
        return
    names = {one: str(name.unmarked) for one, name in display_names(results).items()}
    sentences = []
    if dropped := [one for one in stopped if one.cell.was_dropped]:
        first, last = (f"{one.cell.item_count:,}" for one in (dropped[0], dropped[-1]))
        sentences.append(
            f"The race dropped {join_names([names[one] for one in dropped], _MOST_NAMED)}, after "
            f"{first if first == last else f'{first} to {last}'} items."
        )
    if left := [one for one in stopped if not one.cell.was_dropped]:
        sentences.append(
            f"{join_names([names[one] for one in left], _MOST_NAMED)} stopped after "
            f"{left[0].cell.item_count:,} items, which were enough to decide."
        )
    share = fmean(one.cell.item_count / one.cell.selected_item_count for one in results)
    sentences.append(f"On average a judge was scored on {share:.0%} of the items.")
    if any(one.cell.race and one.cell.race.calls_saved for one in stopped):
        sentences.append(f"That saved {_savings(stopped)}.")
    yield " ".join(sentences)
    yield (
        "The figures marked partial are from fewer items, and have wider ranges. To complete them, "
        "run again without stop_early."
    )


def _savings(results: Sequence[CellResult]) -> str:
    """Return the calls that were not made, and their cost if they were like those that were."""
    calls, dollars = 0, 0.0
    for result in results:
        if (race := result.cell.race) and race.calls_saved:
            calls += race.calls_saved
            made = {*result.rows.text("call"), *result.rows.text("call_b")} - {""}
            dollars += race.calls_saved * np.nansum(result.rows.numbers("cost")) / max(len(made), 1)
    return f"{calls:,} calls" + (f", or about ${dollars:,.2f}" if dollars >= 0.005 else "")


def _name(key: CellKey) -> str:
    return str(JudgeDisplayName.of_key(key, with_mode=False))
