"""This module runs the action that the user named with `action=`.

Most actions are slow to import, so each of those is imported only when it is chosen.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalcluster.actions.listing import list_options, list_runs
from evalcluster.config.compose import compose
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError
from evalcluster.privacy import NO_TELEMETRY, environment
from evalcluster.reporting.mlflow.workers import MlflowWorker
from evalcluster.results import RunOutcome

_KEYS_THAT_FIND_A_RUN = ("action", "name", "output_dir", "data", "run")


def run_action(overrides: ConfigOverrides, command: str, mlflow: MlflowWorker) -> RunOutcome | None:
    """Carry out the action that the user's `action=` names, such as run, plan or export.

    For run, train and report, return where the results are, and whether a cell or the gate failed.
    For any other action, return None. `command` is the user's command, which a new run records.
    """
    # Plug-ins in the current folder are always found, as they are under `python -m`.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    typed = overrides.values.get("action")
    names_a_folder = bool(overrides.values.keys() & {"name", "output_dir"})
    if "run" in overrides.values and typed not in ("report", "export"):
        raise UsageError("run=N chooses an earlier run, and is for action=report or action=export.")
    if typed == "list" and not names_a_folder:  # Composing a sweep would take most of its time.
        list_options(overrides.config_dir)
        return None
    config = compose(_only_location(overrides) if typed in ("export", "list") else overrides)
    with environment(NO_TELEMETRY), _rare_garbage_collection():
        match config.action:
            case "run" | "train":
                from evalcluster.actions.run import run

                return run(_with_exported_questions(config, overrides), command, mlflow)
            case "report":
                from evalcluster.actions.report import report

                return report(config, overrides, mlflow)
            case "export":
                from evalcluster.actions.export import export

                export(config, overrides)
            case "plan":
                from evalcluster.actions.plan import plan

                plan(_with_exported_questions(config, overrides))
            case "download":
                from evalcluster.actions.download import download

                download(config)
            case "list" if names_a_folder:
                list_runs(config.directory)
            case "list":
                list_options(overrides.config_dir)
    return None


def _with_exported_questions(config: Config, overrides: ConfigOverrides) -> Config:
    from evalcluster.format_1 import pin_exported_questions

    return pin_exported_questions(config, overrides.config_dir)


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
