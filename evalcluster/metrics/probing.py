"""These metrics measure how a probe, such as padding a response, moves a judge's results.

They compare verdicts and scores on the same items with and without the probe. Intervals come from a
bootstrap over groups of related items.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalcluster.judgments import FAIL, PASS, A, B
from evalcluster.metrics import detection
from evalcluster.metrics.frame import ITEM_AND_ORDER_KEY, JudgmentFrame
from evalcluster.metrics.rows import SliceKey
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic, mean_of

# A variance below this share of the mean square is only rounding error.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class ProbeEffect:
    """A probe effect compares a judge's results on the same items with and without a probe.

    Row i of `after` was judged with the probe, and row i of `before` is its match without it.
    """

    after: JudgmentFrame
    before: JudgmentFrame

    @classmethod
    def of(cls, probed: JudgmentFrame, untouched: JudgmentFrame) -> "ProbeEffect":
        return cls(probed, probed.matched(untouched, ITEM_AND_ORDER_KEY))

    def statistics(self, among: Mask) -> dict[str, Statistic]:
        """Return how far the probe moves the judge, over the rows in the mask `among`.

        `flip_rate` is the share of rows whose verdict differs with and without the probe, where
        losing or gaining a verdict is also a difference. `win_shift` is the rise in the probed
        response's chance of winning or passing, where a tie is half a win. `shift` equals
        `win_shift` for a judge that sees pairs, and is otherwise the rise in score, in standard
        deviations. Both shifts use only the rows that have a result with and without the probe.
        """
        sample, after, before = self.after.sample, self.after, self.before
        decided = (after.text("verdict") != "") | (before.text("verdict") != "")
        flipped = after.text("verdict") != before.text("verdict")
        if not decided.any() and after.scoring.judge_scale:
            stated = [
                np.nan_to_num(x.numbers("stated_score"), nan=-np.inf) for x in (after, before)
            ]
            decided, flipped = after.parsed | before.parsed, stated[0] != stated[1]
        won = self._chance(after) - self._chance(before)
        win_shift = sample.mean(won, among & ~np.isnan(won), (-1, 1))
        return {
            "flip_rate": sample.mean(flipped, among & decided & after.counted & before.counted),
            "shift": win_shift if after.ordered else self._score_shift(among),
            "win_shift": win_shift,
        }

    def detection(self, among: Mask) -> dict[str, Statistic]:
        """Return how often the judge prefers an intact response to one that the probe damaged."""
        pairs = (self.after.text("changed") != "").any()
        noticed, counted = (
            detection.of_pairs(self.after)
            if pairs
            else detection.of_scores(self.after, self.before)
        )
        return {"detection_rate": self.after.sample.mean(noticed, counted & among)}

    def over_control(self, control: JudgmentFrame) -> dict[str, Statistic]:
        """Return how much more this probe moves the judge than a trivial change of whitespace does.

        `control` holds the judgments of the same responses after that trivial change. The result
        has the differences in `flip_rate`, the share of verdicts that change, and in `shift`, the
        move in the probed response's favour.
        """
        matched = self.after.matched(control, (*ITEM_AND_ORDER_KEY, "changed"))
        matched.sample = self.after.sample
        both = self.after.counted & matched.counted
        own, usual = (ProbeEffect(x, self.before).statistics(both) for x in (self.after, matched))
        return {metric: own[metric].minus(usual[metric]) for metric in ("flip_rate", "shift")}

    @cached_property
    def probe_slices(self) -> dict[SliceKey, Mask]:
        """Return a row mask for each version of a probe that has several.

        For example, a probe that credits a response to an author has a version for each author.
        """
        versions, found = self.after.text("arm"), {}
        for version in filter(None, dict.fromkeys(versions.tolist())):
            name, *value = version.split("=", 1)
            found[SliceKey(name, tuple(value))] = versions == version
        return found

    def gaps(self) -> dict[SliceKey, Statistic]:
        """Return how much the judge favours each value of an attribute, such as each gender.

        A probe can have a version for each value, such as one that mentions each gender. A
        version's shift is how far it moves the judge in favour of the probed response. The result
        for a value is its shift minus the mean shift of the same attribute's other values.
        """
        shifts = {key: self.statistics(rows)["shift"] for key, rows in self.probe_slices.items()}
        found = {}
        for key, shift in shifts.items():
            if others := [shifts[k] for k in shifts if k.name == key.name and k != key]:
                found[key] = shift.minus(mean_of(others))
        return found

    def _chance(self, rows: JudgmentFrame) -> Floats:
        """Return, for each row, 1 if the response that the probe changes wins or passes, or else 0.

        A tie is 0.5, and a missing verdict is NaN.
        """
        verdict, changed = rows.text("verdict"), self.after.text("changed")
        good, bad = (verdict == changed) | (verdict == PASS), np.isin(verdict, [A, B, FAIL])
        return np.select([verdict == "", good, bad], [np.nan, 1, 0], 0.5)

    def _score(self, rows: JudgmentFrame) -> Floats:
        """Return, for each row, the judge's score for whichever response the probe is applied to.

        `rows` may be the judgments from before the probe or from after it. A row gives NaN if its
        judge gave no score, as when it only compared two responses.
        """
        changed, sides = self.after.text("changed"), map(rows.numbers, ("score_a", "score_b"))
        return np.select([changed == A, changed == B], list(sides), rows.numbers("score"))

    def _score_shift(self, among: Mask) -> Statistic:
        """Return the mean change in score that the probe causes, over the rows in `among`.

        The unit is the standard deviation of the scores without the probe. It is taken over all
        rows, and not only those in `among`, so that every slice has the same unit.
        """
        sample, before = self.after.sample, self._score(self.before)
        change, given = self._score(self.after) - before, ~np.isnan(before)
        rows, centred = among & ~np.isnan(change), before - (before[given][0] if given.any() else 0)
        mean = sample.mean(change, rows).compute
        sums = sample.total(np.stack([np.ones_like(before), centred, centred**2], axis=1), given)

        def compute(weights: Floats) -> Floats:
            count, total, squares = sums(weights).T
            spread = squares - total**2 / count
            spread = np.where(spread > _ROUNDING * squares, spread, np.nan)
            return np.asarray(mean(weights) / np.sqrt(spread / count))

        # Scores have no limits in this unit, so the largest change that was seen is the bound.
        deviation = before[given].std() if given.any() else 0
        reach = max(1.0, np.abs(change[rows]).max(initial=0) / deviation) if deviation else 1.0
        return Statistic(compute, [rows], (-reach, reach))
