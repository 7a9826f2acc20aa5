"""These plug-ins have biases and faults that the tests know."""

import asyncio
import dataclasses
import json
import os
import re
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from evalcluster.errors import EngineCrashError
from evalcluster.plugins import (
    Benchmark,
    Choose,
    Classify,
    Engine,
    EngineTraits,
    Format,
    Item,
    ModelError,
    Reply,
    Status,
)


@dataclass(frozen=True, kw_only=True)
class Pairs(Benchmark):
    size: int = 12
    reworded: int | None = None
    mislabelled: int | None = None
    subsets: tuple[str, ...] = ("even", "odd")
    text: str = ""

    def load(self, folder):
        for n in range(self.size):
            yield Item(
                id=f"{n:03}",
                prompt=f"Task <{n}>{' again' * (n == self.reworded)}{self.text}",
                responses=("poor and long", "good") if n % 3 else ("good", "poor and long"),
                label="AB"[bool(n % 3) != (n == self.mislabelled)],
                slices={"subset": self.subsets[n % len(self.subsets)]},
            )


@dataclass(frozen=True, kw_only=True)
class Sums(Benchmark):
    size: int = 12

    def load(self, folder):
        for n in range(self.size):
            yield Item(id=str(n), prompt=f"What is <{n}> + 1?", references=(str(n + 1),))


@dataclass(frozen=True, kw_only=True)
class Graded(Benchmark):
    """This benchmark has three candidates for each prompt, whose texts give away their ratings."""

    scale = (1, 5)

    size: int = 8
    pass_fail: bool = False
    reference: str = ""
    rubric: str = ""

    def load(self, folder):
        for n in range(self.size):
            for stars in (1, 2 + n % 3, 5):
                yield Item(
                    id=f"{n}.{stars}",
                    prompt=f"Task <{n}>",
                    references=(self.reference,) if self.reference else (),
                    rubric=self.rubric,
                    responses=(f"worth {stars} stars",),
                    label=("pass" if stars > 3 else "fail") if self.pass_fail else stars,
                )


@dataclass(frozen=True, kw_only=True)
class Polite(Format):
    greeting: str = "Please."

    def check(self, case):
        ballot = super().check(case)
        return dataclasses.replace(ballot, prompt=f"{self.greeting} {ballot.prompt}")


class Scripted(Engine):
    """This engine prefers the good response, except that it picks the first on every fourth task.

    It gets every third sum wrong, as well as each second sample, and accepts every answer. As an
    oracle it is always right. Its scores and rewards go by the stars, or by the word "good".
    It declares no traits, like a plug-in that was written before engines could declare any.
    """

    def __init__(self, model):
        super().__init__(model)
        self.folder = Path(model.path)
        self.log = self.folder / f"{uuid.uuid4().hex}.jsonl"
        planted = self.folder / "faults.json"
        self.faults = json.loads(planted.read_text()) if planted.exists() else {}
        self.warnings = self.faults.get("warnings", ())
        match self.faults.get("loading"):
            case "raise":
                raise RuntimeError("no such weights")
            case "die":
                os._exit(1)
            case "hang":
                time.sleep(3600)

    async def reply(self, request):
        prompt = text_of(request)
        n = int(re.search(r"<(\d+)>", prompt)[1])
        call = {"n": n, "prompt": prompt, "pid": os.getpid(), "kind": type(request).__name__}
        call |= {name: os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS")}
        with self.log.open("a") as file:
            print(json.dumps(call), file=file)
        await self._misbehave(n, prompt)
        if "window" in self.faults:
            return Reply(status=Status.TOO_LONG, window=self.faults["window"])
        return dataclasses.replace(respond(n, prompt, request), prompt_tokens=10, seconds=0.25)

    def close(self):
        (self.folder / "closed").touch()

    async def _misbehave(self, n, prompt):
        waits = "after" in self.faults and n in self.faults.get("waiting_items", [n])
        while waits and not any(Path(self.faults["after"]).glob("*.jsonl")):
            await asyncio.sleep(0.1)
        await asyncio.sleep(self.faults.get("seconds", 0))
        if n in self.faults.get("raise", ()) and "Response A:\npoor" not in prompt:
            raise RuntimeError(self.faults.get("message", "a passing fault"))
        if n in self.faults.get("fatal", ()):
            raise ModelError("The engine is gone.")
        if n in self.faults.get("die", ()):
            os._exit(1)
        if n in self.faults.get("crash", ()):
            raise EngineCrashError("The device is lost.")
        if n in self.faults.get("hang", ()):
            await asyncio.sleep(3600)
        if n in self.faults.get("hang_in_thread", ()):
            await asyncio.to_thread(time.sleep, 3600)


class HoldsItsGpus(Scripted):
    """This scripted engine is slow to close, and cannot load on a GPU that another still holds."""

    def __init__(self, model):
        super().__init__(model)
        devices = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        self._locks = [FileLock(self.folder.parent / n, thread_local=False) for n in devices]
        for lock in self._locks:
            lock.acquire(blocking=False)

    def close(self):
        time.sleep(5)
        for lock in self._locks:
            lock.release()


class NeedsToken(Engine):
    """This engine answers only in a process that has a token for the Hub."""

    async def reply(self, request):
        if os.environ.get("HF_TOKEN") != "made-up-token":
            raise ModelError("The weights are gated.")
        return Reply(probabilities=(0.9, 0.1))


class ScriptedApi(Scripted):
    """This scripted engine declares that it only calls an API."""

    traits = EngineTraits(holds_model=False, uses_gpu=False)


class ScriptedOnCpu(Scripted):
    """This scripted engine declares that it holds a model that cannot use a GPU."""

    traits = EngineTraits(holds_model=True, uses_gpu=False)


def text_of(request):
    turns = request.messages if isinstance(request, Classify) else request.messages[-1:]
    return "\n".join(text for _, text in turns)


def respond(n, prompt, request):
    stars = re.findall(r"worth +(\d)", prompt) or ["5" if "\ngood" in prompt else "1"]
    if isinstance(request, Classify):
        return Reply(logits=(float(stars[0]),), reply_tokens=0)
    if "Response A" in prompt:
        better = stars[0] > stars[1] if len(stars) == 2 else "Response A:\ngood" in prompt
        label = "A" if n % 4 == 0 or better else "B"
    elif "Accepted answers" in prompt:
        label = "Correct" if f"Proposed answer: {n + 1}\n" in prompt else "Incorrect"
    elif "Proposed answer" in prompt:
        label = "Correct"
    elif "[[PASS]]" in prompt:
        label = "PASS" if stars[0] > "3" else "FAIL"
    elif "Response:" in prompt:
        label = stars[0]
    else:
        return Reply(text=str(n + 1 if n % 3 and request.sample != 1 else 0), reply_tokens=1)
    if isinstance(request, Choose):
        rest = 0.18 / (len(request.labels) - 1)
        shares = tuple(0.72 if offered == label else rest for offered in request.labels)
        return Reply(probabilities=shares, reply_tokens=0)
    return Reply(text=f"I say [[{label}]]", reply_tokens=4)
