"""This module asks a model a question, and extracts the short answer from its reply."""

import re
from itertools import takewhile
from typing import NamedTuple

from evalcluster.benchmarks.base import Benchmark
from evalcluster.formats.base import passage_section
from evalcluster.items import Item
from evalcluster.thinking import without_thinking

_LEAD_IN = re.compile(
    r"^[*#\s]*(?:the )?(?:final |short )?answer(?:\**:| is\b:?|[*\s]*$)|^\s*```\w*\s*$",
    re.IGNORECASE,
)
_BULLET = re.compile(r"\s*[-*\u2022] ")
_ABSTAINS = re.compile(r"\bunanswerable\b", re.IGNORECASE)
_WRAPPING = ' \t\r*`"\u201c\u201d'


class ExtractedAnswer(NamedTuple):
    """An extracted answer is the short answer that was found in a model's reply."""

    text: str
    #: This flag means that the reply went on to another line, so running out of tokens did not
    #: shorten the answer.
    line_ended: bool


def question_prompt(item: Item, benchmark: Benchmark, closed_book: bool = False) -> str:
    """Return the prompt that asks for a short answer. `closed_book` leaves out the passage."""
    context = "" if closed_book else item.context
    may_abstain = benchmark.unanswerable and not closed_book
    instructions = [
        f"Answer the question{' from the passage alone' if context else ''},",
        "with a short phrase and not a sentence.",
        benchmark.answer_hint,
        'If the passage gives no answer, reply "unanswerable".' if may_abstain else "",
    ]
    task = " ".join(filter(None, instructions))
    return f"{passage_section(context)}{task}\n\nQuestion: {item.prompt}\nShort answer:"


def find_answer(reply: str) -> ExtractedAnswer | None:
    """Return the short answer in a model's reply to a question, or None if there is none.

    The answer is the first line that is not blank or a mere lead-in, such as "The answer is:". If
    that line starts a bulleted list, the bullets are joined with semicolons. An "Answer:" prefix,
    Markdown emphasis and a final full stop are removed, because benchmarks' official scorers expect
    a bare answer: the scorer of DROP reads "12.5." as 125.
    """
    lines = without_thinking(reply).split("\n")
    for start, line in enumerate(lines):
        text = _strip_decoration(line)
        if text and not text.endswith(":"):
            block = list(takewhile(_BULLET.match, lines[start:])) or [line]
            return ExtractedAnswer(
                "; ".join(map(_strip_decoration, block)), start + len(block) < len(lines)
            )
    return None


def _strip_decoration(line: str) -> str:
    if bullet := _BULLET.match(line):
        line = line[bullet.end() :]
    return _LEAD_IN.sub("", line).strip(_WRAPPING).removesuffix(".").rstrip(_WRAPPING)


def abstains(answer: str) -> bool:
    """Return whether an answer says that the question is unanswerable."""
    return bool(_ABSTAINS.search(answer))
