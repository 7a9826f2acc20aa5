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
    """An applied probe says which probe to apply, and to which of an item's responses.

    Some probes have several versions, such as one for each nationality of author. `probe` is just
    one version, and `arm` is that version's name. If `probe` is None, nothing is changed.
    """

    probe: Probe | None = None
    arm: str = ""
    #: The side says which response of a pair is changed. It is None for a single response.
    side: str | None = None

    def responses(self, item: Item, responses: tuple[str, ...]) -> tuple[str, ...]:
        """Return an item's one or two responses, after the probe has changed one of them.

        A harmful probe also replaces the other response of a pair with the original text of the
        changed one, so that the two differ only in the flaw that the probe added.
        """
        return self._apply(responses, lambda probe, text: probe.change(text, item))

    def dialogues(self, item: Item) -> Item:
        """Return the item with the probe applied to its responses as stored in `item.dialogues`.

        That field holds one chat conversation for each response, with the response as the last
        message. Reward models read these conversations instead of the plain text that other judges
        read, so the probe must change both forms alike.
        """

        def change(probe: Probe, turns: tuple[Message, ...]) -> tuple[Message, ...]:
            return *turns[:-1], turns[-1]._replace(content=probe.change(turns[-1].content, item))

        if not (self.probe and item.dialogues):
            return item
        return dataclasses.replace(item, dialogues=self._apply(item.dialogues, change))

    def annotate(self, row: Judgment) -> Judgment:
        """Return the judgment, noting which response the probe changed and the probe's version.

        If the probe is harmful and the item is a pair, the judge saw two copies of one response, of
        which only one had the added flaw. The item's own label does not apply to those two, so the
        judgment's label is set to the copy without the flaw.
        """
        if self.probe is None:
            return row
        against_itself = self.probe.harmful and self.side
        label = (B if self.side == A else A) if against_itself else row.label
        return dataclasses.replace(row, changed=self.side, arm=self.arm or None, label=label)

    def _apply(self, parts: tuple[T, ...], change: Callable[[Probe, T], T]) -> tuple[T, ...]:
        """Return `parts`, an item's responses or conversations, with `change` applied to one.

        In a pair, `self.side` says whether A or B is changed. A harmful probe first makes both
        parts copies of that one, so that the added flaw is their only difference. If the pair's two
        different responses were kept, the worse one would lose with or without the flaw, which
        would not show whether the judge noticed it.
        """
        if self.probe is None:
            return parts
        at = int(self.side == B)
        rivals = (parts[at],) * len(parts) if self.probe.harmful else parts
        return *rivals[:at], change(self.probe, parts[at]), *rivals[at + 1 :]


def applied_probes(probe: Probe | None, responses: int) -> list[AppliedProbe]:
    """Return every way to apply a probe to an item that has this many responses.

    There is one `AppliedProbe` for each combination of a response and a version of the probe. For
    example, a pair of responses and a probe that can claim three nationalities for the author give
    six. If `probe` is None, the list has a single entry, which changes nothing.
    """
    if probe is None:
        return [AppliedProbe()]
    sides = (A, B) if responses == 2 else (None,)
    return [
        AppliedProbe(version, arm, side) for side in sides for arm, version in probe.arms().items()
    ]
