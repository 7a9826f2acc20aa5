"""These tests check the intervals and tests of figures from labels drawn with unequal chances."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from evalcluster.analysis.left_out import share_of
from evalcluster.metrics import pass_fail, ppi
from evalcluster.metrics.comparisons import ComparisonSide, compare
from evalcluster.metrics.families import FAMILIES
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.threshold import fitted_threshold, thresholds
from tests.simulated import estimate, rows

WORDS = np.array(["fail", "pass"], dtype=object)


def judge(right, chance, drawn, passes=None, **columns):
    passes = np.arange(len(right)) % 2 if passes is None else passes
    label = np.where(drawn, WORDS[passes], None)
    verdict = WORDS[np.where(right, passes, 1 - passes)]
    return rows(label=label, verdict=verdict, draw_chance=chance, **columns)


def accuracy(frame):
    return estimate(frame, pass_fail.statistics(frame)["accuracy"])


def difference(*frames):
    [found] = compare([ComparisonSide(one, FAMILIES["pass_fail"]) for one in frames], ["accuracy"])
    return found


# Of 1,000 rows, the first 100 are all labelled, and of the others one in 45.
ROW = np.arange(1000)
CHANCE, DRAWN = np.where(ROW < 100, 1, 1 / 45), (ROW < 100) | (ROW % 45 == 10)


def test_an_interval_allows_for_errors_among_heavy_rows_where_none_was_seen():
    found = accuracy(judge(ROW >= 50, CHANCE, DRAWN))
    assert (found.value, found.n) == (pytest.approx(0.95), 120)
    # Twenty labels cannot rule out that 14% of the heavy rows are wrong.
    assert found.low == pytest.approx(0.95 - 0.9 * 0.139, abs=0.01)


def test_a_slice_with_labels_only_among_light_rows_says_next_to_nothing():
    frame = judge(ROW >= 50, CHANCE, DRAWN)
    few = (ROW < 5) | ((ROW > 500) & ~DRAWN)
    assert accuracy(frame.subset(few)).high > 0.95
    assert accuracy(frame.subset(few & DRAWN)).high < 0.5  # These five rows are all there is.


def test_a_cell_without_the_unlabelled_rows_allows_for_their_chances():
    table = judge(ROW >= 0, CHANCE, ROW < 100).table[:100]
    scoring = rows(label=["pass"]).scoring
    assert accuracy(JudgmentFrame(table, scoring)).low > 0.95
    assert accuracy(JudgmentFrame(table, replace(scoring, least_unjudged_chance=1 / 45))).low < 0.5


def test_a_difference_is_sure_only_if_the_judges_are_known_to_agree_on_the_heavy_rows():
    better, worse = judge(ROW >= 20, CHANCE, DRAWN), judge((ROW < 20) | (ROW >= 100), CHANCE, DRAWN)
    known = difference(better, worse)
    assert known.estimate.value == pytest.approx(0.06)
    assert known.test.low > 0
    for pair in ((better, worse.subset(DRAWN)), (better.subset(DRAWN), worse)):
        assert difference(*pair).estimate.value == pytest.approx(0.06)
        assert difference(*pair).test.low < 0
    unseen = judge((ROW < 20) | ((ROW >= 100) & (DRAWN | (ROW % 9 > 0))), CHANCE, DRAWN)
    assert difference(better, unseen).estimate.high > 0.15  # The true difference is 0.16.


def test_the_share_left_out_is_weighted():
    frame = judge(ROW >= 0, CHANCE, DRAWN)
    assert share_of(DRAWN & (ROW > 900), frame) == pytest.approx(0.09)
    assert share_of(ROW < 10, frame) == pytest.approx(0.01)


def test_a_threshold_is_fitted_for_all_the_rows():
    score = np.where(ROW < 100, ROW % 2, 1.0) + (ROW % 4 == 1)
    passes = np.where(ROW < 100, score == 2, True).astype(int)
    frame = judge(ROW >= 0, CHANCE, DRAWN, passes, score=np.where(ROW < 100, score.clip(1), score))
    assert fitted_threshold(frame) == -np.inf
    assert set(thresholds(frame.table, 0, True).values()) == {-np.inf}
    assert (
        fitted_threshold(judge(ROW >= 0, None, DRAWN, passes, score=frame.numbers("score"))) == 1.5
    )


def test_a_label_from_outside_the_draw_stands_for_its_own_row():
    chance = np.where(ROW < 100, 0, 1 / 45)
    assert accuracy(judge(ROW >= 50, chance, DRAWN)).value == pytest.approx(0.95)
    assert not judge(ROW >= 50, chance, ROW < 100).is_weighted
    assert not ppi.applies(judge(ROW >= 50, chance, ROW < 100))


def trial(random, labels, gap, on_disagreements):
    """Two judges disagree on a quarter of 3,000 rows, and are both wrong on 6%."""
    shares = np.array([0.125 + gap / 2, 0.125 - gap / 2, 0.06, 0.69])
    kind = random.permutation(np.repeat(range(4), (3000 * shares).round().astype(int)))
    passes, chance, drawn = random.random(3000) < 0.7, np.zeros(3000), np.zeros(3000, bool)
    strata = [(kind < 2, on_disagreements), (kind > 1, 1 - (on_disagreements or 0))]
    for members, share in strata if on_disagreements else [(kind >= 0, 1)]:
        count = round(share * labels)
        chance[members] = count / members.sum()
        drawn[random.choice(np.flatnonzero(members), count, replace=False)] = True
    first, second = (judge(np.isin(kind, [n, 3]), chance, drawn, passes * 1) for n in (0, 1))
    own, lead = accuracy(first), difference(first, second)
    rate = estimate(first, ppi.statistics(first)["ppi_rate"])
    return {
        "accuracy covered": own.low <= 0.815 + gap / 2 <= own.high,
        "accuracy width": own.high - own.low,
        "difference covered": lead.estimate.low <= gap <= lead.estimate.high,
        "difference width": lead.estimate.high - lead.estimate.low,
        "rate covered": rate.low <= float(passes.mean()) <= rate.high,
        "winner shown": not lead.test.low <= 0 <= lead.test.high,
        "better in front": (np.sign(round(lead.estimate.value, 9)) + 1) / 2,
    }


def simulate(*settings, trials=400):
    totals = Counter()
    for seed in range(trials):
        totals.update(trial(np.random.default_rng(seed), *settings))
    found = {name: round(float(total) / trials, 3) for name, total in totals.items()}
    print(settings, found)
    return found


@pytest.mark.long
@pytest.mark.parametrize("labels", [100, 200])
def test_weighted_intervals_cover_and_choose_as_well_as_twice_the_random_labels(labels):
    chosen, equal = simulate(labels, 0.03, 0.75), simulate(labels, 0, 0.75)
    assert min(chosen[f"{name} covered"] for name in ("accuracy", "difference", "rate")) >= 0.92
    assert equal["winner shown"] <= 0.07
    at_random = simulate(2 * labels, 0.03, 0)
    assert chosen["difference width"] < at_random["difference width"]
    assert chosen["better in front"] >= at_random["better in front"] - 0.02
