"""This module carries out `action=run` and `action=train`.

It trains any models that the config asks for, makes the calls that are not in the store yet, and
then computes and reports the results.
"""

import dataclasses
from collections.abc import Mapping
from functools import partial

from rich.console import Console

from evalcluster.actions.aliases import follow_moved_aliases
from evalcluster.actions.earlier_run import match_baseline, open_baseline
from evalcluster.actions.prepare import (
    check_models,
    open_for_calls,
    prepare,
)
from evalcluster.actions.publish import publish
from evalcluster.actions.race.rounds import RaceRounds
from evalcluster.actions.refresh import finish_refreshes
from evalcluster.actions.run_data import (
    TableHashes,
    identify_benchmarks,
    report_to_keep,
)
from evalcluster.actions.spending import check_estimate
from evalcluster.actions.task_changes import task_changes
from evalcluster.actions.unlabelled_costs import most_cost_of_winners
from evalcluster.actions.winners import WinnerStep
from evalcluster.analysis import gate
from evalcluster.analysis.compute import compute_results
from evalcluster.config.schema import Config
from evalcluster.execution.completion import known_complete_cells, note_complete_cells
from evalcluster.execution.judgments import collect_judgments
from evalcluster.execution.pending import PendingWork
from evalcluster.execution.runner import SweepRunner
from evalcluster.execution.settling import settle_run
from evalcluster.plan.records import sweep_record
from evalcluster.plan.sweep import Sweep
from evalcluster.reporting.files import copy_tables, write_report_tables
from evalcluster.reporting.mlflow.tracker import MlflowTracker
from evalcluster.reporting.mlflow.workers import MlflowWorker
from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.terminal.console import busy
from evalcluster.reporting.terminal.progress import CallProgressDisplay
from evalcluster.results import RunOutcome
from evalcluster.store.calls import CallStore
from evalcluster.store.earlier_run import EarlierRun
from evalcluster.store.runs import StoredRun
from evalcluster.store.store import Store


def run(config: Config, command: str, tables: TableHashes, mlflow: MlflowWorker) -> RunOutcome:
    """Run a sweep as a new run of its `output_dir`, reusing every stored call."""
    with open_for_calls(config) as (store, console, executor):
        data = identify_benchmarks(config.benchmark, store.output_dir, tables)
        earlier_report = report_to_keep(data, store)
        sweep = prepare(config, store, executor, console)
        call_store, untrained = store.call_store(retry_errors=True), dict[str, str]()
        runner = SweepRunner(call_store, executor, config.max_cost)
        with busy(console, "Finding the calls to make"):
            pending = PendingWork(sweep, call_store, complete=known_complete_cells(sweep, store))
        with busy(console, "Checking the models"):
            if moved := follow_moved_aliases(sweep.config.model.values(), pending, call_store):
                store.write_completion_keys(set())
                pending.search_all(failed=())
            check_models(pending, executor)
        if config.train:
            from evalcluster.actions.train import train

            sweep, untrained = train(sweep, store, runner, console)
            pending = PendingWork(sweep, call_store, untrained, known_complete_cells(sweep, store))
        record = sweep_record(sweep)
        baseline = open_baseline(config)
        earlier = baseline and match_baseline(baseline, record.cells, sweep.inputs.items)
        for change in task_changes(sweep, record, store, call_store):
            console.print(change, style="yellow")
        check_estimate(pending, config.max_cost, most_cost_of_winners(sweep, pending, call_store))
        calls = sum(len(job.calls) for job in pending.jobs)
        about = "at most" if config.stop_early else "about"
        to_do = f"{about} {calls:,} calls to make" if calls else "no calls to make"
        cells = "1 cell" if len(sweep.cells) == 1 else f"{len(sweep.cells)} cells"
        console.print(f"{config.name}: {cells}, {to_do}.", style="bold")

        stored = store.begin_run(
            dataclasses.asdict(sweep.config), sweep.inputs, record, command, data
        )
        if earlier:
            earlier.keep_in(stored)
        tracker = MlflowTracker(mlflow, config.mlflow, record, stored.manifest, store)
        with busy(console, "Opening MLflow"):
            tracker.start(partial(print_mlflow_problem, console))

        progress, failures = CallProgressDisplay(console), untrained
        try:
            if config.stop_early:
                sweep, failures = RaceRounds(sweep, runner, console, tracker).run(failures)
                stopped = {cell for cell in sweep.cells if cell.name in failures}
                pending = PendingWork(sweep, call_store, failures, stopped)
            with progress.live:
                failures = runner.run(pending, [progress, tracker], failures)
            second_step = WinnerStep(store, runner, console, tracker)
            sweep, failures = second_step.run(sweep, failures, earlier)
            call_store.stop_retrying()
            sweep = settle_run(stored, sweep, call_store)
        except BaseException:
            tracker.abandon()
            raise
        executor.close()
        for name, served_as in (moved | runner.changed_models).items():
            store.write_completion_keys(set())  # Other sweeps' cells now lack calls too.
            console.print(
                f"{name}: its server now answers as {served_as}. The earlier model's replies are "
                "kept, but are not used.",
                style="yellow",
            )
        kept = earlier_report.keep(store) if earlier_report else None
        with busy(console, "Computing metrics"):
            report = finish_run(stored, sweep, store, call_store, failures)
        if kept:
            console.print(kept, style="yellow", soft_wrap=True)
        return publish(console, report, store, store.output_dir, tracker, config.verbose)


def finish_run(
    run: StoredRun,
    sweep: Sweep,
    store: Store,
    call_store: CallStore,
    model_failures: Mapping[str, str],
) -> RunReport:
    """Compute a run's results from the stored calls, write its tables, and mark it as finished.

    The tables go to the run's own folder first. They are copied to `output_dir` itself only once
    the run is marked, so the tables there are always those of a finished run. `model_failures` maps
    the name of each model that failed to the reason.
    """
    judged = collect_judgments(sweep, call_store, model_failures)
    result = compute_results(run.sweep, judged.tables, judged.failures, EarlierRun.kept_in(run))
    report = RunReport(
        output_dir=str(store.output_dir),
        number=run.number,
        manifest=run.manifest,
        sweep=run.sweep,
        result=result,
        unmet=list(gate.unmet(run.sweep, result)),
        items=sweep.inputs.items,
        served=judged.served,
    )
    write_report_tables(run.folder, report)
    run.finish({**run.sweep.missing, **judged.failures}, judged.served)
    copy_tables(run.folder, store.output_dir)
    note_complete_cells(sweep, store, judged.complete)
    if not (judged.lacks_calls or result.unfinished_winners):
        finish_refreshes(sweep.config.model.values(), store)
    return report


def print_mlflow_problem(console: Console, problem: str) -> None:
    console.print(f"The sweep goes on without MLflow. {problem}", style="yellow")
