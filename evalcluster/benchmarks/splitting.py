"""This module keeps the groups that a model is trained on apart from those it is evaluated on."""

from collections.abc import Collection, Iterable, Sequence

from evalcluster.disk_list import filtered
from evalcluster.items import Item
from evalcluster.keys import digest


def group_hashes(benchmark: str, items: Iterable[Item]) -> set[str]:
    """Return hashes of the items' groups and texts, to detect overlap of training and test data.

    Each item gives three hashes. One is of its group's name together with `benchmark`, so it can
    match only within that benchmark. The other two are of text, ignoring case and whitespace, so
    they can also match in other benchmarks. One of those covers the item's context (or its prompt,
    if it has no context). The other covers the prompt and the context concatenated, because one
    benchmark may store as a single prompt what another splits into a prompt and a context.
    """
    found = set()
    for item in items:
        texts = (item.context or item.prompt, item.prompt + item.context)
        found |= {digest("".join(text.casefold().split()))[:16] for text in texts}
        found.add(digest(benchmark, item.group)[:16])
    return found


def exclude_groups(benchmark: str, items: Sequence[Item], marks: Collection[str]) -> Sequence[Item]:
    """Return the items without the groups that overlap other data, such as a training set.

    `marks` is the result of `group_hashes` for that other data. If any hash of an item is in
    `marks`, the item's whole group is dropped.
    """
    seen = {
        item.group for item in items if any(m in marks for m in group_hashes(benchmark, [item]))
    }
    return filtered(items, lambda item: item.group not in seen)


def split_by_group(
    items: Sequence[Item], held_out: float, seed: int
) -> tuple[Sequence[Item], Sequence[Item]]:
    """Split the items into a training set and a held-out set, and return them in that order.

    No group is divided. `held_out` is the fraction of the groups to hold out, chosen by `seed`.
    """
    groups = sorted({item.group for item in items}, key=lambda g: digest("held out", seed, g))
    held = set(groups[: max(round(held_out * len(groups)), held_out > 0)])
    return (
        filtered(items, lambda item: item.group not in held),
        filtered(items, lambda item: item.group in held),
    )
