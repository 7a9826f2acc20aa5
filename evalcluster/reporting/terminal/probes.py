"""What the terminal says of a benchmark's probes and planted flaws."""

from collections.abc import Mapping

from rich.console import Console
from rich.text import Text

from evalcluster.analysis.biases import flags, in_deviations, tests
from evalcluster.analysis.results import CellResult
from evalcluster.probes.registry import CONTROL
from evalcluster.reporting.terminal.tables import JudgeName, percent, plain_table, points

_SIZES = ("word", "sentence", "paragraph")


def print_probes(console: Console, probed: Mapping[JudgeName, CellResult]) -> None:
    """`probed` are finished, and their names end in their probes."""
    table, previous = plain_table("model", "probe", "flips", "shift", "coverage", names=2), None
    notes = []
    for name, outcome in probed.items():
        if "shift" not in (found := outcome.figures()):
            continue
        judge, flagged = JudgeName(name.model, name.details[:-1]), flags(outcome)
        figures = []
        for metric in ("flip_rate", "shift"):
            marked = any(row["metric"] == metric for row in flagged)
            size = points(found[metric], in_deviations(outcome, metric))
            figures.append(Text(f"* {size}", "yellow") if marked else Text(size))
        probe, coverage = outcome.cell.key.variant.probe, percent(found["coverage"]["value"])
        table.add_row(Text(str(judge) * (judge != previous)), Text(probe), *figures, coverage)
        previous = judge
        if probe != CONTROL and not tests(outcome):
            notes.append(f"{judge}: {probe} could not be tested against the control.")
        for row in (row for row in flagged if row["metric"] == "identity_gap"):
            size = points(row, in_deviations(outcome, "shift"))
            notes.append(f"{judge}: gap for {row['slice']}, against the others: {size}.")
    if table.row_count:
        console.print()
        console.print(table)
        console.print("* More than the control, which changes only whitespace.", style="dim")
    for note in notes:
        console.print(note, style="yellow")


def print_detection(console: Console, finished: Mapping[JudgeName, CellResult]) -> None:
    """Of the benchmark's own flaws, or of a probe's."""
    table = plain_table("notices a planted", "flaw", *_SIZES)
    for name, outcome in finished.items():
        if "detection_rate" in outcome.figures():
            sizes = [f"{'inserted' if outcome.cell.probe else 'corruption'}={s}" for s in _SIZES]
            rates = (outcome.figures(slice).get("detection_rate") for slice in ("all", *sizes))
            table.add_row(name, *(Text(points(rate).replace(" ", "\n", 1)) for rate in rates))
    if table.row_count:
        console.print()
        console.print(table)
