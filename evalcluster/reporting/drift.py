"""This module says how each judge has changed since an earlier run, and what that cannot show."""

from collections.abc import Iterator
from dataclasses import replace

from evalcluster.analysis.drift import CellDrift
from evalcluster.analysis.results import CellResult, EstimateWithInterval, SweepResult
from evalcluster.metrics.drift import Drift
from evalcluster.metrics.registry import METRIC_SPECS, PASS_RATE, MetricSpec
from evalcluster.reporting.formatting import (
    for_sentence,
    join_names,
    size_and_direction,
    sweep_names,
)
from evalcluster.store.earlier_run import EarlierRunRecord

#: These metrics need no labels. The first that a judge has sums up what it says.
_OF_OUTPUTS = ("pass_rate", "mean_score", "first_slot_rate")
_MOST_SETTINGS = 5


def describe_earlier_run(earlier: EarlierRunRecord) -> str:
    run = f"run {earlier.number} of {earlier.output_dir} ({earlier.started[:10]})"
    return f"What has changed since {run}?"


def describe_drifts(result: SweepResult) -> Iterator[tuple[CellResult, str]]:
    """Yield each finished judge with a paragraph on its drift, or on why it has none."""
    judges = [one for one in result.cells if not one.failure and not one.cell.probe]
    for one, name in sweep_names(judges).items():
        if result.earlier_run and one.cell.key in result.earlier_run.failed:
            yield one, f"{name} failed in that run, so it is not compared. Choose another run."
        elif one.drift is None:
            yield one, f"{name} has no match in that run, so it is not compared."
        else:
            yield one, " ".join([describe_headline_drift(one, name), *_details(one, one.drift)])


def describe_headline_drift(result: CellResult, subject: str) -> str:
    """Return sentences that say whether a judge has got better or worse, or why that is unknown."""
    drift, spec = result.drift, METRIC_SPECS[result.family.headline]
    assert drift
    if drift.reused_replies:
        return (
            f"{subject} was not called again: its earlier replies were reused, so no change in it "
            "could show. Add refresh=true."
        )
    if not len(drift.paired.now.table):
        return f"{subject} judged other rows then, so whether it has changed is unknown."
    if spec.name not in drift.drifts:
        return f"{subject} cannot be shown to be better or worse without labels on the same rows."
    found = drift.drifts[spec.name]
    change = EstimateWithInterval.of(found.difference)
    if change is None:
        return f"{subject} has got worse: its outputs no longer give it any {spec.label}."
    if change.includes_zero:
        return f"{subject} is not shown to have got better or worse: its {_change(spec, found)}."
    direction = "worse" if change.value < 0 else "better"
    return f"{subject} has got {direction}: its {_change(spec, found)}."


def _details(result: CellResult, drift: CellDrift) -> Iterator[str]:
    paired, total = drift.paired, len(result.rows.table)
    shared = len(paired.now.table)
    if shared and not drift.reused_replies:
        noun = "verdicts" if (paired.then.text("verdict") != "").any() else "scores"
        caveat = ", on rows that were not drawn evenly" if result.rows.is_weighted else ""
        yield f"{paired.changed.sum():,} of {paired.answered.sum():,} {noun} changed{caveat}."
        yield from _changes_of_outputs(drift.drifts, "Its")
    if 0 < shared < total:
        yield f"These figures are on the {shared:,} of its {total:,} judgments that both runs have."
    if drift.confounded:
        headline, opening = METRIC_SPECS[result.family.headline], "Over all rows of each run, its"
        found = drift.confounded.get(headline.name)
        if found and (text := _change(headline, found)):
            yield f"{opening} {text}."
        yield from _changes_of_outputs(drift.confounded, opening, always=True)
        yield "Such a difference may come from the rows, and not from the judge."
    if paired.relabelled:
        yield f"{paired.relabelled:,} labels have changed, and both runs are scored by today's."
    if drift.shares_threshold:
        whose = "the earlier run's" if result.cell.model.threshold is None else "this run's"
        yield f"Both runs' scores are held to {whose} threshold, as a deployed judge's would be."
        if result.cell.fits_threshold:
            yield "Its other figures are at a threshold that is fitted anew."
    if drift.changed_settings:
        yield f"Its settings differ too, in {join_names(drift.changed_settings, _MOST_SETTINGS)}."


def _changes_of_outputs(
    drifts: dict[str, Drift], opening: str, always: bool = False
) -> Iterator[str]:
    """Yield a sentence on the judge's usual output, and on its coverage, if each has changed.

    With `always`, the first is given even if it is not shown to have changed.
    """
    main = [name for name in _OF_OUTPUTS if name in drifts and drifts[name].difference.n][:1]
    for name in (*main, "coverage"):
        change = EstimateWithInterval.of(drifts[name].difference) if name in drifts else None
        if change and ((always and name in main) or not change.includes_zero):
            spec = METRIC_SPECS.get(name, PASS_RATE)
            spec = (
                replace(spec, label="share of replies with a verdict")
                if name == "coverage"
                else spec
            )
            yield f"{opening} {_change(spec, drifts[name])}."


def _change(spec: MetricSpec, drift: Drift) -> str:
    """Return words such as "accuracy fell by 15.0 [7.0, 23.0] points, from 85.0% to 70.0%"."""
    change, unit = EstimateWithInterval.of(drift.difference), spec.unit.of_difference
    if change is None:
        return ""
    then, now = (for_sentence(value, spec.unit) for value in (drift.then, drift.now))
    if change.includes_zero:
        difference = for_sentence(change, unit)
        return f"{spec.label} was {then} and is {now}, and the difference is {difference}"
    size, verb = size_and_direction(change, unit, "rose", "fell")
    return f"{spec.label} {verb} by {size}, from {then} to {now}"
