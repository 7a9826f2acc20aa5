"""From overrides to the action that they name. The slow ones are imported only when chosen."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalcluster.actions.listing import list_options
from evalcluster.config.compose import compose
from evalcluster.config.overrides import Overrides
from evalcluster.privacy import NO_TELEMETRY, environment
from evalcluster.results import RunStatus

_LOCATING = ("action", "name", "output_dir", "data")


def run_action(overrides: Overrides, command: str) -> RunStatus | None:
    """None for the actions that leave no results."""
    # Plug-ins in the current folder are always found, as they are under `python -m`.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    typed = overrides.values.get("action")
    if typed == "list":  # At once, since composing a sweep would take most of its time.
        list_options(overrides.config_dir)
        return None
    config = compose(_locating(overrides) if typed == "export" else overrides)
    with environment(NO_TELEMETRY), _seldom_collecting():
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
                list_options(overrides.config_dir)
    return None


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Imports and items make millions of lasting objects, which each collection walks again."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _locating(overrides: Overrides) -> Overrides:
    """Only what says where a run is. In an export, `model=` names one of its judges."""
    values = {key: overrides.values[key] for key in overrides.values.keys() & _LOCATING}
    chosen = {key: overrides.chosen[key] for key in overrides.chosen.keys() & {"sweep"}}
    return Overrides(chosen=chosen, values=values, config_dir=overrides.config_dir)
