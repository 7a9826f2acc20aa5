"""This module compares the systems that wrote a benchmark's responses, with one judge's help.

It gives each system's value, the differences between them, and the ranks that cannot be ruled out.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from evalcluster.analysis.results import EstimateWithInterval
from evalcluster.metrics import systems
from evalcluster.metrics.registry import MetricUnit
from evalcluster.metrics.stats.bootstrap import Floats, Mask
from evalcluster.metrics.stats.influence import Means, TTest, step_down_level
from evalcluster.metrics.system_rows import SystemRows

#: Two systems are compared on the prompts that both answered, if those are this share of either's.
_LEAST_SHARED = 0.5


class LabelCoverage(Enum):
    """Label coverage says how well the labels stand for the systems' responses."""

    NONE = auto()
    #: Nobody knows how the labelled rows were chosen, so they cannot correct the judge.
    NOT_RANDOM = auto()
    RANDOM = auto()
    COMPLETE = auto()


class Pairing(Enum):
    """A pairing says on which rows two systems are compared."""

    #: The two answered the same prompts, or their values are win rates.
    ALL_ROWS = auto()
    SHARED_PROMPTS = auto()
    #: The two share few prompts, so their difference may come from the prompts.
    UNPAIRED = auto()


class SystemDifference(NamedTuple):
    """A system difference is one system's value minus another's, or minus the others' mean."""

    estimate: EstimateWithInterval
    #: This interval allows for all the differences that were tested together. Claims quote it.
    adjusted: EstimateWithInterval
    standard_error: float
    pairing: Pairing = Pairing.ALL_ROWS

    @property
    def is_surely_positive(self) -> bool:
        return self.adjusted.low > 0

    def negated(self) -> "SystemDifference":
        return self._replace(estimate=self.estimate.negated(), adjusted=self.adjusted.negated())


class SystemRank(NamedTuple):
    """A system rank is a place, counted from 1, with the range that cannot be ruled out."""

    value: float | None
    best: int
    worst: int


@dataclass(frozen=True)
class SystemEstimates:
    """System estimates hold one metric for each system that has it, and for each two of those."""

    values: Mapping[str, EstimateWithInterval] = field(default_factory=dict)
    differences: Mapping[tuple[str, str], SystemDifference] = field(default_factory=dict)

    def is_surely_ahead(self, system: str, other: str) -> bool:
        difference = self.differences.get((system, other))
        return bool(difference and difference.is_surely_positive)

    def ranks(self, names: Sequence[str]) -> dict[str, SystemRank]:
        """Return each system's rank, from the first to the last. Equal systems share their places.

        The ranges hold all the true ranks at once, unless a difference is wrongly called sure.
        """
        ranks = {}
        for name in names:
            leads = [x for other in names if (x := self.differences.get((name, other)))]
            behind = sum(1 - np.sign(round(lead.estimate.value, 12)) for lead in leads) / 2
            ranks[name] = SystemRank(
                float(1 + behind) if name in self.values else None,
                best=1 + sum(self.is_surely_ahead(other, name) for other in names),
                worst=len(names) - sum(lead.is_surely_positive for lead in leads),
            )
        return dict(sorted(ranks.items(), key=lambda pair: pair[1].value or np.inf))


@dataclass(frozen=True, kw_only=True)
class SystemComparison:
    """A system comparison holds all that one judge and the labels say of a benchmark's systems."""

    rows: SystemRows
    coverage: LabelCoverage
    by_judge: SystemEstimates
    by_labels: SystemEstimates
    #: These two are empty without labels that stand for all rows. The biases also need the judge
    #: and the labels to share a scale.
    corrected: SystemEstimates
    biases: SystemEstimates
    #: The judge's bias towards each system is this far above its mean bias towards the others.
    favour: Mapping[str, SystemDifference]

    @property
    def is_corrected(self) -> bool:
        return self.coverage in (LabelCoverage.RANDOM, LabelCoverage.COMPLETE)

    @property
    def best(self) -> SystemEstimates:
        """Return the best estimates at hand: the corrected ones, or else the judge's."""
        return self.corrected if self.is_corrected else self.by_judge

    @cached_property
    def ranks(self) -> dict[str, SystemRank]:
        return self.best.ranks(self.rows.names)

    @property
    def judge_unit(self) -> MetricUnit:
        return MetricUnit.SHARE if self.rows.are_verdicts else MetricUnit.AMOUNT

    @property
    def label_unit(self) -> MetricUnit:
        return MetricUnit.AMOUNT if self.rows.are_rated else MetricUnit.SHARE

    @property
    def best_unit(self) -> MetricUnit:
        return self.label_unit if self.is_corrected else self.judge_unit


def compare_systems(rows: SystemRows) -> SystemComparison:
    """Return every estimate of the systems that these rows allow."""
    known, pairings = systems.represented(rows), pairings_of(rows)
    if systems.fully_labelled(rows).all():
        coverage = LabelCoverage.COMPLETE
    elif known.sum() > 1:
        coverage = LabelCoverage.RANDOM
    else:
        coverage = LabelCoverage.NOT_RANDOM if rows.labelled.any() else LabelCoverage.NONE
        known[:] = False
    every, comparable = np.ones_like(known), known & rows.shares_scale
    # A judge that saw only the labelled rows says no more of the other rows than the labels do.
    judged = known if any(rows.unjudged) else every
    return SystemComparison(
        rows=rows,
        coverage=coverage,
        by_judge=estimate_systems(systems.judge_means, rows, judged, pairings),
        by_labels=estimate_systems(systems.label_means, rows, every, pairings),
        corrected=estimate_systems(systems.corrected_means, rows, known, pairings),
        biases=estimate_systems(systems.judge_biases, rows, comparable, pairings),
        favour=_favour(rows, comparable),
    )


def pairings_of(rows: SystemRows) -> dict[tuple[int, int], Pairing]:
    """Return the pairing of each two systems, by their positions."""
    pairs = list(combinations(range(len(rows.names)), 2))
    if rows.are_pairs:
        return dict.fromkeys(pairs, Pairing.ALL_ROWS)
    shape = len(rows.names), rows.prompt.max() + 1
    answered = csr_array((np.ones(len(rows.system)), (rows.system, rows.prompt)), shape).sign()
    shared = (answered @ answered.T).toarray()

    def pairing(a: int, b: int) -> Pairing:
        if shared[a, b] == shared[a, a] == shared[b, b]:
            return Pairing.ALL_ROWS
        enough = shared[a, b] >= _LEAST_SHARED * min(shared[a, a], shared[b, b])
        return Pairing.SHARED_PROMPTS if enough else Pairing.UNPAIRED

    return {pair: pairing(*pair) for pair in pairs}


def estimate_systems(
    estimator: Callable[[SystemRows], Means],
    rows: SystemRows,
    wanted: Mask,
    pairings: Mapping[tuple[int, int], Pairing],
) -> SystemEstimates:
    """Return an estimator's value for the wanted systems, and their differences.

    The differences are tested together, by a step-down procedure.
    """
    if not wanted.any():
        return SystemEstimates()
    means, names = estimator(rows), rows.names
    wanted = wanted & ~np.isnan(means.values)
    values = {
        names[n]: EstimateWithInterval(float(means.values[n]), *interval, int(means.rows[n]))
        for n, interval in enumerate(means.intervals())
        if wanted[n]
    }
    pairs = [(a, b) for a, b in pairings if wanted[a] and wanted[b]]
    tests = dict(zip(pairs, _subtract(means, pairs), strict=True))
    for pair in (pair for pair in pairs if pairings[pair] is Pairing.SHARED_PROMPTS):
        [tests[pair]] = _subtract(estimator(_on_shared_prompts(rows, *pair)), [pair])
    tests = {pair: found for pair, found in tests.items() if not np.isnan(found[0].value)}
    null_draws = means.null_draws(_coefficients(len(names), list(tests)))
    level, differences = step_down_level([test for test, _ in tests.values()], null_draws), {}
    for (a, b), (test, n) in tests.items():
        difference = _difference(test, n, level)._replace(pairing=pairings[a, b])
        differences[names[a], names[b]] = difference
        differences[names[b], names[a]] = difference.negated()
    return SystemEstimates(values, differences)


def _subtract(means: Means, pairs: Sequence[tuple[int, int]]) -> list[tuple[TTest, int]]:
    """Return the test of each pair's first mean minus its second, and the rows behind both."""
    coefficients, span = _coefficients(len(means.values), pairs), means.bounds[1] - means.bounds[0]
    tests = means.contrasts(coefficients, (-span, span))
    return [(test, int(means.rows[[*pair]].sum())) for test, pair in zip(tests, pairs, strict=True)]


def _coefficients(count: int, pairs: Sequence[tuple[int, int]]) -> Floats:
    first, second = np.eye(count)[np.array(pairs, dtype=np.intp).reshape(-1, 2).T]
    return np.asarray(first - second)


def _on_shared_prompts(rows: SystemRows, a: int, b: int) -> SystemRows:
    rows = rows.only((rows.system == a) | (rows.system == b))
    shared = np.intersect1d(rows.prompt[rows.system == a], rows.prompt[rows.system == b])
    return rows.only(np.isin(rows.prompt, shared))


def _favour(rows: SystemRows, comparable: Mask) -> dict[str, SystemDifference]:
    if comparable.sum() < 2:
        return {}
    biases = systems.judge_biases(rows)
    comparable = comparable & ~np.isnan(biases.values)
    if comparable.sum() < 2:
        return {}
    own, span = np.eye(len(comparable))[comparable], biases.bounds[1] - biases.bounds[0]
    tests = biases.contrasts(own - (comparable - own) / (len(own) - 1), (-span, span))
    # With two systems, one test is the other turned round.
    level = step_down_level(tests[: 1 if len(tests) == 2 else None])
    return {
        rows.names[n]: _difference(test, int(biases.rows[n]), level)
        for n, test in zip(np.flatnonzero(comparable).tolist(), tests, strict=True)
    }


def _difference(test: TTest, rows: int, level: float) -> SystemDifference:
    plain = EstimateWithInterval(test.value, *test.interval(), rows)
    return SystemDifference(
        plain, EstimateWithInterval(test.value, *test.interval(level), rows), test.error
    )
