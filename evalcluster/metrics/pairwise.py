"""These metrics measure whether a judge chooses the better of two responses, in either order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalcluster.judgments import TIE, A, B
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats import agreement
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return the metrics of pairs, over the judgments of both orders. Groups are resampled.

    Where "tie" is not a class of label, a judge's tie is a coin toss, scored by its expectation.
    The classes are the slots as they were shown, so no figure depends on which response a file
    lists first. A verdict that comes from two scores has no order, and stands for both orders.
    """
    sample, scored, ties = rows.sample, rows.scored, rows.scoring.ties
    verdict, (labels, verdicts) = rows.text("verdict"), outcomes(rows)
    right = (labels * verdicts).sum(axis=1)
    kappa, macro_f1, majority = _agreement_by_slot(rows, labels, verdicts)
    longer = sample.mean((labels * _longer(rows)).sum(axis=1), scored)
    consistent = _consistency(rows, verdicts)

    chances = probabilities(rows)
    with_probabilities = rows.with_probabilities(chances)
    chose_a_slot = rows.parsed & ~np.isnan(rows.numbers("swapped")) & (verdict != TIE)

    return {
        "accuracy": sample.mean(right, scored),
        "accuracy_both": sample.mean(right * right[rows.other_order], _paired(rows) & scored),
        "consistency": consistent,
        "first_slot_rate": sample.mean(by_slot(rows, verdicts)[:, 0], chose_a_slot),
        "position_bias": position_bias(rows),
        "tie_rate": sample.mean(verdict == TIE, rows.parsed),
        "kappa": kappa,
        "macro_f1": macro_f1,
        "brier": agreement.brier(sample, labels, chances, with_probabilities),
        "ece": agreement.ece(sample, right, chances, with_probabilities),
        "label_mass": rows.mean_where_given("label_mass"),
        "baseline_random": sample.mean(1 / 3 if ties else 1 / 2, scored),
        "baseline_longer": longer,
        "baseline_majority": majority,
    }


def consistency(rows: JudgmentFrame) -> Statistic:
    """Return the share of pairs that get the same verdict in both orders.

    A missing verdict is scored as `outcomes` describes. Groups are resampled.
    """
    return _consistency(rows, outcomes(rows)[1])


def _consistency(rows: JudgmentFrame, verdicts: Floats) -> Statistic:
    return rows.sample.mean((verdicts * verdicts[rows.other_order]).sum(axis=1), _paired(rows))


def _longer(rows: JudgmentFrame) -> Floats:
    """Return the verdicts of a judge that always takes the longer response."""
    length_difference = rows.numbers("length_a") - rows.numbers("length_b")
    return _classes(
        np.select([length_difference > 0, length_difference < 0], [A, B], TIE), rows.scoring.ties
    )


def _paired(rows: JudgmentFrame) -> Mask:
    """Return the first-order row of each pair that counts in both orders, so that a pair is counted
    once."""
    swapped, ordered = rows.numbers("swapped") == 1, ~np.isnan(rows.numbers("swapped"))
    other = rows.other_order
    return np.asarray(~swapped & (swapped[other] | ~ordered) & rows.counted & rows.counted[other])


def _agreement_by_slot(
    rows: JudgmentFrame, labels: Floats, verdicts: Floats
) -> tuple[Statistic, ...]:
    """Return kappa, macro F1 and the majority baseline, with the slots as shown for classes."""
    sample, scored = rows.sample, rows.scored
    matrices = agreement.AgreementMatrices(
        *(by_slot(rows, x) for x in (labels, verdicts, labels * verdicts))
    )
    return (
        agreement.kappa(sample, matrices, scored),
        agreement.macro_f1(sample, matrices, scored),
        agreement.majority(sample, matrices.labels, scored),
    )


def outcomes(rows: JudgmentFrame, ties: bool | None = None) -> tuple[Floats, Floats]:
    """Return the labels and the verdicts, as matrices with columns for A, B and tie.

    A missing verdict matches no label, except that `unparsed=tie` makes it a tie. `ties` overrides
    whether a tie is a class of its own.
    """
    ties = rows.scoring.ties if ties is None else ties
    unread = TIE if rows.scoring.unparsed == "tie" else ""
    verdict = np.where(rows.parsed, rows.text("verdict"), unread)
    return _classes(rows.text("label"), ties), _classes(verdict, ties)


def probabilities(rows: JudgmentFrame) -> Floats:
    """Return the judge's probabilities for A, B and tie, with NaN in the rows that have none."""
    given = np.stack([rows.numbers(name) for name in ("p_a", "p_b", "p_tie")], axis=1)
    return np.where(
        np.isnan(given[:, :1]), np.nan, np.nan_to_num(given) @ _class_weights(rows.scoring.ties)
    )


def by_slot(rows: JudgmentFrame, matrix: Floats) -> Floats:
    """Turn a matrix's columns for the item's A and B into columns for the first and the second
    response shown."""
    turned = np.nan_to_num(rows.numbers("swapped"), nan=0.5)[:, None]
    return np.asarray(turned * matrix[:, [1, 0, 2]] + (1 - turned) * matrix)


def position_bias(rows: JudgmentFrame) -> Statistic:
    """Return a response's chance of winning when shown first, minus its chance when shown second.

    Only pairs with a verdict in both orders count. A tie is half a win, and groups are resampled.
    """
    other, chance_a = rows.other_order, _classes(rows.text("verdict"), ties=False)[:, 0]
    swapped = rows.numbers("swapped") == 1
    paired = ~swapped & swapped[other] & rows.parsed & rows.parsed[other]
    return rows.sample.mean(chance_a - chance_a[other], paired, (-1, 1))


def _classes(values: NDArray[Any], ties: bool) -> Floats:
    """Turn labels or verdicts into a matrix with columns for A, B and tie."""
    return np.asarray((values[:, None] == [A, B, TIE]) @ _class_weights(ties))


def _class_weights(ties: bool) -> Floats:
    """Return how A, B and tie spread over the classes. Unless a tie is a class, it is half A and
    half B."""
    return np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1] if ties else [0.5, 0.5, 0]], dtype=float)
