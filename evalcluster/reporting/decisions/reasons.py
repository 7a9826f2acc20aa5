"""This module writes a decision's heading, and the reasons that lead to it."""

from collections.abc import Iterator, Sequence
from itertools import islice

from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.decision import Decision, Finding, Purpose, Recommendation
from evalcluster.analysis.results import CellResult
from evalcluster.reporting.checks import describe_baseline, describe_remedy, describe_score
from evalcluster.reporting.decisions.exclusions import describe_exclusions
from evalcluster.reporting.decisions.naming import (
    MOST_LISTED,
    JudgeNames,
    describe_by_name,
    list_judges,
)
from evalcluster.reporting.decisions.rivals import describe_rivals
from evalcluster.reporting.systems.order import describe_kendall

_BOUNDS_UNMET = "But no judge of any use is shown to meet the bounds of your gate."


def describe_heading(decision: Decision, names: JudgeNames, purpose: str) -> str:
    """Return the decision in one sentence. `purpose` is "", or words such as " to score"."""
    only = names[decision.cells[0]] if len(decision.cells) == 1 else None
    if decision.chosen and decision.is_positive:
        care = ", with care" if decision.recommendation is Recommendation.USE_WITH_CARE else ""
        return f"Use {names[decision.chosen]}{purpose}{care}."
    match decision.finding:
        case Finding.ALL_USELESS | Finding.BOUNDS_UNMET:
            return f"{f'Do not use {only}' if only else 'Use none of these judges'}{purpose}."
        case Finding.SEVERAL_BEST:
            finalists = list_judges(names, decision.finalists)
            return f"Undecided: it is too close to call between {finalists}."
        case Finding.NONE_PROVEN if decision.purpose is Purpose.RANK_SYSTEMS:
            return f"Undecided: do not rely on {only or 'any judge'} alone to rank the systems yet."
        case Finding.NONE_PROVEN if only:
            return f"Undecided: do not rely on {only} yet."
        case Finding.NONE_PROVEN:
            return "Undecided: do not rely on any of these judges yet."
        case Finding.STOPPED_TOO_EARLY:
            return "Undecided: the judges stopped too early to be held to your bounds."
        case Finding.LABELS_SAY_NOTHING:
            return "Undecided: this data cannot show whether a judge is any good."
        case _ if only:
            return f"Undecided: {only} could not be measured."
        case _:
            return "Undecided: some of the judges could not be measured."


def describe_reasons(decision: Decision, names: JudgeNames) -> Iterator[str]:
    subject = decision.subject
    if decision.finding is Finding.LABELS_SAY_NOTHING:
        yield _describe_useless_labels(decision.cells)
        return
    if subject and decision.purpose is Purpose.RANK_SYSTEMS:
        yield from _on_system_order(decision, names, subject)
        return
    if subject:
        yield " ".join(_quality(decision, names, subject))
    if subject and decision.contenders:
        yield from describe_rivals(decision, names, subject)
        yield from _cautions(decision, names, subject)
        return
    if decision.finding is Finding.NONE_PROVEN:
        yield _doubt(decision)
    elif decision.finding in (Finding.BOUNDS_UNMET, Finding.STOPPED_TOO_EARLY):
        yield _BOUNDS_UNMET
    elif decision.excluded_leader:
        yield f"But {names[decision.excluded_leader]} does better on the rows that it has."
    yield from islice(_missing_verdicts(decision, names), MOST_LISTED)
    yield from describe_exclusions(decision, names)


def _quality(decision: Decision, names: JudgeNames, subject: CellResult) -> Iterator[str]:
    """Yield how good the judge is, and how it compares with a coin and the best simple rule."""
    name = str(names[subject])
    ranked = decision.ranking.cells if decision.ranking else []
    if not decision.contenders and len(ranked) > 1 and subject is ranked[0]:
        name = f"The best of them, {name},"
    yield describe_score(subject, decision.metric, name)
    yield from (
        describe_by_name(names, one, subject) for one in decision.checks_named(subject, "constant")
    )
    baseline = decision.baseline(subject)
    if baseline is None:
        return
    score, guess = subject.defined(decision.metric), subject.defined("baseline_random")
    loses = decision.metric.endswith("accuracy") and baseline.lead.adjusted.high < 0
    if loses and score and guess and score.high < guess.value:
        yield f"{'A coin' if guess.value == 0.5 else 'Guessing'} does better."
    yield describe_baseline(baseline, subject, str(names[subject]))


def _on_system_order(decision: Decision, names: JudgeNames, subject: CellResult) -> Iterator[str]:
    """Yield how well the judge orders the systems, and which other judges get the order wrong."""
    check = decision.order_check(subject)
    assert check
    sentences = [describe_kendall(subject, str(names[subject]))]
    if check not in decision.cautions or not decision.contenders:
        sentences.append(describe_by_name(names, check, subject))
    yield " ".join(sentences)
    if decision.contenders:
        yield from describe_rivals(decision, names, subject)
        yield from _cautions(decision, names, subject)
    elif decision.finding in (Finding.BOUNDS_UNMET, Finding.STOPPED_TOO_EARLY):
        yield _BOUNDS_UNMET
    misled = (
        describe_by_name(names, other, one)
        for one in sorted(decision.cells, key=lambda one: -(one.headline or (0,))[0])
        if one is not subject and (other := decision.order_check(one))
        if other.reversed_pairs or other.unfounded_pairs
    )
    yield from islice(misled, 1)
    if not decision.contenders:
        yield from describe_exclusions(decision, names)


def _cautions(decision: Decision, names: JudgeNames, chosen: CellResult) -> Iterator[str]:
    for check in decision.cautions:
        remedy = describe_remedy(check) if check.state is CheckState.PROBLEM else ""
        yield f"Take care. {describe_by_name(names, check, chosen)} {remedy}".rstrip()


def _doubt(decision: Decision) -> str:
    assert decision.subject
    if decision.all_are_poor:
        return "More labels might show a small lead over that rule, but not a good judge."
    baseline = decision.baseline(decision.subject)
    if decision.good_but_unproven and baseline and baseline.baseline_value == 1:
        return "No judge can beat a rule that is right on every row."
    count = decision.subject.labelled_items
    return f"With {count:,.0f} labelled item{'' if count == 1 else 's'}, it is too early to tell."


def _missing_verdicts(decision: Decision, names: JudgeNames) -> Iterator[str]:
    """Yield a sentence on each candidate that would do well, but for its missing verdicts."""
    for result in decision.ranking.cells if decision.ranking else ():
        if (baseline := decision.baseline(result)) and baseline.lacks_verdicts:
            coverage = describe_by_name(names, decision.checks_named(result, "coverage")[0], result)
            yield f"{coverage} Its score suffers from the missing verdicts."


def _describe_useless_labels(cells: Sequence[CellResult]) -> str:
    if not any(one.rows.labelled.any() for one in cells):
        return "No row has a label to compare with."
    if cells[0].cell.family == "pairwise":
        return "The better response is in the same place in every pair, which a judge could guess."
    return "Every label is the same, so always giving that label would be right."
