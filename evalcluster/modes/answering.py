"""This module gets answers to a question, for a judge to see and an oracle to grade."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.scoring import Score, contains_reference
from evalcluster.calls import LEFT_OUT, Message, Reply, Status, key_of
from evalcluster.config.model import ModelSettings
from evalcluster.formats.answers import abstains, find_answer, question_prompt
from evalcluster.items import Item
from evalcluster.judges.base import ModelCaller
from evalcluster.judges.client import GenerativeModelClient
from evalcluster.judgments import Judgment
from evalcluster.modes.oracles import LabelsByAnswer, Oracle


@dataclass(frozen=True, kw_only=True)
class AnswerGenerator:
    """An answer generator has models answer a question, and has an oracle grade the answers."""

    benchmark: Benchmark
    authors: tuple[ModelSettings, ...]
    seed: int
    samples: int = 1
    #: The reply budget holds for each author that sets none of its own.
    tokens: int = 64
    oracle: Oracle

    async def answer(
        self, item: Item, call: ModelCaller, closed_book: bool = False
    ) -> list[Judgment]:
        """Have each author answer the question, and return one judgment row for each attempt.

        The rows have no verdict yet, and a row whose status is not `ok` has no answer either. With
        `closed_book`, the question is asked without its passage.
        """
        question = (Message("user", question_prompt(item, self.benchmark, closed_book)),)
        rows = []
        for author in self.authors:
            if author.kind == "recorded":
                rows.append(self._row(item, self._recorded_reply(item, author), author, 0, None))
                continue
            client = GenerativeModelClient(author, self.seed)
            requests = client.text_requests(question, self.tokens, self.samples)
            for sample, reply in enumerate(await call(author, *requests)):
                rows.append(self._row(item, reply, author, sample, key_of(requests[sample])))
        return rows

    async def grade(
        self, item: Item, rows: Sequence[Judgment], call: ModelCaller
    ) -> LabelsByAnswer:
        """Return the oracle's label, pass or fail, for each distinct answer in these rows."""
        scores = {r.answer: Score(r.exact_match or 0, r.f1 or 0) for r in rows if r.answer}
        return await self.oracle.labels(item, scores, call)

    def _recorded_reply(self, item: Item, author: ModelSettings) -> Reply:
        """Return this author's answer from the benchmark's data file, wrapped as a model's reply.

        If the benchmark has unanswerable questions, a blank answer is taken to mean that the author
        abstained, and becomes the text "unanswerable".
        """
        text, status = item.recorded[author.path]
        text = text.strip()
        if isinstance(status, str):  # An answer has no verdict, so this is a failed call's status.
            return Reply(status=Status(status), text=text, error=text if status in LEFT_OUT else "")
        return Reply(text="unanswerable" if not text and self.benchmark.unanswerable else text)

    def _row(
        self, item: Item, reply: Reply, author: ModelSettings, sample: int, key: str | None
    ) -> Judgment:
        row = partial(Judgment, candidate=f"{author.name}#{sample}", author=author.name, call=key)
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
