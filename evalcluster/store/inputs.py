"""All that a sweep reads from outside, which the store keeps so that it can be replayed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evalcluster.items import Item
from evalcluster.keys import digest

Items = Mapping[str, tuple[Item, ...]]

_HASHED_AT_ONCE = 1024


@dataclass(frozen=True, kw_only=True)
class SweepInputs:
    #: By benchmark.
    items: Items
    examples: Items
    #: The templates and rubrics, by file.
    texts: Mapping[str, str]
    #: By model: its format's templates, as their authors published them.
    wordings: Mapping[str, Mapping[str, str]]
    #: The benchmarks that `data_dir` has no files for, each with what was looked for.
    missing: Mapping[str, str] = field(default_factory=dict)
    #: What models are trained on. It is not kept, since each model's folder says what it saw.
    training: tuple[Item, ...] = ()

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {name: hash_of(items) for name, items in self.items.items()}


def hash_of(items: Sequence[Item]) -> str:
    starts = range(0, len(items), _HASHED_AT_ONCE)
    return digest([digest(items[start : start + _HASHED_AT_ONCE]) for start in starts])
