"""This module draws the rows of a sheet, so that each row's chance is known exactly."""

import random
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

#: Whole groups are drawn only if a sheet holds this many, since intervals are taken over groups.
FEWEST_GROUPS = 30
#: A sheet for choosing a judge gives this share to the rows on which the judges agree.
AGREEING_SHARE = 0.25


class Draw(NamedTuple):
    """A draw holds the positions of the rows that were drawn, in random order, and all chances.

    A row that was not open to the draw is given the chance that it would have had.
    """

    drawn: list[int]
    chances: list[float]


def draw_evenly(
    groups: Sequence[Hashable], open_rows: Sequence[int], budget: int, rng: random.Random
) -> Draw:
    """Draw at most `budget` of the open rows, each with the same chance, in whole groups if small.

    `groups` has each row's group. The groups are lined up by size and taken at even steps from a
    random start. Each then has the same chance, and the number of rows hardly varies.
    """
    members = defaultdict(list)
    for row in open_rows:
        members[groups[row]].append(row)
    units: list[list[int]] = []
    for rows in members.values():
        units += [rows] if len(rows) * FEWEST_GROUPS <= budget else [[row] for row in rows]
    rng.shuffle(units)
    units.sort(key=len)

    def taken(count: int, start: int) -> list[int]:
        return [row for n in range(count) for row in units[(n * len(units) + start) // count]]

    count = min(budget * len(units) // len(open_rows), len(units))
    while len(taken(count, len(units) - 1)) > budget:
        count -= 1
    drawn = taken(count, rng.randrange(len(units)))
    rng.shuffle(drawn)
    return Draw(drawn, [count / len(units)] * len(groups))


def draw_disputed(
    size: int, disputed: Collection[int], open_rows: Sequence[int], budget: int, rng: random.Random
) -> Draw:
    """Draw `budget` of the open rows among `size`, most of them from the `disputed` ones.

    A disputed row is never less likely than another, and no open row has a chance of 0.
    """
    split = [row for row in open_rows if row in disputed]
    agreed = [row for row in open_rows if row not in disputed]
    budget = min(budget, len(open_rows))
    of_agreed = min(round(AGREEING_SHARE * budget), budget * len(agreed) // len(open_rows))
    of_agreed = min(max(of_agreed, 1, budget - len(split)), len(agreed))
    drawn = rng.sample(split, budget - of_agreed) + rng.sample(agreed, of_agreed)
    rng.shuffle(drawn)
    if_split = (budget - of_agreed) / len(split) if split else 1.0
    if_agreed = of_agreed / len(agreed) if agreed else 1.0
    return Draw(drawn, [if_split if row in disputed else if_agreed for row in range(size)])
