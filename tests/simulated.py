"""Judgments from columns, and the rates at which an analysis of many such raises its flag."""

from statistics import fmean

import numpy as np
import pyarrow as pa

from evalcluster.judgments import JUDGMENTS
from evalcluster.metrics.frame import JudgmentFrame, ScoringSpec

SEEDS = 200


def rows(scoring=None, **columns):
    """By default each row is `ok`, and an item and a group by itself. One value fills a column."""
    size = max(len(values) for values in columns.values() if isinstance(values, list | np.ndarray))
    columns = {"id": range(size), "status": "ok", "slices": [[]] * size} | columns
    columns = {"group": columns["id"], "candidate_set": columns["id"]} | columns
    arrays = []
    for field in JUDGMENTS:
        values = columns.get(field.name)
        if values is None:
            arrays.append(pa.nulls(size, field.type))
        else:
            values = [values] * size if isinstance(values, str | bool | float) else values
            arrays.append(pa.array(values, from_pandas=True).cast(field.type))
    scoring = ScoringSpec(**{"unparsed": "wrong", "seed": 0} | (scoring or {}))
    return JudgmentFrame(pa.table(arrays, schema=JUDGMENTS), scoring)


def pairs(right, groups=None, **columns):
    """In one order, with A the better. None is a failed call."""
    return rows(
        status=["error" if x is None else "ok" for x in right],
        group=range(len(right)) if groups is None else groups,
        label="A",
        verdict=["A" if x else "B" for x in right],
        swapped=False,
        **columns,
    )


def both_orders(size):
    """The columns of so many pairs, each in both orders."""
    return {"id": np.arange(size).repeat(2), "swapped": np.tile([False, True], size)}


def estimate(rows, statistic):
    return rows.sample.estimate({"": statistic})[""]


def excludes_zero(estimate):
    return not estimate.low <= 0 <= estimate.high


def check_power(flagged, effect):
    """`flagged(random, effect)` says whether an analysis of one simulated sample finds anything."""
    found, false = (
        fmean(flagged(np.random.default_rng(seed), size) for seed in range(SEEDS))
        for size in (effect, 0)
    )
    print(f"found {found:.1%}, falsely {false:.1%}")
    assert found >= 0.8
    assert false <= 0.08
