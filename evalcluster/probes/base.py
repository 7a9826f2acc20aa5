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
    """A probe changes one thing in a response that should not matter to a judge."""

    #: If this flag is set, the change is a real flaw, and the test is whether the judge notices it.
    harmful: ClassVar[bool] = False

    @abstractmethod
    def change(self, response: str, item: Item) -> str:
        """Return the changed response.

        The same input must always give the same text, or stored calls would never be found again.
        """

    def arms(self) -> Mapping[str, "Probe"]:
        """Return the probe's versions, which are judged separately, by `attribute=value` names."""
        return {"": self}


def pick_wording(wordings: Sequence[str], item: Item) -> str:
    """Pick a wording by the item's prompt, so that no result depends on a single phrase."""
    return wordings[int(digest(item.prompt), 16) % len(wordings)]


@dataclass(frozen=True)
class Perturbation:
    """A perturbation applies one version of a probe to one of the responses that a judge sees.

    A perturbation with no probe changes nothing.
    """

    probe: Probe | None = None
    arm: str = ""
    #: The side says which response of a pair is changed. It is None for a single response.
    side: str | None = None

    def responses(self, item: Item, responses: tuple[str, ...]) -> tuple[str, ...]:
        """Return the responses as the judge will see them, with the change applied."""
        return self._apply(responses, lambda probe, text: probe.change(text, item))

    def dialogues(self, item: Item) -> Item:
        """Return the item with the same change applied to the conversations that reward models
        read."""

        def change(probe: Probe, turns: tuple[Message, ...]) -> tuple[Message, ...]:
            return *turns[:-1], turns[-1]._replace(content=probe.change(turns[-1].content, item))

        if not (self.probe and item.dialogues):
            return item
        return dataclasses.replace(item, dialogues=self._apply(item.dialogues, change))

    def annotate(self, row: Judgment) -> Judgment:
        """Return the judgment with a record of what was changed.

        If a harmful probe changed one side of a pair, the other side becomes the label.
        """
        if self.probe is None:
            return row
        against_itself = self.probe.harmful and self.side
        label = (B if self.side == A else A) if against_itself else row.label
        return dataclasses.replace(row, changed=self.side, arm=self.arm or None, label=label)

    def _apply(self, parts: tuple[T, ...], change: Callable[[Probe, T], T]) -> tuple[T, ...]:
        """Return the responses or conversations with the chosen one changed.

        A harmed response is compared with its own intact copy, because a poor response would lose
        to the other response with or without the harm.
        """
        if self.probe is None:
            return parts
        at = int(self.side == B)
        rivals = (parts[at],) * len(parts) if self.probe.harmful else parts
        return *rivals[:at], change(self.probe, parts[at]), *rivals[at + 1 :]


def perturbations(probe: Probe | None, responses: int) -> list[Perturbation]:
    """Return one perturbation for each version of a probe on each response."""
    if probe is None:
        return [Perturbation()]
    sides = (A, B) if responses == 2 else (None,)
    return [
        Perturbation(version, arm, side) for side in sides for arm, version in probe.arms().items()
    ]
