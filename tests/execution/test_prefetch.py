"""These tests give scripted models weights to download, and script the downloads."""

import time

import pytest

from evalcluster import UsageError
from evalcluster.execution.local import LocalExecutor


@pytest.fixture
def downloads(monkeypatch):
    """Return a mapping from a model's name to the function that stands in for its download."""
    scripted = {}
    monkeypatch.setattr("evalcluster.execution.prefetch.loads_checkpoint", lambda model: True)
    monkeypatch.setattr(
        LocalExecutor, "fetch_weights", lambda _, model: scripted.get(model.name, list)()
    )
    return scripted


def test_one_model_works_and_commits_while_the_next_is_downloaded(lab, downloads):
    """The first model waits for the download to begin, and the download for its calls."""
    (begun := lab.folder / "begun").mkdir()
    lab.plant("one", after=str(begun))

    def download():
        (begun / "download.jsonl").touch()
        deadline = time.monotonic() + 60
        while len(lab.committed()) < 24:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert lab.calls("two") == []

    downloads["two"] = download
    assert lab.run(["one", "two"], cluster={"timeout": 60}).failures == {}
    assert len(lab.calls("two")) == 24


def test_a_download_that_fails_stops_only_its_model(lab, downloads):
    def refuse():
        raise UsageError("The weights are gated.")

    downloads["one"] = refuse
    assert lab.run(["one", "two"]).failures == {"one/pairs/pairwise": "one: The weights are gated."}
