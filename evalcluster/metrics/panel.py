"""These metrics measure how far several judges agree, and how well they do when combined.

They use only the items, and the orders of a pair, that every judge has. A judge that scores each
response separately sees no order, so its one verdict is used for both. In a majority vote, a judge
with no verdict abstains, and a tied vote gets the expected accuracy of a random tie-break.
Intervals come from a bootstrap over groups of related items.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evalcluster.judgments import FAIL, PASS, TIE
from evalcluster.metrics import pairwise, pass_fail
from evalcluster.metrics.families import FAMILIES
from evalcluster.metrics.frame import ITEM_AND_ORDER_KEY, ITEM_KEY, JudgmentFrame
from evalcluster.metrics.routing import SHARES, ConfidenceRoutingMetrics
from evalcluster.metrics.stats import agreement
from evalcluster.metrics.stats.bootstrap import Floats, Statistic
from evalcluster.metrics.stats.correlation import pearson, residual


class _PanelMemberVerdicts(NamedTuple):
    """These arrays hold the verdicts of one judge in a panel, with a row for each judgment.

    `verdicts` and `probabilities` are matrices with a column for each possible verdict: A, B and
    tie, or pass and fail. `right` holds each row's accuracy.
    """

    verdicts: Floats
    #: A row without probabilities has the member's verdict here instead.
    probabilities: Floats
    #: This is each row's accuracy, under the `unparsed` setting.
    right: Floats


class JudgePanel:
    """A judge panel lines up several judges' rows on the same items, to measure them together.

    It measures their agreement, their ensembles (a vote or a mean), and their cascades, in which
    one judge passes its least confident items to another. The methods identify a judge, or member,
    by its index in `cells`.
    """

    def __init__(self, cells: Sequence[JudgmentFrame], family: str) -> None:
        self._family = family
        frame = max(cells, key=lambda cell: cell.orders)
        if any(cell.ordered and cell.orders == 1 for cell in cells):
            frame = JudgmentFrame(frame.table.filter(frame.numbers("swapped") != 1), frame.scoring)
        self._frame, self._orders = frame, [min(cell.orders, frame.orders) for cell in cells]
        self._members = [frame.matched(cell, ITEM_AND_ORDER_KEY, ITEM_KEY) for cell in cells]
        counted = np.logical_and.reduce([member.counted for member in self._members])
        self._item_of = frame.key(ITEM_KEY).dictionary_encode().indices.to_numpy()
        #: These rows belong to the items that count for every member.
        self.rows = self._by_item(counted.astype(float)) == 1
        self._scored = self.rows & frame.scored
        self.sample = frame.sample

    def between(self, a: int, b: int) -> dict[str, Statistic]:
        """Return the agreement of the panel's judges `a` and `b`, and their errors' correlation."""
        sample = self.sample
        if self._family == "ratings":
            x, y = (self._standardised(self._members[n]) for n in (a, b))
            both = self.rows & ~np.isnan(x + y)
            # The errors are residuals, since plain differences would share the labels' noise.
            left = (
                residual(sample, score, self._frame.numeric_labels, both & self._scored)
                for score in (x, y)
            )
            errors = pearson(sample, next(left), next(left), both & self._scored)
            return {"judge_pearson": pearson(sample, x, y, both), "error_correlation": errors}
        first, second = self._member_verdicts[a], self._member_verdicts[b]
        slots = [first.verdicts, second.verdicts, first.verdicts * second.verdicts]
        if self._family == "pairwise":
            slots = [pairwise.by_slot(self._frame, matrix) for matrix in slots]
        matrices = agreement.LabelVerdictMatrices(*slots)
        decided = self.rows & (first.verdicts.any(axis=1) & second.verdicts.any(axis=1))
        return {
            "judge_agreement": sample.mean(matrices.hits.sum(axis=1), decided),
            "judge_kappa": agreement.kappa(sample, matrices, decided),
            "error_correlation": pearson(sample, first.right, second.right, self._scored),
        }

    def ensembles(self) -> dict[str, Statistic]:
        """Return the metrics of combining the judges by majority vote and by averaging.

        What is averaged is their probabilities or their scores. `ensemble_gain` is the headline
        metric of that average, minus that of the best single judge, who is chosen again in each
        bootstrap resample.
        """
        found = {} if self._family == "pairwise" else self._of_mean_score()
        if self._family == "ratings":
            gains = [self._gain_in_pearson(member) for member in self._members]
        else:
            found["ensemble_vote_accuracy"] = self._majority_accuracy(
                [o.verdicts for o in self._member_verdicts]
            )
            found["ensemble_mean_accuracy"] = mean = self._majority_accuracy(
                [o.probabilities for o in self._member_verdicts]
            )
            gains = [mean.minus(self.accuracy(n)) for n in range(len(self._members))]

        def least(weights: Floats) -> Floats:
            return np.asarray(np.fmin.reduce([gain.compute(weights) for gain in gains]))

        return found | {"ensemble_gain": Statistic(least, [self._scored], gains[0].bounds)}

    def accuracy(self, member: int) -> Statistic:
        """Return one member's accuracy on the rows that all members share."""
        return self.sample.mean(self._member_verdicts[member].right, self._scored)

    def cascade(
        self, cheap: int, strong: int
    ) -> Iterator[tuple[float | None, dict[str, Statistic]]]:
        """Yield the metrics of a cascade, in which one judge passes its unsure items to another.

        The judge at index `cheap` sends its least confident items to the judge at index `strong`.
        Each result is (share of items sent, metrics by name), with the accuracy, cost and time at
        that share. The first result has the share None, and holds the mean gain in accuracy over
        sending as many items at random.
        """
        kept, sent = (self._member_verdicts[n].right for n in (cheap, strong))
        routing = ConfidenceRoutingMetrics(
            self.sample, self._scored, self._confidence(cheap), kept, sent
        )
        yield None, {"cascade_gain": routing.gain()}
        for share in SHARES:
            found = {
                "cascade_accuracy": routing.by_confidence(share),
                "cascade_random_accuracy": routing.at_random(share),
            }
            for amount in ("cost", "seconds"):
                first, second = (
                    self._members[n].numbers(amount) * self._orders[n] for n in (cheap, strong)
                )
                spent = first + routing.chance_sent(share) * second
                if len(seen := spent[self._scored]) and not np.isnan(seen).any():
                    bounds = (seen.min(), seen.max())
                    found[f"cascade_{amount}"] = self.sample.mean(spent, self._scored, bounds)
            yield share, found

    @cached_property
    def _labels(self) -> Floats:
        if self._family == "pairwise":
            return pairwise.outcomes(self._frame)[0]
        return np.asarray(self._frame.text("label")[:, None] == [PASS, FAIL], dtype=float)

    @cached_property
    def _member_verdicts(self) -> list[_PanelMemberVerdicts]:
        found = []
        for member in self._members:
            if self._family == "pairwise":
                verdicts, probabilities = (
                    pairwise.outcomes(member)[1],
                    pairwise.probabilities(member),
                )
                right = (self._labels * verdicts).sum(axis=1)
            else:
                (y, v, _), said = pass_fail.outcomes(member), member.text("verdict")[:, None]
                verdicts = (said == [PASS, FAIL]) + (said == TIE) / 2
                probabilities = np.stack(
                    [member.numbers("p_pass"), 1 - member.numbers("p_pass")], axis=1
                )
                right = y * v + (1 - y) * (1 - v)
            verdicts = verdicts * member.parsed[:, None]
            found.append(
                _PanelMemberVerdicts(
                    verdicts, np.where(np.isnan(probabilities), verdicts, probabilities), right
                )
            )
        return found

    def _majority_accuracy(self, ballots: Sequence[Floats]) -> Statistic:
        """Return the accuracy of choosing, in each row, the verdict that the judges support most.

        `ballots` holds one matrix for each judge, of the shape (rows, possible verdicts), with that
        judge's one-hot verdicts or its probabilities. The matrices are summed. A row in which no
        judge has a verdict is scored as a single judge's would be, by the setting `unparsed`.
        """
        votes = np.sum(ballots, axis=0)
        winners = np.isclose(votes, votes.max(axis=1, keepdims=True))
        right = (winners * self._labels).sum(axis=1) / winners.sum(axis=1)
        right = np.where(votes.any(axis=1), right, self._member_verdicts[0].right)
        return self.sample.mean(right, self._scored)

    @cached_property
    def _mean_score(self) -> Floats:
        """Return each row's mean score over the judges, as z-scores so that no scale dominates."""
        scores = np.ma.masked_invalid([self._standardised(m) for m in self._members])
        return np.where(self.rows, scores.mean(axis=0).filled(np.nan), np.nan)

    def _gain_in_pearson(self, member: JudgmentFrame) -> Statistic:
        """Return how much better the panel's mean score tracks the labels than one judge's score.

        `member` holds that judge's judgments. Both Pearson correlations use only the rows to which
        that judge gave a score.
        """
        rows, scores = self._scored & member.parsed, (self._mean_score, member.numbers("score"))
        together, alone = (
            pearson(self.sample, x, self._frame.numeric_labels, rows) for x in scores
        )
        return together.minus(alone)

    def _of_mean_score(self) -> dict[str, Statistic]:
        """Return the metrics of an ensemble whose score is the mean of the judges' z-scores."""
        mean = self._mean_score
        status = np.select([~self.rows, np.isnan(mean)], ["error", "unparsed"], "ok")
        table = self._frame.table
        for name, values in {"score": mean, "status": status}.items():
            table = table.set_column(table.column_names.index(name), name, pa.array(values))
        reach = np.nanmax(np.abs(mean), initial=0) + 1
        scoring = dataclasses.replace(
            self._frame.scoring, judge_scale=(-reach, reach), higher_is_better=True
        )
        rows = JudgmentFrame(table, scoring, self.sample.draw)
        found = FAMILIES[self._family].statistics(rows)
        wanted = ("pearson" if self._family == "ratings" else "auroc", "recovery")
        return {f"ensemble_mean_{name}": found[name] for name in wanted if name in found}

    def _confidence(self, position: int) -> Floats:
        """Return how sure the judge at this index of the panel is of each row's verdict.

        For a judge that gives scores, that is the gap between a pair's two scores, or between one
        score and the pass threshold. Otherwise it is the gap between the two likeliest verdicts'
        probabilities, after these are averaged over a pair's two orders.
        """
        if not np.isnan(margin := self._members[position].margin).all():
            return margin
        probabilities = np.sort(
            [self._by_item(c) for c in self._member_verdicts[position].probabilities.T], axis=0
        )
        return np.asarray(probabilities[-1] - probabilities[-2])

    def _by_item(self, values: Floats) -> Floats:
        """Replace each row's value with the mean over its item's rows (a pair's two orders)."""
        means = np.bincount(self._item_of, values) / np.bincount(self._item_of)
        return np.asarray(means[self._item_of])

    def _standardised(self, member: JudgmentFrame) -> Floats:
        """Return a member's scores as z-scores, on the rows that all members share."""
        scores = member.numbers("score")
        if not (given := self.rows & ~np.isnan(scores)).any():
            return scores
        mean, deviation = self.sample.mean_and_deviation(scores, given)
        return np.where(self.rows, (scores - mean) / (deviation or 1), np.nan)
