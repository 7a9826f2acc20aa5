"""The detection rate is how often a judge prefers an intact response to a copy with a flaw.

A tie counts as half a detection. Intervals come from a bootstrap over groups of related items.
"""

from collections.abc import Iterator

import numpy as np

from evalcluster.metrics import pairwise
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.rows import ALL_ITEMS, SliceKey
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic

_INTACT = "none"


def by_corruption(
    rows: JudgmentFrame, pairs: bool
) -> Iterator[tuple[SliceKey, dict[str, Statistic]]]:
    """Yield how often a judge prefers an intact response to a deliberately corrupted copy.

    The rate is given over all corrupted rows, and then for each value of the slice `corruption`,
    which names the kind of flaw. If `pairs` is true, a row holds both responses, and the intact one
    is the one that is labelled better. Otherwise each response has its own row, and a corrupted
    response's score is compared with its intact version's. That version has the same prompt and the
    same `parallel_id` (an id that an item's versions share), and there must be exactly one.
    """
    sizes = rows.slices.get("corruption", {})
    sizes = {size: members for size, members in sizes.items() if size.lower() != _INTACT}
    # A match between two candidates keeps only the slices that both candidates share.
    matches = (rows.text("candidate_b") != "").any()
    if not sizes or matches:
        return
    corrupted = np.logical_or.reduce(list(sizes.values()))
    noticed, counted = of_pairs(rows) if pairs else of_scores(rows, _intact_twins(rows, ~corrupted))
    yield ALL_ITEMS, {"detection_rate": rows.sample.mean(noticed, counted & corrupted)}
    for size, members in sizes.items():
        yield (
            SliceKey.of("corruption", size),
            {"detection_rate": rows.sample.mean(noticed, counted & members)},
        )


def _intact_twins(rows: JudgmentFrame, intact: Mask) -> JudgmentFrame:
    """Return a frame whose row i is the judgment of the uncorrupted version of row i's response.

    That version is the row in the mask `intact` that has the same candidate set and the same
    `parallel_id` (an id that an item's versions share). If there is no such row, or more than one,
    row i is all nulls.
    """
    key = ("parallel_id", "candidate_set")
    codes = rows.key(key).dictionary_encode().indices.to_numpy()
    sole = intact & (np.bincount(codes, intact)[codes] == 1) & (rows.text("parallel_id") != "")
    return rows.matched(JudgmentFrame(rows.table.filter(sole), rows.scoring), key)


def of_pairs(rows: JudgmentFrame) -> tuple[Floats, Mask]:
    """Return whether the judge chose the intact response over its flawed copy in each pair.

    The first array holds 1 for yes, 0 for no and 0.5 for a tie. The second is a mask of the rows to
    include in the detection rate.
    """
    labels, verdicts = pairwise.outcomes(rows, ties=False)
    return (labels * verdicts).sum(axis=1), rows.scored


def of_scores(flawed: JudgmentFrame, intact: JudgmentFrame) -> tuple[Floats, Mask]:
    """Return whether each intact response scored higher than its flawed copy, row by row.

    The first array holds 1 for yes, 0 for no and 0.5 for equal scores. The second is a mask of the
    rows to include in the detection rate. If either reply has no score, the setting `unparsed`
    decides whether the row gets 0, gets 0.5 or is left out.
    """
    score_drop = intact.numbers("score") - flawed.numbers("score")
    unread = 0.5 if flawed.scoring.unparsed == "tie" else 0
    return np.where(
        np.isnan(score_drop), unread, (np.sign(score_drop) + 1) / 2
    ), flawed.counted & intact.counted
