"""Best of N by a pairwise judge: a round robin, and a knockout, played from its stored verdicts.

A match is the mean over its orders. A tie, a missing verdict and two identical responses are each
a coin toss, scored by expectation, as is a tie for the most wins. Resampled by group.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalcluster.judgments import A, B
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.picks import Picks, curve_sizes
from evalcluster.metrics.stats.bootstrap import Floats, Statistic

Seats = NDArray[np.intp]
#: From each set's chances that one seat beats another, to each seat's chance of being picked.
Selector = Callable[[Floats], Floats]

# Five candidates can be seated in this many ways, so up to there all of them are played.
_DRAWS = 120
_EXACT_UP_TO = 5


class _Fields(NamedTuple):
    """The candidate sets of one size."""

    first_rows: Seats
    worth: Floats
    beats: Floats


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    fields = _fields(rows)
    return _played(rows, fields, None) if fields else {}


def curves(rows: JudgmentFrame) -> Iterator[tuple[float, dict[str, Statistic]]]:
    """At each N, over the sets that have at least N candidates."""
    fields = _fields(rows)
    for n in curve_sizes(max(fields, default=0)):
        yield n, _played(rows, fields, n)


def _round_robin(beats: Floats) -> Floats:
    wins = beats.sum(axis=2)
    leads = np.isclose(wins, wins.max(axis=1, keepdims=True))
    return np.asarray(leads / leads.sum(axis=1, keepdims=True))


def _knockout(beats: Floats) -> Floats:
    """The winners of the two halves meet."""
    half = beats.shape[1] // 2
    if not half:
        return np.ones((len(beats), 1))
    left, right = _knockout(beats[:, :half, :half]), _knockout(beats[:, half:, half:])
    meet = left[:, :, None] * right[:, None, :]
    across = beats[:, :half, half:]
    return np.hstack([(meet * across).sum(axis=2), (meet * (1 - across)).sum(axis=1)])


def _played(rows: JudgmentFrame, fields: dict[int, _Fields], n: int | None) -> dict[str, Statistic]:
    orders = rows.orders
    found = _selected(rows, fields, n, _round_robin, lambda n: orders * n * (n - 1) / 2)
    knockout = _selected(rows, fields, n, _knockout, lambda n: orders * (n - 1))
    own = ("recovery", "regret", "pick_value", "pick_calls", "top1")
    return found | {f"knockout_{name}": knockout[name] for name in own if name in knockout}


def _selected(
    rows: JudgmentFrame,
    fields: dict[int, _Fields],
    n: int | None,
    selector: Selector,
    cost: Callable[[int], float],
) -> dict[str, Statistic]:
    values = np.zeros((7, len(rows.status)))
    for size, (first_rows, worth, beats) in fields.items():
        if size >= (drawn := n or size):
            outcomes = [
                _outcome(worth, beats, seats[:drawn], selector) for seats in _seatings(size)
            ]
            values[:5, first_rows] = np.mean(outcomes, axis=0)
            values[5, first_rows], values[6, first_rows] = cost(drawn), size
    pick, best, random, top1, random_top1, calls, sizes = values
    labels = np.concatenate([field.worth.ravel() for field in fields.values()])
    counted, sample = sizes > 0, rows.sample
    picks = Picks(
        rows=rows, counted=counted, pick=pick, best=best, random=random, calls=calls, labels=labels
    )
    whole_sets = {
        "top1": sample.mean(top1, counted),
        "baseline_top1": sample.mean(random_top1, counted),
        "candidates": sample.mean(sizes, counted, (2, max(fields))),
    }
    return picks.statistics() | ({} if n else whole_sets)


def _outcome(worth: Floats, beats: Floats, seats: Seats, selector: Selector) -> list[Floats]:
    worth, chance = worth[:, seats], selector(beats[:, seats[:, None], seats])
    best = worth.max(axis=1)
    is_best = worth == best[:, None]
    top1 = (chance * is_best).sum(axis=1)
    return [(chance * worth).sum(axis=1), best, worth.mean(axis=1), top1, is_best.mean(axis=1)]


@cache
def _seatings(size: int) -> list[Seats]:
    """Everyone has each seat equally often, so a judge that tosses a coin gets just chance."""
    if size <= _EXACT_UP_TO:
        return list(map(np.array, permutations(range(size))))
    random = np.random.default_rng(size)
    shuffled = [random.permutation(size) for _ in range(-(-_DRAWS // size))]
    return [np.roll(seats, turn) for seats in shuffled for turn in range(size)]


def _fields(rows: JudgmentFrame) -> dict[int, _Fields]:
    """By size. A set with a row that is left out or unlabelled does not count."""
    worth_a, worth_b = rows.numbers("worth_a"), rows.numbers("worth_b")
    usable = rows.counted & ~np.isnan(worth_a + worth_b)
    if not usable.any():
        return {}
    sets, verdict = rows.text("candidate_set"), rows.text("verdict")
    first, second = rows.text("candidate"), rows.text("candidate_b")
    lead = np.select([verdict == A, verdict == B], [0.5, -0.5], 0)
    members = defaultdict(list)
    for row in np.flatnonzero(~np.isin(sets, sets[~usable])):
        members[sets[row]].append(row)

    by_size = defaultdict(list)
    for own in members.values():
        names, seats = np.unique([first[own], second[own]], return_inverse=True)
        (a, b), size = seats.reshape(2, -1), len(names)
        worth, (leads, games) = np.zeros(size), np.zeros((2, size, size))
        worth[a], worth[b] = worth_a[own], worth_b[own]
        np.add.at(leads, (a, b), lead[own])
        np.add.at(games, (a, b), 1)
        by_size[size].append((own[0], worth, 0.5 + (leads - leads.T) / (games + games.T).clip(1)))
    return {
        size: _Fields(*map(np.array, zip(*some, strict=True))) for size, some in by_size.items()
    }
