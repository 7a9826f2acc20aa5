"""A classifier judge is a model with a head that was trained to classify pairs."""

from dataclasses import dataclass

import numpy as np

from evalcluster.calls import LEFT_OUT
from evalcluster.formats.pair_input import CLASSES, pair_input
from evalcluster.items import Item
from evalcluster.judges.base import Judge, JudgeOutput, ModelCaller
from evalcluster.judges.client import output_without_verdict


@dataclass(frozen=True, kw_only=True)
class ClassifierJudge(Judge):
    """A classifier judge reads both responses, and gives the most probable of A, B and tie.

    If the task does not allow ties, the tie class is ignored, just as a prompted judge would not be
    offered a tie.
    """

    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        requests, outputs = [pair_input(item, *pair) for pair in shown], []
        for request, reply in zip(requests, await call(self.model, *requests), strict=True):
            output = output_without_verdict(self.model, request, reply)
            if reply.status not in LEFT_OUT:
                logits = np.array(reply.logits[: 3 if self.task.ties else 2])
                shares = np.exp(logits - np.logaddexp.reduce(logits)).tolist()
                output.probabilities = dict(zip(CLASSES, shares, strict=False))
                output.take_most_probable()
            outputs.append(output)
        return outputs
