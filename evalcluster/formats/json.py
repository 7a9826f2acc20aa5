"""This module defines a format in which the judge replies with a JSON object."""

import dataclasses
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from evalcluster.formats.ballot import Ballot, Case, Verdict
from evalcluster.formats.base import Format, prompt_opening
from evalcluster.formats.parsing import Mark, mask_matches
from evalcluster.judgments import TIE


@dataclass(frozen=True, kw_only=True)
class Json(Format):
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
            find=partial(_in_field, field),
        )


def _in_field(field: str, reply: str) -> Mark | None:
    """The last of the outermost. By pattern, since judges wrap JSON in prose, and break it."""
    key = rf'"{re.escape(field)}"\s{{0,20}}:\s{{0,20}}'
    echo = re.compile(rf'{key}"\w{{1,20}}" ?(?:or|\||/) ?"\w{{1,20}}"', re.IGNORECASE)
    value = re.compile(rf'{key}"?([^",{{}}\n]{{0,40}})|[{{}}]', re.IGNORECASE)
    depth, outermost, mark = 0, math.inf, None
    for match in value.finditer(mask_matches(echo, reply)):
        depth += (match[0] == "{") - (match[0] == "}")
        if match[1] is not None and depth <= outermost:
            outermost, mark = depth, Mark(match[1], match.start(1))
    return mark
