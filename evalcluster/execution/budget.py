"""This module keeps one replica's spending under a cap, however many calls it has in flight."""

import asyncio
from collections.abc import Awaitable, Callable

from evalcluster.calls import Reply, Request, Status, budget_of
from evalcluster.config.model import TokenPrice
from evalcluster.errors import ModelError

# A server's chat template is allowed this many tokens for each message.
_TEMPLATE_TOKENS = 64


def worst_case_cost(price: TokenPrice, request: Request) -> float:
    """Return an upper bound on the cost of a request, in dollars.

    The bound counts one token for each byte of the prompt, since no token is shorter than a byte,
    and assumes the longest reply that the request allows.
    """
    tokens = sum(len(text.encode()) + _TEMPLATE_TOKENS for _, text in request.messages)
    return price.of(tokens, budget_of(request), 0) or 0.0


def charge(price: TokenPrice, request: Request, reply: Reply) -> float:
    """Return a call's cost in dollars, or an upper bound if the reply reports no token counts."""
    was_refused = reply.status is Status.TOO_LONG and reply.reply_tokens is None
    if was_refused or not price.known:
        return 0.0
    cost = price.of(reply.prompt_tokens, reply.reply_tokens, reply.seconds)
    return worst_case_cost(price, request) if cost is None else cost


class CostBudget:
    """A cost budget keeps the total cost of concurrent calls within a cap.

    Each call in flight reserves the most that it could cost. A new call starts only if the most
    that it could cost fits in what is neither spent nor reserved.
    """

    def __init__(self, price: TokenPrice, cap: float) -> None:
        self._price = price
        self._left = cap
        self._reserved: list[float] = []
        self._call_ended = asyncio.Condition()

    async def pay_for(self, request: Request, send: Callable[[Request], Awaitable[Reply]]) -> Reply:
        """Send a request once the budget covers its worst-case cost, and deduct its real cost.

        The request waits while calls in flight have reserved too much of the budget. Raise
        ModelError if it is still unaffordable when they have all ended.
        """
        most = worst_case_cost(self._price, request)
        async with self._call_ended:
            await self._call_ended.wait_for(lambda: self._affords(most) or not self._reserved)
            if not self._affords(most):
                raise ModelError(
                    "The model stopped before it could exceed max_cost. "
                    "A rerun goes on with a new allowance, which max_cost=DOLLARS sets."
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
