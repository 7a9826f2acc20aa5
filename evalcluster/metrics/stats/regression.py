"""This module tests what predicts a judge's quality in a language other than the source language.

Each judge is one data point of a regression, so the intervals come from a bootstrap over judges.
"""

import numpy as np

from evalcluster.metrics.stats.bootstrap import Estimate, Floats, GroupBootstrap, Statistic
from evalcluster.metrics.stats.correlation import pearson

FEWEST_JUDGES = 8


def estimates(
    target: Floats, judging: Floats, ability: Floats, *, seed: int
) -> dict[str, Estimate]:
    """Return how well each of two predictors explains judges' quality in a target language.

    Each array has a value for each judge, or NaN if it is unknown. `target` is the headline metric
    in the target language. The predictors are `judging`, that metric in the source language
    (usually English), and `ability`, the model's score on a proficiency test in the target
    language.

    Each predictor that is known for at least eight judges gets the R squared of a linear fit. If at
    least eight have both, both fits use only those judges, and the difference in R squared is given
    too.
    """
    sample = GroupBootstrap(np.arange(len(target)), seed)
    predictors = {"r2_source_judging": judging, "r2_ability": ability}
    has = {name: ~np.isnan(target + x) for name, x in predictors.items()}
    both = np.logical_and.reduce(list(has.values()))
    if both.sum() >= FEWEST_JUDGES:
        has = dict.fromkeys(has, np.asarray(both))
    found = {
        name: _squared(pearson(sample, x, target, has[name]))
        for name, x in predictors.items()
        if has[name].sum() >= FEWEST_JUDGES
    }
    if both.sum() >= FEWEST_JUDGES:
        found["r2_difference"] = found["r2_source_judging"].minus(found["r2_ability"])
    return sample.estimate(found)


def _squared(correlation: Statistic) -> Statistic:
    return Statistic(lambda weights: correlation.compute(weights) ** 2, correlation.rows)
