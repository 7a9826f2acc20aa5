"""`action=train` from end to end, on Ray Train."""

import dataclasses
import json

import psutil
import pytest
from mlflow import MlflowClient

import evalcluster
from evalcluster.config.settings import ClusterSettings
from evalcluster.execution.ray.cluster import RayCluster
from evalcluster.models.training_record import read_training_record
from evalcluster.training.folder import TrainedModelFolder
from tests.support import metric
from tests.training.support import cities, fit_here, job_for, pair_rows


@pytest.fixture
def lab(ray_lab):
    return ray_lab


def keys_for(lab, workspace, base, rows, **train):
    return {
        "action": "train",
        "model": {"base": {"path": str(base), "replicas": 1, "max_tokens": 4}},
        "data": workspace.table(rows),
        "train": {"batch_size": 4, "learning_rate": 5e-3} | train,
        "output_dir": lab.output_dir,
        "mlflow": lab.mlflow,
    }


def losses_in_mlflow(lab):
    [run] = [run for run in lab.mlflow_runs() if run.info.run_name.endswith("/training")]
    history = MlflowClient(lab.mlflow["uri"]).get_metric_history(run.info.run_id, "loss")
    return run.info.status, sorted((point.step, point.value) for point in history)


def test_an_arm_is_trained_once_and_set_beside_its_base(lab, workspace, tiny_folder, capfd):
    keys = keys_for(lab, workspace, tiny_folder, cities(24), recipe="both", examples=80)
    results = evalcluster.evaluate(**keys)
    assert results.failures == {}
    [folder] = (lab.output_dir / "models").iterdir()
    losses = json.loads((folder / "training.json").read_text())["losses"]
    assert losses[-1] < losses[0]
    assert losses_in_mlflow(lab) == ("FINISHED", list(enumerate(losses, 1)))

    before, after = (results.judgments.query(f"model == '{m}'") for m in ("base", "base_both"))
    assert list(before.id) == list(after.id)
    assert len(after) == 12
    assert (after.label_mass > before.label_mass.max()).all()
    for name in ("generation_accuracy", "evaluation_accuracy", "over_acceptance"):
        own, base = (metric(results, name, model=m).value for m in ("base_both", "base"))
        assert metric(results, f"{name}_change").value == pytest.approx(own - base)
    assert "What tuning changed" in (lab.output_dir / "report.html").read_text()

    capfd.readouterr()
    evalcluster.evaluate(**keys | {"action": "plan"})
    said = " ".join(capfd.readouterr().out.split())
    assert "base_both: trained already" in said
    assert "There are no calls to make" in said

    lab.mlflow["experiment"] += " again"
    again = evalcluster.evaluate(action="report", output_dir=lab.output_dir, mlflow=lab.mlflow)
    assert again.metrics.equals(results.metrics)
    assert losses_in_mlflow(lab) == ("FINISHED", list(enumerate(losses, 1)))


@pytest.mark.long
def test_two_workers_lose_one_and_learn_what_one_process_does(lab, workspace, tiny_folder):
    from evalcluster.execution.ray.training import run_training

    train = {"examples": 96, "batch_size": 4, "learning_rate": 5e-3, "checkpoint_seconds": 0}
    job = job_for(workspace, tiny_folder, pair_rows(24), recipe="classification_head", **train)
    shared = dataclasses.replace(job, model=dataclasses.replace(job.model, replicas=2))
    folder, said = TrainedModelFolder(lab.output_dir, job.record), []

    def kill_one(step):
        if step.number == 4 and len(said) == 2:
            family = psutil.Process().children(recursive=True)
            [_, second] = [p for p in family if p.name().startswith("ray::RayTrainW")]
            second.kill()

    run_training(shared, folder, RayCluster(ClusterSettings(), print), said.append, kill_one)
    assert said[-1].startswith("loading on 2 replicas of 1 GPU, to go on from step")
    alone = [step.loss for step in fit_here(job, workspace.folder / "alone")[1]]
    assert read_training_record(folder.path).losses == pytest.approx(alone, abs=1e-3)
    assert lab.run({"judge": {"tensor_parallel": 4}}, cluster={"timeout": 60}).failures == {}


def test_a_model_that_cannot_be_trained_fails_its_own_cells(lab, workspace, tiny_folder):
    keys = keys_for(lab, workspace, tiny_folder, pair_rows(8), recipe="generation_head")
    keys["model"]["base"]["max_length"] = 16
    results = evalcluster.evaluate(**keys)
    [(cell, why)] = results.failures.items()
    assert cell == "base_generation_head/table/pairwise"
    assert why.endswith("There is no labelled pair to train it on within 16 tokens.")
