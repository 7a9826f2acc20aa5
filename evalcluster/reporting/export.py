"""This module exports a run's tables as CSV files, and a measured judge as a config and JSON."""

import dataclasses
import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import yaml

from evalcluster.config.compose import escape_interpolation
from evalcluster.config.exports import HEADING, exported_judges, own_folder
from evalcluster.config.model import DERIVED_SETTINGS, ModelSettings
from evalcluster.judges.prompted import RequestTemplate
from evalcluster.models.servers import gets_key_by_default
from evalcluster.paths import OutputPath
from evalcluster.redaction import HIDDEN
from evalcluster.reporting.decision_tables import decision_tables
from evalcluster.reporting.files import sweep_comparisons_table, sweep_metrics_table
from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.systems.table import systems_table
from evalcluster.store.exports import RECORD_FILE, ExportRecord, read_export_record
from evalcluster.store.files import atomically, copy_file, write_json, write_text
from evalcluster.store.records import CellRecord

# A spreadsheet runs a value that starts like this as a formula, unless it is only a number.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])")
_NOT_EXPORTED = ("name", "template", "replicas", "batch_size", *DERIVED_SETTINGS)
#: Only the user of an export may decide on these settings.
_PERMISSIONS = ("api_key_env", "trust_remote_code")


def remove_judges(folder: OutputPath, keep: Collection[Path], except_for: Collection[str]) -> None:
    """Delete the judges that an earlier export wrote, and leave any files of the user's own.

    The files in `keep` are left too, since the next judge's weights are to be copied from them.
    So are the judges that `except_for` names.
    """
    for name, files in exported_judges(folder).items():
        if name in except_for:
            continue
        own, record = own_folder(folder, name), read_export_record(folder, name)
        copies = record.copies if record else {}
        weights = [own / key / file for key, names in copies.items() for file in names]
        for file in (*weights, own / RECORD_FILE, *files):
            if file.resolve() not in keep:
                file.unlink(missing_ok=True)
        if isinstance(own, Path):
            for emptied in (*(own / key for key in copies), own, own.parent):
                with suppress(OSError):
                    emptied.rmdir()


def write_sheets(folder: OutputPath, report: RunReport) -> None:
    """Write each of a run's tables as a CSV file, for a spreadsheet.

    Each file starts with a UTF-8 byte order mark, without which Excel garbles non-ASCII text.
    """
    result = report.result
    judgments = pa.concat_tables(one.judgments for one in result.cells).to_pandas()
    tables = {
        **{Path(name).stem: table.to_pandas() for name, table in decision_tables(report).items()},
        "metrics": sweep_metrics_table(result).to_pandas(),
        "comparisons": sweep_comparisons_table(result).to_pandas(),
        "systems": systems_table(result).to_pandas(),
        "judgments": judgments.assign(slices=judgments.slices.map("; ".join)),
    }
    for name, table in tables.items():
        inert = table.astype(object).map(as_spreadsheet_text)
        with atomically(folder / f"{name}.csv") as file:
            inert.to_csv(file, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def write_judge(
    folder: OutputPath,
    model: ModelSettings,
    cell: CellRecord,
    record: ExportRecord,
    weights: Mapping[str, Sequence[Path]],
) -> list[str]:
    """Export the judge of one cell to `folder`, and return warnings for whoever will use it.

    The judge is written both as a YAML config for evalcluster and as JSON for other programs, with
    its record and a copy of `weights`, which are files by the setting that names their folder. A
    warning may say, for example, that the judge's credentials must be filled in.
    """
    caveats, own = [], own_folder(folder, model.name)
    if record.fitted_threshold is not None:
        model = dataclasses.replace(model, threshold=record.fitted_threshold)
    settings = {model.name: escape_interpolation(_settings(model))}
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    if record.fitted_threshold is not None:
        text = re.sub(r"(?m)^  threshold: .*", r"\g<0>  # It was fitted to the labels.", text)
    heading = f"{HEADING} {cell.key.benchmark}, in mode {cell.key.mode}."
    write_text(folder / "model" / f"{model.name}.yaml", f"{' '.join(heading.split())}\n{text}")

    recipe: dict[str, Any] = {"model": model.path, "revision": model.revision}
    if model.adapter:
        recipe["adapter"] = model.adapter
    if cell.prompt and cell.prompt.request:
        recipe |= _request_as_json(cell.prompt.request)
    if model.calibration:
        recipe["calibration"] = vars(model.calibration)
    higher_is_better = model.higher_is_better or bool(model.calibration)
    if model.threshold is not None:
        recipe["passes_above" if higher_is_better else "passes_below"] = model.threshold
    if not higher_is_better:
        recipe["higher_is_better"] = False
    if model.reply_args:
        recipe["engine_args"] = model.reply_args
    text = json.dumps(recipe, indent=2, ensure_ascii=False)
    write_text(folder / f"{model.name}.json", f"{text}\n")

    # The record comes before the copies, so that an interrupted export knows them for its own.
    copies = {key: tuple(file.name for file in files) for key, files in weights.items() if files}
    write_json(own / RECORD_FILE, dataclasses.asdict(dataclasses.replace(record, copies=copies)))
    for key, files in weights.items():
        for file in files:
            copy_file(file, own / key / file.name)
        if not files:
            caveats.append(
                f"The weights in {getattr(model, key)} are missing or have changed since the run, "
                "so the export has no copy of them."
            )

    if record.fitted_threshold is not None:
        rows = f"only {cell.item_count:,} items" if cell.race else "all the labelled rows"
        caveats.append(
            f"The judge's threshold, {model.threshold:g}, was fitted on {rows}. To "
            "measure it as it is, run the export on other labelled rows."
        )
    elif cell.fits_threshold:
        caveats.append("No threshold on the judge's scores does better than one verdict for all.")
    if HIDDEN in str([model.path, model.base_url, model.engine_args, model.format, model.pattern]):
        caveats.append(
            f"Some of the judge's settings were not stored, since they may be secrets. Put their "
            f"values in place of {HIDDEN}."
        )
    if model.api_key_env and not gets_key_by_default(model):
        caveats.append(
            f"The export names no key. To send yours to {model.base_url or model.engine}, add "
            f"model.{model.name}.api_key_env={model.api_key_env}."
        )
    if model.trust_remote_code:
        caveats.append(
            f"The judge needs the code that comes with {model.path}. To let that run, add "
            f"model.{model.name}.trust_remote_code=true."
        )
    if model.prompt and model.prompt.shots:
        caveats.append(
            "The export quotes the judge's few-shot examples, which load_judge shows it. "
            f"{model.name}.json lacks them, and a run with --config-dir draws others from its data."
        )
    return caveats


def as_spreadsheet_text(value: Any) -> Any:
    """Return a value that is safe to put in a CSV file that a spreadsheet will open.

    Text that would be run as a formula gets a leading apostrophe, and an array becomes JSON.
    """
    if isinstance(value, np.ndarray):
        return json.dumps(value, default=np.ndarray.tolist)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _settings(model: ModelSettings) -> dict[str, Any]:
    """Return the settings of a model that belong in its exported config.

    These are the settings that differ from their defaults, except those that belong to one run or
    one user. `format` and `verdict` (how the verdict is read) are included even at their
    defaults, since a sweep that loads the config would otherwise choose its own values for them.
    """
    defaults = dataclasses.asdict(ModelSettings(name="", path=""))
    return {
        key: json.loads(json.dumps(value))
        for key, value in dataclasses.asdict(model).items()
        if key not in (*_NOT_EXPORTED, *_PERMISSIONS)
        and (value != defaults[key] or key in ("format", "verdict"))
    }


def _request_as_json(request: RequestTemplate) -> dict[str, Any]:
    """Return a judge's request as JSON data, so that a user's own program can run the judge.

    It gives the messages and decoding settings to send, and how to read the verdict from the reply.
    """
    decoding: dict[str, Any] = {
        "temperature": request.temperature,
        "max_tokens": request.max_tokens,
    }
    source = "the reply"
    if request.max_tokens is None:
        decoding, source = {"lead": request.before}, "the labels' probabilities, after `lead`"
    grammar: dict[str, Any] = {"before": request.before, "after": request.after}
    if request.pattern:
        grammar = {"pattern": request.pattern}
    grammar["labels"] = request.labels
    if request.spellings:
        grammar["spellings"] = request.spellings
    return {
        "messages": [message._asdict() for message in request.messages],
        "grammar": grammar,
        "verdict_from": source,
        "decoding": decoding,
    }
