"""From an item to its ballot, by one cell's format, template, strategy and rubric."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.formats.ballot import Ballot, Case, Verdict
from evalcluster.formats.base import Format
from evalcluster.formats.strategies import PromptStrategy
from evalcluster.formats.templates import PromptTemplate
from evalcluster.items import Item, may_leak_label
from evalcluster.judgments import PASS, A, B
from evalcluster.keys import digest
from evalcluster.task import Question


@dataclass(frozen=True, kw_only=True)
class PromptBuilder:
    format: Format
    task: Question
    benchmark: Benchmark
    strategy: PromptStrategy = dataclasses.field(default_factory=PromptStrategy)
    template: PromptTemplate | None = None
    #: For every item, in place of its own.
    rubric: str = ""
    #: The scores to offer, unless the format has its own; and the labels' scale, if known.
    scale: tuple[int, int] = (1, 10)
    label_scale: tuple[float, float] | None = None
    #: A few more than `shots`, since an item passes over those that are akin to it.
    examples: tuple[Item, ...] = ()
    shots: int = 0

    def ballot(self, item: Item, *responses: str) -> Ballot:
        ballot = self._ballot(item, responses, reason="reason" in self.strategy.parts)
        others = [example for example in self.examples if not may_leak_label(item, example)]
        shown = tuple(self._example(e, n) for n, e in enumerate(others[: self.shots]))
        return dataclasses.replace(ballot, examples=shown) if shown else ballot

    @cached_property
    def blank(self) -> Ballot:
        """Its labels are those of every ballot."""
        return self.unfilled(Item(id="", prompt=""))

    @property
    def wording(self) -> str:
        """Names its format, template and rubric: what a model that is tuned on it gets used to."""
        own = [self.template.text if self.template else "", self.rubric]
        return type(self.format).__name__ + f" with a template or rubric {digest(own)[:8]}" * any(
            own
        )

    def unfilled(self, item: Item) -> Ballot:
        return self.ballot(item, *[""] * (2 if self.task == "compare" else 1))

    def _ballot(self, item: Item, responses: tuple[str, ...], reason: bool) -> Ballot:
        question = not item.responses
        rubric = "" if "rubric" in self.strategy.withheld else self.rubric or item.rubric
        case = Case(
            prompt=item.prompt,
            responses=responses,
            context=item.context,
            reference=self._reference(item),
            rubric="\n".join(filter(None, (rubric, *self.strategy.aspects))),
            ties=self.benchmark.ties,
            scale=self.scale,
            reason=reason,
            question=question,
            unanswerable=question and self.benchmark.unanswerable,
        )
        if self.template:
            return self.template.ballot(self.format, self.task, case)
        ballot: Ballot = getattr(self.format, self.task)(case)
        return ballot

    def _reference(self, item: Item) -> str:
        """A question's gold answer is what its judge is tested against, so it must be asked for."""
        if "reference" in self.strategy.withheld:
            return ""
        if item.responses:
            return "\n".join(reference_texts(item))
        asked_for = self.template.fields if self.template else self.strategy.parts
        return ("\n".join(reference_texts(item)) or "unanswerable") * ("reference" in asked_for)

    def _example(self, example: Item, position: int) -> tuple[str, str]:
        """With no reasons, which we do not have. The better response changes slot each time."""
        responses, verdict = example.responses, example.label
        assert verdict is not None
        if self.task == "compare" and verdict != (wanted := (A, B)[position % 2]):
            responses, verdict = responses[::-1], wanted
        ballot = self._ballot(example, responses, reason=False)
        return ballot.prompt, ballot.reply_for(self._on_scale(verdict, ballot))

    def _on_scale(self, label: Verdict, ballot: Ballot) -> Verdict:
        if not ballot.scale:
            return label
        low, high = ballot.scale
        if isinstance(label, str):
            return high if label == PASS else low
        assert self.label_scale
        lowest, highest = self.label_scale
        return round(low + (label - lowest) / (highest - lowest) * (high - low))
