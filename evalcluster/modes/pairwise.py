"""In mode `pairwise`, a judge chooses the better of two responses.

If a prompt has several candidate responses, the judge compares every pair of them.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations, product
from typing import Any, NamedTuple, Self

from evalcluster.calls import Status
from evalcluster.disk_list import DiskList
from evalcluster.items import CandidatePair, Item, ItemKind, candidate_sets, kind_of
from evalcluster.judges.base import Judge, JudgeOutput, ModelCaller
from evalcluster.judgments import NO_LABEL, PASS, TIE, A, B, Judgment
from evalcluster.keys import digest
from evalcluster.modes.base import EvaluationMode, JudgingSetup
from evalcluster.modes.pointwise import author_of, error_if_unanswered
from evalcluster.probes.base import AppliedProbe, applied_probes
from evalcluster.task import FamilyName, Question

#: The number of pairs grows with the square of the candidates, and this many make 496.
MOST_CANDIDATES = 32


@dataclass(frozen=True, kw_only=True)
class Pairwise(EvaluationMode):
    """This mode shows the judge two responses side by side, and asks which is better."""

    both_orders: bool = True

    def unsupported_reason(self, items: Sequence[Item], answers: int) -> str | None:
        match kind_of(items):
            case ItemKind.PAIRS:
                return None
            case ItemKind.QUESTIONS:
                most, lacking = answers, "two answers to a question: set samples or answers_from"
            case _:
                most, lacking = _most_candidates(items), "pairs, or several responses to one prompt"
        if most > MOST_CANDIDATES:
            return f"a prompt has {most:,} candidates, and it compares at most {MOST_CANDIDATES}"
        return f"it needs {lacking}" if most < 2 else None

    def questions(self, kind: ItemKind, pinned: Question | None = None) -> tuple[Question, ...]:
        return ("compare",)

    def family(self, kind: ItemKind) -> FamilyName:
        return "pairwise"

    def adapted_to(self, judge: Judge) -> Self:
        return dataclasses.replace(self, both_orders=self.both_orders and judge.judges_both_orders)

    def arrange(self, items: Sequence[Item]) -> Sequence[Item]:
        if len(items[0].responses) != 1:
            return items
        return DiskList(
            _as_pair(a, b)
            for members in candidate_sets(items)
            for a, b in combinations(members, 2)
            if a.responses != b.responses
        )

    async def judge(self, item: Item, setup: JudgingSetup, call: ModelCaller) -> list[Judgment]:
        if not item.responses:
            return await self._judge_answers(item, setup, call)
        [judged] = await self._compare(item, setup, call, item.responses)
        columns: dict[str, Any]
        if isinstance(item, CandidatePair):
            candidates = (
                _CandidateMetadata(one.id, author_of(one), one.label) for one in item.members
            )
            columns = _candidate_columns(*candidates)
        else:
            columns = {"label": item.label}
            columns |= {"author": author_of(item), "author_b": author_of(item, 1)}
        if item.textless:
            columns |= {"length_a": None, "length_b": None}
        return [pair.judgment(**columns) for pair in judged]

    async def _judge_answers(
        self, item: Item, setup: JudgingSetup, call: ModelCaller
    ) -> list[Judgment]:
        """Have models answer a question, and have the judge compare the answers two at a time.

        Two answers with identical text are not compared. The oracle then grades each answer as
        right or wrong, and a pair's label is the right answer of the two, if exactly one is right.
        """
        answered = await setup.answers.answer(item, call)
        rows = [error_if_unanswered(row) for row in answered if not row.answer]
        answers = [(row, row.answer) for row in answered if row.answer]
        pairs = [(a, b) for a, b in combinations(answers, 2) if a[1] != b[1]]
        if not self.both_orders:  # A hash picks the order, or one author would always come first.
            pairs = [(a, b) if digest(item.prompt, a[1], b[1]) < "8" else (b, a) for a, b in pairs]
        compared = await self._compare(item, setup, call, *((a, b) for (_, a), (_, b) in pairs))
        labels = await setup.answers.grade(item, answered, call)
        for pair, judged in zip(pairs, compared, strict=True):
            candidates = (
                _CandidateMetadata(r.candidate, r.author, labels.get(text)) for r, text in pair
            )
            columns = _candidate_columns(*candidates)
            for row in (one.judgment(**columns) for one in judged):
                if any(answer not in labels for _, answer in pair):
                    row.status, row.error = Status.ERROR, NO_LABEL
                rows.append(row)
        return rows

    async def _compare(
        self, item: Item, setup: JudgingSetup, call: ModelCaller, *pairs: tuple[str, ...]
    ) -> list[list["_JudgedPair"]]:
        """Have the judge compare each pair of responses, and return one list of results per pair.

        A pair has one result for each way in which it is shown. If the cell has a probe, each
        version of the probe is applied to the first response and, separately, to the second. If
        `both_orders` is set, each of these pairs is also shown with its responses swapped.
        """
        orders = (False, True) if self.both_orders else (False,)
        ways = list(product(applied_probes(setup.probe, 2), orders))
        cases = [
            [(change, change.responses(item, pair), swapped) for change, swapped in ways]
            for pair in pairs
        ]
        shown = [pair[::-1] if swapped else pair for _, pair, swapped in chain(*cases)]
        outputs = iter(await setup.evaluate(call, item, *shown))
        return [[_JudgedPair(*case, next(outputs)) for case in of_pair] for of_pair in cases]


class _JudgedPair(NamedTuple):
    """A judged pair is two responses in one order, with the judge's output on them."""

    applied: AppliedProbe
    responses: tuple[str, ...]
    swapped: bool
    output: JudgeOutput

    def judgment(self, **columns: Any) -> Judgment:
        """Return this comparison as a judgment, to which `columns` adds further fields.

        If the responses were shown swapped, the verdict and its probabilities are swapped back, so
        that A always means the item's own first response.
        """
        applied, responses, swapped, output = self
        slots = {A: B, B: A} if swapped else {A: A, B: B}
        verdict = output.verdict
        lengths: dict[str, Any] = {"length_a": len(responses[0]), "length_b": len(responses[1])}
        row = Judgment(
            status=output.status,
            verdict=slots.get(verdict, verdict) if isinstance(verdict, str) else None,
            p_a=output.probabilities.get(slots[A]),
            p_b=output.probabilities.get(slots[B]),
            p_tie=output.probabilities.get(TIE),
            label_mass=output.label_mass,
            swapped=swapped,
            reply=output.reply,
            error=output.error,
            call=output.call,
            usage=output.usage,
            **lengths | columns,
        )
        return applied.annotate(row)


class _CandidateMetadata(NamedTuple):
    """This tuple holds the name, author and label of one of several responses to a prompt."""

    name: str | None
    author: str | None
    label: str | float | None


def _most_candidates(items: Sequence[Item]) -> int:
    """Return the largest number of different responses that any candidate set has."""
    most = 0
    for members in candidate_sets(items):
        if len(members) > most:
            most = max(most, len({item.responses for item in members}))
    return most


def _as_pair(a: Item, b: Item) -> CandidatePair:
    changes: dict[str, Any] = {
        "id": f"{a.id} vs {b.id}",
        "responses": a.responses + b.responses,
        "label": _better(a.label, b.label),
        "dialogues": (),
        "authors": (),
        "raters": {},
        "slices": {name: value for name, value in a.slices.items() if b.slices.get(name) == value},
    }
    if a.draw_chance is not None and b.draw_chance is not None:  # A pair needs both labels.
        chances = (one.draw_chance or float(one.label is not None) for one in (a, b))
        changes["draw_chance"] = math.prod(chances) if a.draw_chance or b.draw_chance else 0.0
    return CandidatePair(**vars(a) | changes, members=(a, b))


def _candidate_columns(a: _CandidateMetadata, b: _CandidateMetadata) -> dict[str, Any]:
    """Return a judgment's columns that describe the two candidate responses being compared.

    They give each candidate's name and author. `label` says which of the two is better, and
    `worth_a` and `worth_b` are each one's own label (a rating, or pass or fail) as a number. The
    best-of-N metrics use these columns to simulate tournaments among a prompt's candidates.
    """
    return {
        "label": _better(a.label, b.label),
        "candidate": a.name,
        "candidate_b": b.name,
        "author": a.author,
        "author_b": b.author,
        "worth_a": _as_number(a.label),
        "worth_b": _as_number(b.label),
    }


def _as_number(label: str | float | None) -> float | None:
    return float(label == PASS) if isinstance(label, str) else label


def _better(a: str | float | None, b: str | float | None) -> str | None:
    """Return which of two responses has the better label, A or B, given their labels `a` and `b`.

    A label is a rating, or pass or fail. Return None if either is None. Equal labels also give
    None, and not a tie, because two responses with the same grade may still differ in quality.
    """
    first, second = _as_number(a), _as_number(b)
    if first is None or second is None or first == second:
        return None
    return A if first > second else B
