"""The table of judges by criteria, and each criterion's gate, drift and export."""

import re
import shlex

import pyarrow.parquet as pq
import pytest

import evalcluster
from evalcluster.cli import main
from evalcluster.errors import UsageError
from tests.criteria_support import (
    RUBRICS,
    faithful,
    helpful,
    logs,
    recorded_logs,
    right,
    with_rubrics,
)
from tests.workspace import Workspace

KEYS = {"criteria": "faithful,helpful", "recorded": "facts,tone"}


def run(workspace, rows=None, **keys):
    return workspace.run((), data=workspace.table(rows or recorded_logs()), **KEYS | keys)


def test_each_criterion_has_its_own_judge_in_every_output(workspace, opened):
    results = run(workspace)
    assert list(results.decisions.model) == ["facts", "tone"]
    assert "On table/helpful: Use tone" in repr(results)
    ending = workspace.printed().partition("Which judge for each criterion?")[2]
    assert "Use facts for faithful; tone for helpful." in ending
    assert re.search(r"facts \* 100.0% \[.*?\] \S+ \[.*?\] tone 50.0% \[.*?\] \* 1.00", ending)
    assert "benchmark" not in ending
    page = opened(workspace.report(), width=360)
    assert page.get_attribute("main > section", "id") == "criteria"
    chosen = page.locator("#criteria .chosen").evaluate_all("x => x.map(c => c.dataset.label)")
    assert [label.split(",")[0] for label in chosen] == ["faithful", "helpful"]


def test_no_judge_is_marked_where_none_is_of_use(workspace):
    run(workspace, recorded_logs(helpful=None), recorded="tone")
    ending = workspace.printed().partition("Which judge for each criterion?")[2]
    assert "No judge can be recommended for any of the 2 criteria." in ending
    assert re.search(r"tone 50.0% \[.*?\] no labels decision use none undecided", ending)


def test_a_bound_of_one_kind_leaves_out_the_other_kind_and_says_so(workspace):
    keys = {"recorded": "facts", "require": {"accuracy": {"min": 0.8}}}
    assert run(workspace, **keys).unmet == []
    [line] = workspace.run_report.gate_exemptions
    assert "not checked on helpful, which is rated" in line

    results = run(workspace, **keys, **{"require.helpful.pearson.min": 0.5})
    [line] = results.unmet
    assert line.startswith("facts/table/helpful/pointwise: pearson is")
    assert workspace.run_report.gate_exemptions == []
    gate = results.checks.query("check == 'require'").set_index("criterion").state
    assert gate.to_dict() == {"faithful": "no_problem_found", "helpful": "problem"}


@pytest.mark.parametrize("bound", ["require.accuracy.min", "reject.accuracy.below"])
def test_an_unlabelled_criterion_does_not_pass_on_anothers_figures(workspace, bound):
    [line] = run(workspace, recorded_logs(helpful=None), recorded="facts", **{bound: 0.8}).unmet
    assert line.startswith("table/helpful: accuracy was not measured")


def test_drift_is_measured_for_each_criterion(workspace):
    run(workspace, criteria="faithful")
    worse = recorded_logs(facts_faithful=lambda n: faithful(n + (n < 20)))
    keys = {"baseline": workspace.folder, "reject.faithful.accuracy_drift.below": 0}
    results = run(workspace, worse, **keys)
    assert list(results.changed_verdicts.criterion) == ["faithful"] * 20
    [line] = results.unmet
    assert line.startswith("facts/table/faithful/pointwise: accuracy_drift is -0.333")
    assert "tone on table/helpful has no match in that run" in workspace.printed()


def test_a_criterion_is_not_compared_with_another_on_the_same_rows(workspace):
    run(workspace, criteria="faithful")
    with pytest.raises(UsageError, match="has no judge with the name"):
        run(workspace, criteria="helpful", baseline=workspace.folder)


def test_tables_from_before_criteria_load_with_the_column(workspace):
    workspace.run()
    for name in ("metrics", "judgments", "comparisons", "changed_verdicts"):
        file = workspace.folder / f"{name}.parquet"
        pq.write_table(pq.read_table(file).drop_columns("criterion"), file)
    results = evalcluster.load(workspace.folder)
    assert set(results.metrics.criterion) == set(results.judgments.criterion) == {""}
    assert "criterion" in results.changed_verdicts


def test_each_exported_judge_makes_its_criterions_calls(workspace, tmp_path_factory, capsys):
    data, model = workspace.table(logs(context=lambda n: f"Text {n}.")), {"j": {"verdict": "text"}}
    results = workspace.run(model, reply=right, data=data, criteria=with_rubrics())
    for command in results.decisions.next_step:
        assert main(shlex.split(command)[1:]) == 0
    folder = workspace.folder / "export"
    assert sorted(file.stem for file in folder.glob("model/*")) == ["j_faithful", "j_helpful"]
    commands = re.findall(r"evalcluster --config-dir \S+ (.*) data=FILE", capsys.readouterr().out)
    for name, command in zip(RUBRICS, commands, strict=True):
        again = Workspace(tmp_path_factory.mktemp(name), config_dir=folder)
        keys = dict(word.split("=") for word in command.split())
        again.run((), reply=right, data=data, baseline=workspace.folder, **keys)
        asked = {r for _, r in workspace.asked if RUBRICS[name] in r.messages[-1].content}
        assert (len(asked), {request for _, request in again.asked}) == (40, asked)
        assert "0 of 40" in again.printed()


def test_a_function_is_exported_and_loaded_for_each_criterion(tmp_path, tracking_uri):
    place = {"output_dir": tmp_path, "mlflow": {"uri": tracking_uri}}
    function = "tests.criteria_support.by_rubric"
    evalcluster.evaluate(data=logs(), criteria=with_rubrics(), function=function, **place)
    with pytest.raises(UsageError, match="Did you mean 'helpful'"):
        evalcluster.evaluate(
            action="report", require={"helpfull": {"pearson": {"min": 0}}}, **place
        )
    evalcluster.evaluate(action="export", output_dir=tmp_path)
    with pytest.raises(UsageError, match="has the judges faithful, helpful"):
        evalcluster.load_judge(tmp_path / "export")
    row = {"prompt": "Question <7>", "response": "An answer."}
    assert evalcluster.load_judge(tmp_path / "export", name="faithful")(**row).verdict == "pass"
    assert evalcluster.load_judge(tmp_path / "export", name="helpful")(**row).score == helpful(7)
