"""This module chooses the items that a sweep judges, and the items that it shows as examples."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from statistics import median

from evalcluster.disk_list import ListView, filtered, sorted_by
from evalcluster.items import Item, candidate_set_key, group_with_parallels, may_leak_label
from evalcluster.judgments import TIE
from evalcluster.keys import digest

#: This many extra few-shot examples are chosen, because an item skips an example from its own group
#: and an example that is a copy of itself.
SPARE_EXAMPLES = 2


def select(items: Sequence[Item], limit: int | None, seed: int) -> Sequence[Item]:
    """Return a random sample of `limit` items, or all the items if there is no limit.

    The items are shuffled in an order that depends only on the seed and their ids. A candidate set
    is never split, nor are the versions of one item (such as its translations), so the sample may
    have a few more than `limit`.
    """
    shuffled = sorted_by(items, lambda item: digest(seed, item.id))
    selected: list[int] = []
    for members in group_with_parallels(shuffled, candidate_set_key):
        if limit and len(selected) >= limit:
            break
        selected += members
    return ListView(shuffled, selected)


def select_examples(items: Sequence[Item], shots: int, seed: int) -> tuple[Item, ...]:
    """Return `shots` few-shot examples and a few spares, with at most one from any group.

    One example is taken for each label in turn (such as A, B, A, B), so that the labels are
    balanced. A spare stands in when an example is so closely related to the item being judged that
    it could give away that item's label. `items` is the whole benchmark, so the examples do not
    depend on how many items a run samples. Among the items with each label, only the shorter half
    is eligible, because a long example lengthens every prompt.
    """
    shuffled = sorted_by(items, lambda item: digest("examples", seed, item.id))
    by_label: dict[object, list[int]] = {}
    for position, item in enumerate(shuffled):
        if item.label not in (None, TIE):
            by_label.setdefault(item.label, []).append(position)
    eligible = [_shorter_half(ListView(shuffled, alike)) for alike in by_label.values()]
    chosen: list[Item] = []
    for item in filter(None, chain.from_iterable(zip_longest(*eligible))):
        if len(chosen) == shots + SPARE_EXAMPLES:
            break
        if not any(may_leak_label(item, other) for other in chosen):
            chosen.append(item)
    return tuple(chosen)


def _shorter_half(items: Sequence[Item]) -> Sequence[Item]:
    middle = median(map(_length, items))
    return filtered(items, lambda item: _length(item) <= middle)


def _length(item: Item) -> int:
    return sum(map(len, (item.prompt, item.context, *item.responses)))
