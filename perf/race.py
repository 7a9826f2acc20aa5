"""This script measures how long a race holds a device that fits one model at a time.

Eight scripted judges, which are right from 90% down to 55% of the time, judge 2,000 items. Each
takes a fixed time to load and for each call. The device is held from a load's start to the unload.
"""

import argparse
import asyncio
import random
import re
import tempfile
import time
from contextlib import ExitStack, redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import pandas as pd

import evalcluster
from evalcluster.actions.race import rounds
from evalcluster.config.model import ModelSettings
from evalcluster.plugins import Engine, EngineTraits, Reply, Request

ITEMS = 2000
SCHEDULES = ("no race", "a load for every round", "turns")


class TimedJudge(Engine):
    traits = EngineTraits(holds_model=True, uses_gpu=False)
    load_seconds = call_seconds = 0.0
    seed = 0
    #: This has the seconds for which each load was kept.
    held: list[float] = []  # noqa: RUF012 (shared by design)

    def __init__(self, model: ModelSettings) -> None:
        super().__init__(model)
        self._started, self._device = time.monotonic(), asyncio.Lock()
        time.sleep(self.load_seconds)

    async def reply(self, request: Request) -> Reply:
        async with self._device:
            await asyncio.sleep(self.call_seconds)
        [number], name = re.findall(r"<(\d+)>", str(request.messages)), self.model.name
        is_right = random.Random(f"{self.seed} {name} {number}").random() < int(name[1:]) / 100
        return Reply(probabilities=(0.9, 0.1) if is_right == int(number) % 2 else (0.1, 0.9))

    def close(self) -> None:
        self.held.append(time.monotonic() - self._started)


def run(schedule: str, seed: int) -> list[float]:
    """Return the seconds for which each load was kept, in one run on this schedule."""
    TimedJudge.seed, TimedJudge.held = seed, []
    rows = pd.DataFrame(
        {"prompt": f"Task {n}", "response": f"<{n}>", "label": ("fail", "pass")[n % 2]}
        for n in range(ITEMS)
    )
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(redirect_stdout(StringIO()))
        if schedule == SCHEDULES[1]:
            stack.enter_context(patch.object(rounds, "traits_of", lambda _: _HOLDS_NOTHING))
        names = (f"j{rate}" for rate in range(90, 50, -5))
        evalcluster.evaluate(
            data=rows,
            model={name: {"path": name, "engine": "__main__.TimedJudge"} for name in names},
            stop_early=schedule != SCHEDULES[0],
            seed=seed,
            executor="local",
            output_dir=folder / "out",
            mlflow={"uri": f"sqlite:///{folder}/mlflow.db"},
        )
    return TimedJudge.held


_HOLDS_NOTHING = EngineTraits(holds_model=False, uses_gpu=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--load", type=float, default=1.0, help="seconds to load a model")
    parser.add_argument("--call", type=float, default=0.01, help="seconds for each call")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    TimedJudge.load_seconds, TimedJudge.call_seconds = given.load, given.call
    for schedule in SCHEDULES:
        seeds = 1 if schedule == SCHEDULES[0] else given.seeds
        runs = [run(schedule, seed) for seed in range(seeds)]
        seconds, loads = fmean(map(sum, runs)), fmean(map(len, runs))
        print(f"With {schedule}, the device was held for {seconds:.0f} s, in {loads:.0f} loads.")


if __name__ == "__main__":
    main()
