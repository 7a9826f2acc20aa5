import shutil
import socket

import pytest
from mlflow import MlflowClient
from mlflow.entities import Param

import evalcluster
from evalcluster.reporting.mlflow.names import flat_values, safe_name
from tests.support import graded, metric, pairs, start_cli, sums


def by_name(runs):
    return {run.info.run_name: run for run in runs}


def test_a_sweep_is_a_parent_with_a_child_for_each_cell_and_a_rerun_adds_nothing(lab):
    models = {"one": {"replicas": 1}, "two": {"replicas": 1, "temperature": 0.5}}
    results = lab.run(models, benchmark=pairs() | sums(), name="study")
    runs = by_name(lab.mlflow_runs())
    parent = runs.pop("study")
    assert len(runs) == 4
    assert {run.data.tags["mlflow.parentRunId"] for run in runs.values()} == {parent.info.run_id}
    assert {run.info.status for run in (parent, *runs.values())} == {"FINISHED"}

    child = runs["two/pairs/pairwise"]
    expected = {"model": "two", "benchmark": "pairs", "mode": "pairwise", "temperature": "0.5"}
    assert expected.items() <= child.data.params.items()
    accuracy = metric(results, "accuracy", model="two")
    assert {
        "accuracy": accuracy.value,
        "interval/accuracy/low": accuracy.low,
        "slice/subset/odd/accuracy": 1,
        "progress/calls": 24,
        "progress/prompt_tokens": 240,
    }.items() <= child.data.metrics.items()
    client = MlflowClient(lab.mlflow["uri"])
    artifacts = {file.path for file in client.list_artifacts(parent.info.run_id)}
    tables = {f"{name}.parquet" for name in ("decisions", "checks", "metrics", "comparisons")}
    assert artifacts == {*tables, "config.yaml", "report.html", "report_figures"}
    figures = client.list_artifacts(parent.info.run_id, "report_figures")
    assert "report_figures/01-pairs-ranking.svg" in {file.path for file in figures}
    assert parent.data.metrics["pairs/pairwise/slice/judges/one/two/judge_agreement"] == 1

    lab.run(models, benchmark=pairs() | sums(), name="study")
    evalcluster.evaluate(action="report", output_dir=lab.output_dir)
    assert len(lab.mlflow_runs()) == 5
    assert len(client.get_metric_history(child.info.run_id, "accuracy")) == 1

    lab.run(models, benchmark=pairs() | sums(), name="study", unparsed="drop")
    assert len(lab.mlflow_runs()) == 10


def test_a_failed_cell_is_the_same_run_once_it_is_fixed(lab):
    lab.plant(loading="raise")
    lab.run({"judge": {"replicas": 1}})
    failed = by_name(lab.mlflow_runs())["judge/pairs/pairwise"]
    assert failed.info.status == "FAILED"
    assert "The reason is in the report" in failed.data.tags["failure"]
    evalcluster.evaluate(
        action="report", output_dir=lab.output_dir, mlflow=lab.mlflow | {"texts": True}
    )
    failed = by_name(lab.mlflow_runs())["judge/pairs/pairwise"]
    assert "no such weights" in failed.data.tags["failure"]

    lab.plant()
    lab.run({"judge": {"batch_size": 2}})
    mended = by_name(lab.mlflow_runs())["judge/pairs/pairwise"]
    assert (mended.info.run_id, mended.info.status) == (failed.info.run_id, "FINISHED")
    assert (mended.data.metrics["coverage"], "failure" in mended.data.tags) == (1, False)


def test_awkward_names_long_values_and_many_params_are_logged_and_stay_distinct(lab):
    subsets = ["C++", "C##", "..", "a/b", "a_b", "", "한국어", "x" * 300, "x" * 301]
    arguments = {f"arg{n}": n for n in range(150)} | {"stop": "rubric " * 1000}
    model = {"replicas": 1, "engine_args": arguments}
    lab.run({"judge": model}, benchmark=pairs(subsets=subsets) | graded(rubric="rubric " * 1000))
    runs = by_name(lab.mlflow_runs())
    child, rated = runs["judge/pairs/pairwise"], runs["judge/graded/pointwise"]
    assert child.info.status == "FINISHED"
    for subset in subsets:
        assert safe_name("slice", "subset", subset, "accuracy") in child.data.metrics
    assert len({safe_name("slice", "subset", name, "accuracy") for name in subsets}) == 9
    assert child.data.params["engine_args.arg149"] == "149"
    assert child.data.params["engine_args.stop"].startswith("rubric rubric")
    assert rated.data.tags["benchmark_settings.rubric"].startswith("rubric rubric")


def test_mlflows_own_variable_names_the_experiment(lab, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", lab.mlflow["experiment"])
    lab.run(mlflow={"uri": lab.mlflow["uri"]})
    assert len(lab.mlflow_runs()) == 2


def test_a_failed_upload_does_not_leave_the_parent_running(lab, monkeypatch, capsys):
    def refuse(*_):
        raise OSError("The artifact store is full.")

    monkeypatch.setattr(MlflowClient, "log_artifact", refuse)
    lab.run()
    assert {run.info.status for run in lab.mlflow_runs()} == {"FINISHED"}
    assert "The artifact store is full." in " ".join(capsys.readouterr().out.split())


def test_long_values_that_differ_only_at_the_end_stay_distinct():
    first, second = flat_values({"a": "x" * 7000 + "1", "b": "x" * 7000 + "2"}).values()
    assert first != second
    assert len(Param("a", first).value) <= 6000


@pytest.mark.long
def test_four_runs_can_open_one_new_sqlite_store(lab):
    lab.run({"judge": {"replicas": 1}})
    lab.mlflow["uri"] = f"sqlite:///{lab.folder}/new.db"
    copies = [shutil.copytree(lab.output_dir, lab.folder / f"copy{n}") for n in range(4)]
    processes = [
        start_cli(*lab.arguments(output_dir=copy, name=copy.name), cwd=lab.folder)
        for copy in copies
    ]
    for process in processes:
        assert "MLflow" not in process.communicate(timeout=300)[0]
    assert [run.info.status for run in lab.mlflow_runs()] == ["FINISHED"] * 8


@pytest.fixture
def dead_server():
    """Yield the address of a port that this test holds, and that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_a_dead_server_loses_nothing_and_secrets_are_written_nowhere(
    lab, dead_server, capsys, monkeypatch
):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    lab.plant(**{"raise": [1], "message": "cannot reach https://me:hunter2@example.org"})
    model = {"judge": {"replicas": 1, "engine_args": {"hf_token": "hunter2"}}}
    results = lab.run(model, mlflow=lab.mlflow | {"uri": f"http://me:hunter2@{dead_server}"})
    assert metric(results, "accuracy").n == 23
    printed = capsys.readouterr().out
    assert "action=report" in printed

    uri = lab.mlflow["uri"]
    caught_up = evalcluster.evaluate(
        action="report", output_dir=lab.output_dir, mlflow={"uri": uri}
    )
    assert caught_up.metrics.equals(results.metrics)
    assert [run.info.status for run in lab.mlflow_runs()] == ["FINISHED"] * 2

    assert "hunter2" not in printed + str(lab.mlflow_runs()) + caught_up.judgments.to_csv()
    files = [file for file in lab.output_dir.rglob("*") if file.is_file()]
    assert [file.name for file in files if b"hunter2" in file.read_bytes()] == []
