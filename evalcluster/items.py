"""The one shape that every benchmark's rows take."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from evalcluster.calls import Message

_USUAL_SCALES = ((0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))


class RecordedOutput(NamedTuple):
    """What a judge left in the data."""

    text: str
    #: If the text is a bare verdict or a number.
    verdict: str | float | None = None


@dataclass(frozen=True, kw_only=True)
class Item:
    """A question to answer (no responses), a response to grade (one), or a pair (two).

    Single responses to one prompt, under one rubric, are a candidate set.
    """

    id: str
    prompt: str
    context: str = ""
    #: The acceptable answers; for a question, none means unanswerable. An answer in several
    #: spans is a tuple.
    references: tuple[str | tuple[str, ...], ...] = ()
    rubric: str = ""
    responses: tuple[str, ...] = ()
    #: For each response, the whole conversation that ends in it, where that has more turns than
    #: these two. Reward models read it; judges read its text in `prompt` and `responses`.
    dialogues: tuple[tuple[Message, ...], ...] = ()
    authors: tuple[str, ...] = ()
    #: Of a pair: "A", "B" or "tie". Of one response: "pass", "fail" or a rating. Or None.
    label: str | float | None = None
    #: Each rater's own label, where there are several.
    raters: Mapping[str, str | float] = field(default_factory=dict)
    #: By column.
    recorded: Mapping[str, RecordedOutput] = field(default_factory=dict)
    #: Items that are not independent (one passage, one prompt) share a group, and are
    #: resampled together. By default, items with the same context, or else the same prompt.
    group: str = ""
    #: Versions of one item, such as its translations, share this, and are kept together.
    parallel_id: str = ""
    #: Metrics are also given for each of these, such as {"subset": "Natural"}.
    slices: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class CandidatePair(Item):
    """Two candidates of one set, as a pair."""

    members: tuple[Item, Item]


class ItemKind(StrEnum):
    """What a benchmark's items are."""

    QUESTIONS = "questions"
    PAIRS = "pairs"
    RATINGS = "ratings"
    PASS_FAIL = "pass_fail"


def kind_of(items: Sequence[Item]) -> ItemKind:
    responses = len(items[0].responses)
    if responses != 1:
        return ItemKind.PAIRS if responses else ItemKind.QUESTIONS
    return (
        ItemKind.PASS_FAIL
        if any(isinstance(item.label, str) for item in items)
        else ItemKind.RATINGS
    )


def candidate_set_key(item: Item) -> tuple[object, ...]:
    """The same for the members of a candidate set. A question or a pair is a set by itself."""
    if isinstance(item, CandidatePair):
        return candidate_set_key(item.members[0])
    if len(item.responses) != 1:
        return (item.id,)
    return item.group, item.context, item.prompt, str(item.references), item.rubric


def candidate_sets(items: Sequence[Item]) -> list[list[Item]]:
    """In the order of their first items."""
    sets: dict[object, list[Item]] = {}
    for item in items:
        sets.setdefault(candidate_set_key(item), []).append(item)
    return list(sets.values())


def may_leak_label(item: Item, other: Item) -> bool:
    """Whether one's label would give away something of the other's."""
    same_task = (item.prompt, item.context) == (other.prompt, other.context)
    return item.group == other.group or (same_task and bool({*item.responses} & {*other.responses}))


def group_with_parallels(
    items: Sequence[Item], key: Callable[[Item], Hashable]
) -> list[list[Item]]:
    """Joins the items that share a key or a parallel id, in the order of their first items."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(name: Hashable) -> Hashable:
        while (above := leaders.setdefault(name, name)) != name:
            leaders[name] = name = leaders[above]
        return name

    for item in items:
        if item.parallel_id:
            leaders[leader(key(item))] = leader(("parallel", item.parallel_id))
    joined: dict[Hashable, list[Item]] = {}
    for item in items:
        name = key(item)
        joined.setdefault(leader(name) if name in leaders else name, []).append(item)
    return list(joined.values())


def usual_scale(ratings: Sequence[float]) -> tuple[int, int] | None:
    """The smallest common scale that holds them."""
    lowest, highest = min(ratings), max(ratings)
    return next((ends for ends in _USUAL_SCALES if ends[0] <= lowest and highest <= ends[1]), None)
