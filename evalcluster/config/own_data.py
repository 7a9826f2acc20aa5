"""This module turns `data=` into a benchmark and `recorded=` into models, with no config files."""

import glob
import os
from pathlib import Path
from typing import Any

from evalcluster.config.typed import as_list
from evalcluster.errors import UsageError

#: These top-level keys say how to read the user's file.
_OPTIONS = ("shape", "columns", "labels", "slice_by", "exclude")
KEYS = ("data", "recorded", *_OPTIONS)


def files_of(data: Any) -> list[str]:
    """Return the files that `data=` names, with glob patterns expanded.

    The name of a file that exists is taken as typed, even if it has commas or brackets.
    """
    files = []
    for name in [data] if isinstance(data, str) and _exists(data) else map(str, as_list(data)):
        pattern = str(Path(name).expanduser())
        matches = [] if _exists(name) else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        files += matches or [name]
    return list({os.path.normpath(file): file for file in files}.values())


def name_of(source: str) -> str:
    """Return the benchmark name for a file or a Hub data set: its last part, with no extension."""
    last = Path(source).name
    on_the_hub = not _exists(source) and ":" in last
    return last.partition(":")[0] if on_the_hub else Path(last.removesuffix(".gz")).stem


def take_benchmark(settings: dict[str, Any], files: list[str]) -> dict[str, Any]:
    """Remove the keys about the user's data from the top level, and return its benchmark config."""
    del settings["data"], settings["recorded"]
    given = {key: value for key in _OPTIONS if (value := settings.pop(key))}
    if given and not files:
        raise UsageError(
            f"{next(iter(given))} is for your own file, data=FILE. "
            f"For another benchmark, set benchmark.NAME.{next(iter(given))}."
        )
    scale = as_list(settings["scale"].get("label")) if isinstance(settings["scale"], dict) else []
    table = {"_target_": "evalcluster.benchmarks.table.Table", "data": files}
    return table | given | ({"scale": scale} if len(scale) == 2 else {})


def recorded_model(name: str) -> dict[str, Any]:
    """Return the model config of a judge whose outputs are in the user's data."""
    return {"path": name, "kind": "recorded", "engine": "recorded", "verdict": "text"}


def _exists(name: str) -> bool:
    try:
        return Path(name).expanduser().exists()
    # A long list of names can exceed the limit on the length of a path.
    except OSError:
        return False
