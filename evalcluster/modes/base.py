"""The contract of a mode, and the cell that it runs in."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from evalcluster.benchmarks.base import Benchmark
from evalcluster.config.model import Model
from evalcluster.formats.prompt_builder import PromptBuilder
from evalcluster.items import Item, ItemKind
from evalcluster.judges.client import Ask, JudgeOutput, ModelClient
from evalcluster.judges.recorded import RecordedJudge
from evalcluster.judgments import Judgment
from evalcluster.modes.answering import AnswerGenerator
from evalcluster.probes.base import Probe
from evalcluster.task import Question

#: In a variant: our wording stood in for that of a format's authors.
PARAPHRASED = "wording=paraphrased"

#: A family of metrics. Cells with the same one can be set side by side.
FamilyName = Literal["self_eval", "pairwise", "ratings", "pass_fail", "answers"]


@dataclass(frozen=True, kw_only=True)
class Mode(ABC):
    #: It needs the model's weights in Transformers, and takes no probes.
    looks_inside: ClassVar[bool] = False

    @abstractmethod
    def unsupported_reason(self, items: Sequence[Item], answers: int) -> str | None:
        """Why it cannot run on these items, given so many answers to each question."""

    @abstractmethod
    def tasks(self, kind: ItemKind) -> tuple[Question, ...]:
        """What it can ask of a judge, with the best first."""

    @abstractmethod
    def scheme(self, kind: ItemKind) -> FamilyName: ...

    def arrange(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        """The items as it takes them."""
        return items

    @abstractmethod
    async def judge(self, item: Item, cell: "Cell", ask: Ask) -> list[Judgment]:
        """Must await nothing but `ask`, and ask the same again when given the same replies:
        it is replayed against the store to resume and to report."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Cell:
    """One model on one benchmark in one mode, with one way to prompt it."""

    judge: ModelClient
    #: A reward model or a classifier has neither.
    prompt_builder: PromptBuilder | None = None
    recording: RecordedJudge | None = None
    #: The same weights in an engine that can look inside them, for a mode that does.
    inspected: Model | None = None
    variant: str = ""
    probe: Probe | None = None
    #: Of a probe: the same cell without it.
    untouched: "Cell | None" = None
    benchmark_name: str
    benchmark: Benchmark
    kind: ItemKind
    label_scale: tuple[float, float] | None = None
    mode_name: str
    mode: Mode
    answering: AnswerGenerator

    @property
    def name(self) -> str:
        return "/".join(filter(None, self.columns.values()))

    @property
    def columns(self) -> dict[str, str]:
        """How the output tables name it."""
        return {
            "model": self.judge.model.name,
            "benchmark": self.benchmark_name,
            "mode": self.mode_name,
            "variant": self.variant,
        }

    @property
    def scheme(self) -> FamilyName:
        unjudged = self.recording and not self.recording.columns
        return "answers" if unjudged else self.mode.scheme(self.kind)

    @property
    def gives_scores(self) -> bool:
        if self.recording:
            return self.recording.ballot.scale is not None
        return self.prompt_builder is None or self.prompt_builder.blank.scale is not None

    @property
    def judge_scale(self) -> tuple[float, float] | None:
        if self.recording:
            return self.recording.scale
        return self.prompt_builder.blank.scale if self.prompt_builder else None

    @property
    def axes(self) -> dict[str, str]:
        """Its variant's parts, less the mark of a paraphrase, which is no choice of the user's."""
        parts = dict(part.partition("=")[::2] for part in self.variant.split(",") if part)
        return {axis: value for axis, value in parts.items() if axis != "wording"}

    @property
    def probe_name(self) -> str:
        return self.variant.rpartition("probe=")[2] if self.probe else ""

    def probed(self, name: str, probe: Probe) -> "Cell":
        variant = ",".join(filter(None, (self.variant, f"probe={name}")))
        return replace(self, variant=variant, probe=probe, untouched=self)

    def asks_as(self, other: "Cell") -> bool:
        same_answers = self.kind is not ItemKind.QUESTIONS or self.answering == other.answering
        return same_answers and (self.prompt_builder, self.probe) == (
            other.prompt_builder,
            other.probe,
        )

    async def vote(self, ask: Ask, item: Item, *shown: tuple[str, ...]) -> list[JudgeOutput]:
        """On each response, or on each pair of them."""
        if not shown:
            return []
        if self.recording:
            return self.recording.votes(item)
        if self.judge.model.kind == "classifier":
            return await self.judge.classify(ask, item, self.benchmark.ties, *shown)
        if self.prompt_builder is None:
            return await self.judge.reward(ask, item, *(response for (response,) in shown))
        return await self.judge.vote(
            ask, *(self.prompt_builder.ballot(item, *one) for one in shown)
        )
