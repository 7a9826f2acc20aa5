"""A damaged file in a store is named, with advice that mends the store."""

import json
import re
import shutil

import pandas as pd
import pytest

from tests.safe_defaults.support import checks, verdict


def assert_named(ended, file):
    assert ended.status == 2
    assert f"{file} is damaged" in ended.text


@pytest.mark.parametrize(
    "name", ["format.json", "runs/1/manifest.json", "runs/1/sweep.json", "runs/1/finished.json"]
)
@pytest.mark.parametrize("text", ["{}", "[]", "{", "[" * 5000], ids=lambda text: text[:2])
def test_a_record_that_is_not_one_is_named(command, finished, name, text):
    (file := finished / "store" / name).write_text(text)
    assert_named(command("action=report", "name=labels"), file)


@pytest.mark.parametrize(
    ("name", "change"),
    [("manifest", {"config": {}}), ("manifest", {"items": 7}), ("sweep", {"cells": []})],
)
def test_a_record_that_lacks_a_part_is_named(command, finished, name, change):
    file = finished / f"store/runs/1/{name}.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    assert_named(command("action=report", "name=labels"), file)


@pytest.mark.parametrize("pattern", ["items/*", "runs/1/judgments.parquet"])
def test_a_table_with_other_columns_is_named(command, finished, pattern):
    [file] = (finished / "store").glob(pattern)
    pd.DataFrame({"other": [1]}).to_parquet(file)
    assert_named(command("action=report", "name=labels"), file)


def test_following_the_advice_mends_a_store_and_repeats_no_call(command, server):
    server.answer = verdict
    run = [checks(4), f"api=m@{server.url}", "output_dir=out"]
    command(*run)
    for name in ("format.json", "runs/1/manifest.json"):
        pd.Series([1]).to_json(f"out/store/{name}")
    for number in range(2):
        shutil.move(re.search(r"Move (\S+) away", command(*run).text)[1], f"aside{number}")
    assert (command(*run).status, len(server.requests)) == (0, 4)
