"""Closed-book answers are given without the passage. The wrong ones teach what to reject."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.items import Item
from evalcluster.judges.base import ModelCaller
from evalcluster.judgments import Judgment
from evalcluster.modes.base import JudgingSetup
from evalcluster.modes.self_eval import SelfEval
from evalcluster.plan.cell import Cell
from evalcluster.plan.training import TrainTarget


@dataclass(frozen=True, kw_only=True)
class ClosedBookMode(SelfEval):
    """This mode has a model answer without the passage, and the oracle grade that answer."""

    async def judge(self, item: Item, setup: JudgingSetup, call: ModelCaller) -> list[Judgment]:
        rows = await setup.answers.answer(item, call, closed_book=True)
        labels = await setup.answers.grade(item, rows, call)
        return [dataclasses.replace(row, label=labels.get(row.answer or "")) for row in rows]


class ClosedBookSweep:
    """A closed-book sweep holds the cells whose calls give some targets their wrong answers."""

    def __init__(self, targets: Sequence[TrainTarget]) -> None:
        by_base = {t.base.name: t.cell for t in targets if t.cell and t.learns_to_check}
        self.cells = tuple(map(_without_passage, by_base.values()))
        # Each wrong answer gives two examples, so this many suffice if half the answers are wrong.
        spec = targets[0].spec
        self._questions = spec.items[: spec.example_count]

    def items(self, cell: Cell) -> tuple[Item, ...]:
        return self._questions


def _without_passage(cell: Cell) -> Cell:
    key = dataclasses.replace(cell.key, mode="closed_book")
    return dataclasses.replace(cell, key=key, mode=ClosedBookMode())
