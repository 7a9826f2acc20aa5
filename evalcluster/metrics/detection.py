"""Does a judge notice a planted flaw? A tie is a half. Resampled by group."""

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
    """Over all the rows that have the slice `corruption`, and then for each of its values.

    In a pair, the intact response is the one that is labelled better. A single response has one
    intact twin: a response to its prompt, with its `parallel_id` and no corruption.
    """
    sizes = rows.slices.get("corruption", {})
    sizes = {size: members for size, members in sizes.items() if size.lower() != _INTACT}
    matches = (rows.text("candidate_b") != "").any()  # They keep only the slices that both share.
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
    key = ("parallel_id", "candidate_set")
    codes = rows.key(key).dictionary_encode().indices.to_numpy()
    sole = intact & (np.bincount(codes, intact)[codes] == 1) & (rows.text("parallel_id") != "")
    return rows.matched(JudgmentFrame(rows.table.filter(sole), rows.scoring), key)


def of_pairs(rows: JudgmentFrame) -> tuple[Floats, Mask]:
    """Whether each row's flaw was noticed, and the rows that count."""
    labels, verdicts = pairwise.outcomes(rows, ties=False)
    return (labels * verdicts).sum(axis=1), rows.scored


def of_scores(flawed: JudgmentFrame, intact: JudgmentFrame) -> tuple[Floats, Mask]:
    """A missing score follows the `unparsed` setting."""
    score_drop = intact.numbers("score") - flawed.numbers("score")
    unread = 0.5 if flawed.scoring.unparsed == "tie" else 0
    return np.where(
        np.isnan(score_drop), unread, (np.sign(score_drop) + 1) / 2
    ), flawed.counted & intact.counted
