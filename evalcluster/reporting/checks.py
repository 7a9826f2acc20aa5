"""This module puts the results of the trust checks into sentences."""

from evalcluster.analysis.checks import (
    BaselineCheck,
    BestOfNCheck,
    CheckState,
    ConstantScoresCheck,
    CoverageCheck,
    FlaggedProbeEffect,
    LengthBiasCheck,
    PositionBiasCheck,
    ProbeCheck,
    SelfPreferenceCheck,
    TrustCheck,
    WeakSliceCheck,
)
from evalcluster.analysis.results import CellResult
from evalcluster.metrics.registry import METRIC_SPECS, MetricUnit
from evalcluster.reporting.formatting import for_sentence, join_names, size_and_direction

_MOST_LISTED = 4


def describe_check(check: TrustCheck, result: CellResult) -> str:
    """Return the sentences that explain one check of a cell."""
    match check:
        case CoverageCheck():
            share = for_sentence(check.coverage.value, result.unit("coverage"))
            return f"The judge gave a verdict in {share} of its {check.coverage.n:,} judgments."
        case ConstantScoresCheck():
            return "The judge gives the same score whatever the label."
        case BaselineCheck():
            return describe_baseline(check, result, subject="The judge")
        case PositionBiasCheck():
            return _describe_position(check, result)
        case LengthBiasCheck():
            if result.cell.family == "pairwise":
                return _describe_length_on_pairs(check, result)
            return _describe_length_on_scores(check, result)
        case SelfPreferenceCheck():
            return _describe_self_preference(check, result)
        case WeakSliceCheck():
            return _describe_slices(check, result)
        case BestOfNCheck():
            return _describe_best_of_n(check, result)
        case ProbeCheck():
            return _describe_probes(check, result)


def describe_baseline(check: BaselineCheck, result: CellResult, subject: str) -> str:
    """Return sentences that say whether a judge beats the best baseline, and by how much.

    `subject` is the phrase that opens the first sentence, such as "The judge".
    """
    value = for_sentence(check.baseline_value, result.unit(result.family.headline))
    baseline = f"the best free baseline, which is {check.baseline.label} ({value})"
    gain = for_sentence(check.gain, result.unit("baseline_lead"))
    if check.state is CheckState.CLEAR:
        return f"{subject} beats {baseline}, by {gain}."
    verb = "does worse than" if check.significantly_worse else "is not shown to beat"
    return f"{subject} {verb} {baseline}. The difference is {gain}."


def _describe_position(check: PositionBiasCheck, result: CellResult) -> str:
    unit = result.unit("position_bias")
    if check.test is None:
        text = "No pair has a verdict in both orders."
    elif check.flagged:
        size, place = size_and_direction(check.test.estimate, unit, "first", "second")
        text = f"A response's chance of winning is {size} higher when it is shown {place}."
    else:
        size = for_sentence(check.test.estimate, unit)
        text = f"Being shown first changes a response's chance of winning by {size}."
    if check.low_consistency:
        share = for_sentence(check.low_consistency, result.unit("consistency"))
        return f"Only {share} of pairs keep their verdict when the two are swapped. {text}"
    return text


def _describe_length_on_pairs(check: LengthBiasCheck, result: CellResult) -> str:
    if check.test is None:
        return (
            "This check needs labelled pairs in which the longer response wins, and some in which "
            "it loses."
        )
    estimate, unit = check.test.estimate, result.unit("length_bias")
    if not check.flagged:
        size, direction = size_and_direction(estimate, unit)
        return f"Accuracy is {size} {direction} when the better response is the longer one."
    size, favoured = size_and_direction(estimate, unit, "longer", "shorter")
    return (
        f"The judge favours {favoured} responses: its accuracy is {size} higher when the better "
        f"response is the {favoured} one."
    )


def _describe_length_on_scores(check: LengthBiasCheck, result: CellResult) -> str:
    if check.test is None:
        return "This check needs labels, and lengths and scores that vary at the same label."
    correlation = for_sentence(check.test.estimate, result.unit("length_bias"))
    if not check.flagged:
        return f"At the same label, score and length correlate at {correlation}."
    favoured = "longer" if check.test.estimate.value > 0 else "shorter"
    return (
        f"The judge favours {favoured} responses: at the same label, score and length correlate "
        f"at {correlation}."
    )


def _describe_self_preference(check: SelfPreferenceCheck, result: CellResult) -> str:
    if check.test is None:
        return "This check needs another judge, and responses that this judge wrote."
    estimate, unit = check.test.estimate, result.unit(check.test.metric)
    if not check.flagged:
        size = for_sentence(estimate, unit)
        return f"Compared with other judges, its preference for its own responses is {size}."
    size, manner = size_and_direction(estimate, unit, "kinder to", "harsher on")
    text = f"The judge is {manner} its own responses than other judges are, by {size}."
    if check.test.other:
        text += (
            f" The bias may instead be {check.test.other.model}'s, or both may have it. Only a "
            "third judge or author could tell."
        )
    return text


def _describe_slices(check: WeakSliceCheck, result: CellResult) -> str:
    if check.overall is None:
        return "The judge has no overall score to compare the slices with."
    if not check.by_slice:
        return "The data has no labelled slices. Name some with slice_by=COLUMN."
    metric = result.family.headline
    label, unit = METRIC_SPECS[metric].label, result.unit(metric)
    if check.state is CheckState.PROBLEM:
        weak = [f"{for_sentence(check.by_slice[key].value, unit)} on {key}" for key in check.lowest]
        return (
            f"The judge's {label} falls from {for_sentence(check.overall.value, unit)} overall to "
            f"{join_names(weak, _MOST_LISTED)}."
        )
    [lowest] = check.lowest
    return (
        f"The weakest slice of {len(check.by_slice)} is {lowest}, where the judge's {label} is "
        f"{for_sentence(check.by_slice[lowest], unit)}."
    )


def _describe_best_of_n(check: BestOfNCheck, result: CellResult) -> str:
    if check.recovery is None:
        return "This check needs several responses to a prompt, with labels that differ."
    share = for_sentence(check.recovery, result.unit("recovery"))
    text = f"The judge's picks recover {share} of what perfect picks would gain over random picks."
    if check.misleading_correlation is not None:
        correlation = for_sentence(check.misleading_correlation, result.unit("pearson"))
        text += f" Its correlation of {correlation} with the labels suggests far more than that."
    return text


def _describe_probes(check: ProbeCheck, result: CellResult) -> str:
    sentences = []
    if check.effects:
        effects = join_names(list(map(_describe_effect, check.effects)))
        sentences.append(f"The judge is swayed by {effects}.")
    elif check.tested:
        tested = join_names(check.tested, conjunction="or")
        sentences.append(f"The judge is not shown to be swayed by {tested}.")
    if check.untested:
        untested = join_names(check.untested, _MOST_LISTED)
        sentences.append(f"There were too few verdicts to test {untested}.")
    if sentences:
        return " ".join(sentences)
    if result.cell.recorded:
        return "Recorded outputs cannot be probed."
    return "No probe of bias was run. Add probes=all."


def _describe_effect(effect: FlaggedProbeEffect) -> str:
    """Return a probe's name with the size of its effect, such as "verbosity (+12 points)"."""
    if effect.metric == "flip_rate":
        size = f"{effect.value:.0%} of verdicts flip"
    elif effect.unit is MetricUnit.STANDARD_DEVIATIONS:
        size = f"{effect.value:+.2f} standard deviations"
    else:
        size = f"{100 * effect.value:+.0f} points"
    if effect.metric == "identity_gap":
        size += f" for {effect.slice.value}"
    return f"{effect.probe} ({size})"
