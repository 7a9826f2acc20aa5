"""This module defines the data that a sweep loads before it runs: items and prompt texts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evalcluster.items import Item
from evalcluster.keys import digest

ItemsByBenchmark = Mapping[str, Sequence[Item]]

_HASHED_AT_ONCE = 1024


@dataclass(frozen=True, kw_only=True)
class SweepInputs:
    """Sweep inputs hold the items and prompt texts that a sweep read from files or the network.

    The prompt texts are the user's templates and rubrics. They also include, for a judge whose
    authors published the prompts to use with it, the wording of those prompts.
    """

    #: These are the items that are judged, which `limit` has selected.
    items: ItemsByBenchmark
    #: These are the labelled items that few-shot prompts draw on. A cell that has examples of
    #: its own is listed too, by its name.
    examples: ItemsByBenchmark
    #: The texts of templates and rubrics are listed by their files' names.
    texts: Mapping[str, str]
    #: Each model's wordings are its format's prompts, as their authors published them.
    wordings: Mapping[str, Mapping[str, str]]
    #: Each benchmark that could not be loaded is listed with the reason.
    missing: Mapping[str, str] = field(default_factory=dict)
    #: These are all of each benchmark's items, from which its task is settled. They are not stored,
    #: because the task itself is.
    all_items: ItemsByBenchmark = field(default_factory=dict)
    #: Models are trained on these items. They are not stored, as a model's folder has their hashes.
    training: Sequence[Item] = ()

    @cached_property
    def hashes(self) -> dict[str, str]:
        """Return, for each benchmark, a hash of the items that the sweep judges."""
        return {name: hash_of(items) for name, items in self.items.items()}


def hash_of(items: Sequence[Item]) -> str:
    starts = range(0, len(items), _HASHED_AT_ONCE)
    return digest([digest(items[start : start + _HASHED_AT_ONCE]) for start in starts])
