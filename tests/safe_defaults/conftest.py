"""These tests hold the defaults to be safe. They use the command, as a user does."""

import shutil
import uuid
from pathlib import Path
from typing import NamedTuple

import pytest

from evalcluster.cli import main
from tests.safe_defaults.support import checks, verdict
from tests.server import Server


class Ended(NamedTuple):
    status: int
    #: This is all that the command printed, on one line.
    text: str


@pytest.fixture
def command(tmp_path, monkeypatch, tracking_uri, capsys):
    """Return a function that runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
    monkeypatch.setenv("COLUMNS", "1000")

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return Ended(status, " ".join((printed.out + printed.err).split()))

    return run


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Return a function that writes a module which no test has imported, and gives its name."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(source):
        name = f"plugin_{uuid.uuid4().hex[:8]}"
        (tmp_path / f"{name}.py").write_text(source)
        return name

    return write


@pytest.fixture(scope="session")
def finished_folder(tmp_path_factory, tracking_uri):
    """Return a folder with labels.csv, and in runs/labels a run and an export of a served judge."""
    folder = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch, Server() as server:
        patch.chdir(folder)
        server.answer = verdict
        assert main([checks(4), f"api=m@{server.url}", f"mlflow.uri={tracking_uri}"]) == 0
        assert main(["action=export", "name=labels"]) == 0
    return folder


@pytest.fixture
def finished(command, finished_folder):
    """Copy that folder to where the command runs, and return the run's `output_dir`."""
    shutil.copytree(finished_folder, ".", dirs_exist_ok=True)
    return Path("runs/labels")
