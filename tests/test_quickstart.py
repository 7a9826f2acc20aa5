"""These tests cover the quickstart's sample, and the faults that are planted in its judges."""

from collections import Counter
from pathlib import Path

import pytest

import evalcluster
from evalcluster.benchmarks import demo
from evalcluster.cli import main

SAMPLE = Path(demo.__file__).with_name("judged_pairs.csv")
INVENTED = "demo_ash,demo_birch,demo_cedar,demo_elm"


@pytest.fixture(scope="module")
def results(tmp_path_factory, tracking_uri):
    """Return the results of the quickstart's invented judges, without its real model."""
    folder = tmp_path_factory.mktemp("quickstart")
    keys = [f"model={INVENTED}", f"output_dir={folder}", f"mlflow.uri={tracking_uri}"]
    assert main(["+sweep=quickstart", *keys]) == 0
    return evalcluster.load(folder)


def test_the_planted_faults_are_found_and_no_others(results):
    planted = {("demo_ash", "length"), ("demo_birch", "position"), ("demo_elm", "slices")}
    problems = results.checks[results.checks.state == "problem"]
    assert set(zip(problems.model, problems.check, strict=True)) == planted
    assert set(results.judgments.status) == {"ok"}


def test_the_sound_judge_is_clearly_the_best(results):
    [decision] = results.decisions.itertuples()
    assert (decision.decision, decision.model) == ("use", "demo_cedar")
    assert "It beats the next judge" in decision.reason


def test_the_page_says_that_the_sample_and_its_judges_are_made_up(results):
    page = (results.output_dir / "report.html").read_text()
    assert "model-written" in page
    assert "invented" in page


def test_the_better_response_is_in_either_slot_alike_and_is_the_longer_in_60_percent(workspace):
    pairs = workspace.items(benchmark="demo_judged_pairs")
    kinds = Counter((p.label, "AB"[len(p.responses[1]) > len(p.responses[0])]) for p in pairs)
    assert kinds == {("A", "A"): 36, ("B", "B"): 36, ("A", "B"): 24, ("B", "A"): 24}


def test_the_sample_reads_the_same_as_a_file_of_the_users(workspace):
    own = workspace.items(data=str(SAMPLE), recorded=INVENTED)
    sweep = workspace.sweep((), sweep="quickstart", benchmark="demo_judged_pairs")
    [shipped] = sweep.inputs.items.values()
    assert {item.id: item for item in own} == {item.id: item for item in shipped}


def test_a_users_file_beside_the_quickstart_needs_no_columns_of_the_invented_judges(workspace):
    row = {"prompt": "Hi", "response_a": "Hello", "response_b": "No", "label": "A", "own": "A"}
    keys = {"data": workspace.table([row]), "recorded": "own"}
    cells = workspace.sweep((), sweep="quickstart", **keys).cells
    assert {c.key.model for c in cells if c.key.benchmark == "table"} == {"smollm2_135m", "own"}
