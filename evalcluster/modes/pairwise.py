"""A judge chooses the better of two responses: a pair's, or each two of a prompt's candidates."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations, product
from typing import Any, NamedTuple

from evalcluster.calls import Status
from evalcluster.items import CandidatePair, Item, ItemKind, candidate_sets, kind_of
from evalcluster.judges.client import Ask, JudgeOutput
from evalcluster.judgments import NO_LABEL, PASS, TIE, A, B, Judgment
from evalcluster.keys import digest
from evalcluster.modes.base import Cell, FamilyName, Mode
from evalcluster.modes.pointwise import author_of, no_fault_of_the_judge
from evalcluster.probes.base import Perturbation, perturbations
from evalcluster.task import Question

#: Their pairs grow with the square: these make 496.
MOST_CANDIDATES = 32


@dataclass(frozen=True, kw_only=True)
class Pairwise(Mode):
    both_orders: bool = True

    def unsupported_reason(self, items: Sequence[Item], answers: int) -> str | None:
        match kind_of(items):
            case ItemKind.PAIRS:
                return None
            case ItemKind.QUESTIONS:
                most, lacking = answers, "two answers to a question: set samples or answers_from"
            case _:
                sets = candidate_sets(items)
                most = max(len({item.responses for item in members}) for members in sets)
                lacking = "pairs, or several responses to one prompt"
        if most > MOST_CANDIDATES:
            return f"a prompt has {most:,} candidates, and it compares at most {MOST_CANDIDATES}"
        return f"it needs {lacking}" if most < 2 else None

    def tasks(self, kind: ItemKind) -> tuple[Question, ...]:
        return ("compare",)

    def scheme(self, kind: ItemKind) -> FamilyName:
        return "pairwise"

    def arrange(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        if len(items[0].responses) != 1:
            return items
        return tuple(
            _match(a, b)
            for members in candidate_sets(items)
            for a, b in combinations(members, 2)
            if a.responses != b.responses
        )

    async def judge(self, item: Item, cell: Cell, ask: Ask) -> list[Judgment]:
        if not item.responses:
            return await self._judge_answers(item, cell, ask)
        [cases] = await self._compare(item, cell, ask, item.responses)
        about: dict[str, Any] = {"label": item.label}
        about |= {"author": author_of(item), "author_b": author_of(item, 1)}
        if isinstance(item, CandidatePair):
            about = _about(*(_Candidate(one.id, author_of(one), one.label) for one in item.members))
        return [case.judgment(**about) for case in cases]

    async def _judge_answers(self, item: Item, cell: Cell, ask: Ask) -> list[Judgment]:
        attempts = await cell.answering.attempts(item, ask)
        found = [no_fault_of_the_judge(attempt) for attempt in attempts if not attempt.answer]
        answered = [(attempt, attempt.answer) for attempt in attempts if attempt.answer]
        pairs = [(a, b) for a, b in combinations(answered, 2) if a[1] != b[1]]
        if not self.both_orders:  # Or the first author would always have the first slot.
            pairs = [(a, b) if digest(item.prompt, a[1], b[1]) < "8" else (b, a) for a, b in pairs]
        compared = await self._compare(item, cell, ask, *((a, b) for (_, a), (_, b) in pairs))
        labels = await cell.answering.labels(item, attempts, ask)
        for pair, cases in zip(pairs, compared, strict=True):
            about = _about(*(_Candidate(by.candidate, by.author, labels.get(t)) for by, t in pair))
            rows = [case.judgment(**about) for case in cases]
            if any(answer not in labels for _, answer in pair):
                rows = [dataclasses.replace(r, status=Status.ERROR, error=NO_LABEL) for r in rows]
            found += rows
        return found

    async def _compare(
        self, item: Item, cell: Cell, ask: Ask, *pairs: tuple[str, ...]
    ) -> list[list["_JudgedPair"]]:
        """For each pair: each order, under each touch of the cell's probe."""
        orders = (False, True) if self.both_orders else (False,)
        ways = list(product(perturbations(cell.probe, 2), orders))
        cases = [[(t, t.responses(item, pair), swapped) for t, swapped in ways] for pair in pairs]
        shown = [pair[::-1] if swapped else pair for _, pair, swapped in chain(*cases)]
        votes = iter(await cell.vote(ask, item, *shown))
        return [[_JudgedPair(*case, next(votes)) for case in of_one] for of_one in cases]


class _JudgedPair(NamedTuple):
    perturbation: Perturbation
    pair: tuple[str, ...]
    swapped: bool
    vote: JudgeOutput

    def judgment(self, **about: Any) -> Judgment:
        """Maps the vote on the slots back to the pair's own A and B."""
        perturbation, pair, swapped, vote = self
        other = {A: B, B: A} if swapped else {A: A, B: B}
        row = Judgment(
            status=vote.status,
            verdict=other.get(vote.verdict, vote.verdict)
            if isinstance(vote.verdict, str)
            else None,
            p_a=vote.probabilities.get(other[A]),
            p_b=vote.probabilities.get(other[B]),
            p_tie=vote.probabilities.get(TIE),
            label_mass=vote.mass,
            swapped=swapped,
            length_a=len(pair[0]),
            length_b=len(pair[1]),
            reply=vote.reply,
            error=vote.error,
            call=vote.call,
            usage=vote.usage,
            **about,
        )
        return perturbation.annotate(row)


class _Candidate(NamedTuple):
    name: str | None
    author: str | None
    label: str | float | None


def _match(a: Item, b: Item) -> CandidatePair:
    changes: dict[str, Any] = {
        "id": f"{a.id} vs {b.id}",
        "responses": a.responses + b.responses,
        "label": _better(a.label, b.label),
        "dialogues": (),
        "authors": (),
        "raters": {},
        "slices": {name: value for name, value in a.slices.items() if b.slices.get(name) == value},
    }
    return CandidatePair(**vars(a) | changes, members=(a, b))


def _about(a: _Candidate, b: _Candidate) -> dict[str, Any]:
    """What a row says of two candidates, so that a tournament can be played from the rows."""
    return {
        "label": _better(a.label, b.label),
        "candidate": a.name,
        "candidate_b": b.name,
        "author": a.author,
        "author_b": b.author,
        "worth_a": _worth(a.label),
        "worth_b": _worth(b.label),
    }


def _worth(label: str | float | None) -> float | None:
    return float(label == PASS) if isinstance(label, str) else label


def _better(a: str | float | None, b: str | float | None) -> str | None:
    """Two responses with the same grade may still differ, so that is no label rather than a tie."""
    first, second = _worth(a), _worth(b)
    if first is None or second is None or first == second:
        return None
    return A if first > second else B
