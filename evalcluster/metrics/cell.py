"""This module computes the metrics that need only one cell, and declares two output tables.

METRICS is the schema of metrics.parquet, and COMPARISONS is that of comparisons.parquet.
"""

from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa

from evalcluster.judgments import CELL_FIELDS, CRITERION_FIELD
from evalcluster.metrics import alt_test, attention, calibration, detection, gaps, ppi, raters
from evalcluster.metrics.families import FAMILIES
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.official import SCORERS
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow, SliceKey
from evalcluster.metrics.stats.bootstrap import Estimate, Mask, Statistic

_ESTIMATE_FIELDS = [
    *CELL_FIELDS,
    ("slice", pa.string()),
    ("metric", pa.string()),
    ("x", pa.float64()),
    ("value", pa.float64()),
    ("low", pa.float64()),
    ("high", pa.float64()),
    ("n", pa.int64()),
]
METRICS = pa.schema([*_ESTIMATE_FIELDS, CRITERION_FIELD])
#: These columns tell the two sides of a comparison apart.
SIDE = ("model", "mode", "variant")
COMPARISONS = pa.schema(
    [
        *_ESTIMATE_FIELDS,
        *((f"other_{name}", pa.string()) for name in SIDE),
        *((f"{name}_adjusted", pa.float64()) for name in ("p", "low", "high")),
        CRITERION_FIELD,
    ]
)


def cell_metrics(rows: JudgmentFrame, family: str | None) -> list[MetricRow]:
    """Return every metric of one cell, over all of its items and over each slice.

    `family` names the set of metrics that suits the cell, such as "pairwise" or "ratings". If it is
    None, the only metrics are the shares of rows with each status.
    """
    if not rows.judgments.num_rows:
        return []
    found = [
        MetricRow(key, metric, None, estimate)
        for key, members in slices(rows)
        for metric, estimate in _estimates(rows.subset(members), family).items()
        if rows.scoring.whole or key != ALL_ITEMS or not metric.startswith("official_")
    ]
    if family is None:
        return found
    for key, estimates in raters.by_pair(rows):
        found += [MetricRow(key, metric, None, estimate) for metric, estimate in estimates.items()]
    for metric, estimate in alt_test.estimates(rows, family).items():
        found.append(MetricRow(ALL_ITEMS, metric, None, estimate))
    statistics = {
        (key, metric, x): statistic
        for key, x, by_metric in _curves_and_contrasts(rows, family)
        for metric, statistic in by_metric.items()
    }
    for (key, metric, x), estimate in rows.sample.estimate(statistics).items():
        found.append(MetricRow(key, metric, x, estimate))
    return found


def metrics_table(rows: Iterable[MetricRow], cell_columns: Mapping[str, str | None]) -> pa.Table:
    """Return one cell's metric estimates as a table with the schema of metrics.parquet.

    `cell_columns` holds the cell's model, benchmark, mode and variant, which every row repeats.
    """
    records = [
        {**cell_columns, "slice": str(key), "metric": metric, "x": x, **estimate._asdict()}
        for key, metric, x, estimate in rows
    ]
    return pa.Table.from_pylist(records, METRICS)


def slices(rows: JudgmentFrame) -> Iterator[tuple[SliceKey, Mask]]:
    """Yield the key and the row mask of each slice for which metrics are reported.

    First comes the whole cell, and then every slice that any item is in, such as `subset=Natural`.
    Last comes each combination of a language and a subset, if the cell has several of each and at
    most 64 combinations.
    """
    yield ALL_ITEMS, rows.status != ""
    for name, by_value in rows.slices.items():
        yield from ((SliceKey.of(name, value), members) for value, members in by_value.items())
    for language, in_language in rows.slices.get("language", {}).items():
        for subset, in_subset in gaps.subsets_within_languages(rows).items():
            if (members := in_language & in_subset).any():
                yield SliceKey.of("language", language, subset), members


def _estimates(rows: JudgmentFrame, family: str | None) -> dict[str, Estimate]:
    """Return the metrics that are computed alike for a whole cell and for any slice of it."""
    if family is None:
        return rows.sample.estimate(rows.status_shares())
    scoring, statistics = rows.scoring, FAMILIES[family].statistics(rows)
    if family in ("pairwise", "pass_fail") and ppi.applies(rows):
        statistics |= ppi.statistics(rows)
    if scoring.official and not rows.is_weighted:
        scored_family, scorer = SCORERS[scoring.official]
        if scored_family == family:
            statistics |= {f"official_{name}": found for name, found in scorer(rows).items()}
    statistics |= rows.usage() | rows.status_shares()
    return rows.sample.estimate(statistics) | raters.estimates(rows)


def _curves_and_contrasts(
    rows: JudgmentFrame, family: str
) -> Iterator[tuple[SliceKey, float | None, dict[str, Statistic]]]:
    """Yield the metrics that are computed once for a cell, and not again for each slice.

    They include curves and the gaps between slices. Each result is (slice key, x, metrics by name),
    where x is a position on a curve, such as the N of best-of-N, or None for a single figure.
    """
    yield from attention.points(rows)
    for key, statistics in gaps.gaps(rows, FAMILIES[family]):
        yield key, None, statistics
    for key, statistics in detection.by_corruption(rows, pairs=family == "pairwise"):
        yield key, None, statistics
    for x, statistics in calibration.curve(rows, pairs=family == "pairwise"):
        yield ALL_ITEMS, x, statistics
    if selector := FAMILIES[family].selector_for(rows):
        for x, statistics in selector.curves(rows):
            yield ALL_ITEMS, x, statistics
