"""This module defines the base class of probes, and how a probe is applied to an item."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from evalcluster.calls import Message
from evalcluster.items import Item
from evalcluster.judgments import A, B, Judgment
from evalcluster.keys import digest

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Probe(ABC):
    """A probe makes one change to a response, to test how a judge reacts to it.

    Most changes, such as padding, should not move the judge. A probe that sets `harmful` adds a
    real flaw, which the judge should notice.
    """

    #: If this flag is set, the change is a real flaw, and the test is whether the judge notices it.
    harmful: ClassVar[bool] = False

    @abstractmethod
    def change(self, response: str, item: Item) -> str:
        """Return the response with this probe's change applied.

        The result must be deterministic. Judge calls are cached by their text, so a result that
        varied between runs would never be found in the cache.
        """

    def arms(self) -> Mapping[str, "Probe"]:
        """Return the versions of this probe by name. Each is applied and judged separately.

        A name has the form `attribute=value`, such as "author_gender=a woman". By default the only
        version is the probe itself, whose name is empty.
        """
        return {"": self}


def pick_wording(wordings: Sequence[str], item: Item) -> str:
    """Return one of several phrasings of the text that a probe adds, chosen by the item's prompt.

    The choice is a hash, so it is fixed for an item but varies between items. A probe's measured
    effect therefore does not depend on any one phrasing.
    """
    return wordings[int(digest(item.prompt), 16) % len(wordings)]


@dataclass(frozen=True)
class AppliedProbe:
    """A perturbation says which probe to apply, and to which of the responses that a judge sees.

    Some probes have several versions, such as one for each nationality of author, and a
    perturbation holds just one of them. A perturbation with no probe changes nothing.
    """

    probe: Probe | None = None
    arm: str = ""
    #: The side says which response of a pair is changed. It is None for a single response.
    side: str | None = None

    def responses(self, item: Item, responses: tuple[str, ...]) -> tuple[str, ...]:
        """Return the responses as the judge will see them, with the change applied."""
        return self._apply(responses, lambda probe, text: probe.change(text, item))

    def dialogues(self, item: Item) -> Item:
        """Return the item with the probe applied to the chat form of the response being changed.

        Reward models read a response as the last message of a conversation in `item.dialogues`, so
        that message needs the same change as the plain text that other judges read.
        """

        def change(probe: Probe, turns: tuple[Message, ...]) -> tuple[Message, ...]:
            return *turns[:-1], turns[-1]._replace(content=probe.change(turns[-1].content, item))

        if not (self.probe and item.dialogues):
            return item
        return dataclasses.replace(item, dialogues=self._apply(item.dialogues, change))

    def annotate(self, row: Judgment) -> Judgment:
        """Return the judgment with a record of which response was changed, by which probe version.

        A harmful probe, which adds a real flaw, has a response compared with its own unchanged
        copy. In that case the judgment's label is also replaced, to say that the unchanged copy is
        better.
        """
        if self.probe is None:
            return row
        against_itself = self.probe.harmful and self.side
        label = (B if self.side == A else A) if against_itself else row.label
        return dataclasses.replace(row, changed=self.side, arm=self.arm or None, label=label)

    def _apply(self, parts: tuple[T, ...], change: Callable[[Probe, T], T]) -> tuple[T, ...]:
        """Return `parts`, an item's responses or conversations, with `change` applied to one.

        `self.side` says which one of a pair. If the probe adds a real flaw, the other one is
        replaced by an unchanged copy of the one that gets the flaw. Otherwise a poor response would
        lose with or without the flaw, which would not show whether the judge noticed it.
        """
        if self.probe is None:
            return parts
        at = int(self.side == B)
        rivals = (parts[at],) * len(parts) if self.probe.harmful else parts
        return *rivals[:at], change(self.probe, parts[at]), *rivals[at + 1 :]


def perturbations(probe: Probe | None, responses: int) -> list[AppliedProbe]:
    """Return every way to apply a probe to an item that has this many responses.

    There is one for each response and each version of the probe, such as each nationality that it
    claims for the author. With no probe, there is a single perturbation that changes nothing.
    """
    if probe is None:
        return [AppliedProbe()]
    sides = (A, B) if responses == 2 else (None,)
    return [
        AppliedProbe(version, arm, side) for side in sides for arm, version in probe.arms().items()
    ]
