"""Who says whether an answer is right."""

from collections.abc import Mapping
from dataclasses import dataclass

from evalcluster.benchmarks.scoring import Score, reference_texts
from evalcluster.formats.base import Format
from evalcluster.items import Item
from evalcluster.judges.client import Ask, ModelClient
from evalcluster.judgments import FAIL, PASS

# An F1 of exactly one half must not fall on either side by the order of its arithmetic.
_ROUNDING = 1e-9

#: Both are by the answer's text. An answer that the oracle could not grade has no label.
Scores = Mapping[str, Score]
Labels = dict[str, str]


@dataclass(frozen=True)
class ExactMatchOracle:
    async def labels(self, item: Item, scores: Scores, ask: Ask) -> Labels:
        return {answer: PASS if score.exact_match else FAIL for answer, score in scores.items()}


@dataclass(frozen=True)
class F1Oracle:
    threshold: float

    async def labels(self, item: Item, scores: Scores, ask: Ask) -> Labels:
        least = self.threshold - _ROUNDING
        return {answer: PASS if score.f1 >= least else FAIL for answer, score in scores.items()}


@dataclass(frozen=True)
class ModelOracle:
    """A model that sees the gold answers."""

    judge: ModelClient
    format: Format

    async def labels(self, item: Item, scores: Scores, ask: Ask) -> Labels:
        references = reference_texts(item) or ["unanswerable"]
        ballots = [self.format.grade(item.prompt, answer, references) for answer in scores]
        votes = zip(scores, await self.judge.vote(ask, *ballots), strict=True)
        return {answer: str(v.verdict) for answer, v in votes if v.verdict in (PASS, FAIL)}


Oracle = ExactMatchOracle | F1Oracle | ModelOracle
