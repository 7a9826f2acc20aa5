"""A sweep's inputs are everything that it reads from files and the network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evalcluster.items import Item
from evalcluster.keys import digest

ItemsByBenchmark = Mapping[str, tuple[Item, ...]]

_HASHED_AT_ONCE = 1024


@dataclass(frozen=True, kw_only=True)
class SweepInputs:
    """Sweep inputs hold the items, templates, rubrics and wordings that a sweep has read."""

    #: These are the items that are judged, which `limit` has selected.
    items: ItemsByBenchmark
    #: These are the labelled items that few-shot prompts draw on.
    examples: ItemsByBenchmark
    #: The texts of templates and rubrics are listed by their files' names.
    texts: Mapping[str, str]
    #: Each model's wordings are its format's prompts, as their authors published them.
    wordings: Mapping[str, Mapping[str, str]]
    #: Each benchmark that has no files in `data_dir` is listed with what was looked for.
    missing: Mapping[str, str] = field(default_factory=dict)
    #: A benchmark's task is settled on all its items. They are not stored, as the task is.
    all_items: ItemsByBenchmark = field(default_factory=dict)
    #: Models are trained on these items. They are not stored, as a model's folder has their hashes.
    training: tuple[Item, ...] = ()

    @cached_property
    def hashes(self) -> dict[str, str]:
        """Return the hash of each benchmark's selected items."""
        return {name: hash_of(items) for name, items in self.items.items()}


def hash_of(items: Sequence[Item]) -> str:
    starts = range(0, len(items), _HASHED_AT_ONCE)
    return digest([digest(items[start : start + _HASHED_AT_ONCE]) for start in starts])
