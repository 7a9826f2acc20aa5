"""This module knows the ways in which a verdict label or a score may be written."""

import re
import unicodedata
from typing import NamedTuple

from evalcluster.judgments import FAIL, PASS

#: A verdict is "A" (the response shown first), "B", "tie", "pass", "fail", or a score.
Verdict = str | float
#: Spellings map normalized labels to their verdicts. None marks a label that is no verdict.
Spellings = dict[str, Verdict | None]

#: These answers are a pass and a fail only if the judge was asked about a merit, and not a fault.
YES_OR_NO: Spellings = {"yes": PASS, "no": FAIL, "true": PASS, "false": FAIL}
#: These numbers are a pass and a fail only in a place that cannot hold a score.
ONE_OR_ZERO: Spellings = {"1": PASS, "0": FAIL}

# A comma before three digits may separate thousands, so it is no decimal comma.
_NUMBER = r"(?:\d{1,9}(?:\.\d{1,20}|,\d{1,2})?|(?:\.|0,)\d{1,20})(?:e[+-]?\d{1,2})?"
_UNIT = r"(?: ?(?:points?|stars?|[分点점]))?"
_SCORE = re.compile(
    rf"([+-]?{_NUMBER}){_UNIT}(?:(?: ?/ ?| \(?out of )(\d{{1,3}})(?:\.0)?{_UNIT}\)?)?"
)


class WrittenScore(NamedTuple):
    """A written score is a number such as 4, with the 5 of "4/5" if the judge wrote one."""

    value: float
    out_of: float | None


def parse_score(label: str) -> WrittenScore | None:
    """Return the score that a label such as "4", "4,5", "4/5" or "4 stars" states, or None."""
    if not (found := _SCORE.fullmatch(_folded(label))):
        return None
    return WrittenScore(float(found[1].replace(",", ".")), float(found[2]) if found[2] else None)


def normalize_label(label: str) -> str:
    """Return a label in a canonical form, so that "Yes." equals "yes" and "1.0" equals "1"."""
    score = parse_score(label)
    return f"{score.value:.15g}" if score and score.out_of is None else _folded(label)


def _folded(label: str) -> str:
    folded = unicodedata.normalize("NFKC", label).casefold().replace("\u2212", "-")
    return " ".join(folded.replace("_", " ").split()).rstrip(".!\u3002")
