"""A reward judge is a reward model, which gives each response a number."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalcluster.calls import LEFT_OUT, Classify, Message
from evalcluster.formats.base import passage_section
from evalcluster.items import Item
from evalcluster.judges.base import Judge, JudgeOutput, ModelCaller
from evalcluster.judges.client import output_without_verdict


@dataclass(frozen=True, kw_only=True)
class RewardJudge(Judge):
    """A reward judge scores a response by a sequence classifier's raw logit."""

    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        if item.dialogues:
            system = (
                [Message("system", passage_section(item.context).strip())] if item.context else []
            )
            requests = [Classify((*system, *turns)) for turns in item.dialogues]
        else:
            prompt = Message("user", passage_section(item.context) + item.prompt)
            requests = [Classify((prompt, Message("assistant", text))) for (text,) in shown]
        outputs = []
        for request, reply in zip(requests, await call(self.model, *requests), strict=True):
            output = output_without_verdict(self.model, request, reply)
            if reply.status not in LEFT_OUT:
                output.verdict = self._reward(reply.logits)
            outputs.append(output)
        return outputs

    def probability_of_first(self, first: float, second: float) -> float:
        """Return the probability that a response rewarded `first` beats one rewarded `second`.

        It is sigmoid(first - second): the Bradley-Terry model, with which reward models are
        trained.
        """
        return (1 + math.tanh((first - second) / 2)) / 2

    def _reward(self, logits: Sequence[float]) -> float:
        """Return the reward: the model's only logit, or the log-odds of one of its classes.

        With several classes, the model's `reward_label` says which one means a good response.
        """
        if len(logits) == 1:
            return logits[0]
        rewarded = int(str(self.model.reward_label or 0).removeprefix("#"))
        return logits[rewarded] - float(np.logaddexp.reduce(np.delete(logits, rewarded)))
