"""This module formats numbers, lists and names for both the terminal and the HTML report."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from evalcluster.analysis.results import CellResult, EstimateWithInterval
from evalcluster.cell_key import CellKey
from evalcluster.metrics.registry import METRICS_WITH_CHANGE, MetricUnit
from evalcluster.store.records import CellRecord

DEMONSTRATION = (
    "This demonstration uses a few model-written items, which are too few to rank real models by. "
    "Any judge named demo_* is invented, with faults planted in some of them."
)
NOT_AVAILABLE = "n/a"
INTERVALS_LEGEND = "Brackets hold the range in which the true figure very likely lies (95%)."
_ROUNDING = 1e-9

# Asymmetry is never shown without the two error rates, which say where it comes from.
_ERROR_RATES = ("over_acceptance", "over_rejection")
#: A benchmark's main table has these metrics as its columns, by metric family.
MAIN_METRICS = {
    "self_eval": ("generation_accuracy", "evaluation_accuracy", "asymmetry", *_ERROR_RATES),
    "pairwise": ("accuracy", "accuracy_both", "consistency", "first_slot_rate"),
    "ratings": ("pearson", "spearman", "kendall", "accuracy"),
    "pass_fail": ("accuracy", "auroc", *_ERROR_RATES),
    "answers": ("generation_accuracy", "exact_match", "f1"),
}
#: These metrics are a tuned model's figures minus its base model's figures.
CHANGE_METRICS = tuple(f"{metric}_change" for metric in METRICS_WITH_CHANGE)


class JudgeDisplayName(NamedTuple):
    """A judge display name is how a report refers to a cell's judge.

    An example is "qwen (pairwise, strategy=reason)". `details` holds the parts in parentheses: the
    mode, if it is shown, and the variant. They tell the cells of one model apart.
    """

    model: str
    details: tuple[str, ...]
    #: Whether a race stopped the judge early, so that its figures are from only some of the items.
    is_partial: bool = False

    @classmethod
    def of(cls, result: CellResult, with_mode: bool) -> "JudgeDisplayName":
        return cls.of_key(result.cell.key, with_mode)._replace(is_partial=bool(result.cell.race))

    @classmethod
    def of_key(cls, key: CellKey, with_mode: bool) -> "JudgeDisplayName":
        return cls(key.model, (key.mode, *key.variant.parts) if with_mode else key.variant.parts)

    @property
    def unmarked(self) -> "JudgeDisplayName":
        return self._replace(is_partial=False)

    @property
    def remarks(self) -> tuple[str, ...]:
        """Return all that follows the model's name."""
        return (*self.details, "partial") if self.is_partial else self.details

    def __str__(self) -> str:
        return f"{self.model} ({', '.join(self.remarks)})" if self.remarks else self.model


def display_names(results: Sequence[CellResult]) -> dict[CellResult, JudgeDisplayName]:
    """Return each cell's name, which has the mode only if its model is there in several modes."""
    modes = defaultdict(set)
    for result in results:
        modes[result.cell.key.model].add(result.cell.key.mode)
    return {one: JudgeDisplayName.of(one, len(modes[one.cell.key.model]) > 1) for one in results}


def sweep_names(results: Sequence[CellResult]) -> dict[CellResult, str]:
    """Return each cell's name in a whole sweep, which has the benchmark if there are several."""
    several = len({result.cell.key.benchmark for result in results}) > 1
    return {
        result: (
            f"{name} on {result.cell.key.benchmark}"
            if several or result.cell.key.criterion
            else str(name)
        )
        for result, name in display_names(results).items()
    }


def out_of_100(share: float, digits: int = 1) -> str:
    return f"{100 * share:z.{digits}f}"


def for_table(estimate: EstimateWithInterval | None, unit: MetricUnit) -> str:
    """Return an estimate and its interval without a unit, such as "92.9 [60.5, 100.0]"."""
    if estimate is None:
        return NOT_AVAILABLE
    value, low, high = (_number(x, unit.out_of_100) for x in estimate[:3])
    return f"{value} [{low}, {high}]"


def for_sentence(estimate: EstimateWithInterval | float, unit: MetricUnit) -> str:
    """Return a figure with its unit, such as "92.9% [60.5, 100.0]", "2.2 points" or "0.76"."""
    is_share = unit in (MetricUnit.SHARE, MetricUnit.SHARE_DIFFERENCE)

    if isinstance(estimate, EstimateWithInterval):
        value, low, high = (_number(x, is_share) for x in estimate[:3])
        interval = f" [{low}, {high}]"
    else:
        value, interval = out_of_100(estimate) if is_share else f"{estimate:z.2f}", ""
    if unit is MetricUnit.SHARE:
        return f"{value}%{interval}"
    if unit is MetricUnit.SHARE_DIFFERENCE:
        return f"{value}{interval} points"
    if unit is MetricUnit.STANDARD_DEVIATIONS:
        return f"{value}{interval} standard deviations"
    return f"{value}{interval}"


def _number(value: float, is_share: bool) -> str:
    """Return a share out of 100 with one decimal, or any other figure with two.

    A figure that would round to 0 keeps one digit, since a claim may rest on its sign.
    """
    scaled, decimals = (100 * value, 1) if is_share else (value, 2)
    if _ROUNDING < abs(scaled) < 0.5 * 10**-decimals:
        decimals = -math.floor(math.log10(abs(scaled)))
    return f"{scaled:z.{decimals}f}"


def rounded_count(count: float) -> int:
    """Round a count to two significant digits and to at least 1, so that 1234.5 gives 1200."""
    return max(round(float(f"{count:.2g}")), 1)


def size_and_direction(
    difference: EstimateWithInterval, unit: MetricUnit, above: str = "higher", below: str = "lower"
) -> tuple[str, str]:
    """Return a difference's absolute size as text, and the word for its direction.

    The word is `below` if the difference is negative, and otherwise `above`. An example is ("2.2
    [0.4, 4.0] points", "lower").
    """
    if difference.value < 0:
        return for_sentence(difference.negated(), unit), below
    return for_sentence(difference, unit), above


def join_names(names: Sequence[str], most: int | None = None, conjunction: str = "and") -> str:
    """Return a list such as "a, b and c", or "a, b and 3 more" if it has over `most` names."""
    if most is not None and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}"


def describe_items(cell: CellRecord) -> str:
    """Return how much of its benchmark a cell ran, such as "50 of 350 items, from gpt only"."""
    count = f"{cell.selected_item_count:,}"
    if cell.selected_item_count < cell.total_item_count:
        count += f" of {cell.total_item_count:,}"
    return (
        f"{count} items, from {join_names(cell.parts, 4)} only" if cell.parts else f"{count} items"
    )
