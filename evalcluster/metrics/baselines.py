"""This module measures whether a judge beats trivial rules, such as "take the longer response"."""

from collections.abc import Mapping

import numpy as np

from evalcluster.metrics.registry import baselines_of
from evalcluster.metrics.stats.bootstrap import Floats, Statistic


def gain_over_best_baseline(statistics: Mapping[str, Statistic], headline: str) -> Statistic | None:
    """Return the headline metric minus its best baseline, or None if the metric has no baselines.

    `statistics` holds both the metric and its baselines, by name. The best baseline is chosen again
    in each bootstrap resample. If it is negative, as a correlation can be, 0 is used instead.
    """
    specs = baselines_of(headline)
    if not specs:
        return None
    baselines = [statistics[spec.name] for spec in specs if spec.name in statistics]

    def best(weights: Floats) -> Floats:
        values = [baseline.compute(weights) for baseline in baselines]
        return np.asarray(np.fmax.reduce(values, initial=0))

    return statistics[headline].minus(Statistic(best, statistics[headline].rows))
