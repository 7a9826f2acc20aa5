"""This module puts a decision into words: what to do, why, and what to do next.

Every output shows these same words. They must make sense to a reader who has seen no manual.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from evalcluster.analysis.checks import TrustCheck
from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.decision import (
    Decision,
    Finding,
    Purpose,
    Recommendation,
    Rival,
    most_versatile,
)
from evalcluster.analysis.left_out import MOST_LEFT_OUT
from evalcluster.analysis.ranking import Exclusion, share_left_out
from evalcluster.analysis.results import CellResult, ComparisonRow, on_same_items
from evalcluster.reporting.checks import (
    describe_baseline,
    describe_check,
    describe_remedy,
    describe_score,
    name_fault,
)
from evalcluster.reporting.formatting import (
    JudgeDisplayName,
    display_names,
    for_sentence,
    join_names,
)
from evalcluster.reporting.next_step import NextStep, RunLocation, next_step
from evalcluster.reporting.thresholds import describe_scores

RECOMMENDATION_LABELS = {
    Recommendation.USE: "use",
    Recommendation.USE_WITH_CARE: "use with care",
    Recommendation.UNDECIDED: "undecided",
    Recommendation.USE_NONE: "use none",
}
_JOBS = {
    "pairwise": "compare pairs of responses",
    "ratings": "score responses",
    "pass_fail": "pass or fail responses",
    "self_eval": "check its own answers",
}
#: A reader is told if one of these faults was not ruled out in the judge that is to be used.
_RISKS = {
    "position": "favours the first or the second response",
    "length": "is swayed by length",
    "slices": "is much weaker on some kinds of item",
    "probes": "can be fooled by filler text and hidden instructions",
}
_MOST_LISTED = 4
_STRONG_RULE = 0.7


@dataclass(frozen=True, kw_only=True)
class DecisionText:
    """A decision text holds one decision, in the words that every output shows."""

    decision: Decision
    #: The job is a phrase such as "compare pairs of responses".
    job: str
    heading: str
    #: The reasons lead to the decision. The notes say what else a careful reader should know.
    reasons: list[str]
    notes: list[str]
    next_step: NextStep
    names: dict[CellResult, JudgeDisplayName]

    @property
    def question(self) -> str:
        return f"Which judge should {self.job}?"

    @property
    def reason(self) -> str:
        """Return the whole explanation as one text, which ends by introducing the next command."""
        return " ".join([self.heading, *self.reasons, *self.notes, self.next_step.advice])


class SweepSummary(NamedTuple):
    """A sweep summary says in a heading and a paragraph how the judges did across benchmarks."""

    heading: str
    detail: str


def describe_decisions(decisions: Sequence[Decision], run: RunLocation) -> Iterator[DecisionText]:
    """Yield each decision in words. If a benchmark has several, each heading names its purpose."""
    counts = Counter(decision.benchmark for decision in decisions)
    for decision in decisions:
        writer, job = _DecisionWriter(decision), _JOBS[decision.cells[0].cell.family]
        if decision.purpose is Purpose.BEST_OF_N:
            job = "pick the best of several responses"
        yield DecisionText(
            decision=decision,
            job=job,
            heading=writer.heading(f" to {job}" if counts[decision.benchmark] > 1 else ""),
            reasons=list(writer.reasons()),
            notes=[*writer.notes(), *describe_scores(decision, writer.names)],
            next_step=next_step(decision, run),
            names=writer.names,
        )


def describe_sweep(decisions: Sequence[Decision]) -> SweepSummary | None:
    """Return one summary of the decisions on several benchmarks, or None if there is only one."""
    counts = Counter(one.recommendation for one in decisions if one.purpose is Purpose.JUDGE)
    total, (judges, suited) = counts.total(), most_versatile(decisions)
    if total < 2:
        return None
    names = join_names([str(JudgeDisplayName.of(one, False)) for one in judges] or [""], 3)
    verb, sentences = "is" if len(judges) == 1 else "are each", []
    if suited == total:
        heading = f"{names} {verb} a best choice on all {total} benchmarks."
    elif suited:
        heading = f"No one judge is a best choice on all {total} benchmarks."
        sentences.append(f"{names} {verb} a best choice on {suited} of them, which is the most.")
    else:
        heading = f"No judge can be recommended on any of the {total} benchmarks."
    if suited:
        sentences.append("A best choice beats every simple rule, and no judge is shown to beat it.")
    outcomes = {
        Recommendation.USE_WITH_CARE: "the chosen judge needs care",
        Recommendation.UNDECIDED: "the data cannot decide yet",
        Recommendation.USE_NONE: "no judge is of use",
    }
    clauses = [f"on {counts[kind]}, {text}" for kind, text in outcomes.items() if counts[kind]]
    if clauses:
        sentences.append(f"Of the {total} benchmarks, {'; '.join(clauses)}.")
    return SweepSummary(heading, " ".join(sentences))


def describe_exclusion(result: CellResult, name: JudgeDisplayName, reason: Exclusion) -> str:
    """Return a sentence that says why a judge is not a candidate. It quotes no error message."""
    verdicts = result.rows.parsed[result.rows.labelled]
    because = {
        Exclusion.FAILED: "its run failed",
        Exclusion.FEW_VERDICTS: (
            f"it has a verdict on only {verdicts.sum():,} of {len(verdicts):,} labelled rows"
        ),
        Exclusion.ROWS_LEFT_OUT: (
            f"its score leaves out {share_left_out(result):.1%} of the labelled rows, which may be "
            f"the hardest. At most {MOST_LEFT_OUT:.0%} may be left out"
        ),
        Exclusion.SAME_LABELS: (
            "it saw the better response in the same place every time"
            if result.cell.family == "pairwise"
            else "every response that it judged has the same label"
        ),
        Exclusion.NO_SCORE: "its outputs or the labels vary too little to be compared",
    }
    return f"{name} is not a candidate, because {because[reason]}."


def _describe_useless_labels(cells: Sequence[CellResult]) -> str:
    if not any(one.rows.labelled.any() for one in cells):
        return "No row has a label to compare with."
    if cells[0].cell.family == "pairwise":
        return "The better response is in the same place in every pair, which a judge could guess."
    return "Every label is the same, so always giving that label would be right."


class _DecisionWriter:
    """A decision writer writes the heading, the reasons and the notes of one decision."""

    def __init__(self, decision: Decision) -> None:
        self._decision = decision
        self.names = display_names(decision.cells)

    def heading(self, purpose: str) -> str:
        """Return the decision in one sentence. `purpose` is "", or words such as " to score"."""
        decision, names = self._decision, self.names
        only = names[decision.cells[0]] if len(decision.cells) == 1 else None
        if decision.chosen and decision.is_positive:
            care = ", with care" if decision.recommendation is Recommendation.USE_WITH_CARE else ""
            return f"Use {names[decision.chosen]}{purpose}{care}."
        match decision.finding:
            case Finding.ALL_USELESS | Finding.BOUNDS_UNMET:
                return f"{f'Do not use {only}' if only else 'Use none of these judges'}{purpose}."
            case Finding.SEVERAL_BEST:
                return (
                    f"Undecided: it is too close to call between {self._list(decision.finalists)}."
                )
            case Finding.NONE_PROVEN if only:
                return f"Undecided: do not rely on {only} yet."
            case Finding.NONE_PROVEN:
                return "Undecided: do not rely on any of these judges yet."
            case Finding.LABELS_SAY_NOTHING:
                return "Undecided: this data cannot show whether a judge is any good."
            case _ if only:
                return f"Undecided: {only} could not be measured."
            case _:
                return "Undecided: some of the judges could not be measured."

    def reasons(self) -> Iterator[str]:
        decision, subject = self._decision, self._decision.subject
        if decision.finding is Finding.LABELS_SAY_NOTHING:
            yield _describe_useless_labels(decision.cells)
            return
        if subject:
            yield " ".join(self._quality(subject))
        if subject and decision.contenders:
            yield from self._rivals(subject)
            yield from self._cautions(subject)
            return
        if decision.finding is Finding.NONE_PROVEN:
            yield self._doubt()
        elif decision.finding is Finding.BOUNDS_UNMET:
            yield "But no judge of any use is shown to meet the bounds of your gate."
        elif decision.excluded_leader:
            yield f"But {self.names[decision.excluded_leader]} does better on the rows that it has."
        yield from islice(self._missing_verdicts(), _MOST_LISTED)
        yield from self._exclusions()

    def _missing_verdicts(self) -> Iterator[str]:
        """Yield a sentence on each candidate that would do well, but for its missing verdicts."""
        decision = self._decision
        for result in decision.ranking.cells if decision.ranking else ():
            if (baseline := decision.baseline(result)) and baseline.lacks_verdicts:
                coverage = self._describe(self._checks(result, "coverage")[0], result)
                yield f"{coverage} Its score suffers from the missing verdicts."

    def notes(self) -> Iterator[str]:
        decision, subject = self._decision, self._decision.subject
        if subject is None or decision.finding is Finding.LABELS_SAY_NOTHING:
            return
        if decision.contenders:
            yield from self._exclusions()
            yield from self._open_risks(subject)
        ranked = decision.ranking.cells if decision.ranking else []
        if not decision.chosen and decision.finding in (Finding.ALL_USELESS, Finding.NONE_PROVEN):
            yield from self._length_note(subject)
            yield from islice(chain.from_iterable(map(self._merits, decision.good_but_unproven)), 1)
        if decision.purpose is Purpose.JUDGE and not on_same_items(ranked):
            yield "Some rows are missing, so the judges are compared on the items that they share."
        if subject.cell.key.variant.gold_shown:
            yield f"{self.names[subject]} was shown the right answers, and may depend on them."

    def _quality(self, subject: CellResult) -> Iterator[str]:
        """Yield how good the judge is, and how it compares with a coin and the best simple rule."""
        decision, name = self._decision, str(self.names[subject])
        ranked = decision.ranking.cells if decision.ranking else []
        if not decision.contenders and len(ranked) > 1 and subject is ranked[0]:
            name = f"The best of them, {name},"
        yield describe_score(subject, decision.metric, name)
        yield from (self._describe(one, subject) for one in self._checks(subject, "constant"))
        baseline = decision.baseline(subject)
        if baseline is None:
            return
        score, guess = subject.defined(decision.metric), subject.defined("baseline_random")
        loses = decision.metric.endswith("accuracy") and baseline.lead.adjusted.high < 0
        if loses and score and guess and score.high < guess.value:
            yield f"{'A coin' if guess.value == 0.5 else 'Guessing'} does better."
        yield describe_baseline(baseline, subject, str(self.names[subject]))

    def _doubt(self) -> str:
        decision = self._decision
        assert decision.subject
        if decision.all_are_poor:
            return "More labels might show a small lead over that rule, but not a good judge."
        baseline = decision.baseline(decision.subject)
        if decision.good_but_unproven and baseline and baseline.baseline_value == 1:
            return "No judge can beat a rule that is right on every row."
        count = decision.subject.labelled_items
        return (
            f"With {count:,.0f} labelled item{'' if count == 1 else 's'}, it is too early to tell."
        )

    def _rivals(self, chosen: CellResult) -> Iterator[str]:
        """Yield how the chosen judge compares with the others that could have been chosen."""
        decision = self._decision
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
            yield " ".join(self._close_call(chosen, rival))
        elif following and lead and lead.adjusted.low > 0:
            name = self.names[following]
            yield f"It beats the next judge, {name}, by {self._size(chosen, lead)}."
        elif following and not decision.narrowed_by_bounds:
            yield "No other judge is shown both to beat that rule and to keep up with this one."

    def _close_call(self, chosen: CellResult, rival: Rival) -> Iterator[str]:
        decision, name, other = self._decision, self.names[chosen], self.names[rival.result]
        others = [one for one in decision.contenders if one is not chosen]
        yield (
            f"It cannot be told apart from {self._list(others, 'or')}: its difference from "
            f"{other} is {self._size(chosen, rival.lead)}."
        )
        for one in [one for one in others if decision.problems(one)][:_MOST_LISTED]:
            problems = (x for x in decision.checks[one] if x.state is CheckState.PROBLEM)
            verb = "has" if one in decision.shortlist else "is passed over for"
            yield f"{self.names[one]} {verb} a problem ({', '.join(map(name_fault, problems))})."
        avoided = {check for one in others for check in decision.problems(one)}
        if any(decision.state(chosen, check) is CheckState.TOO_LITTLE_DATA for check in avoided):
            yield f"There is too little data to tell whether {name} has that problem too."
        if (costs := decision.costs) and len(decision.finalists) < len(decision.shortlist):
            dearest = max(costs.amounts, key=costs.amounts.__getitem__)
            share = costs.amounts[chosen] / costs.amounts[dearest]
            word, noun = ("cheaper", "cost") if costs.metric == "cost" else ("faster", "time")
            saving = f"at {share:.0%} of the {noun} of {self.names[dearest]}"
            yield f"{name} is chosen as the {word}, {saving}."
        if not decision.may_lose_much(others):
            margin = for_sentence(
                -rival.lead.adjusted.low, chosen.unit(decision.metric).of_difference
            )
            yield f"At worst {name} is {margin} behind, which is too little to matter."
        elif decision.is_positive:
            yield f"Take care: with more labels, {other} could still prove the more accurate."
        if decision.costs is None and decision.shortlist[1:]:
            yield "Their costs are not known here: other things being equal, take the cheaper."

    def _cautions(self, chosen: CellResult) -> Iterator[str]:
        for check in self._decision.cautions:
            remedy = describe_remedy(check) if check.state is CheckState.PROBLEM else ""
            yield f"Take care. {self._describe(check, chosen)} {remedy}".rstrip()

    def _describe(self, check: TrustCheck, result: CellResult) -> str:
        """Return a check's sentences with the judge's name in them, since others are named too."""
        return re.sub(
            "[Tt]he judge", lambda _: str(self.names[result]), describe_check(check, result)
        )

    def _open_risks(self, chosen: CellResult) -> Iterator[str]:
        yield from (
            self._describe(check, chosen)
            for check in self._checks(chosen, "replaces_rater")
            if check.state in (CheckState.NO_PROBLEM_FOUND, CheckState.TOO_LITTLE_DATA)
        )
        risks = [
            _RISKS[check.name]
            for check in self._checks(chosen, *_RISKS)
            if check.state is CheckState.TOO_LITTLE_DATA
            or (check.state is CheckState.NOT_MEASURED and check.name != "slices")
        ]
        if risks:
            listed = join_names(risks, conjunction="or")
            yield f"This run cannot tell whether {self.names[chosen]} {listed}."

    def _merits(self, subject: CellResult) -> Iterator[str]:
        """Yield what a judge does well although a simple rule keeps up with it, if anything."""
        baseline, name = self._decision.baseline(subject), self.names[subject]
        agreement = self._checks(subject, "agreement")
        if baseline is None:
            return
        if baseline.baseline.name == "baseline_majority":
            detail = self._describe(agreement[0], subject)
            yield f"One label is rare here, so {name} may still help to flag rows. {detail}"
        elif baseline.is_by_length:
            yield (
                f"If length says less in your real data, {name} may still be of use: measure it on "
                "such data."
            )

    def _length_note(self, subject: CellResult) -> Iterator[str]:
        baseline = self._decision.baseline(subject)
        if baseline and baseline.is_by_length and baseline.baseline_value > _STRONG_RULE:
            yield "Length alone says much about the labels here. Check that you intended that."

    def _exclusions(self) -> Iterator[str]:
        excluded = sorted(self._decision.excluded.items(), key=lambda pair: pair[0].cell.name)
        for result, reason in excluded[:_MOST_LISTED]:
            constant = self._checks(result, "constant")
            if constant and reason is Exclusion.NO_SCORE:
                yield f"{self.names[result]} gives the same score whatever the label."
            else:
                yield describe_exclusion(result, self.names[result], reason)
        if rest := [str(self.names[result]) for result, _ in excluded[_MOST_LISTED:]]:
            yield f"Nor is {join_names(rest, _MOST_LISTED, 'or')} a candidate."

    def _checks(self, result: CellResult, *names: str) -> list[TrustCheck]:
        return [check for check in self._decision.checks[result] if check.name in names]

    def _list(self, results: Sequence[CellResult], conjunction: str = "and") -> str:
        return join_names([str(self.names[one]) for one in results], _MOST_LISTED, conjunction)

    def _size(self, chosen: CellResult, lead: ComparisonRow) -> str:
        return for_sentence(lead.adjusted, chosen.unit(self._decision.metric).of_difference)
