"""These tests cover the second process, in which the command line logs to MLflow."""

import os
import socket
import time

import psutil
import pytest
from mlflow import MlflowClient

from tests.server import completion
from tests.support import run_cli, start_cli

LABELS = "prompt,response_a,response_b,label,judge\n" + "".join(
    f"Question {n},Yes,No,{'AB'[n % 2]},[[A]]\n" for n in range(8)
)
RECORDED = ("data=labels.csv", "recorded=judge")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "labels.csv").write_text(LABELS)
    return tmp_path


def wait_for(look):
    deadline = time.monotonic() + 120
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def mlflow_process(command):
    def look():
        children = psutil.Process(command.pid).children()
        return [child for child in children if "mlflow.workers" in " ".join(child.cmdline())]

    return wait_for(look)[0]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_command_logs_to_a_new_store_without_importing_mlflow_itself(folder):
    done = run_cli(
        *RECORDED, "verbose=true", cwd=folder, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    log = (folder / "runs/labels/evalcluster.log").read_text()
    imported = {line.rpartition("|")[2].strip() for line in (done.stderr + log).splitlines()}
    assert "pyarrow" in imported
    assert not imported & {"mlflow", "ray", "torch", "transformers", "openai"}
    assert "Creating initial MLflow database tables" in log

    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    experiment = client.get_experiment_by_name("evalcluster").experiment_id
    assert f"#/experiments/{experiment}/runs" in done.stdout
    runs = {run.info.run_name: run for run in client.search_runs([experiment])}
    assert [run.info.status for run in runs.values()] == ["FINISHED"] * 2
    assert runs["judge/labels/pairwise"].data.metrics["accuracy"] == 0.5
    artifacts = client.list_artifacts(runs["labels"].info.run_id)
    assert "report.html" in {file.path for file in artifacts}


def test_a_mistake_leaves_no_store_and_no_process(folder):
    command = start_cli("data=labels.csv", "recorded=nobody", cwd=folder)
    child = mlflow_process(command)
    command.communicate(timeout=300)
    assert (command.returncode, has_ended(child)) == (2, True)
    assert list(folder.glob("ml*")) == []


def test_the_process_ends_when_its_command_is_killed(folder):
    command = start_cli(*RECORDED, cwd=folder)
    child = mlflow_process(command)
    command.kill()
    command.communicate(timeout=300)
    assert wait_for(lambda: has_ended(child))


def test_a_sweep_outlives_the_process(folder):
    command = start_cli(*RECORDED, cwd=folder)
    mlflow_process(command).kill()
    printed = " ".join(command.communicate(timeout=300)[0].split())
    assert command.returncode == 0
    assert "MLflow is not up to date. The process that logs to MLflow ended" in printed
    assert (folder / "runs/labels/report.html").exists()


def test_a_dead_server_is_reported_and_logged_without_its_password(folder):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        uri = f"http://me:hunter2@127.0.0.1:{held.getsockname()[1]}"
        no_retries = os.environ | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
        done = run_cli(*RECORDED, f"mlflow.uri={uri}", cwd=folder, env=no_retries)
    log = (folder / "runs/labels/evalcluster.log").read_text()
    assert (done.returncode, "action=report" in done.stdout) == (0, True)
    assert "MLflow failed.\nTraceback" in log
    assert "hunter2" not in done.stdout + done.stderr + log


def test_progress_is_logged_while_calls_run_and_a_terminated_sweep_is_marked_killed(
    folder, server, tracking_uri
):
    def answer(body):
        while "Question 7" in str(body["messages"]) and command.poll() is None:
            time.sleep(0.05)
        return completion()

    def calls_logged():
        runs = client.search_runs([experiment])
        return sum(run.data.metrics.get("progress/calls", 0) for run in runs)

    server.answer, client = answer, MlflowClient(tracking_uri)
    experiment = client.create_experiment(folder.name)
    judge = (f"api=served@{server.url}", "model.served.batch_size=1")
    tracking = (f"mlflow.uri={tracking_uri}", f"mlflow.experiment={folder.name}")
    command = start_cli("data=labels.csv", *judge, *tracking, cwd=folder)
    try:
        assert 0 < wait_for(calls_logged) < 16
        mlflow_process(command).terminate()  # A scheduler signals every process of a job.
    finally:
        command.terminate()
        command.communicate(timeout=300)
    assert command.returncode == 130
    assert [run.info.status for run in client.search_runs([experiment])] == ["KILLED"] * 2
