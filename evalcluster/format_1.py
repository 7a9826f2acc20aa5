"""This module holds all that is needed to open the run folders and exports of format 1.

Format 1 kept a manifest for each run, as `store/runs/NNNNNN.json`, and only the last run's tables,
at the top of `output_dir`. Upgrading adds a folder for each of those runs, and removes nothing.
"""

import dataclasses
from contextlib import suppress
from pathlib import Path

from evalcluster.analysis.compute import compute_results
from evalcluster.analysis.gate import unmet
from evalcluster.config.model import Model
from evalcluster.config.schema import Config
from evalcluster.config.typed import build
from evalcluster.errors import UsageError
from evalcluster.execution.judgments import collect_judgments
from evalcluster.execution.replay import ItemReplay
from evalcluster.judgments import PASS, TIE, A
from evalcluster.plan.records import sweep_record
from evalcluster.plan.sweep import Sweep, build_sweep
from evalcluster.reporting.files import copy_tables, table_metadata, write_tables
from evalcluster.store.files import copy_file, numbered, read_json
from evalcluster.store.inputs import SweepInputs
from evalcluster.store.records import CellRecord, RunManifest, SweepRecord
from evalcluster.store.runs import StoredRun
from evalcluster.store.store import Store


def needs_upgrade(store: Store) -> bool:
    """Return whether the store has a run of format 1 that has no folder yet."""
    return any(not run.manifest_file.exists() for run in _runs(store).values())


def upgrade(store: Store) -> None:
    """Give each run of format 1 its folder, with the tables if it is the last run.

    A folder gets its manifest last, so an upgrade that is killed midway is done again.
    """
    if not needs_upgrade(store):
        return
    with store.locked():
        runs = _runs(store)
        for file, run in runs.items():
            if run.manifest_file.exists():
                continue
            tables = table_metadata(store.output_dir)
            if file == max(runs) and tables and tables.run is None:
                copy_tables(store.output_dir, run.folder)
                with suppress(UsageError):  # A plug-in is gone. A report will ask for it.
                    run.write_sweep(_record(store, file, tables.failures))
                run.finish(tables.failures)
            copy_file(file, run.manifest_file)


def complete_run(store: Store, run: StoredRun, partial: bool) -> None:
    """Add what a report needs to the last run of format 1: its records, and perhaps its tables.

    Format 1 could make the tables from the store alone. That is done here if no call is missing,
    or if the user has asked for this very run, whose `partial` results are then kept.
    """
    runs = _runs(store)
    if not runs or runs[file := max(runs)] != run or (run.is_finished and run.sweep_file.exists()):
        return
    with store.locked():
        if run.is_finished:
            run.write_sweep(_record(store, file, run.marker.failures))
            return
        sweep = _sweep(store, file)
        judged = collect_judgments(sweep, store.call_store(retry_errors=False), {})
        if partial or not judged.lacks_calls:
            record = sweep_record(sweep)
            result = compute_results(record, judged.tables, judged.failures)
            run.write_sweep(record)
            write_tables(run.folder, result, list(unmet(record, result)), run.number)
            run.finish(judged.failures)


def last_sweep(store: Store) -> tuple[int, SweepRecord] | None:
    """Return the number and record of the last run of format 1, if it has no stored record.

    Nothing is written. The result is None also if a plug-in of that run cannot be imported.
    """
    runs = _runs(store)
    if runs and not (run := runs[max(runs)]).sweep_file.exists():
        with suppress(UsageError):
            return run.number, sweep_record(_sweep(store, max(runs)))
    return None


def pin_exported_questions(config: Config, config_dir: Path | None) -> Config:
    """Return the config with the measured question added to each judge that format 1 exported.

    Such a judge's own config does not name its question, but the JSON file beside it shows that.
    """
    if config_dir is None:
        return config
    models = {
        name: _with_question(m, config_dir / f"{name}.json") for name, m in config.model.items()
    }
    return dataclasses.replace(config, model=models)


def _with_question(model: Model, recipe: Path) -> Model:
    if not model.prompt or model.prompt.question or not recipe.is_file():
        return model
    verdicts = list(read_json(recipe).get("grammar", {}).get("labels", {}).values())
    if A in verdicts:
        # With a template or another format, the labels do not show whether the task had ties.
        shows_ties = model.format in ("brackets", "json") and not model.prompt.template
        ties = TIE in verdicts if shows_ties else None
        prompt = dataclasses.replace(model.prompt, question="compare", ties=ties)
    elif verdicts:
        prompt = dataclasses.replace(model.prompt, question="check" if PASS in verdicts else "rate")
    else:
        return model
    return dataclasses.replace(model, prompt=prompt)


def _runs(store: Store) -> dict[Path, StoredRun]:
    """Return each manifest file of format 1, with the run's folder in today's format."""
    files = numbered(store.runs_folder, ".json")
    return {file: StoredRun(store.runs_folder / str(int(file.stem))) for file in files}


def _sweep(store: Store, manifest_file: Path) -> Sweep:
    """Rebuild a run's cells from its manifest.

    Only the selected items are given, since format 1 settled each question on those alone.
    """
    manifest = build(RunManifest, read_json(manifest_file), str(manifest_file))
    inputs = SweepInputs(
        items=store.load_items(manifest.items),
        examples=store.load_items(manifest.examples),
        texts=manifest.texts,
        wordings=manifest.wordings,
        missing=manifest.missing,
    )
    return build_sweep(build(Config, manifest.config, str(manifest_file)), inputs)


def _record(store: Store, manifest_file: Path, failures: dict[str, str]) -> SweepRecord:
    """Return a finished run's record, with no request for a cell whose prompts have changed."""
    sweep, call_store = _sweep(store, manifest_file), store.call_store(retry_errors=False)
    record = sweep_record(sweep)
    cells: list[CellRecord] = []
    for cell, described in zip(sweep.cells, record.cells, strict=True):
        replay = ItemReplay(cell, sweep.items(cell)[0], call_store, optimistic=False)
        replay.run()
        if described.prompt and replay.missing_calls and cell.name not in failures:
            prompt = dataclasses.replace(described.prompt, request=None)
            described = dataclasses.replace(described, prompt=prompt)
        cells.append(described)
    return dataclasses.replace(record, cells=tuple(cells))
