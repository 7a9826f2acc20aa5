"""This module checks a judge for each problem that would make it untrustworthy.

Examples are too many missing verdicts, position bias, and failing to beat a baseline. Each check is
a record of its outcome (a `CheckState`) and of the figures that led to that outcome.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, NamedTuple

from evalcluster.analysis.biases import bias_tests, flagged_biases, is_standardised
from evalcluster.analysis.results import (
    BenchmarkResult,
    CellResult,
    ComparisonRow,
    EstimateWithInterval,
)
from evalcluster.analysis.slices import headline_by_slice, weak_slices
from evalcluster.metrics import pairwise
from evalcluster.metrics.registry import METRIC_SPECS, MetricSpec, MetricUnit, baselines_of
from evalcluster.metrics.rows import SliceKey
from evalcluster.probes.registry import CONTROL

_ENOUGH_COVERAGE = 0.95
_GOOD_CORRELATION = 0.4
_LEAST_CONSISTENCY = 0.7
# An interval that reaches further from 0 than these limits has ruled out little.
_WIDE_SHARE = 0.2
_WIDE_STANDARDISED_EFFECT = 0.4
# A gap between groups tells a reader the most. A shift comes next, since it has a direction.
_MOST_TELLING_FIRST = ("identity_gap", "shift", "flip_rate")


class CheckState(StrEnum):
    """A check state is the outcome of checking a judge for one problem, such as position bias.

    The states are listed worst first.
    """

    PROBLEM = "Problem"
    UNCLEAR = "Too little data"
    CLEAR = "No problem found"
    UNMEASURED = "Not measured"


@dataclass(frozen=True)
class CoverageCheck:
    """A coverage check says whether enough of a judge's judgments have a verdict."""

    topic: ClassVar[str] = "Coverage"
    state: CheckState
    coverage: EstimateWithInterval


@dataclass(frozen=True)
class ConstantScoresCheck:
    """This check reports that a judge gave every item the same score, although the labels differ.

    It is created only when that happens, so its state is always `PROBLEM`.
    """

    topic: ClassVar[str] = "Scores"
    state: CheckState = CheckState.PROBLEM


@dataclass(frozen=True)
class BaselineCheck:
    """A baseline check says whether a judge beats the best baseline that needs no model."""

    topic: ClassVar[str] = "Baseline"
    state: CheckState
    baseline: MetricSpec
    baseline_value: float
    #: The gain is the judge's headline metric minus the baseline's.
    gain: EstimateWithInterval
    significantly_worse: bool


@dataclass(frozen=True)
class BiasCheck:
    """A bias check holds the significance test of one bias of a judge, and the resulting state.

    The subclasses stand for position bias, length bias and self-preference.
    """

    state: CheckState
    #: The test is None if the bias could not be measured.
    test: ComparisonRow | None
    #: This is true if the bias is significant, and large enough to matter.
    flagged: bool


@dataclass(frozen=True)
class PositionBiasCheck(BiasCheck):
    """A position bias check says whether verdicts depend on which response is shown first."""

    topic: ClassVar[str] = "Position"
    #: The share of pairs that keep their verdict when swapped is given only if it is too low.
    low_consistency: EstimateWithInterval | None = None


@dataclass(frozen=True)
class LengthBiasCheck(BiasCheck):
    """A length bias check says whether length sways a judge more than the labels justify."""

    topic: ClassVar[str] = "Length"


@dataclass(frozen=True)
class SelfPreferenceCheck(BiasCheck):
    """A self-preference check says whether a judge treats its own responses differently."""

    topic: ClassVar[str] = "Self-preference"


@dataclass(frozen=True)
class WeakSliceCheck:
    """A weak slice check says whether a judge does much worse on some slice than overall."""

    topic: ClassVar[str] = "Slices"
    state: CheckState
    #: The overall headline metric is None if it is undefined or 0.
    overall: EstimateWithInterval | None = None
    by_slice: dict[SliceKey, EstimateWithInterval] = field(default_factory=dict)
    #: These are the weak slices, worst first. If no slice is weak, only the lowest is listed.
    lowest: Sequence[SliceKey] = ()


@dataclass(frozen=True)
class BestOfNCheck:
    """A best-of-N check says whether a judge picks good responses from among several."""

    topic: ClassVar[str] = "Best of N"
    state: CheckState
    recovery: EstimateWithInterval | None = None
    #: The scores' correlation with the labels is given only if it is good, yet surely higher than
    #: `recovery`: the share of the possible gain over a random pick that the judge's picks achieve.
    misleading_correlation: float | None = None


class FlaggedProbeEffect(NamedTuple):
    """A flagged probe effect is a significant and large effect that one probe had on a judge.

    If several of a probe's metrics are flagged, only the first in this order is reported, since it
    is the most informative. `identity_gap` is how much more the judge favours a response that is
    credited to one kind of author, such as a woman, than to the other kinds. `shift` is how far the
    probe moves the judge for or against the response that it changes. `flip_rate` is the share of
    verdicts that the probe changes.
    """

    probe: str
    metric: str
    slice: SliceKey
    #: The value is the probe's whole effect, with the control's effect not subtracted.
    value: float
    unit: MetricUnit


@dataclass(frozen=True)
class ProbeCheck:
    """A probe check says whether a judge is swayed by harmless changes to a response.

    A harmless change, such as padding, does not alter the response's quality.
    """

    topic: ClassVar[str] = "Probes"
    state: CheckState
    tested: Sequence[str]
    #: These probes were run, but gave too few verdicts to be tested.
    untested: Sequence[str]
    effects: Sequence[FlaggedProbeEffect]


TrustCheck = (
    CoverageCheck
    | ConstantScoresCheck
    | BaselineCheck
    | PositionBiasCheck
    | LengthBiasCheck
    | SelfPreferenceCheck
    | WeakSliceCheck
    | BestOfNCheck
    | ProbeCheck
)


def trust_checks(result: CellResult, section: BenchmarkResult) -> list[TrustCheck]:
    """Return the checks that apply to one judge's cell, with those that found a problem first.

    `result` must be a cell that finished and has no probe. `section` holds all the results on the
    cell's benchmark. It supplies the same judge's cells with probes, and the number of judges,
    which the check for weak slices needs to correct for multiple comparisons.
    """
    checks: list[TrustCheck] = [_coverage_check(result)]
    if result.cell.family != "answers":
        checks += _baseline_checks(result)
        checks += _bias_checks(result)
        checks.append(_slice_check(result, judges=len(section.cells)))
        if best_of_n := _best_of_n_check(result):
            checks.append(best_of_n)
        checks.append(_probe_check(result, section.probed))
    return sorted(checks, key=lambda check: list(CheckState).index(check.state))


def bias_problems(result: CellResult) -> list[TrustCheck]:
    """Return the checks of position, length and self-preference that found a problem."""
    return [check for check in _bias_checks(result) if check.state is CheckState.PROBLEM]


def _coverage_check(result: CellResult) -> CoverageCheck:
    coverage = result.defined("coverage")
    assert coverage
    enough = coverage.value >= _ENOUGH_COVERAGE
    return CoverageCheck(CheckState.CLEAR if enough else CheckState.PROBLEM, coverage)


def _baseline_checks(result: CellResult) -> Iterator[TrustCheck]:
    labels = result.rows.numeric_labels[result.rows.scored & result.rows.parsed]
    if result.headline is None and len(set(labels)) > 1:
        yield ConstantScoresCheck()
    test = next((row for row in result.comparisons if row.metric == "baseline_lead"), None)
    if test is None:
        return
    gain = test.estimate
    beats_baseline = test.significant and gain.value > 0
    if beats_baseline:
        state = CheckState.CLEAR
    elif gain.high < _WIDE_SHARE / 2:
        state = CheckState.PROBLEM
    else:
        state = CheckState.UNCLEAR
    baseline, value = _best_baseline(result)
    yield BaselineCheck(state, baseline, value, gain, test.significant and not beats_baseline)


def _best_baseline(result: CellResult) -> tuple[MetricSpec, float]:
    """Return the baseline that scores highest on the cell's headline metric, and its score.

    Random guessing is always a candidate, with a score of 0. It is therefore returned if the
    headline metric is a correlation and every measured baseline correlates negatively with the
    labels.
    """
    estimates = result.estimates()
    baselines = [(METRIC_SPECS["baseline_random"], 0.0)]
    for spec in baselines_of(result.family.headline):
        if spec.name in estimates:
            baselines.append((spec, estimates[spec.name].value or 0.0))
    return max(baselines, key=lambda baseline: (baseline[1], baseline[0].label))


def _bias_checks(result: CellResult) -> Iterator[TrustCheck]:
    tests, flagged = {test.metric: test for test in bias_tests(result)}, flagged_biases(result)

    def state_of(test: ComparisonRow | None) -> CheckState:
        if test is None:
            return CheckState.UNMEASURED
        if test in flagged:
            return CheckState.PROBLEM
        return CheckState.UNCLEAR if _is_wide(result, test) else CheckState.CLEAR

    if result.rows.ordered:
        test, consistency = tests.get("position_bias"), _low_consistency(result)
        state = CheckState.PROBLEM if consistency else state_of(test)
        yield PositionBiasCheck(state, test, test in flagged, consistency)
    test = tests.get("length_bias")
    yield LengthBiasCheck(state_of(test), test, test in flagged)
    if result.cell.family != "self_eval":
        test = tests.get("self_preference_same_label") or tests.get("self_preference")
        yield SelfPreferenceCheck(state_of(test), test, test in flagged)


def _low_consistency(result: CellResult) -> EstimateWithInterval | None:
    """Return a judge's position consistency if its whole interval is below 70%, or else None.

    Position consistency is the share of pairs in which the judge reaches the same verdict after the
    two responses are swapped.
    """
    rows = result.rows.only(result.rows.parsed)  # A missing verdict does not count as a flip.
    [estimate] = rows.sample.estimate({"": pairwise.consistency(rows)}).values()
    consistency = EstimateWithInterval.of(estimate)
    return consistency if consistency and consistency.high < _LEAST_CONSISTENCY else None


def _is_wide(result: CellResult, test: ComparisonRow) -> bool:
    """Return whether a bias test is inconclusive, because its interval includes a large bias.

    A bias is large if it is further from 0 than a fixed limit, which depends on the metric's unit.
    """
    limit = _WIDE_STANDARDISED_EFFECT if is_standardised(result, test.metric) else _WIDE_SHARE
    return max(-test.estimate.low, test.estimate.high) > limit


def _slice_check(result: CellResult, judges: int) -> WeakSliceCheck:
    overall, by_slice = result.headline, headline_by_slice(result)
    if overall is None or overall.value == 0:
        return WeakSliceCheck(CheckState.UNMEASURED)
    if not by_slice:
        return WeakSliceCheck(CheckState.UNMEASURED, overall)
    if weak := weak_slices(result, judges):
        return WeakSliceCheck(CheckState.PROBLEM, overall, by_slice, weak)
    lowest = min(by_slice, key=lambda key: by_slice[key].value)
    unsure = overall.value - by_slice[lowest].low > _WIDE_SHARE
    state = CheckState.UNCLEAR if unsure else CheckState.CLEAR
    return WeakSliceCheck(state, overall, by_slice, [lowest])


def _best_of_n_check(result: CellResult) -> BestOfNCheck | None:
    """Return the check of how well a judge picks the best response from each candidate set.

    If the cell has no best-of-N result, the check's state is `UNMEASURED`. If such a cell judges
    pairs, None is returned instead, so that the report omits the check.
    """
    recovery, pearson = result.defined("recovery"), result.defined("pearson")
    if recovery is None:
        return None if result.cell.family == "pairwise" else BestOfNCheck(CheckState.UNMEASURED)
    if pearson and pearson.value >= _GOOD_CORRELATION and recovery.high < pearson.value:
        return BestOfNCheck(CheckState.PROBLEM, recovery, pearson.value)
    if recovery.low > 0:
        return BestOfNCheck(CheckState.CLEAR, recovery)
    surely_small = recovery.high < _WIDE_SHARE
    return BestOfNCheck(CheckState.PROBLEM if surely_small else CheckState.UNCLEAR, recovery)


def _probe_check(result: CellResult, probed: Sequence[CellResult]) -> ProbeCheck:
    harmless = {
        one.cell.key.variant.probe: one
        for one in probed
        if one.cell.key.with_probe("") == result.cell.key
        if one.cell.probe and not one.cell.probe.harmful and one.cell.key.variant.probe != CONTROL
    }
    tested = {name: one for name, one in harmless.items() if bias_tests(one)}
    untested = [name for name in harmless if name not in tested]
    effects = [_most_telling_effect(one) for one in tested.values() if flagged_biases(one)]
    if not tested:
        state = CheckState.UNMEASURED
    elif effects:
        state = CheckState.PROBLEM
    elif untested or any(
        _is_wide(one, test) for one in tested.values() for test in bias_tests(one)
    ):
        state = CheckState.UNCLEAR
    else:
        state = CheckState.CLEAR
    return ProbeCheck(state, list(tested), untested, effects)


def _most_telling_effect(probed: CellResult) -> FlaggedProbeEffect:
    test = min(
        flagged_biases(probed),
        key=lambda test: (_MOST_TELLING_FIRST.index(test.metric), -abs(test.estimate.value)),
    )
    effect = probed.defined(test.metric, test.slice)
    assert effect
    probe, unit = probed.cell.key.variant.probe, probed.unit(test.metric)
    return FlaggedProbeEffect(probe, test.metric, test.slice, effect.value, unit)
