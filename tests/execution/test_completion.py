import dataclasses

import pytest

from evalcluster.calls import Reply, Status
from evalcluster.execution.completion import known_complete_cells
from evalcluster.store.store import Store
from tests.desk import scripted
from tests.scripted import Polite, Sums
from tests.support import pairs, sums


@pytest.fixture(autouse=True)
def small_cells_have_keys(monkeypatch):
    monkeypatch.setattr("evalcluster.execution.completion.FEWEST_ITEMS", 1)


def passed_over(desk, *models, **keys):
    cells = known_complete_cells(desk.sweep(*models, **keys), Store(desk.folder))
    return {cell.key.model for cell in cells}


def test_a_finished_cell_is_passed_over_in_any_later_sweep(desk):
    assert passed_over(desk) == set()
    desk.run()
    desk.run(["second"])
    assert passed_over(desk, ["judge", "second", "third"]) == {"judge", "second"}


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
def test_whatever_could_need_a_call_breaks_the_key(desk, change):
    keys = {"benchmark": pairs(size=40)}
    desk.run(**keys)
    assert passed_over(desk, **keys) == {"judge"}
    assert passed_over(desk, **keys | change) == set()


def test_new_wording_in_a_benchmarks_class_breaks_it(desk, monkeypatch):
    desk.run(benchmark=sums())
    assert passed_over(desk, benchmark=sums()) == {"judge"}
    monkeypatch.setattr(Sums, "answer_hint", "Use digits.")
    assert passed_over(desk, benchmark=sums()) == set()


def test_a_change_to_evalcluster_itself_breaks_it(desk, monkeypatch):
    desk.run()
    monkeypatch.setattr("evalcluster.execution.completion._own_code", lambda: "other code")
    assert passed_over(desk) == set()


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"keys": [], "parts": []}'])
def test_damaged_keys_are_made_again(desk, text):
    desk.run()
    (desk.folder / "store/complete_cells.json").write_text(text)
    assert passed_over(desk) == set()
    desk.run()
    assert passed_over(desk) == {"judge"}


def test_a_plugins_prompts_are_always_replayed(desk):
    desk.run(format=Polite)
    assert passed_over(desk, format=Polite) == set()


def test_a_cell_with_a_call_to_retry_is_not_finished(desk):
    def fails_once(request):
        failing = "<5>" in request.messages[-1].content
        return dataclasses.replace(scripted(request), status=Status.ERROR if failing else Status.OK)

    desk.run(reply=fails_once)
    assert passed_over(desk) == set()
    desk.run(
        reply=lambda request: Reply(status=Status.TOO_LONG, window=9000),
        **{"model.judge.max_length": 99},
    )
    assert passed_over(desk, **{"model.judge.max_length": 99}) == {"judge"}


def test_a_lost_file_of_calls_voids_every_key(desk):
    desk.run()
    next(desk.folder.glob("store/calls/*/*.parquet")).unlink()
    assert passed_over(desk) == set()
