"""These tests cover where the raters' notes are read from."""

import csv

import evalcluster
from evalcluster.benchmarks.table.rater_notes import notes_of, without_notes
from tests.improve.support import write_rows


def test_the_notes_of_all_an_items_raters_are_read_only_for_a_writer(workspace):
    row = {"id": 1, "prompt": "Task", "response": "Reply", "label": "pass"}
    data = workspace.table([row | {"rater": r, "Notes": f"By {r}."} for r in ("ann", "bo")])
    [plain], [noted] = workspace.items(data=data), workspace.items(data=data, writer="smollm2_360m")
    assert (notes_of(plain), notes_of(noted)) == ([], ["By ann.", "By bo."])
    assert without_notes(noted) == plain


def test_a_criterion_has_its_own_notes_before_the_shared_ones(workspace):
    row = {
        "prompt": "Task",
        "response": "Reply",
        "kind": "pass",
        "notes": "Any.",
        "kind_notes": "Own.",
    }
    keys = {"data": workspace.table([row]), "criteria": "kind", "writer": "smollm2_360m"}
    assert [notes_of(item) for item in workspace.items(**keys)] == [["Own."]]
    assert [notes_of(item) for item in workspace.items(**keys, notes="notes")] == [["Any."]]


def test_a_sheets_note_says_if_its_rater_saw_the_pair_swapped(workspace, monkeypatch):
    monkeypatch.chdir(workspace.folder)
    pair = {"response_a": "Good", "response_b": "Bad"}
    data = write_rows("logs.csv", [{"id": n, "prompt": f"Task {n}", **pair} for n in range(12)])
    sheet = evalcluster.evaluate(action="label", data=data, budget=12)
    with sheet.open(newline="", encoding="utf-8-sig") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    write_rows(sheet, [row | {"label": "left", "notes": "Left wins."} for row in rows.values()])
    items = workspace.items(data=data, labels_from=str(sheet), writer="smollm2_360m")
    swapped = {item.id for item in items if "saw Response B first" in notes_of(item)[0]}
    assert set() < swapped == {id for id, row in rows.items() if row["response_a"] == "Bad"}
