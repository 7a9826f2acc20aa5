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
    annotator answer expert final gold human is label labels output rater response was
    """.split()  # noqa: SIM905
)


@cache
def names_a_merit(column: str) -> bool:
    """Return whether a column's name shows that yes, true or 1 marks a good response.

    That holds for `label`, whose coding the manual defines, and for a name such as `is_correct`.
    A name with any unknown word, such as `not_correct`, shows nothing.
    """
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.rpartition(".")[2]).lower()
    words = re.findall(r"[^\W\d_]+", name)
    return words == ["label"] or (
        not _MERITS.isdisjoint(words) and _MERITS.union(_NEUTRAL_WORDS).issuperset(words)
    )


def lone_codes(ratings: Sequence[float]) -> list[float]:
    """Return the values, among distinct ratings in ascending order, that look like codes.

    A code is a whole number. It is the only negative value, or it is the lowest or the highest
    value and is at least as far from the other ratings as those are spread.
    """
    if len(ratings) < 3:
        return []
    lowest, highest = ratings[0], ratings[-1]
    if lowest.is_integer() and lowest < 0 <= ratings[1]:
        return [lowest]
    return [
        value
        for value, others in ((lowest, ratings[1:]), (highest, ratings[:-1]))
        if value.is_integer()
        and len(others) > 2
        and min(abs(value - other) for other in others) >= others[-1] - others[0]
        and usual_scale(others) != usual_scale(ratings)
    ]
