"""A sequence on disk behaves as a list does, in a file that nobody else can find."""

import errno
import os
import pickle
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from evalcluster import disk_list
from evalcluster.disk_list import DiskList, ListView, filtered, sorted_by

VALUES = [{"number": n, "text": "한" * n} for n in range(50)]


@pytest.fixture(autouse=True)
def few_values_fit_in_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(disk_list, "BYTES_IN_MEMORY", 200)
    monkeypatch.setattr(disk_list, "BYTES_WRITTEN_AT_ONCE", 150)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def open_files_in(folder):
    """Return the status of each file in a folder that this process has open, named or not."""
    found = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            if link.readlink().is_relative_to(folder):
                found.append(link.stat())
    return found


def test_values_come_back_by_position_by_slice_and_in_order():
    values = DiskList(VALUES)
    assert list(values) == VALUES
    assert (values[0], values[-1], values[1:40:3]) == (VALUES[0], VALUES[-1], (*VALUES[1:40:3],))
    with pytest.raises(IndexError):
        values[len(VALUES)]


def test_every_value_can_be_read_while_the_list_grows():
    values = DiskList()
    for count, value in enumerate(VALUES, 1):
        values.append(value)
        assert list(values) == VALUES[:count]


def test_views_sort_and_filter_as_lists_do():
    odd = filtered(DiskList(VALUES), lambda value: value["number"] % 2)
    by_last_digit = sorted_by(odd, lambda value: str(value["number"])[-1])
    assert [value["number"] for value in by_last_digit[:6]] == [1, 11, 21, 31, 41, 3]


def test_a_value_that_cannot_be_pickled_keeps_its_place():
    given = [*VALUES, lambda: None, *VALUES]
    assert list(DiskList(given)) == given


def test_a_pickled_view_needs_no_file():
    pickled = pickle.dumps(ListView(DiskList(VALUES), [49, 0, 30]))
    assert pickle.loads(pickled) == (VALUES[49], VALUES[0], VALUES[30])


def test_several_threads_can_read_at_once():
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(list, [DiskList(VALUES * 20)] * 8)) == [VALUES * 20] * 8


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs Linux's list of open files")
def test_the_file_is_private_has_no_name_and_goes_with_the_list(tmp_path):
    values = DiskList(VALUES[:2])
    assert open_files_in(tmp_path) == []
    values.append(VALUES[-1])
    [file] = open_files_in(tmp_path)
    assert (stat.S_IMODE(file.st_mode), file.st_nlink) == (0o600, 0)
    del values
    assert open_files_in(tmp_path) == []


def test_a_write_that_is_cut_short_is_continued(monkeypatch):
    write = os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda file, content, at: write(file, content[:7], at))
    assert list(DiskList(VALUES)) == VALUES


def test_a_full_temporary_folder_is_named_with_the_cure(monkeypatch, tmp_path):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "pwrite", full)
    with pytest.raises(OSError, match=f"{tmp_path}. Set TMPDIR") as raised:
        DiskList(VALUES)
    assert raised.value.errno == errno.ENOSPC
