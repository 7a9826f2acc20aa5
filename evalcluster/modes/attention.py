"""Mode `attention` extends `self_eval` by measuring which parts of a prompt a model attends to.

It measures this both when the model answers a question, and when it judges its own answer.
"""

import dataclasses
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from evalcluster.benchmarks.scoring import reference_texts, score_any_language
from evalcluster.calls import LEFT_OUT, SPANS, Attend, Choose, Message, PromptSpan, Status
from evalcluster.disk_list import DiskList
from evalcluster.formats.answers import question_prompt
from evalcluster.items import Item
from evalcluster.judges.base import ModelCaller
from evalcluster.judges.prompted import PromptedJudge
from evalcluster.judgments import Judgment
from evalcluster.keys import digest
from evalcluster.modes.base import JudgingSetup
from evalcluster.modes.self_eval import SelfEval

_NO_SPANS = "Its format rewrites the item, so the item's parts cannot be found in the prompt."


@dataclass(frozen=True, kw_only=True)
class _QuestionWithDecoy(Item):
    """This question comes with a decoy, which is an answer that is known to be wrong."""

    #: The decoy is empty if no other question could supply one.
    decoy: str = ""


@dataclass(frozen=True, kw_only=True)
class Attention(SelfEval):
    """This mode runs `self_eval`, and also records the model's attention to the prompt's parts.

    It asks for two extra verdicts, to show what the model's verdicts depend on: one on an answer
    that is known to be wrong, and one on the model's own answer with the passage removed.
    """

    needs_attention = True

    def arrange(self, items: Sequence[Item]) -> Sequence[Item]:
        """Give each question a decoy: another question's gold answer, used as a wrong answer.

        A decoy shares no word with the question's own gold answers. It comes from the nearest
        earlier question that has such an answer, so that judging more items (a higher `limit`) does
        not change it. If no earlier question has one, a later question supplies it.
        """
        found = DiskList[Item]()
        for n, item in enumerate(items):
            others = (items[m] for m in chain(range(n - 1, -1, -1), range(n + 1, len(items))))
            golds = (gold for other in others for gold in reference_texts(other)[:1])
            decoy = next((g for g in golds if g.strip() and not score_any_language(g, item).f1), "")
            found.append(_QuestionWithDecoy(**vars(item), decoy=decoy))
        return found

    async def judge(self, item: Item, setup: JudgingSetup, call: ModelCaller) -> list[Judgment]:
        assert isinstance(item, _QuestionWithDecoy)
        # All of the judge's own calls are made first, so that it is loaded only once.
        answered = await setup.answers.answer(item, call)
        answers = list(dict.fromkeys(row.answer for row in answered if row.answer))
        shown = [(answer,) for answer in answers]
        await setup.evaluate(call, item, *shown)
        decoy_verdict = None
        if item.decoy and answers:
            [on_decoy] = await setup.evaluate(call, item, (item.decoy,))
            decoy_verdict = on_decoy.verdict
        withheld = await setup.evaluate(call, dataclasses.replace(item, context=""), *shown)
        columns: dict[str, dict[str, Any]] = {}
        for answer, without_passage in zip(answers, withheld, strict=True):
            columns[answer] = await _attention_columns(item, answer, setup, call) | {
                "decoy_verdict": decoy_verdict,
                "withheld_verdict": without_passage.verdict if item.context else None,
            }
        rows = await super().judge(item, setup, call)
        return [dataclasses.replace(row, **columns.get(row.answer or "", {})) for row in rows]


def attention_request(
    render: Callable[[Item, str], tuple[Message, ...]], item: Item, answer: str, lead: str = ""
) -> Attend | None:
    """Return a request to measure a model's attention to the passage, question and answer.

    `render` builds the prompt from the item and the answer, and `lead` is text that the model's
    reply is made to start with. The request gives the position of each of the three parts in the
    prompt. To find them, the prompt is also rendered with markers around each part. A plain text
    search would go wrong, since an answer usually occurs in its passage too. Return None if that
    prompt, with its markers removed, differs from the real one.
    """
    tag, parts = digest(item.context, item.prompt, answer), (item.context, item.prompt, answer)
    context, question, candidate = (
        text and f"<{tag}{n}{text}{tag}>" for n, text in enumerate(parts)
    )
    tagged = dataclasses.replace(item, context=context, prompt=question)
    pieces = re.split(f"<{tag}(\\d)(.*?){tag}>", render(tagged, candidate)[-1].content, flags=re.S)
    text, spans = pieces[0], []
    for number, part, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        spans.append(PromptSpan(SPANS[-3:][int(number)], len(text), len(text) + len(part)))
        text += part + after
    messages = render(item, answer)
    return Attend(messages, tuple(spans), lead) if text == messages[-1].content else None


async def _attention_columns(
    item: Item, answer: str, setup: JudgingSetup, call: ModelCaller
) -> dict[str, Any]:
    """Return the judgment columns that hold the model's attention to each part of its prompts.

    Attention is measured twice: at the token just before the model starts its answer, and at the
    token just before its verdict on that answer. If that fails, the columns are a status and an
    error instead.
    """
    judge, benchmark = setup.judge, setup.answers.benchmark
    assert isinstance(judge, PromptedJudge)
    assert setup.attention_model
    ballot = judge.prompt_builder.ballot
    request = judge.client.verdict_request(ballot(item, answer))
    lead = request.lead if isinstance(request, Choose) else ""
    generation = attention_request(
        lambda question, _: (Message("user", question_prompt(question, benchmark)),), item, ""
    )
    evaluation = attention_request(lambda *case: ballot(*case).messages, item, answer, lead)
    if not (generation and evaluation):
        return {"status": Status.ERROR, "error": _NO_SPANS}
    answering, judging = replies = await call(setup.attention_model, generation, evaluation)
    if failed := [reply for reply in replies if reply.status in LEFT_OUT]:
        return {"status": failed[0].status, "error": failed[0].error or None}
    return {
        "generation_attention": answering.attention,
        "generation_tokens": answering.span_tokens,
        "evaluation_attention": judging.attention,
        "evaluation_tokens": judging.span_tokens,
    }
