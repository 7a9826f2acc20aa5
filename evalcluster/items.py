"""This module defines the item, which is the common form of every benchmark's rows."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from evalcluster.calls import Message
from evalcluster.disk_list import ListView
from evalcluster.keys import digest

_USUAL_SCALES = ((0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
# The members of a candidate set mostly come one after another, and then need only one hash.
_set_digest = lru_cache(1)(digest)


class RecordedOutput(NamedTuple):
    """A recorded output is a judge's reply that was already in the user's data."""

    text: str
    #: The verdict is set when the text is a bare verdict or a number. On a pair, a number is the
    #: probability that B is better. For a call that did not end well, this is its status instead.
    verdict: str | float | None = None


@dataclass(frozen=True, kw_only=True)
class Item:
    """An item is a question to answer, a response to grade, or a pair of responses to compare.

    `responses` is empty for a question, and otherwise holds one response or two. Items that each
    hold one response to the same prompt, under the same rubric, form a candidate set.
    """

    id: str
    prompt: str
    context: str = ""
    #: The references are the acceptable answers. A question with none is unanswerable. An answer in
    #: several spans is a tuple.
    references: tuple[str | tuple[str, ...], ...] = ()
    rubric: str = ""
    responses: tuple[str, ...] = ()
    #: Each response has the whole conversation that ends in it, if that has more than two turns.
    #: Reward models read these turns; judges read the same text in `prompt` and `responses`.
    dialogues: tuple[tuple[Message, ...], ...] = ()
    authors: tuple[str, ...] = ()
    #: The label is "A", "B" or "tie" for a pair, and "pass", "fail" or a rating for one response.
    #: It is None for an unlabelled item.
    label: str | float | None = None
    #: This mapping holds each human rater's vote, when the data has several raters.
    raters: Mapping[str, str | float] = field(default_factory=dict)
    #: This mapping holds the judges' outputs that came with the data, by column name.
    recorded: Mapping[str, RecordedOutput] = field(default_factory=dict)
    #: Items that are not independent share a group, and are resampled together. By default, a group
    #: is the items with the same context, or else with the same prompt.
    group: str = ""
    #: Versions of one item, such as its translations, share this id and are kept together.
    parallel_id: str = ""
    #: Metrics are also reported for each slice that the item is in, such as {"subset": "Natural"}.
    slices: Mapping[str, str] = field(default_factory=dict)
    #: This mapping holds, as JSON, the values of the further columns that a function names.
    columns: Mapping[str, str] = field(default_factory=dict)

    #: The item had this chance of getting a label, whether or not it got one. The chance is 0 if
    #: it could not have been drawn, and None if nobody knows how the labelled items were chosen.
    draw_chance: float | None = None

    #: The data has only labels and recorded outputs, so the responses are blanks of unknown length.
    textless: bool = False

    def length(self, response: str) -> int | None:
        """Return the length of a response to the item, or None if the data has no texts."""
        return None if self.textless else len(response)

    def hashed_fields(self) -> dict[str, Any]:
        """Return the fields that go into the item's hash, which the last three do only if set."""
        unset = {"columns": not self.columns, "draw_chance": self.draw_chance is None}
        unset["textless"] = not self.textless
        return {name: value for name, value in vars(self).items() if not unset.get(name)}


@dataclass(frozen=True, kw_only=True)
class CandidatePair(Item):
    """A candidate pair is an item made from two responses of one candidate set."""

    members: tuple[Item, Item]


class ItemKind(StrEnum):
    """An item kind says whether a benchmark holds questions, pairs, ratings or pass/fail items."""

    QUESTIONS = "questions"
    PAIRS = "pairs"
    RATINGS = "ratings"
    PASS_FAIL = "pass_fail"


def kind_of(items: Sequence[Item]) -> ItemKind:
    """Return the kind of a benchmark's items, from their number of responses and their labels."""
    if not items[0].responses:
        return ItemKind.QUESTIONS
    if len(items[0].responses) > 1:
        return ItemKind.PAIRS
    # The first label decides, since a benchmark that mixes the two kinds is refused as it loads.
    label = next((item.label for item in items if item.label is not None), None)
    return ItemKind.PASS_FAIL if isinstance(label, str) else ItemKind.RATINGS


def candidate_set_key(item: Item) -> str:
    """Return a hash that all the members of an item's candidate set share.

    A question or a pair is a set by itself.
    """
    if isinstance(item, CandidatePair):
        return candidate_set_key(item.members[0])
    if len(item.responses) != 1:
        return digest((item.id,))
    return _set_digest((item.group, item.context, item.prompt, str(item.references), item.rubric))


def candidate_sets(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Group items into candidate sets, ordered by each set's first item."""
    return (ListView(items, members) for members in _positions_by(map(candidate_set_key, items)))


def may_leak_label(item: Item, other: Item) -> bool:
    """Return whether seeing one item's label could reveal something about the other's label.

    This is so if they are in the same group, or if they have the same prompt and context and share
    a response. One must then not be used as a few-shot example for the other.
    """
    same_task = (item.prompt, item.context) == (other.prompt, other.context)
    return item.group == other.group or (same_task and bool({*item.responses} & {*other.responses}))


def group_with_parallels(
    items: Sequence[Item], key: Callable[[Item], Hashable]
) -> Iterable[list[int]]:
    """Group the items by `key(item)`, and merge any groups that hold versions of the same item.

    Versions of one item, such as its translations, share a `parallel_id`. Merging is transitive.
    Each group is a list of positions in `items`, and the groups are ordered by their first items.
    """
    leaders: dict[Hashable, Hashable] = {}

    def leader(name: Hashable) -> Hashable:
        while (above := leaders.setdefault(name, name)) != name:
            leaders[name] = name = leaders[above]
        return name

    names = []
    for item in items:
        names.append(name := key(item))
        if item.parallel_id:
            leaders[leader(name)] = leader(("parallel", item.parallel_id))
    return _positions_by(leader(name) if name in leaders else name for name in names)


def _positions_by(keys: Iterable[Hashable]) -> Iterable[list[int]]:
    """Return the positions at which each distinct key occurs."""
    positions: dict[Hashable, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    return positions.values()


def usual_scale(ratings: Sequence[float]) -> tuple[int, int] | None:
    """Return (min, max) of the narrowest conventional rating scale that holds all the ratings.

    For example, ratings from 2 to 4 give (1, 5). Return None if no conventional scale holds them.
    """
    lowest, highest = min(ratings), max(ratings)
    return next((ends for ends in _USUAL_SCALES if ends[0] <= lowest and highest <= ends[1]), None)
