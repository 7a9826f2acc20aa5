"""These tests run the manual's plug-ins, and the mistakes that their authors usually make."""

import re

import pytest

import evalcluster
from evalcluster.plugins import Ballot, Benchmark, Engine, Format, Item
from tests.support import ROOT, metric, run_cli


def test_the_manuals_examples_run_together_from_the_current_folder(lab):
    manual = (ROOT / "docs/extending.md").read_text()
    blocks = {kind: re.findall(f"```{kind}\n(.*?)```", manual, re.S) for kind in ("python", "yaml")}
    (lab.folder / "my_plugins.py").write_text("\n".join(blocks["python"]))
    (lab.folder / "my_conf/benchmark").mkdir(parents=True)
    (lab.folder / "my_conf/benchmark/tickets.yaml").write_text(blocks["yaml"][0])
    rows = ["ticket,question,first,second,better,team", "007,null,NA,no,A,no", "8,Hi,x,y,B,NA"]
    (lab.folder / "tickets.csv").write_text("\n".join(rows))
    done = run_cli(
        *("--config-dir", "my_conf", "benchmark=tickets", "format=my_plugins.Numbered"),
        *("model=first", "model.first.path=none", "engine=my_plugins.FirstLabel"),
        "probes=my_plugins.Apology",
        f"mlflow.uri={lab.mlflow['uri']}",
        cwd=lab.folder,
    )
    assert done.returncode == 0, done.stderr
    assert "Ray dashboard" not in done.stdout
    results = evalcluster.load(lab.folder / "runs/default")
    assert set(results.judgments.id) == {"007", "8"}
    assert metric(results, "first_slot_rate", "team=no").value == 1
    assert metric(results, "accuracy").value == 0.5
    assert metric(results, "flip_rate", variant="probe=apology").value == 0


class LowerCase(Format):
    def compare(self, case):
        return Ballot(prompt="?", labels={"A": "a", "B": "b"})


class WrongColumn(Benchmark):
    def load(self, folder):
        yield Item(id={}["ticket"], prompt="?")


class Dicts(Benchmark):
    def load(self, folder):
        yield {"id": "1"}


class NoGold(Benchmark):
    def load(self, folder):
        yield Item(id="1", prompt="?")


class Undecorated(NoGold):
    file: str


class Synchronous(Engine):
    def reply(self, request):
        return None


class TraitsAsDict(Engine):
    traits = {"holds_model": False}  # noqa: RUF012

    async def reply(self, request):
        return None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"format": LowerCase}, r'LowerCase failed at .*test_plugins.py:\d+.* "A" and "B"'),
        (
            {"benchmark": {"b": {"_target_": WrongColumn}}},
            r"py:\d+. KeyError: 'ticket'",
        ),
        ({"benchmark": {"b": {"_target_": Dicts}}}, "must give Items, and gave a dict"),
        ({"benchmark": {"b": {"_target_": NoGold}}}, "missing or blank reference"),
        ({"benchmark": {"b": {"_target_": Undecorated, "file": "x"}}}, "@dataclass"),
        ({"engine": Synchronous}, "must be an `async def`"),
        ({"engine": TraitsAsDict}, "traits must be an evalcluster.plugins.EngineTraits"),
    ],
)
def test_a_mistake_in_a_plugin_is_named_before_anything_runs(keys, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual = {"benchmark": "demo_pairs", "engine": "tests.scripted.Scripted"}
    with pytest.raises(evalcluster.UsageError, match=message):
        evalcluster.evaluate(model={"m": {"path": "none"}}, **usual | keys)
    assert not (tmp_path / "mlflow.db").exists()
