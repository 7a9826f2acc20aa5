"""These tests fill a real disk, which is a small one in memory."""

import subprocess
import threading

import pyarrow as pa
import pytest

from evalcluster.calls import Generate, Message, Reply
from evalcluster.cli import main
from evalcluster.config.model import ModelSettings
from evalcluster.execution.worker import CALLS_BY_CELL
from evalcluster.execution.writer import CallWriter
from evalcluster.store.schemas import call_row
from evalcluster.store.store import Store
from tests.support import require


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mounting = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    require(subprocess.run(mounting, check=False).returncode == 0, "needs the right to mount")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "ballast").write_bytes(bytes(8_000_000))
    return disk / "ballast"


def test_calls_are_held_until_there_is_room_for_them(disk):
    model, said = ModelSettings(name="m", path="m"), []
    row = call_row("key", Generate((Message("user", "?"),), 1), Reply(text="paid for"))
    ballast = fill(disk)

    def make_room(activity):
        said.append(activity)
        threading.Thread(target=ballast.unlink).start()

    with CallWriter(Store(disk).call_store(retry_errors=True), model, 60, make_room) as writer:
        writer.add(pa.Table.from_pylist([row | {"cell": "c"}], CALLS_BY_CELL))
    assert said == ["the disk is full. Waiting up to 60 s for room"]
    assert Store(disk).call_store(retry_errors=True).get(model, "key").text == "paid for"


def test_a_disk_that_stays_full_ends_the_run_with_its_store_whole(lab, disk, capfd):
    lab.output_dir = disk / "out"
    first = lab.run(limit=6)
    lab.calls()
    ballast = fill(disk)
    assert main(lab.arguments(cluster={"timeout": 15})) == 1
    assert "The disk is full" in capfd.readouterr().err
    ballast.unlink()
    assert len(lab.run().judgments) == 2 * len(first.judgments)
    assert len(lab.calls()) == 12
    assert len(lab.committed()) == 24
