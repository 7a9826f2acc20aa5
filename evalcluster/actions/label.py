"""This module carries out `action=label`, which draws rows for people to label in a spreadsheet."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial

from rich.console import Console

from evalcluster import format_1
from evalcluster.actions.disputes import find_disputes, with_pinned_questions
from evalcluster.actions.prepare import check_config, open_store
from evalcluster.benchmarks.table import Table
from evalcluster.benchmarks.table.sheets.records import SheetRecord
from evalcluster.config.command import with_setting
from evalcluster.config.schema import Config
from evalcluster.config.settings import RACE_MARGIN
from evalcluster.errors import UsageError
from evalcluster.items import candidate_set_key
from evalcluster.plan.criteria import criterion_rubric
from evalcluster.plan.inputs import benchmarks_of, load_inputs
from evalcluster.plan.sheet import SheetPopulation
from evalcluster.reporting.sheet.blindness import ids_show_authors
from evalcluster.reporting.sheet.instructions import describe_column, reading_command
from evalcluster.reporting.sheet.table import sheet_text
from evalcluster.reporting.terminal.console import busy, quiet_libraries
from evalcluster.results import LOG_FILE, SheetOutcome
from evalcluster.store.inputs import SweepInputs
from evalcluster.store.sheets import next_sheet, read_sheet_records, write_sheet


def label(config: Config, command: str) -> SheetOutcome:
    """Write a new sheet and the record of its draw, and say how to fill it in and read it back."""
    budget, has_judges, races = _checked_budget(config), bool(config.judges), config.stop_early
    # These keys are for the run that reads the labels, and the printed command keeps them.
    config = dataclasses.replace(
        config,
        train=None,
        require={},
        reject={},
        baseline=None,
        baseline_run=None,
        unlabelled="all",
        stop_early=False,
        margin=RACE_MARGIN,
    )
    chooses = config.label_for == "choose"
    check_config(config)
    store = open_store(config)
    format_1.upgrade(store)
    with ExitStack() as stack:
        stack.enter_context(store.locked())
        console = stack.enter_context(quiet_libraries(store.output_dir / LOG_FILE))
        warn = partial(console.print, style="yellow")
        with busy(console, "Reading the data"):
            recorded = tuple(j for j in config.judges if config.model[j].kind == "recorded")
            without_calls = dataclasses.replace(config, judges=recorded, studies=())
            # The judges' sweep reads the data again, and gives the same notes then.
            settled, inputs = load_inputs(without_calls, (lambda _: None) if chooses else warn)
        population = _population(settled, inputs)
        disputed = None
        if chooses and races:
            raise UsageError(
                "label_for=choose calls every judge on every row, so it would make the calls that "
                "stop_early saves. Leave out stop_early, and name only the judges that are left."
            )
        if chooses:
            config = with_pinned_questions(config, population, warn)
            disputed, sweep = find_disputes(config, store, console)
            population.tables = _tables(sweep.config)
            asked = (cell.judge for cell in sweep.cells if cell.judge.makes_calls)
            if config.ties is None and any(
                judge.task.question == "compare" and not judge.task.ties for judge in asked
            ):
                command = with_setting(command, "ties", "false")
                warn(
                    "The judges were offered no tie. The command below has ties=false, so that it "
                    "reuses their calls, and leaves out the rows that are labelled as ties."
                )
            if disputed.isdisjoint(population.rows[at].id for at in population.open_rows):
                warn("The judges agree on every row that is left, so all have the same chance.")
                disputed = None
        number, file = next_sheet(store.output_dir)
        record = population.draw(budget, disputed, config.seed, file.name)
        labels = [table.criterion or "label" for table in population.tables.values()]
        rubrics = _rubrics(config, population.tables, inputs.texts)
        text = sheet_text(record, population.items, rubrics, labels)
        write_sheet(store.output_dir, number, record, text)
        for warning in _warnings(config, population, record, inputs):
            warn(warning)
        console.print(f"Wrote {len(record.drawn):,} rows to {file}.", style="bold", soft_wrap=True)
        console.print(_describe_draw(population, record, disputed))
        files = [*next(iter(population.tables.values())).labels_from, str(file)]
        _print_instructions(console, population, reading_command(command, files, has_judges))
        if not has_judges:
            console.print(
                "To measure judges on the labels, put them in place of action=plan, as in "
                "recorded=COLUMN, api=ID or function=MODULE.NAME."
            )
    return SheetOutcome(file)


def _checked_budget(config: Config) -> int:
    """Return the number of rows to draw, or raise a UsageError if no sheet can be drawn."""
    tables = _tables(config)
    sources = {table.data for table in tables.values()}
    if len(tables) < len(config.benchmark) or len(sources) != 1:
        raise UsageError("action=label draws from your own file. Give data=FILE, and no benchmark.")
    if config.budget is None:
        raise UsageError("action=label needs the number of rows to draw, as in budget=200.")
    if config.label_for == "choose" and (config.budget < 2 or not config.judges):
        raise UsageError(
            "label_for=choose needs a budget of 2 or more, and two or more judges, as in "
            "recorded=COLUMN,COLUMN or api=ID,ID."
        )
    return config.budget


def _tables(config: Config) -> dict[str, Table]:
    return {n: b for n, b in benchmarks_of(config).items() if isinstance(b, Table) and b.data}


def _population(config: Config, inputs: SweepInputs) -> SheetPopulation:
    """Return the rows to draw from, or raise a UsageError if there are none."""
    tables = _tables(config)
    files = next(iter(tables.values())).labels_from
    found = SheetPopulation(tables, inputs.items, read_sheet_records(config.directory, files))
    if not found.items[0].responses:
        raise UsageError("action=label is for responses. Questions with references take no label.")
    if found.items[0].textless:
        raise UsageError(
            "The data has no texts for people to label. Name their columns, as in "
            "columns.prompt=NAME columns.response=NAME."
        )
    if found.waiting and not found.open_rows:
        sheets = ", ".join(one.record.file for one in found.earlier)
        raise UsageError(
            f"Every row with no label is on an earlier sheet ({sheets}). Fill that in, with a new "
            "column for any new criterion. To start afresh, add another name=NAME."
        )
    if not found.open_rows:
        raise UsageError(
            "Every row has a label already. To label rows again, add columns.label=null."
        )
    return found


def _rubrics(
    config: Config, tables: Mapping[str, Table], texts: Mapping[str, str]
) -> dict[str, str]:
    """Return the rubrics that the judges get in place of the rows' own, by the sheet's columns."""
    if len(config.rubric) == 1:
        return {"rubric": texts[config.rubric[0]]}
    return {
        f"rubric for {table.criterion}" if len(tables) > 1 else "rubric": criterion_rubric(table)
        for table in tables.values()
        if table.criterion and table.rubric
    }


def _warnings(
    config: Config, population: SheetPopulation, record: SheetRecord, inputs: SweepInputs
) -> Iterator[str]:
    if config.judges and config.label_for == "estimate":
        yield "The judges are not needed for this sheet, so none was called."
    if population.waiting:
        sheets = (one for one in population.earlier if one.on_sheet & population.waiting)
        yield (
            f"{len(population.waiting):,} rows of {', '.join(x.record.file for x in sheets)} have "
            "no label here, and were not drawn again. If they were filled in, labels_from must "
            "name the file that has their labels."
        )
    if len(population.items) < (total := len(next(iter(inputs.all_items.values())))):
        yield (
            f"Because of limit, the sheet is drawn from {len(population.items):,} of the "
            f"{total:,} rows, and its labels will stand for those alone."
        )
    if len(config.rubric) > 1:
        yield "The judges have several rubrics, so the sheet shows none of those."
    if ids_show_authors(population.items):
        yield (
            f"The ids, such as {record.ids[record.drawn[0]][:40]!r}, seem to show who wrote each "
            "response. Hide the column id from whoever labels, but do not delete it."
        )


def _describe_draw(
    population: SheetPopulation, record: SheetRecord, disputed: set[str] | None
) -> str:
    count, drawn = len(population.open_rows), len(record.drawn)
    if drawn == count:
        return "Those are all the rows that were left to label, in a random order."
    if disputed:
        split = sum(record.ids[at] in disputed for at in population.open_rows)
        return (
            f"The judges disagree on {split:,} of the {count:,} rows that were left to label, and "
            f"on {sum(record.ids[at] in disputed for at in record.drawn):,} of the sheet's. A run "
            "weights each label by its chance of being drawn, so its figures hold for all rows."
        )
    prompts = len({candidate_set_key(population.items[at]) for at in record.drawn})
    paired = f" The sheet has the responses to {prompts:,} prompts." if 2 * prompts <= drawn else ""
    return f"Each of the {count:,} rows that were left to label had the same chance.{paired}"


def _print_instructions(console: Console, population: SheetPopulation, command: str) -> None:
    console.print()
    for name, table in population.tables.items():
        console.print(describe_column(table, population.items_by_name[name]))
    console.print(
        "Work from the top, and skip no row for being hard: the rows are in a random order, so you "
        "can stop anywhere. Save it as CSV in UTF-8. Leave your data as it is: the command below "
        "joins the labels to it."
    )
    console.print(f"  {command}", soft_wrap=True)
