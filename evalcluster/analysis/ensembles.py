"""This module measures how a benchmark's judges agree, and how well they work in combination.

The judges that are measured together are called a panel. They are combined as ensembles, which vote
or average, and as cascades, in which one judge passes the items that it is least sure of to a
stronger judge.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from evalcluster.analysis.results import (
    CellResult,
    JudgePanelKey,
    comparable_cells,
    one_cell_per_model,
)
from evalcluster.metrics.panel import JudgePanel
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow, SliceKey
from evalcluster.metrics.stats.bootstrap import Floats, Statistic

# A panel has only the items that all its members have, so a member with few verdicts is left out.
_LEAST_COVERAGE = 0.5


def measure_panels(
    results: Sequence[CellResult], reference: str | None
) -> Iterator[tuple[JudgePanelKey, MetricRow]]:
    """Yield metrics of each benchmark's judges taken together: agreement, ensembles and cascades.

    The judges that are measured together form a panel, and each metric row is yielded with a key
    that identifies its panel. Each model takes part through the first of its cells that has no
    probe and has a coverage of at least 50%.

    In a cascade, one judge passes the items that it is least sure of to a stronger judge.
    `reference` names that stronger model, which by default is the most accurate one.
    """
    for (_, family), cells in comparable_cells(results).items():
        covered = (result for result in cells if _coverage(result) >= _LEAST_COVERAGE)
        members = one_cell_per_model(covered)
        if len(members) < 2 or family in ("self_eval", "answers"):
            continue
        panel = JudgePanel([result.rows for result in members.values()], family)
        if not panel.rows.any():  # The members share no rows if each judged its own answers.
            continue
        names, key = list(members), JudgePanelKey.of(members.values())
        rows = list(_agreement(panel, names))
        for metric, estimate in panel.sample.estimate(panel.ensembles()).items():
            rows.append(MetricRow(ALL_ITEMS, metric, None, estimate))
        if family != "ratings":
            rows += _cascades(panel, names, reference)
        yield from ((key, row) for row in rows)


def _coverage(result: CellResult) -> float:
    return result.rows.sample.share(result.rows.parsed, np.ones_like(result.rows.parsed))


def _agreement(panel: JudgePanel, names: list[str]) -> Iterator[MetricRow]:
    """Yield how well each two of the panel's judges agree, and then the mean over all those pairs.

    Agreement is measured by several metrics, and each gets its own mean. A pair of judges for which
    a metric is undefined is left out of that metric's mean. `names` are the judges' model names.
    """
    sample = panel.sample
    defined: dict[str, tuple[Statistic, list[Floats]]] = {}
    for a, b in combinations(range(len(names)), 2):
        statistics = panel.between(a, b)
        for metric, draws in sample.draws(statistics).items():
            estimate = sample.summarise(statistics[metric], draws)
            yield MetricRow(SliceKey.judges(names[a], names[b]), metric, None, estimate)
            if estimate.value is not None:
                defined.setdefault(metric, (statistics[metric], []))[1].append(draws)
    for metric, (statistic, draws_by_pair) in defined.items():
        mean = np.ma.masked_invalid(draws_by_pair).mean(axis=0).filled(np.nan)
        yield MetricRow(ALL_ITEMS, metric, None, sample.summarise(statistic, mean))


def _cascades(panel: JudgePanel, names: list[str], reference: str | None) -> Iterator[MetricRow]:
    """Yield the metrics of cascades, in which one judge defers to a stronger one when unsure.

    `names` are the model names of the panel's judges. The stronger judge is `reference` if that is
    among them, and otherwise the most accurate judge. Each other judge is paired with it in one
    cascade, which is measured at several values of the share of items that are deferred.
    """
    accuracies = panel.sample.estimate({name: panel.accuracy(n) for n, name in enumerate(names)})
    if all(estimate.value is None for estimate in accuracies.values()):
        return
    most_accurate = max(names, key=lambda name: accuracies[name].value or 0)
    strong = reference if reference in names else most_accurate
    for cheap in names:
        if cheap == strong:
            continue
        key = SliceKey.cascade(cheap, strong)
        for share, statistics in panel.cascade(names.index(cheap), names.index(strong)):
            for metric, estimate in panel.sample.estimate(statistics).items():
                yield MetricRow(key, metric, share, estimate)
