"""The detection rate is how often a judge prefers an intact response to a copy with a flaw.

A tie counts as a half, and groups are resampled.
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
    """Yield the detection rate over all corrupted rows, and then for each kind of corruption.

    The slice `corruption` names the kind. In a pair, the intact response is the response that is
    labelled better. A single response is compared with its one intact twin: an uncorrupted response
    to the same prompt, with the same `parallel_id`.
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
    """Return each row's intact twin, or a blank row unless there is exactly one such twin."""
    key = ("parallel_id", "candidate_set")
    codes = rows.key(key).dictionary_encode().indices.to_numpy()
    sole = intact & (np.bincount(codes, intact)[codes] == 1) & (rows.text("parallel_id") != "")
    return rows.matched(JudgmentFrame(rows.table.filter(sole), rows.scoring), key)


def of_pairs(rows: JudgmentFrame) -> tuple[Floats, Mask]:
    """Return whether the judge chose the intact response in each pair, and the rows that count."""
    labels, verdicts = pairwise.outcomes(rows, ties=False)
    return (labels * verdicts).sum(axis=1), rows.scored


def of_scores(flawed: JudgmentFrame, intact: JudgmentFrame) -> tuple[Floats, Mask]:
    """Return whether each intact response outscored its flawed copy, and the rows that count.

    A missing score follows the `unparsed` setting.
    """
    score_drop = intact.numbers("score") - flawed.numbers("score")
    unread = 0.5 if flawed.scoring.unparsed == "tie" else 0
    return np.where(
        np.isnan(score_drop), unread, (np.sign(score_drop) + 1) / 2
    ), flawed.counted & intact.counted
