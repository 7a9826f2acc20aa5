"""These tests compare a run on a skewed draw of labels with the same run on every label.

Each labelled row has as many exact copies as it stands for, so a weighted figure must equal the
figure on all the rows. A metric that is neither weighted nor withheld does not.
"""

import re
from dataclasses import dataclass

import numpy as np
import pytest

from evalcluster.analysis.audit import audit_labels
from evalcluster.plugins import Benchmark, Choose, Item, Reply
from evalcluster.reporting.audit import describe_audit
from tests.scripted import text_of
from tests.workspace import Workspace

SIZE, COPIES = 48, 4
RANDOM = np.random.default_rng(1)
QUALITY, LENGTH = RANDOM.normal(size=(2, SIZE))
OPINIONS = {"a": QUALITY + RANDOM.normal(0, 0.6, SIZE), "b": QUALITY + RANDOM.normal(0, 1.2, SIZE)}
VOTES = QUALITY + RANDOM.normal(0, 0.5, (3, SIZE))
HEAVY = ((OPINIONS["a"] > 0) == (OPINIONS["b"] > 0)) & (QUALITY + LENGTH > -0.5)
KEY = ["model", "mode", "variant", "slice", "metric", "x"]


@dataclass(frozen=True, kw_only=True)
class Drawn(Benchmark):
    scale = (1, 5)

    kind: str = "pass_fail"
    official: str | None = None
    #: The labels are "all", "drawn" with unequal chances, or drawn with "equal" or "unknown" ones.
    labels: str = "drawn"

    def load(self, folder):
        for n in range(SIZE):
            copies = COPIES if HEAVY[n] or self.labels in ("equal", "unknown") else 1
            for copy in range(copies):
                has_label = not copy or self.labels == "all"
                response = f"<{n}> " + "x" * round(40 + 10 * LENGTH[n])
                votes = {f"r{k}": self._label(vote) for k, vote in enumerate(VOTES[:, n])}
                pair = self.kind == "pairs"
                yield Item(
                    id=f"{n}.{copy}",
                    prompt=f"Task {n // 2}, copy {copy}",
                    responses=(response, "y" * 45) if pair else (response,),
                    authors=("abc"[n % 3], "d") if pair else ("abc"[n % 3],),
                    label=self._label(QUALITY[n]) if has_label else None,
                    raters=votes if has_label else {},
                    group=str(n // 2),
                    slices={"difficulty": "hard" if n < SIZE / 2 else "easy"},
                    draw_chance=None if self.labels in ("all", "unknown") else 1 / copies,
                )

    def _label(self, quality):
        if self.kind == "ratings":
            return float(np.clip(round(3 + quality), 1, 5))
        return (("B", "A") if self.kind == "pairs" else ("fail", "pass"))[int(quality > 0)]


def replies(name, shift=0.0):
    def reply(request):
        prompt = text_of(request)
        n = int(re.search(r"<(\d+)>", prompt)[1])
        opinion = OPINIONS[name][n] + shift
        assert isinstance(request, Choose)
        if len(request.labels) == 2:
            opinion *= -1 if "Response A:\nyyy" in prompt else 1
            chances = np.exp([opinion + 0.2, -opinion])
        else:
            chances = np.exp(-((np.arange(1, 6) - 3 - opinion) ** 2))
        shares = tuple(0.9 * chances / chances.sum())
        return Reply(probabilities=shares, prompt_tokens=n, reply_tokens=0, seconds=1 + n / 9)

    return reply


def run(workspace, shift=0.0, keys=None, **settings):
    return workspace.run(
        {name: {"verdict": "probabilities"} for name in OPINIONS},
        reply={name: replies(name, shift) for name in OPINIONS},
        benchmark={"drawn": {"_target_": f"{__name__}.Drawn", **settings}},
        **(keys or {}),
    )


def values(table, *more):
    return table.fillna({"model": "", "x": -1, "other_model": ""}).set_index([*KEY, *more]).value


@pytest.mark.parametrize(
    ("kind", "official"), [("pairs", "llmbar"), ("pass_fail", "halueval"), ("ratings", None)]
)
def test_every_metric_is_weighted_or_withheld(workspace, kind, official):
    whole = run(workspace, kind=kind, official=official, labels="all")
    drawn = run(workspace, kind=kind, official=official)
    truth, found = values(whole.metrics), values(drawn.metrics)
    rates = found.index.get_level_values("metric").str.fullmatch("(ppi|label|judge)_rate")
    assert rates.any() == (kind != "ratings")
    found = found[~rates]
    wrong = ~np.isclose(found, truth[found.index], equal_nan=True)
    assert set(found[wrong].index.get_level_values("metric")) == set()

    withheld = set(whole.metrics.metric) - set(drawn.metrics.metric)
    assert {"advantage_probability", "alt_test_win_rate"} <= withheld
    assert ("recovery" in withheld) == (kind != "pairs")
    assert not drawn.metrics.metric.str.startswith("official_").any()
    assert {"length_bias", "rater_agreement", "ensemble_gain", "self_preference_same_label"} <= set(
        drawn.metrics.metric
    )
    differences = values(drawn.comparisons, "other_model")
    assert np.allclose(differences, values(whole.comparisons, "other_model")[differences.index])

    reason = " ".join(drawn.decisions.reason)
    assert "the figures are weighted to stand for all the rows" in reason
    assert "the test of whether a judge can replace a rater" in reason
    assert ("picking the best of several" in reason) == (kind != "pairs")
    assert ("official scores" in reason) == bool(official)
    assert "weighted" not in whole.decisions.reason[0]


def test_equal_chances_change_no_figure_and_give_the_true_rate(workspace):
    equal = run(workspace, labels="equal")
    stated = run(workspace, labels="unknown", keys={"random_labels": True})
    assert "ppi_rate" in set(equal.metrics.metric)
    assert equal.metrics.equals(stated.metrics)
    assert equal.comparisons.equals(stated.comparisons)
    assert equal.decisions.reason.equals(stated.decisions.reason)


def test_drift_is_weighted(tmp_path):
    found = {}
    for labels in ("all", "drawn"):
        for name, shift in (("then", 0), ("now", 0.7)):
            (folder := tmp_path / labels / name).mkdir(parents=True)
            keys = {"baseline": str(folder.parent / "then")} if shift else {}
            metrics = run(Workspace(folder), shift, keys, labels=labels).metrics
        found[labels] = values(metrics[metrics.metric.str.endswith("_drift")])
    assert found["drawn"].xs("accuracy_drift", level="metric").abs().max() > 0.05
    assert np.allclose(found["drawn"], found["all"][found["drawn"].index], equal_nan=True)


@pytest.mark.parametrize("kind", ["pairs", "pass_fail"])
def test_the_label_audit_is_weighted(kind):
    whole, drawn = (
        audit_labels(list(Drawn(kind=kind, labels=labels).load(None)), 0)
        for labels in ("all", "drawn")
    )
    assert drawn.label_counts == whole.label_counts
    assert [one.estimate.value for one in drawn.shortcuts] == pytest.approx(
        [one.estimate.value for one in whole.shortcuts]
    )
    assert "weighted" in " ".join(describe_audit(drawn))
