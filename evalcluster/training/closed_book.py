"""This module collects wrong answers, for training a judge to reject them.

A model is asked each question closed-book, that is, without the passage that holds the answer, so
that many of its answers are wrong.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.items import Item
from evalcluster.judges.base import ModelCaller
from evalcluster.judgments import Judgment
from evalcluster.modes.base import JudgingSetup
from evalcluster.modes.self_eval import SelfEval
from evalcluster.plan.cell import Cell
from evalcluster.plan.training import ModelToTrain


@dataclass(frozen=True, kw_only=True)
class ClosedBookQAMode(SelfEval):
    """In this mode, a model answers a question without seeing the passage that it is about.

    The oracle then labels the answer as right or wrong.
    """

    async def judge(self, item: Item, setup: JudgingSetup, call: ModelCaller) -> list[Judgment]:
        rows = await setup.answers.answer(item, call, closed_book=True)
        labels = await setup.answers.grade(item, rows, call)
        return [dataclasses.replace(row, label=labels.get(row.answer or "")) for row in rows]


class ClosedBookQASweep:
    """A closed-book QA sweep has models answer questions without the passages they are about.

    It is run before training, to collect wrong answers as examples of what a judge should reject.
    It has one cell for each base model that will be fine-tuned to judge answers as right or wrong.
    """

    def __init__(self, targets: Sequence[ModelToTrain]) -> None:
        by_base = {t.base.name: t.cell for t in targets if t.cell and t.learns_to_check}
        self.cells = tuple(map(_without_passage, by_base.values()))
        # Each wrong answer gives two examples, so this many suffice if half the answers are wrong.
        spec = targets[0].spec
        self._questions = spec.items[: spec.example_count]

    def items(self, cell: Cell) -> Sequence[Item]:
        return self._questions


def _without_passage(cell: Cell) -> Cell:
    key = dataclasses.replace(cell.key, mode="closed_book")
    return dataclasses.replace(cell, key=key, mode=ClosedBookQAMode())
