"""The gate and the ranking never credit a judge with what was not measured."""

import json
from pathlib import Path

import pytest

import evalcluster
from tests.safe_defaults.support import TOO_LONG, checks, number_in, verdict, write
from tests.server import completion, refusal


def skipping_and_steady(body):
    """One judge is too long on the hard half and right on the rest. The other errs on 14%."""
    n = number_in(body) % 100
    if body["model"] == "skipping":
        return TOO_LONG if n >= 50 else verdict(body)
    return verdict(body, right=n < 86)


def test_a_bound_excuses_only_the_status_that_it_names(command, server):
    server.answer = skipping_and_steady
    gate = ["require.accuracy.min=0.9", "require.error_rate.max=0.02"]
    ended = command(checks(200), f"api=skipping@{server.url}", *gate)
    assert ended.status == 3
    assert "50.0% of its rows have no verdict (too_long)" in ended.text

    report = ["action=report", "name=labels", *gate]
    assert command(*report, "require.too_long_rate.max=0.7").status == 0
    assert command(*report, "require.too_long_rate.min=0").status == 3
    assert command(*report, "require.coverage.min=0.3").status == 0
    assert command(*report, "require.coverage.max=1").status == 3


@pytest.mark.parametrize("bound", ["error_rate.max=0.2", "coverage.min=0.8"])
def test_a_bound_on_missing_rows_holds_on_the_labelled_rows_too(command, server, bound):
    labels = ["fail", "pass"] * 10 + [None] * 100
    rows = ({"prompt": f"<{n}>", "response": "R", "label": x} for n, x in enumerate(labels))
    server.answer = lambda body: refusal(400, "No.") if number_in(body) < 10 else verdict(body)
    gate = ["require.accuracy.min=0.5", f"require.{bound}"]
    ended = command(write("few.csv", rows), f"api=m@{server.url}", *gate)
    assert ended.status == 3
    assert f"on its 20 labelled rows, {bound.split('.')[0]} is 0.500" in ended.text


def test_a_few_missing_rows_must_pass_as_mistakes(command, server):
    server.answer = lambda body: refusal(400, "No.") if number_in(body) < 4 else verdict(body)
    ended = command(checks(100), f"api=m@{server.url}", "require.accuracy.min=0.95")
    assert ended.status == 3
    assert "(error) count as mistakes, accuracy is 0.960" in ended.text
    assert command("action=report", "name=labels", "require.accuracy.min=0.85").status == 0


def test_a_judge_with_low_coverage_neither_leads_nor_is_exported(command, server):
    server.answer = skipping_and_steady
    ended = command(checks(100), f"api=skipping@{server.url},steady@{server.url}")
    reason = "skipping is not a candidate, because its score leaves out 50.0% of the labelled rows"
    assert reason in ended.text
    assert "Use steady" in Path("runs/labels/report.html").read_text()

    ended = command("action=export", "name=labels")
    assert "Exported steady" in ended.text
    assert reason in ended.text
    ended = command("action=export", "name=labels", "model=skipping")
    assert "No judge is exported. The score of skipping" in ended.text
    assert list(Path("runs/labels/export").rglob("*.yaml")) == []


def test_judges_are_ranked_on_the_rows_that_they_share(command, server):
    """Both judges miss rows 0 to 3. The one that skips them has the higher score of its own."""

    def answer(body):
        n = number_in(body)
        if body["model"] == "skipping":
            return TOO_LONG if n < 4 else verdict(body, right=n not in (10, 11))
        return verdict(body, right=n >= 4)

    server.answer = answer
    command(checks(100), f"api=skipping@{server.url},steady@{server.url}")
    assert "Exported steady" in command("action=export", "name=labels").text


def test_a_correlation_over_the_few_parsed_replies_fails(command):
    rows = (
        {"prompt": f"Task {n}", "response": "Reply", "label": n % 5 + 1}
        | {"judge": n % 5 + 1 if n < 40 else "No idea."}
        for n in range(200)
    )
    ended = command(write("rated.csv", rows), "recorded=judge", "require.pearson.min=0.8")
    assert ended.status == 3
    assert "80.0% of its rows have no verdict (unparsed)" in ended.text


def test_a_judge_without_the_metric_fails_the_gate(command):
    rows = (
        {"prompt": f"Task {n}", "response": "Reply", "label": n % 5 + 1, "stars": n % 5 + 1}
        | {"reward": n * 0.37 - 9}
        for n in range(40)
    )
    ended = command(write("rated.csv", rows), "recorded=stars,reward", "require.accuracy.min=0.7")
    assert ended.status == 3
    assert "accuracy was not measured for reward on rated." in ended.text


def test_a_judge_that_was_skipped_on_one_benchmark_fails_the_gate(command, server):
    server.answer = lambda body: completion("[[A]] [[PASS]]")
    rows = ({"prompt": f"Task {n}", "response": "R", "label": "pass", "own": "pass"} for n in "ab")
    judges = ["recorded=own", f"api=m@{server.url}", "benchmark=demo_pairs", "limit=2"]
    ended = command(write("mine.csv", rows), *judges, "require.accuracy.min=0")
    assert ended.status == 3
    assert "own was not run on demo_pairs." in ended.text


@pytest.fixture
def half_of_judgebench(command):
    file = Path("data/judgebench/data/dataset=judgebench,response_model=gpt-4o-2024-05-13.jsonl")
    file.parent.mkdir(parents=True)
    rows = (
        {"pair_id": n, "question": f"Task {n}", "response_A": "good", "response_B": "poor"}
        | {"label": "A>B", "source": "livecodebench", "own": "A>B", "own_swapped": "B>A"}
        for n in range(30)
    )
    file.write_text("\n".join(map(json.dumps, rows)))
    return ["benchmark=judgebench", "data_dir=data", "recorded=own", "name=half"]


def test_a_part_of_a_benchmark_is_never_shown_as_the_whole(command, half_of_judgebench):
    gate = "require.official_accuracy.min=0.5"
    ended = command(*half_of_judgebench, gate)
    assert ended.status == 2
    assert "has no file for claude" in ended.text
    assert "only=gpt" in ended.text

    ended = command(*half_of_judgebench, gate, "benchmark.judgebench.only=gpt", "limit=20")
    assert ended.status == 3
    assert "20 of 30 items, from gpt only" in ended.text
    assert "some parts of judgebench were not run" in ended.text
    official = evalcluster.load("runs/half").metrics.query("metric == 'official_accuracy'")
    assert "part=gpt" in set(official.slice)
    assert "all" not in set(official.slice)


@pytest.mark.parametrize(("limit", "status"), [(3, 3), (38, 0)])
def test_a_sample_that_misses_a_subset_has_no_official_score(command, limit, status):
    rows = (
        {"prompt": f"Task {n}", "response_a": "good", "response_b": "poor", "label": "A"}
        | {"subset": n % 4, "own": "A", "own_swapped": "B"}
        for n in range(40)
    )
    run = [write("own.csv", rows), "recorded=own", "benchmark.own.official=llmbar"]
    assert command(*run, f"limit={limit}", "require.official_accuracy.min=0").status == status


@pytest.mark.parametrize("content", [None, "{not JSON"])
def test_a_benchmark_that_cannot_be_loaded_is_a_failure(command, server, content):
    Path("data/squad_v2").mkdir(parents=True)
    if content:
        Path("data/squad_v2/dev-v2.0.json").write_text(content)
    sweep = ["benchmark=squad_v2,demo_pairs", "data_dir=data", "limit=2", f"api=m@{server.url}"]
    ended = command(*sweep)
    assert ended.status == 1
    assert "squad_v2 was not run. It did not load:" in ended.text
    results = evalcluster.load("runs/default")
    assert list(results.failures) == ["squad_v2"]
    assert set(results.judgments.benchmark) == {"demo_pairs"}
    assert command("action=report", "name=default").status == 1
