"""Getting answers to a question, for a judge to see and an oracle to grade."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.scoring import Score, contains_reference
from evalcluster.calls import LEFT_OUT, Message, Reply, Status, key_of
from evalcluster.config.model import Model
from evalcluster.formats.answers import abstains, find_answer, question_prompt
from evalcluster.items import Item
from evalcluster.judges.client import Ask, ModelClient
from evalcluster.judgments import Judgment
from evalcluster.modes.oracles import Labels, Oracle


@dataclass(frozen=True, kw_only=True)
class AnswerGenerator:
    benchmark: Benchmark
    authors: tuple[ModelClient, ...]
    samples: int = 1
    #: The reply budget, unless an author sets its own.
    tokens: int = 64
    oracle: Oracle

    async def attempts(self, item: Item, ask: Ask, closed_book: bool = False) -> list[Judgment]:
        """A row for each answer, yet to be judged. One that is not `ok` has no answer."""
        question = (Message("user", question_prompt(item, self.benchmark, closed_book)),)
        rows = []
        for author in self.authors:
            if author.model.kind == "recorded":
                rows.append(self._recorded(item, author.model))
                continue
            name, requests = author.model.name, author.writing(question, self.tokens, self.samples)
            replies = await ask(author.model, *requests)
            rows += [
                self._attempt(
                    item, reply, candidate=f"{name}#{n}", author=name, call=key_of(request)
                )
                for n, (request, reply) in enumerate(zip(requests, replies, strict=True))
            ]
        return rows

    async def labels(self, item: Item, attempts: Sequence[Judgment], ask: Ask) -> Labels:
        scores = {a.answer: Score(a.exact_match or 0, a.f1 or 0) for a in attempts if a.answer}
        return await self.oracle.labels(item, scores, ask)

    def _recorded(self, item: Item, author: Model) -> Judgment:
        """In a file of predictions, a blank is the way to say that there is no answer."""
        text = (
            item.recorded[author.path].text.strip() or "unanswerable" * self.benchmark.unanswerable
        )
        return self._attempt(item, Reply(text=text), f"{author.name}#0", author.name, None)

    def _attempt(
        self, item: Item, reply: Reply, candidate: str, author: str, call: str | None
    ) -> Judgment:
        row = partial(Judgment, candidate=candidate, author=author, call=call)
        if reply.status in LEFT_OUT:
            return row(status=reply.status, error=reply.error or None)
        cut_off, benchmark = reply.status is Status.CUT_OFF, self.benchmark
        answer = find_answer(reply.text)
        if answer is None:
            return row(
                status=Status.CUT_OFF if cut_off else Status.UNPARSED,
                answer_cut_off=cut_off,
                exact_match=0.0,
                f1=0.0,
                contains_reference=False,
                reply=reply.text,
            )
        abstained = benchmark.unanswerable and abstains(answer.text)
        score = benchmark.score("" if abstained else benchmark.prediction(answer.text, item), item)
        return row(
            status=Status.OK,
            answer=answer.text,
            answer_cut_off=cut_off and not answer.line_ended,
            exact_match=score.exact_match,
            f1=score.f1,
            contains_reference=contains_reference(answer.text, item),
        )
