"""This package carries out `action=improve`: it searches for a better judge, and tests it once.

The search is handed only the groups to learn from and to select on. What it chooses is then run
beside the original on the test groups, as an ordinary run.
"""

import dataclasses
from functools import partial

from rich.console import Console

from evalcluster.actions.export import export
from evalcluster.actions.improve.checks import (
    check_keys,
    check_split,
    describe_reuse,
    describe_split,
    only_cell,
)
from evalcluster.actions.improve.held_out import held_out_sweep, run_held_out
from evalcluster.actions.improve.search import Search, SearchOutcome, default_calls
from evalcluster.actions.improve.trials import TrialRunner
from evalcluster.actions.prepare import (
    check_model,
    execution_spec,
    open_for_calls,
    prepare,
)
from evalcluster.actions.run_data import (
    TableHashes,
    identify_benchmarks,
    report_to_keep,
)
from evalcluster.benchmarks.selection import select_examples
from evalcluster.benchmarks.table.rater_notes import notes_of, without_notes
from evalcluster.config.exports import exported_criteria, exported_judges
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.config.schema import Config
from evalcluster.engines.base import traits_of
from evalcluster.errors import UsageError
from evalcluster.execution.executor import Executor
from evalcluster.execution.runner import SweepRunner
from evalcluster.execution.selection import select_executor
from evalcluster.keys import digest
from evalcluster.plan.candidates import Candidate, PromptChanger
from evalcluster.plan.records import sweep_record
from evalcluster.plan.split import GroupSplit, split_groups
from evalcluster.plan.sweep import Sweep, build_sweep
from evalcluster.redaction import public_urls
from evalcluster.reporting.formatting import join_names
from evalcluster.reporting.mlflow.workers import MlflowWorker
from evalcluster.reporting.terminal.console import make_console
from evalcluster.results import EXPORT_FOLDER, RunOutcome
from evalcluster.store.improvement import ImprovementRecord
from evalcluster.store.inputs import hash_of


def improve(config: Config, command: str, tables: TableHashes, mlflow: MlflowWorker) -> RunOutcome:
    """Search for a better judge, test it against the original, and export the one that is kept."""
    check_keys(config)
    with open_for_calls(_in_this_process(config)) as (store, console, executor):
        warn = partial(console.print, style="yellow")
        data = identify_benchmarks(config.benchmark, store.output_dir, tables)
        earlier_report = report_to_keep(data, store)
        whole = prepare(config, store, executor, console)
        cell = only_cell(whole)
        items = whole.inputs.items[cell.key.benchmark]
        split = split_groups(map(without_notes, items), config.seed, cell.tie_is_class)
        check_split(split)
        learnt = {item.id for item in split.learn}
        notes = {i.id: own for i in items if i.id in learnt and (own := notes_of(i))}
        sweep = _without_test_groups(whole, split)
        original = Candidate(only_cell(sweep))
        most_calls = config.search_calls or default_calls(original, split, bool(config.writer))
        hashes = split.group_hashes(cell.key.criterion)
        identity = _search_hash(sweep, split, notes, most_calls)
        sizes, *warnings = describe_split(split, cell)
        warnings += describe_reuse(store, identity, hashes["test"])
        console.print(f"{config.name}: {sizes}", style="bold")
        for warning in warnings:
            warn(warning)
        if original.cell.makes_calls:
            console.print(f"The search makes at most {most_calls:,} calls (search_calls).")
        _prepare_models(sweep, executor, console, len(notes))

        runner = SweepRunner(store.call_store(retry_errors=True), executor, config.max_cost)
        trials = TrialRunner(sweep, store, runner, console, most_calls)
        changer = PromptChanger(
            data=sweep.benchmarks[cell.key.benchmark], seed=config.seed, shots=config.shots
        )
        writer = sweep.config.model[config.writer] if config.writer else None
        found = Search(trials, changer, split.learn, split.select).run(original, writer, notes)

        held_out = held_out_sweep(whole, split, found)
        record = ImprovementRecord(
            search=identity,
            original=held_out.cells[0].key,
            candidate=held_out.cells[1].key if found.chosen else None,
            tried=found.tried,
            groups=hashes,
            calls=trials.calls,
            most_calls=most_calls,
            constant=found.constant,
            example_ids=_new_example_ids(found),
            warnings=tuple(warnings),
            notes=found.notes,
        )
        outcome, has_gain = run_held_out(
            held_out, sweep.config, record, command, data, earlier_report, trials, mlflow
        )
    if not outcome.has_failures:
        _export(config, cell.key.criterion, has_gain and cell.makes_calls)
    return outcome


def _export(config: Config, criterion: str, may_replace: bool) -> None:
    """Export the judge that is kept, unless that would replace another for no gain."""
    folder, warn = config.directory / EXPORT_FOLDER, partial(make_console().print, style="yellow")
    criteria = exported_criteria(folder)
    earlier = [name for name in exported_judges(folder) if criteria.get(name, "") == criterion]
    if earlier and not may_replace:
        warn(
            f"\nThe export still has {join_names(earlier)}, from an earlier run. To replace that "
            "with this run's judge, use action=export."
        )
        return
    export(config, ConfigOverrides(), None, with_decisions=False)
    if earlier:
        warn(f"That replaced {join_names(earlier)}. action=export run=N restores run N's judge.")


def _in_this_process(config: Config) -> Config:
    """Return the config with `executor=auto` settled as local, unless a setting needs Ray.

    A search runs many small jobs, and Ray would load a model again for each.
    """
    if config.executor != "auto":
        return config
    local = dataclasses.replace(config, executor="local")
    try:
        select_executor(execution_spec(local))
    except UsageError:
        return config
    return local


def _without_test_groups(sweep: Sweep, split: GroupSplit) -> Sweep:
    """Return the sweep that the search is given, whose few-shot examples are all from `learn`."""
    [cell] = sweep.cells
    name, shots = cell.key.benchmark, cell.prompt_builder and cell.prompt_builder.shots
    examples = {name: select_examples(split.learn, shots, sweep.config.seed)} if shots else {}
    items = {name: [*split.learn, *split.select]}
    inputs = dataclasses.replace(sweep.inputs, items=items, examples=examples)
    return build_sweep(sweep.config, inputs)


def _search_hash(
    sweep: Sweep, split: GroupSplit, notes: dict[str, list[str]], most_calls: int
) -> str:
    """Return a hash of all that decides what a search chooses, and what that is tested on."""
    config = sweep.config
    writer = config.model[config.writer] if config.writer else None
    writing = writer and (writer.fingerprint, writer.temperature, writer.max_tokens)
    parameters = sweep_record(sweep).cells[0].parameters
    settings = {key: str(value) for key, value in parameters.items() if key != "price"}
    return digest(settings, writing, notes, config.shots, most_calls, hash_of(split.test))


def _prepare_models(sweep: Sweep, executor: Executor, console: Console, notes: int) -> None:
    """Check the writer before any call is paid for, and say where rows and models go."""
    config = sweep.config
    loaded = [name for name, model in config.model.items() if traits_of(model).holds_model]
    if not executor.keep_models_loaded() and loaded:
        console.print(
            f"On Ray, each step of the search loads {' or '.join(loaded)} again. With "
            "executor=local, a model stays loaded.",
            style="yellow",
        )
    if not config.writer:
        return
    writer = config.model[config.writer]
    check_model(writer, executor)
    if config.notes and not notes:
        raise UsageError(f"notes={config.notes}: no row to learn from has a note in that column.")
    where = f", at {public_urls(writer.base_url)}," if writer.base_url else ""
    console.print(
        f"The writer {writer.name}{where} is shown rows to learn from, with their labels. "
        f"{notes or 'None'} of them {'has' if notes < 2 else 'have'} a rater's note.",
        soft_wrap=True,
    )


def _new_example_ids(found: SearchOutcome) -> tuple[str, ...]:
    before = found.original.cell.prompt_builder
    after = found.chosen and found.chosen.cell.prompt_builder
    if not (before and after) or after.examples == before.examples:
        return ()
    return tuple(item.id for item in after.examples[: after.shots])
