"""This module turns a judge's scores into passes and fails, with a fixed or a fitted threshold.

Without a fixed one, thresholds are cross-fitted: each row's is fitted on other folds of the data,
so its own label cannot inflate the accuracy. Every threshold is on the judge's own scale.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.calls import Status
from evalcluster.judges.threshold import verdict_at
from evalcluster.judgments import FAIL, PASS, TIE
from evalcluster.keys import digest
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Floats, Mask
from evalcluster.metrics.stats.weights import DrawWeights

_FOLDS = 5
_ROUNDING = 1e-6


def fitted_threshold(judgments: JudgmentFrame) -> float:
    """Return the threshold that is most accurate on all labelled rows, on the judge's own scale.

    It is infinite if one verdict for every row is most accurate, and NaN if no row has both a score
    and a label. The frame, such as a cell result's `rows`, says which way the scores point.
    """
    given = judgments.parsed & (judgments.text("label") != "")
    if not given.any():
        return np.nan
    sign = 1 if judgments.scoring.higher_is_better else -1
    scores = judgments.own_numbers("score")[given]
    passes, weights = judgments.text("label") == PASS, judgments.sample.weights_of(given)
    return sign * _most_accurate(sign * scores, passes[given], weights[given])


def with_fixed_threshold(judgments: pa.Table, threshold: float, higher_is_better: bool) -> pa.Table:
    """Return the judgments with the verdicts that a deployed judge would give at this threshold."""
    given = pc.if_else(pc.equal(judgments["status"], Status.OK.value), judgments["score"], None)
    verdicts = [
        None if score is None else verdict_at(score, threshold, higher_is_better)
        for score in given.to_pylist()
    ]
    return _with_columns(judgments, pa.array(verdicts, pa.string()), np.full(len(given), threshold))


def thresholds(judgments: pa.Table, seed: int, higher_is_better: bool) -> dict[str, float]:
    """Return a map from the name of each group of related items to its pass threshold.

    So that no label helps to fit its own threshold, the groups are split into five folds, and each
    fold gets the threshold that is most accurate on the other four. If the scores in those four are
    all equal, that score is used.

    The folds are stratified by label. Otherwise a fold with many passes would leave few in the
    other folds, and its threshold would be too strict.
    """
    sign = 1 if higher_is_better else -1
    score = sign * np.asarray(judgments["score"].to_numpy(), dtype=float)
    label = np.array(judgments["label"].fill_null("").to_pylist(), dtype=str)
    given = (np.array(judgments["status"].to_pylist()) == Status.OK) & (label != "")
    names, group_of = np.unique(judgments["group"].to_pylist(), return_inverse=True)
    excess_passes = np.bincount(group_of, (label == PASS) * 1 - (label == FAIL))
    order = np.lexsort(
        (np.array([digest("folds", seed, str(name)) for name in names]), excess_passes)
    )
    folds = np.argsort(order) % _FOLDS

    draw = DrawWeights.of(np.asarray(judgments["draw_chance"].to_numpy(), dtype=float), label != "")
    weights = draw.values if draw else np.ones(len(label))

    found: dict[str, float] = {}
    for fold in range(_FOLDS):
        if (others := given & (folds[group_of] != fold)).any():
            scores, passes = score[others], label[others] == PASS
            best = _most_accurate(scores, passes, weights[others]) if np.ptp(scores) else scores[0]
            found |= dict.fromkeys(names[folds == fold].tolist(), sign * best)
    return found


def with_verdicts(
    judgments: pa.Table, by_group: Mapping[str, float], higher_is_better: bool
) -> pa.Table:
    """Return the judgments with each score turned into a verdict, and the threshold recorded.

    `by_group` maps the name of each group of related items to its fitted threshold. The verdict is
    pass for a score on the better side of it, fail on the worse side, and tie for one equal to it.
    """
    threshold = np.array([by_group.get(group, np.nan) for group in judgments["group"].to_pylist()])
    given = np.array(judgments["status"].to_pylist()) == Status.OK
    score = np.where(given, np.asarray(judgments["score"].to_numpy(), dtype=float), np.nan)
    sides = [score > threshold, score < threshold, score == threshold]
    verdict = np.select(sides, [PASS, FAIL, TIE] if higher_is_better else [FAIL, PASS, TIE], "")
    return _with_columns(judgments, pa.array(verdict, pa.string(), mask=verdict == ""), threshold)


def _with_columns(judgments: pa.Table, verdict: pa.Array, threshold: Floats) -> pa.Table:
    columns = {"verdict": verdict, "threshold": pa.array(threshold, mask=np.isnan(threshold))}
    for name, values in columns.items():
        judgments = judgments.set_column(judgments.column_names.index(name), name, values)
    return judgments


def _most_accurate(scores: Floats, passes: Mask, weights: Floats) -> float:
    """Return the threshold on `scores` that best separates the rows in `passes` from the others.

    The threshold is midway between two neighbouring scores, or is infinite if it is most accurate
    to pass every row or to fail every row. If several thresholds are equally accurate, the middle
    one is returned.
    """
    values, codes = np.unique(scores, return_inverse=True)
    cuts = np.concatenate([[-np.inf], (values[:-1] + values[1:]) / 2, [np.inf]])
    gains = np.concatenate([[0], np.bincount(codes, np.where(passes, -weights, weights)).cumsum()])
    best = cuts[gains >= gains.max() - _ROUNDING]
    return float(best[len(best) // 2])
