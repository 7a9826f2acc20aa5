import pytest

from evalcluster.metrics.cell import cell_metrics, metrics_table
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow, SliceKey
from evalcluster.metrics.stats.bootstrap import Estimate
from tests import simulated


@pytest.mark.parametrize(
    ("key", "text"),
    [
        (ALL_ITEMS, "all"),
        (SliceKey.of("topic", ""), "topic="),
        (SliceKey.of("language", "ko", subset="Easy"), "language=ko,subset=Easy"),
        (SliceKey.raters("r1", "r2"), "raters=r1+r2"),
        (SliceKey.judges("a", "b"), "judges=a+b"),
        (SliceKey.cascade("a", "b"), "cascade=a>b"),
    ],
)
def test_a_row_is_written_with_its_cell_and_the_text_of_its_slice(key, text):
    cell = {"model": "m", "benchmark": "b", "mode": "pairwise", "variant": ""}
    table = metrics_table([MetricRow(key, "regret", 2, Estimate(0.5, 0.25, 0.75, 8))], cell)
    figures = {"x": 2, "value": 0.5, "low": 0.25, "high": 0.75, "n": 8, "criterion": None}
    assert table.to_pylist() == [cell | {"slice": text, "metric": "regret"} | figures]


def test_a_slice_value_that_holds_separators_stays_whole():
    rows = simulated.pairs([1, 0], slices=[["language=c++,subset=x"], ["language=go"]])
    found = cell_metrics(rows, "pairwise")
    assert {row.slice: row.estimate.value for row in found if row.metric == "accuracy"} == {
        ALL_ITEMS: 0.5,
        SliceKey.of("language", "c++,subset=x"): 1,
        SliceKey.of("language", "go"): 0,
    }
