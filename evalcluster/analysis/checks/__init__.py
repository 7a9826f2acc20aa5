"""This package checks a judge for each problem that would make it untrustworthy.

Examples are too many missing verdicts, position bias, and failing to beat a baseline. Each check is
a record of its outcome (a `CheckState`) and of the figures that led to that outcome.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from evalcluster.analysis.checks import biases, quality
from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.checks.drift import DriftCheck, drift_check
from evalcluster.analysis.checks.race import StoppedEarlyCheck, stopped_early_check
from evalcluster.analysis.checks.systems import SystemOrderCheck, system_order_check
from evalcluster.analysis.criterion_bounds import analysis_on
from evalcluster.analysis.gate import meets_bounds
from evalcluster.analysis.results import BenchmarkResult, CellResult, SweepResult
from evalcluster.store.records import AnalysisSpec


@dataclass(frozen=True)
class BoundsCheck:
    """A bounds check says whether a judge meets the bounds of the user's gate."""

    name: ClassVar[str] = "require"
    state: CheckState


TrustCheck = (
    quality.CoverageCheck
    | quality.ConstantOutputCheck
    | quality.InvertedCheck
    | quality.BaselineCheck
    | quality.AgreementCheck
    | quality.ErrorRatesCheck
    | quality.WeakSliceCheck
    | quality.BestOfNCheck
    | quality.RaterReplacementCheck
    | biases.BiasChecks
    | biases.ProbeCheck
    | BoundsCheck
    | DriftCheck
    | StoppedEarlyCheck
    | SystemOrderCheck
)
#: Each finished cell without a probe has its checks here, with the worst states first.
ChecksByCell = Mapping[CellResult, Sequence[TrustCheck]]


def check_judges(result: SweepResult, analysis: AnalysisSpec) -> ChecksByCell:
    """Return the checks of every judge in a run. `analysis` holds the bounds of the run's gate."""
    cells = [one.cell for one in result.cells]
    gates = {name: analysis_on(name, analysis, cells) for name in {c.key.criterion for c in cells}}
    return {
        one: sorted(
            _checks(one, section, gates[one.cell.key.criterion]),
            key=lambda check: check.state.position,
        )
        for section in result.sections()
        for one in section.cells
        if not one.failure and one.metrics
    }


def _checks(
    result: CellResult, section: BenchmarkResult, analysis: AnalysisSpec
) -> list[TrustCheck]:
    if result.cell.family == "answers":
        return [quality.coverage_check(result)]
    probed = [one for one in section.probed if one.cell.key.with_probe("") == result.cell.key]
    constant = quality.constant_output_check(result)
    baseline = quality.baseline_check(result, result.family.headline)
    of_variation: list[TrustCheck] = [
        *biases.bias_checks(result),
        quality.slice_check(result, judges=len(section.cells)),
        biases.probe_check(probed),
    ]
    # Nothing can sway a constant judge, and a dropped one may have missed whole kinds of item. So
    # finding no bias would mean nothing.
    if constant or result.cell.was_dropped:
        of_variation = [check for check in of_variation if check.state is CheckState.PROBLEM]
    meets = meets_bounds([result, *probed], analysis)
    bounds = BoundsCheck(CheckState.NO_PROBLEM_FOUND if meets else CheckState.PROBLEM)
    checks = (
        stopped_early_check(result),
        None if meets is None else bounds,
        drift_check(result),
        quality.inverted_check(result),
        constant,
        baseline,
        quality.agreement_check(result),
        quality.coverage_check(result),
        *of_variation,
        quality.best_of_n_check(result),
        system_order_check(result),
        None if result.cell.race else quality.rater_replacement_check(result, baseline),
    )
    return [check for check in checks if check]
