import asyncio
import time

import pytest

from evalcluster.calls import Generate, Message, Reply, key_of
from evalcluster.config.model import ModelSettings, TokenPrice
from evalcluster.errors import ModelError
from evalcluster.execution.dispatcher import CallDispatcher
from evalcluster.plugins import Engine

# Each token out costs a dollar, so a call costs 2, and could cost 10.
MODEL = ModelSettings(name="m", path="m", price=TokenPrice(input=0, output=1e6))


class Slow(Engine):
    reply_tokens = 2

    async def reply(self, request):
        await asyncio.sleep(0.01)
        return Reply(prompt_tokens=1, reply_tokens=self.reply_tokens)


class Silent(Slow):
    reply_tokens = None


class Dropping(Slow):
    async def reply(self, request):
        raise ConnectionResetError


def send(prompts, cap=None, engine=Slow):
    async def all_at_once():
        dispatcher = CallDispatcher(engine(MODEL), cap)
        requests = [Generate((Message("user", str(prompt)),), 10) for prompt in prompts]
        calls = (dispatcher.send("cell", key_of(request), request) for request in requests)
        return await asyncio.gather(*calls, return_exceptions=True), dispatcher.collect()

    return asyncio.run(all_at_once())


def test_identical_requests_are_sent_once():
    replies, rows = send("abab")
    assert (len(replies), len(rows)) == (4, 2)


def test_the_times_of_concurrent_calls_add_up_to_no_more_than_passed():
    started = time.perf_counter()
    _, rows = send(range(200))
    assert 0.009 <= sum(row["seconds"] for row in rows) <= time.perf_counter() - started


@pytest.mark.parametrize(
    ("engine", "made", "spent"), [(Slow, 21, 42), (Silent, 5, 50), (Dropping, 5, 50)]
)
def test_a_call_starts_only_if_its_worst_case_fits_under_the_cap(engine, made, spent):
    replies, rows = send(range(100), cap=50, engine=engine)
    assert (len(rows), sum(row["cost"] for row in rows)) == (made, spent)
    assert sum(isinstance(reply, ModelError) for reply in replies) == 100 - made
