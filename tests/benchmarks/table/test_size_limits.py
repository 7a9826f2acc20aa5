"""A small file that would expand is refused, under a cap on memory and time."""

import gzip
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalcluster import UsageError
from tests.capped import run_capped

MEGABYTE = b"a" * 1_000_000


def test_a_gzip_file_is_refused_before_it_is_expanded(tmp_path):
    start = gzip.compress(b"prompt,response\np,")
    (tmp_path / "t.csv.gz").write_bytes(start + gzip.compress(MEGABYTE) * 2000)
    ended = run_capped("data=t.csv.gz", "action=plan", cwd=tmp_path, megabytes=512, cpu_seconds=20)
    assert (ended.returncode, "expands to over 100 times" in ended.stderr) == (2, True)


def test_a_list_nested_thousands_deep_is_refused(tmp_path):
    (tmp_path / "t.jsonl").write_text(f'{{"prompt": "p", "response": {"[" * 9999}{"]" * 9999}}}')
    ended = run_capped("data=t.jsonl", "action=plan", cwd=tmp_path, megabytes=512, cpu_seconds=20)
    assert (ended.returncode, "over 100 levels deep" in ended.stderr) == (2, True)


def test_a_workbook_or_a_parquet_file_may_not_expand_either(workspace):
    with zipfile.ZipFile(book := workspace.folder / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", MEGABYTE * 60)
    rows = pa.table({"prompt": ["p"], "response": [MEGABYTE * 60]})
    pq.write_table(rows, parquet := workspace.folder / "t.parquet", compression="zstd")
    for file in (book, parquet):
        with pytest.raises(UsageError, match="expands to over 100 times"):
            workspace.items(data=file)


@pytest.mark.parametrize("levels", [101, 9999])
def test_deep_nesting_is_refused_in_a_value_and_is_text_in_a_text(workspace, levels):
    nested = "[" * levels + "]" * levels
    [item] = workspace.items(data=workspace.table([{"prompt": "p", "response": nested}]))
    assert item.responses == (nested,)
    row = json.dumps({"prompt": "p", "response": "x", "notes": None}).replace("null", nested)
    with pytest.raises(UsageError, match="over 100 levels deep"):
        workspace.items(data=workspace.file("t.jsonl", row))
