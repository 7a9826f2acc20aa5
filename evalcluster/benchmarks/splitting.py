"""This module keeps the groups that a model is trained on apart from those it is evaluated on."""

from collections.abc import Collection, Iterable, Sequence

from evalcluster.items import Item
from evalcluster.keys import digest


def group_hashes(benchmark: str, items: Iterable[Item]) -> set[str]:
    """Return hashes that recognise the items' groups again, in this benchmark or in any other.

    Texts are hashed without case or whitespace, and the prompt is also hashed joined to its
    context, because one benchmark may join an instruction and an input that another keeps apart.
    """
    found = set()
    for item in items:
        texts = (item.context or item.prompt, item.prompt + item.context)
        found |= {digest("".join(text.casefold().split()))[:16] for text in texts}
        found.add(digest(benchmark, item.group)[:16])
    return found


def exclude_groups(
    benchmark: str, items: Sequence[Item], marks: Collection[str]
) -> tuple[Item, ...]:
    """Return the items, except every group that has one of the given group hashes."""
    seen = {
        item.group for item in items if any(m in marks for m in group_hashes(benchmark, [item]))
    }
    return tuple(item for item in items if item.group not in seen)


def split_by_group(
    items: Sequence[Item], held_out: float, seed: int
) -> tuple[tuple[Item, ...], tuple[Item, ...]]:
    """Return the items to train on, and the items of the held-out share of the groups."""
    groups = sorted({item.group for item in items}, key=lambda g: digest("held out", seed, g))
    held = set(groups[: max(round(held_out * len(groups)), held_out > 0)])
    return (
        tuple(item for item in items if item.group not in held),
        tuple(item for item in items if item.group in held),
    )
