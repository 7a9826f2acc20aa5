"""An oracle says whether an answer to a question is right, which gives the answer its label."""

from collections.abc import Mapping
from dataclasses import dataclass

from evalcluster.benchmarks.scoring import Score, contains_reference, reference_texts
from evalcluster.benchmarks.sentence_answers import hedges, states_gold
from evalcluster.formats.base import Format
from evalcluster.items import Item
from evalcluster.judges.base import ModelCaller
from evalcluster.judges.client import GenerativeModelClient
from evalcluster.judgments import FAIL, PASS

# An F1 of exactly one half must not fall on either side by the order of its arithmetic.
_ROUNDING = 1e-9

ScoresByAnswer = Mapping[str, Score]
#: An answer that the oracle could not grade has no label.
LabelsByAnswer = dict[str, str]


@dataclass(frozen=True)
class ExactMatchOracle:
    """This oracle passes an answer that matches a gold answer exactly."""

    async def labels(self, item: Item, scores: ScoresByAnswer, call: ModelCaller) -> LabelsByAnswer:
        return {answer: PASS if score.exact_match else FAIL for answer, score in scores.items()}


@dataclass(frozen=True)
class F1Oracle:
    """This oracle passes an answer whose F1 against a gold answer reaches a threshold."""

    threshold: float

    async def labels(self, item: Item, scores: ScoresByAnswer, call: ModelCaller) -> LabelsByAnswer:
        least = self.threshold - _ROUNDING
        return {answer: PASS if score.f1 >= least else FAIL for answer, score in scores.items()}


@dataclass(frozen=True)
class AutoOracle(F1Oracle):
    """This oracle goes by F1, except for a longer answer that contains a gold answer.

    F1 marks "The capital is Oslo" wrong for its other words. Such an answer passes if it plainly
    states the gold answer. If it may deny it or offer another, it gets no label.
    """

    async def labels(self, item: Item, scores: ScoresByAnswer, call: ModelCaller) -> LabelsByAnswer:
        labels = await super().labels(item, scores, call)
        for answer, score in scores.items():
            if score.exact_match or not contains_reference(answer, item):
                continue
            if hedges(answer, item) or not (labels[answer] == PASS or states_gold(answer, item)):
                del labels[answer]
            else:
                labels[answer] = PASS
        return labels


@dataclass(frozen=True)
class ModelOracle:
    """This oracle shows a model the gold answers, and asks whether an answer agrees with one."""

    client: GenerativeModelClient
    format: Format

    async def labels(self, item: Item, scores: ScoresByAnswer, call: ModelCaller) -> LabelsByAnswer:
        references = reference_texts(item) or ["unanswerable"]
        ballots = [self.format.grade(item.prompt, answer, references) for answer in scores]
        outputs = zip(scores, await self.client.verdicts(call, *ballots), strict=True)
        return {answer: str(o.verdict) for answer, o in outputs if o.verdict in (PASS, FAIL)}


Oracle = ExactMatchOracle | F1Oracle | ModelOracle
