import importlib
import json
import sys
import textwrap
import uuid

import pytest

import evalcluster
from evalcluster.cli import main


class Project:
    """A project is a folder with a user's data and modules, in which sweeps of functions run."""

    def __init__(self, lab):
        self.lab, self.folder = lab, lab.folder
        self.module = f"app_{uuid.uuid4().hex[:8]}"
        self.data(graded_rows())

    def data(self, rows):
        (self.folder / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def write(self, source, module=None):
        """Write a module, in which `note` records a call. The next run imports it afresh."""
        log = str(self.folder / "calls.log")
        note = f"def note(*x):\n    with open({log!r}, 'a') as f:\n        f.write(repr(x) + '\\n')"
        file = self.folder / f"{module or self.module}.py"
        file.write_text(f"{note}\n{textwrap.dedent(source)}")
        for name in (self.module, file.stem):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def calls(self):
        """Return the calls that were noted since this method was last called."""
        log = self.folder / "calls.log"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return list(map(eval, lines))

    def keys(self, function="judge", **keys):
        if isinstance(function, str):
            function = ",".join(f"{self.module}.{name}" for name in function.split(","))
        where = {"output_dir": self.lab.output_dir, "executor": self.lab.executor}
        where |= {f"mlflow.{key}": value for key, value in self.lab.mlflow.items()}
        where |= {"function": function} if function else {}
        return {"data": "data.jsonl", **where, **keys}

    def run(self, function="judge", **keys):
        return evalcluster.evaluate(**self.keys(function, **keys))

    def command(self, *arguments, function="judge"):
        return main([*(f"{k}={v}" for k, v in self.keys(function).items()), *arguments])


def graded_rows(count=24):
    """The passes, and no others, have the word "good"."""
    return [
        {
            "prompt": f"Question {n}?",
            "response": f"This is {'good' if n % 2 else 'poor'} answer number {n}.",
            "label": "pass" if n % 2 else "fail",
            "subset": "early" if n < count / 2 else "late",
        }
        for n in range(count)
    ]


@pytest.fixture
def project(lab, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(lab.folder)
    return Project(lab)


@pytest.fixture
def ray_project(ray_lab, monkeypatch):
    monkeypatch.syspath_prepend(ray_lab.folder)
    return Project(ray_lab)
