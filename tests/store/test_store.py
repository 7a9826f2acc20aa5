import dataclasses
import json

import pyarrow as pa
import pytest

from evalcluster import UsageError
from evalcluster.calls import Choose, Generate, Message, Reply, Status, key_of
from evalcluster.config.model import ModelSettings
from evalcluster.config.schema import Config
from evalcluster.config.typed import build
from evalcluster.items import Item
from evalcluster.plan.records import sweep_record
from evalcluster.store.files import atomically
from evalcluster.store.inputs import SweepInputs
from evalcluster.store.schemas import CALLS, call_row
from evalcluster.store.store import Store

MODEL = ModelSettings(name="m", path="org/m", revision="abc", engine="vllm", dtype="float32")
REQUEST = Generate((Message("user", "Hello"),), max_tokens=8)
KEY = key_of(REQUEST)


def stored(folder, *replies, model=MODEL, retry_errors=True):
    """What a later run finds, after each reply was committed in turn."""
    for reply in replies:
        calls = pa.Table.from_pylist([call_row(KEY, REQUEST, reply)], CALLS)
        Store(folder).call_store(True).commit(MODEL, calls)
    return Store(folder).call_store(retry_errors).get(model, KEY)


def test_the_latest_success_wins(tmp_path):
    replies = [Reply(text="old"), Reply(text="new"), Reply(status=Status.ERROR, error="later")]
    assert stored(tmp_path, *replies, retry_errors=False).text == "new"


def test_a_failure_is_shown_by_a_report_and_retried_by_a_run(tmp_path):
    assert (
        stored(tmp_path, Reply(status=Status.ERROR, error="oops"), retry_errors=False).error
        == "oops"
    )
    assert stored(tmp_path) is None


def test_max_length_changes_only_the_calls_that_it_crosses(tmp_path):
    short, long = (dataclasses.replace(MODEL, max_length=n) for n in (99, 100))
    assert (
        stored(tmp_path, Reply(status=Status.TOO_LONG, window=100), model=short).status
        == "too_long"
    )
    assert stored(tmp_path, model=long) is None
    assert stored(tmp_path, Reply(text="fits", window=100), model=long).text == "fits"
    assert stored(tmp_path, model=short).status == "too_long"


@pytest.mark.parametrize(
    ("change", "reused"),
    [
        ({"path": "org/other"}, False),
        ({"revision": "def"}, False),
        ({"engine": "transformers"}, False),
        ({"dtype": "bfloat16"}, False),
        ({"thinking": True}, False),
        ({"engine_args": {"quantization": "fp8"}}, False),
        ({"name": "renamed", "replicas": 3, "tensor_parallel": 2, "batch_size": 5}, True),
        ({"engine_args": {"gpu_memory_utilization": 0.5}}, True),
    ],
)
def test_a_reply_is_reused_unless_it_could_differ(tmp_path, change, reused):
    found = stored(tmp_path, Reply(text="hi"), model=dataclasses.replace(MODEL, **change))
    assert (found is not None) == reused


def test_every_part_of_a_request_is_in_its_key():
    choice = Choose(REQUEST.messages, ("A", "B"))
    changes = [{"max_tokens": 9}, {"temperature": 1.0}, {"seed": 0}, {"seed": 1}]
    requests = [
        REQUEST,
        *(dataclasses.replace(REQUEST, **change) for change in changes),
        Generate((Message("system", "Hello"),), 8),
        choice,
        dataclasses.replace(choice, labels=("B", "A")),
        dataclasses.replace(choice, lead="[["),
    ]
    assert len(set(map(key_of, requests))) == len(requests)


def test_items_and_records_come_back_as_they_were(workspace, tmp_path):
    items = (
        Item(id="007", prompt="null", references=("NA", ("x", "y")), slices={"language": "no"}),
        Item(id="1e3", prompt="", responses=("true", "서울"), label="A", group="0"),
        Item(id="r", prompt="?", rubric="Be kind.", responses=("no",), label=0.0),
    )
    inputs = SweepInputs(
        items={"drop": items},
        examples={"drop": items[1:]},
        texts={"token": "See https://me@example.org {response}"},
        wordings={"m": {"rate": "{response}"}},
    )
    keys = {"limit": 3, "strategy": "reason,few_shot", "probes": "verbosity", "shots": 2}
    sweep, store = workspace.sweep({"m": {"price": "1,2"}}, **keys), Store(tmp_path)
    with store.locked():
        store.begin_run(
            dataclasses.asdict(sweep.config), inputs, sweep_record(sweep), "evalcluster"
        )
    [run] = Store(tmp_path).runs()
    assert store.load_items(run.manifest.items) == inputs.items
    assert store.load_items(run.manifest.examples) == inputs.examples
    assert (run.manifest.texts, run.manifest.wordings) == (inputs.texts, inputs.wordings)
    assert build(Config, run.manifest.config) == sweep.config
    for stored, cell in zip(run.sweep.cells, sweep_record(sweep).cells, strict=True):
        for field in ("key", "model", "task", "scoring", "probe", "prompt"):
            assert getattr(stored, field) == getattr(cell, field)


def test_a_second_writer_is_refused(tmp_path):
    with (
        Store(tmp_path).locked(),
        pytest.raises(UsageError, match="Another run is writing"),
        Store(tmp_path).locked(),
    ):
        pass
    with Store(tmp_path).locked():
        pass


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write_half():
        with atomically(tmp_path / "table") as file:
            file.write(b"half")
            raise OSError("disk full")

    (tmp_path / "table").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_half()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("table", "old")]


def test_a_damaged_part_is_named(tmp_path):
    stored(tmp_path, Reply(text="hi"))
    [part] = tmp_path.rglob("*.parquet")
    part.write_bytes(part.read_bytes()[:100])
    with pytest.raises(UsageError, match=r"000001\.parquet is damaged"):
        stored(tmp_path)


def test_a_store_from_a_later_version_is_refused(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "format.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(UsageError, match="Upgrade evalcluster"):
        Store(tmp_path)


def test_a_failure_that_a_rerun_did_not_get_to_still_stands(tmp_path):
    call_store = Store(tmp_path).call_store(retry_errors=True)
    row = call_row("key", Generate((), 1), Reply(status=Status.ERROR, error="oops"))
    call_store.commit(MODEL, pa.Table.from_pylist([row], CALLS))
    rerun = Store(tmp_path).call_store(retry_errors=True)
    assert rerun.get(MODEL, "key") is None
    rerun.stop_retrying()
    assert rerun.get(MODEL, "key").error == "oops"
