"""This module defines the base class of all judges, and the output that a judge returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol

from evalcluster.calls import Reply, Request, Status
from evalcluster.config.calibration import ScoreCalibration
from evalcluster.config.model import ModelSettings
from evalcluster.formats.ballot import Verdict
from evalcluster.items import Item
from evalcluster.judgments import FAIL, PASS, TIE, CallUsage
from evalcluster.task import TaskSpec

_VERDICT_SCORES: dict[Verdict, float] = {PASS: 1.0, FAIL: 0.0, TIE: 0.5}


class ModelCaller(Protocol):
    """A model caller is an async function that sends requests to a model and returns its replies.

    A judge is handed one, and makes all of its calls through it.
    """

    async def __call__(self, model: ModelSettings, *requests: Request) -> list[Reply]:
        """Return a reply to each request, calling the model only where the store has no reply."""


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
        """Return the output as one number, or None if there is no verdict.

        A pass counts as 1, a fail as 0 and a tie as 0.5. If the possible verdicts or scores have
        probabilities, the result is their mean weighted by those probabilities.
        """
        if self.verdict is None:
            return None
        shares = self.probabilities or {self.verdict: 1.0}
        return sum(
            float(_VERDICT_SCORES.get(verdict, verdict)) * share
            for verdict, share in shares.items()
        )

    def calibrated(self, calibration: ScoreCalibration) -> "JudgeOutput":
        """Return a copy whose score is the rating that it stands for, if the output is a score."""
        if self.score is None or isinstance(self.verdict, str):
            return self
        return replace(self, verdict=calibration.rating(self.score), probabilities={})

    def take_most_probable(self) -> None:
        """Set `verdict` to the one with the highest value in `self.probabilities`.

        If several share the highest probability, the verdict is a tie, or their mean if they are
        numeric scores. If there are no probabilities, set the status to `unparsed` instead.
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

    That is the model, its task, and any prompt, parser and decoding. The modes (pairwise, pointwise
    and so on) use only this base class's interface. So to add a kind of judge, write a subclass and
    add it to the module `evalcluster.plan.judges`, which builds the judges.
    """

    #: Whether the judge calls a model. A judge that does not cannot be shown a changed response.
    makes_calls: ClassVar[bool] = True

    model: ModelSettings
    task: TaskSpec

    @abstractmethod
    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        """Judge an item once for each entry of `shown`, and return the outputs in that order.

        Each entry is a tuple of the responses to show the judge: either one response, or a pair in
        the order in which the judge is to see them.
        """

    @property
    def gives_verdicts(self) -> bool:
        """Return whether the judge gives any verdicts or scores, from which to compute metrics.

        This is false in one case only: a recorded judge in `self_eval` mode, where the data holds
        the model's answers to the questions but not its verdicts on whether they are right.
        """
        return True

    @property
    def gives_scores(self) -> bool:
        """Return whether the judge gives numeric scores, rather than verdicts such as pass."""
        return self.task.question == "rate"

    @property
    def higher_is_better(self) -> bool:
        """Return whether a higher score marks a better response. Outputs are never reversed."""
        return self.model.higher_is_better or bool(self.model.calibration) or not self.gives_scores

    @property
    def score_scale(self) -> tuple[float, float] | None:
        """Return the lowest and highest score that the judge can give, if it has such limits."""
        return self.task.scale

    @property
    def offered_task(self) -> TaskSpec:
        """Return the judge's task, with its scale replaced by the one that the judge really uses.

        The two can differ, because a format or a template may fix a scale of its own.
        """
        return replace(self.task, scale=self.score_scale)

    @property
    def judges_both_orders(self) -> bool:
        """Return whether the judge can give verdicts on a pair in both orders of its responses.

        A recorded judge cannot if the data holds its verdicts for only one order.
        """
        return True

    def probability_of_first(self, first: float, second: float) -> float | None:
        """Return the probability that a response scored `first` is better than one scored `second`.

        Return None if this judge's scores imply no such probability, as is true of most judges.
        """
        return None
