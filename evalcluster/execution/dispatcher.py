"""This module sends a replica's requests to its engine, and records each call that ends."""

import asyncio
import dataclasses
import math
import time
from collections import OrderedDict, deque
from typing import Any

from evalcluster.calls import LEFT_OUT, Choose, Classify, Reply, Request, Status, characters_in
from evalcluster.engines.base import Engine
from evalcluster.errors import ModelError, describe, log_exception
from evalcluster.execution.budget import CostBudget, charge
from evalcluster.store.schemas import call_row

# Identical requests come from neighbouring items, so only recent ones are kept to find repeats.
_REMEMBERED_CALLS = 4096


class CallDispatcher:
    """A call dispatcher sends requests to one engine, within a cost cap, and records the calls."""

    def __init__(self, engine: Engine, cost_cap: float | None) -> None:
        self.model = engine.model
        self._engine: Engine | None = engine
        self._budget = None if cost_cap is None else CostBudget(self.model.price, cost_cap)
        self._clock = _ConcurrentCallTimer()
        self._sent: OrderedDict[str, asyncio.Task[Reply]] = OrderedDict()
        self._rows: deque[dict[str, Any]] = deque()

    def send(self, cell: str, key: str, request: Request) -> asyncio.Task[Reply]:
        """Start sending a request to the engine, and return the asyncio task that gives its reply.

        `key` is the request's hash. If a recent request had the same key, its task is returned
        instead.
        """
        if key not in self._sent:
            while len(self._sent) >= _REMEMBERED_CALLS and next(iter(self._sent.values())).done():
                self._sent.popitem(last=False)
            self._sent[key] = asyncio.create_task(self._record(cell, key, request))
        return self._sent[key]

    def has_sent(self, key: str) -> bool:
        """Return whether a recent request had this key."""
        return key in self._sent

    def calls_in_flight(self) -> list[asyncio.Task[Reply]]:
        return [task for task in self._sent.values() if not task.done()]

    def collect(self) -> list[dict[str, Any]]:
        """Remove and return a row for each call that has ended since this method was last called.

        It is safe to call from any thread.
        """
        return [self._rows.popleft() for _ in range(len(self._rows))]

    def close(self) -> None:
        """Close the engine, and drop all references to it, so that its memory can be freed."""
        engine, self._engine = self._engine, None
        self._sent = OrderedDict()  # A failed task's traceback refers to the engine.
        try:
            if engine:
                engine.close()
        except Exception:
            log_exception(f"The engine of {self.model.name} failed to close.")

    async def _record(self, cell: str, key: str, request: Request) -> Reply:
        async def send(request: Request) -> Reply:
            try:
                return await self._send(request)
            except ModelError:
                raise
            except Exception as error:  # The call may have been billed, so the budget must see it.
                log_exception(f"Call {key} of {cell} failed.")
                return Reply(status=Status.ERROR, error=describe(error))

        reply = await (self._budget.pay_for(request, send) if self._budget else send(request))
        cost = charge(self.model.price, request, reply)
        row = call_row(key, request, reply)
        row.update(cell=cell, characters=characters_in(request), cost=cost)
        self._rows.append(row)
        return reply

    async def _send(self, request: Request) -> Reply:
        assert self._engine, "The engine is closed."
        started = self._clock.read(change=1)
        try:
            reply = _checked(await self._engine.reply(request), request)
        finally:
            seconds = self._clock.read(change=-1) - started
        return reply if reply.seconds is not None else dataclasses.replace(reply, seconds=seconds)


class _ConcurrentCallTimer:
    """This timer divides a replica's busy time among the calls that overlap in it.

    It runs at 1/N speed while N calls are in flight, so that the calls' durations add up to the
    time for which the replica was busy.
    """

    def __init__(self) -> None:
        self._reading = self._last = 0.0
        self._calls = 0

    def read(self, change: int) -> float:
        """Return the timer's value in seconds, and add `change` to the number of calls in flight.

        Pass 1 when a model call starts and -1 when it ends. The difference between the two returned
        values is that call's share of the time for which the engine was busy.
        """
        now = time.perf_counter()
        self._reading += (now - self._last) / self._calls if self._calls else 0.0
        self._last, self._calls = now, self._calls + change
        return self._reading


def _checked(reply: Reply, request: Request) -> Reply:
    """Return the reply, or raise ValueError if its probabilities or logits are malformed.

    Otherwise a malformed reply would be stored as a success, and every later run would reuse it.
    """
    if reply.status in LEFT_OUT:
        return reply
    if isinstance(request, Choose):
        given = reply.probabilities
        if len(given) != len(request.labels) or not all(0 <= p <= 1.001 for p in given):
            raise ValueError(
                f"The reply must have a probability for each of {request.labels}, and has {given}."
            )
    if isinstance(request, Classify) and not (
        reply.logits and all(map(math.isfinite, reply.logits))
    ):
        raise ValueError(f"The reply must have finite logits, and has {reply.logits}.")
    return reply
