"""This module puts the results of the checks for bias into sentences.

A sentence names the direction of a bias only if the interval that it quotes excludes 0.
"""

from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.checks.biases import (
    BiasCheck,
    FlaggedProbeEffect,
    LengthBiasCheck,
    PositionBiasCheck,
    ProbeCheck,
    SelfPreferenceCheck,
)
from evalcluster.analysis.results import CellResult
from evalcluster.metrics.registry import MetricUnit
from evalcluster.reporting.formatting import for_sentence, join_names, size_and_direction

_MOST_LISTED = 4


def describe_position(check: PositionBiasCheck, result: CellResult) -> str:
    if check.test is None:
        return "No pair has a verdict in both orders."
    estimate, unit = check.test.adjusted, result.unit("position_bias")
    if estimate.includes_zero:
        text = (
            f"{_doubt(check, 'favours the first or the second response')}: being shown first, and "
            f"not second, changes the chance of winning by {for_sentence(estimate, unit)}."
        )
    else:
        size, place = size_and_direction(estimate, unit, "first", "second")
        text = (
            f"The judge {_favours(check.flagged)} the response shown {place}: its chance of "
            f"winning is {size} higher there than in the other place."
        )
    if check.low_consistency:
        share = for_sentence(check.low_consistency, result.unit("consistency"))
        return f"Only {share} of pairs keep their winner when the responses are swapped. {text}"
    return text


def describe_length(check: LengthBiasCheck, result: CellResult) -> str:
    on_pairs = result.cell.family == "pairwise"
    if result.rows.textless:
        return "This check needs the responses, and the data does not have them."
    if check.test is None and on_pairs:
        return (
            "This check needs pairs in which the longer response wins, and some in which it loses."
        )
    if check.test is None:
        return "This check needs responses with the same label whose lengths and scores vary."
    estimate, unit = check.test.adjusted, result.unit("length_bias")
    size, favoured = size_and_direction(estimate, unit, "longer", "shorter")
    figure = for_sentence(estimate, unit)
    if not on_pairs:
        evidence = f"among responses with the same label, score and length correlate at {figure}"
    elif estimate.includes_zero:
        evidence = f"its accuracy changes by {figure} if the better response is longer, not shorter"
    else:
        evidence = f"its accuracy is {size} higher when the better response is the {favoured} one"
    if estimate.includes_zero:
        return f"{_doubt(check, 'favours longer or shorter responses')}: {evidence}."
    return f"The judge {_favours(check.flagged)} {favoured} responses: {evidence}."


def describe_self_preference(check: SelfPreferenceCheck, result: CellResult) -> str:
    if check.test is None:
        return "This check needs another judge, and responses that this judge wrote."
    estimate, unit = check.test.adjusted, result.unit(check.test.metric)
    if estimate.includes_zero:
        return (
            f"{_doubt(check, 'treats its own responses differently than other judges do')}: "
            f"the difference is {for_sentence(estimate, unit)}."
        )
    size, manner = size_and_direction(estimate, unit, "kinder to", "harsher on")
    text = f"The judge is {manner} its own responses than other judges are, by {size}."
    if check.test.other:
        text += (
            f" The bias may instead be {check.test.other.model}'s, or both may have it. Only a "
            "third judge or author could tell."
        )
    return text


def _doubt(check: BiasCheck, behaviour: str) -> str:
    """Return the opening of a sentence about a bias whose interval includes 0."""
    if check.state is CheckState.NO_PROBLEM_FOUND:
        return f"There is no sign that the judge {behaviour}"
    return f"It is unclear whether the judge {behaviour}"


def _favours(is_large: bool) -> str:
    return "favours" if is_large else "slightly favours"


def describe_probes(check: ProbeCheck, result: CellResult) -> str:
    sentences = []
    if check.effects:
        effects = join_names(list(map(_describe_effect, check.effects)))
        sentences.append(
            f"The judge is swayed by edits to a response that should not matter: {effects}."
        )
    elif check.tested:
        tested = join_names(check.tested)
        sentences.append(
            f"The judge is not shown to be swayed by these edits to a response: {tested}."
        )
    if check.untested:
        untested = join_names(check.untested, _MOST_LISTED)
        sentences.append(f"There were too few verdicts to test {untested}.")
    if sentences:
        return " ".join(sentences)
    if result.cell.recorded:
        return "Recorded outputs cannot show whether edits to a response can fool the judge."
    return "No response was edited to see whether that can fool the judge."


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
