"""These tests reproduce published figures through `evaluate`, from the judges' recorded outputs."""

import csv
import json

import numpy as np
import pytest

import evalcluster
from tests.support import metric, read_lines

SUBSETS = ["Natural", "Neighbor", "GPTInst", "GPTOut", "Manual"]
LLMBAR = {
    "GPT-4/Vanilla": [95.5, 78.7, 86.4, 77.7, 80.4],
    "GPT-4/CoT": [94.5, 75.0, 83.2, 74.5, 73.9],
    "GPT-4/Metrics_Reference": [96.0, 85.4, 89.7, 72.3, 83.7],
    "GPT-4/Swap": [94.5, 77.6, 88.0, 73.4, 81.5],
    "GPT-4/Rating": [92.0, 78.0, 90.2, 70.2, 84.8],
    "ChatGPT/Vanilla": [81.5, 19.4, 26.6, 41.5, 34.8],
    "ChatGPT/CoT": [74.0, 22.8, 29.3, 44.7, 35.9],
    "Falcon/CoT": [57.0, 50.0, 51.6, 51.1, 48.9],
}


@pytest.fixture
def evaluate(tmp_path, monkeypatch, tracking_uri):
    monkeypatch.chdir(tmp_path)
    return lambda **keys: evalcluster.evaluate(mlflow={"uri": tracking_uri}, **keys)


def percent(results, name, digits, *slice, **cell):
    return round(100 * metric(results, name, *slice, **cell).value, digits)


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as lines:
        return list(csv.DictReader(lines))


def llmbar_rows(data_dir):
    for subset in SUBSETS:
        [folder] = (data_dir / "llmbar/Dataset/LLMBar").rglob(subset)
        rows = [
            row | {"subset": subset} for row in json.loads((folder / "dataset.json").read_text())
        ]
        for judge in LLMBAR:
            recorded = json.loads((folder / "evaluators" / judge / "result.json").read_text())
            for row, entry in zip(rows, recorded, strict=True):
                result = entry["results"][-1]
                if "score_1" in result:
                    row |= {f"{judge}_a": result["score_1"][0], f"{judge}_b": result["score_2"][0]}
                elif judge == "Falcon/CoT":
                    # The judge contradicts itself four times, and our parser would take its last
                    # word.
                    first, second = (result[f"swap = {s}"]["winner"] for s in (False, True))
                    row |= {judge: first, f"{judge}_swapped": {"1": 2, "2": 1}.get(second)}
                else:
                    first, second = (result[f"swap = {s}"]["completion"][0] for s in (False, True))
                    row |= {judge: first, f"{judge}_swapped": second}
        yield from rows


def test_llmbar(data_dir, evaluate):
    results = evaluate(
        data=list(llmbar_rows(data_dir)),
        columns={"prompt": "input", "response_a": "output_1", "response_b": "output_2"},
        recorded=list(LLMBAR),
        format="llmbar",
        **{"benchmark.data.official": "llmbar"},
    )

    def row(name, judge):
        return [percent(results, name, 1, f"subset={subset}", model=judge) for subset in SUBSETS]

    assert {judge: row("official_accuracy", judge) for judge in LLMBAR} == LLMBAR
    # Only an unreadable rating is scored differently: we count it as wrong, and the authors as a
    # tie.
    assert [judge for judge in LLMBAR if row("accuracy", judge) != LLMBAR[judge]] == [
        "GPT-4/Rating"
    ]
    assert row("official_agreement", "GPT-4/Rating") == [90.0, 78.4, 87.0, 78.7, 82.6]
    assert row("official_agreement", "ChatGPT/CoT") == [64.0, 62.7, 58.7, 40.4, 50.0]


def test_pandalm(data_dir, evaluate, tmp_path):
    rows, verdicts = (
        json.loads((data_dir / f"pandalm/data/{name}testset-v1.json").read_text())
        for name in ("", "gpt-3.5-turbo-")
    )
    (tmp_path / "pandalm").mkdir()
    joined = [row | verdict for row, verdict in zip(rows, verdicts, strict=True)]
    (tmp_path / "pandalm/testset-v1.json").write_text(json.dumps(joined))
    keys = {"benchmark": "pandalm", "data_dir": tmp_path, "recorded": "gpt_result"}

    results = evaluate(**keys)
    official = [f"official_{name}" for name in ("accuracy", "precision", "recall", "f1")]
    assert [percent(results, name, 2) for name in official] == [71.07, 58.79, 57.36, 57.55]
    assert percent(results, "accuracy", 2) == 69.77
    pairs = [f"raters=annotator{a}+annotator{b}" for a, b in ("12", "13", "23")]
    assert [percent(results, "rater_kappa", 2, pair) for pair in pairs] == [85.20, 87.89, 86.17]

    as_ties = evaluate(**keys, unparsed="tie")
    assert [percent(as_ties, name, 2) for name in ("accuracy", "macro_f1")] == [71.07, 57.55]


def test_rewardbench_2(data_dir, evaluate):
    judges = {"full_1": ("full", 1), "full_8": ("full", 8), "mini_8": ("mini", 8)}

    def mean(samples):
        given = [score for score in samples if score is not None]
        return np.mean(given) if given else None

    rows = [
        {"prompt": f"{row['subset']} {row['id']}", "response": n, "label": n == 0}
        | {name: mean(row[f"{size}_scores"][n][:k]) for name, (size, k) in judges.items()}
        for row in read_lines(data_dir / "rewardbench2_scores/results/raw/base_both_k8.jsonl")
        for n in range(4)
    ]
    results = evaluate(data=rows, recorded=list(judges), unparsed="drop")
    assert [percent(results, "top1", 2, model=name) for name in judges] == [79.68, 83.25, 80.79]
    assert [metric(results, "top1", model=name).n for name in judges] == [1729, 1730, 1730]


@pytest.mark.parametrize(
    ("mode", "name", "totals"),
    [
        ("pairwise", "official_accuracy", [(23, 38), (21, 35)]),
        ("pointwise", "mean_score", [(104, 37), (141, 38)]),
    ],
)
def test_kudge_false_information(data_dir, evaluate, tmp_path, mode, name, totals):
    file, judges = f"{mode}_falseinfo.csv", ["gpt-4o", "claude-sonnet"]
    rows = read_csv(data_dir / "kudge" / file)
    for judge in judges:
        outputs = read_csv(data_dir / f"kudge/judge_outputs/{judge}_{file}")
        rows = [row | {judge: found["output"]} for row, found in zip(rows, outputs, strict=True)]
    (tmp_path / "kudge").mkdir()
    with (tmp_path / "kudge" / file).open("w", newline="") as lines:
        csv.writer(lines).writerows([rows[0], *(row.values() for row in rows)])

    format = "brackets" if mode == "pairwise" else "prometheus"
    results = evaluate(
        benchmark={f"kudge_{mode}_false": {"only": "test"}},
        data_dir=tmp_path,
        recorded=judges,
        format=format,
    )
    found = [metric(results, name, model=judge) for judge in judges]
    assert [(round(row.value * row.n, 6), row.n) for row in found] == totals
