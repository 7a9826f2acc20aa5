"""Holds one replica's spending under a cap, however many calls it has in flight."""

import asyncio
from collections.abc import Awaitable, Callable

from evalcluster.calls import Reply, Request, Status, budget_of
from evalcluster.config.model import Price
from evalcluster.errors import ModelError

# No token is shorter than a byte. This much more is allowed for a server's chat template.
_TOKENS_A_MESSAGE = 64


def most_cost(price: Price, request: Request) -> float:
    tokens = sum(len(text.encode()) + _TOKENS_A_MESSAGE for _, text in request.messages)
    return price.of(tokens, budget_of(request), 0) or 0.0


def charge(price: Price, request: Request, reply: Reply) -> float:
    """What a call cost; the most that it could have, if its tokens were not reported."""
    if reply.status is Status.TOO_LONG or not price.known:
        return 0.0
    cost = price.of(reply.prompt_tokens, reply.reply_tokens, reply.seconds)
    return most_cost(price, request) if cost is None else cost


class CostBudget:
    """A call starts only if the most that it could cost is left, after those in flight."""

    def __init__(self, price: Price, cap: float) -> None:
        self._price = price
        self._left = cap
        self._held: list[float] = []
        self._settled = asyncio.Condition()

    async def pay_for(self, request: Request, send: Callable[[Request], Awaitable[Reply]]) -> Reply:
        most = most_cost(self._price, request)
        async with self._settled:
            await self._settled.wait_for(lambda: self._affords(most) or not self._held)
            if not self._affords(most):
                raise ModelError(
                    "It stopped short of max_cost. A rerun goes on, with a new allowance."
                )
            self._held.append(most)
        try:
            reply = await send(request)
            self._left -= charge(self._price, request, reply)
            return reply
        finally:
            async with self._settled:
                self._held.remove(most)
                self._settled.notify_all()

    def _affords(self, cost: float) -> bool:
        return not cost or cost + sum(self._held) <= self._left
