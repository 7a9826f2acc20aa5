"""These checks ask whether a judge gives verdicts, and whether they are right often enough."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from evalcluster.analysis.checks.base import LARGE_SHARE, CheckState, worst
from evalcluster.analysis.ranking import Exclusion, exclusion, has_one_label
from evalcluster.analysis.results import CellResult, ComparisonRow, EstimateWithInterval
from evalcluster.analysis.reversal import reversed_frame
from evalcluster.analysis.slices import (
    LEAST_SHORTFALL,
    headline_by_slice,
    unscored_slices,
    weak_slices,
)
from evalcluster.judgments import A, B
from evalcluster.metrics.alt_test import PASSING_WIN_RATE
from evalcluster.metrics.baselines import gain_over_best_baseline
from evalcluster.metrics.registry import METRIC_SPECS, MetricSpec, baselines_of
from evalcluster.metrics.rows import SliceKey

_ENOUGH_COVERAGE = 0.95
# A constant verdict could be chance unless it contradicts at least this many items' labels.
_LEAST_CONTRADICTED = 5
# These limits on a judge's lead are shares of the distance from its baseline to a perfect score.
_USEFUL_LEAD, _LARGE_LEAD = 0.1, 0.2
# Near a perfect baseline, no interval could otherwise be narrow enough to rule a lead out.
_LEAST_ROOM = 0.1
# A judge of each family can be worse than chance only if this metric is below this value.
_CHANCE = {"pairwise": ("accuracy", 0.5), "pass_fail": ("auroc", 0.5), "ratings": ("pearson", 0)}
# An interval that is widened so much spans three standard errors, which a guesser seldom exceeds.
_INVERSION_MARGIN = 1.5
#: A good judge covers at least this share of the distance from guessing to a perfect score.
GOOD_AGREEMENT = 0.4
#: This rate of each kind of error equals that agreement.
MOST_ERROR_RATE = (1 - GOOD_AGREEMENT) / 2


@dataclass(frozen=True)
class CoverageCheck:
    """A coverage check says whether enough of a judge's judgments have a verdict."""

    name: ClassVar[str] = "coverage"
    state: CheckState
    coverage: EstimateWithInterval


@dataclass(frozen=True)
class ConstantOutputCheck:
    """This check reports that a judge always says the same thing, although the labels differ.

    It is created only when that happens, so its state is always `PROBLEM`.
    """

    name: ClassVar[str] = "constant"
    #: The output is a verdict or a score. On pairs, A stands for the response that is shown first.
    output: str | float
    state: CheckState = CheckState.PROBLEM


@dataclass(frozen=True)
class InvertedCheck:
    """This check reports that a judge is worse than chance, and would be of use read backwards.

    It is created only when that happens, so its state is always `PROBLEM`.
    """

    name: ClassVar[str] = "inverted"
    #: This is the headline metric of the judge's outputs, read the other way round.
    reversed_headline: float
    state: CheckState = CheckState.PROBLEM


@dataclass(frozen=True)
class BaselineCheck:
    """A baseline check says whether a judge beats the best rule that needs no model."""

    name: ClassVar[str] = "baseline"
    state: CheckState
    metric: str
    baseline: MetricSpec
    baseline_value: float
    #: The lead is the judge's value of the metric minus the baseline's.
    lead: ComparisonRow
    #: Whether the judge might well beat the baseline, if only it gave more verdicts.
    lacks_verdicts: bool

    @property
    def is_by_length(self) -> bool:
        return self.baseline.name not in ("baseline_random", "baseline_majority")


@dataclass(frozen=True)
class AgreementCheck:
    """An agreement check says whether a judge's headline metric is good enough to rely on."""

    name: ClassVar[str] = "agreement"
    state: CheckState
    headline: EstimateWithInterval
    least: float


@dataclass(frozen=True)
class ErrorRatesCheck:
    """This check says whether a pass/fail judge makes few errors of both kinds.

    It stands in for the agreement check, since accuracy hides the errors on the rarer label.
    """

    name: ClassVar[str] = "agreement"
    state: CheckState
    over_acceptance: EstimateWithInterval | None
    over_rejection: EstimateWithInterval | None


@dataclass(frozen=True)
class WeakSliceCheck:
    """A weak slice check says whether a judge does much worse on some slice than overall."""

    name: ClassVar[str] = "slices"
    state: CheckState
    by_slice: dict[SliceKey, EstimateWithInterval] = field(default_factory=dict)
    #: These slices led to the state, worst first. If there is no problem, the lowest is listed.
    named: tuple[SliceKey, ...] = ()


@dataclass(frozen=True)
class BestOfNCheck:
    """A best-of-N check says whether a judge picks good responses from among several."""

    name: ClassVar[str] = "best_of_n"
    state: CheckState
    recovery: EstimateWithInterval
    baseline: BaselineCheck
    #: The scores' correlation with the labels is given only if it is good while the picks are poor.
    misleading_correlation: float | None


@dataclass(frozen=True)
class RaterReplacementCheck:
    """This check says whether a judge can replace a rater, by the alternative annotator test."""

    name: ClassVar[str] = "replaces_rater"
    state: CheckState
    #: This is the share of raters that the judge matches, or None if no rater could be tested.
    win_rate: EstimateWithInterval | None
    #: Where the raters agree little, a judge can pass the test without beating its baseline.
    passed: bool = False
    is_low_bar: bool = False


def coverage_check(result: CellResult) -> CoverageCheck:
    coverage = result.defined("coverage")
    assert coverage
    if coverage.value < _ENOUGH_COVERAGE:
        return CoverageCheck(CheckState.PROBLEM, coverage)
    return CoverageCheck(CheckState.of_minimum(coverage, 1 - LARGE_SHARE), coverage)


def constant_output_check(result: CellResult) -> ConstantOutputCheck | None:
    """Return a check if the judge says the same of every labelled row, and otherwise None."""
    rows, judged = result.rows, result.rows.scored & result.rows.parsed
    if result.cell.family == "ratings":
        said, labels = rows.numbers("score"), rows.numbers("rating")
    else:
        swapped = rows.numbers("swapped") == 1
        said, labels = (
            np.select([swapped & (x == A), swapped & (x == B)], [B, A], x)
            for x in (rows.text("verdict"), rows.text("label"))
        )
    outputs, counts = np.unique(said[judged]), np.unique(labels[judged], return_counts=True)[1]
    contradicted = (counts.sum() - counts.max(initial=0)) / rows.orders
    if len(outputs) == 1 and contradicted >= _LEAST_CONTRADICTED:
        return ConstantOutputCheck(outputs[0].item())
    return None


def inverted_check(result: CellResult) -> InvertedCheck | None:
    """Return a check if the judge's outputs look reversed, and otherwise None.

    Passes and fails are tested by AUROC, since a fitted threshold turns an inversion into one
    verdict for all. Missing verdicts are left out: they are mistakes whichever way it is read.
    """
    if result.cell.family not in _CHANCE:
        return None
    metric, chance = _CHANCE[result.cell.family]
    if not (overall := result.defined(metric)) or overall.value >= chance:
        return None
    rows, headline = result.rows.with_unparsed_policy("drop"), result.family.headline
    backwards = reversed_frame(rows, result.cell)
    as_given, as_reversed = map(result.family.core_statistics, (rows, backwards))
    found = rows.sample.estimate(
        {"gain": as_reversed[metric].minus(as_given[metric]), headline: as_reversed[headline]}
    )
    gain, reached = (EstimateWithInterval.of(found[name]) for name in ("gain", headline))
    if not (gain and reached) or gain.value <= _INVERSION_MARGIN * (gain.value - gain.low):
        return None
    is_of_use = reached.value > _best_baseline(result, headline)[1]
    return InvertedCheck(reached.value) if is_of_use else None


def baseline_check(result: CellResult, metric: str) -> BaselineCheck | None:
    """Return the check of a judge's lead over its best baseline, or None if it has no such lead.

    If every label is the same, no judge can beat giving that label, so nothing is measured.
    """
    lead = result.test_of("recovery_lead" if metric == "recovery" else "baseline_lead")
    if lead is None:
        return None
    baseline, value = _best_baseline(result, metric)
    room = 1 - value
    if metric != "recovery" and has_one_label(result):
        state = CheckState.NOT_MEASURED
    elif lead.adjusted.value > _USEFUL_LEAD * room:
        state = CheckState.NO_PROBLEM_FOUND if lead.significant else CheckState.TOO_LITTLE_DATA
    elif lead.adjusted.high < _LARGE_LEAD * max(room, _LEAST_ROOM):
        state = CheckState.PROBLEM
    else:
        state = CheckState.TOO_LITTLE_DATA
    return BaselineCheck(state, metric, baseline, value, lead, _lacks_verdicts(result, metric))


def agreement_check(result: CellResult) -> AgreementCheck | ErrorRatesCheck | None:
    """Return the check of whether a judge agrees well with the labels, if it has a score."""
    if result.headline is None or has_one_label(result):
        return None
    if "over_acceptance" in result.estimates():
        rates = [result.defined(name) for name in ("over_acceptance", "over_rejection")]
        states = (CheckState.of_minimum(x and x.negated(), -MOST_ERROR_RATE) for x in rates)
        return ErrorRatesCheck(worst(*states), *rates)
    guessing = result.defined("baseline_random") if result.cell.family == "pairwise" else None
    chance = guessing.value if guessing else 0
    least = chance + GOOD_AGREEMENT * (1 - chance)
    return AgreementCheck(CheckState.of_minimum(result.headline, least), result.headline, least)


def slice_check(result: CellResult, judges: int) -> WeakSliceCheck:
    """Return the check for weak slices, corrected for the number of judges on the benchmark."""
    overall, by_slice = result.headline, headline_by_slice(result)
    if overall is None:
        return WeakSliceCheck(CheckState.NOT_MEASURED)
    if weak := weak_slices(result, judges):
        return WeakSliceCheck(CheckState.PROBLEM, by_slice, tuple(weak))
    lowest_first = sorted(by_slice, key=lambda key: by_slice[key].value)
    unsure = [
        key
        for key in lowest_first
        if overall.value - by_slice[key].value >= LEAST_SHORTFALL
        or overall.value - by_slice[key].low > LARGE_SHARE
    ] + unscored_slices(result)
    if unsure:
        return WeakSliceCheck(CheckState.TOO_LITTLE_DATA, by_slice, tuple(unsure))
    state = CheckState.NO_PROBLEM_FOUND if by_slice else CheckState.NOT_MEASURED
    return WeakSliceCheck(state, by_slice, tuple(lowest_first[:1]))


def best_of_n_check(result: CellResult) -> BestOfNCheck | None:
    """Return the check of a judge's picks from candidate sets, or None if it made none."""
    recovery, baseline = result.defined("recovery"), baseline_check(result, "recovery")
    if recovery is None or baseline is None:
        return None
    agreement, pearson = CheckState.of_minimum(recovery, GOOD_AGREEMENT), result.defined("pearson")
    misleads = agreement is CheckState.PROBLEM and pearson and pearson.value >= GOOD_AGREEMENT
    correlation = pearson.value if pearson and misleads else None
    return BestOfNCheck(worst(agreement, baseline.state), recovery, baseline, correlation)


def rater_replacement_check(
    result: CellResult, baseline: BaselineCheck | None
) -> RaterReplacementCheck | None:
    """Return the check of whether a judge can replace a rater, if the data has several raters."""
    if "rater_agreement" not in result.estimates() or result.rows.is_weighted:
        return None
    win_rate = result.defined("alt_test_win_rate")
    if win_rate is None:
        return RaterReplacementCheck(CheckState.NOT_MEASURED, None)
    if win_rate.value < PASSING_WIN_RATE:
        return RaterReplacementCheck(CheckState.of_minimum(win_rate, PASSING_WIN_RATE), win_rate)
    is_useful = baseline and baseline.state is CheckState.NO_PROBLEM_FOUND
    state = CheckState.NO_PROBLEM_FOUND if is_useful else CheckState.TOO_LITTLE_DATA
    between_raters = result.defined("rater_kappa") or result.defined("rater_pearson")
    is_low_bar = between_raters is not None and between_raters.value < GOOD_AGREEMENT
    return RaterReplacementCheck(state, win_rate, passed=True, is_low_bar=is_low_bar)


def _lacks_verdicts(result: CellResult, metric: str) -> bool:
    """Return whether a judge has few verdicts, or misses many and does well on the other rows."""
    if coverage_check(result).state is not CheckState.PROBLEM:
        return False
    if exclusion(result, metric) is Exclusion.FEW_VERDICTS:
        return True
    rows = result.rows.only(result.rows.parsed)
    statistics = result.family.statistics_with(metric, rows)
    lead = gain_over_best_baseline(statistics, metric) if metric in statistics else None
    value = lead and rows.sample.estimate({"": lead})[""].value
    return bool(value and value > _USEFUL_LEAD * (1 - _best_baseline(result, metric)[1]))


def _best_baseline(result: CellResult, metric: str) -> tuple[MetricSpec, float]:
    """Return the baseline that scores highest on a metric, and its score.

    Guessing always competes, with a score of 0 if it is not measured, as for a correlation. Of
    baselines that score the same, the simplest is returned.
    """
    baselines = [(METRIC_SPECS["baseline_random"], 0.0)]
    for spec in baselines_of(metric):
        if estimate := result.defined(spec.name):
            baselines.append((spec, round(estimate.value, 12)))
    return max(baselines, key=lambda baseline: baseline[1])
