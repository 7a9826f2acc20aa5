"""These properties hold for the decisions and checks of every run, here on seeded random runs."""

import re
from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from evalcluster.metrics.registry import baselines_of
from evalcluster.metrics.stats.significance import LEVEL, SignFlipTest, adjusted
from tests.analysis.recorded_judges import KINDS, Data, states, swapped
from tests.simulated import rows
from tests.support import metric
from tests.workspace import Workspace

RUNS = 36
#: A difference is written as a value and an interval, where a share has a percent sign between.
DIFFERENCE = re.compile(r"(?:by|is|at) (-?[\d.]+) \[(-?[\d.]+), (-?[\d.]+)\]")
DOUBT = re.compile("not shown to|no sign that|unclear whether|cannot be told apart")
CLAIM = re.compile(
    "beats|falls short|leads|favours|kinder|harsher|(better|worse|higher|lower) than"
)


def random_case(seed):
    """Return data and judges near the limits at which decisions change."""
    random = np.random.default_rng([seed, 7])
    kind, size = KINDS[seed % 3], int(random.choice([12, 24, 60, 160, 400]))
    in_sets = kind != "pairs" and seed % 2
    data = Data(kind, size, seed, random.choice([-1.5, 0, 0, 0.7]), 4 if in_sets else 1)
    judges, more = {}, {"subset": random.choice(["x", "y"], size)}
    for name in "abc":
        bias = random.choice([0, 0.15, 0.5])
        judges[name] = data.output(
            data.quality + bias * data.length + random.normal(0, random.choice([0.3, 0.7, 3]), size)
        )
        if kind == "pairs":
            first = random.random(size) < random.choice([0, 0.05, 0.2])
            more[f"{name}_swapped"] = np.where(first, "A", swapped(judges[name]))
    return data, judges, more


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    found = []
    for seed in range(RUNS):
        workspace = Workspace(tmp_path_factory.mktemp("run"))
        data, judges, more = random_case(seed)
        found.append((data.run(workspace, judges, more), workspace.printed()))
    return found


def test_no_sentence_contradicts_its_interval(runs):
    seen = Counter()
    for results, printed in runs:
        text = " ".join([printed, *results.decisions.reason, *results.checks.detail])
        for sentence in re.split(r"(?<=\.) ", text):
            found = DIFFERENCE.search(sentence)
            doubts = bool(DOUBT.search(sentence))
            if found and (doubts or CLAIM.search(sentence)):
                assert (float(found[2]) <= 0 <= float(found[3])) == doubts, sentence
                seen[doubts] += 1
    assert min(seen[True], seen[False]) > 100


def test_a_judge_that_a_free_rule_matches_is_never_recommended(runs):
    seen = Counter()
    for results, _ in runs:
        for row in results.decisions.itertuples():
            seen[row.decision] += 1
            if isinstance(row.model, str):
                own = results.metrics.query("model == @row.model and slice == 'all' and x.isna()")
                values = dict(zip(own.metric, own.value, strict=True))
                name = "accuracy" if "baseline_majority" in values else "pearson"
                name = "recovery" if row.purpose == "best_of_n" else name
                assert values[name] > max(values[spec.name] for spec in baselines_of(name))
    assert len(seen) == 4


@pytest.mark.parametrize(
    ("check", "figure", "quality"),
    [
        ("best_of_n", "recovery", float),
        ("baseline", "baseline_lead", float),
        ("length", "length_bias", lambda bias: -abs(bias)),
        ("position", "position_bias", lambda bias: -abs(bias)),
    ],
)
def test_a_better_figure_is_never_a_problem_where_a_worse_one_is_none(runs, check, figure, quality):
    compared = 0
    for results, _ in runs:
        found = states(results, check)
        for bad, good in permutations(found, 2):
            if (found[bad], found[good]) == ("problem", "no_problem_found"):
                values = [quality(metric(results, figure, model=x).value) for x in (bad, good)]
                assert values[0] < values[1]
                compared += 1
    assert compared


@pytest.mark.parametrize("seed", range(0, RUNS, 7))
def test_the_order_and_the_names_of_the_judges_change_no_decision(workspace, runs, seed):
    data, judges, more = random_case(seed)
    names = {"c": "alpha", "a": "zeta", "b": "mu"}
    more = {re.sub("^[abc](?=_)", lambda m: names[m[0]], key): x for key, x in more.items()}
    renamed = data.run(workspace, {names[old]: judges[old] for old in names}, more).decisions
    original = runs[seed][0].decisions
    assert list(renamed.decision) == list(original.decision)
    assert list(renamed.model.fillna("")) == [names.get(name, "") for name in original.model]


def test_names_do_not_break_a_tie_between_judges_that_differ(workspace):
    data = Data(size=100)
    first, second = data.right_on(0.9), data.right_on(0.9)
    [one] = data.run(workspace, {"a": first, "b": second}).decisions.model
    [other] = data.run(workspace, {"a": second, "b": first}).decisions.model
    assert {one, other} == {"a", "b"}


@pytest.mark.parametrize("size", [6, 15, 80])
def test_an_adjusted_interval_excludes_zero_just_when_both_test_and_bootstrap_do(size):
    random, frame, agreed = np.random.default_rng(size), rows(id=np.arange(size)), Counter()
    flips = SignFlipTest([frame.sample], seed=0)
    for _ in range(40):
        values = (np.sign(random.normal(random.uniform(-2, 2), 1, size)) for _ in range(size // 6))
        means = {str(n): frame.sample.mean(x, frame.parsed, (-1, 1)) for n, x in enumerate(values)}
        family = list(flips.draws(frame.sample, means).values())
        for draws, test in zip(family, adjusted(family), strict=True):
            _, low, high, _ = draws.estimate
            assert test.low <= low <= high <= test.high
            significant = test.p < LEVEL and not low <= 0 <= high
            assert significant == (not test.low <= 0 <= test.high)
            agreed[significant] += 1
    assert min(agreed[True], agreed[False]) > 0
