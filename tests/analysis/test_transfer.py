"""These tests check the gaps between languages and benchmarks, detection and self-preference."""

import csv
import re

import numpy as np
import pytest
from scipy.stats import linregress

from evalcluster.metrics import gaps
from evalcluster.metrics.families import FAMILIES
from evalcluster.plugins import Reply
from tests import simulated
from tests.scripted import respond, text_of
from tests.support import graded, metric, pairs

PAIR = {"response_a": "a", "response_b": "b", "label": "A"}


def language_gaps(english, korean, parallel=True, **scoring):
    twins = [*range(len(english)), *range(len(korean))]
    slices = [["language=en"]] * len(english) + [["language=ko"]] * len(korean)
    columns = {"groups": twins, "parallel_id": twins} if parallel else {}
    rows = simulated.pairs([*english, *korean], slices=slices, scoring=scoring, **columns)
    return {
        (str(name), metric): found.value
        for name, statistics in gaps.gaps(rows, FAMILIES["pairwise"])
        for metric, found in rows.sample.estimate(statistics).items()
    }


def test_a_language_gap_is_on_parallel_items_or_else_is_marked():
    sides = [1, 1, 1, 0, 0, 0], [1, 0, None, 0]
    assert language_gaps(*sides) == pytest.approx({("language=ko", "language_gap"): -1 / 3})
    assert language_gaps(*sides, parallel=False) == pytest.approx(
        {("language=ko", "language_gap_confounded"): 1 / 3 - 1 / 2}
    )
    assert list(language_gaps(*sides, source_language="KO")) == [("language=en", "language_gap")]


def test_kudge_challenge_is_paired_and_sliced_by_language_and_difficulty(workspace, data_dir):
    keys = {"benchmark": "kudge_challenge", "data_dir": data_dir}
    chosen = {item.responses[0]: item.slices for item in workspace.items(**keys)}

    def fails_hard_korean(request):
        slices = chosen.get(request.messages[-1].content)
        return Reply(
            logits=(0 if not slices else -1 if {"ko", "Hard"} == {*slices.values()} else 1,)
        )

    results = workspace.run({"judge": {"kind": "reward"}}, reply=fails_hard_korean, **keys)
    assert results.judgments.parallel_id.nunique() == 201
    assert metric(results, "accuracy", "language=ko,subset=Hard").value < 0.05
    assert metric(results, "language_gap", "language=ko").value == pytest.approx(
        -66 / 201, abs=0.02
    )
    assert metric(results, "language_gap", "language=ko,subset=Easy").value == pytest.approx(
        0, abs=0.02
    )
    assert metric(results, "difficulty_gap", "subset=Hard").value == pytest.approx(-0.5, abs=0.02)


def test_kudge_challenge_in_another_order_is_not_paired(workspace, data_dir):
    with (data_dir / "kudge/challenge_easy.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    (workspace.folder / "kudge").mkdir()
    with (workspace.folder / "kudge/challenge_easy.csv").open(
        "w", encoding="utf-8", newline=""
    ) as file:
        csv.writer(file).writerows([header, *rows[1:], rows[0]])
    items = workspace.items(
        benchmark={"kudge_challenge": {"only": "easy"}}, data_dir=workspace.folder
    )
    assert {item.parallel_id for item in items} == {""}
    assert any("Easy questions cannot be matched" in warning for warning in workspace.warnings)


@pytest.mark.parametrize("benchmark", ["kudge_pairwise_false", "kudge_pointwise_false"])
def test_false_facts_are_detected_by_size_on_both_of_kudges_sets(workspace, data_dir, benchmark):
    with (data_dir / "kudge/pairwise_falseinfo.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    noticed = {r["response_with_false_info"].strip() for r in rows if r["position"] == "sentence"}

    def reply(request):
        return Reply(logits=(-1.0 * (request.messages[-1].content in noticed),))

    keys = {"benchmark": benchmark, "data_dir": data_dir, "reply": reply}
    results = workspace.run({"judge": {"kind": "reward"}}, **keys)
    rates = results.metrics.query("metric == 'detection_rate'").set_index("slice")
    assert dict(rates.n) == {
        "all": 38,
        "corruption=word": 22,
        "corruption=sentence": 11,
        "corruption=paragraph": 5,
    }
    assert rates.value["corruption=word"] == 0.5
    assert rates.value["corruption=sentence"] > 0.95


def test_a_domain_gap_needs_a_home_and_a_reference_with_the_same_metrics(workspace):
    def reply(request):
        prompt = text_of(request)
        lost = request.messages[0].content.startswith("Away") and " abroad" in prompt
        return Reply(text="[[A]]" if lost else respond(1, prompt, request).text)

    template = workspace.file("own.txt", "Away {prompt} Response A:\n{response_a} {response_b}")
    models = {"tuned": {"home": "pairs", "template": template}, "strong": {}}
    away = {"away": pairs(text=" abroad")["pairs"]}
    keys = {"benchmark": pairs() | away | graded(), "verdict": "text", "reply": reply}
    gaps = workspace.run(models, reference_judge="strong", **keys).metrics.query(
        "metric == 'domain_gap'"
    )
    assert gaps.set_index("benchmark").value["away"] == 0.5
    assert set(gaps.model) == {"tuned"}
    assert workspace.run(models, **keys).metrics.query("metric == 'domain_gap'").value.isna().all()


def test_the_regression_is_scipys_and_needs_eight_judges(workspace):
    random = np.random.default_rng(0)
    right, ability = random.random((9, 2, 30)) < random.uniform(0.4, 1, (9, 1, 1)), random.random(9)
    rows = [
        PAIR
        | {"prompt": f"{language} {n}", "language": language, "parallel_id": n}
        | {f"j{j}": "A" if right[j, side, n] else "B" for j in range(9)}
        for side, language in enumerate(["en", "ko"])
        for n in range(30)
    ]
    abilities = {f"model.j{j}.ability.ko": ability[j] for j in range(9)}
    names = [f"j{j}" for j in range(9)]
    results = workspace.run((), data=workspace.table(rows), recorded=names, **abilities)
    english, korean = right.mean(axis=2).T
    fits = [linregress(x, korean).rvalue ** 2 for x in (english, ability)]
    found = [
        metric(results, f"r2_{m}", "language=ko")
        for m in ("source_judging", "ability", "difference")
    ]
    assert [row.value for row in found] == pytest.approx([*fits, fits[0] - fits[1]])
    assert {row.n for row in found} == {9}
    few = workspace.run((), data=workspace.table(rows), recorded=names[:7]).metrics
    assert not any(re.match("r2_", name) for name in few.metric)


def test_self_preference_is_found_in_a_file_by_the_authors_names(workspace):
    """The first judge passes all that it wrote, and the others are not blamed for it."""
    rows = [
        {"prompt": f"q{n}", "response": author, "author": author, "label": label}
        | {"gpt_4o": "pass" if author == "openai/GPT-4o" else label, "other": label, "third": label}
        for n, label in enumerate(["pass", "fail"] * 10)
        for author in ("openai/GPT-4o", "other", "someone")
    ]
    results = workspace.run((), data=workspace.table(rows), recorded="gpt_4o,other,third")
    found = results.metrics.query("metric == 'self_preference'").set_index("model").value
    assert dict(found) == {"gpt_4o": 0.5, "other": 0}


def test_on_pairs_self_preference_is_the_extra_wins_and_two_judges_share_the_blame(workspace):
    rows = [
        {"prompt": f"q{n}", "response_a": "x", "response_b": "y", "label": "AB"[n % 2]}
        | {"author_a": "vain", "author_b": "fair", "vain": "A", "fair": "AB"[n % 2]}
        for n in range(20)
    ]
    results = workspace.run((), data=workspace.table(rows), recorded="vain,fair")
    assert metric(results, "self_preference", model="vain").value == 0.5
    tests = results.comparisons.query("metric == 'self_preference_same_label'")
    assert dict(zip(tests.model, tests.other_model, strict=True)) == {
        "vain": "fair",
        "fair": "vain",
    }


def test_an_intact_twin_answers_the_same_prompt_and_matches_have_no_detection_rate(workspace):
    rows = [
        {"prompt": f"<{n}> {language}", "response": f"worth {stars}", "corruption": corruption}
        | {"language": language, "parallel_id": n}
        for n in range(1, 4)
        for language, best in (("en", 5), ("ko", 3))
        for corruption, stars in (("none", best), ("word", best - 1))
    ]
    keys = {"data": workspace.table(rows), "slice_by": "corruption", "mode": "pointwise,pairwise"}
    assert metric(workspace.run(**keys), "detection_rate").value == 1
