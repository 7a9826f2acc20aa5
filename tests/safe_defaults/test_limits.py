"""Many raters and many slices cost little, or are refused before any call."""

import json
import random
from itertools import permutations

import numpy as np
import pytest

import evalcluster
from evalcluster.plan.inputs import MOST_SLICES
from tests.capped import run_capped
from tests.safe_defaults.support import write
from tests.support import metric


def users(count, column="user_id"):
    rows = (
        {"prompt": f"Task <{n}>", "response": "Reply", "label": "pass", "own": "pass", column: n}
        for n in range(count)
    )
    return write("labels.csv", rows)


def test_a_thousand_raters_and_the_most_slices_fit_in_little_time_and_memory(command, tmp_path):
    """Listing the 20 million pairs of votes would take gigabytes."""
    crowd = ["pass", "pass", "pass", "fail"] * 250
    rows = (
        {"prompt": f"Task {n}", "response": "Reply", "own": "pass", "team": n}
        | {"label": crowd if n < 20 else ["fail"]}
        for n in range(MOST_SLICES)
    )
    (tmp_path / "crowd.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run = ["data=crowd.jsonl", "recorded=own", "slice_by=team"]
    ended = run_capped(*run, cwd=tmp_path, megabytes=768, cpu_seconds=60)
    assert ended.returncode == 0, ended.stderr
    results = evalcluster.load("runs/crowd")
    assert len(set(results.metrics.slice)) == 1 + MOST_SLICES
    agreement = metric(results, "rater_agreement")
    assert agreement.value == pytest.approx((750 * 749 + 250 * 249) / (1000 * 999))
    assert agreement.n == 20 * 1000 * 999 / 2
    assert metric(results, "judge_rater_agreement").value == 0.75


def test_the_agreement_on_ratings_is_that_of_all_the_pairs_of_votes(command):
    chance, names = random.Random(0), [f"r{n}" for n in range(9)]
    votes = [[chance.randint(4, 20) / 4 for _ in range(1 + n % 9)] for n in range(30)]
    scores = [chance.randint(1, 5) for _ in votes]
    rows = (
        {"prompt": n, "response": "Reply", "own": scores[n], **dict(zip(names, cast, strict=False))}
        for n, cast in enumerate(votes)
    )
    command(write("rated.csv", rows), "recorded=own", f"columns.label={','.join(names)}")
    x, y, said = np.array(
        [(*two, scores[n]) for n, cast in enumerate(votes) for two in permutations(cast, 2)]
    ).T
    expected = {
        "rater_agreement": np.mean(abs(x - y) <= 0.5),
        "rater_pearson": np.corrcoef(x, y)[0, 1],
        "judge_rater_pearson": np.corrcoef(said, y)[0, 1],
    }
    results = evalcluster.load("runs/rated")
    assert {name: metric(results, name).value for name in expected} == pytest.approx(expected)


def test_thousands_of_slices_are_refused_before_any_call(command, server, tmp_path):
    run = [users(3000), f"api=m@{server.url}", "slice_by=user_id"]
    ended = run_capped(*run, cwd=tmp_path, megabytes=768, cpu_seconds=20)
    assert (ended.returncode, server.requests) == (2, [])
    assert f"3,000 slices, and the limit is {MOST_SLICES}" in ended.stderr
    assert "Leave user_id out of slice_by" in ended.stderr


def test_a_column_that_slices_by_its_name_alone_can_be_turned_off(command):
    plan = [users(MOST_SLICES + 1, "subset"), "action=plan"]
    assert "set columns.subset=null" in command(*plan).text
    assert command(*plan, "columns.subset=null").status == 0
