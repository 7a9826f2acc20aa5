"""What a benchmark's judges do together: agreement, ensembles and cascades."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from evalcluster.analysis.results import (
    CellResult,
    MetricRow,
    across,
    comparable_cells,
    metric_row,
    one_cell_per_model,
)
from evalcluster.metrics.panel import JudgePanel
from evalcluster.metrics.stats.bootstrap import Floats, Statistic

# A panel has only the items that all its members have, so one with few would spoil it.
_LEAST_COVERAGE = 0.5


def findings(outcomes: Sequence[CellResult], reference: str | None) -> Iterator[MetricRow]:
    for (_, scheme), cells in comparable_cells(outcomes).items():
        members = one_cell_per_model(o for o in cells if o.rows.parsed.mean() >= _LEAST_COVERAGE)
        if len(members) < 2 or scheme in ("self_eval", "answers"):
            continue
        panel, names = JudgePanel([o.rows for o in members.values()], scheme), list(members)
        if not panel.rows.any():  # Each has judged answers of its own.
            continue
        about = across(members.values())
        yield from _agreement(panel, names, about)
        for metric, estimate in panel.sample.estimate(panel.ensembles()).items():
            yield metric_row(about, metric, estimate)
        if scheme != "ratings":
            yield from _cascades(panel, members, reference, about)


def _agreement(panel: JudgePanel, names: list[str], about: MetricRow) -> Iterator[MetricRow]:
    """For each two judges, and the mean over those pairs for which it is defined."""
    sample, every = panel.sample, dict[str, tuple[Statistic, list[Floats]]]()
    for a, b in combinations(range(len(names)), 2):
        statistics = panel.between(a, b)
        for metric, draws in sample.draws(statistics).items():
            estimate = sample.summarise(statistics[metric], draws)
            yield metric_row(about, metric, estimate, f"judges={names[a]}+{names[b]}")
            if estimate.value is not None:
                every.setdefault(metric, (statistics[metric], []))[1].append(draws)
    for metric, (statistic, parts) in every.items():
        mean = np.ma.masked_invalid(parts).mean(axis=0).filled(np.nan)
        yield metric_row(about, metric, sample.summarise(statistic, mean))


def _cascades(
    panel: JudgePanel, members: dict[str, CellResult], reference: str | None, about: MetricRow
) -> Iterator[MetricRow]:
    """From each judge to the reference judge, or else to the most accurate."""
    names = list(members)
    accuracies = panel.sample.estimate({name: panel.accuracy(n) for n, name in enumerate(names)})
    if all(estimate.value is None for estimate in accuracies.values()):
        return
    best = max(names, key=lambda name: accuracies[name].value or 0)
    strong = reference if reference in members else best
    for cheap in (name for name in names if name != strong):
        for share, statistics in panel.cascade(names.index(cheap), names.index(strong)):
            for metric, estimate in panel.sample.estimate(statistics).items():
                yield metric_row(about, metric, estimate, f"cascade={cheap}>{strong}", share)
