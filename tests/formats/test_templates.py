import pytest

from evalcluster import UsageError
from evalcluster.plugins import Choose, Generate
from tests.support import graded, metric, pairs, sums

PAIR = "{prompt}\nResponse A:\n{response_a}\nResponse B:\n{response_b}\nSay [[A]] or [[B]]."


def ballot_of(workspace, text, **keys):
    sweep = workspace.sweep(template=workspace.file("t.txt", text), **keys)
    [cell], item = sweep.cells, sweep.items(sweep.cells[0])[0]
    return cell.prompt_builder.ballot(item, *item.responses or ("7",))


@pytest.mark.parametrize("text", ["{response_b}", "${oc.env:HOME}", "{{ 7*7 }}", r"\1 %s {0} {x}"])
def test_the_datas_text_stays_literal(workspace, text):
    ballot = ballot_of(
        workspace, "{prompt}|{response_a}|{response_b}", benchmark=pairs(size=1, text=text)
    )
    assert ballot.prompt == f"Task <0>{text}|good|poor and long"


def test_only_placeholders_change_in_a_template(workspace):
    text = '{{ Prompt }} {response_a}{{response_b}} {"score": 1} {{n}} ${oc.env:HOME} {{ 7*7 }}'
    assert ballot_of(workspace, text, benchmark=pairs(size=1)).prompt == (
        'Task <0> goodpoor and long {"score": 1} {n} ${oc.env:HOME} {{ 7*7 }}'
    )


def test_a_template_saved_on_windows_is_the_same_template(workspace, tmp_path):
    (tmp_path / "평가(1).TXT").write_bytes(
        f"{PAIR}\n[[\n\n".replace("\n", "\r\n").encode("utf-8-sig")
    )
    workspace.run(template=workspace.file("clean.txt", f"{PAIR}\n[["))
    results = workspace.run(template=tmp_path / "평가(1).TXT")
    assert (workspace.asked, set(results.metrics.variant)) == ([], {"template=평가(1)"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"{promt} {response}", "Did you mean 'prompt'.*write {{promt}}"),
        (b"{prompt} {response_a}", "must hold {response_a} and {response_b}, or else {response}"),
        (b"{prompt}", "must hold"),
        (PAIR.encode("utf-16"), "not text in UTF-8"),
        (PAIR.encode("utf-16-le"), "not text in UTF-8"),
        (b" \n", "is empty"),
        (b"{response}" * 100_001, "the limit is 1 MB"),
        (None, "Cannot read the template or rubric .*t.txt: No such file"),
    ],
    ids=range(8),
)
def test_a_bad_template_is_refused_with_its_cause(workspace, tmp_path, content, message):
    if content:
        (tmp_path / "t.txt").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        workspace.sweep(template=tmp_path / "t.txt")


def test_a_judge_writes_its_reply_unless_the_template_ends_where_the_label_starts(workspace):
    written = workspace.run(template=workspace.file("t.txt", PAIR))
    assert [type(request) for _, request in workspace.asked] == [Generate] * 24 + [Choose] * 24
    assert workspace.asked[-1][1].lead == "I say [["
    prompts = set(workspace.prompts())

    at_once = workspace.run(template=workspace.file("t.txt", f"{PAIR}\n[["))
    assert {(type(request), request.lead) for _, request in workspace.asked} == {(Choose, "[[")}
    assert set(workspace.prompts()) == prompts
    assert metric(written, "brier").value == metric(at_once, "brier").value > 0


@pytest.mark.parametrize(
    ("text", "benchmark", "labels"),
    [
        (PAIR, pairs(), "A B"),
        (f"{PAIR} Or [[C]].", pairs(), "A B C"),
        ("{response} [[1]] to [[5]]", graded(), "1 2 3 4 5"),
        ("{response} [[1]] to [[10]]", graded(pass_fail=True), "1 2 3 4 5 6 7 8 9 10"),
        ("{response} In 2-3 lines, on a scale of 0-3.", graded(), "0 1 2 3"),
        ("{response} Reply PASS or FAIL.", graded(), "PASS FAIL"),
        ("{response} [[pass]] or [[fail]]", graded(), "PASS FAIL"),
        ("{response} [[Correct]] or [[Incorrect]]", graded(pass_fail=True), "Correct Incorrect"),
        ("{question} {response} [[PASS]] or [[FAIL]]", sums(), "PASS FAIL"),
    ],
)
def test_the_labels_are_those_that_the_template_offers(workspace, text, benchmark, labels):
    assert list(ballot_of(workspace, text, benchmark=benchmark).labels) == labels.split()


def test_a_templates_scale_outranks_its_formats(workspace):
    keys = {
        "benchmark": graded(),
        "format": "mt_bench",
        "model.judge.template": workspace.file("t", "{response}"),
    }
    assert workspace.sweep(**keys).cells[0].prompt_builder.empty_ballot.scale == (1, 10)
    assert workspace.sweep(**keys, scale={"judge": "1,5"}).cells[
        0
    ].prompt_builder.empty_ballot.scale == (1, 5)


def test_templates_are_an_axis_and_an_edit_reruns_only_its_own_calls(workspace):
    files = [
        "default",
        workspace.file("v1.txt", f"{PAIR}\n[["),
        workspace.file("v2.txt", f"Hi. {PAIR}\n[["),
    ]
    results = workspace.run(template=files)
    assert list(results.judgments.variant.unique()) == ["", "template=v1", "template=v2"]
    assert len(workspace.asked) == 72
    workspace.file("v2.txt", f"Hello. {PAIR}\n[[")
    workspace.run(template=files)
    assert [prompt[:6] for prompt in workspace.prompts()] == ["Hello."] * 24


def test_two_templates_cannot_share_a_name(workspace):
    with pytest.raises(UsageError, match="both be named 'v'"):
        workspace.sweep(template=[workspace.file("v.txt", PAIR), workspace.file("v.md", PAIR)])
