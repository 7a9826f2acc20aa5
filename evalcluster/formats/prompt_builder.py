"""This module builds a judge's prompts from its task, format, template, strategy and rubric."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.cell_key import DIRECT
from evalcluster.config.model import PromptSettings
from evalcluster.errors import plugins_among
from evalcluster.formats.ballot import Ballot, Case, Verdict
from evalcluster.formats.base import Format
from evalcluster.formats.reading import ReplyReading
from evalcluster.formats.strategies import PromptStrategy
from evalcluster.formats.templates import PromptTemplate
from evalcluster.items import Item, may_leak_label
from evalcluster.judgments import PASS, A, B
from evalcluster.keys import digest, recorded_name
from evalcluster.task import DEFAULT_SCALE, TaskSpec


@dataclass(frozen=True, kw_only=True)
class PromptBuilder:
    """A prompt builder turns an item into a judge's prompt, paired with the parser of the reply."""

    format: Format
    task: TaskSpec
    strategy: PromptStrategy = dataclasses.field(default_factory=PromptStrategy)
    template: PromptTemplate | None = None
    #: This rubric is shown for every item, in place of the item's own.
    rubric: str = ""
    #: The guidance opens the prompt about the item itself, and not those of the examples.
    guidance: str = ""
    #: The rubric is a criterion's, and is all that a response is held to.
    by_rubric_alone: bool = False
    #: The labels' scale maps the examples' ratings to the scores that the judge is offered.
    label_scale: tuple[float, float] | None = None
    #: There are a few more examples than `shots`, as an item skips those that are related to it.
    examples: tuple[Item, ...] = ()
    shots: int = 0
    reading: ReplyReading = dataclasses.field(default_factory=ReplyReading)

    def ballot(self, item: Item, *responses: str) -> Ballot:
        """Return the ballot that asks the judge about these responses to an item.

        The responses are shown in the order given, after any few-shot examples.
        """
        ballot = self._ballot(item, responses, reason="reason" in self.strategy.parts)
        if self.guidance:
            prompt = f"Guidance for the judgment below:\n{self.guidance}\n\n{ballot.prompt}"
            ballot = dataclasses.replace(ballot, prompt=prompt)
        unrelated = [example for example in self.examples if not may_leak_label(item, example)]
        shown = tuple(self._example(e, n) for n, e in enumerate(unrelated[: self.shots]))
        return dataclasses.replace(ballot, examples=shown) if shown else ballot

    def ballot_without_responses(self, item: Item) -> Ballot:
        """Return the judge's prompt and reply parser for an item, with the responses left blank."""
        responses = ("", "") if self.task.question == "compare" else ("",)
        return self.ballot(item, *responses)

    @cached_property
    def empty_ballot(self) -> Ballot:
        """Return the ballot for a placeholder item whose prompt and responses are empty.

        Callers use it to learn which verdicts or scores the judge may give, when they have no real
        item at hand.
        """
        return self.ballot_without_responses(Item(id="", prompt=""))

    @property
    def wording(self) -> str:
        """Return a short string that identifies this builder's format, template and rubric.

        It is saved with a fine-tuned judge, so that a later run can warn if it prompts that judge
        differently from how it was trained.
        """
        name, texts = recorded_name(self.format), [self.template_text, self.rubric]
        return f"{name} with a template or rubric {digest(texts)[:8]}" if any(texts) else name

    @property
    def template_text(self) -> str:
        return self.template.text if self.template else ""

    @property
    def settings(self) -> PromptSettings:
        """Return this builder's choices, such as its template and scale, as a model's settings.

        A model whose config has these settings gets the same prompts that this builder writes, in
        any sweep and on any benchmark. An exported judge therefore stays the judge that was
        measured.
        """
        question, scale = self.task.question, self._scale
        if self.template and (offered := self.empty_ballot.scale):  # It may keep its format's.
            scale = (int(offered[0]), int(offered[1]))
        # A plug-in format may use the scale or the tie in a question that has no need of them.
        is_plugin = bool(plugins_among(self.format))
        return PromptSettings(
            template=self.template_text,
            rubric=self.rubric,
            guidance=self.guidance,
            strategy=self.strategy.name or DIRECT,
            withheld=tuple(sorted(self.strategy.withheld)),
            scale=scale if question == "rate" or is_plugin else None,
            shots=self.shots or None,
            question=question,
            ties=self.task.ties if question == "compare" or is_plugin else None,
        )

    @property
    def _scale(self) -> tuple[int, int]:
        low, high = self.task.scale or DEFAULT_SCALE
        return int(low), int(high)

    def _ballot(self, item: Item, responses: tuple[str, ...], reason: bool) -> Ballot:
        is_question = not item.responses
        rubric = "" if "rubric" in self.strategy.withheld else self.rubric or item.rubric
        case = Case(
            prompt=item.prompt,
            responses=responses,
            context=item.context,
            reference=self._reference(item),
            rubric="\n".join(filter(None, (rubric, *self.strategy.aspects))),
            by_rubric_alone=self.by_rubric_alone,
            ties=self.task.ties,
            scale=self._scale,
            reason=reason,
            question=is_question,
            unanswerable=is_question and self.task.unanswerable,
        )
        if self.template:
            ballot = self.template.ballot(self.format, self.task.question, case)
        else:
            ballot = getattr(self.format, self.task.question)(case)
        return self.reading.applied_to(ballot, self.template_text)

    def _reference(self, item: Item) -> str:
        """Return the reference answer to show the judge, or "" if none is to be shown.

        It is normally shown unless the strategy withholds it. But in question answering, the
        reference is the gold answer against which the judge's own verdict is checked. So there it
        is shown only if the template or the strategy explicitly asks for it.
        """
        if "reference" in self.strategy.withheld:
            return ""
        reference = "\n".join(reference_texts(item))
        if item.responses:
            return reference
        requested = self.template.fields if self.template else self.strategy.parts
        return (reference or "unanswerable") if "reference" in requested else ""

    def _example(self, example: Item, position: int) -> tuple[str, str]:
        """Return a few-shot example as (prompt, correct reply). The reply is just the verdict.

        `position` is the example's index among the examples shown. If the example is a pair, its
        better response is placed first when `position` is even and second when it is odd, so that
        the examples do not teach the judge to prefer A or B.
        """
        responses, verdict = example.responses, example.label
        assert verdict is not None
        if self.task.question == "compare" and verdict != (wanted := (A, B)[position % 2]):
            responses, verdict = responses[::-1], wanted
        ballot = self._ballot(example, responses, reason=False)
        return ballot.prompt, ballot.reply_for(self._label_as_verdict(verdict, ballot))

    def _label_as_verdict(self, label: Verdict, ballot: Ballot) -> Verdict:
        """Return the verdict or score that a perfect judge would give an item that has this label.

        If the ballot asks for a score, a pass becomes the highest score, a fail becomes the lowest,
        and a rating is rescaled to the ballot's range. Otherwise the label is returned unchanged.
        """
        if not ballot.scale:
            return label
        low, high = ballot.scale
        if isinstance(label, str):
            return high if label == PASS else low
        assert self.label_scale
        lowest, highest = self.label_scale
        step = round(low + (label - lowest) / (highest - lowest) * (high - low))
        return min(ballot.labels.values(), key=lambda score: abs(float(score) - step))
