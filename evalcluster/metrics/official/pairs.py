"""These functions score public benchmarks of response pairs by their authors' own rules.

Intervals come from a bootstrap over groups of related items.
"""

import json

import numpy as np

from evalcluster.judgments import TIE, A, B
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Statistic


class BothOrderVerdicts:
    """This class lines up each pair's label with its verdicts in the original and swapped orders.

    The arrays have an entry for each judgment row, and a pair's values are read at the row of its
    original order. A judge that scores each response separately sees no order, so its one verdict
    is used for both.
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
    """Return LLMBar's accuracy over both orders, and how often the two orders' verdicts agree.

    If a judge scores each response separately, and the scores are equal or one is missing, the pair
    counts as half right, and as a disagreement between the orders.
    """
    p = BothOrderVerdicts(rows)
    undecided = p.by_scores & ~np.isin(p.first, [A, B])
    right = np.where(undecided, 0.5, np.mean([p.first == p.label, p.second == p.label], axis=0))
    return {
        "accuracy": rows.sample.mean(right, p.twice),
        "agreement": rows.sample.mean((p.first == p.second) & ~undecided, p.twice),
    }


def pandalm(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return PandaLM's accuracy and macro precision, recall and F1 over A, B and tie.

    Only the verdict on each pair's original order is used. A missing verdict counts as a tie.
    """
    p, sample = BothOrderVerdicts(rows), rows.sample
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
    """Return JudgeLM's metrics, for which a missing verdict counts as a tie.

    Accuracy and macro precision, recall and F1 are computed as for PandaLM, on each pair's original
    order. Consistency is the share of pairs that get the same verdict in both orders.
    """
    p = BothOrderVerdicts(rows)
    first, second = (np.where(verdict == "", TIE, verdict) for verdict in (p.first, p.second))
    return pandalm(rows) | {"consistency": rows.sample.mean(first == second, p.twice)}


def autoj(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return Auto-J's two metrics, `agreement` and `consistency`.

    Agreement is the share of pairs that are judged rightly in both orders. Consistency is the share
    that get the same verdict in both orders.
    """
    p = BothOrderVerdicts(rows)
    same = (p.first == p.second) & (p.first != "")
    return {
        "agreement": rows.sample.mean(same & (p.first == p.label), p.twice),
        "consistency": rows.sample.mean(same, p.twice & ~p.by_scores),
    }


def mt_bench(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return how often the judge agrees with a single rater's vote, with and without ties.

    As in MT-Bench, every vote is compared with the verdict, and no majority is taken. A missing
    verdict, or verdicts that differ between a pair's two orders, count as a tie.
    """
    p, sample = BothOrderVerdicts(rows), rows.sample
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
    """Return JudgeBench's accuracy, which combines the verdicts on a pair's two orders.

    A right verdict earns 1, a wrong one -1, and a tie or a missing verdict 0. The pair is right if
    its total is positive.
    """
    p = BothOrderVerdicts(rows)
    points = sum(np.isin(v, [A, B]) * np.where(v == p.label, 1, -1) for v in (p.first, p.second))
    return {"accuracy": rows.sample.mean(points > 0, p.twice if p.twice.any() else p.once)}


def kudge(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return accuracy on the KUDGE benchmark's pairs, each shown in its published order.

    Pairs that got no verdict are left out.
    """
    p = BothOrderVerdicts(rows)
    return {"accuracy": rows.sample.mean(p.first == p.label, p.once & (p.first != ""))}
