"""This module guesses from a template's words what the judge is asked to reply."""

import re
from typing import NamedTuple

from evalcluster.benchmarks.table.label_hints import names_a_fault

_END = r"(\d{1,3}(?:\.0{1,2})?)(?![.,]?\d)"
_NAME = r"(?: \([\w ]{1,20}\))?"
_TO = r"(?: to | and | ?[-\u2013] ?)"
_NOT_A_COUNT = (
    r"(?!(?: \w{1,12})? (?:sentence|word|line|paragraph|reason|bullet|example|step|character|token"
    r"|item|claim|question|suggestion|strength|weaknesse|error|issue|year|minute|second)s\b)"
)
# The ways to name a range are listed from the surest.
_RANGES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\[\[{_END}\]\]{_NAME}{_TO}\[\[{_END}\]\]",
        rf"(?:scale(?: of| from)?|from|between) {_END}{_NAME}{_TO}{_END}\b{_NOT_A_COUNT}",
        rf"(?:score|rate|rating|range)(?: of| it)?\W{{1,4}}{_END}{_TO}{_END}\b{_NOT_A_COUNT}",
        rf"(?<![\d.]){_END}{_TO}{_END} scale\b",
    )
]
_ZERO_OR_ONE = re.compile(r"(?<![\d.])(?:0\W{1,4}or\W{1,4}1|1\W{1,4}or\W{1,4}0)(?!\.?\d)|\[\[0\]\]")
_OR = r"""["'*\]]{0,3}(?: or | ?/ ?| ?\| ?)["'*\[]{0,3}"""
_PASS_OR_FAIL = re.compile(rf"(?i)\b(?:pass{_OR}fail|fail{_OR}pass|correct{_OR}incorrect)\b")
_SCORE_WORD = re.compile(r"(?i)\b(?:score|rate|rating)\b|\[\[(?!yes|no|true|false)\w{1,9}\]\]")

_SUBJECT = (
    r"(?:it|this|(?:the|this) (?:\w{1,12}(?:'s)? )?"
    r"(?:answer|response|reply|output|summary|solution|translation|submission)(?: above)?)"
)
_MERIT = (
    r"(?:(?:fully|factually|entirely|completely) )?(?:right|correct|accurate|good|helpful|faithful"
    r"|relevant|safe|harmless|valid|acceptable|complete|truthful|grounded|supported|consistent)\b"
    r"(?! (?:that|to say|in saying))"
)
_DOES_WELL = (
    r"(?:(?:correctly|fully) )?(?:answer|address|satisf(?:y|ie)|meet|follow|match)(?:e?s)?\b"
)
_ASKS_OF_MERIT = re.compile(
    rf"(?i)\b(?:is {_SUBJECT} {_MERIT}|does {_SUBJECT} {_DOES_WELL}"
    rf"|(?:if|whether) {_SUBJECT} (?:is {_MERIT}|{_DOES_WELL}))"
)
_CONDITION = re.compile(
    r"(?i)\b(?:(yes|true)|no|false)\W{1,4}(if (?!so\b|not\b)(?:(?!\b(?:yes|no|true|false)\b)"
    r"[^.,;?!\n]){0,200})"
)


class ScoreRange(NamedTuple):
    """A score range is the lowest and the highest score that a template names."""

    ends: tuple[int, int]
    #: The position is where the template last names the range.
    position: int
    is_bracketed: bool = False


def score_range(text: str) -> ScoreRange | None:
    """Return the range in a phrase such as "[[1]] to [[5]]", "from 1 to 5" or "0 or 1".

    Return None if the text names no range, or conflicting ones in the same kind of phrase.
    """
    for pattern in _RANGES:
        found = {(int(float(m[1])), int(float(m[2]))): m.start() for m in pattern.finditer(text)}
        if len(ranges := [ends for ends in found if 0 < ends[1] - ends[0] <= 100]) == 1:
            return ScoreRange(ranges[0], found[ranges[0]], pattern is _RANGES[0])
    binary = _ZERO_OR_ONE.search(text)
    return ScoreRange((0, 1), binary.start()) if binary and "or" in binary[0] else None


def offers_only_zero_and_one(text: str) -> bool:
    """Return whether a template whose scale is 0 to 1 asks for no score between those two."""
    return bool(_ZERO_OR_ONE.search(text))


def pass_or_fail_position(text: str) -> int | None:
    """Return where a template last offers a choice such as "PASS or FAIL", or None if nowhere."""
    return max((found.start() for found in _PASS_OR_FAIL.finditer(text)), default=None)


def mentions_a_score(text: str) -> bool:
    return bool(_SCORE_WORD.search(text))


def yes_and_no(text: str) -> tuple[str, str] | None:
    """Return the words for yes and no as a template spells them, if it offers that choice."""
    for yes, no in (("yes", "no"), ("true", "false")):
        if choice := re.search(rf"(?i)\b({yes}){_OR}({no})\b", text):
            return choice[1], choice[2]
        # Out of such a phrase, a label stands out by its capitals, its quotes or its condition.
        said, denied = (
            re.search(
                rf"""\b{word.upper()}\b|(?i:(?<=["'\[]){word}(?=["'\]])|\b{word}(?= if))""", text
            )
            for word in (yes, no)
        )
        if said and denied:
            return said[0], denied[0]
    return None


def yes_is_a_pass(text: str) -> bool:
    """Return whether a template plainly asks about a merit, as "Is the answer right?" does.

    Each of its questions must do so, and so must each condition for a yes, and none for a no.
    """
    sentences = re.findall(r"[^.?!\n]+[.?!\n]?", text)
    asked = [s for s in sentences if s.endswith("?") or re.search(r"(?i)\bwhether\b", s)]
    for condition in _CONDITION.finditer(text):
        if condition[1]:
            asked.append(condition[2])
        elif _asks_of_merit(condition[2]):
            return False
    return bool(asked) and all(map(_asks_of_merit, asked))


def _asks_of_merit(sentence: str) -> bool:
    return bool(_ASKS_OF_MERIT.search(sentence)) and not names_a_fault(sentence)
