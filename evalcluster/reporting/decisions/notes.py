"""This module writes a decision's notes: what else a careful reader should know."""

from collections.abc import Iterator

from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.decision import Decision, Finding, Purpose
from evalcluster.analysis.results import CellResult, on_same_items
from evalcluster.reporting.decisions.exclusions import describe_exclusions
from evalcluster.reporting.decisions.naming import JudgeNames, describe_by_name
from evalcluster.reporting.formatting import join_names

#: A reader is told if one of these faults was not ruled out in the judge that is to be used.
_RISKS = {
    "position": "favours the first or the second response",
    "length": "is swayed by length",
    "slices": "is much weaker on some kinds of item",
    "probes": "can be fooled by filler text and hidden instructions",
}
_STRONG_RULE = 0.7


def describe_notes(decision: Decision, names: JudgeNames) -> Iterator[str]:
    subject = decision.subject
    if subject is None or decision.finding is Finding.LABELS_SAY_NOTHING:
        return
    if decision.contenders:
        yield from describe_exclusions(decision, names)
        yield from _open_risks(decision, names, subject)
    ranked = decision.ranking.cells if decision.ranking else []
    if not decision.chosen and decision.finding in (Finding.ALL_USELESS, Finding.NONE_PROVEN):
        yield from _length_note(decision, subject)
        if good := decision.good_but_unproven:
            yield from _merits(decision, names, good[0])
    standing = [one for one in ranked if not one.cell.was_dropped]
    if decision.purpose is Purpose.JUDGE and not on_same_items(standing):
        yield "Some rows are missing, so the judges are compared on the items that they share."
    if subject.cell.key.variant.gold_shown:
        yield f"{names[subject]} was shown the right answers, and may depend on them."


def _open_risks(decision: Decision, names: JudgeNames, chosen: CellResult) -> Iterator[str]:
    yield from (
        describe_by_name(names, check, chosen)
        for check in decision.checks_named(chosen, "replaces_rater")
        if check.state in (CheckState.NO_PROBLEM_FOUND, CheckState.TOO_LITTLE_DATA)
    )
    risks = [
        _RISKS[check.name]
        for check in decision.checks_named(chosen, *_RISKS)
        if check.state is CheckState.TOO_LITTLE_DATA
        or (check.state is CheckState.NOT_MEASURED and check.name != "slices")
    ]
    if risks:
        listed = join_names(risks, conjunction="or")
        yield f"This run cannot tell whether {names[chosen]} {listed}."


def _merits(decision: Decision, names: JudgeNames, subject: CellResult) -> Iterator[str]:
    """Yield what a judge does well although a simple rule keeps up with it, if anything."""
    baseline, name = decision.baseline(subject), names[subject]
    agreement = decision.checks_named(subject, "agreement")
    if baseline is None:
        return
    if baseline.baseline.name == "baseline_majority":
        detail = describe_by_name(names, agreement[0], subject)
        yield f"One label is rare here, so {name} may still help to flag rows. {detail}"
    elif baseline.is_by_length:
        yield (
            f"If length says less in your real data, {name} may still be of use: measure it on "
            "such data."
        )


def _length_note(decision: Decision, subject: CellResult) -> Iterator[str]:
    baseline = decision.baseline(subject)
    if baseline and baseline.is_by_length and baseline.baseline_value > _STRONG_RULE:
        yield "Length alone says much about the labels here. Check that you intended that."
