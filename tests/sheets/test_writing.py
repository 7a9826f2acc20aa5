"""These tests cover what `action=label` draws, writes and says."""

import shlex
from collections import Counter
from pathlib import Path

import pytest

import evalcluster
from evalcluster import UsageError
from evalcluster.cli import main
from tests.safe_defaults.support import number_in
from tests.server import Server, completion


def test_a_sheet_is_blind_shuffled_and_holds_only_unlabelled_rows(labelling):
    labelling.logs(
        100,
        context=lambda n: f"Passage {n}",
        author=lambda n: f"v{n % 2}",
        subset=lambda n: "easy",
        judge=lambda n: "pass",
        label=lambda n: "pass" if n < 50 else "",
    )
    rows = labelling.draw(30, recorded="judge")
    assert labelling.file == Path("runs/logs/to_label.csv")
    assert list(rows[0]) == ["id", "prompt", "context", "response", "label"]
    numbers = [int(row["id"][1:]) for row in rows]
    assert (len(set(numbers)), min(numbers) >= 50) == (30, True)
    assert numbers != sorted(numbers)
    assert {row["label"] for row in rows} == {""}
    assert "write pass for a good response" in labelling.printed
    assert "seem to show who wrote" not in labelling.printed


def test_each_criterion_has_a_column_and_its_own_chances(labelling):
    labelling.logs(100, helpful=lambda n: 1 + n % 5 if n < 20 else "")
    criteria = {"faithful": {"rubric": "It keeps to the facts."}, "helpful": {"kind": "rating"}}
    rows = labelling.draw(40, criteria=criteria)
    assert list(rows[0])[2:] == ["rubric for faithful", "response", "faithful", "helpful"]
    assert "helpful, write a rating from 1 (worst) to 5 (best)" in labelling.printed
    unrated = [row["id"] for row in rows if int(row["id"][1:]) >= 20]
    rows = [r | {"helpful": 4 if r["id"] in unrated[:10] else ""} for r in rows]
    labelling.write(labelling.file, labelling.filled(rows, column="faithful"))
    sweep = labelling.workspace.sweep(
        (), data="logs.csv", criteria=criteria, labels_from=labelling.file
    )
    faithful, helpful = (Counter(i.draw_chance for i in x) for x in sweep.inputs.items.values())
    assert faithful == {0.4: 100}
    assert helpful == {1: 20, 0.4 * (10 / len(unrated)): 80}


def test_texts_stay_text_and_a_long_one_is_shown_whole(labelling):
    texts = ["=1+1", "-2+3", "@x", "007", "1/2", "TRUE", "3.50", "May 4", "12", "é\n中", "'q"]
    texts.append("\N{GRINNING FACE}" * 20_000)
    labelling.logs(len(texts), id=lambda n: f"={n}", response=texts.__getitem__)
    rows = sorted(labelling.draw(50), key=lambda row: int(row["id"].removeprefix("'=")))
    shown = [row["response"] + row["response (part 2)"] for row in rows]
    assert shown == [*(f"'{text}" for text in texts[:8]), *texts[8:]]
    assert len(rows[-1]["response"].encode("utf-16")) // 2 < 32_767
    assert labelling.file.read_bytes().startswith(b"\xef\xbb\xbf")
    items = labelling.read(labelling.write(labelling.file, [r | {"label": "pass"} for r in rows]))
    assert ({item.label for item in items.values()}, labelling.notes) == ({"pass"}, "")


@pytest.mark.parametrize(
    "columns",
    [
        {"id": lambda n: f"q{n // 2}-v{n % 2}", "author": lambda n: f"v{n % 2}"},
        {"id": lambda n: n, "author": lambda n: f"v{n // 20}"},
        {"id": lambda n: f"q{n // 2}_{'ab'[n % 2]}", "prompt": lambda n: f"Task {n // 2}"},
    ],
)
def test_ids_that_give_away_the_author_are_pointed_out(labelling, columns):
    labelling.logs(40, **columns)
    labelling.draw(10)
    assert "seem to show who wrote each response" in labelling.printed


def test_two_versions_of_a_prompt_are_drawn_together(labelling):
    labelling.logs(200, prompt=lambda n: f"Task {n // 2}")
    assert Counter(Counter(row["prompt"] for row in labelling.draw(61)).values()) == {2: 30}


def test_a_later_round_replaces_no_file_and_repeats_no_row(labelling):
    labelling.logs(30)
    first = labelling.draw(10)
    labelling.write(labelling.file, labelling.filled(first[:3]) + first[3:])
    own = Path("runs/logs/to_label_2.csv")
    own.write_text("mine")
    before = labelling.file.read_bytes()
    later = labelling.draw(100)
    assert (labelling.file.name, own.read_text()) == ("to_label_3.csv", "mine")
    assert Path("runs/logs/to_label.csv").read_bytes() == before
    assert len({row["id"] for row in first + later}) == len(first + later) == 30
    assert "10 rows of to_label.csv have no label here" in labelling.printed
    with pytest.raises(UsageError, match="Every row with no label is on an earlier sheet"):
        labelling.draw(1)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (lambda n: "pass" if n % 2 else "fail", lambda n: "pass" if n % 2 != (n < 20) else "fail"),
        (lambda n: n % 2, lambda n: int(n % 2 != (n < 20))),
        (lambda n: "pass" if n % 2 else "fail", lambda n: (n % 2 != (n < 20)) + n / 1000),
        (lambda n: 1 + n % 2 * 4 + n / 1e3, lambda n: 50 * (n % 2 != (n < 20)) + n / 1e3),
        (lambda n: n % 2, lambda n: "Hard to say." if n < 20 else n % 2),
    ],
    ids=["words", "bits", "a score beside verdicts", "scores on two scales", "unreadable replies"],
)
def test_a_sheet_for_choosing_has_mostly_rows_that_judges_disagree_on(labelling, one, other):
    labelling.logs(100, one=one, other=other)
    rows = labelling.draw(20, label_for="choose", recorded=["one", "other"])
    assert sum(int(row["id"][1:]) < 20 for row in rows) == 15
    items = labelling.read(labelling.write(labelling.file, labelling.filled(rows)))
    assert Counter(item.draw_chance for item in items.values()) == {15 / 20: 20, 5 / 80: 80}


def test_the_printed_command_reads_the_sheet_and_reuses_the_judges_calls(
    labelling, capsys, tracking_uri
):
    labelling.logs(24)
    asked = []

    def answer(body):
        asked.append(number := number_in(body))
        passes = (number % 3 > 0) != (body["model"] == "poor" and number < 6)
        return completion("[[PASS]]" if passes else "[[FAIL]]")

    with Server() as server:
        server.answer = answer
        judges = f"api=good@{server.url},poor@{server.url}"
        keys = ["data=logs.csv", judges, f"mlflow.uri={tracking_uri}"]
        assert main([*keys, "action=label", "budget=8", "label_for=choose"]) == 0
        command = shlex.split(capsys.readouterr().out.splitlines()[-1])
        paid, sheet = len(asked), Path("runs/logs/to_label.csv")
        rows = [{"id": line.partition(",")[0]} for line in sheet.read_text().splitlines()[1:]]
        rows = [row | {"label": "pass" if int(row["id"][1:]) % 3 else "fail"} for row in rows]
        labelling.write(sheet, rows[:7])
        assert main(command[1:]) == 0
    assert len(asked) == paid >= 48
    judgments = evalcluster.load("runs/logs").judgments
    assert judgments.label.notna().sum() == 14
    assert judgments.draw_chance.nunique() == 2
    labelling.write(sheet, rows)
    with pytest.warns(UserWarning, match="to_label.csv has changed since run 1 read its labels"):
        evalcluster.load("runs/logs")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"action": "label"}, "needs the number of rows"),
        ({"action": "plan", "budget": 5}, "budget= is for action=label"),
        ({"action": "export", "label_for": "choose"}, "label_for= is for action=label"),
        ({"action": "label", "budget": 5, "benchmark": "llmbar"}, "draws from your own file"),
        ({"action": "label", "budget": 5, "label_for": "choose"}, "two or more"),
        ({"action": "label", "budget": 5, "label_for": "choose", "recorded": "j"}, "two or more"),
    ],
)
def test_a_mistake_writes_no_sheet(labelling, keys, message):
    labelling.logs(10, j=lambda n: n % 2)
    with pytest.raises(UsageError, match=message):
        evalcluster.evaluate(data="logs.csv", **keys)
    assert not list(Path().rglob("to_label*"))


@pytest.mark.parametrize(
    ("labelled", "step"),
    [(0, "action=label budget=200"), (12, r"action=label budget=\d+$"), (300, None)],
)
def test_the_next_step_is_a_sheet_while_rows_lack_labels(labelling, labelled, step):
    labelling.logs(
        300,
        label=lambda n: ("pass" if n % 2 else "fail") if n < labelled else "",
        response=lambda n: "Reply",
        j=lambda n: "pass" if n % 2 != (n % 15 < 7 and n % 30 > 0) else "fail",
    )
    steps = labelling.workspace.run((), data="logs.csv", recorded="j").decisions.next_step
    assert steps.str.contains(step or "action=label").all() == bool(step)
