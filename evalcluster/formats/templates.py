"""This module handles the user's own prompts, in which `{field}` stands for a part of the item."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from evalcluster.errors import UsageError, unknown
from evalcluster.formats import template_hints as hints
from evalcluster.formats.ballot import Ballot, Case, score_labels
from evalcluster.formats.base import Format
from evalcluster.formats.labels import ONE_OR_ZERO, YES_OR_NO
from evalcluster.judgments import FAIL, PASS
from evalcluster.task import Question

OPTIONAL_FIELDS = ("context", "reference", "rubric")
_FIELDS = ("prompt", "question", "response", "response_a", "response_b", *OPTIONAL_FIELDS)

# A placeholder has single braces, or double braces as in Jinja. Braces around anything except a
# name are plain text.
_PLACEHOLDER = re.compile(r"\{\{ ?([A-Za-z_]\w{0,40}) ?\}\}|\{ ?([A-Za-z_]\w{0,40}) ?\}")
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
    #: A scale that the user set replaces the one that the text seems to name, and the format's.
    given_scale: tuple[int, ...] = ()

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
        """Return the lowest and the highest score to ask for, or () if the format is to decide.

        Unless the user set them, they are read from a phrase such as "[[1]] to [[5]]".
        """
        named = hints.score_range(self.text)
        return tuple(self.given_scale) or (named.ends if named else ())

    def task(self, format: Format, otherwise: Question = "rate") -> Question:
        """Return the task that the template seems to set the judge: "compare", "check" or "rate".

        The task is "compare" if the template has placeholders for two responses. For one response,
        labels in brackets decide. Next comes the later of a range of scores and a choice such as
        "PASS or FAIL", and then any other hint. With no hint at all, the task is `otherwise`.
        """
        if "response_a" in self.fields:
            return "compare"
        ballots = list(map(format.check, _case_alternatives(Case(prompt="", responses=("",)))))
        if any(map(self._encloses, ballots)):
            return "check"
        offers, choice = any(map(self._offers, ballots)), hints.pass_or_fail_position(self.text)
        if named := hints.score_range(self.text):
            is_later = offers and choice is not None and choice > named.position
            return "check" if is_later and not named.is_bracketed else "rate"
        if not offers and hints.mentions_a_score(self.text):
            return "rate"
        return "check" if offers or choice is not None or hints.yes_and_no(self.text) else otherwise

    def doubtful_answers(self, format: Format) -> tuple[str, str] | None:
        """Return the template's words for yes and no, if it asks for those and either may pass."""
        ballots = map(format.check, _case_alternatives(Case(prompt="", responses=("",))))
        if self._yes_and_no or any(map(self._offers, ballots)):
            return None
        return None if hints.pass_or_fail_position(self.text) else hints.yes_and_no(self.text)

    def ballot(self, format: Format, task: Question, case: Case) -> Ballot:
        """Return a ballot whose prompt is this template filled in from `case`.

        The verdict labels and the parser of the reply come from `format`. The ballot normally lets
        the judge write freely before its verdict, because the template may ask for reasons. But if
        the template's last line is just the opening of a verdict, such as the "[[" of "[[A]]", the
        ballot expects the verdict label at the start of the reply.
        """
        cases = _case_alternatives(dataclasses.replace(case, reason=False))
        ballots: list[Ballot] = [getattr(format, task)(one) for one in cases]
        offered = chain(filter(self._encloses, ballots), filter(self._offers, ballots))
        ballot = next(offered, ballots[-1])
        if task == "rate" and self.scale:
            ballot = dataclasses.replace(
                ballot, labels=score_labels(*self.scale), fractional=self._is_fractional
            )
        elif task == "check" and (words := self._yes_and_no) and not self._offers(ballot):
            labels = dict(zip(words, (PASS, FAIL), strict=True))
            ballot = dataclasses.replace(ballot, labels=labels, spellings=YES_OR_NO)
        elif task == "check":  # The template's question may be one to which yes is a fail.
            kept = {x: v for x, v in ballot.spellings.items() if x not in YES_OR_NO | ONE_OR_ZERO}
            ballot = dataclasses.replace(ballot, spellings=kept)
        text, cue = self.text, f"\n{ballot.lead.rstrip()}"
        if ends_in_lead := bool(cue.strip()) and text.endswith(cue):
            text = text.removesuffix(cue).rstrip()
        if case.reason:
            text = f"{text}\n\n{_REASON}"
        at_once = ends_in_lead or (ballot.raw and not ballot.writes)
        return dataclasses.replace(
            format.with_prompt(ballot, fill_placeholders(text, placeholder_values(case))),
            writes=case.reason or ballot.fractional or not at_once,
            first_line=ballot.first_line and ballot.raw and not case.reason,
        )

    @cached_property
    def _yes_and_no(self) -> tuple[str, str] | None:
        """Return the template's words for yes and no, if it offers them and a yes is a pass."""
        return hints.yes_and_no(self.text) if hints.yes_is_a_pass(self.text) else None

    @cached_property
    def _is_fractional(self) -> bool:
        return self.scale == (0, 1) and not hints.offers_only_zero_and_one(self.text)

    def _encloses(self, ballot: Ballot) -> bool:
        """Return whether the template writes each label as a reply would, as in "[A]"."""
        before, after, text = ballot.lead[-1:], ballot.close[:1], self.text.lower()
        return all(f"{before}{label}{after}".lower() in text for label in ballot.labels)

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
