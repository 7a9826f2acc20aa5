"""This module handles the user's own prompts, in which `{field}` stands for a part of the item."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from evalcluster.errors import UsageError, unknown
from evalcluster.formats.ballot import Ballot, Case, score_labels
from evalcluster.formats.base import Format
from evalcluster.task import Question

OPTIONAL_FIELDS = ("context", "reference", "rubric")
_FIELDS = ("prompt", "question", "response", "response_a", "response_b", *OPTIONAL_FIELDS)

# A placeholder has single braces, or double braces as in Jinja. Braces around anything except a
# name are plain text.
_PLACEHOLDER = re.compile(r"\{\{ ?([A-Za-z_]\w{0,40}) ?\}\}|\{ ?([A-Za-z_]\w{0,40}) ?\}")
_RANGES = [
    re.compile(r"\[\[(\d{1,3})\]\](?: \([\w ]{1,20}\))? (?:to|and) \[\[(\d{1,3})\]\]"),
    re.compile(
        r"(?:scale(?: of| from)?|from|between) (\d{1,3})(?: \([\w ]{1,20}\))?"
        r"(?: to | and | ?- ?)(\d{1,3})\b(?! (?:sentences|words|lines|paragraphs))"
    ),
]
_REASON = "Think it through step by step before you give your verdict."


def placeholder_values(case: Case) -> dict[str, str]:
    """Return a dict from each placeholder's name, such as "prompt", to its text in `case`."""
    names = ("response_a", "response_b") if len(case.responses) == 2 else ("response",)
    values = dict(zip(names, case.responses, strict=True))
    values |= {name: getattr(case, name) for name in ("prompt", *OPTIONAL_FIELDS)}
    return values | {"question": case.prompt}


def fill_placeholders(template: str, values: Mapping[str, str]) -> str:
    """Return the template with each placeholder, such as `{prompt}`, replaced by its value.

    All are replaced in one pass, so a value that itself contains `{prompt}` is left as it is.
    """

    def value(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return values.get(name.lower(), f"{{{name}}}")

    return _PLACEHOLDER.sub(value, template)


@dataclass(frozen=True)
class PromptTemplate:
    """A prompt template is a judge prompt that the user wrote, with placeholders for the item."""

    #: The file name is kept as the user typed it.
    file: str
    text: str
    #: This scale replaces the format's own when the template's text names no scale.
    usual_scale: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        for _, name in _PLACEHOLDER.findall(self.text):
            if name and name.lower() not in _FIELDS:
                mistake = unknown("placeholder", name, _FIELDS)
                raise UsageError(
                    f"{self.file}: {mistake} To keep it as text, write {{{{{name}}}}}."
                )
        responses = {name for name in self.fields if name.startswith("response")}
        if responses not in ({"response"}, {"response_a", "response_b"}):
            raise UsageError(
                f"{self.file} must hold {{response_a}} and {{response_b}}, or else {{response}}."
            )

    @cached_property
    def fields(self) -> frozenset[str]:
        """Return the names of the placeholders that the template uses."""
        names = ((doubled or single).lower() for doubled, single in _PLACEHOLDER.findall(self.text))
        return frozenset(names).intersection(_FIELDS)

    @cached_property
    def scale(self) -> tuple[int, ...]:
        """Return the lowest and the highest score that the template's text asks for.

        They are read from a phrase such as "[[1]] to [[5]]" or "from 1 to 5". If the text states no
        range, or conflicting ones, return the fallback `self.usual_scale`, which may be empty.
        """
        for pattern in _RANGES:
            ranges = {(int(low), int(high)) for low, high in pattern.findall(self.text)}
            if len(ranges := {ends for ends in ranges if 0 < ends[1] - ends[0] <= 100}) == 1:
                return ranges.pop()
        return self.usual_scale

    def task(self, format: Format) -> Question:
        """Return the task that the template sets the judge: "compare", "check" or "rate".

        The task is "compare" if the template has placeholders for two responses. Otherwise it is
        "check" if the template mentions the format's verdict labels for pass and fail, and "rate"
        if it does not.
        """
        if "response_a" in self.fields:
            return "compare"
        ballots = map(format.check, _case_alternatives(Case(prompt="", responses=("",))))
        return "check" if any(map(self._offers, ballots)) else "rate"

    def ballot(self, format: Format, task: Question, case: Case) -> Ballot:
        """Return a ballot whose prompt is this template filled in from `case`.

        The verdict labels and the parser of the reply come from `format`. The ballot normally lets
        the judge write freely before its verdict, because the template may ask for reasons. But if
        the template's last line is just the opening of a verdict, such as the "[[" of "[[A]]", the
        ballot expects the verdict label at the start of the reply.
        """
        cases = _case_alternatives(dataclasses.replace(case, reason=False))
        ballots: list[Ballot] = [getattr(format, task)(one) for one in cases]
        ballot = next(filter(self._offers, ballots), ballots[-1])
        if task == "rate" and self.scale:
            ballot = dataclasses.replace(ballot, labels=score_labels(*self.scale))
        text, cue = self.text, f"\n{ballot.lead.rstrip()}"
        if ends_in_lead := bool(cue.strip()) and text.endswith(cue):
            text = text.removesuffix(cue).rstrip()
        if case.reason:
            text = f"{text}\n\n{_REASON}"
        at_once = ends_in_lead or (ballot.raw and not ballot.writes)
        return dataclasses.replace(
            format.with_prompt(ballot, fill_placeholders(text, placeholder_values(case))),
            writes=case.reason or not at_once,
            first_line=ballot.first_line and ballot.raw and not case.reason,
        )

    def _offers(self, ballot: Ballot) -> bool:
        """Return whether the template's text mentions every verdict label that a ballot accepts.

        A label counts as mentioned if it appears between the characters that surround it in a
        reply, as in "[A]". A label of more than three characters, such as "PASS", may also appear
        as a bare word.
        """
        before, after = ballot.lead[-1:], ballot.close[:1]
        return all(
            f"{before}{label}{after}".lower() in self.text.lower()
            or (len(label) > 3 and re.search(rf"\b{re.escape(label)}\b", self.text))
            for label in ballot.labels
        )


def _case_alternatives(case: Case) -> list[Case]:
    """Return [an altered copy of `case`, `case`], for which a format offers different labels.

    The caller uses whichever of the two gives the verdict labels that a user's template mentions.
    For a pair, the copy allows a tie, because a template may offer one even if the benchmark has no
    ties. For a single response, the copy flips `case.question`, which selects between the labels
    PASS/FAIL and Correct/Incorrect.
    """
    if len(case.responses) == 2:
        return [dataclasses.replace(case, ties=True), case]
    return [dataclasses.replace(case, question=not case.question), case]
