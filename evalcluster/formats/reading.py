"""This module applies a judge's own `pattern` and `labels`, which say how to read its replies."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import regex  # type: ignore[import-untyped]

from evalcluster.config.model import ABSTENTION
from evalcluster.errors import UsageError
from evalcluster.formats.ballot import Ballot
from evalcluster.formats.labels import ONE_OR_ZERO, Spellings, Verdict, normalize_label, parse_score
from evalcluster.formats.parsing import Mark
from evalcluster.judgments import FAIL, PASS, TIE, VERDICT_WORDS, A, B
from evalcluster.task import Question

#: A pattern may search one reply for this many seconds.
MOST_SECONDS = 2.0

# A pattern's group is read as the data's labels are, and so may hold these words too.
_USUAL_WORDS: dict[Question, Spellings] = {
    "check": ONE_OR_ZERO | {word: meant for meant in (PASS, FAIL) for word in VERDICT_WORDS[meant]},
    "compare": {word: meant for meant in (A, B, TIE) for word in VERDICT_WORDS[meant]},
    "rate": {},
}
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true", "1": "0", "0": "1"}


@dataclass(frozen=True, kw_only=True)
class ReplyReading:
    """A reply reading holds the user's own way to find a judge's verdict label and to decode it."""

    #: The judge's name is for messages.
    name: str = ""
    pattern: str | None = None
    #: This mapping lists the labels of each verdict, as in {"pass": ("C",), "fail": ("I",)}.
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def spellings(self, question: Question) -> Spellings:
        """Return what the user's labels mean in answer to a question.

        If only one of a pair such as yes and no is given, the other has the opposite meaning.
        """
        given: Spellings = {
            normalize_label(label): verdict
            for key, labels in self.labels.items()
            if (verdict := _verdict_of(key, question)) is not None or key == ABSTENTION
            for label in labels
        }
        if question == "check" and len(verdicts := set(given.values()) - {None}) == 1:
            other = FAIL if PASS in verdicts else PASS
            given = {_OPPOSITES[x]: other for x in given if given[x] and x in _OPPOSITES} | given
        return given

    def only_for(self, question: Question) -> "ReplyReading":
        """Return the reading without the labels that answer other questions."""
        kept = {
            key: labels
            for key, labels in self.labels.items()
            if key == ABSTENTION or _verdict_of(key, question) is not None
        }
        return dataclasses.replace(self, labels=kept)

    def can_answer(self, question: Question) -> bool:
        """Return whether any of the user's labels is a verdict on the question."""
        return any(verdict is not None for verdict in self.spellings(question).values())

    def contradicts_usual(self, question: Question) -> bool:
        """Return whether a label has another meaning than usual, as under `labels.pass=no`."""
        given, usual = self.spellings(question), _USUAL_WORDS[question]
        return any(meant and usual.get(label, meant) != meant for label, meant in given.items())

    def applied_to(self, ballot: Ballot, template: str = "") -> Ballot:
        """Return the ballot with its replies read in the user's way. Its prompt stays as it is.

        If the user's `template` mentions their labels, those become the labels on offer, and so
        get probabilities. Otherwise they can be read only from a reply that is written out.
        """
        if not (self.pattern or self.labels):
            return ballot
        question = ballot.question
        given = self.spellings(question)
        usual = {**ballot.spellings, **(_USUAL_WORDS[question] if self.pattern else {})}
        if self.contradicts_usual(question):
            usual = {}
        elif any(meant is not None and parse_score(label) for label, meant in given.items()):
            usual = {label: meant for label, meant in usual.items() if label not in ONE_OR_ZERO}
        offered = _mentioned(given, template)
        return dataclasses.replace(
            ballot,
            labels=offered or ballot.labels,
            spellings=usual | given,
            pattern=self._last_match if self.pattern else None,
            writes=ballot.writes or bool(self.pattern) or not offered,
        )

    def _last_match(self, reply: str) -> Mark | None:
        """Return the group of the pattern's last match. Raise a UsageError if that takes too long.

        The pattern is not tried again after that, since every reply may take as long.
        """
        if not self._timeouts:
            try:
                last = None
                for match in self._compiled.finditer(reply, timeout=MOST_SECONDS):
                    last = match
                return Mark(last[1], last.start(1)) if last and last[1] is not None else None
            except (TimeoutError, MemoryError):
                self._timeouts.append(len(reply))
        raise UsageError(
            f"model.{self.name}.pattern takes over {MOST_SECONDS:g} seconds on a reply of "
            f"{self._timeouts[0]:,} characters. Remove any nested repeat such as (a+)+, and any "
            "leading .* from it. The same command will then read the stored replies."
        )

    @cached_property
    def _compiled(self) -> regex.Pattern:
        return regex.compile(self.pattern)

    @cached_property
    def _timeouts(self) -> list[int]:
        return []


def _verdict_of(key: str, question: Question) -> Verdict | None:
    """Return the verdict that a key of `labels` names, or None if it is for another question."""
    if question == "rate":
        return None if (score := parse_score(key)) is None else score.value
    return key if key in ((PASS, FAIL) if question == "check" else (A, B, TIE)) else None


def _mentioned(spellings: Spellings, template: str) -> dict[str, Verdict]:
    """Return the labels as a template spells them, or nothing unless it has enough for a ballot."""
    found: dict[str, Verdict] = {}
    for label, verdict in spellings.items():
        written = re.findall(rf"(?i)(?<![\w{{]){re.escape(label)}(?![\w}}])", template)
        if written and verdict is not None:
            found[min(written)] = verdict  # Capitals sort first, and mark a label among prose.
    verdicts = set(found.values())
    return found if len(verdicts - {TIE}) > 1 else {}
