"""This script writes ragas.csv, with Ragas."""

import os
from dataclasses import dataclass, field

os.environ["RAGAS_DO_NOT_TRACK"] = "true"

from ragas import EvaluationDataset, evaluate
from ragas.metrics.base import MetricType, SingleTurnMetric
from sums import ROWS, VERDICTS


@dataclass
class Grounded(SingleTurnMetric):
    name: str = "grounded"
    _required_columns: dict = field(default_factory=lambda: {MetricType.SINGLE_TURN: {"response"}})

    def init(self, run_config):
        pass

    async def _single_turn_ascore(self, sample, callbacks):
        return 0.9 if VERDICTS[sample.response] else 0.25


passages = ["Sums are exact.", "It's so."]
rows = [{"user_input": q, "response": a, "retrieved_contexts": passages} for q, a, _, _ in ROWS]
table = evaluate(EvaluationDataset.from_list(rows), [Grounded()]).to_pandas()
table.assign(label=[label for _, _, label, _ in ROWS]).to_csv("ragas.csv", index=False)
