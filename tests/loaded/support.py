"""These helpers export a measured judge, and compare a loaded judge with what was measured."""

import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import evalcluster
from tests.support import ROOT

_ELSEWHERE = """
import dataclasses, json, sys
import evalcluster

answers = {"results": {}, "modules": {}}
for export, rows in json.load(sys.stdin).items():
    judge = evalcluster.load_judge(export)
    answers["results"][export] = list(map(dataclasses.asdict, judge.batch(rows)))
print(json.dumps(answers | {"modules": list(sys.modules)}))
"""


def export(workspace, **keys):
    evalcluster.evaluate(action="export", output_dir=workspace.folder, **keys)
    return workspace.folder / "export"


def moved_export(workspace, target):
    """Export the workspace's judge to `target`, and delete the run."""
    shutil.move(export(workspace), target)
    shutil.rmtree(workspace.folder)


def with_real_engines(workspace):
    workspace._engine = lambda replies: None
    return workspace


def judged_elsewhere(folder, rows_by_export):
    """Return each export's results from a new process in `folder`, and the modules it imported."""
    done = subprocess.run(
        [sys.executable, "-c", _ELSEWHERE],
        input=json.dumps(rows_by_export),
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    answers = json.loads(done.stdout.splitlines()[-1])
    return answers["results"], set(answers["modules"])


def assert_as_measured(results, judgments):
    """Check the results of a file's rows, whose ids are their positions, against its judgments."""
    assert len({*judgments.id}) == len(results)
    for row in judgments.to_dict("records"):
        row = {
            name: None if value is pd.NA or value != value else value
            for name, value in row.items()
            if name in ("id", "swapped", "status", "verdict", "score", "p_a", "p_pass")
        }
        result = results[int(row["id"]) - 1]
        if row["swapped"] is not None:
            result = result["orders"][int(row["swapped"])]
        assert (result["status"], result["verdict"]) == (row["status"], row["verdict"])
        probability = row["p_a"] if row["p_pass"] is None else row["p_pass"]
        assert [result["score"], result["probability"]] == pytest.approx(
            [row["score"], probability], abs=1e-3
        )


def graded_rows(count=12):
    return [
        {"prompt": f"Task <{n}>", "response": ("good", "poor")[n % 2] + " work" * n}
        | {"label": ("pass", "fail")[n % 2]}
        for n in range(count)
    ]
