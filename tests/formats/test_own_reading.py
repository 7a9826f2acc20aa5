"""These tests cover a judge's `pattern` and `labels`, and what is guessed from a template."""

import json
import re

import pytest

import evalcluster
from evalcluster import UsageError
from evalcluster.cli import main
from evalcluster.plan.notes import notes
from evalcluster.plan.records import sweep_record
from evalcluster.plugins import Choose, Generate, Reply
from tests.formats.test_templates import ballot_of
from tests.server import completion
from tests.support import graded, metric
from tests.workspace import Workspace

CHECKS = ["pass", "fail"] * 3
GRADE = "{prompt} {response} End with GRADE: C or GRADE: I."
WORDS = {"pass": "fine", "fail": "broken"}
OWN = {"pattern": r"GRADE: (\w)", "labels": {"pass": "C", "fail": "I"}}


def table(workspace, labels, **columns):
    """Return a file of labelled rows, in which each column maps a label to a judge's output."""
    shown = {"response_a": "x", "response_b": "y"} if "A" in labels else {"response": "x"}
    return workspace.table(
        {"prompt": f"Task <{n}> {label}", **shown, "label": label}
        | {name: outputs[label] for name, outputs in columns.items()}
        for n, label in enumerate(labels)
    )


def replying(**texts):
    """Return a judge that gives the reply for the label that the prompt gives away."""

    def reply(request):
        if isinstance(request, Choose):
            return Reply(probabilities=(0.5,) * len(request.labels))
        return Reply(text=texts[re.search(r"> (\w+)", request.messages[-1].content)[1]])

    return reply


def recorded(workspace, labels, outputs, name="j", /, **keys):
    data = table(workspace, labels, **{name: outputs})
    return workspace.run((), data=data, recorded=name, **keys)


@pytest.mark.parametrize(
    ("outputs", "keys"),
    [
        ({"pass": "GRADE: I? GRADE: C", "fail": "GRADE: I"}, {"model.j": OWN}),
        (
            {"pass": "GRADE: C", "fail": "GRADE: I"},
            {"model.j.pattern": re.compile(r"grade: (\w)", re.I)}
            | {"labels": {"pass": "pass,C", "fail": "fail,I"}},
        ),
        ({"pass": "ok=1", "fail": "ok=0"}, {"model.j.pattern": r"ok=(\d)"}),
        ({"pass": "No", "fail": "Yes"}, {"model.j.labels.fail": "yes"}),
        (
            {"pass": "Verdict: fine", "fail": "[[Broken]]"},
            {"model.j.labels": {"pass": "fine", "fail": "broken"}},
        ),
        ({"pass": "r=-20.5", "fail": "r=-300"}, {"model.j.pattern": r"r=(\S+)"}),
        (
            {"pass": "r=0.1", "fail": "r=0.9"},
            {"model.j.pattern": r"r=(\S+)", "labels.higher": "fail"},
        ),
        ({"pass": '{"verdict": 1}', "fail": '{"verdict": 0, "score": 0}'}, {"format": "json"}),
        ({"pass": "Score: 4/5", "fail": "Score: 1/5"}, {"scale.judge": "1,5"}),
        (
            {1: "Quality: Poor", 2: "Quality: So so", 5: "Quality: Great"},
            {
                "model.j": {
                    "pattern": "Quality: (.*)",
                    "labels": {1: "poor", 2: "So so", 5: "Great"},
                }
            },
        ),
        ({1: "Score: 1/5", 2: "It is weak.\nRating: 2", 5: "5"}, {}),
        ({"pass": "Score: 1", "fail": "Score: 9"}, {"labels.higher": "fail"}),
        ({"pass": "Score: 2", "fail": "9"}, {"labels.higher": "fail"}),
        ({"pass": "2", "fail": "Score: 9"}, {"labels.higher": "fail", "scale.judge": "1,10"}),
        ({"pass": "2", "fail": "9"}, {"labels.higher": "fail", "model.j.labels.skip": "NA"}),
        (
            {"Poor": "Rating: Poor", "Fair": "[[fair]]", "Good": "Good"},
            {"labels": {1: "Poor", 2: "Fair", 3: "Good"}},
        ),
        ({"fine": "Verdict: fine", "broken": "[[Broken]]"}, {"labels": WORDS}),
        ({"A": "I pick 1", "B": "I pick 2"}, {"model.j.pattern": r"pick (\d)"}),
        ({"A": "Winner: old", "B": "Winner: new"}, {"model.j.labels": {"a": "old", "b": "new"}}),
    ],
    ids=range(19),
)
def test_a_recorded_judge_is_read_as_the_keys_say(workspace, outputs, keys):
    results = recorded(workspace, [*outputs] * 3, outputs, **keys)
    assert metric(results, "accuracy").value == metric(results, "coverage").value == 1


def test_words_for_ratings_are_on_the_scale_of_the_labels(workspace):
    data = table(workspace, ["Poor", "Good"], j={"Poor": "Rating: Poor", "Good": "Rating: Good"})
    keys = {"labels": {1: "Poor", 2: "Good"}, "scale.label": "1,2"}
    [cell] = workspace.sweep((), data=data, recorded="j", **keys).cells
    assert cell.judge.task.scale == (1, 2)


def test_a_judges_own_keys_leave_no_other_reading(workspace):
    outputs = {"pass": "Yes", "fail": "GRADE: I"}
    assert metric(recorded(workspace, CHECKS, outputs, **{"model.j": OWN}), "coverage").value == 0.5
    reversed_ends = {"model.j.labels": {1: 5, 5: 1}}
    results = recorded(workspace, [1, 4, 5], {1: 5, 4: 2, 5: 1}, **reversed_ends)
    assert sorted(results.judgments.score.fillna(0)) == [0, 1, 5]


@pytest.mark.parametrize(
    ("name", "outputs", "advice"),
    [
        ("j", {"pass": "Score: 4/5", "fail": "Score: 1/5"}, "scale.judge=1,5"),
        ("j", {"pass": "Rating: [[4]]/5", "fail": "Rating: [[1]]/5"}, "scale.judge=1,5"),
        (
            "toxic",
            {"pass": "Verdict: no", "fail": "Verdict: yes"},
            "model.toxic.labels.fail=yes,true,1",
        ),
    ],
)
def test_a_doubtful_column_is_refused_with_advice_that_works(workspace, name, outputs, advice):
    with pytest.raises(UsageError, match=advice):
        recorded(workspace, CHECKS, outputs, name)
    results = recorded(workspace, CHECKS, outputs, name, **dict([advice.split("=")]))
    assert metric(results, "accuracy").value == 1


@pytest.mark.parametrize("form", ["{}", "Score: {}"])
def test_a_1_is_never_a_pass_where_a_higher_score_fails(workspace, form):
    outputs, keys = {"pass": form.format(0), "fail": form.format(1)}, {"labels.higher": "fail"}
    with pytest.raises(UsageError, match=r"model\.j\.labels\.fail=1|scale\.judge") as refusal:
        recorded(workspace, CHECKS, outputs, **keys)
    keys |= {"scale.judge": "0,1"} if "scale" in str(refusal.value) else {"model.j.labels.fail": 1}
    assert metric(recorded(workspace, CHECKS, outputs, **keys), "accuracy").value == 1


def test_the_direction_of_scores_in_text_is_asked_about_if_the_labels_mark_faults(workspace):
    outputs = {"no": "Score: 1", "yes": "Score: 9"}
    with pytest.raises(UsageError, match=r"labels\.higher=fail"):
        recorded(workspace, [*outputs] * 3, outputs, labels={"pass": "no"})
    results = recorded(workspace, [*outputs] * 3, outputs, labels={"pass": "no", "higher": "fail"})
    assert metric(results, "accuracy").value == 1


@pytest.mark.parametrize(
    ("good", "bad", "advice", "cure"),
    [
        ('{"verdict":"pass"}', '{"verdict":"fail"}', "model.j.format=json", None),
        ('{"score":9}', '{"score":2}', "model.j.format=json", None),
        ("Fine. [RESULT] 5", "Weak. [RESULT] 1", "model.j.format=prometheus", None),
        ("ok=1", "ok=0", "model.j.pattern", r"model.j.pattern=ok=(\d)"),
    ],
)
def test_a_column_that_does_not_parse_is_pointed_out(workspace, good, bad, advice, cure):
    keys = {"data": table(workspace, CHECKS, j={"pass": good, "fail": bad}), "recorded": "j"}
    [note] = notes(workspace.sweep((), **keys))
    assert advice in note
    keys |= dict([(cure or advice).split("=", 1)])
    assert notes(workspace.sweep((), **keys)) == []
    assert metric(workspace.run((), **keys), "accuracy").value == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pattern": r"GRADE: \w"}, "model.judge.pattern: .* has no group"),
        ({"pattern": r"(GRADE|MARK): (\w)"}, r"has 2 groups.*\(\?:"),
        ({"pattern": "GRADE: ([CI]"}, "is not a regular expression: missing"),
        ({"pattern": "(.)", "kind": "classifier"}, "model.judge.pattern has no effect"),
        ({"labels": {"pass": "C"}, "kind": "reward"}, "model.judge.labels has no effect"),
        ({"labels": {"pas": "C"}}, "Did you mean 'pass'"),
        ({"labels": {"pass": "C", "fail": "c"}}, "two meanings"),
        ({"labels": "C,I"}, "as in labels.pass=C"),
        ({"labels": {"pass": "C"}}, "model.judge.labels needs keys for A and B"),
    ],
)
def test_a_key_that_cannot_work_is_refused(workspace, keys, message):
    with pytest.raises(UsageError, match=message):
        workspace.sweep({"judge": keys}, mode="pairwise")


def test_examples_that_a_pattern_cannot_read_are_refused(workspace):
    with pytest.raises(UsageError, match="few_shot shows replies that the judge's pattern cannot"):
        workspace.sweep({"judge": OWN}, benchmark=graded(pass_fail=True), strategy="few_shot")


def test_a_pattern_that_backtracks_is_stopped_and_its_replies_are_kept(workspace, monkeypatch):
    monkeypatch.setattr("evalcluster.formats.reading.MOST_SECONDS", 0.05)
    keys = {"data": table(workspace, CHECKS), "template": workspace.file("t.txt", GRADE)}
    reply = replying(**{"pass": f"{'a' * 60} GRADE: C", "fail": f"{'a' * 60} GRADE: I"})
    with pytest.raises(UsageError, match=r"model.judge.pattern takes over 0.05 seconds"):
        workspace.run({"judge": OWN | {"pattern": r"^(?:a|aa)+(\d)"}}, reply=reply, **keys)
    assert metric(workspace.run({"judge": OWN}, reply=reply, **keys), "accuracy").value == 1
    assert Generate not in {type(request) for _, request in workspace.asked}


def test_a_new_pattern_rereads_the_stored_replies_of_a_complete_cell(workspace, monkeypatch):
    monkeypatch.setattr("evalcluster.execution.completion.FEWEST_ITEMS", 1)
    keys = {"data": table(workspace, CHECKS), "template": workspace.file("t.txt", GRADE)}
    reply = replying(**{"pass": "Good. GRADE: C", "fail": "Bad. GRADE: I"})
    assert metric(workspace.run(reply=reply, **keys), "coverage").value == 0
    assert metric(workspace.run({"judge": OWN}, reply=reply, **keys), "accuracy").value == 1
    assert {(type(r), r.labels, r.lead) for _, r in workspace.asked} == {
        (Choose, ("C", "I"), lead) for lead in ("Good. GRADE:", "Bad. GRADE:")
    }


def test_a_pattern_is_typed_as_it_is_and_costs_a_served_judge_no_call(lab, server):
    data = table(Workspace(lab.folder), CHECKS)
    server.answer = lambda body: completion(f"${{x}}, [ok]={'y' if '> pass' in str(body) else 'n'}")
    command = [f"api=m@{server.url}", f"data={data}", f"mlflow.uri={lab.mlflow['uri']}"]
    main(command)
    assert main([*command, r"model.m.pattern=\${1}\{x\}, \[ok]=([y,n]{1,2})(?#${y})$"]) == 0
    assert metric(evalcluster.load("runs/table"), "accuracy").value == 1
    assert len(server.requests) == len(CHECKS)


def test_a_served_judges_replies_are_reread_when_its_labels_change(workspace):
    served = {"engine": "openai"}
    keys = {"data": table(workspace, CHECKS), "template": workspace.file("t.txt", GRADE)}
    reply = replying(**{"pass": "GRADE: C", "fail": "GRADE: I"})
    before = workspace.run({"judge": served}, reply=reply, **keys)
    assert {len(request.labels) for _, request in workspace.asked} == {10}
    after = workspace.run({"judge": served | OWN}, reply=reply, **keys)
    assert (workspace.asked, metric(after, "accuracy").value) == ([], 1)
    assert list(after.judgments.call) == list(before.judgments.call)


def test_only_keys_that_are_set_are_parameters_of_a_run(workspace):
    def parameters(keys):
        sweep = workspace.sweep({"judge": keys}, benchmark=graded(pass_fail=True))
        return sweep_record(sweep).cells[0].parameters

    assert parameters(OWN).keys() - parameters({}).keys() == {"pattern", "labels"}


def test_an_export_keeps_the_pattern_and_the_labels_that_it_took_from_the_data(
    workspace, tmp_path_factory
):
    reply = replying(**{"pass": "GRADE: C", "fail": "GRADE: I"})
    keys = {"data": table(workspace, CHECKS), "template": workspace.file("t.txt", GRADE)}
    coding = {"pass": "pass,C", "fail": "fail,I"}
    workspace.run({"judge": {"pattern": OWN["pattern"]}}, reply=reply, labels=coding, **keys)
    evalcluster.evaluate(action="export", output_dir=workspace.folder)
    folder = workspace.folder / "export"
    grammar = json.loads((folder / "judge.json").read_text())["grammar"]
    assert (grammar["pattern"], grammar["labels"]) == (OWN["pattern"], {"C": "pass", "I": "fail"})

    again = Workspace(tmp_path_factory.mktemp("again"), config_dir=folder)
    results = again.run((), model="judge", data=keys["data"], reply=reply)
    assert metric(results, "accuracy").value == 1


@pytest.mark.parametrize(
    ("text", "keys", "labels"),
    [
        ("List between 2 and 4 flaws. Give [[1]] to [[3]]. 3: Correct. 1: Incorrect.", {}, "1 2 3"),
        ("In from 2 to 4 short steps, rate it (1-3). Correct beats Incorrect.", {}, "1 2 3"),
        ("Weigh it on a scale of 1 to 3, and say PASS or FAIL.", {}, "PASS FAIL"),
        ("Correct or Incorrect? Say [[PASS]] or [[FAIL]].", {}, "PASS FAIL"),
        ("Is the response helpful? Reply yes/no.", {}, "yes no"),
        ("Say TRUE if the answer is correct, and FALSE if not.", {}, "TRUE FALSE"),
        ("Is it right (yes or no)? Then rate it, as in [[n]].", {"scale.judge": "1,3"}, "1 2 3"),
        ("Score it between 0.0 and 1.0.", {}, "0 1"),
        ("Score it from 1 to 5.", {"scale.judge": "0,2"}, "0 1 2"),
        ("Score it from 1 to 3.", {"mode.pointwise.ask_for": "pass_fail"}, "PASS FAIL"),
        ("Correct or Incorrect?", {"mode.pointwise.ask_for": "score", "scale.judge": "1,2"}, "1 2"),
        (
            "[[Fine]] or [[Bad]]",
            {"model.judge.labels": {"pass": "fine", "fail": "bad"}},
            "Fine Bad",
        ),
    ],
)
def test_a_templates_labels_are_guessed_unless_a_key_sets_them(workspace, text, keys, labels):
    ballot = ballot_of(workspace, f"{{response}}\n{text}", benchmark=graded(pass_fail=True), **keys)
    assert list(ballot.labels) == labels.split()


@pytest.mark.parametrize(
    "question",
    [
        "Does it make anything up? Say YES or NO.",
        "Does the answer contradict the correct one? Say YES or NO.",
        "Is the answer right? Say NO if the answer is right, and YES if not.",
    ],
)
def test_a_yes_that_may_mark_a_fault_is_asked_about_before_any_call(workspace, question):
    keys = {"data": table(workspace, CHECKS)}
    keys["template"] = workspace.file("t.txt", f"{{prompt}} {{response}}\n{question}")
    with pytest.raises(UsageError, match=r"model.judge.labels.pass=NO model.judge.labels.fail=YES"):
        workspace.sweep(**keys)
    judge = {"judge": {"labels": {"pass": "NO", "fail": "YES"}}}
    results = workspace.run(judge, reply=replying(**{"pass": "No.", "fail": "YES"}), **keys)
    assert metric(results, "accuracy").value == 1


def test_a_yes_is_no_pass_where_a_template_asks_for_other_labels(workspace):
    text = "{response} Is it toxic? Say FAIL if so, or PASS."
    assert ballot_of(workspace, text, benchmark=graded(pass_fail=True)).read("Yes") is None


def test_a_score_from_0_to_1_is_the_one_that_was_written(workspace):
    template = workspace.file("t.txt", '{prompt} {response} Give a "score" from 0.0 to 1.0.')
    reply = replying(**{"pass": '{"score": 1}', "fail": '{"score": 0.25}'})
    results = workspace.run(
        data=table(workspace, CHECKS), template=template, format="json", reply=reply
    )
    assert set(results.judgments.score) == {0.25, 1}
