"""This module stops a function that fails on every one of its first items."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from evalcluster.calls import Reply, Status

#: A function is stopped once it has failed on this many items, and has never returned.
FIRST_ITEMS = 20


class FirstItems:
    """This class holds back all but a model's first items, until one of its calls succeeds."""

    def __init__(self) -> None:
        #: This says why the model must stop, once that is known.
        self.failure: str | None = None
        self._admitted: set[str] = set()
        self._running = 0
        self._error: str | None = None
        self._passed = False
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def turn(self, item_id: str) -> AsyncIterator[None]:
        """Wait until the item may start or the model has failed, and then run the block."""
        if len(self._admitted) < FIRST_ITEMS:
            self._admitted.add(item_id)
        while not (self._passed or item_id in self._admitted) and self._running:
            self._changed.clear()
            await self._changed.wait()
        if self._error and not (self._passed or item_id in self._admitted):
            self.failure = (
                f"It failed on all of its first {FIRST_ITEMS} items, and was stopped. {self._error}"
            )
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            self._changed.set()

    def count(self, replies: Iterable[Reply]) -> None:
        for reply in replies:
            if reply.status is Status.ERROR:
                self._error = self._error or reply.error
            else:
                self._passed = True
                self._changed.set()
