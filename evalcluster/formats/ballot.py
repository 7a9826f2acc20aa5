"""What a judge is shown, and the prompt that asks for its verdict."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from evalcluster.calls import RAW, Message
from evalcluster.formats.parsing import NUMBER, Mark, bracketed_label
from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.thinking import without_thinking

#: "A" (the response shown first), "B", "tie", "pass", "fail", or a score.
Verdict = str | float

_EMPHASIS = str.maketrans("*`", "  ")
_SCORE = re.compile(rf"(-?{NUMBER})(?: ?/ ?(\d{{1,3}}))?")
_OTHER_NAMES = {
    A: {"c": TIE, "tie": TIE},
    PASS: {"pass": PASS, "fail": FAIL, "correct": PASS, "incorrect": FAIL},
}


@dataclass(frozen=True, kw_only=True)
class Case:
    """An item as this cell shows it. What the judge is not to see is empty."""

    prompt: str
    #: In the order shown.
    responses: tuple[str, ...]
    context: str = ""
    reference: str = ""
    rubric: str = ""
    #: Whether to offer a tie, and the lowest and highest score to offer.
    ties: bool = False
    scale: tuple[int, int] = (1, 10)
    #: Whether to ask for reasons before the verdict.
    reason: bool = False
    #: The response is a short answer to a question, which may be that it has none.
    question: bool = False
    unanswerable: bool = False


class ParsedLabel(NamedTuple):
    verdict: Verdict
    #: Where the label starts in the reply, if it was written just as the ballot has it.
    position: int | None


@dataclass(frozen=True, kw_only=True)
class Ballot:
    """A prompt that asks for one of a few labels, with the way to find it in a reply."""

    prompt: str
    #: The verdict that each label on offer stands for.
    labels: Mapping[str, Verdict]
    #: What a reply has just before and after its label.
    lead: str = "[["
    close: str = "]]"
    #: From a finished reply, less its thinking and with spaces for its emphasis.
    find: Callable[[str], Mark | None] = bracketed_label
    #: The judge must write before its label, so its reply cannot be begun with `lead`.
    writes: bool = False
    #: The label is on the reply's first line, and the rest is not needed.
    first_line: bool = False
    #: The reply budget, unless the model sets its own.
    max_tokens: int = 1024
    system: str = ""
    #: Text to continue, with no chat template.
    raw: bool = False
    #: Prompts with their right replies, which come first.
    examples: tuple[tuple[str, str], ...] = ()
    #: Our wording stands in for that of the format's authors.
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
        """The lowest and the highest score, if it asks for one."""
        scores = [v for v in self.labels.values() if isinstance(v, int | float)]
        return (min(scores), max(scores)) if len(scores) == len(self.labels) > 1 else None

    @property
    def messages(self) -> tuple[Message, ...]:
        if self.raw:
            shown = [*(prompt + reply for prompt, reply in self.examples), self.prompt]
            return (Message(RAW, "\n\n".join(shown)),)
        turns = [Message("system", self.system)] if self.system else []
        for prompt, reply in self.examples:
            turns += [Message("user", prompt), Message("assistant", reply)]
        return (*turns, Message("user", self.prompt))

    def reply_for(self, verdict: Verdict) -> str:
        """The shortest reply that gives it."""
        label = next(label for label, meant in self.labels.items() if meant == verdict)
        return f"{self.lead}{label}{self.close}"

    def read(self, reply: str) -> ParsedLabel | None:
        spoken = without_thinking(reply)
        mark = self.find(spoken.translate(_EMPHASIS))
        if mark is None:
            return None
        label = mark.label.strip()
        if label not in self.labels:
            verdict = self._read_loosely(label)
            return None if verdict is None else ParsedLabel(verdict, None)
        skipped = len(reply) - len(spoken) + mark.label.index(label)
        return ParsedLabel(
            self.labels[label], None if mark.position is None else skipped + mark.position
        )

    def _read_loosely(self, label: str) -> Verdict | None:
        """Another case, another name for a verdict, or a score between two steps."""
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
    return {str(score): float(score) for score in range(low, high + 1)}
