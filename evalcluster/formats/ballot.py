"""This module defines `Case`, which is an item as a judge sees it, and `Ballot`.

A ballot is a prompt that asks for a verdict, together with the parser of the judge's reply.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from evalcluster.calls import RAW, Message
from evalcluster.formats.labels import Verdict as Verdict
from evalcluster.formats.labels import normalize_label, parse_score
from evalcluster.formats.parsing import (
    Mark,
    bracketed_label,
    is_doubtful,
    spoken_part,
    with_maximum,
    without_emphasis,
)
from evalcluster.formats.statements import is_overruled, stated_labels
from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.task import Question
from evalcluster.thinking import without_thinking

_OTHER_NAMES: dict[Question, dict[str, Verdict]] = {
    "compare": {"c": TIE, "tie": TIE},
    "check": {
        **dict.fromkeys(("pass", "passed", "correct"), PASS),
        **dict.fromkeys(("fail", "failed", "incorrect"), FAIL),
    },
}
_SLOT = re.compile(r"^(?:response|assistant|answer|model|output) ")
_LONGEST_LABEL = 200

#: A ballot with these labels reads any number, whatever it is said to be out of.
ANY_SCORE: dict[str, Verdict] = {"-1e+300": -1e300, "1e+300": 1e300}


@dataclass(frozen=True, kw_only=True)
class Case:
    """A case holds what a format needs in order to write a judge's prompt about one item.

    That is the item's texts, and options such as whether to offer a tie. A text that the judge must
    not see, such as a withheld reference answer, is empty.
    """

    prompt: str
    #: The responses are in the order in which the judge sees them.
    responses: tuple[str, ...]
    context: str = ""
    reference: str = ""
    rubric: str = ""
    #: The rubric is a criterion's, so a response that meets it passes, whatever else is wrong.
    by_rubric_alone: bool = False
    #: These two fields say whether to offer a tie, and the lowest and highest score to offer.
    ties: bool = False
    scale: tuple[int, int] = (1, 10)
    #: This flag asks the judge to give its reasons before its verdict.
    reason: bool = False
    #: `question` means that the response is a short answer to a question, and `unanswerable` means
    #: that the question may have no answer.
    question: bool = False
    unanswerable: bool = False


class ParsedVerdict(NamedTuple):
    """A parsed verdict is the verdict that was read from a judge's reply."""

    verdict: Verdict
    #: The position is where the verdict label starts in the reply. It is None unless the label was
    #: written exactly as the ballot spells it.
    position: int | None


@dataclass(frozen=True, kw_only=True)
class Ballot:
    """A ballot holds a judge's prompt, the verdict labels on offer, and the reply's parser."""

    prompt: str
    #: This mapping gives the verdict that each offered label stands for.
    labels: Mapping[str, Verdict]
    #: A reply has `lead` just before its verdict label, and `close` just after it.
    lead: str = "[["
    close: str = "]]"
    #: This parser finds the verdict label in a finished reply. The reply's thinking is removed
    #: first, and its Markdown emphasis is replaced by spaces.
    find: Callable[[str], Mark | None] = bracketed_label
    #: This flag means that the judge writes text before its verdict label, so its reply cannot be
    #: begun for it with `lead`.
    writes: bool = False
    #: This flag means that the verdict label is on the reply's first line, so the rest is not
    #: needed.
    first_line: bool = False
    #: The reply may have this many tokens, unless the model sets its own limit.
    max_tokens: int = 1024
    system: str = ""
    #: This flag means that the prompt is plain text to continue, with no chat template.
    raw: bool = False
    #: Each example is a prompt and its right reply. The examples are shown before the prompt.
    examples: tuple[tuple[str, str], ...] = ()
    #: This flag means that evalcluster's wording stands in for the wording of the format's authors.
    paraphrased: bool = False
    #: These labels are read too, before those on offer. None marks a label that is no verdict.
    spellings: Mapping[str, Verdict | None] = field(default_factory=dict)
    #: The user's own parser takes the place of `find`, and sees the reply's emphasis.
    pattern: Callable[[str], Mark | None] | None = None
    #: This flag means that scores between the labels are asked for, so that the probabilities of
    #: the labels would misstate the score.
    fractional: bool = False

    def __post_init__(self) -> None:
        verdicts = set(self.labels.values())
        if verdicts not in ({A, B}, {A, B, TIE}, {PASS, FAIL}) and not self.scale:
            raise ValueError(
                'labels must stand for "A" and "B" (and "tie"), for "pass" and "fail", or for '
                f"scores, and not for {list(self.labels.values())}"
            )
        if not all(isinstance(label, str) and label for label in self.labels):
            raise ValueError(f"labels must be text, and not {list(self.labels)}")

    @property
    def scale(self) -> tuple[float, float] | None:
        """Return the lowest and the highest score on offer, or None if no score is asked for."""
        scores = [v for v in self.labels.values() if isinstance(v, int | float)]
        return (min(scores), max(scores)) if len(scores) == len(self.labels) > 1 else None

    @property
    def question(self) -> Question:
        return "rate" if self.scale else "check" if PASS in self.labels.values() else "compare"

    @property
    def messages(self) -> tuple[Message, ...]:
        """Return the conversation to send: any system message, the examples, and then the
        prompt."""
        if self.raw:
            shown = [*(prompt + reply for prompt, reply in self.examples), self.prompt]
            return (Message(RAW, "\n\n".join(shown)),)
        turns = [Message("system", self.system)] if self.system else []
        for prompt, reply in self.examples:
            turns += [Message("user", prompt), Message("assistant", reply)]
        return (*turns, Message("user", self.prompt))

    def reply_for(self, verdict: Verdict) -> str:
        """Return the shortest reply that would be parsed as this verdict, such as "[[A]]" for A."""
        label = next(label for label, meant in self.labels.items() if meant == verdict)
        return f"{self.lead}{label}{self.close}"

    def read(self, reply: str) -> ParsedVerdict | None:
        """Return the verdict that a reply gives, or None if no verdict can be read from it."""
        spoken = spoken_part(reply)
        mark = self.mark(spoken)
        if mark is None or (verdict := self.meaning(label := mark.label.strip())) is None:
            return None
        if mark.position is None or self.fractional or self.labels.get(label) != verdict:
            return ParsedVerdict(verdict, None)
        position = len(reply) - len(spoken) + mark.position + mark.label.index(label)
        # A tokenizer would take a quoted </think> before the label for the real control token.
        is_exact = reply.startswith(label, position) and spoken == without_thinking(reply)
        return ParsedVerdict(verdict, position if is_exact else None)

    def mark(self, spoken: str) -> Mark | None:
        """Return the verdict label in a reply that has no thinking, or None if it has no clear one.

        A reply with no sure label in the default double brackets may state one in another way.
        """
        if self.pattern:
            return self.pattern(spoken)
        mark = self.find(text := without_emphasis(spoken))
        if self.find is not bracketed_label or (mark and not mark.label):
            return mark
        scale = self.scale
        marks = [with_maximum(text, mark, scale[1]) if scale else mark] if mark else []
        # Only the statements after a sure label in brackets can contradict it.
        start = mark.position if mark and not is_doubtful(spoken, mark) else 0
        stated = stated_labels(
            spoken[start:], self.question, self.labels, lambda x: self.meaning(x) is not None
        )
        marks = stated + marks
        if len({self.meaning(mark.label) for mark in marks}) != 1:
            return None
        verdict = self.meaning(marks[-1].label)
        others = [label for label, meant in self.labels.items() if meant != verdict]
        return None if is_overruled(text[marks[-1].position :], others) else marks[-1]

    def meaning(self, label: str) -> Verdict | None:
        """Return the verdict that a label stands for, or None if it stands for none.

        The label may differ in case, be a synonym (such as "correct" for "PASS"), or be a score
        within the scale that is written another way (such as "7.5" or "7/10").
        """
        if not self.spellings and label in self.labels:
            return self.labels[label]
        if len(label) > _LONGEST_LABEL:
            return None
        if (name := normalize_label(label)) in self.spellings:
            return self.spellings[name]
        if (score := parse_score(label)) and (scale := self.scale):
            if any(meant is not None and parse_score(x) for x, meant in self.spellings.items()):
                return None  # The numbers are codes, and this one has no meaning.
            if label.strip() not in self.labels:
                fits = score.out_of in (None, scale[1]) or self.labels == ANY_SCORE
                return score.value if fits and scale[0] <= score.value <= scale[1] else None
        names = self._names
        return self.labels.get(label.strip(), names.get(name, names.get(_SLOT.sub("", name))))

    @cached_property
    def _names(self) -> dict[str, Verdict | None]:
        offered = {normalize_label(label): meant for label, meant in self.labels.items()}
        return {**_OTHER_NAMES.get(self.question, {}), **offered, **self.spellings}


def score_labels(low: int, high: int) -> dict[str, Verdict]:
    """Return the whole scores from `low` to `high`, keyed by verdict label, as in {"7": 7.0}."""
    return {str(score): float(score) for score in range(low, high + 1)}
