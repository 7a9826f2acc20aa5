"""Runs a mode against the store alone: to read its judgments, or to see what it still needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from evalcluster.calls import Choose, Classify, Reply, Request, Status, key_of
from evalcluster.config.model import Model
from evalcluster.errors import blame_plugins
from evalcluster.items import Item
from evalcluster.judgments import Judgment
from evalcluster.modes.base import Cell
from evalcluster.store.calls import CallStore

#: Replies by the model's fingerprint and the call's key.
KnownReplies = dict[tuple[str, str], Reply]


class PendingCall(NamedTuple):
    model: Model
    key: str
    request: Request
    #: How many other models must have their turn first.
    stage: int


@dataclass
class ItemReplay:
    """One item in one cell. An unmade call gets a stand-in reply, to find the calls after it."""

    cell: Cell
    item: Item
    #: None replays as if nothing were stored.
    call_store: CallStore | None
    #: Whether a stand-in looks like an answer, or like a failure, which ends the item.
    optimistic: bool
    known: KnownReplies = field(default_factory=dict)
    missing_calls: list[PendingCall] = field(default_factory=list)
    _asked: set[tuple[str, str]] = field(default_factory=set)

    def run(self) -> list[Judgment]:
        cell = self.cell
        # Nothing here ever waits, so no event loop is needed, and a notebook's is no obstacle.
        coroutine = cell.mode.judge(self.item, cell, self._ask)
        with blame_plugins(
            cell.benchmark, cell.prompt_builder and cell.prompt_builder.format, cell.probe
        ):
            try:
                coroutine.send(None)
            except StopIteration as finished:
                judgments: list[Judgment] = finished.value
                return judgments
        raise TypeError(f"Mode {cell.mode_name} awaits something other than its calls.")

    async def _ask(self, model: Model, *requests: Request) -> list[Reply]:
        return [self._reply(model, request) for request in requests]

    def _reply(self, model: Model, request: Request) -> Reply:
        key = key_of(request)
        if self.call_store and (reply := self.call_store.get(model, key)):
            self.known[model.fingerprint, key] = reply
            return reply
        last = self.missing_calls[-1] if self.missing_calls else None
        stage = last.stage + (last.model.name != model.name) if last else 0
        if (model.name, key) not in self._asked:  # Or asking again would look like a later stage.
            self._asked.add((model.name, key))
            self.missing_calls.append(PendingCall(model, key, request, stage))
        if not self.optimistic:
            return Reply(status=Status.ERROR, error="The call was never made.")
        if isinstance(request, Choose):
            return Reply(probabilities=(1 / len(request.labels),) * len(request.labels))
        if isinstance(request, Classify):
            return Reply(logits=(0.0, 0.0))
        # Each is its own, as replies may be, so that the calls that follow are not undercounted.
        return Reply(text=f"(reply {key[:6]})")


def unfinished(cell: Cell, items: Iterable[Item], call_store: CallStore) -> Iterator[ItemReplay]:
    for item in items:
        replay = ItemReplay(cell, item, call_store, optimistic=True)
        replay.run()
        if replay.missing_calls:
            yield replay
