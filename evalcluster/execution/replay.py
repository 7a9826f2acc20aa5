"""This module replays a mode on an item: it runs the mode with stored replies, and no model.

A replay gives the item's judgments, and shows which of its calls are still missing.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from evalcluster.calls import Choose, Classify, Reply, Request, Status, key_of
from evalcluster.config.model import ModelSettings
from evalcluster.errors import blame_plugins
from evalcluster.items import Item
from evalcluster.judgments import Judgment
from evalcluster.plan.cell import Cell
from evalcluster.store.calls import CallStore
from evalcluster.truncation import unless_truncated

#: Known replies are listed by the model's fingerprint and the call's key.
KnownReplies = dict[tuple[str, str], Reply]


class PendingCall(NamedTuple):
    """A pending call is a request that a cell needs, and that has no stored reply."""

    model: ModelSettings
    key: str
    request: Request
    #: The stage counts the other models that must have their turn before this call can be made.
    stage: int


@dataclass
class ItemCallReplayer:
    """This class runs a cell's mode on one item, with stored replies in place of the models.

    A call that is not in the store is recorded as missing and gets a placeholder reply, so that the
    mode can go on and reveal the calls that would follow it.
    """

    cell: Cell
    item: Item
    #: Without a call store, the item is replayed as if nothing were stored.
    call_store: CallStore | None
    #: Whether a stand-in reply looks like a success. Otherwise it is a failure, and ends the item.
    optimistic: bool
    known: KnownReplies = field(default_factory=dict)
    missing_calls: list[PendingCall] = field(default_factory=list)
    _asked: set[tuple[str, str]] = field(default_factory=set)

    def run(self) -> list[Judgment]:
        """Run the cell's mode on the item with stored replies, and return the resulting judgments.

        Afterwards, `self.known` holds the replies that were found in the store, and
        `self.missing_calls` lists the calls that have no stored reply.
        """
        cell = self.cell
        # Nothing here ever waits, so no event loop is needed, and a notebook's is no obstacle.
        coroutine = cell.mode.judge(self.item, cell, self._call)
        format = cell.prompt_builder and cell.prompt_builder.format
        with blame_plugins(cell.benchmark, format, cell.probe):
            try:
                coroutine.send(None)
            except StopIteration as finished:
                judgments: list[Judgment] = finished.value
                return judgments
        raise TypeError(f"Mode {cell.key.mode} awaits something other than its calls.")

    async def _call(self, model: ModelSettings, *requests: Request) -> list[Reply]:
        return [self._reply(model, request) for request in requests]

    def _reply(self, model: ModelSettings, request: Request) -> Reply:
        key = key_of(request)
        if self.call_store and (
            reply := self.call_store.get(model, key)
            or self.call_store.get_with_other_labels(model, request)
        ):
            if model.served and reply.made_at is None:  # Version 0.1.0 made no such check.
                reply = unless_truncated(request, reply)
            self.known[model.fingerprint, key] = reply
            return reply
        last = self.missing_calls[-1] if self.missing_calls else None
        stage = last.stage + (last.model.name != model.name) if last else 0
        if (
            model.name,
            key,
        ) not in self._asked:  # A repeated call must not look like a later stage.
            self._asked.add((model.name, key))
            self.missing_calls.append(PendingCall(model, key, request, stage))
        if not self.optimistic:
            return Reply(status=Status.ERROR, error="The call was never made.")
        if isinstance(request, Choose):
            return Reply(probabilities=(1 / len(request.labels),) * len(request.labels))
        if isinstance(request, Classify):
            return Reply(logits=(0.0, 0.0))
        # Stand-in texts differ as real ones may, so that the calls after them are all counted.
        return Reply(text=f"(reply {key[:6]})")


def unfinished(
    cell: Cell, items: Iterable[Item], call_store: CallStore
) -> Iterator[ItemCallReplayer]:
    """Yield an ItemCallReplayer, which lists the missing calls, for each item that lacks a call."""
    for item in items:
        replay = ItemCallReplayer(cell, item, call_store, optimistic=True)
        replay.run()
        if replay.missing_calls:
            yield replay
