"""This script measures the share of a sweep for which its GPUs are answering.

Twelve scripted models of mixed sizes each load for a twentieth of the time that they work. They run
on Ray's logical GPUs, or with --simulate on a simulated cluster under the same scheduler.
"""

import argparse
import asyncio
import json
import tempfile
import time
import uuid
from pathlib import Path

from evalcluster.config.model import ModelSettings
from evalcluster.plugins import Reply, Request
from perf.command import run_evalcluster
from perf.simulated_cluster import GPUS_IN_A_NODE, ModelTimes, simulate
from perf.workloads import InstantEngine, SyntheticPairs

GPUS_FOR_A_REPLICA = (1, 1, 2, 1, 4, 1, 2, 1, 8, 2, 1, 4)
LOADING_SHARE = 1 / 20


class TimedEngine(InstantEngine):
    """This engine takes the times in its folder to load and to answer, and logs when it is busy."""

    def __init__(self, model: ModelSettings) -> None:
        super().__init__(model)
        self._times = ModelTimes(*json.loads(Path(model.path, "times.json").read_text()))
        self._log = Path(model.path, f"{uuid.uuid4().hex}.log").open("w", buffering=1)  # noqa: SIM115
        self._busy_until = 0.0
        time.sleep(self._times.loading)

    async def reply(self, request: Request) -> Reply:
        began = max(self._busy_until, time.time())
        ended = self._busy_until = began + self._times.item / 2  # A pair makes two calls.
        await asyncio.sleep(ended - time.time())
        print(began, ended, file=self._log)
        return await super().reply(request)


def on_ray(models: list[ModelTimes], gpus: int, pairs: int) -> tuple[float, float]:
    """Return the GPU-seconds of answering, and the seconds from the plan to the last reply."""
    arguments = [
        f"model={','.join(f'm{n}' for n in range(len(models)))}",
        "benchmark=pairs",
        f"benchmark.pairs._target_={SyntheticPairs.__module__}.SyntheticPairs",
        f"benchmark.pairs.size={pairs}",
        f"cluster.gpus={gpus}",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        for n, times in enumerate(models):
            (folder := Path(scratch, f"m{n}")).mkdir()
            (folder / "times.json").write_text(json.dumps(times))
            engine = "perf.utilisation.TimedEngine"
            settings = {"path": folder, "engine": engine, "tensor_parallel": times.gpus}
            arguments += (f"model.m{n}.{key}={value}" for key, value in settings.items())
        started = time.time()
        timings = run_evalcluster(Path(scratch), *arguments)
        calls = [
            (times.gpus, *map(float, line.split()))
            for n, times in enumerate(models)
            for log in Path(scratch, f"m{n}").glob("*.log")
            for line in log.read_text().splitlines()
        ]
    busy = sum(count * (ended - began) for count, began, ended in calls)
    return busy, max(ended for *_, ended in calls) - started - timings.planned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=32, help="a multiple of 8")
    parser.add_argument("--seconds", type=float, default=1800, help="each model's work on all GPUs")
    parser.add_argument("--pairs", type=int, default=50_000)
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("--start-seconds", type=float, default=10, help="of a simulated actor")
    given = parser.parse_args()
    models = [
        ModelTimes(n, given.seconds * LOADING_SHARE, given.seconds * given.gpus / n / given.pairs)
        for n in GPUS_FOR_A_REPLICA
    ]
    if given.simulate:
        nodes = given.gpus // GPUS_IN_A_NODE
        busy, seconds = simulate(models, nodes, given.pairs, given.start_seconds)
    else:
        busy, seconds = on_ray(models, given.gpus, given.pairs)
    share, best = busy / given.gpus / seconds, 1 / (1 + LOADING_SHARE)
    print(
        f"{given.gpus} GPUs answered for {share:.1%} of {seconds:,.0f} s. The most is {best:.1%}."
    )


if __name__ == "__main__":
    main()
