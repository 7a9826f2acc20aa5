"""An item subset is the part of a benchmark's items that one cell judges, if that is not all."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from evalcluster.disk_list import ListView
from evalcluster.items import Item, candidate_set_key
from evalcluster.keys import digest
from evalcluster.store.records import RaceRecord


@dataclass(frozen=True, eq=False)
class ItemSubset:
    """An item subset holds some of the items that `limit` has selected, in their order.

    It changes no prompt: a judge's task and its few-shot examples come from all the items.
    """

    items: Sequence[Item]
    #: This hash tells the subset from any other of the same benchmark's items.
    hash: str
    #: These are the benchmark's other items.
    rest: Sequence[Item]

    @classmethod
    def of(cls, items: Sequence[Item], keep: Callable[[Item], bool]) -> "ItemSubset":
        kept: list[int] = []
        rest: list[int] = []
        for position, item in enumerate(items):
            (kept if keep(item) else rest).append(position)
        return cls(ListView(items, kept), digest(kept), ListView(items, rest))

    @cached_property
    def split_sets(self) -> frozenset[str]:
        """Return the keys of the candidate sets that have members both in the subset and not."""
        own = frozenset(map(candidate_set_key, self.items))
        return own.intersection(map(candidate_set_key, self.rest))

    @cached_property
    def least_chance_of_rest(self) -> float | None:
        """Return the lowest chance of a label, other than 0, among the items that are left out."""
        return min(filter(None, (item.draw_chance for item in self.rest)), default=None)

    def rest_by_author(self, random_labels: bool) -> dict[str, tuple[int, int]]:
        """Count each author's responses that are left out, and those that no label stands for."""
        return {
            author: (chances.total(), chances[False] + (0 if random_labels else chances[None]))
            for author, chances in self._could_be_drawn.items()
        }

    @cached_property
    def _could_be_drawn(self) -> dict[str, Counter[bool | None]]:
        counts: dict[str, Counter[bool | None]] = defaultdict(Counter)
        for item in self.rest:
            for author in filter(None, item.authors):
                counts[author][None if item.draw_chance is None else item.draw_chance > 0] += 1
        return counts


class RaceStop(NamedTuple):
    """A race stop holds the items that a cell has seen in a race, and why it saw no more."""

    subset: ItemSubset
    #: There is no record while the cell is still racing.
    record: RaceRecord | None = None
