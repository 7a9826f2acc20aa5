"""This module defines a format in which the judge replies with a JSON object."""

import dataclasses
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from evalcluster.formats.ballot import Ballot, Case, Verdict
from evalcluster.formats.base import Format, prompt_opening
from evalcluster.formats.parsing import Mark
from evalcluster.judgments import TIE

# Judges put line breaks in strings. Integers stay text, since Python refuses very long ones.
_DECODER = json.JSONDecoder(strict=False, parse_int=str)
# This pattern finds a field's name up to its value, or a brace. `object` opens a JSON object.
_TOKEN = re.compile(r'"(?P<name>[^"\n]{0,100})"\s*:\s*|(?P<object>\{(?=\s*"))|[{}]')
_END_OF_FIELD = re.compile(r"[ \t\r]*(?:[,}\n]|$)")
# A judge that repeats its instructions writes a choice of values, such as "A" or "B".
_ANOTHER_CHOICE = re.compile(r' ?(?:or|\||/) ?"')
# The parser's errors each take time in proportion to the reply's length, so their number is capped.
_MOST_BROKEN_VALUES = 100


@dataclass(frozen=True, kw_only=True)
class JsonFormat(Format):
    """The JSON format asks for the verdict or the score in a named field of a JSON object."""

    verdict_field: str = "verdict"
    score_field: str = "score"

    def _ballot(
        self, case: Case, question: str, reply: str, labels: Mapping[str, Verdict]
    ) -> Ballot:
        labels = {TIE if meant == TIE else label: meant for label, meant in labels.items()}
        ballot = Ballot(prompt="", labels=labels, writes=case.reason)
        if ballot.scale:
            field, quote = self.score_field, ""
            values = f"a whole number from {case.scale[0]} to {case.scale[1]}, higher being better"
        else:
            field, quote = self.verdict_field, '"'
            first, second, *tie = (f'"{label}"' for label in labels)
            values = (
                f"{first} or {second}{f', or {tie[0]} if neither is better' if tie else ''}"
                if len(case.responses) == 2
                else f"{first} if so, or {second} if not"
            )
        reasons = '"reason" holds your reasoning, step by step, and then ' if case.reason else ""
        return dataclasses.replace(
            ballot,
            prompt=f"{prompt_opening(case)}{question} Reply with a JSON object alone, in which "
            f'{reasons}"{field}" is {values}.',
            lead=f'{{"{field}": {quote}',
            close=f"{quote}}}",
            find=partial(_top_level_field, field),
        )


def _top_level_field(field: str, reply: str) -> Mark | None:
    """Return the value of a JSON field in a judge's reply as a verdict label, or None.

    The field's last occurrence counts, and occurrences in nested objects are ignored. Values are
    decoded one at a time, because judges wrap their JSON in prose and often write invalid JSON,
    such as an unescaped quotation mark in their reasons. If the last occurrence has an invalid
    value, the result is None even if an earlier occurrence is valid.
    """
    mark, position, broken = None, 0, 0
    depths = [0]  # For each open brace, this stack holds how many JSON objects are open there.
    while token := _TOKEN.search(reply, position):
        start = position = token.end()
        if token["name"] is None:
            if token[0] == "{":
                depths.append(depths[-1] + 1 if token["object"] else depths[-1])
            elif len(depths) > 1:
                depths.pop()
            continue
        wanted = depths[-1] <= 1 and token["name"].casefold() == field.casefold()
        if not (wanted or depths[-1]):
            continue  # A quoted word and a colon in prose may introduce the object.
        try:
            value, position = _DECODER.raw_decode(reply, start)
        except (json.JSONDecodeError, RecursionError):
            broken += 1
            if broken > _MOST_BROKEN_VALUES:
                return None
            if wanted:
                mark = None
            continue
        if wanted and not _ANOTHER_CHOICE.match(reply, position):
            whole = _END_OF_FIELD.match(reply, position)
            mark = _as_mark(value, reply[start:position], start) if whole else None
    return mark


def _as_mark(value: object, source: str, start: int) -> Mark:
    """Return a JSON value from a judge's reply as a verdict label, with its offset in the reply.

    `value` is the decoded value, `source` is its JSON text, and `start` is the offset of that text.
    The offset returned is None for a string with escape sequences, because the decoded label does
    not appear literally in the reply.
    """
    if not source.startswith('"'):
        return Mark(source, start)
    return Mark(str(value), start + 1 if source[1:-1] == value else None)
