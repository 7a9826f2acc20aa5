"""The contract of a probe, and one application of it."""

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
    """Changes one thing in a response that should not matter."""

    #: The change is a flaw after all, and the question is whether the judge notices.
    harmful: ClassVar[bool] = False

    @abstractmethod
    def change(self, response: str, item: Item) -> str:
        """Must give the same text each time, or no stored call would be found again."""

    def arms(self) -> Mapping[str, "Probe"]:
        """Its versions, each judged by itself, by names of the form `attribute=value`."""
        return {"": self}


def pick_wording(wordings: Sequence[str], item: Item) -> str:
    """Varies between prompts, so that no result hangs on one phrase."""
    return wordings[int(digest(item.prompt), 16) % len(wordings)]


@dataclass(frozen=True)
class Perturbation:
    """One arm of a probe on one of the responses that are shown. By default, no change."""

    probe: Probe | None = None
    arm: str = ""
    #: Of a pair.
    side: str | None = None

    def responses(self, item: Item, responses: tuple[str, ...]) -> tuple[str, ...]:
        return self._apply(responses, lambda probe, text: probe.change(text, item))

    def dialogues(self, item: Item) -> Item:
        """The item with the same change in the conversations that reward models read."""

        def change(probe: Probe, turns: tuple[Message, ...]) -> tuple[Message, ...]:
            return *turns[:-1], turns[-1]._replace(content=probe.change(turns[-1].content, item))

        if not (self.probe and item.dialogues):
            return item
        return dataclasses.replace(item, dialogues=self._apply(item.dialogues, change))

    def annotate(self, row: Judgment) -> Judgment:
        if self.probe is None:
            return row
        against_itself = self.probe.harmful and self.side
        label = (B if self.side == A else A) if against_itself else row.label
        return dataclasses.replace(row, changed=self.side, arm=self.arm or None, label=label)

    def _apply(self, parts: tuple[T, ...], change: Callable[[Probe, T], T]) -> tuple[T, ...]:
        """A harmed response faces its own intact copy, since a poor one would lose either way."""
        if self.probe is None:
            return parts
        at = int(self.side == B)
        rivals = (parts[at],) * len(parts) if self.probe.harmful else parts
        return *rivals[:at], change(self.probe, parts[at]), *rivals[at + 1 :]


def perturbations(probe: Probe | None, responses: int) -> list[Perturbation]:
    """Each arm on each response in turn."""
    if probe is None:
        return [Perturbation()]
    sides = (A, B) if responses == 2 else (None,)
    return [
        Perturbation(version, arm, side) for side in sides for arm, version in probe.arms().items()
    ]
