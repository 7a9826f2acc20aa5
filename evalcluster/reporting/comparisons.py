"""What the differences between one table's cells show, in words."""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from operator import itemgetter

from evalcluster.analysis.biases import in_deviations
from evalcluster.analysis.ranking import rank
from evalcluster.analysis.results import CellResult, MetricRow
from evalcluster.metrics.cell import ALL
from evalcluster.reporting.terminal.tables import percent, points

_GAPS = {
    "strategy_gain": "gain from its strategy",
    "scheme_gap": "lead in its native scheme",
    "domain_gap": "lead over the reference judge at home, less here",
    "language_gap": "gap for {slice}",
    "language_gap_confounded": "gap for {slice}, on other items",
    "difficulty_gap": "hard items, less easy ones",
    "adversarial_gap": "adversarial items, less natural ones",
    "self_preference_same_label": "preference for its own responses, at the same label",
}
_MOST_CASCADES = 2
_PREDICTORS = {"r2_source_judging": "judging in the source language", "r2_ability": "ability"}


def findings(outcomes: Mapping[str, CellResult]) -> Iterator[str]:
    """`outcomes` are finished, and by the names that the reader has seen."""
    yield from _leader(outcomes)
    yield from gaps(outcomes)


def gaps(outcomes: Mapping[str, CellResult]) -> Iterator[str]:
    for name, outcome in outcomes.items():
        for row in outcome.metrics.to_pylist():
            if row["metric"] in _GAPS and row["value"] is not None:
                size = points(row, in_deviations(outcome, row["metric"]))
                yield f"{name}: {_GAPS[row['metric']].format(slice=row['slice'])}: {size}"


def together(rows: Sequence[MetricRow]) -> Iterator[str]:
    """From the results across one table's judges."""
    by_slice: dict[str, dict[tuple[str, float | None], MetricRow]] = {}
    for row in (row for row in rows if row["value"] is not None):
        by_slice.setdefault(row["slice"], {})[row["metric"], row["x"]] = row
    gains = [row for row in rows if row["metric"] == "cascade_gain" and row["value"] is not None]
    cascades = [row["slice"] for row in nlargest(_MOST_CASCADES, gains, key=itemgetter("value"))]
    for slice, found in by_slice.items():
        name, _, value = slice.partition("=")
        if slice == ALL:
            yield from _of_panel({metric: row for (metric, _), row in found.items()})
        elif slice in cascades:
            half, random = (
                found[f"cascade_{m}", 0.5]["value"] for m in ("accuracy", "random_accuracy")
            )
            yield (
                f"Cascade {value}: accuracy {percent(half)} with the least sure half sent on, and "
                f"{percent(random)} with a random half."
            )
        elif name == "language":
            fits = (
                f"{points(found[m, None])} by {by}"
                for m, by in _PREDICTORS.items()
                if (m, None) in found
            )
            yield f"Across judges, R squared for {slice}: {'; '.join(fits)}."


def _of_panel(found: Mapping[str, MetricRow]) -> Iterator[str]:
    parts = {
        "judge_agreement": "agree on {}",
        "judge_pearson": "correlate at {}",
        "error_correlation": "their errors correlate at {}",
    }
    if said := [words.format(points(found[m])) for m, words in parts.items() if m in found]:
        yield f"The judges among themselves: {'; '.join(said)}."
    if "ensemble_gain" in found:
        yield f"Their mean, less the best of them: {points(found['ensemble_gain'])}."


def _leader(outcomes: Mapping[str, CellResult]) -> Iterator[str]:
    names, ranked = (
        {outcome: name for name, outcome in outcomes.items()},
        rank(outcomes.values()),
    )
    if ranked is None or not ranked.rivals:
        return
    opening = f"In {ranked.metric.replace('_', ' ')}, {names[ranked.best]}"
    if ranked.level:
        level = ", ".join(names[rival.outcome] for rival in ranked.level)
        yield f"{opening} is not shown to be better than {level}."
    else:
        nearest, lead = ranked.nearest
        yield f"{opening} leads all the others, and {names[nearest]} by {points(lead)}."
