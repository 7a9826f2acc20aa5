"""These tests read labels back as people save them."""

from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from evalcluster import UsageError


def chances(items):
    return Counter(item.draw_chance for item in items.values())


@pytest.mark.parametrize("make", ["logs", "pairs"])
@pytest.mark.parametrize("keep", [None, ("label", "id")])
def test_a_moved_reordered_and_half_filled_sheet_is_read(labelling, make, keep):
    getattr(labelling, make)(80)
    rows = labelling.draw(40)
    if make == "pairs":
        assert 10 < sum("Bad" in row["response_a"] for row in rows) < 30
    done = labelling.filled(rows, keep, words="AB")
    done = [row | {"label": ""} if n % 2 else row for n, row in enumerate(done)]
    done = [{k.upper(): v for k, v in row.items()} | {"Notes": "x"} for row in reversed(done)]
    items = labelling.read(labelling.write("elsewhere/done.csv", done, delimiter=";"))
    assert (labelling.right(items), chances(items), labelling.notes) == (20, {0.25: 80}, "")


def test_a_workbook_with_a_title_is_found_beside_its_store(labelling):
    labelling.pairs(40)
    done = pd.DataFrame(labelling.filled(labelling.draw(10), ("id", "label")))
    with pd.ExcelWriter("runs/logs/kim.xlsx") as book:
        done.to_excel(book, index=False, startrow=2)
        book.sheets["Sheet1"]["A1"] = "Labels"
    items = labelling.read("runs/logs/*.xlsx", name="another")
    assert (labelling.right(items), chances(items)) == (10, {0.25: 40})


def test_pairs_with_no_record_are_read_by_their_texts_or_refused(labelling):
    labelling.pairs(40)
    rows = labelling.draw(20, name="lost")
    items = labelling.read(labelling.write("whole.csv", labelling.filled(rows)))
    assert (labelling.right(items), chances(items)) == (20, {None: 40})
    assert "cannot be treated as a random sample" in labelling.notes
    for name, words in (("bare.csv", ("left", "right")), ("to_label (1).csv", "AB")):
        with pytest.raises(UsageError, match="whose pairs were shuffled"):
            labelling.read(labelling.write(name, labelling.filled(rows, ("id", "label"), words)))


@pytest.mark.parametrize("other", ["", '{"Bad": 1}', '{"good": 1}'])
def test_the_texts_show_a_pairs_order_even_if_they_are_blank_json_or_alike(labelling, other):
    labelling.logs(
        12, response=None, response_a=lambda n: '{"Good": 1}', response_b=lambda n: other
    )
    rows = labelling.filled(labelling.draw(12, name="lost"))
    assert {row["label"] for row in rows} == {"left", "right"}
    assert labelling.right(labelling.read(labelling.write("done.csv", rows))) == 12


def test_a_plain_file_of_pairs_is_not_taken_for_a_sheet_that_shares_some_ids(labelling):
    rows = labelling.pairs(100)
    sheet = labelling.draw(30)
    plain = labelling.filled(rows[:40], ("id", "label"), "AB")
    items = labelling.read(labelling.write("own.csv", plain))
    assert (labelling.right(items), chances(items)) == (40, {None: 100})
    assert "read in the data's order of each pair" in labelling.notes
    others = [row for row in rows if row["id"] not in {one["id"] for one in sheet}][:15]
    mixed = labelling.filled(sheet + others, ("id", "label"), "AB")
    with pytest.raises(UsageError, match="mixes pairs from the sheet"):
        labelling.read(labelling.write("mixed.csv", mixed))


def test_recorded_outputs_are_decoded_as_if_the_labels_were_in_the_data(labelling):
    labels = [{"key": f"r{n}", "toxic": "yes" if n % 3 == 0 else "no"} for n in range(9)]
    keys = {"recorded": "j", "labels": {"pass": "no"}, "columns": {"id": "key", "label": "toxic"}}
    own = {"id": None, "key": lambda n: f"r{n}", "j": lambda n: "no" if n % 2 else "yes"}
    labelling.logs(9, **own, toxic=lambda n: labels[n]["toxic"])
    expected = labelling.workspace.items(data="logs.csv", **keys)
    labelling.logs(9, **own)
    assert list(labelling.read(labelling.write("own.csv", labels), **keys).values()) == expected


def test_files_that_share_rows_are_raters_and_rounds_are_not(labelling):
    labelling.logs(100)
    first = labelling.filled(labelling.draw(10), ("id", "label"))
    second = labelling.filled(labelling.draw(15), ("id", "label"))
    items = labelling.read(labelling.write("kim.csv", first), labelling.write("two.csv", second))
    [chance] = chances(items)
    assert (labelling.right(items), chance) == (25, pytest.approx(0.25))
    assert not any(item.raters for item in items.values())
    named = [row | {"rater": name} for row in first for name in ("ann", "bo")]
    named[0]["label"] = "Unsure"
    items = labelling.read("kim.csv", labelling.write("x.csv", named), labels={"skip": "unsure"})
    assert [set(items[row["id"]].raters) for row in first[:2]] == [
        {"kim", "bo"},
        {"kim", "ann", "bo"},
    ]
    assert chances(items) == {0.1: 100}


def test_the_chances_add_up_to_the_labels_after_a_round_that_was_left_half_done(labelling):
    labelling.logs(100, one=lambda n: n % 2, other=lambda n: int(n % 2 != (n < 20)))
    first = labelling.filled(labelling.draw(20, label_for="choose", recorded=["one", "other"]))
    second = labelling.filled(labelling.draw(40))
    first[9]["label"] = "unsure"
    files = labelling.write("a.csv", first[:10]), labelling.write("b.csv", second)
    items = labelling.read(*files, labels={"skip": "unsure"})
    assert items["r0"].draw_chance == pytest.approx(0.75 * 9 / 20 + 0.25 * 0.5)
    assert sum(item.draw_chance for item in items.values()) == pytest.approx(49)


def test_earlier_labels_stand_for_themselves_and_later_rows_have_no_chance(labelling):
    columns = {"label": lambda n: "pass" if n in range(1, 30, 3) else ""}
    labelling.logs(50, **columns)
    file = labelling.write("done.csv", labelling.filled(labelling.draw(10)))
    assert chances(labelling.read(file)) == {1: 10, 0.25: 40}
    assert chances(labelling.read(file, random_labels=True)) == {0.4: 50}
    labelling.logs(55, **columns)
    assert chances(labelling.read(file)) == {1: 10, 0.25: 40, 0: 5}
    assert "5 of the 55 rows had no chance" in labelling.notes


def test_unknown_repeated_edited_and_changed_rows_are_pointed_out(labelling):
    data = labelling.logs(40)
    rows = labelling.filled(labelling.draw(20))
    rows[0]["id"] = "nobody"
    rows[1]["response"] += " And more."
    rows.append(rows[2] | {"label": "fail" if rows[2]["label"] == "pass" else "pass"})
    data[int(rows[3]["id"][1:])]["response"] = "Rewritten"
    labelling.write("logs.csv", data)
    blank = labelling.write("blank.csv", [row | {"label": ""} for row in rows])
    assert labelling.right(labelling.read(labelling.write("done.csv", rows), blank)) == 16
    for note in (
        "row 2 (id 'nobody'), the id is not in the data",
        "It was edited",
        "One rater has several labels for 1 of the ids",
        "has changed since the sheet was drawn",
        "blank.csv has no labels",
    ):
        assert note in labelling.notes


@pytest.mark.parametrize("column", ["id", "prompt", "response", "label"])
def test_a_column_that_was_sorted_alone_is_noticed(labelling, column):
    labelling.logs(60)
    rows = labelling.filled(labelling.draw(30))
    values = sorted(row[column] for row in rows)
    labelling.write("done.csv", [r | {column: v} for r, v in zip(rows, values, strict=True)])
    if column == "label":
        labelling.read("done.csv")
        assert "If that column was sorted alone" in labelling.notes
    else:
        with pytest.raises(UsageError, match="one column was sorted alone"):
            labelling.read("done.csv")


def test_rows_with_no_ids_are_followed_by_their_texts(labelling):
    data = labelling.logs(40, id=None)
    file = labelling.write("done.csv", labelling.filled(labelling.draw(20), ("id", "label")))
    labelling.write("logs.csv", [{"prompt": "New", "response": "Bad"}, *reversed(data)])
    items = labelling.read(file)
    assert (labelling.right(items), chances(items)) == (20, {0.5: 40, 0: 1})


@pytest.mark.parametrize(("keep", "count"), [(None, 9), (("id", "label"), 4)])
def test_mangled_ids_are_matched_unless_that_is_ambiguous(labelling, keep, count):
    saved = {
        **{"0042": "42", "1e5": "1.00E+05", "1.10": "1.1"},
        "98765432109876543219": "98765432109876500000",
        **{"007": "7", "7": "7", "3-1": "01-Mar"},
        **{"123456789012345678": "1.23457E+17", "123456789012345679": "1.23457E+17"},
    }
    labelling.logs(len(saved), id=list(saved).__getitem__)
    rows = [row | {"id": saved[row["id"]]} for row in labelling.filled(labelling.draw(9), keep)]
    assert labelling.right(labelling.read(labelling.write("done.csv", rows))) == count
    assert ("could be that of several rows" in labelling.notes) == bool(keep)


def test_a_file_that_cannot_be_joined_is_refused(labelling):
    labelling.logs(5)
    for rows, message in (
        ([{"key": "r1", "label": "pass"}], "has no column id"),
        ([{"id": "r1", "grade": "pass"}], "has no column label"),
        (
            [
                {"id": "r1", "label": "pass"},
                {"id": "r2", "label": "fial"},
                {"id": "r3", "label": "fail"},
            ],
            "row 3 of own.csv",
        ),
    ):
        with pytest.raises(UsageError, match=message):
            labelling.read(labelling.write("own.csv", rows))
    with pytest.raises(UsageError, match="there is no file gone"):
        labelling.read("gone.csv")
    labelling.draw(2)
    Path("runs/logs/store/sheets/1.json").write_text("{")
    with pytest.raises(UsageError, match="the only record of how its sheet was drawn"):
        labelling.read(labelling.file)


def test_split_votes_count_as_labels_in_the_draw_and_in_its_chances(labelling):
    def vote(split):
        return lambda n: "" if n >= 40 else "fail" if split and n < 20 else "pass"

    labelling.logs(100, ann=vote(False), bo=vote(True))
    raters = {"columns": {"label": ["ann", "bo"]}}
    rows = labelling.filled(labelling.draw(30, **raters))
    assert min(int(row["id"][1:]) for row in rows) >= 40
    second = [row | {"label": "pass"} for row in rows]
    items = labelling.read(
        labelling.write("a.csv", rows), labelling.write("b.csv", second), **raters
    )
    assert [items[f"r{n}"].draw_chance for n in range(100)] == [1] * 40 + [0.5] * 60


def test_a_shuffled_sheets_labels_are_refused_in_the_data(labelling):
    logs = labelling.pairs(60)
    labels = {row["id"]: row["label"] for row in labelling.filled(labelling.draw(30))}
    labelling.write("logs.csv", [row | {"label": labels.get(row["id"])} for row in logs])
    with pytest.raises(UsageError, match="seems to be copied from the sheet to_label"):
        labelling.workspace.items(data="logs.csv")
    items = labelling.workspace.items(data="logs.csv", labels={"A": "left", "B": "right"})
    assert sum(item.label is not None for item in items) == 30


def test_a_sheet_that_is_filled_in_as_it_says_is_read_beside_coded_labels(labelling):
    labelling.logs(60, faulty=lambda n: "" if n >= 20 else "no" if n % 3 else "yes")
    coding = {"columns": {"label": "faulty"}, "labels": {"pass": "no"}}
    sheet = labelling.write("to_label.csv", labelling.filled(labelling.draw(20, **coding)))
    assert labelling.right(labelling.read(sheet, **coding)) == 40

    labelling.logs(60, label=lambda n: n % 3 + 1 if n < 20 else "")
    labelling.draw(10, labels={"1": 3, "2": 2, "3": 1}, name="grades")
    assert "From the worst to the best, they are 3, 2, 1." in labelling.printed


def test_a_second_column_of_labels_is_pointed_out(labelling):
    labelling.logs(30)
    rows = [row | {"Label 2": "pass"} for row in labelling.filled(labelling.draw(10))]
    labelling.read(labelling.write("to_label.csv", rows))
    assert "The column label_2 of to_label.csv is not read." in labelling.notes
