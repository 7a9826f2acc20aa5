"""These metrics measure how far several judges agree, and what the judges achieve together.

They use the items and the orders that every judge has, and groups are resampled. A verdict that has
no order stands for both orders. A tie for the majority is scored by its expectation, and a missing
verdict abstains.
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
from evalcluster.metrics.routing import SHARES, ConfidenceRouter
from evalcluster.metrics.stats import agreement
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic
from evalcluster.metrics.stats.correlation import pearson, residual


class _PanelMemberVerdicts(NamedTuple):
    """These arrays hold one panel member's verdicts. Each matrix has a column for each class."""

    verdicts: Floats
    #: A row without probabilities has the member's verdict here instead.
    probabilities: Floats
    #: This is each row's accuracy, under the `unparsed` setting.
    right: Floats


class JudgePanel:
    """A judge panel lines up several cells' rows, to measure agreement, ensembles and cascades.

    Each member is identified by its position in `cells`.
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
        """Return the agreement between two members, and the correlation between their errors."""
        sample = self.sample
        if self._family == "ratings":
            x, y = (_standardised(self._members[n].numbers("score"), self.rows) for n in (a, b))
            both = self.rows & ~np.isnan(x + y)
            # The errors are residuals, since plain differences would share the labels' noise.
            left = (
                residual(score, self._frame.numeric_labels, both & self._scored) for score in (x, y)
            )
            errors = pearson(sample, next(left), next(left), both & self._scored)
            return {"judge_pearson": pearson(sample, x, y, both), "error_correlation": errors}
        first, second = self._member_verdicts[a], self._member_verdicts[b]
        slots = [first.verdicts, second.verdicts, first.verdicts * second.verdicts]
        if self._family == "pairwise":
            slots = [pairwise.by_slot(self._frame, matrix) for matrix in slots]
        matrices = agreement.AgreementMatrices(*slots)
        decided = self.rows & (first.verdicts.any(axis=1) & second.verdicts.any(axis=1))
        return {
            "judge_agreement": sample.mean(matrices.hits.sum(axis=1), decided),
            "judge_kappa": agreement.kappa(sample, matrices, decided),
            "error_correlation": pearson(sample, first.right, second.right, self._scored),
        }

    def ensembles(self) -> dict[str, Statistic]:
        """Return the ensembles' metrics, and the gain of the members' mean over the best member.

        The best member is chosen afresh in each resample.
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
        """Yield a cascade's gain over random routing, and then its curves by the share of items
        sent.

        The cheap member keeps its most confident items, and sends the rest to the strong member.
        """
        kept, sent = (self._member_verdicts[n].right for n in (cheap, strong))
        routing = ConfidenceRouter(self.sample, self._scored, self._confidence(cheap), kept, sent)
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
        """Return the accuracy of the class with the largest sum over the members' ballots.

        A row on which every member abstains is scored as a single member's missing verdict is.
        """
        votes = np.sum(ballots, axis=0)
        winners = np.isclose(votes, votes.max(axis=1, keepdims=True))
        right = (winners * self._labels).sum(axis=1) / winners.sum(axis=1)
        right = np.where(votes.any(axis=1), right, self._member_verdicts[0].right)
        return self.sample.mean(right, self._scored)

    @cached_property
    def _mean_score(self) -> Floats:
        """Return the mean of the members' scores, each standardised so that no scale outweighs
        another."""
        scores = np.ma.masked_invalid(
            [_standardised(m.numbers("score"), self.rows) for m in self._members]
        )
        return np.where(self.rows, scores.mean(axis=0).filled(np.nan), np.nan)

    def _gain_in_pearson(self, member: JudgmentFrame) -> Statistic:
        """Return the mean score's correlation with the labels minus one member's, on the rows that
        the member has scored."""
        rows, scores = self._scored & member.parsed, (self._mean_score, member.numbers("score"))
        together, alone = (
            pearson(self.sample, x, self._frame.numeric_labels, rows) for x in scores
        )
        return together.minus(alone)

    def _of_mean_score(self) -> dict[str, Statistic]:
        """Return the metrics that the members' mean score would get as a judge of its own."""
        mean = self._mean_score
        status = np.select([~self.rows, np.isnan(mean)], ["error", "unparsed"], "ok")
        table = self._frame.table
        for name, values in {"score": mean, "status": status}.items():
            table = table.set_column(table.column_names.index(name), name, pa.array(values))
        reach = np.nanmax(np.abs(mean), initial=0) + 1
        rows = JudgmentFrame(
            table, dataclasses.replace(self._frame.scoring, judge_scale=(-reach, reach))
        )
        found = FAMILIES[self._family].statistics(rows)
        wanted = ("pearson" if self._family == "ratings" else "auroc", "recovery")
        return {f"ensemble_mean_{name}": found[name] for name in wanted if name in found}

    def _confidence(self, position: int) -> Floats:
        """Return one member's confidence in each row.

        For a judge that gives scores, that is how far its two scores are apart, or its score is
        from the threshold. Otherwise it is the highest probability minus the next, averaged over
        both orders.
        """
        if not np.isnan(margin := self._members[position].margin).all():
            return margin
        probabilities = np.sort(
            [self._by_item(c) for c in self._member_verdicts[position].probabilities.T], axis=0
        )
        return np.asarray(probabilities[-1] - probabilities[-2])

    def _by_item(self, values: Floats) -> Floats:
        """Return, for each row, the mean of the values over the orders of the row's item."""
        means = np.bincount(self._item_of, values) / np.bincount(self._item_of)
        return np.asarray(means[self._item_of])


def _standardised(values: Floats, rows: Mask) -> Floats:
    seen = values[rows & ~np.isnan(values)]
    return (
        np.where(rows, (values - seen.mean()) / (seen.std() or 1), np.nan) if len(seen) else values
    )
