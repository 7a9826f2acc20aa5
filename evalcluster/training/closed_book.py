"""Answers given with the passage withheld: the wrong ones teach a model what to reject."""

import dataclasses
from dataclasses import dataclass

from evalcluster.items import Item
from evalcluster.judges.client import Ask
from evalcluster.judgments import Judgment
from evalcluster.modes.base import Cell
from evalcluster.modes.self_eval import SelfEval


@dataclass(frozen=True, kw_only=True)
class ClosedBookMode(SelfEval):
    async def judge(self, item: Item, cell: Cell, ask: Ask) -> list[Judgment]:
        attempts = await cell.answering.attempts(item, ask, closed_book=True)
        labels = await cell.answering.labels(item, attempts, ask)
        return [dataclasses.replace(row, label=labels.get(row.answer or "")) for row in attempts]
