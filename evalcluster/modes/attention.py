"""Self-evaluation, with where the model looks as it answers and as it judges, and what it uses."""

import dataclasses
from dataclasses import dataclass
from itertools import chain
from typing import Any

from evalcluster.benchmarks.scoring import reference_texts, score_any_language
from evalcluster.calls import LEFT_OUT, Choose, Message, Status
from evalcluster.formats.answers import question_prompt
from evalcluster.items import Item
from evalcluster.judges.client import Ask
from evalcluster.judgments import Judgment
from evalcluster.modes.base import Cell
from evalcluster.modes.self_eval import SelfEval
from evalcluster.modes.spans import attend

_UNMARKED = "Its format rewrites the item, so the item's parts cannot be found in the prompt."


@dataclass(frozen=True, kw_only=True)
class _QuestionWithDecoy(Item):
    #: A wrong answer, if there is one to be had.
    decoy: str = ""


@dataclass(frozen=True, kw_only=True)
class Attention(SelfEval):
    looks_inside = True

    def arrange(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        """A decoy is the gold answer of the nearest earlier question that shares no word with this
        one's, so it stays the same at any higher `limit`."""
        found = []
        for n, item in enumerate(items):
            others = (items[m] for m in chain(range(n - 1, -1, -1), range(n + 1, len(items))))
            golds = (gold for other in others for gold in reference_texts(other)[:1])
            decoy = next((g for g in golds if g.strip() and not score_any_language(g, item).f1), "")
            found.append(_QuestionWithDecoy(**vars(item), decoy=decoy))
        return tuple(found)

    async def judge(self, item: Item, cell: Cell, ask: Ask) -> list[Judgment]:
        assert isinstance(item, _QuestionWithDecoy)
        # All of the judge's own calls are made first, so that it loads once.
        attempts = await cell.answering.attempts(item, ask)
        answers = list(dict.fromkeys(attempt.answer for attempt in attempts if attempt.answer))
        shown = [(answer,) for answer in answers]
        await cell.vote(ask, item, *shown)
        decoys = await cell.vote(ask, item, *[(item.decoy,)] * bool(item.decoy and answers))
        blind = await cell.vote(ask, dataclasses.replace(item, context=""), *shown)
        found: dict[str, dict[str, Any]] = {}
        for answer, without_passage in zip(answers, blind, strict=True):
            found[answer] = await _attention(item, answer, cell, ask) | {
                "decoy_verdict": decoys[0].verdict if decoys else None,
                "withheld_verdict": without_passage.verdict if item.context else None,
            }
        rows = await super().judge(item, cell, ask)
        return [dataclasses.replace(row, **found.get(row.answer or "", {})) for row in rows]


async def _attention(item: Item, answer: str, cell: Cell, ask: Ask) -> dict[str, Any]:
    """At the token from which the answer, or the verdict, is first predicted."""
    prompt_builder = cell.prompt_builder
    assert prompt_builder
    assert cell.inspected
    request = cell.judge.request(prompt_builder.ballot(item, answer))
    generation = attend(
        lambda one, _: (Message("user", question_prompt(one, cell.benchmark)),), item, ""
    )
    lead = request.lead if isinstance(request, Choose) else ""
    evaluation = attend(lambda *case: prompt_builder.ballot(*case).messages, item, answer, lead)
    if not (generation and evaluation):
        return {"status": Status.ERROR, "error": _UNMARKED}
    writing, judging = replies = await ask(cell.inspected, generation, evaluation)
    for failed in (reply for reply in replies if reply.status in LEFT_OUT):
        return {"status": failed.status, "error": failed.error or None}
    return {
        "generation_attention": writing.attention,
        "generation_tokens": writing.span_tokens,
        "evaluation_attention": judging.attention,
        "evaluation_tokens": judging.span_tokens,
    }
