"""A function judge is a Python function of the user's, whose result is its verdict or score."""

import json
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.calls import Invoke, Status
from evalcluster.config.model import PromptSettings
from evalcluster.formats.ballot import ANY_SCORE, Ballot, Case, Verdict
from evalcluster.formats.base import Format
from evalcluster.formats.json import JsonFormat
from evalcluster.formats.labels import parse_score
from evalcluster.formats.reading import ReplyReading
from evalcluster.functions.signature import ONE_RESPONSE, TWO_RESPONSES, FunctionSignature
from evalcluster.items import Item
from evalcluster.judges.base import Judge, JudgeOutput, ModelCaller
from evalcluster.judges.client import output_without_verdict
from evalcluster.judgments import A, B
from evalcluster.task import Question

_WHOLE_REPLY = "(?s)(.+)"


@dataclass(frozen=True, kw_only=True)
class FunctionJudge(Judge):
    """A function judge calls its function with the parts of an item that the signature names.

    How a result is read depends only on the judge's task, format, pattern and labels.
    """

    signature: FunctionSignature
    format: Format
    #: This rubric takes the place of the items' own.
    rubric: str = ""
    #: The function's results are yet to show which of these questions it answers.
    open_questions: tuple[Question, ...] = field(default=(), compare=False)

    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        requests, outputs = [self.request(item, responses) for responses in shown], []
        for request, reply in zip(requests, await call(self.model, *requests), strict=True):
            output = output_without_verdict(self.model, request, reply)
            if reply.status is Status.OK:
                self.read(reply.text, output)
            outputs.append(output)
        return outputs

    def request(self, item: Item, responses: tuple[str, ...]) -> Invoke:
        """Return the call that shows the function these responses, in place of the item's own."""
        reference = "\n".join(reference_texts(item))
        values: dict[str, Any] = {
            name: json.loads(item.columns.get(name, "null")) for name in self.signature.columns
        }
        values |= {
            "prompt": item.prompt,
            "question": item.prompt,
            "context": item.context,
            "reference": reference or ("" if item.responses else "unanswerable"),
            "rubric": self.rubric or item.rubric,
        }
        arguments = {
            name: value
            for name, value in values.items()
            if name in self.signature.required
            or (name in self.signature.names and value not in (None, ""))
        }
        names = TWO_RESPONSES if len(responses) == 2 else ONE_RESPONSE
        return Invoke.of(arguments | dict(zip(names, responses, strict=True)))

    def read(self, text: str, output: JudgeOutput) -> None:
        """Fill in an output with the verdict or score in a result of the function."""
        output.reply, output.verdict = text, self.verdict(text)
        number = self.bare_number(text)
        if output.verdict is None and self.task.question == "compare" and 1 <= (number or 0) <= 2:
            output.probabilities = {A: 2 - float(text), B: float(text) - 1}
            if number in (1, 2):
                output.verdict, output.probabilities = A if number == 1 else B, {}
            else:
                output.take_most_probable()
        if output.verdict is None:
            output.status = Status.UNPARSED

    def verdict(self, text: str) -> Verdict | None:
        """Return the verdict or score that a result is or contains, by its words."""
        if self.gives_scores and (number := self.bare_number(text)) is not None:
            low, high = self.task.scale or (number, number)
            return number if low <= number <= high else None
        if not self.model.pattern and (bare := self._bare_ballot.meaning(text.strip())) is not None:
            return bare
        parsed = self.ballot_for(text).read(text)
        return parsed.verdict if parsed else None

    def bare_number(self, text: str) -> float | None:
        """Return the number that a result is, unless the judge's own keys say how to read it."""
        if self.model.pattern or self._has_codes(text):
            return None
        try:
            number = float(text)
        except ValueError:
            return None
        return number if math.isfinite(number) else None

    @property
    def settings(self) -> PromptSettings:
        """Return the question, scale and rubric as a model's settings, which an export pins."""
        scale = self.task.scale
        is_whole = scale and all(float(end).is_integer() for end in scale)
        return PromptSettings(
            question=self.task.question,
            scale=(int(scale[0]), int(scale[1])) if scale and is_whole else None,
            rubric=self.rubric,
        )

    def ballot_for(self, text: str) -> Ballot:
        """Return the ballot that reads a result. By default, a dict is read by its fields."""
        is_dict = text.startswith('{"') and text.endswith("}")
        return self._dict_ballot if is_dict and self.model.format == "brackets" else self._ballot

    @cached_property
    def _ballot(self) -> Ballot:
        return self._ballot_of(self.format)

    @cached_property
    def _dict_ballot(self) -> Ballot:
        return self._ballot_of(JsonFormat())

    def _ballot_of(self, format: Format) -> Ballot:
        responses = ("", "") if self.task.question == "compare" else ("",)
        case = Case(prompt="", responses=responses, ties=True)
        ballot: Ballot = getattr(format, self.task.question)(case)
        if self.gives_scores:
            ends = {f"{end:g}": float(end) for end in self.task.scale or ()}
            ballot = replace(ballot, labels=ends or ANY_SCORE)
        return self.reading.applied_to(ballot)

    @cached_property
    def reading(self) -> ReplyReading:
        model = self.model
        return ReplyReading(name=model.name, pattern=model.pattern, labels=model.labels)

    @cached_property
    def _bare_ballot(self) -> Ballot:
        """Return a ballot that knows the usual words for verdicts, as a pattern's group does."""
        return replace(self.reading, pattern=_WHOLE_REPLY).applied_to(self._ballot)

    def _has_codes(self, text: str) -> bool:
        """Return whether the judge's labels give numbers other meanings, or skip this one."""
        spellings, written = self._ballot.spellings, parse_score(text)
        codes = {code.value: meant for x, meant in spellings.items() if (code := parse_score(x))}
        return any(meant is not None for meant in codes.values()) or bool(
            written and written.value in codes
        )
