"""These tests cover which executor a sweep gets, and which settings the local one refuses."""

import sys
from types import SimpleNamespace

import pytest

from evalcluster import UsageError
from evalcluster.actions.prepare import execution_spec
from evalcluster.execution.selection import select_executor
from evalcluster.plan import capacity
from tests.support import configure

SERVED, SMALL = "api=m@http://127.0.0.1:1/v1", "model=smollm2_135m"


def plugin(name):
    return f"model=m model.m.path=none engine=tests.scripted.{name}"


@pytest.fixture
def select(monkeypatch):
    """Return a function that selects an executor in a program that has not imported Ray."""
    monkeypatch.delitem(sys.modules, "ray", raising=False)

    def on_machine(arguments, gpus=0):
        monkeypatch.setattr("evalcluster.execution.selection.count_gpus", lambda: gpus)
        config = configure("benchmark=demo_pairs", *arguments.split())
        return select_executor(execution_spec(config))

    return on_machine


@pytest.mark.parametrize(
    ("arguments", "gpus"),
    [
        (SERVED, 8),
        (SMALL, 0),
        (f"{SMALL} engine=transformers cluster.timeout=60", 0),
        (plugin("ScriptedApi"), 8),
        (plugin("ScriptedOnCpu"), 8),
        (f"{SMALL} executor=local model.smollm2_135m.replicas=1", 8),
        (f"{SMALL} executor=local model.smollm2_135m.tensor_parallel=2", 2),
        (f"{plugin('Scripted')} executor=local", 0),
    ],
)
def test_these_sweeps_run_in_this_process(select, arguments, gpus):
    assert select(arguments, gpus).name == "local"
    assert "ray" not in sys.modules


@pytest.mark.parametrize(
    ("arguments", "gpus", "reason"),
    [
        (f"{SERVED} cluster.address=auto", 0, "cluster.address is set"),
        (f"{SMALL} cluster.cpus=1", 0, "cluster.cpus is set"),
        (f"{SMALL} cluster.gpus=0", 0, "cluster.gpus is set"),
        (f"{SMALL} {SERVED}", 1, "smollm2_135m can use this machine's GPUs"),
        (f"{SMALL} engine=vllm", 0, "the engine vllm"),
        (f"{SMALL} action=train", 0, "it trains models"),
        (f"{SMALL} model.smollm2_135m.replicas=1", 0, "model.smollm2_135m.replicas is set"),
        (plugin("Scripted"), 0, "tests.scripted.Scripted does not declare"),
        (f"{SERVED} executor=ray", 0, "was asked for"),
    ],
)
def test_these_sweeps_run_on_ray(select, arguments, gpus, reason):
    selected = select(arguments, gpus)
    assert selected.name == "ray"
    assert reason in selected.reason


@pytest.mark.parametrize(("started", "name"), [(True, "ray"), (False, "local")])
def test_a_ray_is_used_if_the_caller_has_started_it(select, monkeypatch, started, name):
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(is_initialized=lambda: started))
    assert select(SERVED).name == name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cluster.address=auto", "cluster.address cannot take effect with executor=local"),
        ("cluster.cpus=1", "cluster.cpus cannot take effect"),
        ("cluster.gpus=0", "cluster.gpus cannot take effect"),
        ("model.smollm2_135m.replicas=2", "replicas=2 cannot take effect"),
        ("model.smollm2_135m.tensor_parallel=2", "needs 2 GPUs"),
        ("action=train", "cannot be done with executor=local"),
    ],
)
def test_the_local_executor_refuses_what_it_cannot_do(select, arguments, message):
    with pytest.raises(UsageError, match=message):
        select(f"{SMALL} executor=local {arguments}", gpus=1)


def test_a_plan_says_which_executor_would_run_and_why(lab, select, capsys):
    judge = {"engine": "tests.scripted.ScriptedApi", "replicas": None}
    lab.run({"judge": judge}, executor="auto", action="plan")
    printed = " ".join(capsys.readouterr().out.split())
    assert "runs in this process (executor=local), because nothing in it needs a GPU" in printed
    assert "Stage 1: judge (24 calls)" in printed


@pytest.mark.parametrize(
    ("cuda", "hip", "driver", "certain"),
    [
        (None, None, True, True),
        ("13.0", None, False, sys.platform == "linux"),
        ("13.0", None, True, False),
        (None, "7.0", False, False),
    ],
)
def test_torch_is_spared_only_where_it_could_see_no_gpu(
    cuda, hip, driver, certain, tmp_path, monkeypatch
):
    (tmp_path / "version.py").write_text(f"cuda = {cuda!r}\nhip = {hip!r}\n")
    spec = SimpleNamespace(origin=tmp_path / "__init__.py")
    monkeypatch.setattr(capacity, "find_spec", lambda name: spec)
    monkeypatch.setattr(capacity, "_loads", lambda library: driver)
    assert capacity._torch_cannot_see_gpus.__wrapped__() == certain
