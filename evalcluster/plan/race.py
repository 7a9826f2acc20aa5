"""This module says which cells race under `stop_early`, and which items each round has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalcluster.config.settings import RACE_MARGIN
from evalcluster.items import CandidatePair, Item, ItemKind
from evalcluster.keys import digest
from evalcluster.metrics.stats.sequential import round_ends
from evalcluster.plan.cell import Cell
from evalcluster.plan.subsets import ItemSubset
from evalcluster.plan.sweep import Sweep
from evalcluster.plan.unlabelled import was_labelled


class RacedItem(NamedTuple):
    """A raced item is a labelled item, with its group's place in the order of the race."""

    place: int
    id: str
    #: The item stands for this many, if the labels were drawn with unequal chances.
    weight: float
    label: str | float | None


@dataclass(frozen=True, eq=False)
class RacePlan:
    """A race plan holds the judges that race on one benchmark, and the order of its groups."""

    judges: Sequence[Cell]
    items: Sequence[Item]
    seed: int

    @property
    def benchmark(self) -> str:
        return self.judges[0].key.benchmark

    @cached_property
    def places(self) -> dict[str, int]:
        """Return the place of each group that has a label, in an order that the seed fixes."""
        groups = {item.group for item in self.items if was_labelled(item)}
        ordered = sorted(groups, key=lambda group: digest("race", self.seed, group))
        return {group: place for place, group in enumerate(ordered)}

    @cached_property
    def order(self) -> list[RacedItem]:
        return sorted(
            RacedItem(self.places[item.group], item.id, 1 / (item.draw_chance or 1), item.label)
            for item in self.items
            if was_labelled(item)
        )

    @cached_property
    def ends(self) -> list[int]:
        """Return how many groups have been seen at the end of each round."""
        return round_ends(len(self.places))

    @cached_property
    def survivors_finish(self) -> bool:
        """Return whether the run needs every label: for unlabelled rows, systems or raters."""
        authors = {author for item in self.items for author in item.authors if author}
        has_raters = any(len(item.raters) > 1 for item in self.items)
        return len(self.order) < len(self.items) or len(authors) > 1 or has_raters

    def has_every_slice(self, subset: ItemSubset) -> bool:
        seen = {pair for item in subset.items for pair in item.slices.items()}
        return all(seen.issuperset(item.slices.items()) for item in subset.rest)

    def round_of(self, group: str) -> int:
        return int(np.searchsorted(self.ends, self.places[group], side="right"))

    def items_until(self, round: int) -> ItemSubset:
        """Return the items of the rounds up to and with this one, counted from 0."""
        end = self.ends[min(round, len(self.ends) - 1)]
        return ItemSubset.of(self.items, lambda x: was_labelled(x) and self.places[x.group] < end)


def race_plans(sweep: Sweep) -> list[RacePlan]:
    """Return the race of each benchmark and criterion that can have one."""
    if not sweep.config.stop_early:
        return []
    return [plan for plan in _possible_races(sweep) if not _obstacle(plan)]


def on_races(sweep: Sweep) -> Iterator[str]:
    """Yield a warning wherever `stop_early` or `margin` does not have the expected effect."""
    if not sweep.config.stop_early:
        if sweep.config.margin != RACE_MARGIN:
            yield "margin has no effect: it is for stop_early=true."
        return
    if sweep.config.reference_judge:
        yield (
            f"{sweep.config.reference_judge} races like any other judge. A judge that stops early "
            "is left out of the cascades and the domain gaps that reference_judge is for."
        )
    for plan in _possible_races(sweep):
        if reason := _obstacle(plan):
            yield f"stop_early has no effect on {plan.benchmark}: {reason}."
        elif not any(cell.makes_calls for cell in plan.judges):
            yield (
                f"The judges of {plan.benchmark} are all recorded, so stop_early saves nothing. It "
                "only shows how a race would go, and leaves out the rows that it would skip."
            )


def _possible_races(sweep: Sweep) -> Iterator[RacePlan]:
    """Yield each benchmark's judges, except those of pairs that were made from its responses."""
    by_benchmark: dict[str, list[Cell]] = defaultdict(list)
    for cell in (cell for cell in sweep.cells if not cell.probe):
        by_benchmark[cell.key.benchmark].append(cell)
    for name, cells in by_benchmark.items():
        own = [cell for cell in cells if not isinstance(sweep.items(cell)[0], CandidatePair)]
        yield RacePlan(own or cells[:1], sweep.inputs.items[name], sweep.config.seed)


def _obstacle(plan: RacePlan) -> str | None:
    if plan.judges[0].kind is ItemKind.QUESTIONS:
        return "its items are questions, whose answers have no labels yet"
    if len(plan.judges) < 2:
        return "a race needs two judges of its items as they are labelled"
    if len(plan.ends) < 2:
        return f"its {len(plan.places):,} labelled groups of items all fit in the first round"
    return None
