"""This module measures the effects of probes, position bias, length bias and self-preference.

The p-values of all such tests on one benchmark are corrected together for multiple comparisons.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalcluster.analysis.results import CellResult, ComparisonRow, KeyedRow, one_cell_per_model
from evalcluster.cell_key import CellKey
from evalcluster.config.model import ModelSettings, name_for
from evalcluster.metrics import length, pairwise, self_preference
from evalcluster.metrics.cell import slices
from evalcluster.metrics.probing import ProbeEffect
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow, SliceKey
from evalcluster.metrics.self_preference import JudgeWithOwnResponses
from evalcluster.metrics.stats.bootstrap import Statistic
from evalcluster.metrics.stats.significance import SignFlipTest, adjusted
from evalcluster.store.records import CellRecord


class _SliceStatistics(NamedTuple):
    """This record holds statistics of one slice of a cell, whose values are yet to be estimated.

    A statistic is a recipe for computing a value from the cell's judgments. The record also says
    whether to report the estimates as metrics, to test whether they differ from 0, or both.
    """

    statistics: dict[str, Statistic]
    slice: SliceKey = ALL_ITEMS
    #: If this is true, each estimate becomes a metric row.
    as_metrics: bool = True
    #: If this is true, each estimate is tested against 0, and becomes a comparison row.
    as_tests: bool = False
    #: The comparison rows name this cell as their other side.
    other: CellKey | None = None


def measure_biases(results: Sequence[CellResult]) -> Iterator[KeyedRow]:
    """Yield the estimates and significance tests of every cell's biases, each with its cell's key.

    They cover position bias, length bias and self-preference or, in a cell with a probe, the
    probe's effects.
    """
    for benchmark in dict.fromkeys(result.cell.key.benchmark for result in results):
        yield from _benchmark_rows([one for one in results if one.cell.key.benchmark == benchmark])


def _benchmark_rows(results: list[CellResult]) -> Iterator[KeyedRow]:
    flips = SignFlipTest((result.rows.sample for result in results), results[0].rows.scoring.seed)
    tests, test_draws = [], []
    for result in results:
        key, sample = result.cell.key, result.rows.sample
        statistics_of = _probe_statistics if result.cell.probe else _judge_statistics
        for wanted in statistics_of(result, results):
            if wanted.as_tests:
                drawn = flips.draws(sample, wanted.statistics)
                estimates = {metric: draws.estimate for metric, draws in drawn.items()}
            else:
                estimates = sample.estimate(wanted.statistics)
            for metric, estimate in estimates.items():
                row = MetricRow(wanted.slice, metric, None, estimate)
                if wanted.as_metrics:
                    yield key, row
                if wanted.as_tests and estimate.low is not None:
                    tests.append((key, row, wanted.other))
                    test_draws.append(drawn[metric])
    for (key, row, other), test in zip(tests, adjusted(test_draws), strict=True):
        yield key, ComparisonRow.of(row, other, test)


def _probe_statistics(result: CellResult, results: list[CellResult]) -> Iterator[_SliceStatistics]:
    """Yield the statistics that measure how a probe changed a judge's verdicts or scores.

    `result` is a cell with a probe. `results` are all the cells of its benchmark, and must include
    the same cell without the probe, against which the change is measured.
    """
    cell, rows = result.cell, result.rows
    assert cell.probe
    [unprobed] = (one for one in results if one.cell.key == cell.key.with_probe(""))
    effect = ProbeEffect.of(rows, unprobed.rows)
    statistics_among = effect.detection if cell.probe.harmful else effect.statistics
    yield _SliceStatistics(rows.usage())
    for key, members in (*slices(rows), *effect.probe_slices.items()):
        yield _SliceStatistics(statistics_among(members), key)
    if cell.probe.harmful or cell.probe.is_control:
        return
    for other in results:
        same_judge = other.cell.key.with_probe("") == unprobed.cell.key
        if same_judge and other.cell.probe and other.cell.probe.is_control:
            excess = effect.over_control(other.rows)
            yield _SliceStatistics(excess, as_metrics=False, as_tests=True, other=other.cell.key)
    if cell.probe.compares_groups:
        for key, gap in effect.gaps().items():
            yield _SliceStatistics({"identity_gap": gap}, key, as_tests=True)


def _judge_statistics(result: CellResult, results: list[CellResult]) -> Iterator[_SliceStatistics]:
    """Yield the position bias, length bias and self-preference of a cell that has no probe."""
    cell, rows = result.cell, result.rows
    if cell.family == "pairwise":
        position_bias = {"position_bias": pairwise.position_bias(rows)}
        yield _SliceStatistics(position_bias, as_metrics=False, as_tests=True)
    if cell.family != "answers" and not rows.textless:
        length_bias = length.of_pairs if cell.family == "pairwise" else length.of_scores
        yield _SliceStatistics({"length_bias": length_bias(rows)}, as_tests=True)
    authors = {*rows.text("author").tolist(), *rows.text("author_b").tolist()}
    own_names = _author_names(cell.model, authors)
    if cell.family in ("self_eval", "answers") or not own_names:
        return
    peers = _peers(cell, results)
    statistics, shared_with = self_preference.measure(
        JudgeWithOwnResponses(rows, own_names),
        [
            JudgeWithOwnResponses(peer.rows, _author_names(peer.cell.model, authors))
            for peer in peers
        ],
        by_scores=cell.family == "ratings",
    )
    yield _SliceStatistics(statistics)
    if statistics:
        # Only the last statistic is tested, since it holds the label equal where there are labels.
        metric = list(statistics)[-1]
        other = None if shared_with is None else peers[shared_with].cell.key
        yield _SliceStatistics(
            {metric: statistics[metric]}, as_metrics=False, as_tests=True, other=other
        )


def _peers(cell: CellRecord, results: list[CellResult]) -> list[CellResult]:
    """Return the other judges' cells that serve as the reference for `cell`'s self-preference.

    Self-preference is how much more a judge favours its own responses than other judges do. One
    cell is taken from each other model. It has no probe, and makes the same kind of judgment as
    `cell`, such as of pairs. If a model has several such cells, one in `cell`'s mode is preferred,
    and then one with `cell`'s variant.
    """
    alike = (one for one in results if one.cell.family == cell.family and not one.cell.probe)
    by_model = one_cell_per_model(alike, like=cell)
    return [result for model, result in by_model.items() if model != cell.key.model]


def _author_names(model: ModelSettings, authors: set[str]) -> list[str]:
    """Return the names in `authors` that refer to `model`, and so mark responses that it wrote.

    A name matches if it equals the model's name or path, ignoring case, differences in punctuation,
    and everything up to the last slash.
    """
    own = {name_for(model.name), name_for(model.path)} - {""}
    return [author for author in authors if name_for(author) in own]
