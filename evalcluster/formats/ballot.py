"""This module defines `Case`, which is an item as a judge sees it, and `Ballot`.

A ballot is a prompt that asks for a verdict, together with the parser of the judge's reply.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from evalcluster.calls import RAW, Message
from evalcluster.formats.parsing import NUMBER, Mark, bracketed_label
from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.thinking import without_thinking

#: A verdict is "A" (the response shown first), "B", "tie", "pass", "fail", or a score.
Verdict = str | float

_SCORE = re.compile(rf"(-?{NUMBER})(?: ?/ ?(\d{{1,3}}))?")
_OTHER_NAMES = {
    A: {"c": TIE, "tie": TIE},
    PASS: {"pass": PASS, "fail": FAIL, "correct": PASS, "incorrect": FAIL},
}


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
        spoken = without_thinking(reply)
        mark = self.find(spoken.replace("*", " ").replace("`", " "))  # Emphasis is ignored.
        if mark is None:
            return None
        label = mark.label.strip()
        if label not in self.labels:
            verdict = self._read_loosely(label)
            return None if verdict is None else ParsedVerdict(verdict, None)
        skipped = len(reply) - len(spoken) + mark.label.index(label)
        return ParsedVerdict(
            self.labels[label], None if mark.position is None else skipped + mark.position
        )

    def _read_loosely(self, label: str) -> Verdict | None:
        """Return the verdict for a label that is not exactly one of those offered, or else None.

        The label may differ in case, be a synonym (such as "correct" for "PASS"), or be a score
        within the scale that is written another way (such as "7.5" or "7/10").
        """
        if self.scale and (score := _SCORE.fullmatch(label)):
            low, high = self.scale
            fits = low <= float(score[1]) <= high and float(score[2] or high) == high
            return float(score[1]) if fits else None
        names: dict[str, Verdict] = {}
        for verdict in self.labels.values():
            names |= _OTHER_NAMES.get(str(verdict), {})
        names |= {name.casefold(): verdict for name, verdict in self.labels.items()}
        label = label.casefold()
        return names.get(label, names.get(label.removeprefix("response ")))


def score_labels(low: int, high: int) -> dict[str, Verdict]:
    """Return the whole scores from `low` to `high`, keyed by verdict label, as in {"7": 7.0}."""
    return {str(score): float(score) for score in range(low, high + 1)}
