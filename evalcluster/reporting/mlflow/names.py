"""This module fits names and values to MLflow's limits, and keeps different ones distinct."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from evalcluster.keys import digest
from evalcluster.metrics.cell import ALL

_LONGEST_NAME = 250
_LONGEST_VALUE = 6000


def safe_name(*parts: str) -> str:
    """Join parts with slashes, and add their hash if a character had to be replaced or cut."""
    safe = [re.sub(r"[^\w. -]|^\.", "_", part) or "_" for part in parts]
    name = "/".join(safe)
    if tuple(safe) == parts and len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 9]}-{digest(parts)[:8]}"


def safe_value(value: Any) -> str:
    """Return a value as text. A text that is too long is cut, and ends in its hash."""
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


def metric_values(metrics: pa.Table) -> Iterator[tuple[str, float]]:
    """Yield each value in a table of metrics, with its name in MLflow.

    Names look like `accuracy`, `interval/accuracy/low`, `n/accuracy`, `slice/hops/2/f1` and
    `curve/regret/4`. The name of a result across judges begins with its benchmark and mode.
    """
    for row in metrics.to_pylist():
        metric = row["metric"]
        if row["value"] is None:
            continue
        owner = () if row["model"] else (row["benchmark"], *row["mode"].split("+"))
        where = () if row["slice"] == ALL else ("slice", *_slice_parts(row["slice"]))
        if row["x"] is not None:
            yield safe_name(*owner, *where, "curve", metric, f"{row['x']:g}"), row["value"]
            continue
        yield safe_name(*owner, *where, metric), row["value"]
        if not where:
            yield safe_name(*owner, "interval", metric, "low"), row["low"]
            yield safe_name(*owner, "interval", metric, "high"), row["high"]
            yield safe_name(*owner, "n", metric), row["n"]


def _slice_parts(slice: str) -> list[str]:
    name, _, value = slice.partition("=")
    joiner = {"judges": "+", "cascade": ">", "language": ",subset="}.get(name)
    return [name, *value.split(joiner)] if joiner else [name, value]
