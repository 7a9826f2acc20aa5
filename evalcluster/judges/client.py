"""This module builds a model's requests, and reads verdicts from its replies."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.calls import LEFT_OUT, Choose, Generate, Message, Reply, Request, Status, key_of
from evalcluster.config.model import ModelSettings
from evalcluster.formats.ballot import Ballot
from evalcluster.judges.base import JudgeOutput, ModelCaller
from evalcluster.judgments import CallUsage

_FIRST_LINE_TOKENS = 16
_THINKING_TOKENS = 4096
_SAMPLING_TEMPERATURE = 1.0


@dataclass(frozen=True)
class GenerativeModelClient:
    """A generative model client asks one generative model for text or for verdicts.

    It applies the model's decoding settings, such as its temperature and token limit. Prompted
    judges, oracles and models that answer questions all make their requests through a client.
    """

    model: ModelSettings
    seed: int

    def text_requests(
        self, messages: tuple[Message, ...], default_budget: int, samples: int = 1
    ) -> list[Generate]:
        """Return `samples` requests, each of which generates one reply to the messages.

        The token limit is the model's `max_tokens` if that is set. Otherwise it is
        `default_budget`, raised if need be to leave room for a thinking model's reasoning. If the
        model has no temperature set, decoding is greedy when `samples` is 1, and sampled otherwise.
        """
        model = self.model
        if model.thinking:
            default_budget = max(default_budget, _THINKING_TOKENS)
        temperature = model.temperature
        if temperature is None:
            temperature = _SAMPLING_TEMPERATURE if samples > 1 else 0.0
        budget, seed = model.max_tokens or default_budget, self.seed if temperature else None
        return [Generate(messages, budget, temperature, seed, n or None) for n in range(samples)]

    def verdict_request(self, ballot: Ballot) -> Choose | Generate:
        """Return the request for a verdict on a ballot, which is a prompt with its verdict labels.

        A Choose request reads the verdict labels' probabilities and generates nothing. It is used
        when the model is local, is set to `verdict=probabilities`, and need not write or think
        before its verdict. Otherwise the model generates a reply.
        """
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
        """Return the model's verdict on each ballot, which is a prompt with its verdict labels.

        If the model is local, is set to `verdict=probabilities`, and generated a reply with a
        verdict in it, a second call gets the probabilities. That call prefills the reply up to just
        before its verdict label, and reads the probability of each label coming next.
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
        """Parse a reply into a JudgeOutput, and return it with the position of the verdict label.

        The position is a character offset in the reply's text. It is None if the reply has no text,
        or if no verdict could be read from it.
        """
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


def output_without_verdict(model: ModelSettings, request: Request, reply: Reply) -> JudgeOutput:
    """Return a judge's output that has no verdict yet, for the caller to fill in.

    It holds the reply's status and error, the key under which the call is stored, and the call's
    tokens, time and cost.
    """
    usage = CallUsage()
    if reply.status not in LEFT_OUT:
        amounts = (reply.prompt_tokens, reply.reply_tokens, reply.seconds)
        usage = CallUsage(*amounts, model.price.of(*amounts))
    error, key = reply.error or None, reply.stored_key or key_of(request)
    return JudgeOutput(status=reply.status, error=error, call=key, usage=usage)


def _set_probabilities(output: JudgeOutput, ballot: Ballot, of_labels: Sequence[float]) -> None:
    """Set `output.probabilities` to the verdict labels' probabilities, rescaled to sum to 1.

    `of_labels` has the model's probability for each of `ballot.labels`. Their sum before rescaling
    is saved as `output.label_mass`. If it is zero, `output.probabilities` is not set.
    """
    mass = sum(of_labels)
    if not mass > 0:
        output.label_mass = 0.0 if of_labels else None
        return
    output.label_mass, output.probabilities = mass, dict.fromkeys(ballot.labels.values(), 0.0)
    for verdict, probability in zip(ballot.labels.values(), of_labels, strict=True):
        output.probabilities[verdict] += probability / mass
