"""Benchmarks of a given size, and engines that cost next to nothing to run."""

import asyncio
import random
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from evalcluster.benchmarks.llmbar import LLMBar
from evalcluster.plugins import Benchmark, Engine, Item, Reply, Request

SECONDS_A_CHARACTER = 2e-5


@dataclass(frozen=True, kw_only=True)
class Pairs(Benchmark):
    """As prompts, about 500 characters each."""

    size: int
    #: The standard deviation of their lengths' logarithms.
    spread: float = 0.0

    def load(self, folder: Path | None) -> Iterator[Item]:
        chance = random.Random(0)
        for n in range(self.size):
            length = int(110 * chance.lognormvariate(0, self.spread))
            prompt, *responses = (f"{n} {letter * length}" for letter in "pab")
            yield Item(id=str(n), prompt=prompt, responses=tuple(responses), label="AB"[n % 2])


@dataclass(frozen=True, kw_only=True)
class FirstOfLLMBar(LLMBar):
    """In the file's order, where `limit` would take a sample."""

    size: int

    def load(self, folder: Path | None) -> Iterator[Item]:
        return islice(super().load(folder), self.size)


class Instant(Engine):
    async def reply(self, request: Request) -> Reply:
        share = zlib.crc32(request.messages[-1].content.encode()) / 2**32
        return Reply(probabilities=(share, 1 - share), prompt_tokens=125, reply_tokens=0)


class Steady(Instant):
    """Reads one prompt at a time, at a fixed speed."""

    _busy_until = 0.0

    async def reply(self, request: Request) -> Reply:
        now = asyncio.get_running_loop().time()
        seconds = SECONDS_A_CHARACTER * len(request.messages[-1].content)
        self._busy_until = max(self._busy_until, now) + seconds
        await asyncio.sleep(self._busy_until - now)
        return await super().reply(request)


def arguments(engine: type[Engine], **pairs: float) -> list[str]:
    settings = {"_target_": f"{__name__}.Pairs", **pairs}
    return [
        *(
            "model=judge",
            "model.judge.path=judge",
            f"model.judge.engine={__name__}.{engine.__name__}",
        ),
        *(
            "benchmark=pairs",
            *(f"benchmark.pairs.{key}={value}" for key, value in settings.items()),
        ),
    ]
