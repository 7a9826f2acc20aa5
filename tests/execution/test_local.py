"""These tests cover what is particular to the local executor: threads, signals and memory."""

import asyncio
import os
import signal
import threading
import weakref
from typing import ClassVar

import pytest
from pandas.testing import assert_frame_equal

from evalcluster.execution.local import run_locally
from evalcluster.execution.pending import ModelStageJob, PendingWork
from evalcluster.plugins import Reply
from evalcluster.store.store import Store
from tests.hosts import wait_for
from tests.scripted import Scripted, ScriptedApi
from tests.server import completion
from tests.support import imported_modules, metric, pairs, run_cli, start_cli

API = {"engine": "tests.scripted.ScriptedApi"}


def test_a_sweep_runs_inside_a_running_event_loop(lab):
    async def notebook_cell():
        return lab.run()

    assert metric(asyncio.run(notebook_cell()), "accuracy").value == 21 / 24


@pytest.mark.parametrize(
    ("signal_number", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)]
)
def test_a_killed_run_resumes_without_repeating_a_committed_call(lab, signal_number, status):
    keys = {"benchmark": pairs(size=40)}
    lab.plant(hang=[0], hang_in_thread=[1])
    process = start_cli(*lab.arguments(**keys), cwd=lab.folder)
    try:
        # Two items never return, so the other calls are committed while the pool still runs.
        wait_for(lambda: len(lab.committed()) == 76, process)
        process.send_signal(signal_number)
        process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == status

    lab.plant()
    lab.calls()
    resumed = lab.run(**keys)
    assert sorted(call["n"] for call in lab.calls()) == [0, 0, 1, 1]
    assert len({call["key"] for call in lab.committed()}) == len(lab.committed()) == 80
    assert_frame_equal(resumed.metrics, lab.run(**keys, output_dir="undisturbed").metrics)


class InterruptsAtTheEnd(ScriptedApi):
    """This engine presses Ctrl-C once all other items are answered, and then blocks its loop."""

    release = threading.Event()

    async def reply(self, request):
        if "<0>" not in request.messages[-1].content:
            return await super().reply(request)
        await asyncio.sleep(0.5)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        self.release.wait()
        return Reply()


def test_ctrl_c_commits_what_has_arrived_even_if_the_engine_blocks(lab, monkeypatch):
    monkeypatch.setattr("evalcluster.execution.writer.CallWriter.commit_if_due", lambda self: None)
    monkeypatch.setattr("evalcluster.execution.local._SECONDS_TO_STOP", 0.1)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            lab.run(
                {"judge": {"engine": InterruptsAtTheEnd}}, mode={"pairwise": {"both_orders": False}}
            )
    finally:
        signal.signal(signal.SIGINT, before)
        InterruptsAtTheEnd.release.set()
    assert len(lab.committed()) == 11


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"loading": "raise"}, "The model could not load. RuntimeError: no such weights"),
        ({"fatal": [3]}, "The engine is gone."),
        (
            {"crash": [3], "hang": [4]},
            "The engine crashed (The device is lost.). With executor=ray",
        ),
        ({"hang": [3]}, "The model gave no result for 4 s"),
    ],
)
def test_a_broken_model_fails_alone(lab, fault, message):
    lab.plant("broken", **fault)
    results = lab.run(["broken", "sound"], cluster={"timeout": 4})
    [(cell, reason)] = results.failures.items()
    assert cell == "broken/pairs/pairwise"
    assert message in reason
    assert metric(results, "coverage", model="sound").value == 1
    assert (lab.folder / "broken" / "closed").exists() == ("loading" not in fault)


class GivesNumberAsText(ScriptedApi):
    async def reply(self, request):
        return Reply(text=5, probabilities=(0.5, 0.5))


def test_a_reply_that_cannot_be_stored_fails_its_model(lab):
    results = lab.run({"judge": {"engine": GivesNumberAsText}})
    assert "a reply that cannot be stored" in results.failures["judge/pairs/pairwise"]


def test_a_reply_that_never_counts_is_not_asked_for_without_end(lab):
    """The model has no max_length, so this refusal is always out of date."""
    lab.plant(window=9000)
    results = lab.run(benchmark=pairs(size=1), strategy="reason")
    assert list(results.judgments.status) == ["error", "error"]
    assert len(lab.calls()) == 2 * 4


def test_a_cell_whose_every_row_fails_has_failed(lab):
    lab.plant(**{"raise": [0]})
    results = lab.run(benchmark=pairs(size=1), mode={"pairwise": {"both_orders": False}})
    assert "a passing fault" in results.failures["judge/pairs/pairwise"]


def test_api_engines_run_beside_each_other_and_beside_a_loaded_model(lab):
    """Each model waits until the next has had a call, so none could go first."""
    for name, following in (("one", "two"), ("two", "loaded"), ("loaded", "one")):
        lab.plant(name, after=str(lab.folder / following))
    results = lab.run({"one": API, "two": API, "loaded": {}}, cluster={"timeout": 60})
    assert results.failures == {}


class CountsLoadedModels(Scripted):
    """This engine notes how many others are in memory as it loads, and sets a variable."""

    alive: ClassVar = weakref.WeakSet()
    found_alive = ()

    def __init__(self, model):
        super().__init__(model)
        type(self).found_alive += (len(self.alive),)
        self.alive.add(self)
        self.cycle = self
        os.environ["SET_BY_AN_ENGINE"] = "1"


def test_each_model_is_freed_before_the_next_loads_and_the_environment_is_kept(lab):
    lab.plant("two", fatal=[3])
    before = dict(os.environ)
    lab.run({name: {"engine": CountsLoadedModels} for name in ("one", "two", "three")})
    assert CountsLoadedModels.found_alive == (0, 0, 0)
    assert not CountsLoadedModels.alive
    assert "SET_BY_AN_ENGINE" not in os.environ
    assert before.items() <= os.environ.items()


def test_a_slow_item_leaves_no_slot_of_a_server_idle(lab, server):
    """The first request is answered only after all the others, and 40 must be in flight at once."""
    first, others, barrier = threading.Lock(), threading.Semaphore(0), threading.Barrier(40)

    def answer(body):
        if first.acquire(blocking=False):
            assert all(others.acquire(timeout=60) for _ in range(400 - 1))
        else:
            if len(server.requests) <= 41 and not barrier.broken:
                barrier.wait(60)
            others.release()
        return completion()

    server.answer = answer
    settings = {"concurrency": 41, "max_retries": 0}
    model = {"engine": "openai", "base_url": server.url, "engine_args": settings, "batch_size": 1}
    results = lab.run({"judge": model}, benchmark=pairs(size=200))
    assert set(results.judgments.status) == {"ok"}
    assert (len(server.requests), server.most_at_once) == (400, 41)


def test_items_are_drawn_only_as_they_are_needed(workspace, monkeypatch):
    drawn, ahead = [], []

    def counting(self, key, call_store, make=ModelStageJob._work_item):
        drawn.append(key)
        return make(self, key, call_store)

    class Counting(ScriptedApi):
        def __init__(self, model):
            self.model = model

        async def reply(self, request):
            ahead.append(len(drawn) - len(ahead) // 2)
            return Reply(probabilities=(0.5, 0.5))

        def close(self):
            pass

    monkeypatch.setattr(ModelStageJob, "_work_item", counting)
    sweep = workspace.sweep(benchmark=pairs(size=3000))
    call_store = Store(workspace.folder).call_store(retry_errors=True)
    assert run_locally(sweep, call_store, engine=Counting) == {}
    assert (len(ahead), PendingWork(sweep, call_store).stages) == (6000, [])
    assert max(ahead) < 1500


def test_a_run_of_served_judges_imports_neither_ray_nor_torch(lab, server):
    done = run_cli(
        *(f"api=judge@{server.url}", "benchmark=demo_pairs", f"mlflow.uri={lab.mlflow['uri']}"),
        cwd=lab.folder,
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert done.returncode == 0
    assert server.requests
    log = (lab.folder / "runs/default/evalcluster.log").read_text()
    imported = imported_modules(done.stderr + log)
    assert "evalcluster.execution.local" in imported
    assert not {"ray", "torch", "transformers"} & imported
