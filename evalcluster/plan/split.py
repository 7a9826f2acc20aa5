"""This module splits a benchmark's groups three ways: to learn from, select on and test on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from evalcluster.items import Item
from evalcluster.judgments import TIE
from evalcluster.keys import digest

_LEARN_SHARE, _SELECT_SHARE = 0.3, 0.3


@dataclass(frozen=True, kw_only=True)
class GroupSplit:
    """A group split holds the labelled items of each use. No group has two uses."""

    learn: list[Item]
    select: list[Item]
    test: list[Item]
    #: These are all the items of the test groups, whether or not they have a label.
    test_with_unlabelled: list[Item]
    #: This many labelled items have no use, since a test item has the same texts.
    copies: int

    def group_hashes(self, criterion: str) -> dict[str, tuple[str, ...]]:
        """Return a hash of each labelled group, by its use. Each criterion has its own hashes."""
        uses = {"learn": self.learn, "select": self.select, "test": self.test}
        return {
            use: tuple(sorted({digest(criterion, item.group)[:16] for item in items}))
            for use, items in uses.items()
        }


def use_of(group: str, seed: int) -> str:
    """Return "learn", "select" or "test". No other group bears on it, so new ones move none."""
    place = int(digest("improve", seed, group)[:8], 16) / 16**8
    if place < _LEARN_SHARE:
        return "learn"
    return "select" if place < _LEARN_SHARE + _SELECT_SHARE else "test"


def split_groups(items: Iterable[Item], seed: int, tie_is_class: bool) -> GroupSplit:
    """Split the items by their groups. A tie counts as a label only if `tie_is_class`."""
    found: dict[str, list[Item]] = {"learn": [], "select": [], "test": []}
    for item in items:
        found[use_of(item.group, seed)].append(item)
    labelled = {
        use: [i for i in own if i.label is not None and (tie_is_class or i.label != TIE)]
        for use, own in found.items()
    }
    tested = {_texts(item) for item in found["test"] if not item.textless}
    learn, select = (
        [item for item in labelled[use] if _texts(item) not in tested]
        for use in ("learn", "select")
    )
    return GroupSplit(
        learn=learn,
        select=select,
        test=labelled["test"],
        test_with_unlabelled=found["test"],
        copies=len(labelled["learn"]) + len(labelled["select"]) - len(learn) - len(select),
    )


def effective_groups(items: Sequence[Item]) -> float:
    """Return how many equally weighted groups these labelled items are worth, by Kish's formula."""
    weights = [1 / (item.draw_chance or 1) for item in items]
    _, codes = np.unique([item.group for item in items], return_inverse=True)
    by_group = np.bincount(codes, weights) / np.bincount(codes)
    return float(by_group.sum() ** 2 / (by_group**2).sum())


def _texts(item: Item) -> str:
    """Return a hash of an item's texts, which neither spacing nor letter case changes."""
    texts = ["".join(x.casefold().split()) for x in (item.prompt, item.context, *item.responses)]
    return digest(texts[:2], sorted(texts[2:]))
