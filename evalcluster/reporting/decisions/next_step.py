"""This module says what to do after a decision, and writes the command that does it."""

import shlex
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from evalcluster.analysis.decision import Decision, Finding, Purpose, Recommendation
from evalcluster.analysis.ranking import round_lost
from evalcluster.analysis.results import CellResult
from evalcluster.benchmarks.table.sheets.records import SheetPurpose
from evalcluster.config.command import PYTHON_CALL, with_setting
from evalcluster.reporting.formatting import rounded_count
from evalcluster.store.records import CellRecord

# More items are advised only in a step of some size.
_LEAST_GROWTH, _FEWEST_ITEMS = 1.5, 100
_FIRST_SHEET = 200


class RunLocation(NamedTuple):
    """A run location holds what a later command needs to repeat a run, or to find its results."""

    command: str
    output_dir: str
    number: int
    cells: Sequence[CellRecord]


class NextStep(NamedTuple):
    """A next step is a command, with the sentences that say when and why to run it."""

    advice: str
    command: str


def choose_next_step(decision: Decision, run: RunLocation) -> NextStep:
    step = _next_step(decision, run)
    if step.command.startswith(PYTHON_CALL):
        return step._replace(advice=f"{step.advice} Run it in Python.")
    return step


def sheet_command(run: RunLocation, budget: int, purpose: SheetPurpose = "estimate") -> str:
    """Return the command that draws `budget` more rows of a run's data for people to label.

    It keeps the run's other keys, so the command that it prints in turn repeats the run.
    """
    command = with_setting(with_setting(run.command, "action", "label"), "budget", budget)
    return with_setting(command, "label_for", None if purpose == "estimate" else purpose)


def _next_step(decision: Decision, run: RunLocation) -> NextStep:
    cell = decision.cells[0].cell
    if cell.demonstration:
        return NextStep(
            "Open the report, to see each judge's faults and mistakes. For how to measure judges "
            "on your own labels, run this.",
            "evalcluster --help",
        )
    subject = decision.subject
    if decision.finding is Finding.STOPPED_TOO_EARLY or (
        decision.recommendation is Recommendation.UNDECIDED
        and any(x.cell.race and round_lost(x, decision.metric) == inf for x in decision.cells)
    ):
        return NextStep(
            "Have the judges that stopped early judge the other items. No call is made twice.",
            with_setting(run.command, "stop_early", "false"),
        )
    if decision.purpose is Purpose.RANK_SYSTEMS and (step := _for_ranking_systems(decision, run)):
        return step
    if subject and decision.is_positive:
        return (
            _other_judges(decision, run)
            if decision.is_poor(subject)
            else _export(subject.cell, run)
        )
    if decision.finding is Finding.LABELS_SAY_NOTHING:
        left, is_whole = (
            drawable_items(decision.cells[0]),
            cell.selected_item_count == cell.total_item_count,
        )
        if left == cell.item_count and (is_whole or left >= _FEWEST_ITEMS):
            budget = min(_FIRST_SHEET, left)
            return NextStep(
                f"Get some labels. This draws {budget:,} rows for people to label in a "
                "spreadsheet, and says how to read them back.",
                sheet_command(run, budget),
            )
        if cell.selected_item_count < cell.total_item_count:
            return _more_items(decision.cells[0], None, run)
        advice = "Add rows whose labels differ, such as good and bad responses."
        if cell.family == "pairwise" and decision.cells[0].rows.labelled.any():
            advice = "Get each pair judged in both orders."
        return NextStep(f"{advice} Then run this again.", run.command)
    if decision.finding is Finding.NOT_MEASURED:
        return NextStep(
            "Get the verdicts or the labels that are missing: the run's warnings say how. Then run "
            "this again, which reuses the stored calls.",
            run.command,
        )
    if decision.finding is Finding.BOUNDS_UNMET:
        step = _other_judges(decision, run)
        return step._replace(
            advice=f"If the gate only just fails, more labels may do. {step.advice}"
        )
    baseline = subject and decision.baseline(subject)
    is_settled = decision.finding is Finding.ALL_USELESS
    if decision.good_but_unproven and baseline and (is_settled or baseline.baseline_value == 1):
        return NextStep(
            "Add labelled rows on which that rule is wrong. Then run this again.", run.command
        )
    if subject is None or is_settled or decision.all_are_poor:
        return _other_judges(decision, run)
    is_close_call = decision.finding is Finding.SEVERAL_BEST and decision.purpose is Purpose.JUDGE
    races = cell.parameters.get("stop_early")  # A sheet for choosing would call the losers again.
    purpose: SheetPurpose = "choose" if is_close_call and not races else "estimate"
    return _more_items(subject, decision.growth_needed, run, purpose)


def _for_ranking_systems(decision: Decision, run: RunLocation) -> NextStep | None:
    """Return the step to take where no judge can rank systems by itself, or else None."""
    subject = decision.subject
    if subject is None or (decision.is_positive and not decision.is_poor(subject)):
        return None
    if decision.finding is Finding.BOUNDS_UNMET or not subject.systems:
        return None
    advice = "Have a random sample of each system's responses labelled, which corrects the judge."
    if subject.systems.is_corrected:
        advice = "Keep labelling a random sample whenever you compare systems."
        command = [
            "evalcluster",
            "action=export",
            f"output_dir={run.output_dir}",
            f"run={run.number}",
        ]
        return NextStep(
            f"{advice} The command below saves the present figures as CSV files.",
            shlex.join(command),
        )
    budget = min(_FIRST_SHEET, drawable_items(subject))
    return NextStep(advice, sheet_command(run, budget) if budget else run.command)


def _export(cell: CellRecord, run: RunLocation) -> NextStep:
    """Return the step that exports a cell's judge, with only the filters that single it out."""
    keys: dict[str, object] = {"action": "export", "output_dir": run.output_dir, "run": run.number}
    others = [other.key.choices for other in run.cells if not other.probe]
    for key, value in cell.key.choices.items():
        if key == "model" or any(other[key] != value for other in others):
            keys[key] = value
            others = [other for other in others if other[key] == value]
    advice = "Export the judge exactly as it was measured, to run it elsewhere."
    if cell.recorded:
        advice = (
            "Read its mistakes in the report, and then put it to work. This command saves the "
            "decision and every verdict as CSV files, to show to others."
        )
    settings = (f"{key}={value}" for key, value in keys.items() if value)
    return NextStep(advice, shlex.join(["evalcluster", *settings]))


def _other_judges(decision: Decision, run: RunLocation) -> NextStep:
    cells = [result.cell for result in decision.cells]
    if all(cell.prompt and not cell.key.variant.strategy for cell in cells):
        return NextStep(
            "Try a stronger model. Or see whether reasoning first helps, which makes new calls.",
            with_setting(run.command, "strategy", "direct,reason"),
        )
    return NextStep(
        "Try other judges. This lists the models that you can add to the run with model=NAME.",
        "evalcluster action=list",
    )


def drawable_items(result: CellResult) -> int:
    """Return how many of a cell's items a sheet could draw, as they are the user's own rows."""
    cell = result.cell
    if not cell.benchmark_settings.get("data") or cell.answers or result.rows.textless:
        return 0
    return round(cell.selected_item_count - result.labelled_items)


def _more_items(
    result: CellResult, growth: float | None, run: RunLocation, purpose: SheetPurpose = "estimate"
) -> NextStep:
    """Return the step that runs the sweep on `growth` times as many labelled items, or twice."""
    cell = result.cell
    growth = max(
        growth or 2, _LEAST_GROWTH, _FEWEST_ITEMS / (result.labelled_items or cell.item_count)
    )
    if cell.selected_item_count < cell.total_item_count:
        wanted = rounded_count(growth * cell.selected_item_count)
        advice = f"Run it on about {wanted:,} items, which may settle this."
        if wanted > cell.total_item_count:
            advice = f"Run it on all {cell.total_item_count:,} items, though it may take more."
        limit = min(wanted, cell.total_item_count)
        return NextStep(
            f"{advice} Stored calls are reused.", with_setting(run.command, "limit", limit)
        )
    more = rounded_count((growth - 1) * result.labelled_items)
    # A few rows on which the raters were split are not worth a sheet.
    if (left := drawable_items(result)) >= min(more, _FEWEST_ITEMS) / 2:
        which = "rows, most of which the judges disagree on" if purpose == "choose" else "rows"
        enough = "That may settle this" if left >= more else "It may take more than the data has"
        return NextStep(
            f"Get more labels: finish any sheet that you have begun, or draw a sheet of "
            f"{min(more, left):,} more {which}. {enough}.",
            sheet_command(run, min(more, left), purpose),
        )
    if "data" not in cell.benchmark_settings:
        return NextStep(
            f"It would take about {more:,} more items than this benchmark has. This lists other "
            "benchmarks, which you can add to the run with benchmark=NAME.",
            "evalcluster action=list",
        )
    outputs = ", with the judges' outputs on them" if cell.recorded else ""
    return NextStep(
        f"Add about {more:,} more labelled items to the data{outputs}. Then run this again.",
        run.command,
    )
