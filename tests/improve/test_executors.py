"""These tests search with models that are loaded, and not served."""

import asyncio

import pytest

from evalcluster.config.model import ModelSettings
from evalcluster.execution.resident import ResidentEngines
from evalcluster.plugins import Engine
from evalcluster.store.store import Store
from tests.support import metric, pairs


def search(lab):
    keys = {f"model.author.{key}": value for key, value in lab.model("author").items()}
    results = lab.run(
        action="improve", benchmark=pairs(size=30), writer="author", search_calls=300, **keys
    )
    assert metric(results, "held_out_gain").value == 0
    assert lab.calls("author")
    return Store(lab.output_dir).runs()[-1].sweep.improvement


def test_a_local_judge_and_writer_are_each_loaded_once(lab, monkeypatch):
    from tests.scripted import Scripted

    loaded, load = [], Scripted.__init__
    monkeypatch.setattr(
        Scripted, "__init__", lambda self, m: loaded.append(m.name) or load(self, m)
    )
    search(lab)
    assert loaded == ["judge", "author"]
    assert (lab.folder / "judge" / "closed").exists()


@pytest.mark.long
def test_a_search_runs_on_ray(ray_lab):
    assert search(ray_lab).candidate.model == "judge_improved"


def test_only_one_model_stays_on_the_gpu():
    events = []

    class Noting(Engine):
        def __init__(self, model):
            super().__init__(model)
            events.append(f"load {model.name}")

        async def reply(self, request):
            raise AssertionError

        def close(self):
            events.append(f"close {self.model.name}")

    engines = ResidentEngines(asyncio.new_event_loop)
    for name, uses_gpu in [("a", True), ("cpu", False), ("a", True), ("b", True), ("cpu", False)]:
        engines.lend(ModelSettings(name=name, path=name), Noting, uses_gpu, lambda: None).close()
    engines.close()
    assert events == ["load a", "load cpu", "close a", "load b", "close b", "close cpu"]
