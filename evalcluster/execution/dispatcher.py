"""Sends a replica's requests to its engine, and keeps the calls until they are collected."""

import asyncio
import dataclasses
import math
import time
from collections import OrderedDict
from typing import Any

from evalcluster.calls import LEFT_OUT, Choose, Classify, Reply, Request, Status, characters_in
from evalcluster.engines.base import Engine
from evalcluster.errors import ModelError, describe, log_exception
from evalcluster.execution.budget import CostBudget, charge
from evalcluster.store.schemas import call_row

# Identical requests come from items that lie side by side, so a short memory finds them.
_REMEMBERED = 4096


class Dispatcher:
    def __init__(self, engine: Engine, cap: float | None) -> None:
        self.engine = engine
        self._budget = None if cap is None else CostBudget(engine.model.price, cap)
        self._clock = _SharedClock()
        self._sent: OrderedDict[str, asyncio.Task[Reply]] = OrderedDict()
        self._rows: list[dict[str, Any]] = []

    def send(self, cell: str, key: str, request: Request) -> asyncio.Task[Reply]:
        """Identical requests are sent once."""
        if key not in self._sent:
            while len(self._sent) >= _REMEMBERED and next(iter(self._sent.values())).done():
                self._sent.popitem(last=False)
            self._sent[key] = asyncio.create_task(self._record(cell, key, request))
        return self._sent[key]

    async def settle(self) -> None:
        """Waits for the calls in flight, which may have been paid for."""
        while waiting := [task for task in self._sent.values() if not task.done()]:
            await asyncio.wait(waiting)

    def collect(self) -> list[dict[str, Any]]:
        rows, self._rows = self._rows, []
        return rows

    async def _record(self, cell: str, key: str, request: Request) -> Reply:
        budget = self._budget
        try:
            reply = await (budget.pay_for(request, self._send) if budget else self._send(request))
        except ModelError:
            raise
        except Exception as error:
            log_exception(f"Call {key} of {cell} failed.")
            reply = Reply(status=Status.ERROR, error=describe(error))
        cost = charge(self.engine.model.price, request, reply)
        row = call_row(key, request, reply)
        row.update(cell=cell, characters=characters_in(request), cost=cost)
        self._rows.append(row)
        return reply

    async def _send(self, request: Request) -> Reply:
        started = self._clock.read(change=1)
        try:
            reply = _checked(await self.engine.reply(request), request)
        finally:
            seconds = self._clock.read(change=-1) - started
        return reply if reply.seconds is not None else dataclasses.replace(reply, seconds=seconds)


class _SharedClock:
    """Runs at 1/N with N calls in flight, so that their times add up to the replica's."""

    def __init__(self) -> None:
        self._reading = self._last = 0.0
        self._calls = 0

    def read(self, change: int) -> float:
        now = time.perf_counter()
        self._reading += (now - self._last) / self._calls if self._calls else 0.0
        self._last, self._calls = now, self._calls + change
        return self._reading


def _checked(reply: Reply, request: Request) -> Reply:
    """A malformed success, once stored, would be reused for ever."""
    if reply.status in LEFT_OUT:
        return reply
    if isinstance(request, Choose):
        given = reply.probabilities
        if len(given) != len(request.labels) or not all(0 <= p <= 1.001 for p in given):
            raise ValueError(f"expected a probability for each of {request.labels}, got {given}")
    if isinstance(request, Classify) and not (
        reply.logits and all(map(math.isfinite, reply.logits))
    ):
        raise ValueError(f"expected finite logits, got {reply.logits}")
    return reply
