"""This module tests whether a mean is above 0, in a way that stays valid however often one looks.

An e-value is the wealth of a gambler who starts with 1, and bets on each new value being positive.
If the mean is not above 0, the chance that the wealth ever reaches W is at most 1 / W.
"""

import math

import numpy as np

from evalcluster.metrics.stats.bootstrap import Floats

#: The wealth is split equally between gamblers who stake these shares of theirs on each value.
_STAKES = np.array([0.1, 0.2, 0.35, 0.55, 0.8])
# Far less wealth than this settles any test, and far more would overflow.
_MOST_LOG_WEALTH = 50

_FEWEST_GROUPS_A_ROUND = 20
_LEAST_GROWTH, _MOST_GROWING_ROUNDS = 1.25, 20


def e_values(values: Floats, are_bounded: bool) -> Floats:
    """Return the e-value of each row of `values`, against its mean being 0 or less.

    It is exact if the values are bounded, so that none is below -1. Otherwise the logarithm of the
    wealth is taken to second order, which is exact for symmetric values and close for many.
    """
    bets = values[..., None] * _STAKES
    growth = np.log1p(bets) if are_bounded else bets - bets**2 / 2
    return np.asarray(np.exp(growth.sum(axis=-2).clip(max=_MOST_LOG_WEALTH)).mean(axis=-1))


def round_ends(groups: int) -> list[int]:
    """Return how many of so many groups have been seen at the end of each round.

    Later rounds are longer, since each look at the results widens the intervals a little.
    """
    growth = max(_LEAST_GROWTH, (groups / 100) ** (1 / _MOST_GROWING_ROUNDS))
    ends = [min(_FEWEST_GROUPS_A_ROUND, groups)]
    while ends[-1] < groups:
        end = max(ends[-1] + _FEWEST_GROUPS_A_ROUND, math.ceil(ends[-1] * growth))
        ends.append(min(end, groups))
    return ends
