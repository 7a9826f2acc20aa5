"""This module runs the action that the user named with `action=`.

Most actions are slow to import, so each of those is imported only when it is chosen.
"""

import dataclasses
import gc
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from evalcluster.actions.listing import list_options, list_runs
from evalcluster.actions.permissions import check_exported_permissions
from evalcluster.config import own_data
from evalcluster.config.compose import compose
from evalcluster.config.keys import check_keys
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.config.schema import Config
from evalcluster.config.typed import import_plugin
from evalcluster.errors import UsageError, showable_errors
from evalcluster.privacy import no_telemetry
from evalcluster.redaction import remember_secrets, remember_variable, remembering_secrets
from evalcluster.reporting.mlflow.workers import MlflowWorker
from evalcluster.results import CheckOutcome, RunOutcome, SheetOutcome

if TYPE_CHECKING:
    from evalcluster.store.records import DataIdentity

_KEYS_THAT_FIND_A_RUN = ("action", "name", "output_dir", "data", "run", "plugins")


def run_action(
    overrides: ConfigOverrides, command: str, mlflow: MlflowWorker, tables: Mapping[str, str]
) -> RunOutcome | CheckOutcome | SheetOutcome | None:
    """Carry out the action that the user's `action=` names, such as run, plan or export.

    For run, train, improve and report, return where the results are, and whether anything failed.
    For check, return the problems found. For label, return the sheet.
    For any other action, return None. `command` is the user's command, which a new run records.
    `tables` has the hash of a table that was passed from Python, by its name in `data`.
    """
    with remembering_secrets():
        for key, value in overrides.values.items():
            remember_secrets(value, key.split("."))
        with showable_errors():
            return _run_action(overrides, command, mlflow, tables)


def _run_action(
    overrides: ConfigOverrides, command: str, mlflow: MlflowWorker, tables: Mapping[str, str]
) -> RunOutcome | CheckOutcome | SheetOutcome | None:
    # Plug-ins in the current folder are always found, as they are under `python -m`.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    check_keys(overrides.values)
    typed = overrides.values.get("action")
    names_a_folder = bool(overrides.values.keys() & {"name", "output_dir"})
    if "run" in overrides.values and typed not in ("report", "export"):
        raise UsageError("run=N chooses an earlier run, and is for action=report or action=export.")
    if "plugins" in overrides.values and typed not in ("report", "export"):
        raise UsageError("plugins= is for action=report or action=export. A run imports its own.")
    if typed == "list" and not names_a_folder:  # Composing a sweep would take most of its time.
        list_options(overrides.config_dir)
        return None
    config = compose(_only_location(overrides) if typed in ("export", "list") else overrides)
    if config.action != "label" and (keys := overrides.values.keys() & {"budget", "label_for"}):
        raise UsageError(f"{min(keys)}= is for action=label, which draws rows for people to label.")
    if config.action in ("run", "train", "plan", "check", "label"):
        for key in (key for key in ("writer", "notes", "search_calls") if getattr(config, key)):
            raise UsageError(f"{key}= is for action=improve, which searches for a better judge.")
    remember_secrets(dataclasses.asdict(config))
    for model in config.model.values():
        remember_variable(model.api_key_env or "")
    with no_telemetry(), _rare_garbage_collection():
        for module in config.plugins:
            import_plugin(module, "plugins")
        match config.action:
            case "run" | "train":
                from evalcluster.actions.run import run

                return run(_with_exported_questions(config, overrides), command, tables, mlflow)
            case "report":
                from evalcluster.actions.report import report

                return report(config, overrides, _named_data(config, overrides, tables), mlflow)
            case "export":
                from evalcluster.actions.export import export

                export(config, overrides, _named_data(config, overrides, tables))
            case "plan":
                from evalcluster.actions.plan import plan

                plan(_with_exported_questions(config, overrides))
            case "check":
                from evalcluster.actions.check import check

                return check(_with_exported_questions(config, overrides))
            case "label":
                from evalcluster.actions.label import label

                return label(_with_exported_questions(config, overrides), command)
            case "improve":
                from evalcluster.actions.improve import improve

                return improve(_with_exported_questions(config, overrides), command, tables, mlflow)
            case "download":
                from evalcluster.actions.download import download

                check_exported_permissions(config, overrides)
                download(config)
            case "list" if names_a_folder:
                list_runs(config.directory)
            case "list":
                list_options(overrides.config_dir)
    return None


def _named_data(
    config: Config, overrides: ConfigOverrides, tables: Mapping[str, str]
) -> "DataIdentity | None":
    """Return the identity of the data that the command names with `data=`, if it names any."""
    from evalcluster.actions.run_data import identify_data

    sources = own_data.files_of(overrides.values.get("data"))
    return identify_data("", sources, config.directory, tables) if sources else None


def _with_exported_questions(config: Config, overrides: ConfigOverrides) -> Config:
    from evalcluster.actions.exported_weights import with_copied_weights
    from evalcluster.format_1 import pin_exported_questions

    check_exported_permissions(config, overrides)
    return pin_exported_questions(with_copied_weights(config, overrides), overrides.config_dir)


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """Make Python's garbage collector run much less often inside the `with` block.

    A run keeps millions of objects alive, and the collector would spend time walking them.
    """
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _only_location(overrides: ConfigOverrides) -> ConfigOverrides:
    """Return only the overrides that locate a stored run, such as `output_dir=` and `run=`.

    An action on a stored run builds its config from these alone, because the other overrides can
    have a different meaning there. With `action=export`, for example, `model=` filters the run's
    cells and does not name a config file.
    """
    values = {key: overrides.values[key] for key in overrides.values.keys() & _KEYS_THAT_FIND_A_RUN}
    chosen = {key: overrides.chosen[key] for key in overrides.chosen.keys() & {"sweep"}}
    return ConfigOverrides(chosen=chosen, values=values, config_dir=overrides.config_dir)
