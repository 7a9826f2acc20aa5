from itertools import combinations
from statistics import fmean

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcluster.judgments import JUDGMENTS
from evalcluster.metrics import best_of_n
from evalcluster.metrics.frame import JudgmentFrame, ScoringSpec
from tests.support import metric, read_lines, sums


def rows_of(sets, groups=None, seed=0):
    """From each set's (score, rating) pairs; a score of None is an unreadable reply."""
    rows = [
        {"candidate_set": str(n), "group": str(groups[n] if groups else n)}
        | {"score": score, "rating": rating, "status": "unparsed" if score is None else "ok"}
        for n, candidates in enumerate(sets)
        for score, rating in candidates
    ]
    return JudgmentFrame(
        pa.Table.from_pylist(rows, JUDGMENTS), ScoringSpec(unparsed="wrong", seed=seed)
    )


def values(rows, statistics):
    whole = np.ones((1, rows.sample.group_of.max() + 1))
    with np.errstate(all="ignore"):
        return {name: statistic.compute(whole)[0] for name, statistic in statistics.items()}


def measure(sets):
    rows = rows_of(sets)
    return values(rows, best_of_n.statistics(rows))


def picked(candidates):
    top = max(-1 if score is None else score for score, _ in candidates)
    return fmean(rating for score, rating in candidates if (-1 if score is None else score) == top)


CANDIDATE = st.tuples(st.none() | st.integers(0, 3), st.integers(1, 5))


@given(st.lists(st.lists(CANDIDATE, min_size=2, max_size=6), min_size=1, max_size=4))
def test_a_curve_is_the_mean_over_every_subset(sets):
    rows = rows_of(sets)
    curve = {n: found for n, found in best_of_n.curves(rows) if "recovery" in found}
    assert list(curve) == list(range(1, max(map(len, sets)) + 1))
    for n, statistics in curve.items():
        subsets = [list(combinations(members, n)) for members in sets if len(members) >= n]
        pick = fmean(fmean(map(picked, some)) for some in subsets)
        best = fmean(fmean(max(r for _, r in subset) for subset in some) for some in subsets)
        found = values(rows, statistics)
        assert (found["pick_value"], found["regret"]) == pytest.approx((pick, best - pick))
    assert measure(sets)["pick_value"] == pytest.approx(fmean(map(picked, sets)))


def test_a_constant_scorer_recovers_nothing_though_the_best_is_stored_first():
    found = measure([[(0.1, 5), (0.1, 1), (0.1, 1)], [(0.1, 4), (0.1, 3), (0.1, 2)]])
    assert [found[name] for name in ("recovery", "top1", "score_tie_rate")] == pytest.approx(
        [0, 1 / 3, 1]
    )
    assert np.isnan(found["within_prompt_r"])


def test_a_judge_that_knows_only_which_prompts_are_easy_correlates_and_recovers_nothing():
    found = measure([[(level / 7, level + lift) for lift in (0, 0.1, 1)] for level in range(20)])
    assert found["pearson"] > 0.99
    assert (found["recovery"], found["between_prompt_share"]) == pytest.approx((0, 1), abs=1e-9)
    assert np.isnan(found["within_prompt_r"])


def gaussian(random, prompts, size, r):
    """Scores and ratings that correlate by `r` within a prompt, and by more between prompts."""
    level, worth, noise = random.normal(size=(prompts, 1)), *random.normal(size=(2, prompts, size))
    score = 2 * level + r * worth + np.sqrt(1 - r**2) * noise
    return np.stack([score, level + worth], axis=2).tolist()


def test_for_gaussian_scores_recovery_is_the_within_prompt_correlation_at_any_n():
    rows = rows_of(gaussian(np.random.default_rng(0), 4000, 8, r=0.4))
    found = values(rows, best_of_n.statistics(rows))
    assert (found["within_prompt_r"], found["score_tie_rate"]) == pytest.approx((0.4, 0), abs=0.02)
    assert found["between_prompt_share"] == pytest.approx((4 + 1 / 8) / 5, abs=0.02)
    curve = [values(rows, at)["recovery"] for n, at in best_of_n.curves(rows) if n > 1]
    assert curve == pytest.approx([0.4] * 7, abs=0.03)


def recovery_intervals(r, trials, groups=60):
    """With one to three prompts a group, on which the judge is alike in how good it is."""
    random = np.random.default_rng(0)
    for trial in range(trials):
        sizes, skills = random.integers(1, 4, groups), r + random.uniform(-0.3, 0.3, groups)
        sets = [
            one
            for size, skill in zip(sizes, skills, strict=True)
            for one in gaussian(random, size, 4, skill)
        ]
        rows = rows_of(sets, np.repeat(range(groups), sizes).tolist(), seed=trial)
        yield rows.sample.estimate({"": best_of_n.statistics(rows)["recovery"]})[""]


def test_intervals_cover_recovery_find_a_real_one_and_seldom_a_false_one():
    real = list(recovery_intervals(0.3, trials=300))
    assert 0.92 <= fmean(found.low <= 0.3 <= found.high for found in real) <= 0.98
    assert fmean(found.low > 0 for found in real) >= 0.8
    assert fmean(not found.low <= 0 <= found.high for found in recovery_intervals(0, 200)) <= 0.08


def test_one_plainly_bad_policy_triples_the_recovery_on_chatbot_arena(workspace, data_dir):
    folder = data_dir / "cje_arena"
    rows = [row | {"policy": "base"} for row in read_lines(folder / "dataset.jsonl")]
    rows += [row for file in folder.glob("responses/*.jsonl") for row in read_lines(file)]
    with_base = {row["prompt_id"] for row in rows if row.get("policy") == "base"} - {"arena_127"}
    rows = [row for row in rows if row["prompt_id"] in with_base]
    columns = {"label": "metadata.oracle_label", "author": "policy", "group": "prompt_id"}
    keys = {"data": workspace.table(rows), "columns": columns, "recorded": "metadata.judge_score"}
    names = ("pearson", "pick_value", "random_value", "best_value", "recovery")

    for more, expected in [
        ({}, [0.8680, 0.7433, 0.6074, 0.8156, 0.6529]),
        ({"exclude.policy": "unhelpful"}, [0.6492, 0.7472, 0.7287, 0.8156, 0.2132]),
    ]:
        results = workspace.run((), **keys, **more)
        assert [round(metric(results, name).value, 4) for name in names] == expected
        assert metric(results, "top1").n == 97


def test_with_no_labels_a_model_samples_the_oracle_grades_and_each_judge_picks(workspace):
    keys = {"model.ann.path": "ann", "answers_from": "ann", "samples": 3}
    results = workspace.run(benchmark=sums(), **keys)
    found = [metric(results, name).value for name in ("random_value", "best_value", "recovery")]
    assert found == pytest.approx([4 / 9, 2 / 3, 0])
    assert metric(results, "stated_tie_rate").value == 1
    assert metric(results, "best_value", x=2).value == pytest.approx(2 / 3)
