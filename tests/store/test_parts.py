"""These tests cover the merging of small files of calls, and a crash at any step of it."""

from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset
import pytest

from evalcluster.calls import Generate, Message, Reply, Status
from evalcluster.config.model import ModelSettings
from evalcluster.execution import writer
from evalcluster.execution.worker import CALLS_BY_CELL
from evalcluster.store import calls as call_module
from evalcluster.store.parts import CallParts
from evalcluster.store.schemas import CALLS, call_row
from evalcluster.store.store import Store

MODEL = ModelSettings(name="m", path="m")


def table(key, schema=CALLS, **reply):
    row = call_row(str(key), Generate((Message("user", f"ask {key}"),), 1), Reply(**reply))
    return pa.Table.from_pylist([row | {"cell": "c"}], schema)


def files_in(folder):
    return sorted(file.name for file in folder.glob("store/calls/*/*"))


def test_a_long_job_leaves_few_files_and_every_call(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
    with writer.CallWriter(Store(tmp_path).call_store(True), MODEL, 60, print) as writing:
        for n in range(140):
            writing.add(table(n % 139, CALLS_BY_CELL, text=f"reply {n}"))
            writing.commit_if_due()
    merged = ["000001-000064.parquet", "000065-000128.parquet", "000129-000140.parquet"]
    assert files_in(tmp_path) == merged
    store = Store(tmp_path).call_store(True)
    texts = [store.get(MODEL, str(n)).text for n in range(139)]
    assert texts == [f"reply {n}" for n in (139, *range(1, 139))]
    assert store.requests(MODEL.fingerprint, ["70"])["70"]["messages"] == [["user", "ask 70"]]
    store.commit(MODEL, table("next"))
    assert files_in(tmp_path) == [*merged, "000141.parquet"]


def test_a_large_part_is_left_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr("evalcluster.store.parts.LARGE_PART_BYTES", 5000)
    store = Store(tmp_path).call_store(True)
    for n, text in enumerate(["small", "large" * 1000, "small", "small"]):
        store.commit(MODEL, table(n, text=text))
    store.compact(MODEL, 2)
    assert files_in(tmp_path) == ["000001.parquet", "000002.parquet", "000003-000004.parquet"]


def test_a_failure_of_this_run_is_not_retried_after_a_merge(tmp_path):
    store = Store(tmp_path).call_store(retry_errors=True)
    store.commit(MODEL, table("a", status=Status.ERROR))
    store.commit(MODEL, table("b"))
    store.compact(MODEL, 2)
    assert store.get(MODEL, "a").status is Status.ERROR
    assert Store(tmp_path).call_store(retry_errors=True).get(MODEL, "a") is None


@pytest.mark.parametrize("deletions", range(4))
def test_a_crash_during_a_merge_loses_and_doubles_nothing(tmp_path, monkeypatch, deletions):
    parts, unlink, done = CallParts(tmp_path), Path.unlink, count()
    for n in range(3):
        parts.add(table(n))

    def crashing(path, missing_ok=False):
        if next(done) == deletions:
            raise KeyboardInterrupt
        unlink(path, missing_ok)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", crashing)
        with pytest.raises(KeyboardInterrupt):
            parts.merge()
    again = CallParts(tmp_path)
    assert [file.name for file in again.files()] == ["000001-000003.parquet"]
    again.add(table(3))
    assert sorted(pa.dataset.dataset(tmp_path).to_table()["key"].to_pylist()) == list("0123")


def test_a_reader_with_no_lock_follows_a_merge(tmp_path, monkeypatch):
    writing, read = Store(tmp_path).call_store(True), call_module._read_replies
    for n in range(3):
        writing.commit(MODEL, table(n, text="stored"))

    def merging_first(file):
        monkeypatch.setattr(call_module, "_read_replies", read)
        writing.compact(MODEL, 2)
        return read(file)

    monkeypatch.setattr(call_module, "_read_replies", merging_first)
    assert Store(tmp_path).call_store(True).get(MODEL, "0").text == "stored"
