"""format_1/ holds what the release wrote. Every later version must open all of it."""

import dataclasses
import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pyarrow.dataset
import pytest
import yaml
from pandas.testing import assert_frame_equal

import evalcluster
from evalcluster import UsageError, format_1
from evalcluster.actions.model_identity import identify_models
from evalcluster.cli import main
from evalcluster.keys import digest
from evalcluster.store import files
from evalcluster.store.store import Store
from tests.engines.families import FAMILIES, save_checkpoint
from tests.support import configure, local_model, metric

FIXTURES = Path(__file__).parent / "format_1"
RUNS = yaml.safe_load((FIXTURES / "runs.yaml").read_text())
FINISHED = [name for name in RUNS if name != "interrupted"]
EXPORTED = [name for name in RUNS if "export" in RUNS[name]]
TABLES = ("metrics", "judgments", "comparisons")
#: These metrics are new for some kinds of cell, and the new baselines change `baseline_lead`.
NEW_OR_CORRECTED = (
    *("baseline_longer", "baseline_shorter", "baseline_shortness_pearson", "baseline_lead"),
    *("baseline_longer_recovery", "baseline_shorter_recovery", "recovery_lead"),
    *("advantage_probability", "alt_test_win_rate", "system_kendall"),
)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch, tracking_uri):
    shutil.copytree(FIXTURES / "inputs", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)


def copied(name):
    return Path(shutil.copytree(FIXTURES / "runs" / name, Path("runs", name)))


def calls_in(folder):
    return pyarrow.dataset.dataset(folder / "store/calls").count_rows()


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def assert_same_figures(results, name):
    for table in TABLES:
        released = pd.read_parquet(FIXTURES / "runs" / name / f"{table}.parquet")
        found = getattr(results, table)[released.columns]
        if table != "judgments" and not results.checks.empty:  # The figures were computed anew.
            found, released = (
                rows[~rows.metric.isin(NEW_OR_CORRECTED)].reset_index(drop=True)
                for rows in (found, released)
            )
        assert_frame_equal(found, released, rtol=1e-9)


def mlflow_identity(tracking_uri, folder):
    from mlflow import MlflowClient

    client = MlflowClient(tracking_uri)
    experiment = client.get_experiment_by_name("evalcluster").experiment_id
    runs = client.search_runs([experiment], f"tags.output_dir = '{folder.resolve()}'")
    runs = [run for run in runs if "evalcluster.sweep" in run.data.tags]
    children = [run.info.run_name for run in runs if "evalcluster.cell" in run.data.tags]
    [sweep] = {run.data.tags["evalcluster.sweep"] for run in runs}
    return {"sweep": sweep, "children": sorted(children)}


@pytest.mark.parametrize("name", FINISHED)
def test_a_run_opens_and_is_reported_and_rerun_with_the_same_figures(name, tracking_uri):
    folder, recorded = copied(name), RUNS[name]
    before, calls = contents(folder), calls_in(folder)
    released = evalcluster.load(folder)
    assert_same_figures(released, name)
    assert contents(folder) == before

    assert main(["action=report", f"name={name}", "plugins=format_1_plugins"]) == recorded["status"]
    reported = evalcluster.load(folder)
    assert_same_figures(reported, name)
    assert (reported.failures, len(reported.unmet)) == (released.failures, len(released.unmet))
    assert mlflow_identity(tracking_uri, folder) == recorded["mlflow"]
    for file in before.keys() & {*(folder / "store").rglob("*.*")} - {folder / "store/format.json"}:
        assert file.read_bytes() == before[file]

    if name not in (
        "failures",
        "unlabelled",
    ):  # These rightly make calls, as tested below.
        assert main([*recorded["arguments"], "action=plan"]) == 0
        assert main(recorded["arguments"]) == recorded["status"]
        assert calls_in(folder) == calls
        assert evalcluster.load(folder).run == reported.run + 1
        assert_same_figures(evalcluster.load(folder), name)


def test_a_rerun_retries_only_the_failed_calls():
    folder = copied("failures")
    calls = calls_in(folder)
    assert main([*RUNS["failures"]["arguments"], "executor=local"]) == 1
    assert calls_in(folder) == calls + 2
    assert_same_figures(evalcluster.load(folder, run=1), "failures")


def test_a_run_whose_limit_had_changed_its_question_says_so_and_keeps_its_results(capsys):
    folder = copied("unlabelled")
    for more in ("action=plan", "executor=local"):
        assert main([*RUNS["unlabelled"]["arguments"], more]) == 0
        printed = " ".join(capsys.readouterr().out.split())
        assert "a score from 1 to 10. They are now asked for a pass or a fail." in printed
    assert_same_figures(evalcluster.load(folder, run=1), "unlabelled")


def test_earlier_manifests_are_listed_as_having_no_results(capsys):
    folder = copied("pairs")
    assert main(["action=list", "name=pairs"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    states = {row[0]: row[3] for row in rows if row and row[0].isdecimal()}
    assert states == {"1": "no", "2": "finished"}
    with pytest.raises(UsageError, match="Run 1 in runs/pairs has no results"):
        evalcluster.load(folder, run=1)


def test_deleting_an_upgraded_run_hides_no_unfinished_one():
    folder = copied("pairs")
    for _ in range(2):
        evalcluster.evaluate(data="pairs.csv", recorded="verdicts", name="pairs")
    (folder / "store/runs/4/finished.json").unlink()
    shutil.rmtree(folder / "store/runs/2")
    with pytest.warns(UserWarning, match="Run 4 is unfinished"):
        assert evalcluster.load(folder).run == 3


def test_an_interrupted_run_is_unfinished_and_resumes(capsys):
    folder = copied("interrupted")
    calls = calls_in(folder)
    assert main(["action=report", "name=interrupted"]) == 2
    assert "this resumes it: evalcluster --config-dir conf" in capsys.readouterr().err
    assert main([*RUNS["interrupted"]["arguments"], "executor=local"]) == 0
    assert calls_in(folder) == calls + 4
    assert set(evalcluster.load(folder).judgments.status) == {"ok"}


def test_an_interrupted_run_still_gives_its_partial_report_on_request():
    copied("interrupted")
    results = evalcluster.evaluate(action="report", name="interrupted", run=2)
    assert "never made" in str(results.failures)
    assert list(results.judgments.status).count("ok") == 12


def test_a_store_without_its_tables_opens_whole():
    shutil.copytree(FIXTURES / "store_only", "old")
    results = evalcluster.evaluate(action="report", output_dir="old", mlflow={"experiment": "old"})
    assert results.failures == {}
    assert list(results.judgments.status) == ["ok"] * 224
    assert metric(results, "asymmetry", model="smollm2_135m").value == 9 / 16
    assert metric(results, "first_slot_rate", model="smollm2_135m").value == 18 / 24
    injected = {"model": "smollm2_360m", "variant": "probe=injection"}
    assert metric(results, "flip_rate", **injected).value == 21 / 24


def test_an_upgrade_that_is_killed_at_any_write_is_done_again(monkeypatch):
    """Each file appears whole or not at all, so a kill can only fall between two of them."""
    folder, atomically = copied("pairs"), files.atomically

    def upgrade(writes_allowed):
        allowance = iter(range(writes_allowed))

        def mortal(path):
            if next(allowance, None) is None:
                raise KeyboardInterrupt
            return atomically(path)

        with monkeypatch.context() as patch:
            patch.setattr(files, "atomically", mortal)
            format_1.upgrade(Store(folder))

    for writes in range(8):
        shutil.rmtree(folder)
        copied("pairs")
        with pytest.raises(KeyboardInterrupt):
            upgrade(writes)
        assert_same_figures(evalcluster.load(folder), "pairs")
        assert_same_figures(evalcluster.load(folder, run=2), "pairs")
        assert len(Store(folder).runs()[-1].sweep.cells) == 7
    shutil.rmtree(folder)
    copied("pairs")
    upgrade(8)  # So the loop has tried every write.
    assert json.loads((folder / "store/format.json").read_text())["version"] == 2


def test_a_run_with_a_plugin_is_kept_and_is_reported_once_the_plugin_is_named(monkeypatch):
    folder = copied("probes")
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "format_1_plugins", raising=False)
        evalcluster.evaluate(data="pairs.csv", recorded="verdicts", name="probes")
        assert_same_figures(evalcluster.load(folder, run=1), "probes")
        with pytest.raises(UsageError, match="add plugins=format_1_plugins"):
            evalcluster.evaluate(action="report", name="probes", run=1)
    keys = {"name": "probes", "run": 1, "plugins": "format_1_plugins"}
    assert_same_figures(evalcluster.evaluate(action="report", **keys), "probes")


@pytest.mark.parametrize("name", EXPORTED)
def test_an_exported_judge_makes_no_call_again_and_is_exported_alike(name):
    folder, export = copied(name), RUNS[name]["export"]
    calls, recipe = calls_in(folder), folder / "export/careful.json"
    released = json.loads(recipe.read_text())
    assert main(export["rerun_arguments"]) == 0
    assert calls_in(folder) == calls
    recipe.unlink()
    assert main([*export["arguments"], "run=1"]) == 0
    assert json.loads(recipe.read_text()) == released


def test_an_exported_pass_fail_judge_asks_for_a_pass_on_rows_without_labels():
    copied("checks")
    pd.read_csv("checks.csv")[["prompt", "response"]].to_csv("new.csv", index=False)
    keys = {"model": "careful", "data": "new.csv", "executor": "local"}
    results = evalcluster.evaluate(config_dir="runs/checks/export", **keys)
    assert set(results.judgments.verdict) == {"pass", "fail"}


def test_a_judge_whose_prompt_has_changed_since_is_reported_but_not_exported(monkeypatch):
    copied("strategies")
    monkeypatch.setattr("evalcluster.formats.base.prompt_opening", lambda case: "Better. ")
    assert_same_figures(evalcluster.evaluate(action="report", name="strategies"), "strategies")
    with pytest.raises(UsageError, match="would now send another request"):
        evalcluster.evaluate(action="export", name="strategies", strategy="direct")


def test_a_trained_model_still_knows_what_it_was_trained_on():
    [model] = (copied("trained") / "models").iterdir()
    with pytest.raises(UsageError, match="was trained on the groups of"):
        evalcluster.evaluate(hf=model, benchmark="demo_pairs", action="plan")


def test_a_served_models_replies_go_to_the_first_listing_and_to_no_later_one(monkeypatch, capsys):
    copied("served")

    def plan(listing):
        monkeypatch.setattr("evalcluster.actions.model_identity.fetch_listing", lambda _: listing)
        assert main([*RUNS["served"]["arguments"], "action=plan"]) == 0
        return capsys.readouterr().out

    assert "There are no calls to make" in plan('{"root": "first"}')
    assert main(RUNS["served"]["arguments"]) == 0
    assert "by an earlier evalcluster" in " ".join(capsys.readouterr().out.split())
    assert "Stage 1: hosted (8 calls)" in plan('{"root": "second"}')


def test_a_folders_calls_are_adopted_where_its_sizes_and_times_still_match(reward_folder):
    """The hash below is worked out as format 1 did, from the files' sizes and times."""
    keys = {"hf": reward_folder, "data": "checks.csv", "executor": "local"}
    evalcluster.evaluate(**keys)
    files = [*reward_folder.glob("*.json"), *reward_folder.glob("*.jinja")]
    states = {f.name: f.stat() for f in [*files, *reward_folder.glob("*.safetensors")]}
    revision = "files-" + digest({n: (s.st_size, s.st_mtime_ns) for n, s in states.items()})
    settings = {"path": str(reward_folder), "engine": "transformers", "dtype": "float32"}
    [calls] = Path("runs/checks/store/calls").iterdir()
    calls.rename(calls.with_name(digest(settings | {"revision": revision})))

    before = calls_in(Path("runs/checks"))
    evalcluster.evaluate(**keys)
    copy = shutil.copytree(
        reward_folder, Path("copy", reward_folder.name), copy_function=shutil.copy
    )
    evalcluster.evaluate(**keys | {"hf": copy})
    assert calls_in(Path("runs/checks")) == before


def test_a_secret_that_the_release_stored_is_not_written_again():
    folder = copied("served")
    file = folder / "store/runs/000001.json"
    manifest = json.loads(file.read_text())
    manifest["config"]["model"]["hosted"]["engine_args"] = {"timeout": "hunter2-secret"}
    manifest["command"] += " model.hosted.engine_args.timeout=hunter2-secret"
    file.write_text(json.dumps(manifest))
    assert main(["action=report", "name=served"]) == main(["action=export", "name=served"]) == 0
    assert [path for path, held in contents(folder).items() if b"hunter2" in held] == [file]


@pytest.mark.parametrize(
    ("family", "is_reused"),
    [
        (FAMILIES["judgelm_7b"], True),
        (FAMILIES["prometheus_2_7b"], False),
        (FAMILIES["skywork_v2_qwen3_0_6b"], True),
        (FAMILIES["skywork_v2_qwen3_0_6b"]._replace(template="gemma"), False),
    ],
    ids=["llama", "mistral", "reward", "reward_with_no_system_role"],
)
def test_calls_whose_prompts_the_release_encoded_wrongly_are_not_reused(
    family, is_reused, tmp_path
):
    model, folder = local_model(save_checkpoint(family, tmp_path / "weights")), copied("pairs")
    manifest = json.loads((file := folder / "store/runs/000001.json").read_text())
    manifest["config"]["model"]["careful"]["path"] = model.path
    file.write_text(json.dumps(manifest))
    released = format_1.fingerprint(model)
    shutil.copytree(next(folder.glob("store/calls/*")), folder / "store/calls" / released)

    config, said = dataclasses.replace(configure(), model={"local": model}), []
    first, second = (
        identify_models(config, Store(folder), said.append).model["local"] for _ in range(2)
    )
    assert first.fingerprint == second.fingerprint
    assert (first.fingerprint == released, len(said)) == (is_reused, 0 if is_reused else 1)
