"""This module builds a model's requests, and reads verdicts from its replies."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.calls import LEFT_OUT, Choose, Generate, Message, Reply, Request, Status, key_of
from evalcluster.config.model import Model
from evalcluster.formats.ballot import Ballot
from evalcluster.judges.base import JudgeOutput, ModelCaller
from evalcluster.judgments import CallUsage

_FIRST_LINE_TOKENS = 16
_THINKING_TOKENS = 4096
_SAMPLING_TEMPERATURE = 1.0


@dataclass(frozen=True)
class ModelClient:
    """A model client asks a generative model for text or verdicts, with that model's decoding.

    Prompted judges, oracles and the authors of answers all make their requests through one.
    """

    model: Model
    seed: int

    def text_requests(
        self, messages: tuple[Message, ...], default_budget: int, samples: int = 1
    ) -> list[Generate]:
        """Return a request for each sample of the model's reply to the messages."""
        model = self.model
        if model.thinking:
            default_budget = max(default_budget, _THINKING_TOKENS)
        temperature = model.temperature
        if temperature is None:
            temperature = _SAMPLING_TEMPERATURE if samples > 1 else 0.0
        budget, seed = model.max_tokens or default_budget, self.seed if temperature else None
        return [Generate(messages, budget, temperature, seed, n or None) for n in range(samples)]

    def verdict_request(self, ballot: Ballot) -> Choose | Generate:
        """Return the first request for a verdict, which asks for no text where none is needed."""
        model, labels = self.model, tuple(ballot.labels)
        by_probabilities = model.verdict == "probabilities"
        if by_probabilities and not (ballot.writes or model.thinking or model.served):
            return Choose(ballot.messages, labels, ballot.lead)
        budget = _FIRST_LINE_TOKENS if ballot.first_line else ballot.max_tokens
        [request] = self.text_requests(ballot.messages, budget)
        if by_probabilities and model.served:
            return dataclasses.replace(request, labels=labels)
        return request

    async def verdicts(self, call: ModelCaller, *ballots: Ballot) -> list[JudgeOutput]:
        """Return the model's verdict on each ballot.

        Where a local model wrote its verdict, a second call reads the probabilities at that place.
        """
        requests = list(map(self.verdict_request, ballots))
        replies = await call(self.model, *requests)
        outputs: list[JudgeOutput] = []
        follow_ups: dict[int, Choose] = {}
        for ballot, request, reply in zip(ballots, requests, replies, strict=True):
            output, position = self._parse(ballot, request, reply)
            if position is not None and self.model.verdict == "probabilities":
                if self.model.served:
                    _set_probabilities(output, ballot, dict(reply.spots).get(position, ()))
                else:
                    lead = reply.text[:position].rstrip(" ")
                    follow_ups[len(outputs)] = Choose(request.messages, tuple(ballot.labels), lead)
            outputs.append(output)

        replies = await call(self.model, *follow_ups.values()) if follow_ups else []
        for (n, follow_up), reply in zip(follow_ups.items(), replies, strict=True):
            second = output_without_verdict(self.model, follow_up, reply)
            if reply.status in LEFT_OUT:
                outputs[n] = second
            else:
                _set_probabilities(outputs[n], ballots[n], reply.probabilities)
                outputs[n].usage = outputs[n].usage.plus(second.usage)
        return outputs

    def _parse(
        self, ballot: Ballot, request: Request, reply: Reply
    ) -> tuple[JudgeOutput, int | None]:
        """Return the output that a reply gives, and where its verdict label starts in the text."""
        output = output_without_verdict(self.model, request, reply)
        if reply.status in LEFT_OUT:
            return output, None
        if isinstance(request, Choose):
            _set_probabilities(output, ballot, reply.probabilities)
            output.take_most_probable()
            return output, None
        text, finished = reply.text, reply.status is Status.OK
        if not finished:
            # A label in an unfinished reply may be one that the model was about to take back.
            first_line = ballot.first_line and not self.model.thinking
            text = text[: text.find("\n", len(text) - len(text.lstrip())) + 1] if first_line else ""
        output.reply = reply.text
        if parsed := ballot.read(text):
            output.status, output.verdict = Status.OK, parsed.verdict
            return output, parsed.position
        output.status = Status.UNPARSED if finished else Status.CUT_OFF
        return output, None


def output_without_verdict(model: Model, request: Request, reply: Reply) -> JudgeOutput:
    """Return an output with a call's status, key and usage, for a judge to add its verdict to."""
    usage = CallUsage()
    if reply.status not in LEFT_OUT:
        amounts = (reply.prompt_tokens, reply.reply_tokens, reply.seconds)
        usage = CallUsage(*amounts, model.price.of(*amounts))
    error = reply.error or None
    return JudgeOutput(status=reply.status, error=error, call=key_of(request), usage=usage)


def _set_probabilities(output: JudgeOutput, ballot: Ballot, of_labels: Sequence[float]) -> None:
    """Give the output each verdict's probability, from those of the ballot's labels."""
    mass = sum(of_labels)
    if not mass > 0:
        output.label_mass = 0.0 if of_labels else None
        return
    output.label_mass, output.probabilities = mass, dict.fromkeys(ballot.labels.values(), 0.0)
    for verdict, probability in zip(ballot.labels.values(), of_labels, strict=True):
        output.probabilities[verdict] += probability / mass
