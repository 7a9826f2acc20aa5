"""These tests cover the shipped sweeps, sweeps made of other sweeps, and missing GPUs or files."""

import pytest

from evalcluster import UsageError
from evalcluster.cli import main
from evalcluster.config.compose import compose
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.plan.capacity import MachineMemory, check_capacity
from tests.support import configure, pairs, sums

PAPERS = ("asymmetry", "kudge", "finetuned_judges", "best_of_n", "fairness")
AXES = ("strategy", "probes", "answers_from", "samples")


def layout(config):
    return {
        (judge, benchmark, tuple(part.mode) * part.modes_named, *map(vars(part).get, AXES))
        for part in config.parts()
        for judge in part.judges
        for benchmark in part.benchmark
    }


def test_full_is_all_of_the_other_sweeps():
    same = ["reference_judge=llama_3_3_70b"]
    apart = set().union(*(layout(configure(f"+sweep={name}", *same)) for name in PAPERS))
    assert layout(configure("+sweep=full")) == apart


def test_the_command_line_holds_in_every_study_and_benchmark_narrows_them():
    given = ["model=smollm2_135m", "+model=smollm2_360m", "oracle=f1", "reference_judge=null"]
    config = configure("+sweep=full", *given, "samples=2", "benchmark=squad_v2,judgebench")
    assert list(config.model) == ["smollm2_135m", "smollm2_360m"]
    assert [(list(p.benchmark), p.answers_from, p.samples) for p in config.parts()] == [
        (["judgebench"], (), 2),
        (["squad_v2"], (), 2),
        (["squad_v2"], ("first",), 2),
    ]
    added = configure("+sweep=full", "+model=smollm2_135m", "hf=./mine")
    assert all({"smollm2_135m", "mine"} <= set(part.judges) for part in added.parts())


def test_studies_share_a_cell_unless_they_would_ask_differently(workspace):
    studies = [
        {"benchmark": "pairs", "probes": "verbosity"},
        {"benchmark": "pairs,sums", "samples": 2},
    ]
    keys = {"benchmark": pairs() | sums()}
    assert [cell.name for cell in workspace.sweep(studies=studies, **keys).cells] == [
        "judge/pairs/pairwise",
        "judge/pairs/pairwise/probe=control",
        "judge/pairs/pairwise/probe=verbosity",
        "judge/sums/self_eval",
    ]
    with pytest.raises(UsageError, match="Two studies have the cell judge/sums/self_eval"):
        workspace.sweep(studies=[*studies, {"benchmark": "sums"}], **keys)


@pytest.mark.parametrize(
    ("studies", "message"),
    [("kudgee", "Did you mean 'kudge'"), ("full", "made of other sweeps"), ([{}], "no benchmark")],
)
def test_a_mistaken_study_is_named(workspace, studies, message):
    with pytest.raises(UsageError, match=message):
        workspace.sweep(studies=studies)


def test_all_and_first_mean_the_judges_that_write(workspace):
    models = {"reward": {"kind": "reward"}, "a": {}, "tuned": {"native_scheme": "both"}, "b": {}}
    for word, authors in {"all": ["a", "b"], "first": ["a"]}.items():
        cell = workspace.sweep(models, benchmark=sums(), answers_from=word).cells[0]
        assert [author.name for author in cell.answers.authors] == authors


def test_a_benchmark_with_no_files_stops_no_other_unless_it_is_alone(workspace):
    sweep = workspace.sweep(benchmark="drop,demo_pairs,rewardbench", data_dir=workspace.folder)
    assert [cell.key.benchmark for cell in sweep.cells] == ["demo_pairs"]
    assert [line.partition(":")[0] for line in sweep.skipped] == [
        "drop, which did not load",
        "rewardbench, which did not load",
    ]
    with pytest.raises(UsageError, match="there is no file"):
        workspace.sweep(benchmark="drop", data_dir=workspace.folder)


def test_a_small_machine_refuses_full_before_any_download(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "evalcluster.actions.prepare.this_machine", lambda gpus: MachineMemory(16, ())
    )
    monkeypatch.setattr("evalcluster.actions.prepare.resolve_model", pytest.fail)
    assert main(["+sweep=full"]) == 2
    assert "llama_3_3_70b: 280 GB of weights, on 4 GPUs" in capsys.readouterr().err


@pytest.mark.parametrize(
    "machine", [MachineMemory(16, ()), MachineMemory(64, (24,)), MachineMemory(256, (80, 80))]
)
def test_the_way_to_scale_down_that_it_shows_fits(machine):
    with pytest.raises(UsageError) as refusal:
        check_capacity(configure("+sweep=full"), machine)
    [advice] = (line for line in str(refusal.value).splitlines() if line.startswith("  model="))
    smaller = configure("+sweep=full", *advice.split())
    check_capacity(smaller, machine)
    assert smaller.model[smaller.oracle].writes
    check_capacity(configure("+sweep=full"), MachineMemory(512, (80,) * 4))


def test_a_studys_models_and_modes_stay_its_own(workspace):
    study = {"benchmark": "sums", "model": "other", "mode": "pointwise"}
    keys = {"benchmark": pairs() | sums(), "studies": [study], "model.other.path": "other"}
    (workspace.folder / "sweep").mkdir()
    listed = "defaults: [{override /model: [smollm2_135m]}, {override /mode: [pairwise]}]"
    workspace.file("sweep/mine.yaml", listed)
    config = compose(ConfigOverrides.from_keywords({"sweep": "mine"} | keys, workspace.folder))
    assert [(part.judges, list(part.mode)) for part in config.parts()] == [
        (("smollm2_135m",), ["pairwise"]),
        (("other",), ["pointwise"]),
    ]
