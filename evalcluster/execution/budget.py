"""This module keeps one replica's spending under a cap, however many calls it has in flight."""

import asyncio
from collections.abc import Awaitable, Callable

from evalcluster.calls import Reply, Request, Status, budget_of
from evalcluster.config.model import Price
from evalcluster.errors import ModelError

# A server's chat template is allowed this many tokens for each message.
_TEMPLATE_TOKENS = 64


def worst_case_cost(price: Price, request: Request) -> float:
    """Return the most that a request could cost, given that no token is shorter than a byte."""
    tokens = sum(len(text.encode()) + _TEMPLATE_TOKENS for _, text in request.messages)
    return price.of(tokens, budget_of(request), 0) or 0.0


def charge(price: Price, request: Request, reply: Reply) -> float:
    """Return what a call cost, or the most that it could have if its tokens were not reported."""
    if reply.status is Status.TOO_LONG or not price.known:
        return 0.0
    cost = price.of(reply.prompt_tokens, reply.reply_tokens, reply.seconds)
    return worst_case_cost(price, request) if cost is None else cost


class CostBudget:
    """A cost budget lets a call start only if the call's worst-case cost is still affordable,
    after reserving the worst case of every call in flight."""

    def __init__(self, price: Price, cap: float) -> None:
        self._price = price
        self._left = cap
        self._reserved: list[float] = []
        self._call_ended = asyncio.Condition()

    async def pay_for(self, request: Request, send: Callable[[Request], Awaitable[Reply]]) -> Reply:
        """Send a request once it is affordable. Raise ModelError if it never will be."""
        most = worst_case_cost(self._price, request)
        async with self._call_ended:
            await self._call_ended.wait_for(lambda: self._affords(most) or not self._reserved)
            if not self._affords(most):
                raise ModelError(
                    "The model stopped before it could exceed max_cost. "
                    "A rerun goes on, with a new allowance."
                )
            self._reserved.append(most)
        try:
            reply = await send(request)
            self._left -= charge(self._price, request, reply)
            return reply
        finally:
            async with self._call_ended:
                self._reserved.remove(most)
                self._call_ended.notify_all()

    def _affords(self, cost: float) -> bool:
        return not cost or cost + sum(self._reserved) <= self._left
