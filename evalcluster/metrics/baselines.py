"""Is a judge better than what costs nothing?"""

from collections.abc import Mapping

import numpy as np

from evalcluster.metrics.stats.bootstrap import Floats, Statistic

#: By the headline metric that they are baselines of, with the words for each.
_OF_ACCURACY = {
    "baseline_random": "guessing",
    "baseline_longer": "always taking the longer response",
    "baseline_majority": "always giving the most common label",
}
BASELINES = {
    "accuracy": _OF_ACCURACY,
    "evaluation_accuracy": _OF_ACCURACY,
    "pearson": {"baseline_length_pearson": "scoring by length"},
}


def gain_over_best_baseline(statistics: Mapping[str, Statistic], headline: str) -> Statistic | None:
    """Over the best of them, which is chosen afresh in each resample, and is never below 0."""
    if headline not in BASELINES:
        return None
    free = [statistics[name] for name in BASELINES[headline] if name in statistics]

    def best(weights: Floats) -> Floats:
        return np.asarray(
            np.fmax.reduce([baseline.compute(weights) for baseline in free], initial=0)
        )

    return statistics[headline].minus(Statistic(best, statistics[headline].rows))
