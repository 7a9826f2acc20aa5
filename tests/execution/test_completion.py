import dataclasses

import pytest

from evalcluster.calls import Reply, Status
from evalcluster.execution.completion import known_complete_cells, note_complete_cells
from evalcluster.store.store import Store
from tests.desk import scripted
from tests.scripted import Polite, Sums
from tests.support import pairs, sums


@pytest.fixture(autouse=True)
def small_cells_have_seals(monkeypatch):
    monkeypatch.setattr("evalcluster.execution.completion.FEWEST_ITEMS", 1)


def run(desk, *models, reply=None, **keys):
    desk.run(*models, reply=reply, **keys)
    complete = {outcome.cell.name for outcome in desk.outcome.cells if outcome.complete}
    sweep = desk.sweep(*models, **keys)
    note_complete_cells(sweep, Store(desk.folder), {c for c in sweep.cells if c.name in complete})


def passed_over(desk, *models, **keys):
    cells = known_complete_cells(desk.sweep(*models, **keys), Store(desk.folder))
    return {cell.judge.model.name for cell in cells}


def test_a_finished_cell_is_passed_over_in_any_later_sweep(desk):
    assert passed_over(desk) == set()
    run(desk)
    run(desk, ["second"])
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
def test_whatever_could_need_a_call_breaks_the_seal(desk, change):
    keys = {"benchmark": pairs(size=40)}
    run(desk, **keys)
    assert passed_over(desk, **keys) == {"judge"}
    assert passed_over(desk, **keys | change) == set()


def test_new_wording_in_a_benchmarks_class_breaks_it(desk, monkeypatch):
    run(desk, benchmark=sums())
    assert passed_over(desk, benchmark=sums()) == {"judge"}
    monkeypatch.setattr(Sums, "answer_hint", "Use digits.")
    assert passed_over(desk, benchmark=sums()) == set()


def test_a_change_to_evalcluster_itself_breaks_it(desk, monkeypatch):
    run(desk)
    monkeypatch.setattr("evalcluster.execution.completion._own_code", lambda: "other code")
    assert passed_over(desk) == set()


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"seals": [], "parts": []}'])
def test_damaged_seals_are_made_again(desk, text):
    run(desk)
    (desk.folder / "store/seals.json").write_text(text)
    assert passed_over(desk) == set()
    run(desk)
    assert passed_over(desk) == {"judge"}


def test_a_plugins_prompts_are_always_replayed(desk):
    run(desk, format=Polite)
    assert passed_over(desk, format=Polite) == set()


def test_a_cell_with_a_call_to_retry_is_not_finished(desk):
    def fails_once(request):
        failing = "<5>" in request.messages[-1].content
        return dataclasses.replace(scripted(request), status=Status.ERROR if failing else Status.OK)

    run(desk, reply=fails_once)
    assert passed_over(desk) == set()
    run(
        desk,
        reply=lambda request: Reply(status=Status.TOO_LONG, window=9000),
        **{"model.judge.max_length": 99},
    )
    assert passed_over(desk, **{"model.judge.max_length": 99}) == {"judge"}


def test_a_lost_file_of_calls_voids_every_seal(desk):
    run(desk)
    next(desk.folder.glob("store/calls/*/*.parquet")).unlink()
    assert passed_over(desk) == set()
