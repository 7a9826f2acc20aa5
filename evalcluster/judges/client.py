"""A model at work: makes the requests, and reads verdicts from the replies."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from evalcluster.calls import (
    LEFT_OUT,
    Choose,
    Classify,
    Generate,
    Message,
    Reply,
    Request,
    Status,
    key_of,
)
from evalcluster.config.model import Model
from evalcluster.formats.ballot import Ballot, Verdict
from evalcluster.formats.base import passage_section
from evalcluster.formats.pair_input import CLASSES, pair_input
from evalcluster.items import Item
from evalcluster.judgments import FAIL, PASS, TIE, CallUsage

_FIRST_LINE_TOKENS = 16
_THINKING_TOKENS = 4096
_SAMPLING_TEMPERATURE = 1.0


class Ask(Protocol):
    async def __call__(self, model: Model, *requests: Request) -> list[Reply]:
        """A reply to each request, from the store or from the model."""


@dataclass(slots=True, kw_only=True)
class JudgeOutput:
    status: Status
    #: The one that was written, or else the most probable.
    verdict: Verdict | None = None
    #: By verdict, summing to 1. Empty when there is only the text to go by.
    probabilities: dict[Verdict, float] = field(default_factory=dict)
    mass: float | None = None
    reply: str | None = None
    error: str | None = None
    call: str | None
    usage: CallUsage

    @property
    def score(self) -> float | None:
        """The expected score, where a pass is 1 and a fail is 0."""
        if self.verdict is None:
            return None
        shares = self.probabilities or {self.verdict: 1.0}
        worth: dict[Verdict, float] = {PASS: 1.0, FAIL: 0.0, TIE: 0.5}
        return sum(float(worth.get(verdict, verdict)) * share for verdict, share in shares.items())

    def weigh(self, ballot: Ballot, probabilities: Sequence[float]) -> None:
        """By those of the ballot's labels."""
        if not (mass := sum(probabilities)) > 0:
            self.mass = 0.0 if probabilities else None
            return
        self.mass, self.probabilities = mass, dict.fromkeys(ballot.labels.values(), 0.0)
        for verdict, probability in zip(ballot.labels.values(), probabilities, strict=True):
            self.probabilities[verdict] += probability / mass

    def take_most_probable(self) -> None:
        """Equally probable verdicts are a tie, and equally probable scores give their mean."""
        if not (shares := self.probabilities):
            self.status = Status.UNPARSED
            return
        best = max(shares.values())
        first, *others = leaders = [verdict for verdict, share in shares.items() if share == best]
        if others:
            first = TIE if isinstance(first, str) else sum(map(float, leaders)) / len(leaders)
        self.verdict = first


@dataclass(frozen=True)
class ModelClient:
    model: Model
    seed: int

    def writing(
        self, messages: tuple[Message, ...], usual_budget: int, samples: int = 1
    ) -> list[Generate]:
        model = self.model
        budget = model.max_tokens or max(usual_budget, _THINKING_TOKENS * model.thinking)
        usual_temperature = _SAMPLING_TEMPERATURE if samples > 1 else 0.0
        temperature = usual_temperature if model.temperature is None else model.temperature
        seed = self.seed if temperature else None
        return [Generate(messages, budget, temperature, seed, n or None) for n in range(samples)]

    async def vote(self, ask: Ask, *ballots: Ballot) -> list[JudgeOutput]:
        """A judge that writes has its probabilities read afterwards, where it put its label."""
        requests = list(map(self.request, ballots))
        replies = await ask(self.model, *requests)
        votes: list[JudgeOutput] = []
        leads: dict[int, Choose] = {}
        for ballot, request, reply in zip(ballots, requests, replies, strict=True):
            vote, position = self._read(ballot, request, reply)
            if position is not None and self.model.verdict == "probabilities":
                if self.model.served:
                    vote.weigh(ballot, dict(reply.spots).get(position, ()))
                else:
                    lead = reply.text[:position].rstrip(" ")
                    leads[len(votes)] = Choose(request.messages, tuple(ballot.labels), lead)
            votes.append(vote)

        read = await ask(self.model, *leads.values()) if leads else []
        for n, reply in zip(leads, read, strict=True):
            if reply.status in LEFT_OUT:
                votes[n] = self._vote(leads[n], reply)
            else:
                votes[n].weigh(ballots[n], reply.probabilities)
                votes[n].usage = votes[n].usage.plus(self._usage(reply))
        return votes

    async def reward(self, ask: Ask, item: Item, *responses: str) -> list[JudgeOutput]:
        asked = Message("user", passage_section(item.context) + item.prompt)
        before = [Message("system", passage_section(item.context).strip())] if item.context else []
        requests = [Classify((*before, *turns)) for turns in item.dialogues] or [
            Classify((asked, Message("assistant", response))) for response in responses
        ]
        votes = []
        for request, reply in zip(requests, await ask(self.model, *requests), strict=True):
            reward = None if reply.status in LEFT_OUT else self._reward(reply.logits)
            votes.append(dataclasses.replace(self._vote(request, reply), verdict=reward))
        return votes

    async def classify(
        self, ask: Ask, item: Item, ties: bool, *pairs: tuple[str, ...]
    ) -> list[JudgeOutput]:
        """Where a judge would not be offered a tie, that class is left out."""
        requests, votes = [pair_input(item, *pair) for pair in pairs], []
        for request, reply in zip(requests, await ask(self.model, *requests), strict=True):
            vote, logits = self._vote(request, reply), np.array(reply.logits[: 2 + ties])
            if reply.status not in LEFT_OUT:
                shares = np.exp(logits - np.logaddexp.reduce(logits)).tolist()
                vote.probabilities = dict(zip(CLASSES, shares, strict=False))
                vote.take_most_probable()
            votes.append(vote)
        return votes

    def request(self, ballot: Ballot) -> Request:
        model, labels = self.model, tuple(ballot.labels)
        by_probabilities = model.verdict == "probabilities"
        if by_probabilities and not (ballot.writes or model.thinking or model.served):
            return Choose(ballot.messages, labels, ballot.lead)
        budget = _FIRST_LINE_TOKENS if ballot.first_line else ballot.max_tokens
        [request] = self.writing(ballot.messages, budget)
        return dataclasses.replace(
            request, labels=labels if by_probabilities and model.served else None
        )

    def _read(
        self, ballot: Ballot, request: Request, reply: Reply
    ) -> tuple[JudgeOutput, int | None]:
        """The vote, and where in the text its label starts."""
        vote = self._vote(request, reply)
        if reply.status in LEFT_OUT:
            return vote, None
        if isinstance(request, Choose):
            vote.weigh(ballot, reply.probabilities)
            vote.take_most_probable()
            return vote, None
        text, finished = reply.text, reply.status is Status.OK
        if not finished:
            # A label in an unfinished reply may be one that it was about to take back.
            first_line = ballot.first_line and not self.model.thinking
            text = text[: text.find("\n", len(text) - len(text.lstrip())) + 1] if first_line else ""
        verdict, position = ballot.read(text) or (None, None)
        missing = Status.UNPARSED if finished else Status.CUT_OFF
        status = missing if verdict is None else Status.OK
        return dataclasses.replace(vote, status=status, verdict=verdict, reply=reply.text), position

    def _vote(self, request: Request, reply: Reply) -> JudgeOutput:
        return JudgeOutput(
            status=reply.status,
            error=reply.error or None,
            call=key_of(request),
            usage=self._usage(reply),
        )

    def _usage(self, reply: Reply) -> CallUsage:
        if reply.status in LEFT_OUT:
            return CallUsage()
        amounts = (reply.prompt_tokens, reply.reply_tokens, reply.seconds)
        return CallUsage(*amounts, self.model.price.of(*amounts))

    def _reward(self, logits: Sequence[float]) -> float:
        """The one logit, or the log-odds of the rewarded class."""
        if len(logits) == 1:
            return logits[0]
        good = int(str(self.model.reward_label or 0).removeprefix("#"))
        return logits[good] - float(np.logaddexp.reduce(np.delete(logits, good)))
