import dataclasses

import pytest

from evalcluster.calls import Reply, Status
from evalcluster.execution.completion import known_complete_cells
from evalcluster.store.store import Store
from tests.scripted import Polite, Sums
from tests.support import pairs, sums
from tests.workspace import scripted


@pytest.fixture(autouse=True)
def small_cells_have_keys(monkeypatch):
    monkeypatch.setattr("evalcluster.execution.completion.FEWEST_ITEMS", 1)


def passed_over(workspace, *models, **keys):
    cells = known_complete_cells(workspace.sweep(*models, **keys), Store(workspace.folder))
    return {cell.key.model for cell in cells}


def test_a_finished_cell_is_passed_over_in_any_later_sweep(workspace):
    assert passed_over(workspace) == set()
    workspace.run()
    workspace.run(["second"])
    assert passed_over(workspace, ["judge", "second", "third"]) == {"judge", "second"}


@pytest.mark.parametrize(
    "change",
    [
        {"limit": 39},
        {"strategy": "reason"},
        {"model.judge.max_length": 4000},
        {"model.judge.revision": "v2"},
        {"mode": {"pairwise": {"both_orders": False}}},
        *({"benchmark": pairs(size=40, reworded=n)} for n in range(0, 40, 8)),
    ],
)
def test_whatever_could_need_a_call_breaks_the_key(workspace, change):
    keys = {"benchmark": pairs(size=40)}
    workspace.run(**keys)
    assert passed_over(workspace, **keys) == {"judge"}
    assert passed_over(workspace, **keys | change) == set()


def test_new_wording_in_a_benchmarks_class_breaks_it(workspace, monkeypatch):
    workspace.run(benchmark=sums())
    assert passed_over(workspace, benchmark=sums()) == {"judge"}
    monkeypatch.setattr(Sums, "answer_hint", "Use digits.")
    assert passed_over(workspace, benchmark=sums()) == set()


def test_a_change_to_evalcluster_itself_breaks_it(workspace, monkeypatch):
    workspace.run()
    monkeypatch.setattr("evalcluster.execution.completion._own_code", lambda: "other code")
    assert passed_over(workspace) == set()


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"keys": [], "parts": []}'])
def test_damaged_keys_are_made_again(workspace, text):
    workspace.run()
    (workspace.folder / "store/complete_cells.json").write_text(text)
    assert passed_over(workspace) == set()
    workspace.run()
    assert passed_over(workspace) == {"judge"}


def test_a_plugins_prompts_are_always_replayed(workspace):
    workspace.run(format=Polite)
    assert passed_over(workspace, format=Polite) == set()


def test_a_cell_with_a_call_to_retry_is_not_finished(workspace):
    def fails_once(request):
        failing = "<5>" in request.messages[-1].content
        return dataclasses.replace(scripted(request), status=Status.ERROR if failing else Status.OK)

    workspace.run(reply=fails_once)
    assert passed_over(workspace) == set()
    workspace.run(
        reply=lambda request: Reply(status=Status.TOO_LONG, window=9000),
        **{"model.judge.max_length": 99},
    )
    assert passed_over(workspace, **{"model.judge.max_length": 99}) == {"judge"}


def test_a_lost_file_of_calls_voids_every_key(workspace):
    workspace.run()
    next(workspace.folder.glob("store/calls/*/*.parquet")).unlink()
    assert passed_over(workspace) == set()
