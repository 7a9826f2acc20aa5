"""This module runs the original and the chosen candidate on the test groups, as an ordinary run."""

import dataclasses
from collections.abc import Mapping

from evalcluster.actions.improve.search import SearchOutcome
from evalcluster.actions.improve.trials import TrialRunner
from evalcluster.actions.publish import publish
from evalcluster.actions.run import finish_run, print_mlflow_problem
from evalcluster.actions.run_data import ReportToKeep
from evalcluster.actions.spending import check_estimate
from evalcluster.config.schema import Config
from evalcluster.execution.pending import PendingWork
from evalcluster.plan.records import sweep_record
from evalcluster.plan.split import GroupSplit
from evalcluster.plan.sweep import Sweep
from evalcluster.plan.unlabelled import labelled_subsets
from evalcluster.reporting.mlflow.tracker import MlflowTracker
from evalcluster.reporting.mlflow.workers import MlflowWorker
from evalcluster.reporting.terminal.console import busy
from evalcluster.reporting.terminal.progress import CallProgressDisplay
from evalcluster.results import RunOutcome
from evalcluster.store.improvement import ImprovementRecord
from evalcluster.store.records import DataIdentity


def held_out_sweep(whole: Sweep, split: GroupSplit, found: SearchOutcome) -> Sweep:
    """Return the sweep of the original and then any candidate, on the test groups alone.

    Each has its threshold, calibration and examples fixed, so nothing is fitted to a test label.
    """
    cells = [found.original.cell]
    benchmark, name = cells[0].key.benchmark, f"{cells[0].key.model}_improved"
    if found.chosen:
        cell = found.chosen.with_model("", name=name).cell
        cells.append(dataclasses.replace(cell, key=dataclasses.replace(cell.key, model=name)))
    models = {cell.key.model: cell.judge.model for cell in cells}
    config = dataclasses.replace(
        whole.config, model=models, judges=tuple(models), unlabelled="none"
    )
    items = {benchmark: split.test_with_unlabelled}
    examples = {
        cell.name: cell.prompt_builder.examples
        for cell in cells
        if cell.prompt_builder and cell.prompt_builder.examples
    }
    inputs = dataclasses.replace(whole.inputs, items=items, examples=examples)
    return Sweep(config, inputs, tuple(cells), (), subsets=labelled_subsets(cells, items))


def run_held_out(
    sweep: Sweep,
    config: Config,
    improvement: ImprovementRecord,
    command: str,
    data: Mapping[str, DataIdentity],
    earlier_report: ReportToKeep | None,
    trials: TrialRunner,
    mlflow: MlflowWorker,
) -> tuple[RunOutcome, bool]:
    """Make the test's calls, publish the run, and also return whether it shows a gain.

    `config` is the user's own.
    """
    store, runner, console = trials.store, trials.runner, trials.console
    pending = PendingWork(sweep, runner.call_store)
    check_estimate(pending, config.max_cost)
    console.print(f"The search is over. The test groups go to {' and '.join(sweep.config.judges)}.")
    record = dataclasses.replace(sweep_record(sweep), improvement=improvement)
    stored = store.begin_run(dataclasses.asdict(config), sweep.inputs, record, command, data)
    tracker = MlflowTracker(mlflow, config.mlflow, record, stored.manifest, store)
    with busy(console, "Opening MLflow"):
        tracker.start(lambda problem: print_mlflow_problem(console, problem))
    progress = CallProgressDisplay(console)
    try:
        with progress.live:
            failures = runner.run(pending, [progress, tracker])
        runner.call_store.stop_retrying()
    except BaseException:
        tracker.abandon()
        raise
    runner.executor.close()
    if runner.changed_models:
        store.write_completion_keys(set())
    kept = earlier_report.keep(store) if earlier_report else None
    with busy(console, "Computing metrics"):
        report = finish_run(stored, sweep, store, runner.call_store, failures)
    if kept:
        console.print(kept, style="yellow", soft_wrap=True)
    outcome = publish(console, report, store, store.output_dir, tracker, config.verbose)
    return outcome, report.result.cells[0].is_set_aside
