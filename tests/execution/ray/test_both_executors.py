"""The two executors make the same calls, so either can finish what the other began."""

import pytest
from pandas.testing import assert_frame_equal

from tests.support import metric, pairs, sums


def without_times(results):
    """Return the metrics and judgments, except the times that a real server took."""
    metrics = results.metrics[~results.metrics.metric.str.contains("second")]
    return metrics.reset_index(drop=True), results.judgments.drop(columns="seconds")


def test_a_sweep_gives_equal_results_wherever_it_is_begun_and_finished(lab, server, monkeypatch):
    monkeypatch.setattr("evalcluster.disk_list.BYTES_IN_MEMORY", 0)  # No worker has that file.
    monkeypatch.setattr("evalcluster.disk_list.BYTES_WRITTEN_AT_ONCE", 0)
    served = {"engine": "openai", "base_url": server.url}

    def run(output_dir, executor, **keys):
        results = lab.run(
            {"judge": {}, "served": served},
            benchmark=pairs() | sums(),
            oracle="grader",
            output_dir=output_dir,
            executor=executor,
            **{"model.grader": lab.model("grader")},
            **keys,
        )
        calls = [(name, call["prompt"]) for name in ("judge", "grader") for call in lab.calls(name)]
        calls += [("served", request["messages"][-1]["content"]) for request in server.requests]
        server.requests.clear()
        return results, calls

    whole, all_calls = run("whole", "local")
    assert {name for name, _ in all_calls} == {"judge", "grader", "served"}
    assert metric(whole, "generation_accuracy", model="judge").value == pytest.approx(2 / 3)
    for first, second in (("local", "ray"), ("ray", "local")):
        # Between them, the two orders make every call of the sweep on Ray.
        _, early = run(first, first, limit=6)
        finished, late = run(first, second)
        assert 0 < len(early) < len(all_calls)
        assert sorted(early + late) == sorted(all_calls)
        for ours, theirs in zip(without_times(finished), without_times(whole), strict=True):
            assert_frame_equal(ours, theirs)


def test_an_engine_that_declares_no_use_for_a_gpu_is_given_none(lab):
    """Each model waits until the next has had a call, while one of them holds every GPU."""
    models = {
        "api": {"engine": "tests.scripted.ScriptedApi", "replicas": None},
        "undeclared": {"tensor_parallel": 4},
    }
    lab.plant("api", after=str(lab.folder / "undeclared"))
    lab.plant("undeclared", after=str(lab.folder / "api"))
    assert lab.run(models, cluster={"timeout": 120}).failures == {}
    assert {call["CUDA_VISIBLE_DEVICES"] for call in lab.calls("api")} == {""}
    [devices] = {call["CUDA_VISIBLE_DEVICES"] for call in lab.calls("undeclared")}
    assert len(devices.split(",")) == 4
