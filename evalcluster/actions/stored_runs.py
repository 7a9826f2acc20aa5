"""This module opens a stored run for `action=report`, `action=export` or `evalcluster.load`."""

import dataclasses
import shlex
import warnings
from typing import NamedTuple

from evalcluster import format_1
from evalcluster.actions.run_data import changed_label_file, check_run_is_on, runs_on
from evalcluster.errors import UsageError
from evalcluster.paths import OutputPath
from evalcluster.reporting.files import read_results, table_metadata
from evalcluster.results import Results
from evalcluster.store.records import DataIdentity
from evalcluster.store.runs import StoredRun
from evalcluster.store.store import Store


class SelectedStoredRun(NamedTuple):
    """A selected stored run is the finished run that is to be reported on, exported or loaded."""

    run: StoredRun
    #: Whether it is the latest finished run, which the files at the top of `output_dir` show.
    is_latest: bool
    #: This sentence points out a later, unfinished run or changed data, unless the run was named.
    warning: str | None
    #: This is that unfinished run if there is one, and otherwise `run` itself.
    last: StoredRun


def choose_run(
    store: Store, number: int | None, data: DataIdentity | None = None, needs_records: bool = True
) -> SelectedStoredRun:
    """Return the finished run with this number, or the latest finished run if `number` is None.

    If `data` is given, only the runs that read that data are considered.
    Raise a UsageError if there is no such run. Older versions of evalcluster stored no description
    of a run's cells. With `needs_records`, that description is rebuilt and stored if it is missing.
    """
    format_1.upgrade(store)
    runs = {run.number: run for run in store.runs()}
    if not runs:
        raise UsageError(f"There is no run in {store.output_dir}. Set output_dir or name.")
    if number is not None and number not in runs:
        raise UsageError(f"{store.output_dir} has no run {number}. {_how_to_list(store)}")
    has_changed = False
    if data and not number:
        on_data, has_changed = runs_on(data, store)
        runs = {run.number: run for run in on_data} or runs
    last = runs[number or max(runs)]
    if data:
        check_run_is_on(data, last, store)
    if needs_records:
        format_1.complete_run(store, last, partial=number is not None)
    finished = [run for run in runs.values() if run.is_finished]
    if not last.is_finished and (number or not finished):
        advice = _how_to_list(store) if last.number < max(runs) else _how_to_resume(last)
        raise UsageError(f"Run {last.number} in {store.output_dir} has no results. {advice}")
    run, warning = last if last.is_finished else finished[-1], None
    if run is not last:
        warning = (
            f"Run {last.number} is unfinished, so these results are from run {run.number}. "
            f"To choose that run on purpose, add run={run.number}."
        )
    elif has_changed:
        warning = (
            f"The data has changed since run {run.number} read it, so these results are out of "
            f"date. Run the sweep again or, to choose that run on purpose, add run={run.number}."
        )
    elif not number and (file := changed_label_file(run, store)):
        warning = (
            f"{file} has changed since run {run.number} read its labels, so these results are out "
            f"of date. Run the sweep again or, to choose that run on purpose, add run={run.number}."
        )
    if needs_records:
        format_1.complete_run(store, run, partial=False)
    is_latest = not any(one.is_finished for one in store.runs() if one.number > run.number)
    return SelectedStoredRun(run, is_latest, warning, last)


def load_results(output_dir: OutputPath, number: int | None) -> Results:
    """Return the results of the run with this number, or else of the latest finished one."""
    store, at_top = Store(output_dir), table_metadata(output_dir)
    # Tables that were copied without their store, or that predate format 2, open as they are.
    predates_runs = at_top and at_top.run is None and format_1.needs_upgrade(store)
    if number is None and at_top and (predates_runs or not store.runs()):
        return read_results(output_dir, output_dir)
    run, _, warning, last = choose_run(store, number, needs_records=False)
    # The tables at the top are preferred, since a later report may have applied another gate.
    use_top = number is None and at_top and at_top.run == run.number
    results = read_results(output_dir, output_dir if use_top else run.folder)
    unmet = results.unmet
    if warning:
        warnings.warn(warning, stacklevel=3)
        if (run.has_gate or last.has_gate) and warning not in unmet:
            unmet = [*unmet, warning]
    return dataclasses.replace(results, run=run.number, unmet=unmet)


def _how_to_list(store: Store) -> str:
    place = shlex.quote(f"output_dir={store.output_dir}")
    return f"To see its runs: evalcluster action=list {place}"


def _how_to_resume(run: StoredRun) -> str:
    return f"If it is not still running, this resumes it: {run.manifest.command}"
