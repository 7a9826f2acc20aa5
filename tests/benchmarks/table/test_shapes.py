import math

import pytest

from evalcluster import UsageError
from evalcluster.analysis.audit import audit_labels
from evalcluster.plugins import Reply
from evalcluster.reporting.audit import describe_audit
from tests.support import metric


def pairs_with(*labels):
    return [
        {"prompt": f"p{n}", "response_a": "a", "response_b": "bb", "label": x}
        for n, x in enumerate(labels)
    ]


def singles_with(*labels):
    return [{"prompt": f"p{n}", "response": "r", "label": x} for n, x in enumerate(labels)]


def turns(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


@pytest.mark.parametrize(
    ("rows", "coding", "labels"),
    [
        (pairs_with("a", " B ", "Tie", "", "NA"), {}, ["A", "B", "tie", None, None]),
        (pairs_with(1, "2.0", "tie"), {}, ["A", "B", "tie"]),
        (pairs_with("model_a", "Model B", "tie (bothbad)", "B>A"), {}, ["A", "B", "tie", "B"]),
        (pairs_with(0, 1, 2), {"A": 0, "B": 1, "tie": 2}, ["A", "B", "tie"]),
        (pairs_with(0, 1, 2), {"tie": "0"}, ["tie", "A", "B"]),
        (pairs_with(-1, 1, "x", "y"), {"a": -1, "b": 1, "tie": "x,y"}, ["A", "B", "tie", "tie"]),
        (singles_with("Yes", "no", True, "FAIL"), {}, ["pass", "fail", "pass", "fail"]),
        (singles_with(1, 0), {}, ["pass", "fail"]),
        (singles_with("yes", "no"), {"pass": "no"}, ["fail", "pass"]),
        (singles_with("yes", "no"), {"pass": False}, ["fail", "pass"]),
        (singles_with(1, 0), {"pass": 0}, ["fail", "pass"]),
        (singles_with("safe", "unsafe"), {"fail": "unsafe"}, ["pass", "fail"]),
        (singles_with(1, "4,5", None), {}, [1, 4.5, None]),
    ],
)
def test_labels_are_read_as_people_write_them(workspace, rows, coding, labels):
    assert [
        item.label for item in workspace.items(data=workspace.table(rows), labels=coding)
    ] == labels


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        (
            pairs_with(0, 1, 2),
            {},
            r"row 1 .*label: '0' .*among 0, 1, 2.*labels\.A=\.\.\. labels\.B",
        ),
        (pairs_with(1, 0), {}, "could mean several things"),
        (pairs_with(1, 1), {}, "could mean several things"),
        (pairs_with("A", "C"), {}, "row 2 .*'C' could mean"),
        (pairs_with(1, 2), {"labels": {"A": 2}}, "row 1 .*'1' could mean"),
        (pairs_with(1, 2), {"labels": {"A": 1, "B": 1}}, "two meanings"),
        (pairs_with(1, 2), {"labels": {"pass": 1}}, "Unknown key of labels"),
        (singles_with(1, "unsure"), {"labels": {"pass": 1}}, "'unsure' could mean"),
        (singles_with("safe"), {"labels": {"pass": "safee"}}, "'safe' could mean"),
        (
            [singles_with(1)[0] | {"id": 1, "rater": "x", "rubric": text} for text in "ab"],
            {},
            "an earlier row has this id, and other text",
        ),
        (singles_with("safe", "unsafe"), {}, r"labels\.pass=\.\.\."),
        (singles_with("yes", "no", "maybe"), {"labels": {"pass": "no"}}, "could mean"),
        (
            singles_with(2, 7),
            {"scale": {"label": "1,5"}},
            "'7' is outside the labels' scale, 1 to 5",
        ),
        (
            [{"input": "p", "response": "r"}],
            {},
            r"For the shape ratings, it lacks prompt.*columns\.prompt=",
        ),
        ([pairs_with("A")[0] | {"response": "r"}], {}, "could be pairs .* or ratings"),
        ([{"question": "q", "reference": "r", "label": 1}], {}, "take no label"),
        (
            [{"prompt": "p", "chosen": "a", "rejected": "b", "label": 2}],
            {},
            "both `chosen` and a label",
        ),
        ([{"chosen": "a", "rejected": "b"}], {}, "the response has no prompt"),
        ([{"question": "q", "reference": {"text": ["r"]}}], {}, r"path, which ends \.text"),
        (singles_with(1), {"columns": {"label": "lable"}}, "Did you mean 'label'"),
        (singles_with(1), {"columns": {"promt": "prompt"}}, "Did you mean 'prompt'"),
        (singles_with(1), {"slice_by": "team"}, "Unknown column 'team'"),
        (singles_with(1), {"exclude": {"prompt": "p9"}}, "Unknown value of prompt to exclude 'p9'"),
        (singles_with(1), {"recorded": "gpt4"}, "Unknown column 'gpt4'"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(workspace, rows, keys, message):
    with pytest.raises(UsageError, match=message):
        workspace.sweep(data=workspace.table(rows), **keys)


def test_a_key_for_ones_own_file_is_refused_without_one(workspace):
    with pytest.raises(UsageError, match="slice_by is for your own file"):
        workspace.sweep(slice_by="team")


def test_columns_are_mapped_by_name_and_by_path(workspace):
    rows = [
        {
            "question": "q",
            "reference": "gold",
            "out": [{"Text": "r"}],
            "m.x": {"y": n},
            "m": {"l": 3},
        }
        for n in range(2)
    ]
    columns = {"prompt": "question", "response": "out.0.text", "label": "m.l"}
    item, _ = workspace.items(data=workspace.table(rows), columns=columns)
    assert (item.prompt, item.responses, item.references, item.label) == ("q", ("r",), ("gold",), 3)


def test_rows_are_sliced_and_excluded_and_the_user_is_told(workspace):
    rows = [
        row | {"Team Name": team} for row, team in zip(singles_with(1, 2, 3), "xYz", strict=True)
    ]
    items = workspace.items(
        data=workspace.table(rows), slice_by="team name", **{"exclude.Team Name": "y,z"}
    )
    assert [item.slices for item in items] == [{"team_name": "x"}]
    assert workspace.warnings == ["table: 2 of 3 rows are excluded."]


def test_spellings_of_one_subset_are_one_slice(workspace):
    names = ["easy", "Easy", " Easy", "C++", "C##"]
    rows = [row | {"subset": name} for row, name in zip(singles_with(*"12345"), names, strict=True)]
    found = [item.slices["subset"] for item in workspace.items(data=workspace.table(rows))]
    assert found == ["Easy", "Easy", "Easy", "C++", "C##"]


def test_ties_and_the_scale_come_from_the_whole_file_at_any_limit(workspace):
    [cell] = workspace.sweep(data=workspace.table(pairs_with(*"AB" * 20, "tie")), limit=2).cells
    assert list(cell.prompt_builder.empty_ballot.labels) == ["A", "B", "C"]
    [cell] = workspace.sweep(data=workspace.table(singles_with(*[2, 3] * 20, 9)), limit=2).cells
    assert cell.label_scale == cell.judge.score_scale == (1, 10)


def test_raters_give_a_majority_and_their_own_agreement(workspace):
    votes = ["AAA", "ABB", "BB ", "AB ", "A  "]
    rows = [
        row | dict(zip(("r1", "r2", "r3"), cast, strict=True)) | {"judge": "A"}
        for row, cast in zip(pairs_with(*"AAAAA"), votes, strict=True)
    ]
    results = workspace.run(
        (), data=workspace.table(rows), columns={"label": "r1,r2,r3"}, recorded="judge"
    )
    assert list(results.judgments.sort_values("id").label.fillna("-")) == list("ABB-A")
    assert metric(results, "rater_agreement")[["value", "n"]].tolist() == [5 / 8, 8]
    assert metric(results, "rater_agreement", "raters=r1+r2").value == 2 / 4

    long = [
        row | {"id": n, "rater": f"r{r}", "label": vote}
        for n, (row, cast) in enumerate(zip(pairs_with(*"AAAAA"), votes, strict=True), 1)
        for r, vote in enumerate(cast, 1)
    ]
    wide = workspace.items(data=workspace.table(rows), columns={"label": "r1,r2,r3"})
    assert workspace.items(data=workspace.table(long)) == wide


def test_ratings_by_several_are_their_mean(workspace):
    [item] = workspace.items(data=workspace.table(singles_with([2, 5, None])))
    assert (item.label, item.raters) == (3.5, {"label.1": 2, "label.2": 5})


def test_a_conversation_is_text_for_a_judge_and_turns_for_a_reward_model(workspace):
    opening = ("Task <1>", "Hello.", "And?")
    both = {"chosen": turns(*opening, "good"), "rejected": turns(*opening, "poor")}
    apart = {"prompt": turns(*opening), "chosen": "good", "rejected": turns("", "poor")[1:]}
    [item] = workspace.items(data=workspace.table([both]))
    assert workspace.items(data=workspace.table([apart])) == [item]
    assert item.prompt == "[User]\nTask <1>\n\n[Assistant]\nHello.\n\n[User]\nAnd?"
    assert item.responses == ("good", "poor")

    workspace.run({"rm": {"kind": "reward"}}, data=workspace.table([both]))
    assert [[text for _, text in request.messages] for _, request in workspace.asked] == [
        [*opening, "good"],
        [*opening, "poor"],
    ]
    [single] = workspace.items(
        data=workspace.table([{"chosen": turns("p", "a"), "rejected": turns("p", "b")}])
    )
    assert (single.prompt, single.responses, single.dialogues) == ("p", ("a", "b"), ())


def test_parallel_items_and_candidate_sets_are_resampled_and_kept_together(workspace):
    rows = [
        {"prompt": f"{language}{n}", "response": f"r{k}", "parallel_id": f"{n}.{k}", "label": k + 1}
        for n in range(9)
        for language in ("en", "ko")
        for k in range(2)
    ]
    items = workspace.items(data=workspace.table(rows), limit=5)
    assert (len(items), len({item.group for item in items})) == (8, 2)


def test_a_question_with_no_reference_is_left_out_and_one_with_no_answer_is_not(workspace):
    rows = [{"question": "q", "reference": gold} for gold in (["a", "b"], "Unanswerable", [], None)]
    sweep = workspace.sweep(data=workspace.table(rows))
    assert sorted(item.references for item in sweep.inputs.items["table"]) == [(), (), ("a", "b")]
    assert sweep.cells[0].benchmark.unanswerable
    assert "no reference in 1 of the rows" in workspace.warnings[0]


def test_f1_counts_characters_in_a_script_without_spaces(workspace):
    data = workspace.table([{"question": "<1>", "reference": "上海"}])
    results = workspace.run(data=data, verdict="text", reply=lambda _: Reply(text="上海市"))
    assert metric(results, "f1").value == pytest.approx(0.8)


def test_a_plan_reports_duplicates_balance_and_labels_that_follow_slot_or_length(workspace):
    rows = pairs_with(*"B" * 37, "A", "")
    rows.append(rows[0] | {"response_a": "bb", "response_b": "a"})
    found = "\n".join(
        describe_audit(audit_labels(workspace.items(data=workspace.table(rows)), seed=0))
    )
    assert "1 row, such as 1 and 40. The copies have different labels for 1 of them." in found
    assert "The labels are A (3%), B (97%). No label is given for 1 row." in found
    assert (found.count("follow position"), found.count("follow length")) == (1, 1)
    balanced = audit_labels(workspace.items(data=workspace.table(pairs_with(*"AB" * 20))), seed=0)
    assert "follow" not in "".join(describe_audit(balanced))


def test_a_file_with_no_labels_still_gets_what_needs_none(workspace):
    rows = [{"prompt": "Task <1>", "response_a": "good", "response_b": "poor", "winner": "A"}]
    results = workspace.run(data=workspace.table(rows))
    assert "has no column `label`" in workspace.warnings[0]
    assert math.isnan(metric(results, "accuracy").value)
    assert metric(results, "consistency").value == 1
