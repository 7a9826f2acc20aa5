import math

import pytest

from evalcluster.plugins import Classify, Generate, Reply, Status
from tests.support import graded, metric, pairs

REWARD = {"judge": {"kind": "reward"}}


def test_a_score_is_the_expectation_and_the_stated_one_is_kept(workspace):
    results = workspace.run(benchmark=graded())
    row = results.judgments.query("rating == 5").iloc[0]
    assert (row.stated_score, row.score) == (5, pytest.approx(0.8 * 5 + 0.05 * (1 + 2 + 3 + 4)))
    for name in ("accuracy", "pearson", "spearman", "kendall"):
        assert metric(results, name).value == pytest.approx(1)

    written = workspace.run(benchmark=graded(), verdict="text")
    assert list(written.judgments.score) == list(written.judgments.rating)
    assert metric(written, "mean_error").value == 0


def test_probabilities_are_read_where_the_score_is_written(workspace):
    def reply(request):
        if isinstance(request, Generate):
            return Reply(text="It names 4 facts. Score: [[4]]", prompt_tokens=9, reply_tokens=5)
        assert request.lead == "It names 4 facts. Score: [["
        return Reply(probabilities=(0, 0, 0.25, 0.75, 0), prompt_tokens=13, reply_tokens=0)

    rows = workspace.run(benchmark=graded(size=1), strategy="reason", reply=reply).judgments
    assert set(zip(rows.score, rows.prompt_tokens, strict=True)) == {(3.75, 22)}


def test_two_scores_decide_a_pair_and_a_reward_gives_a_probability(workspace):
    results = workspace.run(REWARD, benchmark=pairs(size=3))
    assert {type(request) for _, request in workspace.asked} == {Classify}
    row = results.judgments.query("id == '000'").iloc[0]
    assert (row["mode"], row.verdict, row.score_a, row.score_b) == ("pointwise", "A", 5, 1)
    assert row.p_a == pytest.approx(1 / (1 + math.exp(-4)))
    assert (row.prompt_tokens, row.seconds) == (20, 0.5)
    for name in ("accuracy", "accuracy_both", "consistency", "kappa"):
        assert metric(results, name).value == 1
    assert math.isnan(metric(results, "first_slot_rate").value)


@pytest.mark.parametrize("benchmark", [pairs(size=1), pairs(size=30)])
def test_a_constant_scorer_gets_chance(workspace, benchmark):
    results = workspace.run(REWARD, benchmark=benchmark, reply=lambda _: Reply(logits=(3.0,)))
    found = [metric(results, name).value for name in ("accuracy", "kappa", "tie_rate")]
    assert found == [0.5, 0, 1]


@pytest.mark.parametrize(
    ("bad", "status"),
    [(Reply(text="[[11]]"), "unparsed"), (Reply(status=Status.ERROR, error="oops"), "error")],
)
def test_a_pair_with_one_score_has_no_verdict(workspace, bad, status):
    def reply(request):
        return bad if "poor" in request.messages[0].content else Reply(text="[[9]]")

    rows = workspace.run(mode="pointwise", verdict="text", reply=reply).judgments
    assert (set(rows.status), rows.verdict.count()) == ({status}, 0)


def test_the_reward_of_a_classifier_is_the_log_odds_of_its_good_class(workspace):
    logits = tuple(map(math.log, (0.1, 0.6, 0.3)))
    judge = {"judge": {"kind": "reward", "reward_label": 1}}
    rows = workspace.run(
        judge, benchmark=graded(size=1), reply=lambda _: Reply(logits=logits)
    ).judgments
    assert list(rows.score) == pytest.approx([math.log(0.6 / 0.4)] * 3)


def test_judges_that_pass_and_models_that_score_share_the_pass_fail_metrics(workspace):
    results = workspace.run({"passer": {}} | REWARD, benchmark=graded(size=30, pass_fail=True))
    for model in ("passer", "judge"):
        names = ("accuracy", "auroc", "over_acceptance", "over_rejection")
        assert [metric(results, name, model=model).value for name in names] == [1, 1, 0, 0]
    assert list(results.judgments.verdict) == list(results.judgments.label)


def test_a_pairwise_judge_compares_the_candidates_of_each_prompt(workspace):
    results = workspace.run(benchmark=graded(size=4), mode="pairwise")
    assert len(results.judgments) == 4 * 3 * 2
    # It picks the first on one task of the four.
    assert metric(results, "accuracy").value == 7 / 8
    assert metric(results, "consistency").value == 3 / 4

    passes = workspace.run(benchmark=graded(size=4, pass_fail=True), mode="pairwise")
    assert workspace.asked == []
    assert metric(passes, "accuracy").n == 4 * 2 * 2


def test_a_limit_keeps_candidate_sets_whole(workspace):
    rows = workspace.run(benchmark=graded(), limit=4).judgments
    assert list(rows.group.value_counts()) == [3, 3]


def test_cost_follows_the_price_with_no_new_call(workspace):
    assert math.isnan(metric(workspace.run(), "cost").value)
    for price, cost in [("2,8", 10 * 2 / 1e6), ({"hour": 3.6}, 0.25 / 1000)]:
        results = workspace.run({"judge": {"price": price}})
        assert (workspace.asked, metric(results, "cost").value) == ([], pytest.approx(cost))
    assert (metric(results, "seconds").value, metric(results, "prompt_tokens").value) == (0.25, 10)


def test_tokens_that_were_not_reported_are_not_free(workspace):
    results = workspace.run(
        {"judge": {"price": 1}}, verdict="text", reply=lambda _: Reply(text="[[A]]")
    )
    assert [metric(results, name).n for name in ("cost", "prompt_tokens")] == [0, 0]


@pytest.mark.parametrize(("label", "verdict"), [("tie", "tie"), ("A", "B")])
def test_equal_stated_scores_tie_only_where_a_tie_is_a_label(workspace, label, verdict):
    def reply(request):
        lean = 0.2 if "second" in request.messages[0].content else 0.1
        return Reply(probabilities=(0,) * 8 + (1 - lean, lean))

    data = workspace.table(
        [{"prompt": "p", "response_a": "one", "response_b": "second", "label": label}]
    )
    assert list(workspace.run(data=data, mode="pointwise", reply=reply).judgments.verdict) == [
        verdict
    ]
