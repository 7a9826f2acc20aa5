"""This regression finds what predicts a judge's quality in another language. Judges are
resampled."""

import numpy as np

from evalcluster.metrics.stats.bootstrap import Estimate, Floats, GroupBootstrap, Statistic
from evalcluster.metrics.stats.correlation import pearson

FEWEST_JUDGES = 8


def estimates(
    target: Floats, judging: Floats, ability: Floats, *, seed: int
) -> dict[str, Estimate]:
    """Return the R squared of the judges' scores in the target language on each of two predictors.

    The predictors are the score in the source language and the ability in the target language, with
    NaN for a judge that lacks a value. If enough judges have both predictors, both fits use only
    those judges, and their difference is given too.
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
