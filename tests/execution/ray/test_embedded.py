"""These tests run whole commands, each with its own embedded Ray."""

import os
import shutil
import signal
import time

import psutil
import pytest
from pandas.testing import assert_frame_equal

import evalcluster
from tests.support import pairs, require, run_cli, start_cli


def test_an_interrupted_run_resumes_without_repeating_a_committed_call(lab):
    keys = {"benchmark": pairs(size=40), "cluster": {"cpus": 2}}
    lab.plant(hang=[0])
    process = start_cli(*lab.arguments(**keys), cwd=lab.folder)
    # One row never returns, so these were committed while the pool was still running.
    while len(lab.committed()) < 40:
        assert process.poll() is None, process.communicate()
        time.sleep(0.2)
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert "Another run is writing" in run_cli(*lab.arguments(**keys), cwd=lab.folder).stderr
    assert any("progress/calls" in run.data.metrics for run in lab.mlflow_runs())
    process.send_signal(signal.SIGTERM)  # The command treats this signal as Ctrl-C.
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == 130
    assert stderr.strip() == "The command was interrupted. The same command resumes."
    _, alive = psutil.wait_procs(descendants, timeout=20)
    assert [p for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []
    assert {run.info.status for run in lab.mlflow_runs()} == {"KILLED"}
    with pytest.raises(evalcluster.UsageError, match="has no results"):
        evalcluster.load(lab.output_dir)

    saved = len(lab.committed())
    lab.plant()
    lab.calls()
    resumed = lab.run({"judge": {"replicas": 3}}, **keys)
    assert len(lab.calls()) == 80 - saved
    assert len({call["key"] for call in lab.committed()}) == len(lab.committed()) == 80
    assert [run.info.status for run in lab.mlflow_runs()] == ["FINISHED"] * 2
    assert_frame_equal(resumed.metrics, lab.run(**keys, output_dir="undisturbed").metrics)


@pytest.mark.long
def test_allotted_cpus_and_a_long_temporary_path_are_respected(lab):
    require(shutil.which("taskset"), "taskset is not installed")
    temporary = lab.folder / ("long" * 30)
    temporary.mkdir()
    done = run_cli(
        *lab.arguments(cluster={"gpus": 0}),
        cwd=lab.folder,
        prefix=["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))],
        env=os.environ | {"TMPDIR": str(temporary)},
    )
    assert done.returncode == 0, done.stderr
    assert {(c["OMP_NUM_THREADS"], c["CUDA_VISIBLE_DEVICES"]) for c in lab.calls()} == {("1", "")}


def test_an_address_joins_a_running_cluster(lab):
    import ray

    address = ray.get_runtime_context().gcs_address
    env = os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    arguments = lab.arguments({"judge": {"tensor_parallel": 4}}, cluster={"address": address})
    done = run_cli(*arguments, cwd=lab.folder.parents[0], env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(lab.calls()) == 24
