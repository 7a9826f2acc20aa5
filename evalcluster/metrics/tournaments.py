"""These metrics measure best-of-N selection by a judge that compares two responses at a time.

The winner of a candidate set is found in two ways: by a round robin and by a knockout tournament. A
match is the judge's comparison of two candidates, averaged over the orders in which they were
shown. Each gets half a win if the verdict is a tie or is missing, or if their texts are identical.
Candidates that tie for the most wins are equally likely to be picked. Intervals come from a
bootstrap over groups of related items.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalcluster.judgments import A, B
from evalcluster.metrics.best_of_n import BestOfNOutcomes, curve_sizes
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Statistic

Indices = NDArray[np.intp]
#: A tournament rule takes each set's chances that one candidate beats another, and returns each
#: candidate's chance of being picked.
TournamentRule = Callable[[Floats], Floats]

# Five candidates can be seeded in 120 ways, so every seeding is played up to that size.
_DRAWS = 120
_EXACT_UP_TO = 5


class _SameSizeCandidateSets(NamedTuple):
    """These arrays describe all the candidate sets that have the same number of candidates.

    For each set, they hold the index of its first judgment row, its candidates' labels, and the
    results of the judge's comparisons between every two of its candidates.
    """

    first_rows: Indices
    numeric_labels: Floats
    #: For each set, this is the matrix of the chances that one candidate beats another.
    beats: Floats
    lengths: Floats


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the metrics of picking each candidate set's winner by round robin and by knockout.

    All of a set's candidates take part. The result is empty if every set has a row that is
    unlabelled or excluded from the metrics.
    """
    sets_by_size = _sets_by_size(rows)
    return _tournament_statistics(rows, sets_by_size, None) if sets_by_size else {}


def curves(rows: JudgmentFrame) -> Iterator[tuple[float, dict[str, Statistic]]]:
    """Yield (N, metrics by name) for round-robin and knockout tournaments of N candidates.

    The point at N uses the candidate sets that have at least N candidates.
    """
    sets_by_size = _sets_by_size(rows)
    for n in curve_sizes(max(sets_by_size, default=0)):
        yield n, _tournament_statistics(rows, sets_by_size, n)


def _round_robin(beats: Floats) -> Floats:
    """Return each candidate's chance of winning a round robin, with ties broken at random.

    `beats[s, i, j]` is the chance that candidate i beats candidate j in candidate set s. The winner
    is the candidate with the most expected wins.
    """
    wins = beats.sum(axis=2)
    winners = np.isclose(wins, wins.max(axis=1, keepdims=True))
    return np.asarray(winners / winners.sum(axis=1, keepdims=True))


def _knockout(beats: Floats) -> Floats:
    """Return each candidate's chance of winning a single-elimination tournament.

    `beats[s, i, j]` is the chance that candidate i beats candidate j in candidate set s. The winner
    among the first half of the candidates meets the winner among the second half, recursively.
    """
    half = beats.shape[1] // 2
    if not half:
        return np.ones((len(beats), 1))
    left, right = _knockout(beats[:, :half, :half]), _knockout(beats[:, half:, half:])
    meet = left[:, :, None] * right[:, None, :]
    across = beats[:, :half, half:]
    return np.hstack([(meet * across).sum(axis=2), (meet * (1 - across)).sum(axis=1)])


def _tournament_statistics(
    rows: JudgmentFrame, sets_by_size: dict[int, _SameSizeCandidateSets], n: int | None
) -> dict[str, Statistic]:
    orders = rows.orders
    found = _rule_statistics(
        rows, sets_by_size, n, _round_robin, lambda n: orders * n * (n - 1) / 2
    )
    knockout = _rule_statistics(rows, sets_by_size, n, _knockout, lambda n: orders * (n - 1))
    own = ("recovery", "regret", "pick_value", "pick_calls", "top1")
    return found | {f"knockout_{name}": knockout[name] for name in own if name in knockout}


def _rule_statistics(
    rows: JudgmentFrame,
    sets_by_size: dict[int, _SameSizeCandidateSets],
    n: int | None,
    selector: TournamentRule,
    cost: Callable[[int], float],
) -> dict[str, Statistic]:
    """Return the best-of-N metrics for one kind of tournament among `n` candidates of each set.

    `selector` plays the tournament, such as a round robin or a knockout. If `n` is None, all of a
    set's candidates take part. Otherwise the set is shuffled and its first `n` take part. The
    shuffle also decides who meets whom, so the results are averaged over many shuffles. `cost`
    gives the number of judgments that a tournament of a given size takes.
    """
    values = np.zeros((9, len(rows.status)))
    for size, (first_rows, numeric_labels, beats, lengths) in sets_by_size.items():
        if size >= (drawn := n or size):
            outcomes = [
                _outcome(numeric_labels, beats, seeding[:drawn], selector)
                for seeding in _seedings(size)
            ]
            values[:5, first_rows] = np.mean(outcomes, axis=0)
            values[5, first_rows], values[6, first_rows] = cost(drawn), size
            values[7:, first_rows] = [
                _label_of_highest(numeric_labels, x) for x in (lengths, -lengths)
            ]
    pick, best, random, top1, random_top1, calls, sizes, longest, shortest = values
    labels = np.concatenate([sets.numeric_labels.ravel() for sets in sets_by_size.values()])
    counted, sample = sizes > 0, rows.sample
    picks = BestOfNOutcomes(
        rows=rows, counted=counted, pick=pick, best=best, random=random, calls=calls, labels=labels
    )
    whole_sets = {
        "top1": sample.mean(top1, counted),
        "baseline_top1": sample.mean(random_top1, counted),
        "candidates": sample.mean(sizes, counted, (2, max(sets_by_size))),
        **picks.length_baselines(longest, shortest),
    }
    if n:
        return picks.statistics()
    return picks.statistics() | whole_sets


def _label_of_highest(numeric_labels: Floats, values: Floats) -> Floats:
    """Return each set's mean label over the candidates that have its highest value."""
    highest = values == values.max(axis=1, keepdims=True)
    return np.asarray(np.average(numeric_labels, axis=1, weights=highest))


def _outcome(
    numeric_labels: Floats, beats: Floats, seeding: Indices, selector: TournamentRule
) -> list[Floats]:
    """Play one tournament in each candidate set, with the entrants that `seeding` lists in order.

    Return five arrays with a value for each set: the winner's expected label, the best label, the
    mean label, the chance that the winner has the best label, and the chance that a random entrant
    has it.
    """
    numeric_labels, chance = (
        numeric_labels[:, seeding],
        selector(beats[:, seeding[:, None], seeding]),
    )
    best = numeric_labels.max(axis=1)
    is_best = numeric_labels == best[:, None]
    top1 = (chance * is_best).sum(axis=1)
    return [
        (chance * numeric_labels).sum(axis=1),
        best,
        numeric_labels.mean(axis=1),
        top1,
        is_best.mean(axis=1),
    ]


@cache
def _seedings(size: int) -> list[Indices]:
    """Return permutations of `size` candidates, as the orders in which they enter a tournament.

    Small sets get every permutation, and larger sets get a sample. Every candidate has each
    position equally often, so a judge that tosses a coin does exactly as well as a random pick.
    """
    if size <= _EXACT_UP_TO:
        return list(map(np.array, permutations(range(size))))
    random = np.random.default_rng(size)
    shuffled = [random.permutation(size) for _ in range(-(-_DRAWS // size))]
    return [np.roll(seeding, turn) for seeding in shuffled for turn in range(size)]


def _sets_by_size(rows: JudgmentFrame) -> dict[int, _SameSizeCandidateSets]:
    """Return the candidate sets' labels and match results, grouped by the number of candidates.

    A set is skipped if any of its rows is unlabelled or is excluded from the metrics, as after a
    failed call. So is a set of which the cell judged only a part, whose rows have no set's name.
    """
    worth_a, worth_b = rows.numbers("worth_a"), rows.numbers("worth_b")
    usable = rows.counted & ~np.isnan(worth_a + worth_b)
    if usable.any():
        usable &= rows.text("candidate_set") != ""
    if not usable.any():
        return {}
    sets, verdict = rows.text("candidate_set"), rows.text("verdict")
    first, second = rows.text("candidate"), rows.text("candidate_b")
    length_a, length_b = (np.nan_to_num(rows.numbers(name)) for name in ("length_a", "length_b"))
    advantage = np.select([verdict == A, verdict == B], [0.5, -0.5], 0)
    members = defaultdict(list)
    for row in np.flatnonzero(~np.isin(sets, sets[~usable])):
        members[sets[row]].append(row)

    by_size = defaultdict(list)
    for own in members.values():
        names, seeding = np.unique([first[own], second[own]], return_inverse=True)
        (a, b), size = seeding.reshape(2, -1), len(names)
        (numeric_labels, lengths), (advantages, games) = (
            np.zeros((2, size)),
            np.zeros((2, size, size)),
        )
        numeric_labels[a], numeric_labels[b] = worth_a[own], worth_b[own]
        lengths[a], lengths[b] = length_a[own], length_b[own]
        np.add.at(advantages, (a, b), advantage[own])
        np.add.at(games, (a, b), 1)
        beats = 0.5 + (advantages - advantages.T) / (games + games.T).clip(1)
        by_size[size].append((own[0], numeric_labels, beats, lengths))
    return {
        size: _SameSizeCandidateSets(*map(np.array, zip(*some, strict=True)))
        for size, some in by_size.items()
    }
