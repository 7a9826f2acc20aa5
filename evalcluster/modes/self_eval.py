"""A model answers a question, then judges that very answer."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.calls import LEFT_OUT
from evalcluster.items import Item, ItemKind
from evalcluster.judges.client import Ask
from evalcluster.judgments import FAIL, Judgment
from evalcluster.modes.base import Cell, FamilyName, Mode
from evalcluster.modes.pointwise import judged_answers
from evalcluster.task import Question


@dataclass(frozen=True, kw_only=True)
class SelfEval(Mode):
    def unsupported_reason(self, items: Sequence[Item], answers: int) -> str | None:
        return "it needs questions with gold answers" if items[0].responses else None

    def tasks(self, kind: ItemKind) -> tuple[Question, ...]:
        return ("check",)

    def scheme(self, kind: ItemKind) -> FamilyName:
        return "self_eval"

    async def judge(self, item: Item, cell: Cell, ask: Ask) -> list[Judgment]:
        # Saying nothing is wrong, even where the right answer is that there is none.
        return [
            row if row.answer or row.status in LEFT_OUT else dataclasses.replace(row, label=FAIL)
            for row in await judged_answers(item, cell, ask)
        ]
