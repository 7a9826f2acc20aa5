"""This module runs the judges for `label_for=choose`, to find the rows on which they disagree.

The calls go to the store as a run's do, so the run that reads the labels pays for none of them.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable

from rich.console import Console

from evalcluster.actions.aliases import follow_moved_aliases
from evalcluster.actions.prepare import check_models, open_executor, prepare
from evalcluster.actions.refresh import finish_refreshes
from evalcluster.actions.spending import check_estimate
from evalcluster.analysis.disagreement import disputed_items
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError
from evalcluster.execution.judgments import collect_judgments
from evalcluster.execution.pending import PendingWork
from evalcluster.execution.runner import SweepRunner
from evalcluster.plan.records import sweep_record
from evalcluster.plan.sheet import SheetPopulation
from evalcluster.plan.sweep import Sweep
from evalcluster.reporting.terminal.console import busy
from evalcluster.reporting.terminal.progress import CallProgressDisplay
from evalcluster.store.records import CellRecord
from evalcluster.store.store import Store


def with_pinned_questions(
    config: Config, population: SheetPopulation, warn: Callable[[str], None]
) -> Config:
    """Return the config with judges asked for a pass or a fail wherever nothing says what to ask.

    They would otherwise be asked for a score on a scale that the labels are unlikely to have.
    """
    benchmarks = dict(config.benchmark)
    makes_calls = any(config.model[name].kind != "recorded" for name in config.judges)
    for name, table in population.tables.items():
        items = population.items_by_name[name]
        is_open = len(items[0].responses) == 1 and not (table.kind or table.scale)
        if makes_calls and is_open and all(item.label is None for item in items):
            benchmarks[name] = benchmarks[name] | {"kind": "pass_fail"}
            key = f"criteria.{table.criterion}.scale" if table.criterion else "scale.label"
            warn(
                f"{name} has no labels yet, so they are taken to be passes and fails. For ratings, "
                f"stop and add {key}=1,5, or the judges will have to be called again."
            )
    return dataclasses.replace(config, benchmark=benchmarks)


def find_disputes(config: Config, store: Store, console: Console) -> tuple[set[str], Sweep]:
    """Return the ids of the rows on which the judges disagree by any criterion, and their sweep."""
    call_store = store.call_store(retry_errors=True)
    with open_executor(config, console) as executor:
        sweep = prepare(config, store, executor, console)
        cells = (c for c in sweep.cells if not (c.probe or c.mode.needs_attention))
        sweep = dataclasses.replace(sweep, cells=tuple(cells))
        rivals = _rivals(sweep)
        with busy(console, "Finding the calls to make"):
            pending = PendingWork(sweep, call_store)
            if follow_moved_aliases(sweep.config.model.values(), pending, call_store):
                store.write_completion_keys(set())
                pending.search_all(failed=())
            check_models(pending, executor)
        check_estimate(pending, config.max_cost)
        runner = SweepRunner(call_store, executor, config.max_cost)
        progress = CallProgressDisplay(console)
        with progress.live:
            failures = runner.run(pending, [progress])
    if runner.changed_models:
        store.write_completion_keys(set())
    call_store.stop_retrying()
    with busy(console, "Comparing the judges"):
        judged = collect_judgments(sweep, call_store, failures)
    if judged.failures:
        name, reason = next(iter(judged.failures.items()))
        raise UsageError(
            f"No sheet was written, since {name} failed. {reason} The calls that were made are "
            "stored, and the same command resumes."
        )
    finish_refreshes(sweep.config.model.values(), store)
    found = (disputed_items((c, judged.tables[c.key]) for c in cells) for cells in rivals)
    return set[str]().union(*found), sweep


def _rivals(sweep: Sweep) -> list[list[CellRecord]]:
    """Return the cells of each criterion that has two or more which judge the data's own rows."""
    found = defaultdict(list)
    for cell, record in zip(sweep.cells, sweep_record(sweep).cells, strict=True):
        if len(sweep.items(cell)[0].responses) == len(
            sweep.inputs.items[cell.key.benchmark][0].responses
        ):
            found[cell.key.benchmark].append(record)
    if not (rivals := [cells for cells in found.values() if len(cells) > 1]):
        raise UsageError(
            "label_for=choose draws the rows on which judges disagree, so it needs two or more "
            "that judge each row. Add a judge, or leave out label_for."
        )
    return rivals
