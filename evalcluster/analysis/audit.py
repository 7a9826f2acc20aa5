"""This module audits a benchmark's items and labels for duplicates, imbalance and bias.

It calls no model, so a faulty benchmark can be caught before money is spent on judging it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import repeat
from typing import NamedTuple

import numpy as np

from evalcluster.analysis.results import EstimateWithInterval
from evalcluster.disk_list import ListView, filtered
from evalcluster.items import Item, ItemKind, candidate_sets, kind_of
from evalcluster.judgments import PASS, A, B
from evalcluster.keys import digest
from evalcluster.metrics.stats.bootstrap import GroupBootstrap
from evalcluster.metrics.stats.correlation import spearman
from evalcluster.metrics.stats.weights import DrawWeights

_LEAST_SHORTCUT_STRENGTH = 0.1


class LabelShortcut(Enum):
    """A label shortcut is a surface feature, position or length, that may predict the labels.

    If one does, a judge can score well on the benchmark without assessing the responses' quality.
    """

    FIRST_WINS = auto()
    LONGER_WINS = auto()
    LENGTH_CORRELATION = auto()


class LabelShortcutEstimate(NamedTuple):
    """A label shortcut estimate says how well position or length alone predicts the labels.

    For pairs, it is the share of pairs in which the label prefers the first response (or the longer
    one), with ties left out. For single responses, it is the Spearman correlation between a
    response's length and its label.
    """

    shortcut: LabelShortcut
    estimate: EstimateWithInterval
    #: This is true if the estimate is surely not at chance, and far enough from it to matter.
    flagged: bool


class DuplicateItemCounts(NamedTuple):
    """Duplicate item counts describe the items whose texts occur more than once in a benchmark.

    They also count the pairs whose two responses are identical.
    """

    #: Each list has the ids of the items that share their texts.
    ids: list[list[str]]
    #: This many of those lists have items whose labels differ.
    conflicting: int
    #: This many pairs have the same response on both sides.
    identical_pairs: int


@dataclass(frozen=True, kw_only=True)
class LabelAudit:
    """A label audit describes a benchmark's data, without reference to any judge.

    It holds the benchmark's size, its duplicate items, how often each label occurs, and how well a
    response's position or length alone predicts the label.
    """

    kind: ItemKind
    items: int
    groups: int
    smallest_candidate_set: int
    largest_candidate_set: int
    #: The duplicates are None if the data has no texts to compare.
    duplicates: DuplicateItemCounts | None
    #: This counts the items without a gold answer, which matters only for questions.
    unanswerable: int
    #: If the labels were drawn with unequal chances, each counts for the items that it stands for.
    label_counts: Mapping[str | float, float]
    is_weighted: bool
    #: This many items have no label because their raters' votes have no majority.
    without_majority: int
    unlabelled: int
    shortcuts: list[LabelShortcutEstimate]


def audit_labels(items: Sequence[Item], seed: int) -> LabelAudit:
    """Return a benchmark's size, duplicates, label counts, and label bias by position or length.

    `seed` seeds the bootstrap that gives the estimates of bias their intervals.
    """
    kind, set_sizes = kind_of(items), list(map(len, candidate_sets(items)))
    labelled = filtered(items, lambda item: item.label is not None)
    without_majority = sum(item.label is None and bool(item.raters) for item in items)
    has_shortcuts = labelled and kind is not ItemKind.QUESTIONS
    draw = _draw_weights(items)
    counts: dict[str | float, float] = defaultdict(float)
    for item, weight in zip(labelled, draw.values if draw else repeat(1), strict=False):
        assert item.label is not None
        counts[item.label] += float(weight)
    return LabelAudit(
        kind=kind,
        items=len(items),
        groups=len({item.group for item in items}),
        smallest_candidate_set=min(set_sizes),
        largest_candidate_set=max(set_sizes),
        duplicates=None if items[0].textless else _duplicates(items),
        unanswerable=sum(not item.references for item in items),
        label_counts=dict(counts),
        is_weighted=draw is not None,
        without_majority=without_majority,
        unlabelled=len(items) - len(labelled) - without_majority,
        shortcuts=list(_shortcuts(labelled, kind, seed, draw)) if has_shortcuts else [],
    )


def _draw_weights(items: Sequence[Item]) -> DrawWeights | None:
    """Return the weights of the labelled items, if those were drawn with unequal chances."""
    if items[0].draw_chance is None:
        return None
    chances, labels = np.array([(i.draw_chance, i.label is not None) for i in items], dtype=float).T
    draw = DrawWeights.of(chances, labels == 1)
    return draw and draw.subset(labels == 1)


def _duplicates(items: Sequence[Item]) -> DuplicateItemCounts:
    """Return the sets of items that have the same texts, and count those whose labels disagree.

    Two pairs with the same responses in opposite orders are duplicates of each other. The result
    also has a separate count of the pairs in which response A is identical to response B.
    """
    copies, identical_pairs = defaultdict(list), 0
    for position, item in enumerate(items):
        texts = digest(item.context, item.prompt, item.rubric, *sorted(item.responses))
        copies[texts].append(position)
        identical_pairs += len(item.responses) == 2 and item.responses[0] == item.responses[1]
    repeated = [ListView(items, found) for found in copies.values() if len(found) > 1]
    return DuplicateItemCounts(
        ids=[[item.id for item in found] for found in repeated],
        conflicting=sum(len(set(map(_right_answer, found)) - {None}) > 1 for found in repeated),
        identical_pairs=identical_pairs,
    )


def _right_answer(item: Item) -> object:
    """Return what an item's label says, in a form that does not depend on a pair's order."""
    if not item.responses:
        return item.references
    return item.responses[item.label == B] if item.label in (A, B) else item.label


def _shortcuts(
    items: Sequence[Item], kind: ItemKind, seed: int, draw: DrawWeights | None
) -> Iterator[LabelShortcutEstimate]:
    """Yield estimates of how well a response's position or length alone predicts the labels.

    Every item must have a label. Position applies only to pairs. `seed` seeds the bootstrap that
    gives the estimates their intervals.
    """
    sample = GroupBootstrap([item.group for item in items], seed, draw)
    labels = [item.label for item in items]
    lengths = np.array([list(map(len, item.responses)) for item in items], dtype=float)
    if kind is ItemKind.PAIRS:
        first_wins, extra_length = np.array(labels) == A, lengths[:, 0] - lengths[:, 1]
        decided = first_wins | (np.array(labels) == B)
        longer_wins = (extra_length > 0) == first_wins
        chance = 0.5
        statistics = {
            LabelShortcut.FIRST_WINS: sample.mean(first_wins, decided),
            LabelShortcut.LONGER_WINS: sample.mean(longer_wins, decided & (extra_length != 0)),
        }
    else:
        values = np.array([x == PASS if isinstance(x, str) else x for x in labels], dtype=float)
        correlation = spearman(sample, lengths[:, 0], values, ~np.isnan(values))
        chance = 0
        statistics = {LabelShortcut.LENGTH_CORRELATION: correlation}
    if items[0].textless:
        statistics = {k: v for k, v in statistics.items() if k is LabelShortcut.FIRST_WINS}
    for shortcut, found in sample.estimate(statistics).items():
        if estimate := EstimateWithInterval.of(found):
            strong = abs(estimate.value - chance) >= _LEAST_SHORTCUT_STRENGTH
            sure = not estimate.low <= chance <= estimate.high
            yield LabelShortcutEstimate(shortcut, estimate, strong and sure)
