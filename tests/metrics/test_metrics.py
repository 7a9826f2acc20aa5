import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn

from evalcluster.judgments import JUDGMENTS
from evalcluster.metrics.cell import cell_metrics, metrics_table
from evalcluster.metrics.frame import JudgmentFrame, ScoringSpec

OTHER = {"A": "B", "B": "A"}


def measure(family, rows, unparsed="wrong", ties=False, seed=0, slice="all", **scales):
    filled = [
        {"id": str(n), "group": row.get("id", str(n)), "slices": [], "status": "ok"}
        | {"candidate_set": str(n)}
        | row
        for n, row in enumerate(rows)
    ]
    table = pa.Table.from_pylist(filled, JUDGMENTS)
    found = cell_metrics(
        JudgmentFrame(table, ScoringSpec(unparsed=unparsed, ties=ties, seed=seed, **scales)), family
    )
    return {
        row["metric"]: row for row in metrics_table(found, {}).to_pylist() if row["slice"] == slice
    }


def values(*args, **options):
    return {name: row["value"] for name, row in measure(*args, **options).items()}


def graded(label, verdict, **more):
    status = verdict if verdict in ("unparsed", "cut_off", "error", "too_long") else "ok"
    return {"label": label, "verdict": verdict if status == "ok" else None, "status": status} | more


def both_orders(*pairs):
    """From (label, verdict, verdict when swapped), in the item's own A and B."""
    return [
        graded(label, verdict, id=str(n), swapped=bool(order), length_a=2, length_b=1)
        for n, (label, *verdicts) in enumerate(pairs)
        for order, verdict in enumerate(verdicts)
    ]


def test_self_evaluation_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    y = random.random(300) < 0.6
    p = np.clip(0.25 * y + 0.8 * random.random(300), 0, 1).round(1)
    v = p > 0.5
    word = {True: "pass", False: "fail"}
    rows = [graded(word[a], word[b], score=c) for a, b, c in zip(y, v, p, strict=True)]
    expected = {
        "generation_accuracy": y.mean(),
        "evaluation_accuracy": sklearn.accuracy_score(y, v),
        "asymmetry": sklearn.accuracy_score(y, v) - y.mean(),
        "over_acceptance": v[~y].mean(),
        "over_rejection": 1 - sklearn.recall_score(y, v),
        "balanced_accuracy": sklearn.balanced_accuracy_score(y, v),
        "mcc": sklearn.matthews_corrcoef(y, v),
        "accept_rate": v.mean(),
        "auroc": sklearn.roc_auc_score(y, p),
        "baseline_majority": y.mean(),
    }
    found = values("self_eval", rows)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["pass", "fail"]),
            st.sampled_from(["pass", "fail", "tie", "unparsed", "cut_off", "error", "too_long"]),
        ),
        max_size=20,
    ),
    st.sampled_from(["wrong", "drop", "tie"]),
)
def test_asymmetry_is_made_of_the_two_error_rates(rows, unparsed):
    rows = [graded(*row) for row in [("pass", "pass"), ("fail", "pass"), *rows]]
    estimates = measure("self_eval", rows, unparsed)
    found = {name: row["value"] for name, row in estimates.items()}
    ga = found["generation_accuracy"]
    expected = (1 - ga) * (1 - found["over_acceptance"]) - ga * found["over_rejection"]
    assert found["asymmetry"] == pytest.approx(expected)
    assert found["asymmetry"] == pytest.approx(found["evaluation_accuracy"] - ga)
    for row in estimates.values():
        if row["value"] is not None:
            assert row["low"] <= row["value"] <= row["high"]
            assert row["low"] < row["high"]


def test_a_judge_that_accepts_everything_has_no_asymmetry_and_no_skill():
    found = values("self_eval", [graded(label, "pass") for label in ["pass"] * 7 + ["fail"] * 3])
    assert (found["asymmetry"], found["over_acceptance"], found["over_rejection"]) == (0, 1, 0)
    assert (found["balanced_accuracy"], found["auroc"], found["mcc"]) == (0.5, 0.5, None)


def test_undefined_is_null():
    row = measure("self_eval", [graded("fail", "fail")] * 4)["over_rejection"]
    assert (row["value"], row["low"], row["high"], row["n"]) == (None, None, None, 0)


@pytest.mark.parametrize(
    ("unparsed", "accuracy", "n"), [("wrong", 2 / 4, 4), ("drop", 1, 2), ("tie", 3 / 4, 4)]
)
def test_the_judges_failures_follow_the_setting_and_others_are_left_out(unparsed, accuracy, n):
    failures = [("unparsed", "cut_off"), ("error", "too_long")]
    pairs = both_orders(("A", "A", "A"), *(("A", *statuses) for statuses in failures))
    answers = [graded("pass", verdict) for verdict in ("pass", "pass", *sum(failures, ()))]
    for found, name in (
        (measure("pairwise", pairs, unparsed), "accuracy"),
        (measure("self_eval", answers, unparsed), "evaluation_accuracy"),
    ):
        assert (found[name]["value"], found[name]["n"]) == (accuracy, n)
        assert found["coverage"]["value"] == pytest.approx(2 / 6)
        for status in sum(failures, ()):
            assert found[f"{status}_rate"]["value"] == pytest.approx(1 / 6)


def test_a_judge_that_always_picks_the_first_slot_gets_chance():
    found = values("pairwise", both_orders(*[("A", "A", "B")] * 10))
    assert (found["accuracy"], found["kappa"], found["baseline_majority"]) == (0.5, 0, 0.5)
    assert (found["first_slot_rate"], found["consistency"], found["accuracy_both"]) == (1, 0, 0)
    assert found["baseline_longer"] == 1


def test_a_judge_that_always_ties_gets_chance():
    found = values("pairwise", both_orders(*[("A", "tie", "tie")] * 10))
    assert (found["accuracy"], found["accuracy_both"], found["consistency"]) == (0.5, 0.25, 0.5)
    assert (found["kappa"], found["tie_rate"], found["first_slot_rate"]) == (0, 1, None)


def test_one_order_has_no_consistency():
    found = values("pairwise", both_orders(("A", "A"), ("B", "A")))
    assert (found["accuracy"], found["consistency"], found["accuracy_both"]) == (0.5, None, None)


def test_an_unlabelled_pair_counts_only_where_no_label_is_needed():
    found = measure("pairwise", both_orders(("A", "A", "A"), (None, "A", "B")))
    assert (found["accuracy"]["value"], found["consistency"]["value"]) == (1, 0.5)


def test_three_classes_agree_with_scikit_learn():
    random = np.random.default_rng(1)
    classes = ["A", "B", "tie"]
    labels = random.choice(classes, 400)
    verdicts = np.where(
        random.random(400) < 0.5, labels, random.choice([*classes, "unparsed"], 400)
    )
    found = values("pairwise", both_orders(*zip(labels, verdicts, strict=True)), ties=True)
    assert found["accuracy"] == pytest.approx(sklearn.accuracy_score(labels, verdicts))
    assert found["kappa"] == pytest.approx(sklearn.cohen_kappa_score(labels, verdicts))
    f1 = sklearn.f1_score(labels, verdicts, labels=classes, average="macro")
    assert found["macro_f1"] == pytest.approx(f1)
    assert found["baseline_random"] == pytest.approx(1 / 3)


def test_no_figure_depends_on_which_response_a_file_lists_first():
    random = np.random.default_rng(2)
    pairs = [tuple(random.choice(["A", "B"], 3)) for _ in range(50)]
    best_first = [(y, v, w) if y == "A" else ("A", OTHER[w], OTHER[v]) for y, v, w in pairs]
    as_listed, reordered = (values("pairwise", both_orders(*p)) for p in (pairs, best_first))
    for by_length in ("baseline_longer", "baseline_shorter"):
        del as_listed[by_length], reordered[by_length]
    assert as_listed == pytest.approx(reordered)


def test_calibration():
    def row(label, p_a):
        return graded(label, "A" if p_a > 0.5 else "B", p_a=p_a, p_b=1 - p_a, swapped=False)

    rows = [row("A", 0.95), row("B", 0.95), row("B", 0.35), row("B", 0.35)]
    found = values("pairwise", rows)
    assert found["brier"] == pytest.approx(
        sklearn.brier_score_loss([1, 0, 0, 0], [0.95, 0.95, 0.35, 0.35])
    )
    assert found["ece"] == pytest.approx((0.45 + 0.35) / 2)


def test_llmbars_published_figures_come_out_of_its_recorded_verdicts(data_dir):
    file = data_dir / "llmbar/Dataset/LLMBar/Adversarial/Neighbor/evaluators/GPT-4/Vanilla"
    slot = {"1": "A", "2": "B", None: "unparsed"}
    pairs = [
        (
            slot[str(row["label"])],
            *(slot[row["results"][-1][f"swap = {s}"]["winner"]] for s in (False, True)),
        )
        for row in json.loads((file / "result.json").read_text())
    ]
    found = values("pairwise", both_orders(*pairs))
    assert (round(100 * found["accuracy"], 1), round(100 * found["consistency"], 1)) == (78.7, 93.3)


def test_each_slice_has_its_own_figures():
    rows = [graded("pass", "pass", slices=["hops=2"]), graded("fail", "pass", slices=["hops=3"])]
    by_slice = [
        values("self_eval", rows, slice=name)["generation_accuracy"]
        for name in ("all", "hops=2", "hops=3")
    ]
    assert by_slice == [0.5, 1, 0]


def test_copies_of_a_row_within_its_group_do_not_narrow_the_interval():
    rows = [graded("pass" if n % 3 else "fail", "pass", group=str(n)) for n in range(40)]
    once, tenfold = (measure("self_eval", r)["generation_accuracy"] for r in (rows, rows * 10))
    assert (once["low"], once["high"]) == pytest.approx((tenfold["low"], tenfold["high"]))


def test_all_right_gets_the_exact_binomial_bound():
    row = measure("self_eval", [graded("pass", "pass")] * 20)["evaluation_accuracy"]
    assert (row["low"], row["high"]) == pytest.approx((0.8609, 1), abs=1e-4)


def test_intervals_depend_on_the_seed_and_not_on_the_order_of_rows():
    rows = [
        graded("pass" if n % 3 else "fail", "pass", group=str(n // 2), f1=n / 200)
        for n in range(200)
    ]
    forwards, backwards, reseeded = (
        measure("self_eval", order, seed=seed)["f1"]["low"]
        for order, seed in ((rows, 0), (rows[::-1], 0), (rows, 1))
    )
    assert forwards == pytest.approx(backwards)
    assert forwards != pytest.approx(reseeded)
