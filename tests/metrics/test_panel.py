import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from evalcluster.metrics.panel import JudgePanel
from evalcluster.metrics.routing import SHARES
from tests.simulated import both_orders, pairs, rows
from tests.support import metric, sums


def values(panel, statistics):
    return {name: found.value for name, found in panel.sample.estimate(statistics).items()}


def test_agreement_is_that_of_scikit_learn_and_scipy_on_the_items_that_all_have():
    label, first, second = np.random.default_rng(0).choice(["pass", "fail"], (3, 60))
    shuffled = np.random.default_rng(1).permutation(60)
    status = np.where(shuffled < 50, "ok", "error")
    other = rows(id=shuffled, label=label[shuffled], verdict=second[shuffled], status=status)
    panel = JudgePanel([rows(label=label, verdict=first), other], "pass_fail")
    label, first, second = label[:50], first[:50], second[:50]
    assert values(panel, panel.between(0, 1)) == pytest.approx(
        {
            "judge_agreement": np.mean(first == second),
            "judge_kappa": cohen_kappa_score(first, second),
            "error_correlation": pearsonr(1.0 * (first == label), 1.0 * (second == label))[0],
        }
    )


def test_a_vote_splits_its_ties_a_mean_heeds_confidence_and_no_verdict_abstains():
    sure = pairs([1, 1, 0], p_a=[0.9, 0.9, 0.4], p_b=[0.1, 0.1, 0.6])
    unsure = pairs([0, 1, 1], p_a=[0.4, 0.6, 0.7], p_b=[0.6, 0.4, 0.3])
    mute = rows(id=[0, 1, 2], label="A", status="unparsed", swapped=False)
    panel = JudgePanel([sure, unsure, mute], "pairwise")
    assert values(panel, panel.ensembles()) == pytest.approx(
        {"ensemble_vote_accuracy": 2 / 3, "ensemble_mean_accuracy": 1, "ensemble_gain": 1 / 3}
    )


def test_no_judges_scale_outweighs_anothers_in_a_mean_of_scores():
    random = np.random.default_rng(0)
    truth = random.normal(size=80)
    small, large = truth + random.normal(size=(2, 80))
    mean = sum((x - x.mean()) / x.std() for x in (small, large))
    panel = JudgePanel([rows(rating=truth, score=x) for x in (small, 1000 * large + 5)], "ratings")
    found = values(panel, panel.ensembles() | panel.between(0, 1))
    assert found["ensemble_mean_pearson"] == pytest.approx(pearsonr(mean, truth)[0])
    assert found["judge_pearson"] > 0.3 > abs(found["error_correlation"])

    labelled = {"label": np.where(truth > 0, "pass", "fail"), "verdict": "pass"}
    panel = JudgePanel([rows(**labelled, score=x) for x in (small, 1000 * large)], "pass_fail")
    auroc = values(panel, panel.ensembles())["ensemble_mean_auroc"]
    assert auroc == pytest.approx(roc_auc_score(truth > 0, mean))


def test_a_cascade_sends_the_least_sure_first_and_pays_for_both_orders():
    right = np.arange(10) >= 3
    cheap = rows(
        label="A",
        verdict=np.where(right, "A", "B"),
        score_a=np.where(right, 1, -1) * (np.arange(10) + 1.0),
        score_b=0.0,
        cost=1.0,
    )
    strong = rows(**both_orders(10), label="A", verdict="A", cost=5.0)
    panel = JudgePanel([cheap, strong], "pairwise")
    curve = {share: values(panel, found) for share, found in panel.cascade(0, 1)}
    assert [curve[x]["cascade_accuracy"] for x in SHARES] == pytest.approx(
        [0.7, 0.8, 0.9] + [1] * 8
    )
    assert curve[0.5]["cascade_random_accuracy"] == pytest.approx(0.85)
    assert [curve[x]["cascade_cost"] for x in (0, 0.5, 1)] == pytest.approx([1, 6, 11])
    leads = [curve[x]["cascade_accuracy"] - curve[x]["cascade_random_accuracy"] for x in SHARES]
    assert curve[None]["cascade_gain"] == pytest.approx(np.mean(leads[1:-1]))


def test_a_judge_with_no_probabilities_is_unsure_where_its_orders_differ_and_else_at_random():
    strong = rows(**both_orders(4), label="A", verdict="A")
    panel = JudgePanel(
        [rows(**both_orders(4), label="A", verdict=list("AAABAAAA")), strong], "pairwise"
    )
    assert values(panel, dict(panel.cascade(0, 1))[0.3])["cascade_accuracy"] == 1
    panel = JudgePanel([pairs([0, 0, 1, 1]), strong], "pairwise")
    assert values(panel, dict(panel.cascade(0, 1))[None])["cascade_gain"] == pytest.approx(0)


def test_results_across_judges_have_no_model_and_cascades_go_to_the_reference(workspace):
    models = {"judge": {}, "reward": {"kind": "reward"}}
    results = workspace.run(models)
    joint = results.metrics[results.metrics.model.isna()]
    assert set(joint.slice) == {"all", "judges=judge+reward", "cascade=judge>reward"}
    assert set(joint["mode"]) == {"pairwise+pointwise"}
    assert metric(results, "judge_agreement").value == 21 / 24
    ends = [metric(results, "cascade_accuracy", "cascade=judge>reward", x).value for x in (0, 1)]
    assert ends == [metric(results, "accuracy", model=name).value for name in models]
    assert "cascade=reward>judge" in set(
        workspace.run(models, reference_judge="judge").metrics.slice
    )


def test_judges_of_their_own_answers_are_no_panel(workspace):
    keys = {"benchmark": sums(), "mode": "pointwise"}
    assert not workspace.run("ab", **keys).metrics.model.isna().any()
    assert workspace.run("ab", answers_from="first", **keys).metrics.model.isna().any()


def test_a_judge_that_saw_one_order_is_given_no_verdict_in_the_other():
    first_slot = rows(**both_orders(4), label="A", verdict=list("ABABABAB"))
    panel = JudgePanel([pairs([1] * 4), pairs([1] * 4), first_slot], "pairwise")
    assert values(panel, panel.between(0, 1))["judge_kappa"] is None
    assert values(panel, panel.between(0, 2))["judge_agreement"] == 1


def test_a_judge_with_few_scores_is_compared_on_those_and_joins_no_panel(workspace):
    table = [
        {"prompt": f"q{n}", "response": "r", "label": n % 5 + 1, "rare": n + 1 if n < 4 else "?"}
        | {"a": n % 5 + 1, "b": n % 5 + 1}
        for n in range(40)
    ]
    results = workspace.run((), data=workspace.table(table), recorded="a,b,rare")
    assert set(results.comparisons.query("model == 'rare' and metric == 'pearson'").n) == {4}
    assert metric(results, "judge_pearson").n == 40
    assert np.isnan(metric(results, "error_correlation", "judges=a+b").value)
