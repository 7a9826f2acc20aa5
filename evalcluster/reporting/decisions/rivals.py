"""This module says how a chosen judge compares with the others that could have been chosen."""

from collections.abc import Iterator
from math import inf

from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.decision import Decision, Purpose, Rival
from evalcluster.analysis.ranking import round_lost
from evalcluster.analysis.results import CellResult, ComparisonRow
from evalcluster.reporting.checks import name_fault
from evalcluster.reporting.decisions.naming import MOST_LISTED, JudgeNames, list_judges
from evalcluster.reporting.formatting import for_sentence


def describe_rivals(decision: Decision, names: JudgeNames, chosen: CellResult) -> Iterator[str]:
    """Yield how the chosen judge compares with the others that could have been chosen."""
    if decision.narrowed_by_bounds:
        yield "A judge that scores higher was passed over, as it does not meet your bounds."
    ranked = decision.ranking.cells if decision.ranking else []
    following = next(iter(ranked[ranked.index(chosen) + 1 :]), None)
    lead = following and chosen.test_of(decision.metric, following.cell.key)
    if chosen.cell.family == "self_eval" and ranked[1:]:
        yield (
            "Each model works on its own answers, so they cannot be tested against each other. "
            "Of those that beat their simple rule, this one best tells right from wrong."
        )
    elif rival := decision.strongest_rival(decision.contenders):
        yield " ".join(_close_call(decision, names, chosen, rival))
    elif following and round_lost(following, decision.metric) < inf:
        if not chosen.cell.was_dropped:
            yield f"The judges raced on the same items, and {names[chosen]} outlasted the others."
    elif following and lead and lead.adjusted.low > 0:
        name = names[following]
        yield f"It beats the next judge, {name}, by {_size(decision, chosen, lead)}."
    elif following and decision.baseline(chosen) and not decision.narrowed_by_bounds:
        yield "No other judge is shown both to beat that rule and to keep up with this one."


def _close_call(
    decision: Decision, names: JudgeNames, chosen: CellResult, rival: Rival
) -> Iterator[str]:
    name, other = names[chosen], names[rival.result]
    others = [one for one in decision.contenders if one is not chosen]
    yield (
        f"It cannot be told apart from {list_judges(names, others, 'or')}: its difference from "
        f"{other} is {_size(decision, chosen, rival.lead)}."
    )
    own = decision.problems(chosen)
    for one in [one for one in others if decision.problems(one) - own][:MOST_LISTED]:
        problems = (x for x in decision.checks[one] if x.state is CheckState.PROBLEM)
        verb = "has" if one in decision.shortlist else "is passed over for"
        yield f"{names[one]} {verb} a problem ({', '.join(map(name_fault, problems))})."
    avoided = {check for one in others for check in decision.problems(one)}
    if any(decision.state(chosen, check) is CheckState.TOO_LITTLE_DATA for check in avoided):
        yield f"There is too little data to tell whether {name} has that problem too."
    if (costs := decision.costs) and len(decision.finalists) < len(decision.shortlist):
        dearest = max(costs.amounts, key=costs.amounts.__getitem__)
        share = costs.amounts[chosen] / costs.amounts[dearest]
        word, noun = ("cheaper", "cost") if costs.metric == "cost" else ("faster", "time")
        saving = f"at {share:.0%} of the {noun} of {names[dearest]}"
        yield f"{name} is chosen as the {word}, {saving}."
    if decision.level_margin is not None:
        margin = for_sentence(decision.level_margin, chosen.unit(decision.metric).of_difference)
        yield f"The race shows that they are within your margin of each other, {margin}."
    elif not decision.may_lose_much(others):
        margin = for_sentence(-rival.lead.adjusted.low, chosen.unit(decision.metric).of_difference)
        yield f"At worst {name} is {margin} behind, which is too little to matter."
    elif decision.is_positive:
        yield f"Take care: with more labels, {other} could still prove the better."
    if decision.costs is None and decision.shortlist[1:]:
        yield "Their costs are not known here: other things being equal, take the cheaper."


def _size(decision: Decision, chosen: CellResult, lead: ComparisonRow) -> str:
    size = for_sentence(lead.adjusted, chosen.unit(decision.metric).of_difference)
    is_on_order = decision.purpose is Purpose.RANK_SYSTEMS
    return f"{size} on the scale of agreement, from -1 to 1" if is_on_order else size
