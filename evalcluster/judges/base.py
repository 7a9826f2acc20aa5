"""This module defines what every judge does, and what a judge gives back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol

from evalcluster.calls import Reply, Request, Status
from evalcluster.config.model import Model
from evalcluster.formats.ballot import Verdict
from evalcluster.items import Item
from evalcluster.judgments import FAIL, PASS, TIE, CallUsage
from evalcluster.task import TaskSpec

_VERDICT_SCORES: dict[Verdict, float] = {PASS: 1.0, FAIL: 0.0, TIE: 0.5}


class ModelCaller(Protocol):
    """A function of this type is a judge's only way to reach a model."""

    async def __call__(self, model: Model, *requests: Request) -> list[Reply]:
        """Return a reply to each request, from the store or from the model."""


@dataclass(slots=True, kw_only=True)
class JudgeOutput:
    """A judge output is what a judge said about one response, or about one ordered pair."""

    status: Status
    #: The verdict or score that the judge wrote, or else the most probable one.
    verdict: Verdict | None = None
    #: Each verdict's probability. They sum to 1, or are absent where only text was read.
    probabilities: dict[Verdict, float] = field(default_factory=dict)
    #: The probability that all the verdict labels had together, before they were normalised.
    label_mass: float | None = None
    reply: str | None = None
    error: str | None = None
    #: The key of the stored call that the verdict came from.
    call: str | None = None
    usage: CallUsage = field(default_factory=CallUsage)

    @property
    def score(self) -> float | None:
        """Return the expected score, where a pass counts as 1 and a fail as 0."""
        if self.verdict is None:
            return None
        shares = self.probabilities or {self.verdict: 1.0}
        return sum(
            float(_VERDICT_SCORES.get(verdict, verdict)) * share
            for verdict, share in shares.items()
        )

    def take_most_probable(self) -> None:
        """Set the verdict to the most probable one.

        Equally probable verdicts make a tie, and equally probable scores give their mean.
        """
        if not self.probabilities:
            self.status = Status.UNPARSED
            return
        highest = max(self.probabilities.values())
        leaders = [verdict for verdict, share in self.probabilities.items() if share == highest]
        if len(leaders) == 1:
            self.verdict = leaders[0]
        elif isinstance(leaders[0], str):
            self.verdict = TIE
        else:
            self.verdict = sum(map(float, leaders)) / len(leaders)


@dataclass(frozen=True, kw_only=True)
class Judge(ABC):
    """A judge is everything that turns an item into a verdict or a score.

    That is the model, its task, and any prompt, parser and decoding. Modes know a judge by this
    class alone, so a new kind of judge is one subclass and one entry in `plan.judges`.
    """

    #: Whether the judge calls a model. A judge that does not cannot be shown a changed response.
    makes_calls: ClassVar[bool] = True

    model: Model
    task: TaskSpec

    @abstractmethod
    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        """Return an output for each of `shown`, which is one response or an ordered pair."""

    @property
    def gives_verdicts(self) -> bool:
        """Return False for a model that only answered questions, and judged nothing."""
        return True

    @property
    def gives_scores(self) -> bool:
        """Return whether the judge gives numbers, which need a threshold to become passes."""
        return self.task.question == "rate"

    @property
    def score_scale(self) -> tuple[float, float] | None:
        """Return the lowest and highest score that the judge can give, if it has such limits."""
        return self.task.scale

    @property
    def offered_task(self) -> TaskSpec:
        """Return the task with the scale that the judge is really offered, if it gives scores."""
        return replace(self.task, scale=self.score_scale)

    @property
    def judges_both_orders(self) -> bool:
        """Return whether the judge can give a verdict on a pair whose responses are swapped."""
        return True

    def probability_of_first(self, first: float, second: float) -> float | None:
        """Return the probability that the first of two scored responses is the better one.

        Most judges' scores imply no such probability, and they return None.
        """
        return None
