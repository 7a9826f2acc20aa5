"""Probes, position, length and self-preference. One benchmark's tests are corrected together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalcluster.analysis.results import (
    CellResult,
    MetricRow,
    against,
    metric_row,
    one_cell_per_model,
)
from evalcluster.config.model import Model, name_for
from evalcluster.metrics import length, pairwise, self_preference
from evalcluster.metrics.cell import ALL, slices
from evalcluster.metrics.probing import ProbeEffect
from evalcluster.metrics.stats.bootstrap import Statistic
from evalcluster.metrics.stats.significance import SignFlipTest, adjusted
from evalcluster.store.records import CellRecord


class _Measure(NamedTuple):
    statistics: dict[str, Statistic]
    slice: str = ALL
    #: Whether they are rows of the metrics, and whether they are tested against 0.
    listed: bool = True
    tested: bool = False
    other: CellRecord | None = None


def findings(outcomes: Sequence[CellResult]) -> Iterator[MetricRow]:
    for benchmark in dict.fromkeys(outcome.cell.key.benchmark for outcome in outcomes):
        yield from _of_benchmark([o for o in outcomes if o.cell.key.benchmark == benchmark])


def _of_benchmark(outcomes: list[CellResult]) -> Iterator[MetricRow]:
    flips = SignFlipTest(
        (outcome.rows.sample for outcome in outcomes), outcomes[0].rows.scoring.seed
    )
    tests = []
    for outcome in outcomes:
        about, sample = outcome.cell.key.columns, outcome.rows.sample
        for measure in (_of_probe if outcome.cell.probe else _of_judge)(outcome, outcomes):
            if measure.tested:
                drawn = flips.draws(sample, measure.statistics)
                estimates = {metric: draws.estimate for metric, draws in drawn.items()}
            else:
                estimates = sample.estimate(measure.statistics)
            for metric, estimate in estimates.items():
                row = metric_row(about, metric, estimate, measure.slice)
                if measure.listed:
                    yield row
                if measure.tested and estimate.low is not None:
                    tests.append((row, measure.other, drawn[metric]))
    for (row, other, _), p in zip(tests, adjusted([draws for *_, draws in tests]), strict=True):
        yield row | against(other, p)


def _of_probe(outcome: CellResult, every: list[CellResult]) -> Iterator[_Measure]:
    cell, rows = outcome.cell, outcome.rows
    assert cell.probe
    [untouched] = (o for o in every if o.cell.key == cell.key.with_probe(""))
    effect = ProbeEffect.of(rows, untouched.rows)
    measured = effect.detection if cell.probe.harmful else effect.statistics
    yield _Measure(rows.usage())
    for name, members in (*slices(rows), *effect.probe_slices.items()):
        yield _Measure(measured(members), str(name))
    if cell.probe.harmful or cell.probe.is_control:
        return
    for other in every:
        same_judge = other.cell.key.with_probe("") == untouched.cell.key
        if same_judge and other.cell.probe and other.cell.probe.is_control:
            statistics = effect.over_control(other.rows)
            yield _Measure(statistics, listed=False, tested=True, other=other.cell)
    for arm, gap in effect.gaps().items() if cell.probe.compares_groups else ():
        yield _Measure({"identity_gap": gap}, str(arm), tested=True)


def _of_judge(outcome: CellResult, every: list[CellResult]) -> Iterator[_Measure]:
    cell, rows = outcome.cell, outcome.rows
    if cell.family == "pairwise":
        yield _Measure({"position_bias": pairwise.position_bias(rows)}, listed=False, tested=True)
    if cell.family != "answers":
        measure = length.of_pairs if cell.family == "pairwise" else length.of_scores
        yield _Measure({"length_bias": measure(rows)}, tested=True)
    authors = {*rows.text("author").tolist(), *rows.text("author_b").tolist()}
    if cell.family in ("self_eval", "answers") or not (own := _names(cell.model, authors)):
        return
    alike = (o for o in every if o.cell.family == cell.family and not o.cell.probe)
    peers = [
        o for name, o in one_cell_per_model(alike, like=cell).items() if name != cell.key.model
    ]
    statistics, shared = self_preference.measure(
        self_preference.AuthoringJudge(rows, own),
        [self_preference.AuthoringJudge(o.rows, _names(o.cell.model, authors)) for o in peers],
        by_scores=cell.family == "ratings",
    )
    yield _Measure(statistics)
    other = None if shared is None else peers[shared].cell
    yield _Measure(dict(list(statistics.items())[-1:]), listed=False, tested=True, other=other)


def _names(model: Model, authors: set[str]) -> list[str]:
    """Those of the authors that are this model, by its name or by its id."""
    own = {name_for(model.name), name_for(model.path)} - {""}
    return [author for author in authors if name_for(author) in own]
