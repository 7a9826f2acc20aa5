"""Closed-book answers are given without the passage. The wrong ones teach what to reject."""

import dataclasses
from dataclasses import dataclass

from evalcluster.items import Item
from evalcluster.judges.base import CallModel
from evalcluster.judgments import Judgment
from evalcluster.modes.base import JudgingSetup
from evalcluster.modes.self_eval import SelfEval


@dataclass(frozen=True, kw_only=True)
class ClosedBookMode(SelfEval):
    """This mode has a model answer without the passage, and the oracle grade that answer."""

    async def judge(self, item: Item, setup: JudgingSetup, call: CallModel) -> list[Judgment]:
        rows = await setup.answers.answer(item, call, closed_book=True)
        labels = await setup.answers.grade(item, rows, call)
        return [dataclasses.replace(row, label=labels.get(row.answer or "")) for row in rows]
