"""A run holds none of its items' texts, and gives the results that it gives with them in memory."""

import errno
import json
import os
import re
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from evalcluster import UsageError, disk_list
from evalcluster.benchmarks import json_reader
from evalcluster.execution.pending import PendingWork
from evalcluster.items import Item
from evalcluster.store.items import read_items, write_items
from evalcluster.store.store import Store
from tests.support import graded, pairs, sums

_MAPS = Path("/proc/self/smaps")
WRITERS = {
    "rows.jsonl": lambda frame, file: frame.to_json(file, orient="records", lines=True),
    "rows.csv.gz": lambda frame, file: frame.to_csv(file, index=False),
    "rows.parquet": lambda frame, file: frame.to_parquet(file, row_group_size=10),
}


@pytest.fixture
def on_disk(monkeypatch):
    monkeypatch.setattr(disk_list, "BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(disk_list, "BYTES_WRITTEN_AT_ONCE", 0)


def long_pairs(count, characters):
    rows = [{"prompt": f"Task <{n}> {'x' * characters}", "label": "A"} for n in range(count)]
    return pd.DataFrame(rows).assign(response_a="good", response_b="poor")


@pytest.mark.parametrize("name", WRITERS)
def test_loading_and_planning_never_hold_the_texts(workspace, on_disk, monkeypatch, name):
    monkeypatch.setattr("evalcluster.benchmarks.table.readers._PARQUET_ROWS_AT_ONCE", 5)
    count, characters, file = 150, 50_000, workspace.folder / name

    def plan():
        sweep = workspace.sweep(data=file)
        return PendingWork(sweep, Store(workspace.folder).call_store(retry_errors=True))

    WRITERS[name](long_pairs(2, 1), file)
    plan()  # Modules that are imported on first use must not count.
    WRITERS[name](long_pairs(count, characters), file)
    tracemalloc.start()
    try:
        [job] = plan().jobs
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(job.calls) == 2 * count
    assert peak < count * characters / 2


def test_a_run_from_disk_repeats_no_call_and_no_item_of_a_run_from_memory(lab, monkeypatch):
    keys = {"benchmark": pairs() | graded(size=2) | sums(size=3), "mode": ["pairwise", "self_eval"]}
    with monkeypatch.context() as patch:
        patch.setattr(disk_list, "BYTES_IN_MEMORY", 0)
        patch.setattr(disk_list, "BYTES_WRITTEN_AT_ONCE", 0)
        from_disk = lab.run(**keys)
    items = set((lab.output_dir / "store" / "items").iterdir())
    assert lab.calls()
    assert set(from_disk.judgments.benchmark) == {"pairs", "graded", "sums"}

    from_memory = lab.run(**keys)
    assert lab.calls() == []
    assert set((lab.output_dir / "store" / "items").iterdir()) == items
    assert_frame_equal(from_disk.judgments, from_memory.judgments)


def test_a_full_temporary_folder_is_not_taken_for_damage_to_the_store(
    tmp_path, on_disk, monkeypatch
):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_items(tmp_path / "items.parquet", [Item(id="1", prompt="?")])
    monkeypatch.setattr(os, "pwrite", full)
    with pytest.raises(OSError, match="Set TMPDIR"):
        read_items(tmp_path / "items.parquet")


@pytest.mark.parametrize("indent", [None, 1])
def test_json_is_read_across_the_ends_of_its_pieces(tmp_path, monkeypatch, indent):
    monkeypatch.setattr(json_reader, "_CHARACTERS_AT_ONCE", 5)
    values = [{"text": "한\n" * n, "numbers": [n, 1.5, None]} for n in range(20)]
    file, text = tmp_path / "rows.jsonl", "\n".join(json.dumps(v, indent=indent) for v in values)
    file.write_text(text)
    assert json_reader.read_json(file) == values

    file.write_text(f'{text}\n{{"text": ?}}\n{text}')
    line = text.count("\n") + 2
    with pytest.raises(UsageError, match=rf"line {line} of .* \(Expecting value: column 10\)"):
        json_reader.read_json(file)


def resident_bytes(address):
    """Return how much is in memory of the mapped file that holds an address."""
    maps = re.findall(r"^(\w+)-(\w+) .*?^Rss: +(\d+)", _MAPS.read_text(), re.M | re.S)
    [kilobytes] = [size for start, end, size in maps if int(start, 16) <= address < int(end, 16)]
    return 1024 * int(kilobytes)


@pytest.mark.skipif(not _MAPS.exists(), reason="needs Linux's list of mapped files")
def test_written_judgments_are_whole_and_their_pages_are_given_back(workspace, monkeypatch):
    whole = workspace.run().judgments
    monkeypatch.setattr("evalcluster.mapped_files.FEWEST_BYTES_TO_RELEASE", 0)
    monkeypatch.setattr("evalcluster.reporting.files._JUDGMENTS_AT_ONCE", 5)
    assert_frame_equal(workspace.run().judgments, whole)
    [cell] = workspace.outcome.cells
    address = cell.judgments["call"].chunk(0).buffers()[2].address
    assert resident_bytes(address) == 0
    assert cell.judgments["call"].to_pylist() == whole.call.tolist()
    assert resident_bytes(address) > 0
