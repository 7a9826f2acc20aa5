"""This module defines what every mode does, and what a mode is given to do it with."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from evalcluster.config.model import Model
from evalcluster.items import Item, ItemKind
from evalcluster.judges.base import Judge, JudgeOutput, ModelCaller
from evalcluster.judgments import Judgment
from evalcluster.modes.answering import AnswerGenerator
from evalcluster.probes.base import Probe
from evalcluster.task import FamilyName, Question


@dataclass(frozen=True, kw_only=True, eq=False)
class JudgingSetup:
    """A judging setup holds the judge, and everything else that a mode uses on each item."""

    judge: Judge
    #: The answer generator supplies the responses where the items are questions.
    answers: AnswerGenerator
    probe: Probe | None = None
    #: Whether a tie is a class of its own, as it is where labels have ties, unless `ties=false`.
    tie_is_class: bool = False
    #: This model has the judge's weights in an engine that gives attention, if the mode needs it.
    attention_model: Model | None = None

    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        """Return the judge's output for each response or pair, of which there may be none."""
        return await self.judge.evaluate(call, item, *shown) if shown else []


@dataclass(frozen=True, kw_only=True)
class Mode(ABC):
    """A mode is a way to show a benchmark's items to a judge, such as singly or in pairs."""

    #: Whether the mode reads the model's attention. Such a mode needs weights, and takes no probes.
    needs_attention: ClassVar[bool] = False

    @abstractmethod
    def unsupported_reason(self, items: Sequence[Item], answers: int) -> str | None:
        """Return why the mode cannot run on these items, with `answers` answers to a question."""

    @abstractmethod
    def questions(self, kind: ItemKind, pinned: Question | None = None) -> tuple[Question, ...]:
        """Return the questions that the mode can ask a judge, with the most suitable first.

        `pinned` is the question that the judge's own config names.
        """

    @abstractmethod
    def family(self, kind: ItemKind) -> FamilyName:
        """Return the family of metrics that the mode's judgments on such items get."""

    def adapted_to(self, judge: Judge) -> Self:
        """Return the mode without any option that the judge cannot follow."""
        return self

    def arrange(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        """Return the items in the form that the mode judges, such as candidates joined in pairs."""
        return items

    @abstractmethod
    async def judge(self, item: Item, setup: JudgingSetup, call: ModelCaller) -> list[Judgment]:
        """Return the judgments of one item.

        The method must await nothing but `call`, and make the same calls when it gets the same
        replies, because a run replays it against the store to find what is missing.
        """
