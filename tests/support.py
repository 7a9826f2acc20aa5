"""These helpers are shared by the tests."""

import json
import os
import re
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import evalcluster
from evalcluster.config.compose import compose
from evalcluster.config.model import ModelSettings
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.formats.ballot import Case
from evalcluster.formats.registry import format_of
from evalcluster.models.resolve import resolve_model
from evalcluster.store.parts import CallParts

ROOT = Path(__file__).resolve().parents[1]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM = "cross-encoder/ms-marco-MiniLM-L6-v2"


def require(condition, reason):
    """Skip the test unless the condition holds, except in CI, where the test fails instead."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def configure(*arguments, config_dir=None):
    return compose(ConfigOverrides.from_arguments(arguments, config_dir))


def local_model(folder, **settings):
    model = ModelSettings(name="local", path=str(folder), **settings)
    return resolve_model(model, has_gpus=lambda: False, has_vllm=False)


@cache
def blank_ballot(format, task):
    case = Case(prompt="", responses=("",) * (2 if task == "compare" else 1))
    return getattr(format_of(ModelSettings(name="m", path="m", format=format)), task)(case)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def metric(results, name, slice="all", x=None, **cell):
    """Return the only row of the metrics table that matches."""
    rows = results.metrics
    rows = rows[rows.x.isna() if x is None else rows.x == x]
    for column, value in {"metric": name, "slice": slice, **cell}.items():
        rows = rows[rows[column] == value]
    assert len(rows) == 1
    return rows.iloc[0]


def start_cli(*arguments, cwd, prefix=(), env=os.environ):
    return subprocess.Popen(
        [*prefix, sys.executable, "-m", "evalcluster", *arguments],
        cwd=cwd,
        env={**env, "PYTHONPATH": str(ROOT), "COLUMNS": "200"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores Ctrl-C, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def run_cli(*arguments, **options):
    process = start_cli(*arguments, **options)
    stdout, stderr = process.communicate(timeout=1200)
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def imported_modules(output):
    """Return the modules that a command imported, from its output under PYTHONPROFILEIMPORTTIME."""
    return set(re.findall(r"^import time:.*\| +(\S+)$", output, re.M))


class Lab:
    """A lab runs sweeps of scripted models in one folder, and records the calls that reach them."""

    def __init__(self, folder, tracking_uri, executor):
        self.folder, self.executor = folder, executor
        self.output_dir = folder / "out"
        self.mlflow = {"uri": tracking_uri, "experiment": uuid.uuid4().hex}

    def keys(self, models=("judge",), **keys):
        """Return a sweep's keys. `models` lists names, or maps each name to further settings."""
        models = models if isinstance(models, dict) else {name: {} for name in models}
        return {
            "model": {name: self.model(name) | settings for name, settings in models.items()},
            "benchmark": pairs(),
            "output_dir": self.output_dir,
            "mlflow": self.mlflow,
            "executor": self.executor,
            **keys,
        }

    def arguments(self, *models, **keys):
        """Return a sweep's keys as command-line arguments."""
        overrides = ConfigOverrides.from_keywords(self.keys(*models, **keys), None)
        chosen = [f"{group}={','.join(names)}" for group, names in overrides.chosen.items()]
        return chosen + [f"{key}={value}" for key, value in overrides.values.items()]

    def model(self, name):
        (self.folder / name).mkdir(exist_ok=True)
        return {"path": str(self.folder / name), "engine": "tests.scripted.Scripted", "replicas": 1}

    def run(self, *models, **keys):
        return evalcluster.evaluate(**self.keys(*models, **keys))

    def plant(self, name="judge", **faults):
        """Give a model faults. Faults are not settings, so its stored replies stay valid."""
        (Path(self.model(name)["path"]) / "faults.json").write_text(json.dumps(faults))

    def calls(self, name="judge"):
        """Return the calls that the model has had since this method was last called."""
        files = list((self.folder / name).glob("*.jsonl"))
        calls = [call for file in files for call in read_lines(file)]
        for file in files:
            file.unlink()
        return calls

    def committed(self, fingerprint=""):
        folder = self.output_dir / "store" / "calls" / fingerprint
        while True:
            with suppress(FileNotFoundError):  # A running sweep may merge its files.
                folders = [folder] if fingerprint else folder.glob("*")
                files = [file for one in folders for file in CallParts(one).files()]
                return [call for file in files for call in pq.read_table(file).to_pylist()]

    def mlflow_runs(self):
        from mlflow import MlflowClient

        client = MlflowClient(self.mlflow["uri"])
        experiment = client.get_experiment_by_name(self.mlflow["experiment"])
        return client.search_runs([experiment.experiment_id])


def pairs(**settings):
    return {"pairs": {"_target_": "tests.scripted.Pairs", **settings}}


def graded(**settings):
    return {"graded": {"_target_": "tests.scripted.Graded", **settings}}


def sums(**settings):
    return {"sums": {"_target_": "tests.scripted.Sums", **settings}}


def as_kuberay_submits(entrypoint, address, job_id):
    """Return the command with which KubeRay submits a RayJob, with its entrypoint unquoted."""
    at = f"--address {address}"
    submit = f"ray job submit {at} --no-wait --submission-id {job_id} -- {entrypoint}"
    is_known = f"ray job status {at} {job_id} >/dev/null 2>&1"
    return ["bash", "-ce", f"if ! {is_known} ; then {submit} ; fi ; ray job logs {at} -f {job_id}"]
