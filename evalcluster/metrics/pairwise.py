"""These metrics measure whether a judge chooses the better of two responses, in either order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalcluster.judgments import TIE, A, B
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats import agreement
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic


def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
    """Return a judge's metrics on pairs of responses, pooling the two orders of each pair.

    If the cell is scored with "tie" as a third possible label, a verdict of "tie" is right only on
    pairs with that label. Otherwise it counts as half A and half B, so it is half right.

    Kappa, macro F1 and the baseline of always giving the most common label use the classes "shown
    first" and "shown second" in place of A and B, so no figure depends on which response a data
    file lists first. A judge that scores each response separately sees no order, so its one verdict
    is used for both orders.

    Intervals come from a bootstrap over groups of related items.
    """
    sample, scored, ties = rows.sample, rows.scored, rows.scoring.ties
    verdict, (labels, verdicts) = rows.text("verdict"), outcomes(rows)
    right = (labels * verdicts).sum(axis=1)
    kappa, macro_f1, majority = _agreement_by_slot(rows, labels, verdicts)
    longer = _longer(rows)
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
        "baseline_longer": sample.mean((labels * longer).sum(axis=1), scored),
        "baseline_shorter": sample.mean((labels * longer[:, [1, 0, 2]]).sum(axis=1), scored),
        "baseline_majority": majority,
    }


def consistency(rows: JudgmentFrame) -> Statistic:
    """Return the share of pairs that get the same verdict in both orders.

    By the setting `unparsed`, a missing verdict makes its pair inconsistent, counts as a tie, or
    leaves its pair out. Intervals come from a bootstrap over groups of related items.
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
    """Return a mask that selects one row for each pair whose two orders both count in the metrics.

    A pair that was judged in both orders has two rows. Only the unswapped row is selected, so that
    a mean over the mask counts each pair once. If the judge scores each response separately, a
    pair's only row stands for both orders.
    """
    swapped, ordered = rows.numbers("swapped") == 1, ~np.isnan(rows.numbers("swapped"))
    other = rows.other_order
    return np.asarray(~swapped & (swapped[other] | ~ordered) & rows.counted & rows.counted[other])


def _agreement_by_slot(
    rows: JudgmentFrame, labels: Floats, verdicts: Floats
) -> tuple[Statistic, ...]:
    """Return Cohen's kappa, macro F1 and the accuracy of always giving the most common label.

    The classes are "the response shown first", "the response shown second" and "tie", in place of
    the item's own A and B.
    """
    sample, scored = rows.sample, rows.scored
    matrices = agreement.LabelVerdictMatrices(
        *(by_slot(rows, x) for x in (labels, verdicts, labels * verdicts))
    )
    return (
        agreement.kappa(sample, matrices, scored),
        agreement.macro_f1(sample, matrices, scored),
        agreement.majority(sample, matrices.labels, scored),
    )


def outcomes(rows: JudgmentFrame, ties: bool | None = None) -> tuple[Floats, Floats]:
    """Return the labels and the verdicts, as one-hot matrices with columns for A, B and tie.

    If `ties` is false, a tie is encoded as 0.5 for A and 0.5 for B, and the third column is unused.
    `ties` defaults to `rows.scoring.ties`, which says whether the cell is scored with "tie" as a
    possible label. A missing verdict is a row of zeros, which matches no label, unless the setting
    `unparsed=tie` makes it a tie.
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
    """Turn a matrix with the columns (A, B, tie) into one with (shown first, shown second, tie).

    The first two columns are exchanged in the rows where B was shown first, and averaged in the
    rows where the judge saw each response separately.
    """
    turned = np.nan_to_num(rows.numbers("swapped"), nan=0.5)[:, None]
    return np.asarray(turned * matrix[:, [1, 0, 2]] + (1 - turned) * matrix)


def position_bias(rows: JudgmentFrame) -> Statistic:
    """Return a response's chance of winning when shown first, minus its chance when shown second.

    Only pairs with a verdict in both orders count, and a tie is half a win. Intervals come from a
    bootstrap over groups of related items.
    """
    other, chance_a = rows.other_order, _classes(rows.text("verdict"), ties=False)[:, 0]
    swapped = rows.numbers("swapped") == 1
    paired = ~swapped & swapped[other] & rows.parsed & rows.parsed[other]
    return rows.sample.mean(chance_a - chance_a[other], paired, (-1, 1))


def _classes(values: NDArray[Any], ties: bool) -> Floats:
    """Turn labels or verdicts into a one-hot matrix with columns for A, B and tie.

    If `ties` is false, a tie is encoded as 0.5 for A and 0.5 for B instead.
    """
    return np.asarray((values[:, None] == [A, B, TIE]) @ _class_weights(ties))


def _class_weights(ties: bool) -> Floats:
    """Return a 3-by-3 matrix whose rows encode A, B and tie as weights on those three classes.

    If `ties` is true, it is the identity. Otherwise a tie is encoded as half A and half B.
    """
    return np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1] if ties else [0.5, 0.5, 0]], dtype=float)
