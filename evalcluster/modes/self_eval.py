"""In mode `self_eval`, a model answers a question, and then judges that very answer."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.calls import LEFT_OUT
from evalcluster.items import Item, ItemKind
from evalcluster.judges.base import ModelCaller
from evalcluster.judgments import FAIL, Judgment
from evalcluster.modes.base import EvaluationMode, JudgingSetup
from evalcluster.modes.pointwise import judge_answers
from evalcluster.task import FamilyName, Question


@dataclass(frozen=True, kw_only=True)
class SelfEval(EvaluationMode):
    """This mode asks a model whether its own answer to a question is right."""

    def unsupported_reason(self, items: Sequence[Item], answers: int) -> str | None:
        return "it needs questions with gold answers" if items[0].responses else None

    def questions(self, kind: ItemKind, pinned: Question | None = None) -> tuple[Question, ...]:
        return ("check",)

    def family(self, kind: ItemKind) -> FamilyName:
        return "self_eval"

    async def judge(self, item: Item, setup: JudgingSetup, call: ModelCaller) -> list[Judgment]:
        # Saying nothing is wrong, even where the right answer is that there is none.
        return [
            row if row.answer or row.status in LEFT_OUT else dataclasses.replace(row, label=FAIL)
            for row in await judge_answers(item, setup, call)
        ]
