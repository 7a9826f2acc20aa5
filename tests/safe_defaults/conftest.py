"""These tests hold the defaults to be safe. They use the command, as a user does."""

import uuid
from typing import NamedTuple

import pytest

from evalcluster.cli import main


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
