"""This script writes deepeval.json, with DeepEval."""

import os
from pathlib import Path

os.environ |= {"DEEPEVAL_TELEMETRY_OPT_OUT": "1", "DEEPEVAL_RESULTS_FOLDER": "results"}

from deepeval import evaluate
from deepeval.metrics import BaseMetric, ExactMatchMetric
from deepeval.test_case import LLMTestCase
from sums import ROWS, VERDICTS


class Correctness(BaseMetric):
    threshold = 0.5
    __name__ = "Correctness"

    def measure(self, test_case, *args, **kwargs):
        self.success = VERDICTS[test_case.actual_output]
        self.score = 0.9 if self.success else 0.2
        return self.score

    async def a_measure(self, test_case, *args, **kwargs):
        return self.measure(test_case)

    def is_successful(self):
        return self.success


cases = [
    LLMTestCase(
        input=question, actual_output=answer, expected_output="4", metadata={"label": label}
    )
    for question, answer, label, _ in ROWS
]
evaluate(cases, [ExactMatchMetric(), Correctness()])
next(Path("results").glob("*.json")).rename("deepeval.json")
