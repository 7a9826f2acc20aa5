"""This module defines the base class of modes, and the setup with which a mode judges items."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from evalcluster.config.model import ModelSettings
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
    attention_model: ModelSettings | None = None

    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        """Return the judge's output on each entry of `shown`, in the same order.

        An entry is a tuple of the response texts to show together: one response, or a pair. If
        `shown` is empty, the judge is not called.
        """
        outputs = await self.judge.evaluate(call, item, *shown) if shown else []
        if calibration := self.judge.model.calibration:
            return [output.calibrated(calibration) for output in outputs]
        return outputs


@dataclass(frozen=True, kw_only=True)
class EvaluationMode(ABC):
    """An evaluation mode is a way to show items to a judge, such as singly or in pairs."""

    #: Whether the mode reads the model's attention. Such a mode needs weights, and takes no probes.
    needs_attention: ClassVar[bool] = False

    @abstractmethod
    def unsupported_reason(self, items: Sequence[Item], answers: int) -> str | None:
        """Return why the mode cannot run on these items, or None if it can.

        If the items are questions, `answers` is the number of answers that each question will get.
        """

    @abstractmethod
    def questions(self, kind: ItemKind, pinned: Question | None = None) -> tuple[Question, ...]:
        """Return which of "compare", "rate" and "check" the mode can ask a judge, best first.

        `pinned` is the one that the judge's own config specifies, if any, which a mode may prefer.
        """

    @abstractmethod
    def family(self, kind: ItemKind) -> FamilyName:
        """Return which set of metrics, such as "ratings", this mode gets on items of this kind."""

    def adapted_to(self, judge: Judge) -> Self:
        """Return this mode with any option turned off that the judge does not support.

        For example, `both_orders` is turned off for a recorded judge that saw pairs in only one
        order.
        """
        return self

    def arrange(self, items: Sequence[Item]) -> Sequence[Item]:
        """Return a benchmark's items, converted to the form that this mode judges.

        By default they are unchanged. Mode `pairwise`, for example, joins single responses to the
        same prompt into pairs.
        """
        return items

    @abstractmethod
    async def judge(self, item: Item, setup: JudgingSetup, call: ModelCaller) -> list[Judgment]:
        """Return the judgments of one item, sending every request to a model through `call`.

        An implementation must await nothing but `call`, and must make the same requests whenever it
        gets the same replies. This is because the method is also run without an event loop, on
        stored replies, to find which calls are missing.
        """
