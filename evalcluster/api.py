"""This module is the Python API: `evaluate` runs a sweep, and `load` reads a run's results.

`load_judge` opens an exported judge.

Each function imports most of what it needs only when called, so `import evalcluster` is quick.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from evalcluster.errors import UsageError, showable_errors
from evalcluster.paths import OutputPath, RemotePath, output_path
from evalcluster.results import CheckOutcome, Results, SheetOutcome

if TYPE_CHECKING:
    from evalcluster.loaded.judge import LoadedJudge

FolderPath = str | PathLike[str]


@overload
def evaluate(
    *,
    action: Literal["run", "train", "improve", "report"] = "run",
    config_dir: FolderPath | None = None,
    **keys: Any,
) -> Results: ...
@overload
def evaluate(
    *,
    action: Literal["plan", "list", "download", "export"],
    config_dir: FolderPath | None = None,
    **keys: Any,
) -> None: ...
@overload
def evaluate(
    *, action: Literal["check"], config_dir: FolderPath | None = None, **keys: Any
) -> list[str]: ...
@overload
def evaluate(
    *, action: Literal["label"], config_dir: FolderPath | None = None, **keys: Any
) -> OutputPath: ...
def evaluate(*, action: str = "run", config_dir: FolderPath | None = None, **keys: Any) -> Any:
    """Run a sweep and return its results, taking the command line's settings as keyword arguments.

    A dotted setting, such as `mlflow.experiment=x`, is given as a dict:

        evaluate(model=["smollm2_135m"], benchmark="llmbar", limit=50, mlflow={"experiment": "x"})

    `data` may name files, or be a table from pandas, Arrow or `datasets`, a list of dicts, or a
    dict of lists. `function` may be a function, a list of them, or a dict that names them.

    A mistake in the settings or the data raises UsageError. A cell that fails raises
    nothing, and is listed in `Results.failures`. The action "check" returns a line for each
    problem that it finds, and "label" the path of its sheet. The actions "plan", "list",
    "download" and "export" return None.
    """
    from evalcluster.actions.dispatch import run_action
    from evalcluster.config.command import python_call
    from evalcluster.config.overrides import ConfigOverrides
    from evalcluster.functions.loading import passed_functions
    from evalcluster.reporting.mlflow.workers import InProcessMlflowWorker

    folder = Path(config_dir) if config_dir else None
    with (
        showable_errors(),
        _table_hashes(keys.get("data")) as tables,
        passed_functions(keys.get("function")) as functions,
    ):
        keys |= {"function": functions} if functions else {}
        shown = keys | ({"data": ...} if tables else {})
        shown = {"action": action} | shown if action == "improve" else shown
        paths = functions.values() if isinstance(functions, dict) else functions
        shown |= {} if all(isinstance(path, str) for path in paths) else {"function": ...}
        data = {"data": list(tables)} if tables else {}
        overrides = ConfigOverrides.from_keywords({"action": action, **keys, **data}, folder)
        status = run_action(overrides, python_call(shown), InProcessMlflowWorker(), tables)
    if status is None:
        return None
    if isinstance(status, CheckOutcome):
        return status.problems
    if isinstance(status, SheetOutcome):
        return status.file
    from evalcluster.reporting.files import read_results

    return read_results(status.output_dir, status.tables_folder)


def load(output_dir: FolderPath | RemotePath, run: int | None = None) -> Results:
    """Return the results of the latest finished run in a folder, or of the run with this number."""
    from evalcluster.actions.stored_runs import load_results

    with showable_errors():
        return load_results(output_path(output_dir), run)


def load_judge(
    export: FolderPath | RemotePath,
    /,
    *,
    name: str | None = None,
    plugins: str | Sequence[str] = (),
    **overrides: Any,
) -> "LoadedJudge":
    """Return the judge that `action=export` wrote to a folder, to be called in this process.

        judge = load_judge("runs/logs/export", api_key_env="MY_KEY")
        judge(prompt="What is 2 + 2?", response="4").verdict

    An export holds no secret and no permission. So `plugins` names the modules that it may import,
    and `overrides` are model settings such as `api_key_env`, `base_url` and `trust_remote_code`. If
    something is lacking, a UsageError names its keyword. `name` chooses among several judges,
    by a judge's name or its criterion.
    """
    from evalcluster.loaded.loading import open_judge

    with showable_errors():
        return open_judge(output_path(export), name, plugins, overrides)


def _is_table(data: Any) -> bool:
    names = data if isinstance(data, list | tuple) else [data]
    return not all(isinstance(name, str | PathLike | None) for name in names)


@contextmanager
def _table_hashes(data: Any) -> Iterator[dict[str, str]]:
    """Let an in-memory table, such as a DataFrame, be read as `data=` inside the `with` block.

    Yield `{name: hash}`, with the name that refers to the table's rows and the hash of those rows.
    If `data` is None or names files, `{}` is yielded.
    """
    if not _is_table(data):
        yield {}
        return
    import pandas as pd

    from evalcluster.benchmarks.table.sources import in_memory_source

    try:
        frame = None if hasattr(data, "to_pylist") else pd.DataFrame(data, dtype=object)
    except ValueError as error:
        raise UsageError(f"data is neither files nor a table ({error}).") from None
    rows = (
        data.to_pylist() if frame is None else frame.where(frame.notna(), None).to_dict("records")
    )
    # NumPy values, tuples and dates become what a JSON file would hold, and so give the same items.
    text = json.dumps(rows, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    with in_memory_source(json.loads(text)) as source:
        yield {source: hashlib.sha256(text.encode()).hexdigest()}
