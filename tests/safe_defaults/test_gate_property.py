"""Taking verdicts away from a judge's wrong rows never gets it through a gate on accuracy."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcluster.analysis.compute import compute_results
from evalcluster.analysis.gate import unmet
from evalcluster.config.settings import MetricBounds
from evalcluster.plan.records import sweep_record
from tests.simulated import rows
from tests.support import graded, pairs
from tests.workspace import Workspace

STATUSES = ("unparsed", "cut_off", "too_long", "error")
BENCHMARKS = {"pairwise": pairs(), "pass_fail": graded(pass_fail=True), "ratings": graded()}


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("gate"))
    return {name: sweep_record(workspace.sweep(benchmark=b)) for name, b in BENCHMARKS.items()}


def judgments(family, right, status):
    good, ok = np.arange(len(right)) % 2 == 1, status == "ok"
    if family == "ratings":
        score = np.where(ok, np.where(good == right, 5.0, 1.0), np.nan)
        columns = {"rating": np.where(good, 5.0, 1.0), "score": score, "stated_score": score}
    else:
        yes, no = ("A", "B") if family == "pairwise" else ("pass", "fail")
        verdict = np.where(ok, np.where(good == right, yes, no), None)
        columns = {"label": np.where(good, yes, no), "verdict": verdict}
    return rows(status=status, **columns).judgments


def passes(sweep, table, unparsed, require):
    [cell] = sweep.cells
    cell = dataclasses.replace(cell, scoring=dataclasses.replace(cell.scoring, unparsed=unparsed))
    analysis = dataclasses.replace(sweep.analysis, require=require)
    sweep = dataclasses.replace(sweep, cells=(cell,), analysis=analysis)
    return not list(unmet(sweep, compute_results(sweep, {cell.key: table}, {})))


@settings(max_examples=120)
@given(
    family=st.sampled_from(list(BENCHMARKS)),
    size=st.integers(20, 200),
    # Each entry is a wrong row, with the status that replaces its verdict.
    fates=st.lists(st.sampled_from([*STATUSES, "ok"]), min_size=1, max_size=12),
    unparsed=st.sampled_from(["wrong", "drop", "tie"]),
    allowed=st.dictionaries(st.sampled_from(STATUSES), st.sampled_from([0.02, 0.1, 1]), max_size=2),
)
def test_losing_wrong_verdicts_never_passes_a_failed_gate(
    sweeps, family, size, fates, unparsed, allowed
):
    sweep, right = sweeps[family], np.arange(size) >= len(fates)
    whole = judgments(family, right, np.full(size, "ok"))
    status = np.array([*fates, *["ok"] * (size - len(fates))])

    # The bound is the lowest that the judge fails with all of its verdicts.
    [before] = compute_results(sweep, {sweep.cells[0].key: whole}, {}).cells
    gate = {"accuracy": MetricBounds(min=before.defined("accuracy").low + 1e-6)}
    assert not passes(sweep, whole, unparsed, gate)

    gate |= {f"{name}_rate": MetricBounds(max=most) for name, most in allowed.items()}
    if passes(sweep, judgments(family, right, status), unparsed, gate):
        shares = {name: np.mean(status == name) for name in allowed}
        assert any(shares.values())
        assert all(shares[name] <= most for name, most in allowed.items())
