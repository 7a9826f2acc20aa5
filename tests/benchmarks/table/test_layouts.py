"""Votes, outputs and texts are read rightly in the layouts that other programs save."""

import json

import pytest

from evalcluster import UsageError, evaluate
from tests.support import metric


def table(workspace, header, *lines):
    return workspace.file("t.csv", "\n".join([header, *lines]))


def labels(workspace, data, **keys):
    return [item.label for item in workspace.items(data=data, **keys)]


def statuses(results):
    return list(results.judgments.sort_values("id").status)


def follow_advice(workspace, keys, count):
    """Return the keys of a refused run, with the first settings that its message gives."""
    with pytest.raises(UsageError) as refusal:
        workspace.items(**keys)
    settings = [word.rstrip(".,").split("=") for word in str(refusal.value).split() if "=" in word]
    return keys | dict(settings[:count])


def test_one_ticked_column_is_the_label(workspace):
    header = "prompt,response_a,response_b,won_a,won_b,won_tie"
    data = table(workspace, header, "p,x,y,0,1,0", "q,x,y,0,0,1", "r,x,y,1,0,0", "s,x,y,0,0,0")
    assert labels(workspace, data, columns={"label": "won_a,won_b,won_tie"}) == [
        "B",
        "tie",
        "A",
        None,
    ]


def test_options_with_numbers_are_asked_about_and_raters_stay_raters(workspace):
    header, columns = "prompt,response,q.1,q.2,q.3", {"label": "q.1,q.2,q.3"}
    data = table(workspace, header, "p,x,false,true,false", "q,x,false,false,true", "r,x,true,,")
    keys = follow_advice(workspace, {"data": data, "columns": columns}, 3)
    assert [item.label for item in workspace.items(**keys)] == [2, 3, 1]
    data = table(workspace, header, "p,x,true,true,false", "q,x,false,false,true")
    assert labels(workspace, data, columns=columns, labels={"pass": "true"}) == ["pass", "fail"]


def test_words_stand_for_ratings_in_the_labels_and_the_outputs(workspace):
    data = table(
        workspace, "prompt,response,label,j", "p,x,Weak,weak.", "q,x,Top,3", "r,x,Fine,Fine"
    )
    results = workspace.run(
        (), data=data, recorded="j", labels={1: "Weak", "2": "fine", "3": "Top"}
    )
    rows = results.judgments.sort_values("id")
    assert list(rows.rating) == list(rows.score) == [1, 3, 2]
    assert "taken to be 1 to 3" in workspace.warnings[0]


def test_a_stray_word_is_refused_with_advice_that_works(workspace):
    data = table(workspace, "prompt,response,label", "p,x,pass", "q,x,Maybe")
    with pytest.raises(UsageError, match=r"row 3 .*labels\.skip=Maybe"):
        labels(workspace, data)
    assert labels(workspace, data, labels={"skip": "Maybe"}) == ["pass", None]


def test_a_cell_may_list_votes_or_passages(workspace):
    data = table(
        workspace, "prompt,response,label,context", """p,x,"[2, 5]","['One\\ntwo', 'Three']\""""
    )
    [item] = workspace.items(data=data)
    assert (item.label, item.context) == (3.5, "One\ntwo\n\nThree")


def test_a_rater_counts_once(workspace):
    votes = ["1,kim,pass", "1,kim,pass", "1,lee,fail", "2,kim,pass", "2,kim,fail", "2,lee,fail"]
    data = table(workspace, "id,rater,label,prompt,response", *(f"{v},p{v[0]},x" for v in votes))
    first, second = workspace.items(data=data)
    assert (first.label, first.raters) == (None, {"kim": "pass", "lee": "fail"})
    assert (second.label, second.raters) == ("fail", {"lee": "fail"})
    assert "already voted on the item in 2 of the votes" in workspace.warnings[0]


def test_a_parallel_list_names_the_raters_and_excludes_single_votes(workspace):
    row = {"prompt": "p", "response": "x", "v": ["pass", "fail", "fail"]}
    row |= {"v.users": ["lee", "kim", "pat"], "v.status": ["submitted", "draft", "draft"]}
    keys = follow_advice(workspace, {"data": workspace.table([row]), "columns": {"label": "v"}}, 1)
    assert [item.label for item in workspace.items(**keys)] == ["pass"]
    data = workspace.table(
        [{"prompt": "p", "response": "x", "label": [1, 4], "by": ["lee", "kim"]}]
    )
    [item] = workspace.items(data=data, columns={"rater": "by"})
    assert item.raters == {"lee": 1, "kim": 4}


def test_raters_may_have_seen_a_pair_in_either_order(workspace):
    header = "id,rater,prompt,response_a,response_b,label,j,rm_a,rm_b"
    data = table(
        workspace,
        header,
        "1,kim,p,x,y,A,,,",
        "1,lee,p,y,x,B,It is [[B]].,,",
        "1,pat,p,x,y,tie,,7,2",
    )
    [item] = workspace.items(data=data, recorded="j,rm")
    assert item.responses == ("y", "x")
    assert item.raters == {"kim": "B", "lee": "B", "pat": "tie"}
    assert [item.recorded[name].verdict for name in ("rm_a", "rm_b")] == [2, 7]


def test_a_row_for_each_judge_gives_a_judge_for_each_name(lab, workspace):
    rows = ["p,x,pass,org/new,yes", "p,x,pass,old,0.1", "q,y,fail,old,0.7", "q,y,fail,org/new,no"]
    data = table(workspace, "prompt,response,label,grader,said", *rows, "r,z,fail,old,0.6")
    keys = follow_advice(workspace, {"data": data, "recorded": "said"}, 1)
    results = evaluate(output_dir=lab.output_dir, mlflow=lab.mlflow, **keys)
    assert metric(results, "accuracy", model="org_new")[["value", "n"]].tolist() == [1, 2]
    assert metric(results, "error_rate", model="org_new").value == pytest.approx(1 / 3)
    assert metric(results, "auroc", model="old").value == 0


def test_a_soft_preference_is_a_probability(workspace):
    header = "prompt,response_a,response_b,label,j"
    data = table(workspace, header, "p,x,y,2,1.75", "q,x,y,1.5,1.5", "r,x,y,1,1", "s,x,y,1,")
    rows = workspace.run((), data=data, recorded="j").judgments.sort_values("id")
    assert list(rows.label) == ["B", "tie", "A", "A"]
    assert list(rows.verdict.fillna("-")) == ["B", "tie", "A", "-"]
    assert list(rows.p_b[:3]) == [0.75, 0.5, 0]


@pytest.mark.parametrize("path", ["call", "call.body.choices.0.message.content"])
def test_a_saved_call_has_the_status_of_a_live_one(workspace, path):
    def call(words, ending="stop"):
        choice = {"message": {"content": words}, "finish_reason": ending}
        return {"status_code": 200, "body": {"choices": [choice]}}

    busy = {"status_code": 503, "body": {"error": {"message": "Busy."}}}
    calls = [call("Yes."), call("[[PASS]], or", "length"), busy, None, call("Hm")]
    rows = [
        {"prompt": f"p{n}", "response": "x", "label": "pass", "call": c}
        for n, c in enumerate(calls)
    ]
    results = workspace.run((), data=workspace.table(rows), recorded=path)
    assert statuses(results) == ["ok", "cut_off", "error", "error", "unparsed"]


def test_a_saved_call_may_be_anthropics(workspace):
    message = {"content": [{"type": "text", "text": "[[PASS]]"}], "stop_reason": "end_turn"}
    results = [
        {"type": "succeeded", "message": message},
        {"type": "succeeded", "message": message | {"stop_reason": "max_tokens"}},
        {"type": "expired"},
    ]
    rows = [
        {"prompt": f"p{n}", "response": "x", "label": "pass", "result": r}
        for n, r in enumerate(results)
    ]
    found = workspace.run((), data=workspace.table(rows), recorded="result")
    assert statuses(found) == ["ok", "cut_off", "error"]


def test_a_path_through_a_list_gives_a_candidate_for_each_element(workspace):
    tries = [{"text": "x", "marks": {"use": "2"}}, {"text": "y", "marks": {"use": "N/A"}}]
    data = workspace.table([{"prompt": "p", "tries": tries}])
    items = workspace.items(
        data=data, columns={"response": "tries.text", "label": "tries.marks.use"}
    )
    assert [(item.responses, item.label) for item in items] == [(("x",), 2), (("y",), None)]
    [last] = workspace.items(data=data, columns={"response": "tries.-1.text"})
    assert last.responses == ("y",)


def test_a_column_of_json_strings_is_decoded_and_a_quotation_is_not(workspace):
    rows = [{"prompt": json.dumps(p), "response": r} for p, r in [("Où?", '"Here"'), ("Who?", "I")]]
    found = [(item.prompt, *item.responses) for item in workspace.items(data=workspace.table(rows))]
    assert found == [("Où?", '"Here"'), ("Who?", "I")]


def test_the_list_of_rows_is_asked_for_if_there_are_several(workspace):
    rows = [{"prompt": prompt, "response": "x"} for prompt in "pq"]
    data = workspace.file(
        "t.json", json.dumps({"id": 1, "tasks": [{"n": 1}], "run": {"all": rows}})
    )
    keys = follow_advice(workspace, {"data": data}, 1)
    assert [item.prompt for item in workspace.items(**keys)] == ["p", "q"]
    with pytest.raises(UsageError, match=r"Did you mean 'run\.all'"):
        workspace.items(data=data, rows="run.al")
    with pytest.raises(UsageError, match="rows= is for a JSON file"):
        workspace.items(data=table(workspace, "prompt,response", "p,x"), rows="all")


def test_rows_may_all_lack_their_last_unused_cells(workspace):
    header = "prompt,response,label,Approve,Reject"
    assert labels(workspace, table(workspace, header, "p,x,2", "q,x,4")) == [2, 4]
    with pytest.raises(UsageError, match=r"row 3 .* has 2 fields, .* and its first row 3"):
        labels(workspace, table(workspace, header, "p,x,2", "q,4"))
    with pytest.raises(UsageError, match=r"row 2 .* has 2 fields"):
        labels(workspace, table(workspace, header, "p,2", "q,4"))


@pytest.mark.parametrize("ids", [[], [",".join(['"{""ImportId"":""x""}"'] * 4)]])
def test_a_surveys_further_headers_are_skipped(workspace, ids):
    wording = "Start Date,prompt,response,How good is it?"
    data = table(workspace, "StartDate,prompt,response,Q2", wording, *ids, "May,p,x,4")
    assert labels(workspace, data, columns={"label": "Q2"}) == [4]


def test_unmapped_columns_are_suggested(workspace):
    keys = follow_advice(workspace, {"data": table(workspace, "input,output", "p,x")}, 2)
    assert [(item.prompt, item.responses) for item in workspace.items(**keys)] == [("p", ("x",))]


def test_a_judge_with_its_own_labels_is_not_read_by_the_datas(workspace):
    data = table(workspace, "prompt,response_a,response_b,label,j", "p,x,y,A,0", "q,x,y,B,1")
    with pytest.raises(UsageError, match="could mean several things"):
        workspace.run((), data=data, recorded="j")
    results = workspace.run((), data=data, recorded="j", **{"model.j.labels": {"A": 0, "B": 1}})
    assert metric(results, "accuracy").value == 1


def test_a_tick_may_be_a_word_and_two_ticks_are_refused(workspace):
    header, columns = "prompt,response,correct,incorrect", {"label": "correct,incorrect"}
    rows = ["p,x,yes,", "q,x,,X"]
    assert labels(workspace, table(workspace, header, *rows), columns=columns) == ["pass", "fail"]
    with pytest.raises(UsageError, match=r"row 4 .*correct is ticked too"):
        labels(workspace, table(workspace, header, *rows, "r,x,1,1"), columns=columns)


def test_a_code_among_a_judges_verdicts_is_asked_about(workspace):
    data = table(workspace, "prompt,response,label,j", "p,x,1,1", "q,x,0,0", "r,x,0,-1")
    keys = follow_advice(workspace, {"data": data, "recorded": "j"}, 1)
    assert statuses(workspace.run((), **keys)) == ["ok", "ok", "unparsed"]


def test_raters_rows_with_ids_of_their_own_are_joined_by_their_texts(workspace):
    data = table(workspace, "id,rater,prompt,response,label", "1,kim,p,x,2", "2,lee,p,x,5")
    with pytest.raises(UsageError, match=r"columns\.id=null"):
        labels(workspace, data)
    assert labels(workspace, data, columns={"id": None}) == [3.5]


def test_a_saved_call_may_be_of_the_responses_api(workspace):
    output = [{"type": "reasoning"}, {"role": "assistant", "content": [{"text": "[[PASS]]"}]}]
    calls = [
        {"status_code": 200, "body": {"output": output, "status": s}}
        for s in ("completed", "incomplete", "failed")
    ]
    rows = [
        {"prompt": f"p{n}", "response": "x", "label": "pass", "j": c} for n, c in enumerate(calls)
    ]
    assert statuses(workspace.run((), data=workspace.table(rows), recorded="j")) == [
        "ok",
        "cut_off",
        "error",
    ]
