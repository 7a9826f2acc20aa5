"""This module runs commands as a user would, and times them from start to exit."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.dataset

from evalcluster.privacy import NO_TELEMETRY

ROOT = Path(__file__).resolve().parents[1]
OUTPUT_DIR = "out"
# These variables would keep Python from caching bytecode, or send a run to an existing store.
_UNSET = ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "MLFLOW_TRACKING_URI")


@dataclass(frozen=True)
class FinishedCommand:
    """A finished command holds what a process printed, and the time and memory that it took."""

    #: The command started at this Unix time.
    started: float
    seconds: float
    #: The peak memory is that of the command's largest process.
    gigabytes: float
    #: Each line of output comes with the seconds from the start at which it was printed.
    lines: list[tuple[float, str]]

    def printed(self, text: str) -> float:
        """Return the seconds from the start at which the command first printed the text."""
        return next(seconds for seconds, line in self.lines if text in line)

    def check_mlflow(self) -> None:
        """Stop if MLflow failed, since the command has then done less, and must not count."""
        for _, line in self.lines:
            if "MLflow is not up to date" in line:
                raise SystemExit(line)


class Timings(NamedTuple):
    """Timings are the moments of one evalcluster command, in seconds from its start."""

    planned: float
    #: The first replica was ready at this moment, which is NaN if no call was made.
    loaded: float
    #: The last call was on disk at this moment, which is NaN if no call was made.
    stored: float
    ended: float
    gigabytes: float

    @property
    def working(self) -> float:
        """Return the seconds that the calls took once the model was loaded."""
        return self.stored - self.loaded


def run_command(
    command: Sequence[str | Path], folder: Path, variables: Mapping[str, str]
) -> FinishedCommand:
    """Run a command in a folder with more environment variables, and stop if the command fails."""
    folder.mkdir(exist_ok=True)
    inherited = {name: value for name, value in os.environ.items() if name not in _UNSET}
    started = time.time()
    with subprocess.Popen(
        command,
        cwd=folder,
        env=inherited | NO_TELEMETRY | dict(variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        lines = [(time.time() - started, line) for line in process.stdout or ()]
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.time() - started
    if status:
        raise SystemExit(f"{command} failed:\n{''.join(line for _, line in lines)}")
    return FinishedCommand(started, seconds, usage.ru_maxrss * 1024 / 1e9, lines)


def run_evalcluster(folder: Path, *arguments: str, checkout: Path = ROOT) -> Timings:
    """Run a checkout's evalcluster in a folder, which gets the outputs and the MLflow store."""
    log = folder / OUTPUT_DIR / "evalcluster.log"
    log.unlink(missing_ok=True)
    command = [sys.executable, "-m", "evalcluster", f"output_dir={OUTPUT_DIR}", *arguments]
    finished = run_command(command, folder, {"PYTHONPATH": str(checkout)})
    finished.check_mlflow()
    loaded = stored = float("nan")
    if ready := re.findall(r"loaded in \S+ s, at ([\dT:.+-]+)", log.read_text()):
        parts = (folder / OUTPUT_DIR).glob("store/calls/*/*.parquet")
        loaded = datetime.fromisoformat(min(ready)).timestamp() - finished.started
        stored = max(part.stat().st_mtime for part in parts) - finished.started
    planned = finished.printed("calls to make")
    return Timings(planned, loaded, stored, finished.seconds, finished.gigabytes)


def stored_calls(folder: Path) -> list[dict[str, Any]]:
    """Return the calls that `run_evalcluster` stored, each with the fields of its request."""
    rows = pyarrow.dataset.dataset(folder / OUTPUT_DIR / "store/calls").to_table().to_pylist()
    rows.sort(key=lambda row: row["request"])
    return [row | json.loads(row["request"]) for row in rows]


def print_median(name: str, seconds: Iterable[float]) -> float:
    """Print the median of some timings beside the timings themselves, and return the median."""
    timings = list(seconds)
    median = statistics.median(timings)
    print(f"{name}: {median:.1f} s ({', '.join(f'{one:.1f}' for one in timings)})", flush=True)
    return median
