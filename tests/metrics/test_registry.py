import re

import numpy as np
import pytest

from evalcluster.analysis.bounds import check_gate
from evalcluster.calls import SPANS
from evalcluster.config.settings import MetricBounds
from evalcluster.errors import UsageError
from evalcluster.metrics.cell import cell_metrics
from evalcluster.metrics.official import SCORERS, official_metrics
from evalcluster.metrics.registry import METRIC_SPECS, MetricUnit, baselines_of
from tests import simulated
from tests.support import ROOT, graded, pairs, sums


def test_every_metric_of_a_sweep_is_registered_and_only_curves_are_marked_as_curves(workspace):
    models = {"judge": {}, "other": {}, "reward": {"kind": "reward"}}
    checked = {"checked": graded(pass_fail=True)["graded"]}
    keys = {"mode": "self_eval,pairwise,pointwise", "answers_from": "all", "samples": 2, "limit": 2}
    studies = [{"benchmark": "pairs", "probes": "identity,language"}]
    found = workspace.run(
        models, benchmark=pairs() | sums() | graded() | checked, studies=studies, **keys
    )
    emitted = {*found.metrics.metric, *found.comparisons.metric}
    assert emitted <= METRIC_SPECS.keys()
    only_curves = set(found.metrics.metric) - set(found.metrics[found.metrics.x.isna()].metric)
    assert {name for name in emitted if METRIC_SPECS[name].curve_only} == only_curves


def test_the_registered_official_metrics_are_those_that_the_scorers_give():
    emitted = set()
    for benchmark, (family, scorer) in SCORERS.items():
        label = "A" if family == "pairwise" else "pass"
        rows = simulated.rows(label=label, verdict=label, rating=1.0, score=[1.0, 2.0])
        assert official_metrics(benchmark) == [f"official_{name}" for name in scorer(rows)]
        emitted.update(official_metrics(benchmark))
    assert emitted == {name for name in METRIC_SPECS if name.startswith("official_")}


def test_the_registered_attention_metrics_are_those_that_a_cell_gives():
    one_layer, tokens = [[1 / len(SPANS)] * len(SPANS)], [1] * len(SPANS)
    rows = simulated.rows(
        label="pass",
        verdict="pass",
        **dict.fromkeys(("generation_attention", "evaluation_attention"), [one_layer] * 2),
        **dict.fromkeys(("generation_tokens", "evaluation_tokens"), [tokens] * 2),
    )
    emitted = {row.metric for row in cell_metrics(rows, "self_eval")}
    assert {name for name in METRIC_SPECS if "attention" in name} <= emitted <= METRIC_SPECS.keys()


def test_the_metrics_of_raters_and_of_the_true_rate_are_registered():
    votes = ['{"r1": "A", "r2": "B"}', '{"r1": "A", "r2": "A"}', None]
    rows = simulated.rows(
        {"random_labels": True}, label=np.array(["A", "A", None]), verdict="A", raters=votes
    )
    emitted = {row.metric for row in cell_metrics(rows, "pairwise")}
    assert {"ppi_rate", "rater_kappa", "judge_rater_agreement"} <= emitted <= METRIC_SPECS.keys()


def test_every_registered_metric_is_defined_in_the_docs():
    defined = set(re.findall(r"`([\w*]+)`", (ROOT / "docs/metrics.md").read_text()))
    names = {
        re.sub("_without_sink$|_per_token$|_drift(_confounded)?$", "", name)
        for name in METRIC_SPECS
    }
    assert {re.sub("^official_.*", "official_*", name) for name in names} - defined == set()


@pytest.mark.parametrize(
    ("metric", "family", "ordered", "unit"),
    [
        ("accuracy", "ratings", False, MetricUnit.SHARE),
        ("shift", "pairwise", True, MetricUnit.SHARE_DIFFERENCE),
        ("shift", "pairwise", False, MetricUnit.STANDARD_DEVIATIONS),
        ("length_bias", "pairwise", False, MetricUnit.SHARE_DIFFERENCE),
        ("length_bias", "pass_fail", False, MetricUnit.CORRELATION),
        ("self_preference", "pass_fail", False, MetricUnit.SHARE_DIFFERENCE),
        ("self_preference", "ratings", False, MetricUnit.STANDARD_DEVIATIONS),
        ("language_gap", "ratings", False, MetricUnit.CORRELATION_DIFFERENCE),
        ("pearson_change", "ratings", False, MetricUnit.CORRELATION_DIFFERENCE),
    ],
)
def test_a_unit_can_depend_on_the_cell(metric, family, ordered, unit):
    assert METRIC_SPECS[metric].unit_in(family, ordered=ordered) is unit


def test_a_headline_has_its_own_baselines():
    names = [spec.name for spec in baselines_of("pearson")]
    assert names == ["baseline_length_pearson", "baseline_shortness_pearson"]
    assert baselines_of("generation_accuracy") == []


@pytest.mark.parametrize("metric", ["official_acuracy", "cascade_accuracy"])
def test_a_mistyped_official_metric_and_a_curve_cannot_be_required(metric):
    check_gate({"official_accuracy": MetricBounds(min=0.5)}, {})
    with pytest.raises(
        UsageError, match=f"Unknown metric to require '{metric}'|{metric}: .* curve"
    ):
        check_gate({metric: MetricBounds(min=0.5)}, {})
