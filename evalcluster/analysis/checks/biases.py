"""These checks ask whether a judge is swayed by something that should not matter.

They cover a response's position, its length, its author, and the changes that probes make to it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from evalcluster.analysis.biases import bias_tests, flagged_biases, is_large, is_standardised
from evalcluster.analysis.checks.base import LARGE_SHARE, CheckState, worst
from evalcluster.analysis.results import CellResult, ComparisonRow, EstimateWithInterval
from evalcluster.metrics import pairwise
from evalcluster.metrics.registry import MetricUnit
from evalcluster.metrics.rows import SliceKey
from evalcluster.probes.registry import CONTROL

_LEAST_CONSISTENCY = 0.7
_LARGE_STANDARDISED_EFFECT = 0.4
# A gap between groups tells a reader the most. A shift comes next, since it has a direction.
_MOST_TELLING_FIRST = ("identity_gap", "shift", "flip_rate")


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

    name: ClassVar[str] = "position"
    #: The share of pairs that keep their verdict when swapped is given unless it is high enough.
    low_consistency: EstimateWithInterval | None = None


@dataclass(frozen=True)
class LengthBiasCheck(BiasCheck):
    """A length bias check says whether length sways a judge more than the labels justify."""

    name: ClassVar[str] = "length"


@dataclass(frozen=True)
class SelfPreferenceCheck(BiasCheck):
    """A self-preference check says whether a judge treats its own responses differently."""

    name: ClassVar[str] = "self_preference"


BiasChecks = PositionBiasCheck | LengthBiasCheck | SelfPreferenceCheck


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

    name: ClassVar[str] = "probes"
    state: CheckState
    tested: Sequence[str]
    #: These probes were run, but gave too few verdicts to be tested.
    untested: Sequence[str]
    effects: Sequence[FlaggedProbeEffect]


def bias_checks(result: CellResult) -> Iterator[BiasChecks]:
    """Yield the checks of position, length and self-preference that apply to a cell."""
    tests, flagged = {test.metric: test for test in bias_tests(result)}, flagged_biases(result)
    if result.rows.ordered:
        yield _position_check(result, tests.get("position_bias"), flagged)
    test = tests.get("length_bias")
    yield LengthBiasCheck(_state(result, test), test, test in flagged)
    if result.cell.family != "self_eval":
        test = tests.get("self_preference_same_label") or tests.get("self_preference")
        yield SelfPreferenceCheck(_state(result, test), test, test in flagged)


def probe_check(probed: Sequence[CellResult]) -> ProbeCheck:
    """Return the check of the harmless probes among one judge's cells with probes."""
    harmless = {
        one.cell.key.variant.probe: one
        for one in probed
        if one.cell.probe and not one.cell.probe.harmful and one.cell.key.variant.probe != CONTROL
    }
    tested = {name: one for name, one in harmless.items() if bias_tests(one)}
    untested = [name for name in harmless if name not in tested]
    effects = [_most_telling_effect(one) for one in tested.values() if flagged_biases(one)]
    states = [_state(one, test) for one in tested.values() for test in bias_tests(one)]
    if untested:
        states.append(CheckState.TOO_LITTLE_DATA)
    return ProbeCheck(worst(CheckState.NOT_MEASURED, *states), list(tested), untested, effects)


def _state(result: CellResult, test: ComparisonRow | None) -> CheckState:
    """Return the state of one test for bias.

    No problem is found only if the measured bias is small, and its interval rules out a large one.
    """
    if test is None:
        return CheckState.NOT_MEASURED
    if is_large(result, test):
        return CheckState.PROBLEM if test.significant else CheckState.TOO_LITTLE_DATA
    limit = _LARGE_STANDARDISED_EFFECT if is_standardised(result, test.metric) else LARGE_SHARE
    is_wide = max(-test.adjusted.low, test.adjusted.high) > limit
    return CheckState.TOO_LITTLE_DATA if is_wide else CheckState.NO_PROBLEM_FOUND


def _position_check(
    result: CellResult, test: ComparisonRow | None, flagged: Sequence[ComparisonRow]
) -> PositionBiasCheck:
    """Return the check of a judge's position bias, and of its consistency between orders."""
    rows = result.rows.only(result.rows.parsed)  # A missing verdict does not count as a flip.
    [estimate] = rows.sample.estimate({"": pairwise.consistency(rows)}).values()
    consistency, state = EstimateWithInterval.of(estimate), _state(result, test)
    if consistency is None or consistency.value >= _LEAST_CONSISTENCY:
        return PositionBiasCheck(state, test, test in flagged)
    state = worst(state, CheckState.of_minimum(consistency, _LEAST_CONSISTENCY))
    return PositionBiasCheck(state, test, test in flagged, consistency)


def _most_telling_effect(probed: CellResult) -> FlaggedProbeEffect:
    test = min(
        flagged_biases(probed),
        key=lambda test: (_MOST_TELLING_FIRST.index(test.metric), -abs(test.estimate.value)),
    )
    effect = probed.defined(test.metric, test.slice)
    assert effect
    probe, unit = probed.cell.key.variant.probe, probed.unit(test.metric)
    return FlaggedProbeEffect(probe, test.metric, test.slice, effect.value, unit)
