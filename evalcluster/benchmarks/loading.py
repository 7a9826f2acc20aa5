"""This module loads all of a benchmark's items and validates them, before any are sampled."""

import dataclasses
import math
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evalcluster.benchmarks.base import Benchmark, DataWarning
from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.config.typed import build
from evalcluster.disk_list import DiskList, ListView
from evalcluster.errors import UsageError, blame_plugins, describe
from evalcluster.items import Item, candidate_set_key, group_with_parallels
from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.keys import digest

#: One prompt may have this many responses. Best-of-N seldom uses more than a few hundred.
MOST_CANDIDATES = 1024


class LoadedBenchmark(NamedTuple):
    """A loaded benchmark holds the checked items, and the warnings raised while reading them."""

    items: Sequence[Item]
    #: These settings of the benchmark's config were inferred from its data.
    settings: dict[str, Any]
    notes: list[str]


def load_items(name: str, benchmark: Benchmark, data_dir: str | None) -> LoadedBenchmark:
    """Load and check all of a benchmark's items. Any error names the benchmark."""
    root = Path(data_dir).expanduser() if data_dir else None
    try:
        with blame_plugins(benchmark), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            given = benchmark.load(root / name if root else None)
            items = _with_joined_groups(map(validate_item, given))
            settings = benchmark.inferred_settings(items)
            _check_items(items, dataclasses.replace(benchmark, **settings))
    except (UsageError, OSError) as error:
        raise UsageError(f"Benchmark {name}: {describe(error)}") from error
    notes = [f"{name}: {found.message}" for found in caught if found.category is DataWarning]
    return LoadedBenchmark(items, settings, notes)


def validate_item(item: object) -> Item:
    """Return a copy of an item after checking the types of its fields.

    An item with no `group` gets a hash of its passage, or else of its prompt, as its group. If
    the data has neither, the item is a group of its own.
    """
    if not isinstance(item, Item):
        raise UsageError(f"load() must give Items, and gave a {type(item).__name__}.")
    copy = build(Item, vars(item), f"item '{item.id}'")
    if copy.group:
        return copy
    shared = copy.context or copy.prompt or (copy.id if copy.textless else "")
    return dataclasses.replace(copy, group=digest(shared)[:16])


def _with_joined_groups(given: Iterable[Item]) -> Sequence[Item]:
    """Return the items with all versions of an item, such as its translations, in one group.

    Versions share a `parallel_id`. They are not independent, so their whole groups are merged.
    """
    items, positions = DiskList[Item](), []
    for position, item in enumerate(given):
        items.append(item)
        if item.parallel_id:
            positions.append(position)
    joined: dict[str, str] = {}
    parallel = ListView(items, positions)
    for members in group_with_parallels(parallel, lambda item: item.group):
        if len(groups := {parallel[position].group for position in members}) > 1:
            joined |= dict.fromkeys(groups, min(groups))
    if not joined:
        return items
    return DiskList(dataclasses.replace(i, group=joined.get(i.group, i.group)) for i in items)


def _check_items(items: Sequence[Item], benchmark: Benchmark) -> None:
    """Raise a UsageError if an item is invalid, or if the items do not fit together."""
    if not items:
        raise UsageError("the benchmark has no items.")
    ids, set_sizes, response_counts, label_types = Counter[str](), Counter[str](), set(), set()
    for item in items:
        _check_item(item, benchmark)
        ids[item.id] += 1
        set_sizes[candidate_set_key(item)] += 1
        response_counts.add(len(item.responses))
        label_types.add(type(item.label))
    [(name, uses)] = ids.most_common(1)
    if uses > 1:
        raise UsageError(f"the id '{name}' is used twice.")
    if len(response_counts) > 1:
        raise UsageError("the benchmark mixes items with different numbers of responses.")
    if label_types >= {str, float}:
        raise UsageError("the benchmark mixes ratings with passes and fails.")
    [(largest, size)] = set_sizes.most_common(1)
    if size > MOST_CANDIDATES:
        first = next(item for item in items if candidate_set_key(item) == largest)
        raise UsageError(
            f"{size:,} responses share the prompt of item '{first.id}', and the limit "
            f"is {MOST_CANDIDATES:,}. If they are unrelated, give each a group: columns.group=id."
        )


def _check_item(item: Item, benchmark: Benchmark) -> None:
    _check_label(item, benchmark)
    golds = [gold.strip() for gold in reference_texts(item)]
    try:
        texts = [
            item.id,
            item.group,
            *item.slices.values(),
            item.prompt,
            item.context,
            item.rubric,
            *item.responses,
            *golds,
        ]
        "".join([*texts, *(output.text for output in item.recorded.values())]).encode()
    except UnicodeEncodeError:
        raise UsageError(f"item {item.id!a} has half of a Unicode surrogate pair.") from None
    # A benchmark with its own scorer has its own rule for missing or blank references.
    by_default = not item.responses and type(benchmark).score is Benchmark.score
    if by_default and not (all(golds) and (golds or benchmark.unanswerable)):
        raise UsageError(
            f"item '{item.id}' has a missing or blank reference. If it is unanswerable, "
            "give it none, and set `unanswerable = True` on the class."
        )


def _check_label(item: Item, benchmark: Benchmark) -> None:
    count = len(item.responses)
    if count > 2:
        raise UsageError(f"item '{item.id}' has {count} responses. Make an item of each.")
    labels = [(), (PASS, FAIL), (A, B, TIE) if benchmark.ties else (A, B)][count]
    rated = count == 1 and isinstance(item.label, float) and math.isfinite(item.label)
    if item.label not in (*labels, None) and not rated:
        choices = [*labels, "a number"] if count == 1 else labels
        allowed = ", ".join(choices) or "None, as a question"
        raise UsageError(f"item '{item.id}' has the label {item.label!r}, not one of {allowed}.")
