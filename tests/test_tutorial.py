"""This test runs the tutorial's commands, and holds them to the output that its page shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_tutorial_prints_what_its_page_shows(tmp_path, tracking_uri):
    folder = shutil.copytree(
        ROOT / "tutorial", tmp_path / "tutorial", ignore=shutil.ignore_patterns("runs", "mlflow*")
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MLFLOW_TRACKING_URI": tracking_uri}
    page = (ROOT / "docs/tutorial.md").read_text()
    statuses, printed = [], ""
    for language, block in re.findall(r"(?s)```(bash|python|text)\n(.*?)```", page):
        if language == "text":
            assert [line for line in block.splitlines() if line not in printed] == [], printed
            continue
        program = ["bash", "-e"] if language == "bash" else [sys.executable]
        ended = subprocess.run(
            [*program, "-c", block], cwd=folder, env=environment, capture_output=True, text=True
        )
        statuses.append(ended.returncode)
        printed = " ".join((ended.stdout + ended.stderr).split())
    assert statuses == [0, 0, 0, 0, 0, 3]
