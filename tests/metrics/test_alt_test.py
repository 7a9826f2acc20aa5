"""The alternative annotator test, against a plain implementation of its definition."""

import json
from statistics import fmean

import numpy as np
import pytest
from scipy.stats import false_discovery_control, ttest_1samp

from evalcluster.errors import UsageError
from evalcluster.metrics.alt_test import estimates
from evalcluster.metrics.cell import cell_metrics
from evalcluster.plan.notes import notes
from tests import simulated
from tests.support import metric

FIVE = {"judge_scale": (1, 5), "label_scale": (1, 5)}


def plainly(votes, said, margin=0.15):
    """Return the advantage probability and the win rate. None in `said` is no verdict."""

    def fit(answer, others):
        if answer is None:
            return -np.inf
        if isinstance(answer, str):
            return fmean(answer == other for other in others)
        return -round(fmean((answer - other) ** 2 for other in others) ** 0.5, 9)

    shares, p = [], []
    for rater in {name for cast in votes for name in cast}:
        fits = [
            (fit(verdict, others), fit(cast[rater], others))
            for cast, verdict in zip(votes, said, strict=True)
            if rater in cast and (others := [v for name, v in cast.items() if name != rater])
        ]
        if len(fits) >= 30:
            shares.append(fmean(judge >= own for judge, own in fits))
            leads = [(own >= judge) - (judge >= own) for judge, own in fits]
            p.append(ttest_1samp(leads, margin, alternative="less").pvalue)
    return fmean(shares), fmean(false_discovery_control(p, method="by") <= 0.05)


def run(votes, said, family="pairwise", scoring=None, **columns):
    column = "score" if family == "ratings" else "verdict"
    columns = {"status": ["unparsed" if x is None else "ok" for x in said], column: said} | columns
    rows = simulated.rows(scoring, raters=list(map(json.dumps, votes)), **columns)
    return tuple(estimates(rows, family).values())


def unanimous(vote, items):
    return [dict.fromkeys("xyz", vote)] * items


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("pairwise", ["A", "B", "tie"]),
        ("pass_fail", ["pass", "fail"]),
        ("ratings", [1.0, 2.0, 5.0]),
    ],
)
def test_the_figures_are_those_of_the_definition(family, options):
    rates = set()
    for seed in range(6):
        random = np.random.default_rng(seed)
        truths = random.choice(options, 300).tolist()

        def answer(truth, skill, random=random):
            return truth if random.random() < skill else random.choice(options).item()

        votes = [
            {f"r{n}": answer(truth, 0.45 + n / 15) for n in range(8) if random.random() < n / 12}
            for truth in truths
        ]
        said = [None if random.random() < 0.03 else answer(t, 0.5 + seed / 12) for t in truths]
        advantage, rate = run(votes, said, family, FIVE)
        assert (advantage.value, rate.value) == pytest.approx(plainly(votes, said))
        assert advantage.low < advantage.value < advantage.high
        rates.add(rate.value)
    assert len(rates) > 2


@pytest.mark.parametrize("unparsed", ["wrong", "drop", "tie"])
def test_a_missing_verdict_loses_even_where_the_rater_matches_nobody(unparsed):
    votes = [{"x": "A", "y": "B"}] * 40
    advantage, rate = run(votes, [None] * 40, scoring={"unparsed": unparsed})
    assert (advantage.value, rate) == (0, (0, 0, 0, 2))


def test_failed_calls_are_left_out():
    status = ["ok"] * 40 + ["error"] * 20
    advantage, _ = run(unanimous("A", 60), ["A"] * 40 + [None] * 20, status=status)
    assert (advantage.value, advantage.n) == (1, 40)


def test_both_orders_are_one_item():
    assert run(unanimous("A", 58), ["A"] * 58, **simulated.both_orders(29)) == ()
    advantage, _ = run(unanimous("A", 60), ["A", "B"] * 30, **simulated.both_orders(30))
    assert (advantage.value, advantage.n) == (0.5, 30)


def test_a_tie_is_a_coin_toss_unless_it_is_a_class():
    assert run(unanimous("pass", 30), ["tie"] * 30, "pass_fail")[0].value == 0.5
    assert run(unanimous("A", 30), ["tie"] * 30, scoring={"ties": True})[0].value == 0
    assert run(unanimous("tie", 30), ["tie"] * 30)[0].value == 1


def test_copies_of_an_item_in_one_group_prove_no_more_than_the_item():
    said = (["A"] * 36 + ["B"] * 4) * 10
    assert run(unanimous("A", 400), said)[1].value == 1
    assert run(unanimous("A", 400), said, group=list(range(40)) * 10)[1][:3] == (0, 0, 1)


@pytest.mark.parametrize(("groups", "passes"), [(1, 0), (2, 0), (22, 0), (23, 1)])
def test_draws_on_every_item_pass_only_with_enough_groups(groups, passes):
    _, rate = run(unanimous("A", 60), ["A"] * 60, group=np.arange(60) % groups)
    assert rate == (passes, passes, 1, 3)


def test_a_mistake_never_turns_a_failure_into_a_pass():
    assert run(unanimous("A", 60), ["B"] + ["A"] * 59, group=np.arange(60) % 20)[1].value == 0


def test_a_judge_that_trails_by_the_margin_rarely_passes_on_related_items():
    def passes(random, lead):
        wrong = (random.random(60) < 0.15 - lead).repeat(4)
        said, groups = np.where(wrong, "B", "A").tolist(), np.arange(60).repeat(4)
        return run(unanimous("A", 240), said, group=groups)[1].value >= 0.5

    simulated.check_power(passes, 0.13)


def test_scores_are_mapped_to_the_raters_scale_or_not_tested():
    votes, said = unanimous(4.0, 30), [8.0] * 30
    assert run(votes, said, "ratings", FIVE | {"judge_scale": (1, 10)})[0].value == 1
    assert run(votes, said, "ratings", FIVE | {"judge_scale": None}) == ()
    assert run(votes, [3.9] * 30, "ratings", FIVE, stated_score=4.0)[0].value == 1


def test_only_the_whole_cell_is_tested():
    raters, slices = json.dumps({"x": "A", "y": "A"}), [["team=a"]] * 30 + [["team=b"]] * 30
    rows = simulated.rows(label="A", verdict="A", raters=raters, slices=slices)
    found = cell_metrics(rows, "pairwise")
    assert [str(row.slice) for row in found if row.metric == "alt_test_win_rate"] == ["all"]


def test_gpt_3_5_cannot_replace_a_rater_of_pandalm(data_dir):
    items, outputs = (
        json.loads((data_dir / f"pandalm/data/{name}testset-v1.json").read_text())
        for name in ("", "gpt-3.5-turbo-")
    )
    votes = [{n: ("tie", "A", "B")[item[f"annotator{n}"]] for n in "123"} for item in items]
    said = [{"1": "A", "2": "B", "Tie": "tie"}.get(output["gpt_result"]) for output in outputs]
    advantage, rate = run(votes, said, group=[item["instruction"] for item in items])
    assert (advantage.value, rate.value) == pytest.approx(plainly(votes, said))
    assert (round(advantage.value, 3), rate) == (0.739, (0, 0, 0, 3))


def rated(workspace, items=40, own=lambda n: 1 + n % 5):
    rows = [
        {"prompt": f"Task {n}", "response": "Reply", "label": [1 + n % 5] * 3, "own": own(n)}
        for n in range(items)
    ]
    return {"data": workspace.table(rows), "recorded": "own"}


def test_the_margin_decides_and_names_the_mlflow_run_only_if_it_is_set(workspace):
    keys = rated(workspace)
    for more, rate in (({}, 1), ({"alt_test_margin": 0.02}, 0)):
        assert metric(workspace.run((), **keys, **more), "alt_test_win_rate").value == rate
        [cell] = workspace.outcome.cells
        assert cell.cell.parameters.get("alt_test_margin") == more.get("alt_test_margin")
    with pytest.raises(UsageError, match="alt_test_margin"):
        workspace.sweep((), **keys, alt_test_margin=15)


def test_a_margin_that_cannot_take_effect_is_pointed_out(workspace):
    def said(keys, **more):
        return " ".join(notes(workspace.sweep((), **keys, **more, alt_test_margin=0.1)))

    assert "alt_test_margin" not in said(rated(workspace))
    assert "needs a rater with 30 items" in said(rated(workspace, 29))
    rewards = rated(workspace, own=lambda n: n / 3 - 4)
    assert "scale.judge=LOW,HIGH" in said(rewards)
    assert "alt_test_margin" not in said(rewards, scale={"judge": [-4, 9]})
