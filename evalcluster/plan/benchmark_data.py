"""This module works out from a benchmark's data what its judges are to be asked.

That includes the scale on which they rate, and whether they may answer with a tie.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.table import Table
from evalcluster.config.settings import RatingScaleSettings
from evalcluster.errors import UsageError
from evalcluster.items import Item, ItemKind, kind_of
from evalcluster.task import DEFAULT_SCALE, Question, TaskSpec


@dataclass(frozen=True, kw_only=True)
class PreparedBenchmark:
    """A prepared benchmark is a benchmark with its items loaded, ready to build judges for.

    It works out what a judge's prompt depends on, such as the rating scale and whether a tie is
    offered, from the items and the user's settings `scale` and `ties`. It looks at all the items
    for this, so judging only a sample of them (the setting `limit`) never changes a prompt.
    """

    name: str
    benchmark: Benchmark
    all_items: Sequence[Item]
    #: The selected items are those within `limit`, which are the ones that are judged.
    selected: Sequence[Item]
    #: The examples are the labelled items that few-shot prompts draw on.
    examples: tuple[Item, ...]
    scale: RatingScaleSettings
    #: The user's choice of whether to offer a tie is None where the labels are to decide.
    ties: bool | None

    @property
    def criterion(self) -> str:
        return self.benchmark.criterion if isinstance(self.benchmark, Table) else ""

    @cached_property
    def kind(self) -> ItemKind:
        found = kind_of(self.all_items)
        is_pinned = isinstance(self.benchmark, Table) and self.benchmark.kind == "pass_fail"
        return ItemKind.PASS_FAIL if is_pinned and found is ItemKind.RATINGS else found

    @cached_property
    def item_fields(self) -> frozenset[str]:
        """Return which of "context", "reference", "rubric" and "responses" any item has."""
        present = set() if self.kind is ItemKind.QUESTIONS else {"responses"}
        for item in self.all_items:
            parts = {"context": item.context, "reference": item.references, "rubric": item.rubric}
            present.update(name for name, part in parts.items() if part)
        return frozenset(present)

    @cached_property
    def output_columns(self) -> frozenset[str]:
        """Return the columns in which any item has a recorded judge's output."""
        return frozenset(column for item in self.all_items for column in item.recorded)

    @cached_property
    def one_item_per_layout(self) -> list[Item]:
        """Return one selected item for each way of having or lacking references and a context."""
        return list({(bool(i.references), bool(i.context)): i for i in self.selected}.values())

    @cached_property
    def has_every_part(self) -> bool:
        """Return whether the selected items come from every part of the benchmark.

        An official score is often a mean over subsets, which a sample that misses one cannot give.
        """
        if self.benchmark.chosen_parts:
            return False
        return not self.benchmark.official or _parts(self.selected) == _parts(self.all_items)

    @cached_property
    def label_scale(self) -> tuple[float, float] | None:
        """Return the two ends of the labels' rating scale, or None if no such scale is known.

        Raise a UsageError if the rating of an item to be judged lies outside that scale.
        """
        scale = self.benchmark.scale or self.scale.label
        if self.kind is not ItemKind.RATINGS or not scale:
            return None
        low, high = scale
        for item in self.selected:
            if isinstance(item.label, float) and not low <= item.label <= high:
                raise UsageError(
                    f"Benchmark {self.name}: item '{item.id}' is rated {item.label:g}, "
                    f"and the labels' scale is {low:g} to {high:g}."
                )
        return low, high

    @cached_property
    def judge_scale(self) -> tuple[int, int]:
        """Return the lowest and highest score that a judge is asked to give.

        This is the setting `scale.judge` if the user gave it. Otherwise it is the labels' own
        scale, if that runs over 3 to 11 whole numbers (such as 1 to 5), or else 1 to 10.
        """
        low, high = self.scale.judge or self.label_scale or DEFAULT_SCALE
        few_steps = low == int(low) and high == int(high) and 2 <= high - low <= 10
        return (int(low), int(high)) if few_steps or self.scale.judge else DEFAULT_SCALE

    @property
    def tie_is_class(self) -> bool:
        """Return whether items whose label is a tie count in the metrics.

        They do if the benchmark has tie labels, unless the sweep sets `ties=false`. The answer is
        the same for every judge: if a judge's own config could leave those items out, that judge
        would be scored on easier items than its rivals.
        """
        return self.benchmark.ties and self.ties is not False

    def task(
        self,
        question: Question,
        scale: tuple[float, float] | None = None,
        pinned_ties: bool | None = None,
    ) -> TaskSpec:
        """Return a judge's task on this benchmark, given its question (compare, rate or check).

        Whether the judge may answer with a tie follows the sweep's setting `ties`. If that is not
        set, it follows `pinned_ties`, which comes from the judge's own config. If that is None too,
        a tie is offered when the benchmark has items labelled as ties.
        """
        choices = (self.ties, pinned_ties, self.benchmark.ties)
        return TaskSpec(
            question=question,
            ties=next(bool(choice) for choice in choices if choice is not None),
            scale=scale,
            unanswerable=self.benchmark.unanswerable,
        )


def _parts(items: Iterable[Item]) -> set[tuple[str | None, ...]]:
    return {(item.slices.get("subset"), item.slices.get("domain")) for item in items}
