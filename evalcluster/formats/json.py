"""This module defines a format in which the judge replies with a JSON object."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from evalcluster.formats.ballot import Ballot, Case, Verdict
from evalcluster.formats.base import Format, prompt_opening
from evalcluster.formats.json_fields import top_level_field
from evalcluster.formats.labels import ONE_OR_ZERO, YES_OR_NO
from evalcluster.judgments import PASS, TIE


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
            find=partial(top_level_field, field),
            spellings=YES_OR_NO | ONE_OR_ZERO if PASS in labels.values() else {},
        )
