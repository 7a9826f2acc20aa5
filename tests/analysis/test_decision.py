"""These tests check the decision on judges whose skill, faults and costs are known."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from evalcluster.plugins import Reply
from tests.analysis.recorded_judges import KINDS, Data, decision, detail, states, swapped
from tests.scripted import text_of
from tests.support import metric

RECORDED = {"kind": "recorded", "engine": "recorded", "verdict": "text"}


@pytest.fixture(scope="module")
def llmbar(data_dir):
    """Return LLMBar's recorded verdicts, joined to the texts of its pairs."""
    verdicts = pd.read_csv(data_dir / "llmbar/all_verdicts.csv", keep_default_na=False)
    files = (data_dir / "llmbar/Dataset").rglob("dataset.json")
    subsets = {file.parent.name: json.loads(file.read_text()) for file in files}
    items = [
        subsets[subset][n] for subset, n in zip(verdicts.subset, verdicts.position, strict=True)
    ]
    names = {"input": "prompt", "output_1": "response_a", "output_2": "response_b"}
    return verdicts.join(pd.DataFrame(items)[list(names)].rename(columns=names))


def on_llmbar(workspace, rows, judges):
    rows.to_csv(file := workspace.folder / "llmbar.csv", index=False)
    return decision(workspace.run((), data=str(file), recorded=judges))


def test_llmbar_s_weak_judges_are_not_recommended(workspace, llmbar):
    adversarial = llmbar[llmbar.subset != "Natural"]
    found = on_llmbar(
        workspace, adversarial, "chatgpt_metrics_reference,chatgpt_cot,llama2_vanilla"
    )
    assert (found.decision, pd.isna(found.model)) == ("use_none", True)
    assert "is right 38.2%" in found.reason
    assert "A coin does better." in found.reason

    found = on_llmbar(workspace, llmbar, "falcon_vanilla")
    assert found.decision == "use_none"
    assert "preferring the shorter response, reaches 72.8%" in found.reason


def test_a_lead_on_llmbar_that_fails_its_test_is_quoted_with_an_interval_around_zero(
    workspace, llmbar
):
    on_llmbar(workspace, llmbar, "falcon_vanilla,falcon_metrics_reference")
    lead = workspace.run_report.decisions[0].decision.ranking.runners_up[0].comparison
    assert lead.estimate.low > 0 > lead.adjusted.low
    assert "is not shown to be better than" in workspace.printed()
    assert re.search(r">2\.6 <small[^>]*>\[-0\.0\d+, ", workspace.report().read_text())

    found = on_llmbar(workspace, llmbar[llmbar.subset == "Neighbor"][:12], "chatgpt_vanilla")
    assert found.decision == "use_none"
    assert "falls short of that by 50.0 [16.6, 83.4] points" in found.reason


@pytest.mark.parametrize("kind", KINDS)
def test_a_clear_winner_is_to_be_used_and_useless_judges_are_not(workspace, kind):
    data = Data(kind, size=600)
    coins = {"coin": data.judge(50), "contrary": data.output(-data.quality)}
    found = decision(data.run(workspace, coins | {"good": data.judge(0.2), "fair": data.judge(1)}))
    assert (found.decision, found.model) == ("use", "good")
    assert "It beats the next judge, fair, by" in found.reason

    found = decision(data.run(workspace, coins))
    assert (found.decision, pd.isna(found.model)) == ("use_none", True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("length", "rule"), [(3, "longer"), (-3, "shorter")])
def test_a_judge_that_beats_guessing_but_not_length_is_not_to_be_used(
    workspace, kind, length, rule
):
    data = Data(kind, size=600, length=length)
    found = decision(data.run(workspace, {"j": data.judge(0.7)}))
    assert found.decision == "use_none"
    assert f" {rule} response" in found.reason
    assert "Length alone says much about the labels" in found.reason


@pytest.mark.parametrize("kind", KINDS)
def test_a_few_rows_decide_nothing(workspace, kind):
    data = Data(kind, size=5)
    found = decision(data.run(workspace, {"perfect": data.judge(0), "coin": data.judge(50)}))
    assert found.decision == "undecided"
    assert "more labelled items" in found.reason


@pytest.mark.parametrize("unparsed", ["wrong", "drop", "tie"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_judge_with_few_verdicts_is_no_candidate(workspace, kind, unparsed):
    data = Data(kind)
    sparse = np.where(np.arange(300) < 8, data.judge(0).astype(object), None)
    results = data.run(workspace, {"sparse": sparse, "whole": data.judge(0.5)}, unparsed=unparsed)
    assert decision(results).model == "whole"
    reason = "sparse is not a candidate, because it has a verdict on only 8 of 300 labelled rows."
    assert reason in decision(results).reason


def test_a_judge_need_not_have_judged_the_rows_without_labels(workspace):
    data, labelled = Data(), np.arange(300) < 100
    more = {"label": np.where(labelled, data.judge(0), None)}
    results = data.run(workspace, {"j": np.where(labelled, data.judge(0.2), None)}, more)
    assert (decision(results).decision, decision(results).model) == ("use_with_care", "j")


@pytest.mark.parametrize(
    ("label", "reason"), [(None, "No row has a label"), ("A", "in the same place")]
)
def test_labels_that_say_nothing_decide_nothing(workspace, label, reason):
    data = Data()
    more = {"label": label, "response_a": [f"a{n}" for n in range(300)]}
    found = decision(data.run(workspace, {"j": data.judge(1), "first": np.full(300, "A")}, more))
    assert (found.decision, pd.isna(found.model)) == ("undecided", True)
    assert reason in found.reason


def test_a_constant_judge_is_called_constant_though_it_is_the_most_accurate(workspace):
    data = Data("pass_fail", size=1000)
    data.quality += 1.8
    wary = np.where(data.random.random(1000) < 0.1, "fail", data.judge(0))
    results = data.run(workspace, {"lenient": np.full(1000, "pass"), "wary": wary})
    assert decision(results).decision == "use_none"
    assert "always says pass, whatever the label" in decision(results).reason
    assert "wary may still help to flag rows" in decision(results).reason
    assert "lenient" not in states(results, "length")

    data = Data()
    first = np.full(300, "A")
    results = data.run(workspace, {"j": first}, {"j_swapped": first})
    assert "always picks the first response" in detail(results, "j", "constant")

    results = Data("ratings").run(workspace, {"j": np.full(300, 3)})
    assert decision(results).decision == "use_none"
    assert "gives the same score whatever the label" in decision(results).reason


def test_a_fault_that_the_average_hides_calls_for_care(workspace):
    data = Data("pass_fail", size=1000)
    data.quality += 0.8
    misses_half = np.where(np.arange(1000) % 2, "pass", data.judge(0))
    found = decision(data.run(workspace, {"j": misses_half}))
    assert found.decision == "use_with_care"
    assert "of the responses that should fail" in found.reason

    data = Data(size=600)
    verdicts, first = data.judge(0.1), np.arange(600) % 5 == 0
    both = [np.where(first, "A", x) for x in (verdicts, swapped(verdicts))]
    found = decision(data.run(workspace, {"j": both[0]}, {"j_swapped": both[1]}))
    assert found.decision == "use_with_care"
    assert "favours the response shown first" in found.reason


def test_a_close_call_is_undecided_until_it_is_too_close_to_matter(workspace):
    data = Data(size=100)
    found = decision(data.run(workspace, {"a": data.right_on(0.85), "b": data.right_on(0.9)}))
    assert (found.decision, found.model) == ("undecided", "b")
    assert "too close to call between b and a" in found.reason

    data = Data(size=1000)
    verdicts = data.right_on(0.9)
    found = decision(data.run(workspace, {"a": verdicts, "b": verdicts}))
    assert found.decision == "use"
    assert "too little to matter" in found.reason


def priced_run(workspace, mistakes, size, **keys):
    """Run two judges that cost $10 and $1, and are wrong on the items with these last digits."""

    def judge(wrong_on):
        def reply(request):
            text = text_of(request)
            number = int(text.split("<")[1].split(">")[0])
            first = (text.index("good") < text.index("bad")) != (number % 100 in wrong_on)
            usage = {"prompt_tokens": 100, "reply_tokens": 1}
            return Reply(probabilities=(0.9, 0.1) if first else (0.1, 0.9), **usage)

        return reply

    data = Data(size=size)
    good = data.judge(0) == "A"
    texts = {
        "prompt": [f"<{n}>" for n in range(size)],
        "response_a": np.where(good, "good", "bad!"),
        "response_b": np.where(good, "bad!", "good"),
    }
    data.frame(**texts).to_csv(file := workspace.folder / "priced.csv", index=False)
    models = {"dear": {"price": 10}, "cheap": {"price": 1}}
    replies = dict(zip(models, map(judge, mistakes), strict=True))
    return decision(workspace.run(models, data=str(file), reply=replies, **keys))


@pytest.mark.parametrize(
    ("mistakes", "size", "expected"),
    [
        ((range(5), range(5)), 200, ("use", "cheap")),
        ((range(5), range(10, 18)), 100, ("use_with_care", "cheap")),
        ((range(5), range(10, 35)), 200, ("use", "dear")),
    ],
)
def test_the_cheaper_judge_is_chosen_unless_it_is_shown_to_be_worse(
    workspace, mistakes, size, expected
):
    found = priced_run(workspace, mistakes, size)
    assert (found.decision, found.model) == expected
    said = "cheap is chosen as the cheaper, at 10% of the cost of dear" in found.reason
    assert said == (found.model == "cheap")


def test_the_user_s_bounds_narrow_the_choice(workspace):
    mistakes = range(5), range(10, 25)
    found = priced_run(workspace, mistakes, 300, require={"cost": {"max": 0.0005}})
    assert (found.decision, found.model) == ("use", "cheap")
    assert "passed over, as it does not meet your bounds" in found.reason

    found = priced_run(workspace, mistakes, 300, require={"accuracy": {"min": 0.98}})
    assert found.decision == "use_none"
    assert "meet the bounds of your gate" in found.reason


def test_picking_candidates_has_a_decision_of_its_own(workspace):
    data = Data("ratings", size=1200, set_size=4)
    difficulty, within = data.random.normal(0, 2, 300).repeat(4), data.quality
    judges = {
        "follows_difficulty": difficulty + data.random.normal(0, 0.3, 1200),
        "follows_quality": within + data.random.normal(0, 0.5, 1200),
        "sharp": difficulty + within + data.random.normal(0, 0.8, 1200),
        "blunt": within + data.random.normal(0, 5, 1200),
    }
    more = {"label": difficulty + within}
    results = data.run(workspace, dict(list(judges.items())[:2]), more)
    assert decision(results, "best_of_n").model == "follows_quality"
    assert decision(results, "best_of_n").reason.startswith("Use follows_quality to pick the best")
    scoring = decision(results)
    assert (scoring.model, scoring.decision) == ("follows_difficulty", "use_with_care")
    assert "is over all prompts, and not within one" in scoring.reason

    results = data.run(workspace, judges, more)
    high, low = (metric(results, "recovery", model=name) for name in ("sharp", "blunt"))
    assert high.high < metric(results, "pearson", model="sharp").value
    assert (round(high.value, 1), round(low.value, 1)) == (0.8, 0.2)
    assert states(results, "best_of_n")["sharp"] == "no_problem_found"
    assert states(results, "best_of_n")["blunt"] == "problem"


def test_the_rules_that_go_by_length_are_scored_as_they_are_defined(workspace):
    lengths, labels = [1, 2, 2, 3] * 5, ["fail", "fail", "pass", "pass"] * 5
    rows = [
        {"prompt": f"<{n // 4}>", "response": f"worth {n % 4}" + "!" * size, "label": label}
        for n, (size, label) in enumerate(zip(lengths, labels, strict=True))
    ]
    results = workspace.run(data=workspace.table(rows), mode="pointwise,pairwise")
    assert metric(results, "baseline_longer", mode="pointwise").value == 0.75
    assert metric(results, "baseline_shorter", mode="pointwise").value == 0.25
    for mode in ("pointwise", "pairwise"):
        assert metric(results, "baseline_longer_recovery", mode=mode).value == 1
        assert metric(results, "baseline_shorter_recovery", mode=mode).value == -1


def test_a_picker_that_length_beats_is_not_to_be_used(workspace):
    data = Data("ratings", size=1200, set_size=4, length=3)
    found = decision(data.run(workspace, {"j": data.judge(1)}), "best_of_n")
    assert found.decision == "use_none"
    assert "picking the longest response" in found.reason


def test_a_few_repeated_prompts_are_no_candidate_sets(workspace):
    data = Data("ratings")
    prompts = {"prompt": [f"q{max(n, 3)}" for n in range(300)]}
    assert list(data.run(workspace, {"j": data.judge(1)}, prompts).decisions.purpose) == ["judge"]


def test_a_judge_can_replace_a_rater_only_if_it_is_as_good_and_of_some_use(workspace):
    data = Data("pass_fail", size=400)
    raters, keys = {f"r{n}": data.judge(0.4) for n in range(3)}, {"columns": {"label": "r0,r1,r2"}}
    results = data.run(workspace, {"peer": data.judge(0.2), "poor": data.judge(5)}, raters, **keys)
    assert states(results, "replaces_rater") == {"peer": "no_problem_found", "poor": "problem"}
    assert "peer can replace a rater" in decision(results).reason

    data.quality += 2
    raters = {f"r{n}": data.judge(1) for n in range(3)}
    lenient = data.output(data.random.random(400) - 0.01)
    results = data.run(workspace, {"lenient": lenient}, raters, **keys)
    assert metric(results, "alt_test_win_rate").value == 1
    assert states(results, "replaces_rater") == {"lenient": "too_little_data"}


def test_no_problem_is_found_only_where_one_could_have_been(workspace):
    data = Data(size=6)
    verdicts = data.judge(0)
    results = data.run(workspace, {"j": verdicts}, {"j_swapped": swapped(verdicts)})
    assert "no_problem_found" not in set(results.checks.state)

    data = Data(size=600)
    verdicts, subset = data.judge(0.1), np.tile(["x", "y"], 300)
    assert states(data.run(workspace, {"j": verdicts}, {"subset": subset}), "slices") == {
        "j": "no_problem_found"
    }
    subset[np.flatnonzero(verdicts == data.judge(0))[:3]] = "z"
    results = data.run(workspace, {"j": verdicts}, {"subset": subset})
    assert states(results, "slices") == {"j": "too_little_data"}
    assert "subset=z" in detail(results, "j", "slices")


def test_a_sweep_is_summed_up_across_its_benchmarks(workspace):
    def run(**sizes):
        benchmarks = {}
        for name, size in sizes.items():
            data, file = Data(size=size), workspace.folder / f"{name}.csv"
            data.frame(good=data.judge(0), poor=data.judge(1)).to_csv(file, index=False)
            benchmarks[name] = {"_target_": "evalcluster.benchmarks.table.Table", "data": str(file)}
        workspace.run({"good": RECORDED, "poor": RECORDED}, benchmark=benchmarks)

    run(one=100, two=120)
    page = workspace.report().read_text()
    assert page.index("good is a best choice on all 2 benchmarks.") < page.index('id="b1"')

    run(one=100, two=120, few=3)
    assert "No one judge is a best choice on all 3 benchmarks." in workspace.printed()
    assert "on 1, the data cannot decide yet" in workspace.printed()


def test_of_judges_that_cannot_be_told_apart_one_without_a_problem_is_chosen(workspace):
    data = Data("pass_fail", size=1000)
    data.quality += 1.3
    lenient = np.where(np.arange(1000) % 2, "pass", data.judge(0))
    found = decision(data.run(workspace, {"lenient": lenient, "even": data.right_on(0.947)}))
    assert found.model == "even"
    assert "lenient is passed over for a problem" in found.reason


@pytest.mark.parametrize(("given", "reason"), [(0, "only 0 of 300"), (160, "160 of the 300 times")])
def test_missing_verdicts_are_not_taken_for_uselessness(workspace, given, reason):
    data = Data()
    verdicts = np.where(np.arange(300) < given, data.judge(0), "Hm.")
    found = decision(data.run(workspace, {"j": verdicts}))
    assert found.decision == "undecided"
    assert reason in found.reason
    assert "Get the verdicts" in found.reason


def test_a_poor_judge_is_not_chosen_because_a_far_better_one_lacks_a_few_rows(workspace):
    data = Data("ratings")
    good = np.where(np.arange(300) < 280, data.judge(0.1), np.nan)
    found = decision(data.run(workspace, {"good": good, "poor": data.judge(1.5)}))
    assert (found.decision, pd.isna(found.model)) == ("undecided", True)
    assert "But good does better on the rows that it has." in found.reason


def test_a_judge_that_only_saw_the_better_response_first_is_no_candidate(workspace):
    data = Data()
    data.quality = np.abs(data.quality)
    verdicts = data.right_on(0.9)
    judges, more = {"j": verdicts, "first": np.full(300, "A")}, {"j_swapped": swapped(verdicts)}
    results = data.run(workspace, judges, more)
    assert decision(results).model == "j"
    assert (
        "first is not a candidate, because it saw the better response" in decision(results).reason
    )
    assert "first" not in states(results, "agreement")


def test_a_model_that_judges_its_own_answers_gains_nothing_by_being_mostly_right(workspace):
    numbers = np.arange(600)
    answers_right = {"strong": numbers % 10 > 0, "weak": numbers % 2 > 0}
    passes = {"strong": numbers % 20 > 0, "weak": answers_right["weak"] != (numbers % 9 == 0)}
    frame = pd.DataFrame({"question": [f"q{n}" for n in numbers], "reference": "right"})
    for name, right in answers_right.items():
        frame[name] = np.where(right, "right", "wrong")
        frame[f"{name}_verdict"] = np.where(passes[name], "pass", "fail")
    frame.to_csv(file := workspace.folder / "own.csv", index=False)
    results = workspace.run((), data=str(file), recorded="strong,weak")
    assert metric(results, "evaluation_accuracy", model="strong").value == 0.95
    assert decision(results).model == "weak"
    assert "cannot be tested against each other" in decision(results).reason
