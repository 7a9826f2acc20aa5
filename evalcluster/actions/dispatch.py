"""From overrides to the action that they name. Each is imported only when it is chosen."""

import sys
from pathlib import Path

from evalcluster.config.compose import compose
from evalcluster.config.overrides import Overrides
from evalcluster.privacy import NO_TELEMETRY, environment
from evalcluster.results import Ending

_LOCATING = ("action", "name", "output_dir", "data")


def perform(overrides: Overrides, command: str) -> Ending | None:
    """None for the actions that leave no results."""
    # Plug-ins in the current folder are always found, as they are under `python -m`.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    exporting = overrides.values.get("action") == "export"
    config = compose(_locating(overrides) if exporting else overrides)
    with environment(NO_TELEMETRY):
        match config.action:
            case "run" | "train":
                from evalcluster.actions.run import run

                return run(config, command)
            case "report":
                from evalcluster.actions.report import report

                return report(config, overrides)
            case "export":
                from evalcluster.actions.export import export

                export(config, overrides)
            case "plan":
                from evalcluster.actions.plan import plan

                plan(config)
            case "download":
                from evalcluster.actions.download import download

                download(config)
            case "list":
                from evalcluster.actions.listing import list_options

                list_options(overrides.config_dir)
    return None


def _locating(overrides: Overrides) -> Overrides:
    """Only what says where a run is. In an export, `model=` names one of its judges."""
    values = {key: overrides.values[key] for key in overrides.values.keys() & _LOCATING}
    chosen = {key: overrides.chosen[key] for key in overrides.chosen.keys() & {"sweep"}}
    return Overrides(chosen=chosen, values=values, config_dir=overrides.config_dir)
