"""The schemas of metrics.parquet and comparisons.parquet, and one cell's own rows of the first."""

from collections.abc import Iterator

import pyarrow as pa

from evalcluster.judgments import CELL_FIELDS
from evalcluster.metrics import attention, calibration, detection, gaps, ppi, raters
from evalcluster.metrics.families import FAMILIES
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.official import SCORERS
from evalcluster.metrics.stats.bootstrap import Estimate, Mask, Statistic

ALL = "all"

METRICS = pa.schema(
    [
        *CELL_FIELDS,
        ("slice", pa.string()),
        ("metric", pa.string()),
        ("x", pa.float64()),
        ("value", pa.float64()),
        ("low", pa.float64()),
        ("high", pa.float64()),
        ("n", pa.int64()),
    ]
)
#: The columns that tell the two sides of a comparison apart.
SIDE = ("model", "mode", "variant")
COMPARISONS = pa.schema(
    [*METRICS, *((f"other_{name}", pa.string()) for name in SIDE), ("p_adjusted", pa.float64())]
)


def cell_metrics(rows: JudgmentFrame, family: str | None) -> pa.Table:
    """Every metric, over all of its items and over each slice. With no scheme, only the shares
    of rows by status."""
    judgments, scoring = rows.judgments, rows.scoring
    if not judgments.num_rows:
        return METRICS.empty_table()
    points: list[tuple[str, float | None, dict[str, Estimate]]] = [
        (name, None, _estimates(rows.subset(members), family)) for name, members in slices(rows)
    ]
    if family:
        points += [(name, None, found) for name, found in raters.by_pair(judgments, scoring.seed)]
        across = {
            (name or ALL, x, metric): statistic
            for name, x, statistics in _across_slices(rows, family)
            for metric, statistic in statistics.items()
        }
        estimates = rows.sample.estimate(across).items()
        points += [(name, x, {metric: estimate}) for (name, x, metric), estimate in estimates]
    cell = {name: judgments[name][0].as_py() for name, _ in CELL_FIELDS}
    found = [
        cell | {"slice": name, "metric": metric, "x": x} | estimate._asdict()
        for name, x, by_metric in points
        for metric, estimate in by_metric.items()
    ]
    return pa.Table.from_pylist(found, METRICS)


def slices(rows: JudgmentFrame) -> Iterator[tuple[str, Mask]]:
    yield ALL, rows.status != ""
    for name, by_value in rows.slices.items():
        yield from ((f"{name}={value}", members) for value, members in by_value.items())
    for language, spoken in rows.slices.get("language", {}).items():
        for suffix, members in gaps.subsets_by_language(rows).items():
            if (spoken & members).any():
                yield f"language={language}{suffix}", spoken & members


def _estimates(rows: JudgmentFrame, family: str | None) -> dict[str, Estimate]:
    if family is None:
        return rows.sample.estimate(rows.status_shares())
    scoring, statistics = rows.scoring, FAMILIES[family].statistics(rows)
    if scoring.random_labels and family in ("pairwise", "pass_fail"):
        statistics |= ppi.statistics(rows)
    if scoring.official and (official := SCORERS[scoring.official])[0] == family:
        statistics |= {f"official_{name}": found for name, found in official[1](rows).items()}
    statistics |= rows.usage() | rows.status_shares()
    return rows.sample.estimate(statistics) | raters.estimates(rows)


def _across_slices(
    rows: JudgmentFrame, family: str
) -> Iterator[tuple[str | None, float | None, dict[str, Statistic]]]:
    spec = FAMILIES[family]
    yield from attention.points(rows)
    for name, statistics in gaps.gaps(rows, spec):
        yield name, None, statistics
    for size, statistics in detection.by_corruption(rows, pairs=family == "pairwise"):
        yield size, None, statistics
    for x, statistics in calibration.curve(rows, pairs=family == "pairwise"):
        yield None, x, statistics
    for x, statistics in spec.selector.curves(rows) if spec.selector else ():
        yield None, x, statistics
