"""These tests run Python functions as judges, through the command and from Python."""

import sys
import threading
from functools import partial

import pytest

from evalcluster.cli import main
from evalcluster.errors import UsageError
from tests.functions.conftest import graded_rows
from tests.support import metric

RULE = """
    def judge(response):
        note(response)
        return "good" in response
"""


def pair_rows(**more):
    good, poor = "This answer is a good one, {}.", "This answer is a poor one, number {}."
    return [
        {
            "prompt": f"Question {n}?",
            "response_a": (good if n % 2 else poor).format(n),
            "response_b": (poor if n % 2 else good).format(n),
            "label": "A" if n % 2 else "B",
            **more,
        }
        for n in range(8)
    ]


def test_a_function_is_sliced_probed_gated_and_called_again_only_when_it_changes(project):
    project.write(RULE)
    assert project.command("probes=verbosity", "require.accuracy.min=0.7") == 0
    assert len(set(project.calls())) == 72
    runs = {run.info.run_id for run in project.lab.mlflow_runs()}

    project.write(RULE + "\n    def unrelated(): ...")
    results = project.run(probes="verbosity")
    assert project.calls() == []
    assert metric(results, "accuracy", "subset=late", variant="").value == 1
    assert {run.info.run_id for run in project.lab.mlflow_runs()} == runs

    project.write(RULE.replace("good", "poor"))
    assert project.command("require.accuracy.min=0.7") == 3
    assert len(project.calls()) == 24


def test_pairs_are_compared_in_both_orders_or_scored_one_by_one(project):
    project.data(pair_rows())
    project.write("""
        def first(response_a, response_b, **kwargs):
            note(kwargs)
            return "A"

        async def compares(prompt, response_a, response_b):
            return 1.25 if "good" in response_a else 1.75

        def scores(response):
            return -len(response)
    """)
    results = project.run("first,compares,scores")
    assert project.calls() == [({},)] * 16
    accuracies = {m: metric(results, "accuracy", model=m) for m in ("first", "compares", "scores")}
    assert {m: (row["mode"], row.value) for m, row in accuracies.items()} == {
        "first": ("pairwise", 0.5),
        "compares": ("pairwise", 1),
        "scores": ("pointwise", 1),
    }
    rows = results.judgments.query("model == 'compares' and label == 'A'")
    assert set(rows.p_a) == {0.75}


def test_candidates_are_compared_unless_a_column_belongs_to_one_of_them(project, capsys):
    rows = graded_rows(8)
    project.data(r | {"prompt": f"Q{n // 4}", "size": n} for n, r in enumerate(rows))
    project.write("""
        def judge(response_a, response_b):
            return "A" if "good" in response_a else "B"

        def sized(response_a, response_b, size): ...
    """)
    results = project.run("judge,sized")
    assert metric(results, "accuracy").value == 1
    assert "the column size differs between the responses" in " ".join(
        capsys.readouterr().out.split()
    )


def test_results_of_every_kind_are_read_as_a_recorded_cell_would_be(project):
    import numpy as np

    def answer(text, reason):
        return {"choices": [{"message": {"content": text}, "finish_reason": reason}]}

    forms = {
        "bits": (1, 0),
        "arrays": (np.True_, np.False_),
        "texts": ("It holds. [[PASS]]", "[[FAIL]]"),
        "dicts": ({"verdict": "yes", "reason": "Not [[FAIL]]"}, {"verdict": False}),
        "scores": (1e-120, -2.5),
        "fields": ({"score": 0.7}, {"score": 0.2}),
        "cut": (answer("[[PASS]]", "stop"), answer("[[FAIL]]", "length")),
        "blank": (None, float("nan")),
    }
    functions = {
        name: partial(lambda response, form: form["good" not in response], form=form)
        for name, form in forms.items()
    }
    results = project.run(functions)
    for name in ("bits", "arrays", "texts", "dicts", "scores", "fields"):
        assert metric(results, "accuracy", model=name).value == 1, name
    rows = results.judgments.groupby("model")
    assert set(rows.get_group("bits").threshold.isna()) == {True}
    assert set(rows.get_group("scores").score) == {1e-120, -2.5}
    assert set(rows.get_group("cut").status) == {"ok", "cut_off"}
    assert set(rows.get_group("blank").status) == {"unparsed"}


def test_scores_take_the_scale_of_the_ratings_only_if_they_fit_it(project):
    project.data(row | {"label": n % 5 + 1} for n, row in enumerate(graded_rows()))

    def stars(response):
        return int(response.split()[-1][:-1]) % 5 + 1

    def slips(response):
        return -1 if response.endswith(" 3.") else stars(response)

    results = project.run([stars, lambda response: stars(response) / 7])
    assert metric(results, "mean_error", model="stars").value == 0
    assert metric(results, "pearson", model="lambda").value == pytest.approx(1)
    assert results.metrics.query("model == 'lambda' and metric == 'mean_error'").empty
    with pytest.raises(UsageError, match=r"returned -1, .* model.slips.prompt.scale=1,5;"):
        project.run(slips)
    results = project.run(slips, **{"model.slips.prompt.scale": "1,5"})
    assert list(results.judgments.status).count("unparsed") == 1


def test_a_true_that_may_mark_a_fault_is_asked_about_at_no_second_cost(project, capsys):
    project.write(RULE.replace("judge", "is_toxic").replace("good", "poor"))
    assert project.command(function="is_toxic") == 2
    assert "model.is_toxic.labels.fail=true,yes,1" in capsys.readouterr().err
    results = project.run("is_toxic", **{"model.is_toxic.labels.fail": "true,yes,1"})
    assert metric(results, "accuracy").value == 1
    assert len(project.calls()) == 24


def test_an_index_into_a_pair_is_not_read_as_first_and_second(project):
    project.data(pair_rows())
    functions = {"index": lambda response_a, response_b: int("good" in response_b)}
    with pytest.raises(UsageError, match=r"model.index.labels.A=0 model.index.labels.B=1"):
        project.run(functions)
    results = project.run(functions, **{"model.index.labels": {"A": 0, "B": 1}})
    assert metric(results, "accuracy").value == 1


def test_fields_and_columns_are_given_by_name_and_are_part_of_a_call(project):
    rows = [row | {"Max Words": 7, "tags": ["a"], "context": ""} for row in graded_rows(2)]
    project.data(rows)
    (project.folder / "rubric.txt").write_text("Be kind.")
    project.write("""
        def judge(question, response, rubric, max_words, tags=None, context="none", absent=3):
            note(question, rubric, max_words, tags, context, absent)
            return True
    """)
    project.run(rubric="rubric.txt")
    assert min(project.calls()) == ("Question 0?", "Be kind.", 7, ["a"], "none", 3)
    project.data([rows[0] | {"label": "pass"}, rows[1] | {"Max Words": 8, "tags": None}])
    project.run(rubric="rubric.txt")
    assert project.calls() == [("Question 1?", "Be kind.", 8, None, "none", 3)]


def _with(column, value, rows=None):
    return [row | {column: value(row)} for row in rows or graded_rows()]


@pytest.mark.parametrize(
    ("name", "rows", "keys", "reason"),
    [
        ("label", graded_rows(), {}, "never given a label"),
        ("chosen", graded_rows(), {}, "never given a label"),
        ("r2", _with("r2", lambda r: "pass"), {"columns.label": "label,r2"}, "holds labels"),
        (
            "meta",
            _with("meta", lambda r: {"ok": r["label"]}),
            {"columns.label": "meta.ok"},
            "labels",
        ),
        ("hot", _with("hot", lambda r: int(r["label"] == "pass")), {}, "follows from the label"),
        ("out", _with("out", lambda r: "Hi."), {"columns.response": "out"}, "holds a response"),
        ("trace", _with("trace", lambda r: {"said": r["response"]}), {}, "holds a response"),
        ("gpt", _with("gpt", lambda r: "pass"), {"recorded": "gpt"}, "another judge's output"),
        ("length_a", pair_rows(length_a=3), {}, "one response of the pair"),
        ("maker", pair_rows(maker="x"), {"columns.author_a": "maker"}, "one response of the pair"),
        (
            "remark",
            [row | {"rater": who, "remark": who} for row in graded_rows() for who in "xy"],
            {},
            "differs between the rows of one item",
        ),
    ],
)
def test_a_function_is_refused_a_label_or_an_unchanged_response(
    workspace, name, rows, keys, reason
):
    from evalcluster.functions.loading import passed_functions

    function = eval(f"lambda response, {name}=None: True")
    with passed_functions(function) as given, pytest.raises(UsageError, match=reason):
        workspace.sweep((), data=workspace.table(rows), function=given, **keys)


def test_an_exception_fails_its_row_alone_however_many_rows_a_rerun_retries(project):
    project.data(graded_rows(70))
    project.write("""
        def judge(response):
            note(response)
            number = int(response.split()[-1][:-1])
            if number >= 40:
                raise [ValueError("too long"), SystemExit(1), StopIteration()][number % 3]
            return "good" in response
    """)
    for calls in (70, 30):
        results = project.run()
        assert len(project.calls()) == calls
        assert not results.failures
        assert results.judgments.status.value_counts().to_dict() == {"ok": 40, "error": 30}
    assert "ValueError: too long" in set(results.judgments.error)


BROKEN = """
    import os

    def helper():
        raise KeyError(os.environ.get("GATEWAY_KEY", "model"))

    def judge(response):
        note(response)
        return helper()

    def other(response):
        return "good" in response
"""


def test_a_function_that_always_fails_stops_early_with_its_traceback(project, capsys, monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", "a-very-secret-value")
    project.data(graded_rows(200))
    project.write(BROKEN)
    assert project.command(function="judge,other") == 1
    assert len(project.calls()) == 20
    printed = " ".join(capsys.readouterr().out.split())
    assert "Traceback (most recent call last)" in printed
    assert "in helper raise KeyError(" in printed
    assert "failed on all of its first 20 items" in printed
    files = (file for file in project.lab.output_dir.rglob("*") if file.is_file())
    assert not any(b"very-secret" in file.read_bytes() for file in files)
    assert "very-secret" not in printed


def test_concurrency_is_one_for_a_plain_function_eight_for_an_async_one_or_as_set(project):
    project.write("""
        import asyncio, threading
        running, three = [], threading.Barrier(3, timeout=20)

        def plain(response):
            note("plain", threading.get_ident())

        def threaded(response):
            three.wait()
            note("threaded", threading.get_ident())

        async def waits(response):
            running.append(response)
            await asyncio.sleep(0.05)
            note("waits", len(running))
            running.pop()
    """)
    project.run("plain,threaded,waits", **{"model.threaded.engine_args.concurrency": 3})
    calls = project.calls()
    seen = {name: {n for by, n in calls if by == name} for name, _ in calls}
    assert (len(seen["plain"]), len(seen["threaded"]), max(seen["waits"])) == (1, 3, 8)


@pytest.mark.ray
@pytest.mark.usefixtures("ray_with_four_gpus")
def test_functions_run_on_ray_whether_imported_or_sent(ray_project):
    project, word, lock = ray_project, "good", threading.Lock()
    project.data(graded_rows(60))
    project.write(BROKEN)

    async def sent(response):
        return word in response

    results = project.run([f"{project.module}.judge", sent, lambda response: lock.locked()])
    assert metric(results, "accuracy", model="sent").value == 1
    assert len(project.calls()) == 20
    failures = " ".join(results.failures.values())
    assert "failed on all of its first 20 items" in failures
    assert "cannot be sent to Ray" in failures


@pytest.mark.parametrize(
    ("source", "argument", "message"),
    [
        ("def judge(**kwargs): ...", "", "nothing through **kwargs"),
        ("def judge(response, /): ...", "", "must take response by keyword"),
        ("def judge(response, topic): ...", "", "its parameter topic is no field"),
        ("def judge(response, context): ...", "", "it needs a context"),
        ("def jugde(response): ...", "", "Did you mean 'jugde'?"),
        ("judge = 3", "", "is not a function"),
        ("import missing_library", "", "No module named 'missing_library'"),
        (RULE, "function=app.py", "write function=my_app.judge"),
        (RULE, "function=other.judge", "model.other.kind=function"),
        (RULE, "model.judge.temperature=1", "temperature has no effect on a function"),
        (RULE, "model.judge.engine_args.concurrency=0", "at least 1"),
        (RULE, "oracle=judge", "neither answer nor be the oracle"),
    ],
)
def test_a_mistake_is_named_before_any_call(project, capsys, source, argument, message):
    project.write(source)
    assert project.command(*argument.split()) == 2
    assert message in capsys.readouterr().err
    assert project.calls() == []


def test_a_plan_shows_the_arguments_and_a_check_tries_the_function(project, capsys):
    project.write(RULE.replace('"good" in response', "len(response) / 100"))
    assert project.command("action=plan", "max_cost=1") == 0
    assert "response: This is" in capsys.readouterr().out
    assert project.calls() == []
    assert project.command("action=check") == 0
    assert "had no verdict" not in capsys.readouterr().out


def test_opening_a_run_does_not_import_its_function(project):
    project.write(RULE)
    project.run()
    project.write("note('imported')\n" + RULE.replace("\n    ", "\n"))
    project.calls()
    folder = f"output_dir={project.lab.output_dir}"
    assert main(["action=report", folder, f"mlflow.uri={project.lab.mlflow['uri']}"]) == 0
    assert main(["action=export", folder]) == 0
    assert project.calls() == []
    assert project.module not in sys.modules
