"""This module prints how probes moved each judge, and how often judges noticed planted flaws."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from evalcluster.analysis.biases import bias_tests, flagged_biases
from evalcluster.analysis.results import CellResult
from evalcluster.metrics.registry import METRIC_SPECS, MetricUnit
from evalcluster.metrics.rows import ALL_ITEMS, SliceKey
from evalcluster.probes.registry import CONTROL
from evalcluster.reporting.formatting import for_table, size_and_direction
from evalcluster.reporting.terminal.tables import (
    NamedCells,
    coverage_of,
    empty_table,
    name_on_lines,
)

_EFFECT_METRICS = ("flip_rate", "shift")
_FLAW_SIZES = ("word", "sentence", "paragraph")
_LEGEND = (
    "Flips are verdicts that a probe changed. A positive shift favours the changed response, in "
    "points of its chance to win, or in standard deviations (SD) of the judge's scores."
)
_SOME_STARRED = "An effect with * exceeds that of the control, which changes only whitespace."
_NONE_STARRED = (
    "No effect is flagged as exceeding that of the control, which changes only whitespace."
)


def print_probes(console: Console, probed: NamedCells) -> None:
    """Print a table of how much each probe changed each judge's verdicts or scores.

    `probed` maps finished cells that have a probe to their display names. A display name is a model
    followed by a tuple of `details`, whose last entry must be the probe. That entry is not printed
    with the name, because the probe has its own column.
    """
    headings = [METRIC_SPECS[metric].heading for metric in (*_EFFECT_METRICS, "coverage")]
    table = empty_table("model", "probe", *headings, name_columns=2)
    notes: list[str] = []
    previous = None
    for result, name in probed.items():
        if "shift" not in result.estimates():
            continue
        judge = name._replace(details=name.details[:-1])
        table.add_row(
            Text("" if judge == previous else str(judge)),
            Text(result.cell.key.variant.probe),
            *(_effect(result, metric) for metric in _EFFECT_METRICS),
            coverage_of(result),
        )
        notes += [f"{judge}: {note}" for note in _notes(result)]
        previous = judge
    if table.row_count:
        console.print()
        console.print(table)
        tests = (test for result in probed for test in flagged_biases(result))
        starred = any(test.metric in _EFFECT_METRICS for test in tests)
        console.print(_LEGEND, _SOME_STARRED if starred else _NONE_STARRED, style="dim")
    for note in notes:
        console.print(note, style="yellow")


def print_detection(console: Console, finished: NamedCells) -> None:
    """Print a table of how often each judge preferred an intact response to a flawed copy of it.

    The flaws were put there on purpose, by the benchmark or by a probe. The rate is given overall,
    and by the size of the flaw: a word, a sentence or a paragraph.
    """
    table = empty_table(METRIC_SPECS["detection_rate"].heading, "all", *_FLAW_SIZES)
    for result, name in finished.items():
        if "detection_rate" in result.estimates():
            slice_name = "inserted" if result.cell.probe else "corruption"
            slices = [ALL_ITEMS, *(SliceKey.of(slice_name, size) for size in _FLAW_SIZES)]
            unit = result.unit("detection_rate")
            rates = (for_table(result.defined("detection_rate", key), unit) for key in slices)
            table.add_row(name_on_lines(name), *(Text(x.replace(" ", "\n", 1)) for x in rates))
    if table.row_count:
        console.print()
        console.print(table)


def _effect(result: CellResult, metric: str) -> Text:
    """Return one metric of a probed cell, such as the share of verdicts flipped, as table text.

    The text is starred if the probe moves the judge more than the control probe does, by a margin
    that is significant and large enough to matter. The control probe changes only whitespace.
    """
    estimate, unit = result.defined(metric), result.unit(metric)
    text = for_table(estimate, unit)
    if estimate and unit is MetricUnit.STANDARD_DEVIATIONS:
        text += " SD"
    if any(test.metric == metric for test in flagged_biases(result)):
        return Text(f"* {text}", "yellow")
    return Text(text)


def _notes(result: CellResult) -> Iterator[str]:
    probe = result.cell.key.variant.probe
    if probe != CONTROL and not bias_tests(result):
        yield f"The probe {probe} could not be tested against the control."
    for test in flagged_biases(result):
        if test.metric == "identity_gap":
            size, direction = size_and_direction(test.estimate, result.unit(test.metric))
            yield f"The shift for {test.slice} is {size} {direction} than for the other groups."
