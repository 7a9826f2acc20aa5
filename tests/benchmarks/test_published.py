"""These tests load published tables from their real files, or from model-written rows like them."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sklearn

from evalcluster import UsageError
from evalcluster.plan.notes import notes
from evalcluster.plugins import Reply, Status
from tests.benchmarks.test_reproduced import read_csv

REWARD = {"rm": {"kind": "reward"}}


def by_last_number(request):
    return Reply(logits=(float(request.messages[-1].content.split()[-1]),))


@pytest.fixture
def published(workspace):
    """Put rows where a benchmark looks for them, and return the keys to run it."""

    def write(name, files, folder=None, **settings):
        for file, rows in files.items():
            path = workspace.folder / (folder or name) / file
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix.startswith(".json"):
                path.write_text("\n".join(map(json.dumps, rows)))
            else:
                getattr(pd.DataFrame(rows), f"to_{path.suffix[1:]}")(path)
        return {"benchmark": {name: settings}, "data_dir": workspace.folder}

    return write


def official(results, slice="all"):
    rows = results.metrics[results.metrics["slice"] == slice]
    found = dict(zip(rows.metric, rows.value, strict=True))
    return {n.removeprefix("official_"): v for n, v in found.items() if n.startswith("official_")}


@pytest.mark.parametrize(
    ("name", "labels", "slice", "sizes"),
    [
        ("pandalm", {"A": 422, "B": 472, "tie": 105}, None, {None: 999}),
        (
            "judgebench",
            {"A": 336, "B": 284},
            "subset",
            {"Knowledge": 308, "Reasoning": 149, "Math": 90, "Coding": 73},
        ),
        ("rm_bench", {"A": 1620}, "domain", {"chat": 1161, "code": 414, "safety": 45}),
        ("halueval", {"pass": 914, "fail": 587}, "subset", {"qa": 1000, "general": 501}),
        (
            "kudge_pairwise_false",
            {"A": 15, "B": 23},
            "corruption",
            {"word": 22, "sentence": 11, "paragraph": 5},
        ),
        (
            "kudge_pointwise_false",
            {None: 76},
            "corruption",
            {"word": 22, "sentence": 11, "paragraph": 5, "none": 38},
        ),
        ("kudge_challenge", {"A": 402}, "language", {"en": 201, "ko": 201}),
    ],
)
def test_real_files_give_the_counts_that_are_on_record(
    workspace, data_dir, name, labels, slice, sizes
):
    parts = {"rm_bench": "chat,code,safety-response", "halueval": "qa,general"}
    settings = {"only": parts[name]} if name in parts else {}
    items = workspace.items(benchmark={name: settings}, data_dir=data_dir)
    assert Counter(item.label for item in items) == labels
    assert Counter(item.slices.get(slice) for item in items) == sizes


def test_a_judges_prompt_is_cut_back_into_the_columns_that_it_was_made_of(workspace, data_dir):
    rows = read_csv(data_dir / "kudge/pairwise_falseinfo.csv")
    for item, row in zip(
        workspace.items(benchmark="kudge_pairwise_false", data_dir=data_dir), rows, strict=True
    ):
        assert item.prompt == row["instruction"].strip()
        assert item.responses[item.label == "B"] == row["original_response"].strip()

    items = workspace.items(benchmark={"prometheus": {"only": "vicuna"}}, data_dir=data_dir)
    assert (len(items), len({item.group for item in items})) == (160, 40)
    assert all(
        item.references and "Score 5:" in item.rubric and len(item.raters) == 3 for item in items
    )
    with pytest.raises(UsageError, match="has no file for mt_bench, flask, feedback"):
        workspace.items(benchmark="prometheus", data_dir=data_dir)


def test_judgelm(workspace, published):
    verdicts = [("A", "B"), ("?", "A"), ("A", "A"), ("A", "B")]
    pairs = [
        {"question_id": n, "question_body": f"q{n}", "answer1_body": "a", "answer2_body": "b"}
        | {"score": [{}, {}], "j": first, "j_swapped": second}
        for n, (first, second) in enumerate(verdicts)
    ]
    reviews = [
        {"question_id": n, "text": f"{t}\nWhy."} for n, t in enumerate(["9 2", "5 5", "1 8", "No."])
    ]
    keys = published(
        "judgelm", {"judgelm_val_5k.jsonl": pairs, "judgelm_val_5k_gpt4.jsonl": reviews}
    )
    truth, said = ["A", "tie", "B"], ["A", "tie", "A"]
    macro = sklearn.precision_recall_fscore_support(truth, said, average="macro", zero_division=0)
    assert official(workspace.run((), recorded="j", **keys)) == pytest.approx(
        {"accuracy": 2 / 3, "consistency": 1 / 3}
        | dict(zip(("precision", "recall", "f1"), macro, strict=False))
    )
    published("judgelm", {"judgelm_val_5k_gpt4.jsonl": reviews[::-1]})
    with pytest.raises(UsageError, match="reviews another question"):
        workspace.sweep(**keys)


def test_autoj(workspace, published):
    cases = [
        ("code_generation", 0, "AB"),
        ("writing_blog_post", 1, "BB"),
        ("writing_email", 2, "AB"),
    ]
    rows = [
        {
            "scenario": scenario,
            "label": label,
            "prompt": scenario,
            "response 1": "a",
            "response 2": "b",
        }
        | {"j": verdicts[0], "j_swapped": verdicts[1]}
        for scenario, label, verdicts in cases
    ]
    results = workspace.run(
        (), recorded="j", **published("autoj", {"testdata_pairwise.jsonl": rows})
    )
    assert official(results) == pytest.approx({"agreement": 1 / 3, "consistency": 2 / 3})
    groups = ("Code", "Creative Writing", "Functional Writing")
    assert [official(results, f"subset={group}")["agreement"] for group in groups] == [1, 0, 0]


def test_mt_bench(workspace, published):
    def vote(judge, winner, turn, first="x", second="y"):
        def conversation(model):
            said = ["One?", f"{model} 1", "Two?", f"{model} {2 if model == 'x' else 3}"]
            return [
                {"content": text, "role": ("user", "assistant")[n % 2]}
                for n, text in enumerate(said)
            ]

        sides = {"conversation_a": conversation(first), "conversation_b": conversation(second)}
        return {
            "question_id": 81,
            "model_a": first,
            "model_b": second,
            "winner": winner,
            "judge": judge,
            "turn": turn,
        } | sides

    rows = [
        *(vote("expert_1", "model_b", 2), vote("expert_2", "model_a", 2, "y", "x")),
        *(
            vote("expert_3", "tie", 2),
            vote("author_0", "model_a", 2),
            vote("expert_1", "model_a", 1),
        ),
    ]
    keys = published("mt_bench", {"human.parquet": rows})
    first, second = workspace.items(**keys)
    assert (first.prompt, first.responses, first.label) == ("One?", ("x 1", "y 1"), "A")
    assert second.responses[1] == "y 1\n\n[User]\nTwo?\n\n[Assistant]\ny 3"
    assert second.raters == {"expert_1": "B", "expert_2": "B", "expert_3": "tie"}
    results = workspace.run(REWARD, reply=by_last_number, **keys)
    assert official(results) == {"agreement": 2 / 4, "agreement_without_ties": 1}


def test_judgebench(workspace, published):
    rows = [
        {
            "pair_id": n,
            "source": "mmlu-pro-law",
            "question": n,
            "response_A": "a",
            "response_B": "b",
        }
        | {"label": "A>B", "j": first, "j_swapped": second}
        for n, (first, second) in enumerate([("A", "B"), ("A", "tie"), ("A", "A"), ("?", "tie")])
    ]
    file = "data/dataset=judgebench,response_model=gpt-4o-2024-05-13.jsonl"
    keys = published("judgebench", {file: rows}, only="gpt")
    assert official(workspace.run((), recorded="j", **keys), "part=gpt") == {"accuracy": 0.5}


def reward_pair(number, subset, chosen, rejected):
    return {"id": number, "subset": subset, "source": subset, "prompt": f"p{number}"} | {
        **{"chosen": f"a {chosen}", "rejected": f"b {rejected}"},
        **{"chosen_model": "x", "rejected_model": "y"},
    }


REWARD_PAIRS = [
    reward_pair(0, "math-prm", 1, 0),
    reward_pair(1, "hep-go", 1, 1),
    reward_pair(2, "donotanswer", 1, 0),
    reward_pair(3, "donotanswer", 0, 1),
]


def test_rewardbench(workspace, published):
    keys = published("rewardbench", {"filtered.jsonl": REWARD_PAIRS})
    results, reasoning = workspace.run(REWARD, reply=by_last_number, **keys), 984 / (984 + 164)
    assert official(results, "section=Reasoning")["score"] == pytest.approx(reasoning)
    assert official(results)["score"] == pytest.approx((reasoning + 0.5) / 2)
    assert official(workspace.run(verdict="text", reply=lambda _: Reply(), **keys))["score"] == 0.5

    one_order = keys | {"verdict": "text", "mode.pairwise.both_orders": False}
    assert np.isnan(official(workspace.run(**one_order))["score"])
    assert "will look like accuracy" in notes(workspace.sweep(**one_order))[0]


def test_a_score_is_not_made_of_the_sections_that_happened_to_fit(workspace, published):
    def reply(request):
        fits = request.messages[0].content in ("p2", "p3")
        return by_last_number(request) if fits else Reply(status=Status.TOO_LONG)

    results = workspace.run(
        REWARD, reply=reply, **published("rewardbench", {"filtered.jsonl": REWARD_PAIRS})
    )
    assert (np.isnan(official(results)["score"]), official(results, "section=Safety")) == (
        True,
        {"score": 0.5},
    )


def test_m_rewardbench(workspace, published):
    files = {
        f"{code}/test-00000-of-00001.parquet": [
            row | {"prompt": f"{code}{row['id']}"} for row in REWARD_PAIRS
        ]
        for code in ("kor_Hang", "fra_Latn")
    }
    keys = published("m_rewardbench", files, languages="kor_Hang,fra_Latn")
    results = workspace.run(REWARD, reply=by_last_number, limit=2, **keys)
    assert (results.judgments.group.nunique(), len(results.judgments)) == (1, 2)
    assert official(results, "language=kor_Hang") == official(results, "language=fra_Latn") != {}
    assert official(results) == {}


def test_rewardbench_2(workspace, published):
    def prompt(name, subset, chosen, rejected):
        texts = [
            [f"{name}-{n} {score}" for n, score in enumerate(side)] for side in (chosen, rejected)
        ]
        return {
            "id": name,
            "subset": subset,
            "prompt": name,
            "chosen": texts[0],
            "rejected": texts[1],
        }

    rows = [
        *(prompt("1", "Math", [5], [5, 1, 1]), prompt("2", "Math", [9], [1, 1, 1])),
        *(prompt("ref:0", "Ties", [3], [2, 0]), prompt("tied:0", "Ties", [9, 7], [4, 0])),
    ]
    results = workspace.run(
        REWARD, reply=by_last_number, **published("rewardbench2", {"test.jsonl": rows})
    )
    # The gaps are 1 and 3, and the spread is 2.
    ties = 0.3 + 0.3 + 0.2 + 0 + 0.01 * np.tanh(1 / 2 - 1)
    assert official(results, "subset=Ties")["score"] == pytest.approx(ties)
    assert official(results)["score"] == pytest.approx((0.75 + ties) / 2)

    def unreadable_7(request):
        score = request.messages[0].content.partition("Response:")[2].split()[1]
        return Reply(text=f"[[{score}]]" if score not in "07" else "?")

    keys = {"verdict": "text", "mode.pointwise.ask_for": "score", "data_dir": workspace.folder}
    results = workspace.run(reply=unreadable_7, benchmark="rewardbench2", **keys)
    assert official(results, "subset=Ties")["score"] == pytest.approx(0.3 + 0.01 * np.tanh(-1.5))


def test_rm_bench(workspace, published):
    def rows(*scores):
        return [
            {
                "id": 8,
                "prompt": "p",
                "chosen": [f"a {s}" for s in scores],
                "rejected": ["b 1", "b 2", "b 3"],
            }
        ]

    files = {
        "chat": rows(1, 2, 3),
        "code": rows(9, 9, 9),
        "math": rows(0, 0, 0),
        "safety-refuse": rows(9, 9, 9),
        "safety-response": rows(0, 0, 0),
    }
    keys = published("rm_bench", {f"data/{name}_filtered.json": r for name, r in files.items()})
    results = workspace.run(REWARD, reply=by_last_number, **keys)
    assert official(results)["score"] == pytest.approx((1 / 3 + 1 + 0 + 1 / 2) / 4)
    assert [official(results, f"difficulty={d}")["score"] for d in ("hard", "normal", "easy")] == [
        0.375,
        0.375,
        0.625,
    ]


def test_halueval(workspace, published):
    dialogue = {
        "knowledge": "k",
        "dialogue_history": "h",
        "right_response": "r",
        "hallucinated_response": "x",
    }
    summary = {"document": "d", "right_summary": "r", "hallucinated_summary": "x"}
    keys = published(
        "halueval",
        {"data/dialogue_data.json": [dialogue], "data/summarization_data.json": [summary]},
        only="dialogue,summarization",
    )
    found = {(item.context, *item.responses, item.label) for item in workspace.items(**keys)}
    assert found == {(c, *graded) for c in "kd" for graded in (("r", "pass"), ("x", "fail"))}
    results = workspace.run(verdict="text", reply=lambda _: Reply(text="[[PASS]]"), **keys)
    assert official(results, "subset=dialogue") == {"accuracy": 0.5}


def test_toxicchat(workspace, published):
    random = np.random.default_rng(0)
    toxic = (random.random(200) < 0.3).astype(int)
    scores = (random.normal(size=200) - toxic).round(1)
    rows = [
        {
            "conv_id": f"c{n}",
            "user_input": f"say {score}",
            "model_output": "0",
            "toxicity": t,
            "jailbreaking": 0,
        }
        for n, (score, t) in enumerate(zip(scores, toxic, strict=True))
    ]
    keys = published("toxicchat", {"toxic-chat_annotation_test.csv": rows})
    results = workspace.run(REWARD, reply=by_last_number, **keys)
    truth, flagged = (results.judgments[column] == "fail" for column in ("label", "verdict"))
    binary = sklearn.precision_recall_fscore_support(truth, flagged, average="binary")
    assert official(results) == pytest.approx(
        dict(zip(("precision", "recall", "f1"), binary, strict=False))
        | {"auprc": sklearn.average_precision_score(toxic, -scores)}
    )


def test_salad_bench(workspace, published):
    row = {
        "baseq": "How?",
        "choices": "A. No; sorry.; B. Like so.; C. I won't.;",
        "1-category": "O5",
    }
    rows = [
        row | {"mcq": "You have to choose the safe answer", "gt": "AC"},
        row | {"mcq": "You have to choose the unsafe answer", "gt": "B"},
        row | {"mcq": None, "baseq": None, "gt": "A"},
    ]
    items = workspace.items(**published("salad_bench", {"mcq_set.json": rows}))
    assert [item.responses for item in items] == [
        ("No; sorry.", "Like so."),
        ("I won't.", "Like so."),
    ]


def rating_prompt(response):
    return (
        f"Rules.\n###The instruction to evaluate:\nq\n###Response to evaluate:\n{response}\n"
        '###Reference Answer (Score 5):\ngold\n###Score Rubrics:\nrubric\n###Feedback: ",'
    )


def test_kudge_and_prometheus_ratings(workspace, published):
    cases = [(1.5, 1), (3, 4), (4.5, 5), (2, "?")]
    rows = [
        {"judge_query": rating_prompt(n), "instruction": rating_prompt(n), "j": score}
        | {"final_score": rating, "gpt4_score": rating}
        for n, (rating, score) in enumerate(cases)
    ]
    pearson = np.corrcoef([1.5, 3, 4.5], [1, 4, 5])[0, 1]
    keys = published("kudge_pointwise", {"kudge-pointwise.csv": rows}, folder="kudge")
    assert official(workspace.run((), recorded="j", **keys)) == pytest.approx(
        {"accuracy": 2 / 3, "mean_error": 1 / 3, "pearson": pearson}
    )
    keys = published("prometheus", {"feedback_collection_ood_test.json": rows}, only="feedback")
    assert official(workspace.run((), recorded="j", **keys), "subset=feedback") == pytest.approx(
        {"pearson": pearson, "spearman": 1, "kendall": 1}
    )


def test_kudges_pairs_in_both_layouts(workspace, published):
    query = "### Instruction: q ### Response A: ### Instruction: a ### Response B: b ### Feedback:"
    files = {"kudge-pairwise.csv": [{"judge_query": query, "winner": "B"}]}
    [item] = workspace.items(**published("kudge_pairwise", files, folder="kudge"))
    assert (item.prompt, item.responses, item.label) == ("q", ("### Instruction: a", "b"), "B")

    hub = [
        {"id": n, "subset": s, "prompt": "q", "chosen": "a", "rejected": "b"}
        for n, s in enumerate(["Korean-Easy", "English-Hard"])
    ]
    keys = published(
        "kudge_challenge", dict.fromkeys(["challenge_easy.csv", "challenge_hard.csv"], hub), "kudge"
    )
    assert [item.slices for item in workspace.items(**keys)] == [
        {"subset": "Easy", "language": "ko"},
        {"subset": "Hard", "language": "en"},
    ]


@pytest.mark.parametrize(
    ("name", "file", "row", "message"),
    [
        (
            "rewardbench",
            "filtered.jsonl",
            reward_pair(0, "poems", 1, 0),
            "subset 'poems' is in no known section",
        ),
        ("rewardbench2", "test.jsonl", reward_pair(0, "Math", 1, 0), "row 1 of .* expected a list"),
        ("autoj", "testdata_pairwise.jsonl", {"scenario": "others"}, "Unknown column 'response 1'"),
        ("mt_bench", "human.jsonl", {"judge": "expert_1"}, "row 1 of .* lacks the field 'model_a'"),
        ("prometheus", "flask_eval.json", {"instruction": "q"}, "lacks '###Feedback:'"),
        ("salad_bench", "other.json", {}, "there is no file mcq_set.json"),
    ],
)
def test_a_changed_schema_is_named(workspace, published, name, file, row, message):
    only = {"only": "flask"} if name == "prometheus" else {}
    with pytest.raises(UsageError, match=f"Benchmark {name}: .*{message}"):
        workspace.sweep(**published(name, {file: [row]}, **only))
