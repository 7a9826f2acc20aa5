"""This module builds configs for the user's own data, so that no config file need be written.

The files in `data=` become a benchmark. Each name in `recorded=` becomes a recorded judge, whose
outputs are read from those files.
"""

import glob
import os
from pathlib import Path
from typing import Any

from evalcluster.config.typed import as_list
from evalcluster.errors import UsageError

#: These top-level keys say how to read the user's file.
_OPTIONS = ("rows", "shape", "columns", "labels", "slice_by", "exclude", "labels_from")
KEYS = ("data", "recorded", "criteria", *_OPTIONS)


def files_of(data: Any) -> list[str]:
    """Return the files that `data=` names, with glob patterns expanded.

    If a file exists under the exact name given, that name is used as it is: it is not split at
    commas, and brackets in it are not read as a pattern.
    """
    files = []
    for name in [data] if isinstance(data, str) and exists(data) else map(str, as_list(data)):
        pattern = str(Path(name).expanduser())
        matches = [] if exists(name) else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        files += matches or [name]
    return list({os.path.normpath(file): file for file in files}.values())


def name_of(source: str) -> str:
    """Return a benchmark's name from its file path or Hugging Face data set id.

    The name is the last part of the path, with no extension: "data/labels.csv" gives "labels".
    """
    last = Path(source).name
    on_the_hub = not exists(source) and ":" in last
    return last.partition(":")[0] if on_the_hub else Path(last.removesuffix(".gz")).stem


def take_benchmark(settings: dict[str, Any], files: list[str]) -> dict[str, Any]:
    """Return a benchmark config that reads `files`, which are the user's own data.

    The top-level options that say how to read the files, such as `columns`, are moved out of
    `settings` and into the returned config. The keys `data` and `recorded` are deleted from
    `settings` too. The Config class has no fields for any of these keys.
    """
    del settings["data"], settings["recorded"]
    given = {key: value for key in _OPTIONS if (value := settings.pop(key))}
    if "labels_from" in given:
        given["labels_from"] = files_of(given["labels_from"])
    if given and not files:
        raise UsageError(
            f"{next(iter(given))} is for your own file, data=FILE. "
            f"For another benchmark, set benchmark.NAME.{next(iter(given))}."
        )
    scale = as_list(settings["scale"].get("label")) if isinstance(settings["scale"], dict) else []
    table = {"_target_": "evalcluster.benchmarks.table.Table", "data": files}
    return table | given | ({"scale": scale} if len(scale) == 2 else {})


def check_direction(name: str, model: dict[str, Any], table: dict[str, Any]) -> None:
    """Raise a UsageError if a recorded judge's `higher_is_better=true` contradicts its file's key.

    This is checked before the config is typed, since afterwards that value looks like the default.
    """
    labels, is_set = table.get("labels"), str(model.get("higher_is_better")).lower() == "true"
    higher_fails = isinstance(labels, dict) and labels.get("higher") == "fail"
    if is_set and higher_fails and model.get("kind") == "recorded":
        raise UsageError(
            f"labels.higher=fail and model.{name}.higher_is_better=true contradict each other. "
            "Write labels.higher=pass, and give higher_is_better=false to the judges that need it."
        )


def recorded_model(name: str) -> dict[str, Any]:
    """Return the model config of a judge whose outputs are in the user's data."""
    return {"path": name, "kind": "recorded", "engine": "recorded", "verdict": "text"}


def exists(name: str) -> bool:
    try:
        return Path(name).expanduser().exists()
    # A long list of names can exceed the limit on the length of a path.
    except OSError:
        return False
