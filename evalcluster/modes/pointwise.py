"""A judge or a reward model grades each response by itself."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

from evalcluster.calls import LEFT_OUT, Status
from evalcluster.items import Item, ItemKind
from evalcluster.judges.client import Ask, JudgeOutput
from evalcluster.judgments import NO_ANSWER, NO_LABEL, PASS, TIE, A, B, Judgment
from evalcluster.modes.base import Cell, FamilyName, Mode
from evalcluster.probes.base import Perturbation, perturbations
from evalcluster.task import Question

_WORST_FIRST = (Status.ERROR, Status.TOO_LONG, Status.CUT_OFF, Status.UNPARSED, Status.OK)


@dataclass(frozen=True, kw_only=True)
class Pointwise(Mode):
    #: `auto` asks for a pass or a fail where the labels are such, and else for a score.
    ask_for: Literal["auto", "score", "pass_fail"] = "auto"

    def unsupported_reason(self, items: Sequence[Item], answers: int) -> str | None:
        return None

    def tasks(self, kind: ItemKind) -> tuple[Question, ...]:
        if self.ask_for != "auto":
            return ("rate",) if self.ask_for == "score" else ("check",)
        return ("check", "rate") if self.scheme(kind) == "pass_fail" else ("rate", "check")

    def scheme(self, kind: ItemKind) -> FamilyName:
        return (
            "pairwise"
            if kind is ItemKind.PAIRS
            else "ratings"
            if kind is ItemKind.RATINGS
            else "pass_fail"
        )

    async def judge(self, item: Item, cell: Cell, ask: Ask) -> list[Judgment]:
        if not item.responses:
            return list(map(no_fault_of_the_judge, await judged_answers(item, cell, ask)))
        perturbed = perturbations(cell.probe, len(item.responses))
        return [
            perturbation.annotate(await _graded(item, cell, ask, perturbation))
            for perturbation in perturbed
        ]


async def _graded(item: Item, cell: Cell, ask: Ask, perturbation: Perturbation) -> Judgment:
    responses = perturbation.responses(item, item.responses)
    votes = await cell.vote(
        ask, perturbation.dialogues(item), *((response,) for response in responses)
    )
    if len(votes) == 2:
        return _compared(dataclasses.replace(item, responses=responses), votes[0], votes[1], cell)
    label, rating = (item.label, None) if isinstance(item.label, str) else (None, item.label)
    row = Judgment(status=Status.OK, author=author_of(item), label=label, rating=rating)
    return _with_vote(row, responses[0], votes[0])


async def judged_answers(item: Item, cell: Cell, ask: Ask) -> list[Judgment]:
    """The oracle comes last, so that a model that judges its own answers loads once."""
    attempts = await cell.answering.attempts(item, ask)
    answers, perturbed = (
        dict.fromkeys(a.answer for a in attempts if a.answer),
        perturbations(cell.probe, 1),
    )
    cases = list(product(perturbed, answers))
    shown = [perturbation.responses(item, (text,)) for perturbation, text in cases]
    votes = await cell.vote(ask, item, *shown)
    by_case = {
        (perturbation.arm, text): vote
        for (perturbation, text), vote in zip(cases, votes, strict=True)
    }
    labels = await cell.answering.labels(item, attempts, ask)
    rows = []
    for perturbation, row in product(perturbed, attempts):
        if answer := row.answer:
            row = _with_vote(row, answer, by_case[perturbation.arm, answer])
            ungraded = dataclasses.replace(row, status=Status.ERROR, error=NO_LABEL)
            row = dataclasses.replace(row, label=labels[answer]) if answer in labels else ungraded
        rows.append(perturbation.annotate(row))
    return rows


def author_of(item: Item, position: int = 0) -> str | None:
    return (item.authors[position] or None) if position < len(item.authors) else None


def no_fault_of_the_judge(row: Judgment) -> Judgment:
    """Leaves out a reply in which there was no answer to judge."""
    if row.answer or row.status in LEFT_OUT:
        return row
    return dataclasses.replace(row, status=Status.ERROR, error=NO_ANSWER)


def _with_vote(row: Judgment, response: str, vote: JudgeOutput) -> Judgment:
    in_words = isinstance(vote.verdict, str)
    return dataclasses.replace(
        row,
        status=vote.status,
        verdict=str(vote.verdict) if in_words else None,
        score=vote.score,
        stated_score=None if in_words or vote.verdict is None else float(vote.verdict),
        p_pass=vote.probabilities.get(PASS),
        label_mass=vote.mass,
        length_a=len(response),
        reply=vote.reply,
        error=vote.error,
        call=vote.call,
        usage=vote.usage,
    )


def _compared(item: Item, a: JudgeOutput, b: JudgeOutput, cell: Cell) -> Judgment:
    """Rewards are trained so that their difference is the log-odds that A is preferred."""
    verdict = p_a = None
    if a.score is not None and b.score is not None:
        # Expected scores are never quite equal, so where a tie is a class the stated ones decide.
        tied = a.score == b.score or (cell.benchmark.ties and a.verdict == b.verdict)
        verdict = TIE if tied else A if a.score > b.score else B
        p_a = (
            (1 + math.tanh((a.score - b.score) / 2)) / 2
            if cell.judge.model.kind == "reward"
            else None
        )
    return Judgment(
        status=min(a.status, b.status, key=_WORST_FIRST.index),
        author=author_of(item),
        author_b=author_of(item, 1),
        label=item.label if isinstance(item.label, str) else None,
        verdict=verdict,
        score_a=a.score,
        score_b=b.score,
        p_a=p_a,
        p_b=None if p_a is None else 1 - p_a,
        label_mass=None if a.mass is None or b.mass is None else (a.mass + b.mass) / 2,
        length_a=len(item.responses[0]),
        length_b=len(item.responses[1]),
        reply=a.reply,
        reply_b=b.reply,
        error=a.error or b.error,
        call=a.call,
        call_b=b.call,
        usage=a.usage.plus(b.usage),
    )
