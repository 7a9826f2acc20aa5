"""format_1/store_only/ is the store of a real quickstart. Every later version must read it all."""

import shutil
from pathlib import Path

import evalcluster
from tests.support import metric


def test_a_format_1_store_opens_whole(tmp_path, tracking_uri, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Path(__file__).parent / "format_1" / "store_only", "old")
    results = evalcluster.evaluate(action="report", output_dir="old", mlflow={"uri": tracking_uri})
    assert results.failures == {}
    assert list(results.judgments.status) == ["ok"] * 224
    assert metric(results, "asymmetry", model="smollm2_135m").value == 9 / 16
    assert metric(results, "first_slot_rate", model="smollm2_135m").value == 18 / 24
    injected = {"model": "smollm2_360m", "variant": "probe=injection"}
    assert metric(results, "flip_rate", **injected).value == 21 / 24
