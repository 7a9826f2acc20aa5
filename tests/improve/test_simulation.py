"""These tests run the real split, search and interval on judges whose true quality is known."""

from statistics import fmean

import numpy as np
import pytest
from scipy.special import ndtr

from evalcluster.actions.improve.search import Search
from evalcluster.actions.improve.trials import Trial
from evalcluster.items import Item
from evalcluster.metrics.improvement import Loss
from evalcluster.plan.candidates import Candidate, PromptChanger
from evalcluster.plan.split import split_groups
from tests.simulated import rows
from tests.support import graded, pairs

pytestmark = pytest.mark.simulation

RUNS = 1000
EQUAL = dict.fromkeys(["", "few_shot", "factuality", "safety", "reason"], 0.75)
UNEQUAL = {"": 0.7, "few_shot": 0.78, "factuality": 0.72, "safety": 0.62, "reason": 0.8}


class SimulatedTrials:
    """This stands in for the calls. Each prompt errs partly on the same rows, and partly not."""

    calls_left = 10**9

    def __init__(self, cell, seed, groups, weighted):
        self.cell, self.draw, self.outputs = cell, np.random.default_rng(seed), {}
        group = np.repeat(np.arange(groups), self.draw.integers(1, 4, groups))
        self.hardness = (
            self.draw.normal(size=groups)[group] + self.draw.normal(size=len(group))
        ) / 2**0.5
        # The easier half of the rows is drawn for labels a quarter as often.
        chance = np.where(self.hardness < 0, 0.25, 1) if weighted else np.ones(len(group))
        self.ratings = self.draw.integers(1, 6, len(group)).astype(float)
        self.items = [
            Item(
                id=str(n),
                group=f"{seed}.{group[n]}",
                prompt=f"Task {n}",
                responses=("a", "b") if cell.family == "pairwise" else ("a",),
                label="AB"[n % 2] if cell.family == "pairwise" else float(self.ratings[n]),
                draw_chance=float(chance[n]) if weighted else None,
            )
            for n in np.flatnonzero(self.draw.random(len(group)) < chance)
        ]

    def settled(self):
        return self.cell

    def judge(self, trials, shows_progress=False):
        return [self._frame(*trial) for trial in trials]

    def _frame(self, cell, items):
        builder, at = cell.prompt_builder, [int(item.id) for item in items]
        key = (builder.strategy.name, *(example.id for example in builder.examples))
        if key not in self.outputs:
            self.outputs[key] = 0.8 * self.hardness + 0.6 * self.draw.normal(
                size=len(self.hardness)
            )
        columns = {"id": at, "group": [item.group for item in items]}
        if items[0].draw_chance:
            columns["draw_chance"] = [item.draw_chance for item in items]
        noise = self.outputs[key][at]
        if cell.family == "pairwise":
            right = ndtr(noise) < self.accuracies[builder.strategy.name]
            return rows(label="A", verdict=np.where(right, "A", "B"), swapped=False, **columns)
        score = harsh_scores(cell, self.ratings[at], noise)
        scales = {"judge_scale": (1, 5), "label_scale": (1, 5)}
        return rows(scales, score=score, rating=self.ratings[at], **columns)


def harsh_scores(cell, ratings, noise):
    scores = np.clip(ratings - 0.7 + 0.8 * noise, 1, 5).round()
    calibration = cell.judge.model.calibration
    return np.interp(scores, calibration.scores, calibration.ratings) if calibration else scores


def searches(sweep, groups, weighted=False, accuracies=None):
    """Yield the outcome of each search, and the gain that its test gave."""
    [cell], [data] = sweep.cells, sweep.benchmarks.values()
    for seed in range(RUNS):
        trials = SimulatedTrials(cell, seed, groups, weighted)
        trials.accuracies = accuracies
        split = split_groups(trials.items, seed, tie_is_class=False)
        changer = PromptChanger(data=data, seed=seed, shots=2)
        found = Search(trials, changer, split.learn, split.select).run(Candidate(cell), None, {})
        tested = trials.judge(
            [Trial(one.cell, split.test) for one in (found.chosen, found.original)]
        )
        yield found, Loss(cell.family, found.constant).gain(*tested)


@pytest.mark.parametrize("accuracies", [EQUAL, UNEQUAL], ids=["equal", "unequal"])
@pytest.mark.parametrize(
    ("groups", "weighted"),
    [(300, False), *(pytest.param(*x, marks=pytest.mark.long) for x in ((60, False), (300, True)))],
)
def test_the_gain_in_accuracy_is_covered_and_equal_prompts_rarely_show_one(
    workspace, accuracies, groups, weighted
):
    covered, claimed, excess = [], [], []
    for found, gain in searches(workspace.sweep(benchmark=pairs()), groups, weighted, accuracies):
        true = accuracies[found.chosen.cell.prompt_builder.strategy.name] - accuracies[""]
        [chosen] = (one for one in found.tried if one.is_chosen)
        covered.append(gain.low <= true <= gain.high)
        claimed.append(gain.low > 0)
        excess.append((found.tried[0].loss - chosen.loss - true, gain.value - true))
    in_selection, in_test = np.mean(excess, axis=0)
    print(
        f"covered {fmean(covered):.1%}, claimed {fmean(claimed):.1%}, overstated by "
        f"{in_selection:.1%} in selection and by {in_test:.1%} in the test"
    )
    assert fmean(covered) >= 0.93
    assert accuracies is UNEQUAL or fmean(claimed) <= 0.05
    assert abs(in_test) < 0.01 < in_selection


@pytest.mark.parametrize("groups", [pytest.param(60, marks=pytest.mark.long), 300])
def test_the_fall_in_the_error_of_ratings_is_covered(workspace, groups):
    draw = np.random.default_rng(0)
    ratings, noise = draw.integers(1, 6, 200_000), draw.normal(size=200_000)
    covered = []
    for found, gain in searches(workspace.sweep(benchmark=graded()), groups):
        before, after = (
            np.abs(harsh_scores(one.cell, ratings, noise) - ratings).mean()
            for one in (found.original, found.chosen)
        )
        covered.append(gain.low <= before - after <= gain.high)
    print(f"covered {fmean(covered):.1%}")
    assert fmean(covered) >= 0.93
