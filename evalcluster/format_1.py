"""This module opens the runs and exports that were written in version 1 of the store's format.

That older layout, "format 1", kept one manifest for each run, as `store/runs/NNNNNN.json`. It kept
only the last run's result tables, directly in `output_dir`. The current layout has a folder for
each run. Upgrading adds those folders, and removes nothing.
"""

import dataclasses
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalcluster.analysis.compute import compute_results
from evalcluster.analysis.gate import unmet
from evalcluster.config.model import TUNING_ARGS, ModelSettings
from evalcluster.config.schema import Config
from evalcluster.config.typed import build, no_new_imports
from evalcluster.errors import UsageError
from evalcluster.execution.judgments import collect_judgments
from evalcluster.execution.replay import ItemCallReplayer
from evalcluster.judgments import PASS, TIE, A
from evalcluster.keys import digest
from evalcluster.models.resolve import loads_checkpoint
from evalcluster.models.weights import fetch_tokenizer, files_of, read_config
from evalcluster.paths import OutputPath
from evalcluster.plan.records import sweep_record
from evalcluster.plan.sweep import Sweep, build_sweep
from evalcluster.redaction import (
    HIDDEN,
    public_settings,
    redact,
    remember_secrets,
    remembering_secrets,
)
from evalcluster.reporting.files import copy_tables, table_metadata, write_tables
from evalcluster.store.files import numbered, read_json, read_record, write_json
from evalcluster.store.inputs import SweepInputs
from evalcluster.store.records import CellRecord, RunManifest, SweepRecord
from evalcluster.store.runs import StoredRun
from evalcluster.store.store import Store

_SECRET_NAME = re.compile(r"(^|[._-])(token|secret|password|api_key|authorization)$", re.I)
_SECRET_IN_URL = re.compile(
    r"(?<=://)[^/\s]+(?=@)|(?<=[?&]password=)[^&\s]+|(?<=[?&]token=)[^&\s]+"
)


def needs_upgrade(store: Store) -> bool:
    """Return whether any run in the store's old layout (format 1) has yet to get its own folder."""
    return any(not run.manifest_file.exists() for run in _runs(store).values())


def upgrade(store: Store) -> None:
    """Create a folder for each run that is stored in the old layout (format 1), which had none.

    That layout kept only the last run's result tables, so only that run's folder gets tables. A
    run's manifest is the last file copied into its folder, so a folder with a manifest is complete.
    If the process is killed midway, the next upgrade redoes any folder without one.
    """
    if not needs_upgrade(store):
        return
    with store.locked():
        runs = _runs(store)
        for file, run in runs.items():
            if run.manifest_file.exists():
                continue
            tables = table_metadata(store.output_dir)
            if file == _last(runs) and tables and tables.run is None:
                copy_tables(store.output_dir, run.folder)
                with suppress(UsageError):  # A plug-in is not imported. A report will ask for it.
                    run.write_sweep(_record(store, file, tables.failures))
                run.finish(tables.failures, served={})
            write_json(run.manifest_file, _public_manifest(file))


def complete_run(store: Store, run: StoredRun, partial: bool) -> None:
    """Write the files that a report needs, if `run` is the last run in the old layout (format 1).

    A finished run lacks only its SweepRecord, which is rebuilt. An unfinished run also lacks its
    result tables, so they are computed from the stored calls and the run is marked as finished, as
    `action=report` did under format 1.

    If some of an unfinished run's calls were never made, nothing is written unless `partial` is
    true. Callers set `partial` when the user has asked for this run by its number.
    """
    runs = _runs(store)
    if (
        not runs
        or runs[file := _last(runs)] != run
        or (run.is_finished and run.sweep_file.exists())
    ):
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
            run.finish(judged.failures, judged.served)


def fingerprint(model: ModelSettings) -> str:
    """Return the hash under which format 1 stored a model's calls.

    That format knew a folder's files only by their sizes and times, knew nothing that a server
    said, and left fewer kinds of credential out of the hash.
    """
    revision = model.revision
    if model.known_by_content:
        files = {path.name: path.stat() for path in files_of(model, Path(model.path))}
        revision = "files-" + digest({n: (f.st_size, f.st_mtime_ns) for n, f in files.items()})
    arguments = {k: v for k, v in model.engine_args.items() if k not in TUNING_ARGS}
    settings = {
        "path": model.path,
        "revision": revision,
        "adapter": model.adapter_revision,
        "server": _as_hashed(model.base_url),
        "engine": model.engine,
        "dtype": model.dtype,
        "thinking": model.thinking,
        "remote_code": model.trust_remote_code,
        "arguments": _as_hashed(arguments),
    }
    return digest({name: value for name, value in settings.items() if value})


def hides_a_setting(model: ModelSettings) -> bool:
    """Return whether format 1 wrongly took one of the model's `engine_args` for a secret.

    Its hash was then the same for every value of that setting.
    """
    return bool(_as_hashed(model.reply_args) != model.reply_args)


def has_misencoded_calls(model: ModelSettings, store: Store) -> bool:
    """Return whether the store has calls of format 1 whose prompts may have had the wrong tokens.

    The version that wrote them had two faults. It added the start of another turn after a reward
    model's exchange, if it had to merge a system message into the first turn. And it let
    Transformers choose the wrong class for a sentencepiece tokenizer, except on a Llama.
    """
    if not (loads_checkpoint(model) and (manifests := _runs(store))):
        return False
    earlier = (
        m for file in manifests for m in read_record(RunManifest, file).config["model"].values()
    )
    if not any(m["path"] == model.path for m in earlier) or not store.has_calls(fingerprint(model)):
        return False
    from evalcluster.models.tokenizer import ChatTokenizer
    from evalcluster.models.tokenizer_loading import has_only_sentencepiece

    folder = fetch_tokenizer(model)
    if has_only_sentencepiece(folder) and read_config(model, folder).get("model_type") != "llama":
        return True
    return model.classifies and ChatTokenizer(model).refuses_system_messages()


def _as_hashed(value: Any, name: str = "") -> Any:
    """Return a setting with "***" for the credentials that format 1 left out of its hashes."""
    if isinstance(value, dict):
        return {key: _as_hashed(inner, str(key)) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_hashed(inner, name) for inner in value]
    if isinstance(value, str):
        return HIDDEN if _SECRET_NAME.search(name) else _SECRET_IN_URL.sub(HIDDEN, value)
    return value


def last_sweep(store: Store) -> tuple[int, SweepRecord] | None:
    """Return the number and rebuilt SweepRecord of the last run in the old layout (format 1).

    The record is rebuilt in memory from the run's manifest, and nothing is written. Return None if
    there is no such run, if its record is stored already, or if the record cannot be rebuilt, as
    when a plug-in that the run used can no longer be imported.
    """
    runs = _runs(store)
    if runs and not (run := runs[_last(runs)]).sweep_file.exists():
        with suppress(UsageError):
            return run.number, sweep_record(_sweep(store, _last(runs)))
    return None


def pin_exported_questions(config: Config, config_dir: Path | None) -> Config:
    """Return the config with the task filled in for each judge from an old (format 1) export.

    An exported judge should keep the task that it was measured on: compare, rate or check. Old
    exports did not put it in the judge's config, so it is inferred from the verdict labels in the
    export's `NAME.json`, in `config_dir`.
    """
    if config_dir is None:
        return config
    models = {
        name: _with_question(m, config_dir / f"{name}.json") for name, m in config.model.items()
    }
    return dataclasses.replace(config, model=models)


def _with_question(model: ModelSettings, recipe: Path) -> ModelSettings:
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


def _runs(store: Store) -> dict[OutputPath, StoredRun]:
    """Map the manifest file of each run in the old layout (format 1) to that run's new folder.

    The folder need not exist yet.
    """
    files = numbered(store.runs_folder, ".json")
    return {file: StoredRun(store.runs_folder / str(int(file.stem))) for file in files}


def _sweep(store: Store, manifest_file: OutputPath) -> Sweep:
    """Rebuild the sweep of a run in the old layout (format 1) from the run's manifest.

    Each cell's task is settled from the items that the run judged, and not from the whole
    benchmark, because that is what the version that wrote the run did.
    """
    manifest = read_record(RunManifest, manifest_file)
    inputs = SweepInputs(
        items=store.load_items(manifest.items),
        examples=store.load_items(manifest.examples),
        texts=manifest.texts,
        wordings=manifest.wordings,
        missing=manifest.missing,
    )
    config = build(Config, manifest.config, str(manifest_file))
    models = {
        name: dataclasses.replace(model, adopted_calls={model.identity: fingerprint(model)})
        for name, model in config.model.items()
    }
    with no_new_imports():
        return build_sweep(dataclasses.replace(config, model=models), inputs)


def _public_manifest(file: OutputPath) -> dict[str, Any]:
    """Return a manifest of the old layout (format 1) without the secrets that it may hold."""
    manifest = read_json(file)
    checked = read_record(RunManifest, file, manifest)
    with remembering_secrets():
        remember_secrets(checked.config)
        command = redact(checked.command)
    return manifest | {"command": command, "config": public_settings(checked.config)}


def _record(store: Store, manifest_file: OutputPath, failures: dict[str, str]) -> SweepRecord:
    """Rebuild the SweepRecord of a finished run in the old layout (format 1), which stored none.

    The record shows a sample of each cell's prompt. Only the current code can render that sample,
    and its wording may have changed since the run. To detect a change, the requests for each cell's
    first item are looked up in the store. If any is missing, the cell's sample would be wrong, and
    is set to None. Cells named in `failures` are exempt, as their calls may never have been made.
    """
    sweep, call_store = _sweep(store, manifest_file), store.call_store(retry_errors=False)
    record = sweep_record(sweep)
    cells: list[CellRecord] = []
    for cell, described in zip(sweep.cells, record.cells, strict=True):
        replay = ItemCallReplayer(cell, sweep.items(cell)[0], call_store, optimistic=False)
        replay.run()
        if described.prompt and replay.missing_calls and cell.name not in failures:
            prompt = dataclasses.replace(described.prompt, request=None)
            described = dataclasses.replace(described, prompt=prompt)
        cells.append(described)
    return dataclasses.replace(record, cells=tuple(cells))


def _last(runs: dict[OutputPath, StoredRun]) -> OutputPath:
    return next(reversed(runs))
