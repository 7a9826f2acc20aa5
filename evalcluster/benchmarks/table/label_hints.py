"""This module recognises labels whose meaning the user must be asked about."""

import re
from collections.abc import Sequence
from functools import cache

from evalcluster.items import usual_scale

_MERITS = frozenset(
    """
    accept acceptable accepted accurate approved coherent complete consistent correct correctness
    factual faithful faithfulness good grounded harmless helpful honest ok okay pass passed passes
    relevant right safe solved success successful supported truthful useful valid
    """.split()  # noqa: SIM905
)
# These words say who gave a label or what it is about, and leave its direction as it is.
_NEUTRAL_WORDS = frozenset(
    """
    annotation annotations annotator answer data expert final gold human is label labels meta
    metadata output rater response was
    """.split()  # noqa: SIM905
)
_FAULTS = frozenset(
    """
    bad error fail failed fails fault flag flagged hallucinated hallucinates hallucination harmful
    inaccurate incorrect invalid irrelevant not rejected toxic toxicity unfaithful unsafe
    unsupported violation wrong
    """.split()  # noqa: SIM905
)
# A file may have a few codes for a missing rating, such as 98 for "unsure" and 99 for "skipped".
_MOST_CODES = 3
# Ratings that are closer than this are neighbours on one scale.
_LEAST_GAP = 3


@cache
def names_a_merit(column: str) -> bool:
    """Return whether a column's name shows that yes, true or 1 marks a good response.

    That holds for `label`, whose coding the manual defines, and for a name such as `is_correct`.
    A name with any unknown word, such as `not_correct` or `hallucination.label`, shows nothing.
    """
    words = _words(column)
    is_label = _words(column.rpartition(".")[2]) == {"label"}
    return words <= _MERITS | _NEUTRAL_WORDS and (is_label or not _MERITS.isdisjoint(words))


def names_a_fault(column: str) -> bool:
    """Return whether a column's name suggests that yes, true or 1 marks a bad response."""
    return not _FAULTS.isdisjoint(_words(column))


def _words(column: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower()))


def likely_codes(ratings: Sequence[float]) -> list[float]:
    """Return the values, among distinct ratings in ascending order, that look like codes.

    Codes are a few whole numbers at one end. They are negative on a scale that is not symmetric, or
    at least as far from the other ratings as those are spread. A 0 is one too, if the other ratings
    run from 2 without a gap.
    """
    if len(ratings) < 3:
        return []
    negative = [value for value in ratings if value < 0]
    is_symmetric = len(negative) > 1 and ratings[0] == -ratings[-1]
    if _may_be_codes(negative) and len(ratings) - len(negative) > 1 and not is_symmetric:
        return negative
    if len(ratings) > 3 and list(ratings) == [0, *range(2, len(ratings) + 1)]:
        return [0.0]
    for split in range(len(ratings) - 1, 0, -1):
        low, high, gap = ratings[:split], ratings[split:], ratings[split] - ratings[split - 1]
        for codes, others in ((high, low), (low, high)):
            if (
                _may_be_codes(codes)
                and (len(others) > 2 or list(others) == [0, 1])
                and gap >= max(others[-1] - others[0], _LEAST_GAP)
                and usual_scale(others) != usual_scale(ratings)
            ):
                return list(codes)
    return []


def _may_be_codes(values: Sequence[float]) -> bool:
    return 0 < len(values) <= _MOST_CODES and all(value.is_integer() for value in values)
