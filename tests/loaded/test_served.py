"""A loaded judge on a server: its requests, its results and what it may not do by itself."""

import asyncio
import dataclasses
import json
import pickle
import re
import sys
import zlib
from pathlib import Path

import pandas as pd
import pytest

from evalcluster import ModelError, UsageError, load_judge
from tests.loaded.support import (
    assert_as_measured,
    export,
    graded_rows,
    judged_elsewhere,
    moved_export,
    with_real_engines,
)
from tests.server import completion, refusal
from tests.training.support import cities, pair_rows

RELEASED = Path(__file__).parents[1] / "store/format_1"


def by_hash(body):
    """Answer with a label that depends on the whole request, and now and then with none."""
    number = zlib.crc32(json.dumps([body["messages"], body.get("seed")]).encode())
    offered = re.findall(r"\[\[\w+\]\]", body["messages"][-1]["content"])
    return completion(offered[number % len(offered)] if offered and number % 29 else "Hmm.")


def scores(body):
    return completion("[[8]]" if "\ngood" in body["messages"][-1]["content"] else "[[3]]")


@pytest.fixture
def measure(workspace, server):
    """Return a function that measures a served judge on some rows, and returns its judgments."""
    server.answer = by_hash

    def run(rows, model=(), **keys):
        models = {
            "judge": {"base_url": server.url, "engine_args": {"concurrency": 2}} | dict(model)
        }
        keys |= {"pinned": True, "data": workspace.table(rows)}
        return with_real_engines(workspace).run(models, **keys).judgments

    return run


@pytest.fixture
def scorer(measure, server, workspace):
    server.answer = scores
    measure(graded_rows(40), mode={"pointwise": {"ask_for": "score"}})
    server.requests.clear()
    return export(workspace)


def taken(server):
    bodies, server.requests = server.requests, []
    return {json.dumps(body | {"time": 0, "headers": ""}, sort_keys=True) for body in bodies}


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def test_a_served_judge_gives_its_measured_verdicts_elsewhere_with_no_heavy_import(
    measure, workspace, tmp_path_factory
):
    rows, away = graded_rows(30), tmp_path_factory.mktemp("away")
    keys = {"mode": {"pointwise": {"ask_for": "score"}}, "strategy": "few_shot", "seed": 5}
    judgments = measure(rows, {"temperature": 0.7, "threshold": 5.0}, **keys)
    moved_export(workspace, away / "judge")
    results, modules = judged_elsewhere(away, {"judge": rows})
    assert set(judgments.verdict.dropna()) == {"pass", "fail"}
    assert_as_measured(results["judge"], judgments)
    assert not modules & {"torch", "transformers", "ray", "mlflow", "hydra", "pandas", "scipy"}


_OPTIONAL = {"context": ["one", "two"], "reference": ["x", "y"], "rubric": "Be ${brief}."}
FILES = {
    "pairs": (pair_rows(8), {"strategy": "reason+few_shot", "shots": 2, "ties": True}),
    "one_order": (pair_rows(4), {"mode": {"pairwise": {"both_orders": False}}}),
    "scored_pairs": (pair_rows(6), {"mode": "pointwise"}),
    "ratings": (
        [row | {"label": n % 3 * 50} for n, row in enumerate(graded_rows(14))],
        {"strategy": "few_shot", "shots": 3, "scale": {"label": [0, 100]}},
    ),
    "optional": ([row | _OPTIONAL for row in graded_rows(3)] + graded_rows(4)[3:], {}),
    "chats": ([{"messages": chat("a", "b", f"c{n}", "d"), "label": n % 2} for n in range(4)], {}),
    "chosen": ([{"chosen": chat(f"q{n}", "a"), "rejected": chat(f"q{n}", "b")} for n in "12"], {}),
    "columns": (
        [{"Input": f"q{n}", "out": {"text": "r"}, "prompt": "p", "rubric": "no"} for n in "12"],
        {
            "columns": {
                "prompt": "Input",
                "response": "out.text",
                "context": "prompt",
                "rubric": None,
            }
        },
    ),
    "template": (
        [row | {"label": None} for row in graded_rows(3)],
        {"model": {"format": "llmbar", "prompt": {"template": r"\${prompt} {response}"}}},
    ),
    "pattern": (
        graded_rows(4),
        {"model": {"pattern": r"\[(P|F)\w+\]", "labels": {"pass": "P", "fail": "F"}}},
    ),
    "encoded": ([{"prompt": f'"q{n}"', "response": f'"a\\n{n}"'} for n in "12"], {}),
}


@pytest.mark.filterwarnings("ignore:The texts in the column")
@pytest.mark.parametrize(("rows", "keys"), FILES.values(), ids=FILES)
def test_a_files_rows_give_the_requests_and_results_of_its_run(
    measure, workspace, server, rows, keys
):
    judgments = measure(rows, **keys)
    sent = taken(server)
    with load_judge(export(workspace)) as judge:
        assert_as_measured(list(map(dataclasses.asdict, judge.batch(rows))), judgments)
        assert taken(server) == sent
        judge.batch(pd.DataFrame(rows))
        assert taken(server) == sent


def test_the_fields_own_names_serve_whatever_the_files_columns_were(measure, workspace, server):
    measure(FILES["columns"][0][:1], **FILES["columns"][1])
    sent, judge = taken(server), load_judge(export(workspace))
    judge(prompt="q1", response="r", context="p")
    judge.reward(prompts=["q1"], completions=["r"], context=["p"], Input=["other"])
    assert taken(server) == sent
    with pytest.warns(UserWarning, match="measured on rows with a context, and is called without"):
        judge(prompt="q1", response='"a\\nb"')
    assert '"a\\nb"' in server.requests[0]["messages"][-1]["content"]
    with pytest.raises(UsageError, match="needs prompt and response, and got prompt, answer"):
        judge(prompt="q1", answer="r")


def test_a_judge_of_answers_keeps_its_prompt_and_is_not_shown_the_gold(measure, workspace, server):
    server.answer = lambda body: completion("[[Correct]]" if "[[" in str(body) else "Paris")
    measure(cities(2))
    sent = {request for request in taken(server) if "[[" in request}
    results = load_judge(export(workspace)).batch([r | {"response": "Paris"} for r in cities(2)])
    assert ([result.verdict for result in results], taken(server)) == (["pass", "pass"], sent)


@pytest.mark.parametrize(
    ("first", "second", "status", "verdict"),
    [
        ("A", "B", "ok", "A"),
        ("B", "A", "ok", "B"),
        ("A", "A", "ok", "tie"),
        ("A", "?", "unparsed", None),
    ],
)
def test_a_pair_has_a_winner_only_if_both_orders_agree(
    measure, workspace, server, first, second, status, verdict
):
    measure(pair_rows(2))
    server.answer = lambda body: completion(
        f"[[{first if 'A:' + chr(10) + 'xx' in body['messages'][-1]['content'] else second}]]"
    )
    judge = load_judge(export(workspace))
    result = judge(prompt="p", response_a="xx", response_b="yy")
    assert (result.status, result.verdict, result.score) == (status, verdict, None)
    assert result.orders[0].verdict == first
    with pytest.raises(UsageError, match="mode=pointwise"):
        judge.reward(prompts=["p"], completions=["c"])


def test_an_export_pins_a_fitted_threshold_and_carries_what_was_measured(scorer):
    judge = load_judge(scorer)
    assert (judge.threshold, judge.threshold_is_fitted) == (5.5, True)
    assert "threshold: 5.5  # It was fitted" in (scorer / "model/judge.yaml").read_text()
    assert judge(prompt="p", response="good").verdict == "pass"
    [measured] = judge.measured.benchmarks
    assert (measured.items, measured.metrics["accuracy"].value) == (40, 1)
    assert measured.data[0].endswith("table.jsonl")
    assert (measured.recommended, measured.decision[:3]) == (True, "use")
    with pytest.warns(UserWarning, match="With another threshold"):
        strict = load_judge(scorer, threshold=9)
    assert not strict.threshold_is_fitted
    assert strict(prompt="p", response="good").verdict == "fail"


def test_an_export_carries_its_judges_problems(measure, workspace, server):
    server.answer = lambda body: completion("[[A]]")
    measure(pair_rows(60))
    [measured] = load_judge(export(workspace)).measured.benchmarks
    assert (measured.recommended, "position" in measured.problems) == (False, True)


def test_a_score_that_marks_a_fault_passes_below_its_threshold_and_is_a_penalty(
    measure, workspace, server
):
    server.answer = scores
    model = {"higher_is_better": False, "threshold": 5.0}
    measure(graded_rows(4), model, mode={"pointwise": {"ask_for": "score"}})
    judge = load_judge(folder := export(workspace))
    result = judge(prompt="p", response="good")
    assert (result.score, result.verdict, judge.threshold_is_fitted) == (8, "fail", False)
    assert judge.reward(prompts=["p"], completions=["good"]) == [-8]
    assert json.loads((folder / "judge.json").read_text())["passes_below"] == 5


def test_no_verdict_is_a_status_and_never_a_score_and_a_failed_call_is_tried_again(scorer, server):
    judge = load_judge(scorer, engine_args={"max_retries": 0})
    failures = {
        "unparsed": completion("[[11]]"),
        "cut_off": completion("[[8]] or", finish="length"),
        "error": refusal(500, "Down"),
    }
    for status, answer in failures.items():
        server.in_turn(answer)
        result = judge(prompt="p", response="r")
        assert (result.status, result.verdict, result.score) == (status, None, None)
        assert judge.reward(prompts=["p"], completions=["r"]) == [None]
    server.in_turn(refusal(401, "Bad key"))
    with pytest.raises(ModelError, match="Bad key"):
        judge.batch(graded_rows())
    server.answer = scores
    assert judge(prompt="p", response="r").score == 3


def test_rewards_take_plain_and_conversational_prompts_and_any_text(scorer, server):
    judge, trl = load_judge(scorer), {"completion_ids": [[1]], "trainer_state": object()}
    assert judge.reward(prompts=["p"], completions=["good"], label=["?"], **trl) == [8]
    sent = taken(server)
    assert judge.reward(prompts=[chat("p")], completions=[chat("p", "good")[1:]], **trl) == [8]
    assert taken(server) == sent
    odd = ['[{"role": "user", "content": oops]', '"quoted"', '["a", "b"]']
    assert judge.reward(prompts=["p"] * 3, completions=odd) == [3] * 3
    assert all(any(text in r["messages"][-1]["content"] for r in server.requests) for text in odd)
    assert pickle.loads(pickle.dumps(judge.reward))(["p"], ["good"]) == [8]


def test_every_form_works_inside_a_running_loop_and_in_the_next_one(scorer):
    judge, rows = load_judge(scorer), graded_rows(2)

    async def notebook():
        one, many = await asyncio.gather(judge.acall(**rows[0]), judge.abatch(rows))
        assert [one, *many] == [judge(**rows[0]), *judge.batch(rows)]
        return await judge.areward(prompts=["p"], completions=["good"])

    assert asyncio.run(notebook()) == asyncio.run(notebook()) == [8]
    judge.close()
    assert (judge.batch([]), judge(**rows[1]).verdict) == ([], "fail")


def test_an_export_holds_no_secret_and_sends_no_key_by_itself(
    measure, workspace, server, monkeypatch
):
    monkeypatch.setenv("MY_KEY", "hunter2-key")
    measure(graded_rows(2), {"api_key_env": "MY_KEY", "engine_args": {"user": "hunter2-user"}})
    folder, filled = export(workspace), {"engine_args": {"user": "me"}}
    assert not any(b"hunter2" in f.read_bytes() for f in folder.rglob("*") if f.is_file())
    with pytest.raises(UsageError, match="Give load_judge engine_args="):
        load_judge(folder, api_key_env="MY_KEY")
    with pytest.raises(UsageError, match="api_key_env="):
        load_judge(folder, **filled)
    load_judge(folder, api_key_env="MY_KEY", **filled)(prompt="p", response="r")
    assert "hunter2-key" in server.requests[-1]["headers"]

    config, filled["api_key_env"] = folder / "model/judge.yaml", None
    original = config.read_text()
    for line, message in {
        "trust_remote_code: true": "trust_remote_code=True",
        "home: ${oc.env:MY_KEY}": "reference",
        "format: unnamed_module.Format": "plugins=unnamed_module",
        "format: json": "would now send another request",
    }.items():
        config.write_text(f"{original}  {line}\n")
        with pytest.raises(UsageError, match=message):
            load_judge(folder, **filled)
    config.write_text(f"{original}  api_key_env: MY_KEY\n")
    with pytest.raises(UsageError, match='api_key_env="MY_KEY"'):
        load_judge(folder, base_url=f"{server.url}/other", engine_args={"user": "me"})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"base_ulr": "x"}, "Did you mean 'base_url'"),
        ({"seed": 3}, "records its seed"),
        ({"both_orders": True}, "compares no pairs"),
        ({"threshold": 5}, "between 0 and 1"),
        ({"replicas": 2}, "has no effect"),
        ({"name": "jugde"}, "Did you mean 'judge'"),
    ],
)
def test_a_keyword_that_cannot_take_effect_is_refused(measure, workspace, keys, message):
    measure(graded_rows(2))
    with pytest.raises(UsageError, match=message):
        load_judge(export(workspace), **keys)


def test_a_new_export_replaces_the_record_but_not_the_users_own_folder(measure, workspace):
    measure(graded_rows(2))
    with pytest.raises(UsageError, match="no exported judge"):
        load_judge(workspace.folder)
    record = export(workspace) / "judges/judge/record.json"
    record.write_text("{}")
    with pytest.raises(UsageError, match=r"record\.json is damaged"):
        load_judge(workspace.folder / "export")
    record.rename(record.with_name("notes.txt"))
    with pytest.raises(UsageError, match="may be your own"):
        export(workspace)


def test_an_export_with_no_record_asks_for_its_seed_and_examples(measure, workspace, server):
    rows = graded_rows(12)
    measure(rows, {"temperature": 0.5}, strategy="few_shot", shots=2, seed=4)
    sent, record = taken(server), export(workspace) / "judges/judge/record.json"
    shown = json.loads(record.read_text())["conditions"]["examples"]
    record.unlink()
    with pytest.raises(UsageError, match=r"seed=N.*examples=ROWS"):
        load_judge(workspace.folder / "export")
    examples = [rows[int(example["id"]) - 1] for example in shown]
    load_judge(workspace.folder / "export", seed=4, examples=examples).batch(rows)
    assert taken(server) == sent


@pytest.mark.parametrize(
    ("run", "mode", "asked"),
    [
        ("checks", "pointwise", {}),
        ("ratings", "pointwise", {}),
        ("templates", "pairwise", {"both_orders": True}),
    ],
)
def test_the_releases_exports_give_their_measured_verdicts(monkeypatch, run, mode, asked):
    monkeypatch.syspath_prepend(RELEASED / "inputs")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delitem(sys.modules, "format_1_plugins", raising=False)
    folder = RELEASED / "runs" / run
    with pytest.raises(UsageError, match="plugins=format_1_plugins"):
        load_judge(folder / "export")
    assert "format_1_plugins" not in sys.modules
    if asked:
        with pytest.raises(UsageError, match="both_orders=True"):
            load_judge(folder / "export", plugins="format_1_plugins")
    judge = load_judge(folder / "export", plugins="format_1_plugins", **asked)
    if asked:
        items = sys.modules["format_1_plugins"].Sums().load(None)
        rows = pd.DataFrame(
            [(item.id, item.prompt, *item.responses) for item in items],
            columns=["id", "prompt", "response_a", "response_b"],
        )
    else:
        rows = pd.read_csv(RELEASED / "inputs" / f"{run}.csv")
    judgments = pd.read_parquet(folder / "judgments.parquet")
    judgments = judgments[(judgments.model == "careful") & (judgments["mode"] == mode)]
    judgments = judgments[judgments.variant.astype(bool) == bool(asked)]
    positions = judgments.id.map({name: n for n, name in enumerate(rows.id, 1)})
    results = list(map(dataclasses.asdict, judge.batch(rows)))
    assert_as_measured(results, judgments.assign(id=positions))
    assert judge.measured is None


def test_a_threshold_on_the_probability_of_a_pass_gives_the_verdict(measure, workspace, server):
    server.in_turn(completion("[[PASS]]", [{"[[": 1}, {"PASS": 0.7, "FAIL": 0.3}, {"]]": 1}]))
    judgments = measure(graded_rows(1), {"threshold": 0.8})
    [result] = load_judge(export(workspace)).batch(graded_rows(1))
    assert (result.verdict, result.probability) == ("fail", pytest.approx(0.7))
    assert_as_measured([dataclasses.asdict(result)], judgments)
