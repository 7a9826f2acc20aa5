"""This module makes names and values fit MLflow's limits on length and on characters.

A text that has to be changed gets a hash of the original, so that different texts stay different.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evalcluster.analysis.results import EstimateWithInterval, JudgePanelKey
from evalcluster.keys import digest
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow, SliceKey

_LONGEST_NAME = 250
_LONGEST_VALUE = 6000
_JUDGE_SEPARATORS = {"judges": "+", "cascade": ">"}


def safe_name(*parts: str) -> str:
    """Join the parts with slashes, into a name that MLflow accepts for a metric, param or tag.

    Forbidden characters become "_", and a name that is too long is cut. A name that was changed
    ends in a hash of the original parts, so that different names stay different.
    """
    safe = [re.sub(r"[^\w. -]|^\.", "_", part) or "_" for part in parts]
    name = "/".join(safe)
    if tuple(safe) == parts and len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 9]}-{digest(parts)[:8]}"


def safe_value(value: Any) -> str:
    """Return a value as text that is short enough for an MLflow param or tag.

    Anything but a string becomes JSON. A text that is too long is cut, and ends in a hash of the
    whole text, so that different values stay different.
    """
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    if len(text) > _LONGEST_VALUE:
        return f"{text[: _LONGEST_VALUE - 11]}...{digest(text)[:8]}"
    return text


def flat_values(settings: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Flatten nested settings into dotted names, with each value as text."""
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= flat_values(value, f"{prefix}{key}.")
        else:
            flat[safe_name(f"{prefix}{key}")] = safe_value(value)
    return flat


def metric_values(
    rows: Iterable[MetricRow], prefix: tuple[str, ...] = ()
) -> Iterator[tuple[str, float]]:
    """Yield (MLflow metric name, value) for each row whose metric has a value.

    A metric over all items is named like `accuracy`, and also gives `interval/accuracy/low`,
    `interval/accuracy/high` and the sample size `n/accuracy`. F1 on the slice hops=2 is
    `slice/hops/2/f1`, and the point of the regret curve at x=4 is `curve/regret/4`. The parts of
    `prefix` go in front of every name.
    """
    for row in rows:
        metric, estimate = row.metric, EstimateWithInterval.of(row.estimate)
        if estimate is None:
            continue
        where = () if row.slice == ALL_ITEMS else ("slice", *_slice_parts(row.slice))
        if row.x is not None:
            yield safe_name(*prefix, *where, "curve", metric, f"{row.x:g}"), estimate.value
            continue
        yield safe_name(*prefix, *where, metric), estimate.value
        if not where:
            yield safe_name(*prefix, "interval", metric, "low"), estimate.low
            yield safe_name(*prefix, "interval", metric, "high"), estimate.high
            yield safe_name(*prefix, "n", metric), estimate.n


def panel_metric_values(
    rows: Iterable[tuple[JudgePanelKey, MetricRow]],
) -> Iterator[tuple[str, float]]:
    """Yield (MLflow metric name, value) for metrics of several judges, such as their agreement.

    Each name starts with the benchmark, followed by the modes in which those judges were run.
    """
    for panel, row in rows:
        yield from metric_values([row], prefix=(panel.benchmark, *panel.modes))


def _slice_parts(key: SliceKey) -> list[str]:
    """Return the path segments for a slice in an MLflow metric name, such as ["language", "ko"]."""
    if separator := _JUDGE_SEPARATORS.get(key.name):
        # A separator within a judge's own name also starts a part, as in names already logged.
        return [key.name, *(part for judge in key.values for part in judge.split(separator))]
    if key.subset is None:
        return [key.name, key.value]
    return [key.name, key.value, key.subset]
