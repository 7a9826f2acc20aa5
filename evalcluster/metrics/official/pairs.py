"""These scorers follow the conventions of benchmarks of pairs. Groups are resampled."""

import json

import numpy as np

from evalcluster.judgments import TIE, A, B
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Statistic


class PairVerdicts:
    """Pair verdicts hold each pair's label and both orders' verdicts, at its first order's row.

    A verdict that comes from two scores is the same in both orders.
    """

    def __init__(self, rows: JudgmentFrame) -> None:
        swapped, other = rows.numbers("swapped") == 1, rows.other_order
        self.by_scores = np.isnan(rows.numbers("swapped"))
        self.label, self.first = rows.text("label"), rows.text("verdict")
        self.second = self.first[other]
        answered = rows.answered & ~swapped
        #: `once` marks the labelled pairs that were answered in the first order. `both` marks the
        #: pairs that were answered in both orders, and `twice` marks those of them that are
        #: labelled.
        self.once = answered & (self.label != "")
        self.both = answered & rows.answered[other] & (swapped[other] | self.by_scores)
        self.twice = self.once & self.both


def llmbar(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return LLMBar's accuracy over both orders, and the agreement between the orders.

    Two scores that name no winner are half right, and do not agree.
    """
    p = PairVerdicts(rows)
    undecided = p.by_scores & ~np.isin(p.first, [A, B])
    right = np.where(undecided, 0.5, np.mean([p.first == p.label, p.second == p.label], axis=0))
    return {
        "accuracy": rows.sample.mean(right, p.twice),
        "agreement": rows.sample.mean((p.first == p.second) & ~undecided, p.twice),
    }


def pandalm(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return PandaLM's accuracy and macro precision, recall and F1, in the first order only.

    A missing verdict is a tie.
    """
    p, sample = PairVerdicts(rows), rows.sample
    verdict = np.where(p.first == "", TIE, p.first)
    labels, verdicts = (side[:, None] == [A, B, TIE] for side in (p.label, verdict))
    hits = sample.total(labels & verdicts, p.once)
    given, chosen = sample.total(labels, p.once), sample.total(verdicts, p.once)

    def macro(of_given: float) -> Statistic:
        def compute(weights: Floats) -> Floats:
            truth, said = given(weights), chosen(weights)
            each = np.nan_to_num(hits(weights) / (of_given * truth + (1 - of_given) * said))
            return np.asarray(each.sum(axis=1) / (truth + said > 0).sum(axis=1))

        return Statistic(compute, [p.once])

    accuracy = sample.mean(verdict == p.label, p.once)
    return {"accuracy": accuracy, "precision": macro(0), "recall": macro(1), "f1": macro(0.5)}


def judgelm(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return PandaLM's metrics and the consistency between orders. A missing verdict is a tie."""
    p = PairVerdicts(rows)
    first, second = (np.where(verdict == "", TIE, verdict) for verdict in (p.first, p.second))
    return pandalm(rows) | {"consistency": rows.sample.mean(first == second, p.twice)}


def autoj(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the share of pairs that are right in both orders, and the consistency between
    orders."""
    p = PairVerdicts(rows)
    same = (p.first == p.second) & (p.first != "")
    return {
        "agreement": rows.sample.mean(same & (p.first == p.label), p.twice),
        "consistency": rows.sample.mean(same, p.twice & ~p.by_scores),
    }


def mt_bench(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return MT-Bench's agreement with each rater's vote, and not with the raters' majority.

    A missing verdict, or verdicts that differ between the orders, count as a tie.
    """
    p, sample = PairVerdicts(rows), rows.sample
    verdict = np.where((p.first == p.second) & (p.first != ""), p.first, TIE)
    votes = [
        list(json.loads(raters).values()) if raters else [label]
        for raters, label in zip(rows.text("raters"), p.label, strict=True)
    ]
    counts = np.array([[cast.count(vote) for vote in (A, B, TIE)] for cast in votes])
    matches = (counts * (verdict[:, None] == [A, B, TIE])).sum(axis=1)
    return {
        "agreement": sample.ratio(matches, counts.sum(axis=1), p.both),
        "agreement_without_ties": sample.ratio(
            matches, counts[:, :2].sum(axis=1), p.both & (verdict != TIE)
        ),
    }


def judgebench(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the share of pairs with more right than wrong orders. A tie counts as neither."""
    p = PairVerdicts(rows)
    points = sum(np.isin(v, [A, B]) * np.where(v == p.label, 1, -1) for v in (p.first, p.second))
    return {"accuracy": rows.sample.mean(points > 0, p.twice if p.twice.any() else p.once)}


def kudge(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return KUDGE's accuracy in the first order, over the pairs that have a verdict."""
    p = PairVerdicts(rows)
    return {"accuracy": rows.sample.mean(p.first == p.label, p.once & (p.first != ""))}
