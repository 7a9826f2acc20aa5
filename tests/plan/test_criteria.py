"""Each criterion has its own labels, question and calls."""

import pytest

from evalcluster.errors import UsageError
from evalcluster.plan.notes import notes
from tests.criteria_support import RUBRICS, faithful, logs, recorded_logs, right, with_rubrics
from tests.support import configure

JUDGE = {"judge": {"verdict": "text"}}
BOTH = ["faithful", "helpful"]


@pytest.fixture
def data(workspace):
    return workspace.table(logs(10))


def test_adding_a_criterion_makes_calls_for_that_one_alone(workspace, data):
    workspace.run(JUDGE, reply=right, data=data, criteria="faithful")
    assert ["quality: faithful." in prompt for prompt in workspace.prompts()] == [True] * 10
    results = workspace.run(JUDGE, reply=right, data=data, criteria=BOTH)
    assert ["quality: helpful." in prompt for prompt in workspace.prompts()] == [True] * 10
    assert set(results.judgments.benchmark) == {"table"}
    assert list(results.decisions.criterion) == BOTH


def test_with_a_kind_labels_that_come_later_cost_no_call(workspace):
    criteria = {"faithful": {"kind": "pass_fail"}, "helpful": {"kind": "rating"}}
    unlabelled = workspace.table(logs(10, faithful=None, helpful=None, label=faithful))
    results = workspace.run(JUDGE, reply=right, data=unlabelled, criteria=criteria)
    assert (len(workspace.asked), results.judgments.label.notna().sum()) == (20, 0)
    assert "has no column helpful, so that criterion is unlabelled" in workspace.warnings[-1]
    results = workspace.run(JUDGE, reply=right, data=workspace.table(logs(10)), criteria=criteria)
    assert workspace.asked == []
    assert list(results.metrics.query("metric == 'accuracy'").value) == [1, 1]


def test_a_response_is_held_to_its_criterions_rubric_alone(workspace):
    data = workspace.table(logs(2, context=lambda n: "A passage.", rubric=lambda n: "Rhyme."))
    criteria = {"faithful": {"rubric": workspace.file("rubric.txt", "Be exact.")}, "helpful": None}
    workspace.run(JUDGE, reply=right, data=data, criteria=criteria)
    [prompt] = [text for text in workspace.prompts() if "Be exact." in text and "<0>" in text]
    assert "Does the response meet the rubric?" in prompt
    assert "Rhyme." not in prompt
    [note] = [text for text in workspace.warnings if "The column rubric is not shown" in text]
    assert note.startswith("table: ")


def test_a_sweep_file_has_criteria_and_the_command_narrows_them(workspace, data, tmp_path):
    (tmp_path / "sweep").mkdir()
    text = f"data: {data}\ncriteria:\n  faithful: {{rubric: Be exact.}}\n  helpful:\n"
    workspace.file("sweep/mine.yaml", f"{text}studies: [{{benchmark: llmbar, samples: 1}}]\n")
    whole = configure("+sweep=mine", "benchmark.table.slice_by=id", config_dir=tmp_path)
    assert whole.studies[0].benchmark == ("table/faithful", "table/helpful")
    assert whole.benchmark["table/helpful"]["slice_by"] == "id"
    narrow = configure("+sweep=mine", "criteria=faithful", config_dir=tmp_path).benchmark
    assert list(narrow) == ["llmbar", "table/faithful"]
    assert narrow["table/faithful"]["rubric"] == "Be exact."


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("criteria=swapped", "ends a recorded judge's columns"),
        ("criteria=Context", "is a field"),
        ("criteria=good,Good", "could not be told apart"),
        ("criteria=good,good_a", "could not be told apart"),
        ("criteria=good,good", "names good twice"),
        ("criteria=good/bad", "Use letters"),
        ("criteria=good criteria.godo.rubric=x", "Did you mean 'good'"),
        ("criteria=good criteria.good.rubrik=x", "Did you mean 'rubric'"),
        ("criteria=good criteria.good.rubric=rubrics/good.txt", "there is no file"),
        ("criteria=good criteria.good.kind=pass_fail criteria.good.scale=1,5", "one kind"),
        ("criteria=good columns.label=x", "criteria.good.label=NAME"),
        ("criteria=good rubric=x.txt", "criteria.good.rubric=FILE"),
        ("criteria.one.rubric=Same criteria.two.rubric=Same", "have the same rubric"),
        ("criteria=one,two action=train", "one criterion at a time"),
        ("criteria=good data=null benchmark=llmbar", "Add data=FILE"),
    ],
)
def test_a_mistake_in_the_keys_is_refused(keys, message):
    with pytest.raises(UsageError, match=message):
        configure("data=logs.csv", *keys.split())


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        ([{"question": "q", "reference": "a"}], {}, "holds questions"),
        (logs(4), {"columns": {"context": "helpful"}}, "both the context and a label"),
        (logs(4), {"function": "tests.criteria_support.peeks"}, "it holds labels"),
        (logs(4), {"recorded": "gpt"}, "gpt_faithful"),
        (logs(4, faithful=lambda n: "xyz"[n % 3]), {}, "criteria.faithful.labels.pass="),
    ],
)
def test_a_table_that_does_not_suit_its_criteria_is_refused(workspace, rows, keys, message):
    with pytest.raises(UsageError, match=message):
        workspace.sweep(data=workspace.table(rows), criteria=BOTH, **keys)


def test_a_judge_that_cannot_be_told_the_criterion_is_skipped_or_pointed_out(workspace, data):
    template = workspace.file("t.txt", "{prompt} {response} Reply [[PASS]] or [[FAIL]].")
    models = {
        "fixed": {"template": template},
        "own": {"template": template, "criterion": "faithful"},
        "pinned": {"prompt": {"rubric": "Be kind."}},
        "rm": {"kind": "reward"},
    }
    sweep = workspace.sweep(
        models, data=data, criteria=BOTH, function="tests.criteria_support.by_length"
    )
    assert [c.key.criterion for c in sweep.cells if c.key.model in ("fixed", "own", "pinned")] == [
        "faithful"
    ]
    assert "for fixed: its template has no {rubric}, so it would give one" in sweep.skipped[0]
    assert "for pinned: its config has a rubric of its own" in sweep.skipped[1]
    warned = [note.split()[0] for note in notes(sweep) if "one output for all" in note]
    assert sorted(warned) == ["by_length", "rm"]


def test_a_function_gets_each_rubric(workspace, data):
    function = "tests.criteria_support.by_rubric"
    sweep = workspace.sweep((), data=data, criteria=with_rubrics(), function=function)
    assert {cell.key.criterion: cell.judge.rubric for cell in sweep.cells} == RUBRICS


def test_a_recorded_judge_is_skipped_on_the_criterion_that_it_lacks(workspace):
    data = workspace.table(recorded_logs(facts_helpful=None))
    sweep = workspace.sweep((), data=data, criteria=BOTH, recorded="facts,tone")
    assert len(sweep.cells) == 3
    assert sweep.skipped == (
        "pointwise on table/helpful for facts: the data has no column facts_helpful",
    )


def test_the_criterion_comes_before_a_suffix_in_a_row_for_each_judge(workspace):
    rows = [
        {"id": n, "who": who, "prompt": f"q{n}", "response_a": "x", "response_b": "y"}
        | {"clear": "A", "out_clear": first, "out_clear_swapped": "B"}
        | {"kind": "B", "out_kind": "B", "out_kind_swapped": "A"}
        for n in range(4)
        for who, first in (("one", "A"), ("two", "B"))
    ]
    keys = {"criteria": "clear,kind", "recorded": "out", "columns": {"judge": "who"}}
    metrics = workspace.run((), data=workspace.table(rows), **keys).metrics
    accuracy = metrics.query("metric == 'accuracy'").set_index(["criterion", "model"]).value
    assert accuracy.to_dict() == {
        **{("clear", "one"): 1, ("clear", "two"): 0.5},
        **{("kind", "one"): 1, ("kind", "two"): 1},
    }


def test_another_criterion_is_no_other_domain(workspace):
    keys = {"criteria": BOTH, "recorded": "facts,tone", "model.facts.home": "table/faithful"}
    data = workspace.table(recorded_logs())
    results = workspace.run((), data=data, reference_judge=None, **keys)
    assert "domain_gap" not in set(results.metrics.metric)
