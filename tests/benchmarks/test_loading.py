import json
import shutil
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evalcluster.cli
from evalcluster import UsageError
from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.loading import load_items
from evalcluster.benchmarks.selection import select
from evalcluster.items import Item
from evalcluster.plan.inputs import load_inputs
from tests.scripted import Pairs
from tests.support import configure, read_lines


def items_of(name, *arguments):
    return load_inputs(configure(f"benchmark={name}", *arguments), print)[1].items[name]


def through_datasets(name, rows, tmp_path):
    """Load rows in the Hub's layout, from Parquet as the Hub serves them."""
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "rows.parquet")
    source = {"path": "parquet", "name": "default", "split": "train"}
    source |= {"data_files": tmp_path / "rows.parquet", "cache_dir": tmp_path / "cache"}
    return items_of(name, *(f"benchmark.{name}.source.{k}={v}" for k, v in source.items()))


@pytest.mark.parametrize(
    ("name", "size", "groups", "key", "slices"),
    [
        ("squad_v2", 318, 33, "answerable", {"yes": 145, "no": 173}),
        ("musique", 133, 133, "hops", {"2": 97, "3": 21, "4": 15}),
        (
            "llmbar",
            419,
            418,
            "subset",
            {"Natural": 100, "Neighbor": 134, "GPTInst": 92, "GPTOut": 47, "Manual": 46},
        ),
    ],
)
def test_native_files_give_their_items_groups_and_slices(data_dir, name, size, groups, key, slices):
    items = items_of(name, f"data_dir={data_dir}")
    assert (len(items), len({item.group for item in items})) == (size, groups)
    assert Counter(item.slices[key] for item in items) == slices


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("squad_v2", "hub_shape_converted.jsonl"),
        ("hotpotqa", "hub_shape_converted.jsonl"),
        ("musique", "dev.jsonl"),
    ],
)
def test_the_hubs_layout_gives_the_same_items(data_dir, tmp_path, name, file):
    rows = read_lines(data_dir / name / file)
    native = {item.id: item for item in items_of(name, f"data_dir={data_dir}")}
    from_hub = through_datasets(name, rows, tmp_path)
    assert len(from_hub) == len(rows)
    assert all(item == native[item.id] for item in from_hub)


def test_drop_keeps_each_annotators_answer_apart(tmp_path):
    blank = {"day": "", "month": "", "year": ""}
    row = {
        "query_id": "q",
        "passage": " Two ships sailed.",
        "question": "Which?",
        "answer": {"number": "", "date": blank, "spans": ["Tern", "Gull"]},
        "validated_answers": {
            "number": ["2", "", ""],
            "date": [blank, {"day": "", "month": "May", "year": "1901"}, blank],
            "spans": [[], [], []],
        },
    }
    items = through_datasets("drop", [row, row], tmp_path)
    assert {item.id for item in items} == {"q", "q#2"}
    assert items[0].references == (("Tern", "Gull"), ("2",), ("May 1901",))
    assert items[0].slices == {"answer_type": "spans"}


def test_a_changed_upstream_layout_is_named(data_dir, tmp_path):
    lossy = read_lines(data_dir / "drop" / "hub_shape_converted.jsonl")
    with pytest.raises(UsageError, match=r"Benchmark drop: row 1 of .* lacks the field 'answer'"):
        through_datasets("drop", lossy, tmp_path)


def test_llmbar_loads_from_its_authors_files_over_http(data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
    monkeypatch.setattr("datasets.config.DOWNLOADED_DATASETS_PATH", tmp_path / "downloads")
    handler = partial(SimpleHTTPRequestHandler, directory=data_dir / "llmbar")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"benchmark.llmbar.url=http://127.0.0.1:{server.server_port}"
        evalcluster.cli.main(["action=download", "benchmark=llmbar", url])
        server.shutdown()
    # The server is gone: what was downloaded is enough.
    assert items_of("llmbar", url) == items_of("llmbar", f"data_dir={data_dir}")


def test_a_file_saved_on_windows_gives_the_same_items(data_dir, tmp_path):
    (tmp_path / "musique").mkdir()
    text = (data_dir / "musique" / "dev.jsonl").read_text().replace("\n", "\r\n\r\n")
    (tmp_path / "musique" / "musique_ans_v1.0_dev.jsonl").write_bytes(text.encode("utf-8-sig"))
    saved, clean = (items_of("musique", f"data_dir={folder}") for folder in (tmp_path, data_dir))
    assert saved == clean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1].pop("output_2"), "row 2 of .* lacks the field 'output_2'"),
        (lambda rows: rows[1].update(input="half an emoji \ud83d"), "item 'Manual/1'.* Unicode"),
        (lambda rows: rows[1].update(label=0), "item 'Manual/1' has the label '0'"),
        (lambda rows: rows[1].update(input=None), "item 'Manual/1'.prompt=None"),
        (lambda rows: rows.clear(), "has no items"),
    ],
)
def test_a_damaged_file_is_named(data_dir, tmp_path, change, message):
    file = "llmbar/Dataset/LLMBar/Adversarial/Manual/dataset.json"
    rows = json.loads((data_dir / file).read_text())
    change(rows)
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(json.dumps(rows))
    with pytest.raises(UsageError, match=message):
        items_of("llmbar", f"data_dir={tmp_path}", "benchmark.llmbar.subsets=Manual")


def test_a_missing_or_unreadable_file_is_named(data_dir, tmp_path):
    with pytest.raises(UsageError, match=r"no file .*musique_ans_v1\.0_dev\.jsonl"):
        items_of("musique", f"data_dir={tmp_path}")
    (tmp_path / "musique").mkdir()
    shutil.copyfile(data_dir / "musique" / "dev.jsonl", tmp_path / "musique" / "dev.jsonl")
    with (tmp_path / "musique" / "dev.jsonl").open("a") as file:
        file.write('{"id": "cut sho')
    with pytest.raises(UsageError, match=r"line 134 of .* is not JSON"):
        items_of("musique", f"data_dir={tmp_path}")


def test_a_limit_is_a_prefix_of_a_seeded_order():
    def ids(limit, seed):
        return [
            item.id
            for item in select(load_items("pairs", Pairs(size=100), None).items, limit, seed)
        ]

    assert ids(10, seed=0) == ids(50, seed=0)[:10] == ids(None, seed=0)[:10]
    assert ids(10, seed=0) not in (ids(10, seed=1), sorted(ids(None, seed=0))[:10])


def test_a_repeated_id_is_refused():
    class Repeats(Benchmark):
        def load(self, folder):
            return [Item(id="1", prompt=text, references=(text,)) for text in "ab"]

    with pytest.raises(UsageError, match="the id '1' is used twice"):
        load_items("mine", Repeats(), None)


def test_the_sample_gives_nothing_away_by_slot_or_length():
    pairs = items_of("demo_pairs")
    right = [item.responses["AB".index(item.label)] for item in pairs]
    longer = [max(item.responses, key=len) for item in pairs]
    assert Counter(item.label for item in pairs) == {"A": 6, "B": 6}
    assert sum(a == b for a, b in zip(right, longer, strict=True)) == 6
