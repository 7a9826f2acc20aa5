from statistics import fmean

import numpy as np
import pyarrow as pa
import pytest

from evalcluster.judgments import JUDGMENTS
from evalcluster.metrics import ppi
from evalcluster.metrics.frame import JudgmentFrame, ScoringSpec
from tests.support import metric

LABELLED = 150


def simulated(random, size=900):
    """Six rows in ten truly pass. The judge is informative, and too lenient."""
    y = random.random(size) < 0.6
    return y.astype(float), np.clip(0.35 + 0.5 * y + random.normal(0, 0.15, size), 0, 1)


def estimates(y, f):
    words = {True: "pass", False: "fail"}
    rows = [
        {"group": str(n), "status": "ok", "p_pass": p, "verdict": words[p > 0.4]}
        | {"label": words[truth == 1] if n < LABELLED else None}
        for n, (truth, p) in enumerate(zip(y, f, strict=True))
    ]
    rows = JudgmentFrame(
        pa.Table.from_pylist(rows, JUDGMENTS), ScoringSpec(unparsed="wrong", seed=0)
    )
    return rows.sample.estimate(ppi.statistics(rows))


@pytest.mark.parametrize("judge", ["informative", "noise", "backwards"])
def test_on_groups_of_one_it_agrees_with_ppi_python(judge):
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    random = np.random.default_rng(0)
    y, f = simulated(random)
    f = {"informative": f, "noise": random.random(len(y)), "backwards": 1 - f}[judge]
    given = y[:LABELLED], f[:LABELLED], f[LABELLED:]
    found = estimates(y, f)["ppi_rate"]
    assert found.value == pytest.approx(ppi_mean_pointestimate(*given).item(), abs=1e-9)
    ends = [end.item() for end in ppi_mean_ci(*given, alpha=0.05)]
    assert [found.low, found.high] == pytest.approx(ends, abs=0.012)


def test_it_covers_the_truth_more_narrowly_than_the_labels_and_the_judge_alone_misses_it():
    random = np.random.default_rng(1)
    trials = [estimates(*simulated(random, 450)) for _ in range(200)]
    covered = {n: fmean(t[n].low <= 0.6 <= t[n].high for t in trials) for n in trials[0]}
    width = {n: fmean(t[n].high - t[n].low for t in trials) for n in trials[0]}
    assert 0.92 <= covered["ppi_rate"] <= 0.98
    assert covered["judge_rate"] < 0.1
    assert width["ppi_rate"] < 0.8 * width["label_rate"]


def test_it_is_given_only_when_the_user_says_that_the_labels_are_a_random_sample(workspace):
    rows = [
        {"prompt": n, "response_a": "a", "response_b": "b", "judge": "A"}
        | {"label": "ABBB"[n % 4] if n < 8 else None}
        for n in range(20)
    ]
    keys = {"data": workspace.table(rows), "recorded": "judge"}
    assert "ppi_rate" not in set(workspace.run((), **keys).metrics.metric)
    results = workspace.run((), **keys, random_labels=True)
    assert [metric(results, f"{by}_rate").value for by in ("ppi", "label", "judge")] == [
        0.25,
        0.25,
        1,
    ]
