"""This module has the data, judges and stand-in engines that the speed scripts run."""

import asyncio
import csv
import random
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from evalcluster.benchmarks.llmbar import LLMBar
from evalcluster.plugins import Benchmark, Engine, Item, Reply, Request
from perf.server import MODEL, Server

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
#: A served judge gets this many requests at once.
CONCURRENCY = 64
#: Two programs' probabilities must agree this closely in float32. Half precision rounds more.
LARGEST_DIFFERENCE = 1e-3
_WORDS = ["the", "judge", "answer", "reason", "because", "model", "right", "wrong", "서울", "東京"]
_SECONDS_PER_CHARACTER = 2e-5


@dataclass(frozen=True, kw_only=True)
class SyntheticPairs(Benchmark):
    """This benchmark has any number of pairs, whose prompts have about 500 characters each."""

    size: int
    #: The spread is the standard deviation of the logarithms of the pairs' lengths.
    spread: float = 0.0

    def load(self, folder: Path | None) -> Iterator[Item]:
        chance = random.Random(0)
        for n in range(self.size):
            length = int(110 * chance.lognormvariate(0, self.spread))
            prompt, *responses = (f"{n} {letter * length}" for letter in "pab")
            yield Item(id=str(n), prompt=prompt, responses=tuple(responses), label="AB"[n % 2])


@dataclass(frozen=True, kw_only=True)
class FirstOfLLMBar(LLMBar):
    """This benchmark is LLMBar's first pairs in file order, where `limit` would take a sample."""

    size: int

    def load(self, folder: Path | None) -> Iterator[Item]:
        return islice(super().load(folder), self.size)


class InstantEngine(Engine):
    """This engine answers at once, with probabilities that depend only on the prompt."""

    async def reply(self, request: Request) -> Reply:
        share = zlib.crc32(request.messages[-1].content.encode()) / 2**32
        return Reply(probabilities=(share, 1 - share), prompt_tokens=125, reply_tokens=0)


class FixedSpeedEngine(InstantEngine):
    """This engine reads one prompt at a time, at a fixed speed."""

    _busy_until = 0.0

    async def reply(self, request: Request) -> Reply:
        now = asyncio.get_running_loop().time()
        seconds = _SECONDS_PER_CHARACTER * len(request.messages[-1].content)
        self._busy_until = max(self._busy_until, now) + seconds
        await asyncio.sleep(self._busy_until - now)
        return await super().reply(request)


def synthetic_sweep(engine: type[Engine], **pairs: float) -> list[str]:
    """Return the arguments that run one of this module's engines on `SyntheticPairs`."""
    settings = {"_target_": f"{__name__}.SyntheticPairs", **pairs}
    return [
        "model=judge",
        "model.judge.path=judge",
        f"model.judge.engine={__name__}.{engine.__name__}",
        "benchmark=pairs",
        *(f"benchmark.pairs.{key}={value}" for key, value in settings.items()),
    ]


def first_of_llmbar(pairs: int) -> list[str]:
    """Return the arguments that choose the first pairs of LLMBar Natural as the benchmark."""
    return [
        "benchmark=llmbar",
        f"benchmark.llmbar._target_={__name__}.FirstOfLLMBar",
        "benchmark.llmbar.subsets=Natural",
        f"benchmark.llmbar.size={pairs}",
    ]


def local_judge(path: str, engine: str = "transformers", dtype: str = "float32") -> list[str]:
    """Return the arguments that choose a checkpoint as the judge."""
    settings = {"path": path, "engine": engine, "dtype": dtype}
    return ["model=judge", *(f"model.judge.{key}={value}" for key, value in settings.items())]


def served_judge(server: Server) -> list[str]:
    """Return the arguments that choose the server's model as the judge."""
    return [f"api={MODEL}@{server.url}", f"model.{MODEL}.engine_args.concurrency={CONCURRENCY}"]


def prompt_of(call: dict[str, Any], tokenizer: Any) -> str:
    """Return the text that a checkpoint read for a stored call."""
    turns = [{"role": role, "content": text} for role, text in call["messages"]]
    text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
    return text + call.get("lead", "")


def write_pairs(file: Path, rows: int) -> None:
    """Write a CSV file of labelled pairs, whose responses have 150 random words each."""
    chance = random.Random(0)
    _write_csv(file, [_pair(number, chance) for number in range(rows)])


def write_recorded(file: Path, rows: int) -> None:
    """Write a CSV file of labelled pairs, with the outputs of a judge and of a reward model."""
    chance = random.Random(0)

    def outputs() -> dict[str, object]:
        first, second = (f"{_prose(80, chance)} [[{chance.choice('AB')}]]" for _ in range(2))
        return {"judge": first, "judge_swapped": second, "rm_a": chance.random(), "rm_b": 0.5}

    _write_csv(file, [_pair(number, chance) | outputs() for number in range(rows)])


def _pair(number: int, chance: random.Random) -> dict[str, object]:
    return {
        "prompt": f"Question {number}",
        "response_a": _prose(150, chance),
        "response_b": _prose(150, chance),
        "label": chance.choice("AB"),
        "subset": f"s{number // 4 % 5}",
    }


def _prose(words: int, chance: random.Random) -> str:
    return " ".join(chance.choices(_WORDS, k=words))


def _write_csv(file: Path, rows: list[dict[str, object]]) -> None:
    with file.open("w", newline="", encoding="utf-8") as text:
        csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
