"""This module writes the sentences of a report that compare judges or combine them.

The sentences cover how the judges rank, how one judge's results differ between two conditions (such
as two languages), how well the judges agree, and how they do as an ensemble or a cascade.
"""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest

from evalcluster.analysis.ranking import JudgeRanking
from evalcluster.analysis.results import BenchmarkResult, CellResult, EstimateWithInterval
from evalcluster.metrics.registry import METRIC_SPECS, MetricUnit
from evalcluster.metrics.rows import ALL_ITEMS, SliceKey
from evalcluster.reporting.formatting import (
    JudgeDisplayName,
    for_sentence,
    join_names,
    size_and_direction,
)

#: Each sentence describes one metric. `difference` is a text such as "2.2 points lower".
_GAP_SENTENCES = {
    "strategy_gain": "Its {headline} is {difference} with this strategy than with none",
    "scheme_gap": (
        "Its {headline} is {difference} in the mode that it was trained for than in the other mode"
    ),
    "domain_gap": (
        "Its advantage over the reference judge is {difference} on its home benchmark than here"
    ),
    "language_gap": "Its {headline} is {difference} on {slice} than in the source language",
    "language_gap_confounded": (
        "Its {headline} is {difference} on {slice} than on other items in the source language"
    ),
    "difficulty_gap": "Its {headline} is {difference} on hard items than on easy items",
    "adversarial_gap": "Its {headline} is {difference} on adversarial items than on natural items",
}
_AGREEMENT_METRICS = ("judge_agreement", "judge_pearson", "error_correlation")
_REGRESSION_METRICS = ("r2_source_judging", "r2_ability")
_MOST_CASCADES = 2

#: This mapping holds the estimates of one slice, by metric and `x`.
_SliceEstimates = dict[tuple[str, float | None], EstimateWithInterval]


def describe_ranking(
    ranking: JudgeRanking, names: Mapping[CellResult, JudgeDisplayName]
) -> str | None:
    """Return a sentence on how the highest judge compares with the others, if there are any."""
    opening = f"In {METRIC_SPECS[ranking.metric].label}, {names[ranking.best]}"
    if ranking.unbeaten:
        unbeaten = join_names([str(names[one.result]) for one in ranking.unbeaten], None, "or")
        return f"{opening} is not shown to be better than {unbeaten}."
    if not ranking.runners_up or (lead := ranking.runners_up[0].comparison) is None:
        return None
    if ranking.runners_up[0].lost_race:
        return f"{opening} won the race against every other ranked judge."
    margin = for_sentence(lead.adjusted, ranking.best.unit(ranking.metric).of_difference)
    rival = names[ranking.runners_up[0].result]
    return f"{opening} is ahead of every other ranked judge. It leads {rival} by {margin}."


def describe_raters(names: Mapping[CellResult, JudgeDisplayName]) -> Iterator[str]:
    """Yield how well the raters agree with each other, and with the first of the judges."""
    for result, name in list(names.items())[:1]:
        for metric, verb in (("rater_agreement", "agree"), ("rater_pearson", "correlate")):
            with_judge, with_others = result.defined(f"judge_{metric}"), result.defined(metric)
            if with_judge and with_others:
                unit = result.unit(metric)
                yield (
                    f"The raters {verb} with each other at {for_sentence(with_others, unit)}, and "
                    f"with {name} at {for_sentence(with_judge, unit)}."
                )


def describe_gaps(names: Mapping[CellResult, JudgeDisplayName]) -> Iterator[str]:
    """Yield a line such as "qwen: Its accuracy is ..." for each gap metric of each cell in `names`.

    A gap metric is the difference in one judge's results between two conditions, such as two
    languages, or hard and easy items.
    """
    for result, name in names.items():
        headline = METRIC_SPECS[result.family.headline].label
        for row in result.metrics:
            if row.metric in _GAP_SENTENCES and (gap := EstimateWithInterval.of(row.estimate)):
                size, ending = _difference(gap, result.unit(row.metric), "higher", "lower")
                sentence = _GAP_SENTENCES[row.metric].format(
                    headline=headline, difference=size, slice=row.slice
                )
                yield f"{name}: {sentence}{ending}"


def describe_panel(section: BenchmarkResult) -> Iterator[str]:
    """Yield sentences on the metrics that involve several of a benchmark's judges.

    The sentences say how well the judges agree, and whether averaging the judges beats the best
    one. They say how well a judge's quality in a language is predicted by its quality in the
    benchmark's source language, or by its model's ability in the language. They also describe the
    two best cascades that beat random routing. In a cascade, one judge passes the items that it is
    least sure of to another.
    """
    by_slice: dict[SliceKey, _SliceEstimates] = {}
    for row in section.panel_metrics:
        if estimate := EstimateWithInterval.of(row.estimate):
            by_slice.setdefault(row.slice, {})[row.metric, row.x] = estimate
    gains = {
        key: gain.value
        for key, estimates in by_slice.items()
        if (gain := estimates.get(("cascade_gain", None))) and gain.low > 0
    }
    cascades = nlargest(_MOST_CASCADES, gains, key=lambda key: gains[key])
    models = [result.cell.key.model for result in section.cells if not result.failure]
    if by_slice and len(set(models)) < len(models):
        yield "The next figures take one cell of each model, chosen by order and not by score."
    for key, estimates in by_slice.items():
        if key == ALL_ITEMS:
            if agreement := _clauses(estimates, _AGREEMENT_METRICS):
                yield f"The {agreement}."
            if gain := estimates.get(("ensemble_gain", None)):
                yield _describe_ensemble(gain, section.cells[0].unit("ensemble_gain"))
        elif key in cascades:
            yield _describe_cascade(key, estimates)
        elif fits := _clauses(estimates, _REGRESSION_METRICS):
            yield f"In predicting the judges' scores on {key}, the {fits}."


def _clauses(estimates: _SliceEstimates, metrics: Sequence[str]) -> str:
    """Return the values of `metrics` in words, such as "agreement is 80%, and the kappa is 0.6".

    A metric that is not in `estimates` is skipped, so the result may be "".
    """
    return ", and the ".join(
        f"{spec.label} is {for_sentence(estimate, spec.unit)}"
        for spec in (METRIC_SPECS[metric] for metric in metrics)
        if (estimate := estimates.get((spec.name, None)))
    )


def _describe_ensemble(gain: EstimateWithInterval, unit: MetricUnit) -> str:
    size, ending = _difference(gain, unit, "better", "worse")
    measure = ", in correlation" if unit is MetricUnit.CORRELATION_DIFFERENCE else ""
    return f"Averaging the judges is {size} than using the best one{measure}{ending}"


def _difference(
    difference: EstimateWithInterval, unit: MetricUnit, above: str, below: str
) -> tuple[str, str]:
    """Return the words for a difference that go before "than", and the end of their sentence.

    The words give a direction only if the interval excludes 0.
    """
    if difference.includes_zero:
        ending = f": the difference is {for_sentence(difference, unit)}."
        return f"not shown to be {above} or {below}", ending
    return " ".join(size_and_direction(difference, unit, above, below)), "."


def _describe_cascade(key: SliceKey, estimates: _SliceEstimates) -> str:
    cheap, strong = key.values
    by_confidence, at_random = (
        for_sentence(estimates[metric, 0.5].value, METRIC_SPECS[metric].unit)
        for metric in ("cascade_accuracy", "cascade_random_accuracy")
    )
    return (
        f"If {cheap} sends the half of the items that it is least sure of to {strong}, accuracy is "
        f"{by_confidence}. Sending a random half gives {at_random}."
    )
