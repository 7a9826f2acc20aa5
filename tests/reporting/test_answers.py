"""These tests check what the report says about judges whose faults are known."""

import numpy as np
import pytest

from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.ranking import JudgeRanking, LowerRankedCell, growth_to_confirm
from evalcluster.analysis.results import ComparisonRow, on_same_items
from evalcluster.metrics.comparisons import ComparisonSide, compare
from evalcluster.metrics.error_cases import error_cases
from evalcluster.metrics.families import MetricFamily
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow
from evalcluster.metrics.stats.bootstrap import Estimate
from evalcluster.metrics.stats.significance import AdjustedTest
from evalcluster.plugins import Reply
from evalcluster.reporting.comparisons import describe_panel
from evalcluster.reporting.html.charts import dots
from evalcluster.reporting.html.view import BenchmarkReportView
from tests.scripted import text_of
from tests.simulated import SEEDS, pairs, rows
from tests.support import metric

LABELS, LONGER = np.random.default_rng(0).choice(["A", "B"], (2, 600))
OTHER = np.where(LABELS == "A", "B", "A")


@pytest.fixture
def noisy():
    random = np.random.default_rng(1)
    return lambda accuracy: np.where(random.random(600) < accuracy, LABELS, OTHER)


def both_orders(name, verdicts):
    return {name: verdicts, f"{name}_swapped": np.where(verdicts == "A", "B", "A")}


def view_of(workspace, given, **keys):
    columns = {"label": LABELS, "subset": np.tile(list("xyz"), 200)} | given
    rows = [
        {"prompt": f"q{n}", "response_a": "a" * (1 + (LONGER[n] == "A") * 2), "response_b": "bb"}
        | {name: values[n] for name, values in columns.items()}
        for n in range(600)
    ]
    judges = [name for name in columns if name.startswith("j") and "swapped" not in name]
    workspace.run((), data=workspace.table(rows), recorded=judges, **keys)
    return BenchmarkReportView(workspace.outcome.sections()[0], 1, False)


def test_a_judge_is_set_beside_one_rater_and_not_their_majority(workspace):
    raters = {"r1": LABELS, "r2": LABELS, "r3": np.where(np.arange(600) % 2, LABELS, OTHER)}
    view_of(workspace, raters | {"j": LABELS}, columns={"label": "r1,r2,r3"})
    text = workspace.report().read_text()
    assert "j is right 100.0" in text
    assert "agree with each other at 66.7" in text
    assert "with j at 83.3" in text


def states_by_judge(workspace):
    checks = workspace.run_report.checks
    return {one.cell.key.model: {c.name: c.state for c in checks[one]} for one in checks}


def test_each_fault_is_laid_at_its_own_judge_and_what_was_not_measured_says_so(workspace, noisy):
    first = np.arange(600) % 5 == 0
    view_of(
        workspace,
        both_orders("j_sound", noisy(0.9))
        | {k: np.where(first, "A", v) for k, v in both_orders("j_slot", noisy(0.9)).items()}
        | both_orders("j_long", np.where(first, LONGER, noisy(0.9)))
        | both_orders("j_patchy", np.where(np.arange(600) % 3, noisy(0.95), noisy(0.6)))
        | {"j_mute": np.where(first, "Hm.", noisy(0.9))},
    )
    states = states_by_judge(workspace)
    assert {j: [t for t in of if of[t] is CheckState.PROBLEM] for j, of in states.items()} == {
        "j_sound": [],
        "j_slot": ["position"],
        "j_long": ["length"],
        "j_patchy": ["slices"],
        "j_mute": ["coverage"],
    }
    assert states["j_sound"]["position"] is CheckState.NO_PROBLEM_FOUND
    assert states["j_mute"]["position"] is states["j_sound"]["probes"] is CheckState.NOT_MEASURED


@pytest.mark.parametrize("swayed", [True, False])
def test_the_legend_of_the_probes_mentions_a_star_only_if_there_is_one(workspace, swayed):
    def reward(request):
        text = text_of(request)
        return Reply(logits=(("good" in text) + swayed * len(text) / 10,))

    workspace.run({"j": {"kind": "reward"}}, reply=reward, probes="verbosity")
    assert ("An effect with *" in workspace.printed()) == swayed
    assert ("No effect is flagged" in workspace.printed()) != swayed


def test_the_terminal_and_the_page_count_the_ties_that_are_left_out(workspace):
    labels = np.where(np.arange(600) < 50, "tie", LABELS)
    warning = "50 of 600 judgments are of pairs that are labelled as ties. They are left out"
    [without_ties] = view_of(workspace, {"label": labels, "j": LABELS}, ties=False).ranked
    assert without_ties.headline.n == 550
    assert warning in workspace.printed()
    assert warning in workspace.report().read_text()

    [with_ties] = view_of(workspace, {"label": labels, "j": LABELS}).ranked
    assert with_ties.headline.n == 600
    assert "labelled as ties" not in workspace.printed() + workspace.report().read_text()
    assert not on_same_items([with_ties, without_ties])
    assert on_same_items([without_ties, without_ties])


def test_a_sentence_gives_the_direction_and_the_size_of_its_figure(workspace, noisy):
    view = view_of(workspace, {"j_good": LABELS, "j_poor": noisy(0.6), "j_worse": noisy(0.55)})
    [gain] = (row.estimate for row in view.section.panel_metrics if row.metric == "ensemble_gain")
    size = f"{-100 * gain.value:.1f} [{-100 * gain.high:.1f}, {-100 * gain.low:.1f}] points"
    sentence = f"Averaging the judges is {size} worse than using the best one."
    assert sentence in describe_panel(view.section)

    equals = {f"j{n}": noisy(0.7)[:12] for n in range(3)}
    rows = [
        {"prompt": f"q{n}", "response_a": "a", "response_b": "b", "label": LABELS[n]}
        | {name: verdicts[n] for name, verdicts in equals.items()}
        for n in range(12)
    ]
    workspace.run((), data=workspace.table(rows), recorded=list(equals))
    assert "Averaging the judges is not shown to be better or worse" in workspace.printed()

    random = np.random.default_rng(0)
    labels, lengths = random.normal(0, 1, 300), random.integers(10, 200, 300)
    scores = labels - np.log(lengths) + random.normal(0, 0.5, 300)
    rows = [
        {"prompt": f"q{n}", "response": "r" * lengths[n], "label": labels[n], "j": scores[n]}
        for n in range(300)
    ]
    bias = metric(workspace.run((), data=workspace.table(rows), recorded="j"), "length_bias").value
    sentence = f"with the same label, score and length correlate at {bias:.2f} ["
    assert bias < -0.5
    assert sentence in workspace.printed()


# The winner is declared by `accuracy` alone, so the other metrics are not built 12,000 times.
ACCURACY = MetricFamily(
    lambda rows: {"accuracy": rows.sample.mean(rows.text("verdict") == "A", rows.scored)},
    ("accuracy",),
)


def comparison(estimate, test):
    return ComparisonRow.of(MetricRow(ALL_ITEMS, "accuracy", None, Estimate(*estimate)), None, test)


def simulated_ranking(random, items, leads):
    ease = random.uniform(0.55, 0.85, items)
    right = [random.random(items) < ease + lead for lead in leads]
    best = int(np.argmax(np.sum(right, axis=1)))
    right.insert(0, right.pop(best))
    rivals = [
        LowerRankedCell(None, comparison(found.estimate, found.test))
        for found in compare([ComparisonSide(pairs(x), ACCURACY) for x in right], ["accuracy"])
        if found.sides[0] == 0
    ]
    return best, JudgeRanking("accuracy", None, rivals)


@pytest.mark.long
@pytest.mark.parametrize(
    ("items", "lead", "least", "most"), [(200, 0, 0, 0.08), (2000, 0.1, 0.95, 1)]
)
def test_among_thirty_judges_a_winner_is_declared_only_if_there_is_one(items, lead, least, most):
    declared = 0
    for seed in range(SEEDS):
        best, ranked = simulated_ranking(np.random.default_rng(seed), items, [lead] + [0] * 29)
        declared += not ranked.unbeaten and (best == 0 or not lead)
    print(f"declared {declared / SEEDS:.1%}")
    assert least <= declared / SEEDS <= most


@pytest.mark.simulation
def test_the_labels_that_it_asks_for_settle_a_lead_about_four_times_in_five():
    error = np.sqrt(2 * 0.2 / 300)
    interval = 0.05 - 1.96 * error, 0.05 + 1.96 * error
    lead = comparison((0.05, *interval, 300), AdjustedTest(1, *interval))
    items = round(300 * growth_to_confirm(lead))
    rankings = (simulated_ranking(np.random.default_rng(s), items, [0.05, 0]) for s in range(SEEDS))
    assert 0.72 <= np.mean([not ranked.unbeaten for _, ranked in rankings]) <= 0.9


def test_missing_verdicts_are_no_flips(workspace):
    half = np.arange(600) % 2 == 0
    view_of(workspace, {k: np.where(half, "Hm.", v) for k, v in both_orders("j", LABELS).items()})
    assert states_by_judge(workspace)["j"]["position"] is CheckState.NO_PROBLEM_FOUND


def test_on_a_shared_scale_a_mistake_is_far_from_its_label():
    scales = {"judge_scale": (1, 5), "label_scale": (1, 5)}
    judged = rows(rating=[1, 1, 2, 3, 3, 4], stated_score=[1, 5, 5, 5, 4, 4], scoring=scales)
    assert list(error_cases(judged, "ratings")["Mistake"]) == [0, 1, 1, 1, 1, 0]


def test_long_names_that_differ_in_the_middle_stay_distinct_in_a_chart():
    names = [f"meta_llama_3_1_{size}_instruct_turbo" for size in ("8b", "70b")]
    svg = dots(names, {"": [(1, 0, 2)] * 2}, "accuracy", {}).svg
    assert "_8b_" in svg
    assert "_70b_" in svg
