"""Runs the real command, and reads its timings from what it prints and stores."""

import os
import re
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Timings(NamedTuple):
    """In seconds from the command's start."""

    planned: float
    #: When its first replica was ready, and its last call was on disk. NaN if it made none.
    loaded: float
    stored: float
    ended: float
    gigabytes: float

    @property
    def working(self) -> float:
        return self.stored - self.loaded


def run(folder: Path, *arguments: str) -> Timings:
    """Its outputs go to `folder`/out."""
    log = folder / "out" / "evalcluster.log"
    folder.mkdir(exist_ok=True)
    log.unlink(missing_ok=True)
    started, planned, lines = time.time(), float("nan"), []
    with subprocess.Popen(
        [sys.executable, "-m", "evalcluster", "output_dir=out", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            planned = time.time() if "calls to make" in line else planned
        _, status, usage = os.wait4(process.pid, 0)
    ended = time.time()
    assert status == 0, "".join(lines)
    loaded = stored = float("nan")
    if ready := re.findall(r"loaded in \S+ s, at ([\dT:.+-]+)", log.read_text()):
        loaded = datetime.fromisoformat(min(ready)).timestamp()
        stored = max(part.stat().st_mtime for part in folder.glob("out/store/calls/*/*.parquet"))
    moments = (moment - started for moment in (planned, loaded, stored, ended))
    return Timings(*moments, gigabytes=usage.ru_maxrss * 1024 / 1e9)
